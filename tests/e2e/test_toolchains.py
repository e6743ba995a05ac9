"""Ordinary tools work inside the sandbox. tests/projects has those that must be downloaded first."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.people import ROOT, InTheOpen, needs_overlay
from support.registry import installs, package_registry

pytestmark = [pytest.mark.linux, pytest.mark.slow]


def only_with(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def project():
    """Outside /tmp, where the home folder is read-only to a child, as a user's is."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        made.env["PATH"] = f"{made.bin}{os.pathsep}{os.environ['PATH']}"
        yield made


@pytest.fixture(params=["no-caches", "caches"])
def registry(request, project):
    needs_overlay()
    for name in (".cache", ".npm", ".cargo") if request.param == "caches" else ():
        (project.home / name).mkdir()
    with package_registry() as url:
        yield url


def test_pip_installs_into_the_childs_copy_of_the_virtualenv(project, registry):
    venv, pip = project.root / ".venv", Path(pytest.importorskip("pip").__file__).parent
    subprocess.run([project.bin / "python3", "-m", "venv", "--without-pip", venv], env=project.env, check=True)
    shutil.copytree(pip, next(venv.glob("lib/*/site-packages")) / "pip")  # ensurepip would compile it all again
    command = "PATH=.venv/bin:$PATH; python -m pip install greeting && python -m greeting | tee said"
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    assert installs(project, command, PIP_INDEX_URL=f"{registry}/simple", **settings) == ["said"]


@only_with("npm")
def test_npm_adds_a_dependency_and_installs_afresh(project, registry):
    project.commit({"package.json": '{"scripts": {"test": "node -r greeting -e 0"}}'})
    project.write({"node_modules/stale/index.js": ""})
    command = "npm install greeting && npm ci && test ! -e node_modules/stale && npm test"
    settings = {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
    landed = installs(project, command, npm_config_registry=f"{registry}/npm/", **settings)
    assert landed == ["package-lock.json", "package.json"]


@only_with("cargo")
def test_cargo_fetches_a_crate_and_builds(project, registry):
    project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    manifest = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
    project.commit(
        {
            ".gitignore": "target/\n",
            "Cargo.toml": manifest + '[dependencies]\ngreeting = { version = "1", registry = "near" }\n',
            "src/main.rs": 'fn main() { println!("{}", greeting::WORDS); }\n',
        }
    )
    settings = {"CARGO_REGISTRIES_NEAR_INDEX": f"sparse+{registry}/cargo/", "RUSTUP_AUTO_INSTALL": "0"}
    assert installs(project, "cargo run", **settings) == ["Cargo.lock"]


@only_with("node")
def test_node_renames_a_folder_of_an_overlay(project):
    needs_overlay()
    project.commit({"one/inner/a": "", "two/b": ""})
    script = 'fs.renameSync("one", "first"); fs.promises.rename("two", "second")'
    done = project.batch({"a": f"node -e '{script}'"}, worktrees="overlay")
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"first/inner/a", "second/b"}, done


def test_process_pools_that_do_not_fork_and_managers_work(project):
    script = """
import multiprocessing
if __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(sum(pool.map(abs, [-1, -2])))
    with multiprocessing.Manager() as manager:
        print(manager.list([4])[0])
"""
    project.commit({"pools.py": script})
    assert project.batch({"a": "python3 pools.py"}).tasks["a"]["result"] == "3\n3\n4\n"
