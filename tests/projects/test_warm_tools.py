"""The setting `caches` with CMake, ninja, cargo and tsc, and Go's own cache. The tools come from the registries."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.c_project import check_runs, sources
from support.people import needs

pytestmark = [pytest.mark.downloads, pytest.mark.timeout(900)]

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.16)
project(app C)
file(GLOB SOURCES src/*.c)
add_executable(app ${SOURCES})
"""


@pytest.fixture(params=["checkout", "overlay", "old bubblewrap"])
def project(project, request):
    if request.param == "old bubblewrap":
        project.refuse_overlays()
    else:
        project.env["RAMET_WORKTREES"] = request.param
    return project


@pytest.fixture(scope="module")
def cmake_and_ninja(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, "cmake", "ninja"], check=True)
    return folder


def one_after_another(project, commands, **settings):
    """Run the tasks in order. Return the outcome, and the output of each check by the task that it judged."""
    tasks = {}
    landed = []
    for name, command in commands.items():
        tasks[name] = {"command": command, "needs": landed[-1:]}
        if not name.startswith("breaks"):
            landed.append(name)
    running = project.start_batch(tasks, repairs=0, check_retries=0, **settings)
    running.process.wait(800)
    done = running.finish()
    assert done.states == {name: "merged" if name in landed else "rejected" for name in commands}, done
    outputs = {}
    for run in check_runs(project, done.json["session"]):
        subject = project.git("log", "-1", "--format=%B", run["commit"])
        for name in landed:
            if run["passed"] and re.search(rf"\b{name}\b", subject):
                outputs.setdefault(name, run["output"])
    return done, outputs


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake(project, cmake_and_ninja, generator):
    needs("cc")
    needs("make")
    programs = [f"{cmake_and_ninja}/cmake/data/bin", f"{cmake_and_ninja}/bin"]
    project.env["PATH"] = os.pathsep.join([*programs, project.env["PATH"]])
    project.commit({**sources(20), "CMakeLists.txt": CMAKE_LISTS, ".gitignore": "build/\n"})
    check = "cmake --build build && build/app"
    commands = {
        "first": f"echo '// edited' >> src/part1.c && {check}",
        "second": "echo '// edited' >> src/one.h",
        "breaks-header": "echo '#undef ONE\n#define ONE 2' >> src/one.h",
        "breaks-deletion": "rm src/part2.c",
    }

    done, checks = one_after_another(
        project,
        commands,
        setup=f"cmake -B build -G '{generator}'",
        check=check,
        caches=["build"],
        readable=[str(cmake_and_ninja)],
    )

    def built(output):
        return re.findall(r"Building C object \S*/(\w+\.c)", output)

    assert built(done.tasks["first"]["result"]) == ["part1.c"]
    assert built(checks["first"]) == ["part1.c"]
    assert len(built(checks["second"])) == 19  # main.c does not include the header


def test_cargo(project):
    needs("cargo")
    project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
    files = {"Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["a", "b", "c"]\n', ".gitignore": "target/\n"}
    for name in "abc":
        files[f"{name}/Cargo.toml"] = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'
        files[f"{name}/src/lib.rs"] = "mod one;\n#[test]\nfn is_one() { assert_eq!(one::ONE, 1); }\n"
        files[f"{name}/src/one.rs"] = "#[cfg(test)]\npub const ONE: u8 = 1;\n"
    # With such a script, cargo compares the newest time in the package with the one that it has noted.
    files["c/build.rs"] = "fn main() {}\n"
    project.write(files)
    subprocess.run(["cargo", "generate-lockfile", "--offline", "-q"], cwd=project.root, env=project.env, check=True)
    project.commit({**files, "Cargo.lock": (project.root / "Cargo.lock").read_text()})
    check = "cargo test --offline --lib"
    commands = {
        "first": f"echo '// edited' >> a/src/one.rs && {check}",
        "breaks-value": "echo 'pub const ONE: u8 = 2;' > b/src/one.rs",
        "breaks-deletion": "rm c/src/one.rs",
    }

    done, checks = one_after_another(project, commands, check=check, caches=["target"])

    assert re.findall(r"Compiling (\w+)", done.tasks["first"]["result"]) == ["a"]
    assert re.findall(r"Compiling (\w+)", checks["first"]) == ["a"]


@pytest.mark.parametrize("how", ["--build", "--incremental"])
def test_tsc(project, how):
    needs("npm")
    options = {"outDir": "dist", "rootDir": "src", "incremental": True, "listEmittedFiles": True, "lib": ["es5"]}
    files = {f"src/part{number}.ts": "export const one: number = 1;\n" for number in range(20)}
    files["tsconfig.json"] = json.dumps({"compilerOptions": options})
    files["test.js"] = "for (let n = 0; n < 20; n++) require('assert').equal(require(`./dist/part${n}`).one, 1);\n"
    files[".gitignore"] = "node_modules/\ndist/\n*.tsbuildinfo\n"
    project.commit(files)
    install = ["npm", "install", "--silent", "--no-save", "--prefix", project.root, "typescript@5"]
    subprocess.run(install, check=True)
    check = f"node_modules/.bin/tsc {how} && node test.js"
    commands = {
        "first": f"echo '// edited' >> src/part1.ts && {check}",
        "breaks-value": "echo 'export const one: number = 2;' > src/part2.ts",
        "breaks-deletion": "rm src/part3.ts",
    }

    done, checks = one_after_another(project, commands, check=check, caches=["dist", "tsconfig.tsbuildinfo"])

    assert re.findall(r"TSFILE: .*/(\w+\.js)", done.tasks["first"]["result"]) == ["part1.js"]
    assert re.findall(r"TSFILE: .*/(\w+\.js)", checks["first"]) == ["part1.js"]


def test_go_needs_no_setting(project):
    needs("go")
    files = {f"{name}/{name}.go": f"package {name}\n\nconst One = 1\n" for name in "abc"}
    project.commit({**files, "go.mod": "module example.com/app\n\ngo 1.18\n"})
    commands = {"first": "touch first", "second": "echo 'const Two = 2' >> a/a.go && go build -v ./..."}

    done, checks = one_after_another(project, commands, check="go build -v ./...")

    assert re.findall(r"app/(\w)", done.tasks["second"]["result"]) == ["a"]
    assert re.findall(r"app/(\w)", checks["second"]) == ["a"]


UV_MANIFEST = """\
[project]
name = "app"
version = "1"
requires-python = ">=3.9"
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
[tool.uv.build-backend]
module-root = ""
"""


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, "uv"], check=True)
    return folder / "bin" / "uv"


@pytest.mark.parametrize("users_build", ["nowhere", "in the cache", "in the virtualenv"])
def test_no_check_gets_a_wheel_that_uv_built_of_other_code(project, uv, users_build):
    shutil.copy(uv, project.bin)
    test = "import app; assert app.value == 1\n"
    files = {"pyproject.toml": UV_MANIFEST, "app/__init__.py": "value = 1\n", "tests/it.py": test}
    project.commit({**files, ".gitignore": ".venv\nbuild\nuv.lock\n"})
    check = "mkdir -p build; touch build/x; uv run --offline --no-editable python tests/it.py"
    if users_build != "nowhere":
        subprocess.run(check, shell=True, cwd=project.root, env=project.env, check=True)
    if users_build == "in the cache":
        shutil.rmtree(project.root / ".venv")

    done = project.batch({"breaks": "echo 'value = 2' > app/__init__.py"}, check=check, caches=["build"], repairs=0)

    assert done.states == {"breaks": "rejected"}, done
    assert check_runs(project, done.json["session"])[0]["passed"]
