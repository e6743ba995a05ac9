"""Dependency folders are writable and private, also where there is no overlay."""

import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("real", [False, True], ids=["fork", "installed"])
def test_doctor_says_that_an_old_bubblewrap_gives_copies(project, no_overlay, real):
    said = " ".join(project.ramet("doctor", real=real).out.split())
    assert "old-bwrap) passed the live probe" in said
    assert "dependency folders are copied" in said


def make_environment(project, name):
    """A virtual environment with a script, in which the project's `src` is installed editable."""
    folder = project.root / name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "shop.pth").write_text(f"{project.root}/src\n")
    (folder / "bin/price").write_text(f"#!{folder}/bin/python\nimport shop, sys\nprint(shop.PRICE, sys.prefix)\n")
    (folder / "bin/price").chmod(0o755)


@pytest.mark.slow
def test_without_mounts_a_copied_environment_runs_the_childs_code(project):
    project.commit({"src/shop.py": "PRICE = 1\n"})
    make_environment(project, ".venv")
    project.write({"node_modules/.bin/tool": f'#!/bin/sh\necho "{project.root}/node_modules:{project.root}-other"\n'})
    (project.root / "node_modules/shop").symlink_to(project.root / "src")
    project.env |= {"RAMET_HOME": str(project.state / "with space"), "RAMET_WORKTREES": "checkout"}
    before = project.fingerprint()
    look = ".venv/bin/price; sh node_modules/.bin/tool; readlink node_modules/shop; . .venv/bin/activate"
    tasks = {
        price: f'pwd; echo "PRICE = {price}" > src/shop.py; {look}; echo "$VIRTUAL_ENV"; git checkout -q src'
        for price in ("20", "300")
    }
    done = project.batch(tasks, "--no-sandbox", jobs=1)
    for price in tasks:
        tree, *lines = done.tasks[price]["result"].splitlines()
        expected = [
            f"{price} {tree}/.venv",
            f"{tree}/node_modules:{project.root}-other",
            f"{tree}/src",
            f"{tree}/.venv",
        ]
        assert lines == expected, done
    assert "editable install" not in done.err
    assert project.fingerprint() == before


@pytest.mark.slow
def test_virtual_environments_with_other_names_are_dependency_folders(project):
    names = ["env", "envs/active", "for-uv"]
    project.commit({"tracked/pyvenv.cfg": ""})
    project.write({f"{name}/pyvenv.cfg": "" for name in names} | {"envs/note": ""})
    (project.top / "alias").symlink_to(project.root)
    project.env |= {"VIRTUAL_ENV": f"{project.top}/alias/envs/active", "UV_PROJECT_ENVIRONMENT": "for-uv"}
    done = project.batch({"a": "touch a env/new envs/active/new for-uv/new && ls env/pyvenv.cfg"}, "--dirty")
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"a", "envs/note", "tracked/pyvenv.cfg"}
    assert not list(project.root.rglob("new"))


@pytest.mark.slow
@pytest.mark.linux
def test_a_copy_that_fills_the_disk_pauses_the_session(project, no_overlay):
    project.write({"node_modules/large": bytes(6_000_000)})
    file = project.task_file({"a": "wc -c < node_modules/large; touch node_modules/new a"})
    script = """
        mkdir "$RAMET_HOME"; mount -t tmpfs -o size=24m none "$RAMET_HOME" || exit 77
        head -c 21000000 /dev/zero > "$RAMET_HOME/ballast"
        "$0" batch "$1" --json | tail -n 1; echo "${PIPESTATUS[0]}"
        rm "$RAMET_HOME/ballast"; "$0" resume --json | tail -n 1
    """
    outcome = project.ramet(file, through=["unshare", "-rm", "bash", "-c", script])
    if outcome.code == 77 or outcome.err.startswith("unshare:"):
        pytest.skip("only bubblewrap may make user namespaces here")
    paused, code, done = outcome.lines
    assert code == 4, outcome
    assert "No space left on device" in f"{paused} {outcome.err}"
    assert done["ok"] is True, outcome
    assert done["tasks"][0]["result"] == "6000000\n"
