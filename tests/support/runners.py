"""Small projects for the real test runners.

    runner = RUNNERS["pytest"]
    runner.prepare(project)
    project.commit(runner.tests("cart", {"adds": "true", "old": "false", "tidy": "test ! -e bad"}))
    project.batch(tasks, check=runner.check)  # `runner.name("cart", "old")` fails

Each test runs a shell command at the top of the project, and passes if that does. What the command prints is the test's
output. Run this file to install the JavaScript runners.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

if __name__ != "__main__":
    from support.people import needs

CACHE = Path(__file__).resolve().parents[2] / "build" / "runners"
PACKAGES = ("jest@30", "vitest@4", "@vitest/coverage-v8@4", "pnpm@9", "yarn@1")


def add_to_path(project, folder):
    project.env["PATH"] = os.pathsep.join([str(project.bin), str(folder), project.env["PATH"]])


def names(run):
    """The names of the tests that failed in a `SuiteRun`."""
    return sorted(test.name for test in run.failed)


class Pytest:
    check = "pytest -q"

    def prepare(self, project):
        add_to_path(project, Path(sys.executable).parent)
        # The plugins that Ramet's own tests use would only slow each run down.
        options = "[pytest]\naddopts = --disable-plugin-autoload -p no:cacheprovider --basetemp=temp.log\n"
        project.commit({"pytest.ini": options, ".gitignore": ".venv/\n*.log\n__pycache__/\n"})

    def tests(self, module, commands):
        text = "import subprocess\n"
        for name, command in commands.items():
            text += f"\n\ndef test_{name}():\n    assert subprocess.call({command!r}, shell=True) == 0\n"
        return {f"tests/test_{module}.py": text}

    def name(self, module, test):
        return f"tests/test_{module}.py::test_{test}"


class Jest:
    check = "npx jest"
    _imports = 'const { execSync } = require("node:child_process");\n'
    _ending = "test.js"

    def prepare(self, project, folder="."):
        needs("node")
        needs("vitest", CACHE / "node_modules" / ".bin")
        # A sandbox sees the folders of the PATH, wherever they are.
        add_to_path(project, CACHE)
        modules = project.root / folder / "node_modules"
        (modules / ".bin").mkdir(parents=True)
        for name in ("jest", "vitest", "@vitest", ".bin/jest", ".bin/vitest", ".bin/pnpm", ".bin/yarn"):
            (modules / name).symlink_to(CACHE / "node_modules" / name)
        package = {"name": "shop", "private": True, "scripts": {"test": self.check.removeprefix("npx ")}}
        project.commit({f"{folder}/package.json": json.dumps(package)})

    def tests(self, module, commands):
        text = self._imports
        for name, command in commands.items():
            body = f"execSync({json.dumps(f'exec >&2; {command}')}, {{ stdio: 'pipe' }});"
            text += f"test({json.dumps(name)}, () => {{ {body} }});\n"
        return {f"{module}.{self._ending}": text}

    def name(self, module, test):
        return f"{module}.{self._ending} > {test}"


class Vitest(Jest):
    check = "npx vitest run"
    _imports = 'import { execSync } from "node:child_process";\nimport { describe, test } from "vitest";\n'
    _ending = "test.mjs"


class Go:
    # Go's cache of results does not know which files a test's command reads.
    check = "go test -count=1 ./..."

    def prepare(self, project):
        go = needs("go")
        # A cold cache would compile and vet parts of the standard library in each sandbox.
        cache = CACHE / "cache"
        project.env["XDG_CACHE_HOME"] = str(cache)
        project.commit({"go.mod": "module example.com/shop\n\ngo 1.19\n"})
        warm = project.top / "warm"
        (warm / "warm").mkdir(parents=True)
        shutil.copy(project.root / "go.mod", warm)
        for path, text in self.tests("warm", {"nothing": "true"}).items():
            (warm / path).write_text(text)
        subprocess.run([go, "test", "./..."], cwd=warm, env=project.env, check=True, capture_output=True)

    def tests(self, module, commands):
        text = f'package {module}\n\nimport (\n\t"os/exec"\n\t"testing"\n)\n'
        for name, command in commands.items():
            run = f'exec.Command("sh", "-c", {json.dumps(f"cd ..; {command}")}).CombinedOutput()'
            text += f"\nfunc Test_{name}(t *testing.T) {{\n\tif out, err := {run}; err != nil {{\n"
            text += "\t\tt.Fatal(string(out))\n\t}\n}\n"
        return {f"{module}/{module}_test.go": text}

    def name(self, module, test):
        return f"example.com/shop/{module} Test_{test}"


class Cargo:
    check = "cargo test"

    def prepare(self, project):
        needs("cargo")
        # The project has a home folder of its own, in which rustup would find no toolchain.
        project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
        manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n\n[profile.dev]\ndebug = false\n'
        project.commit({"Cargo.toml": manifest, "src/lib.rs": "", ".gitignore": "*.log\ntarget/\nCargo.lock\n"})

    def tests(self, module, commands):
        text = ""
        for name, command in commands.items():
            text += f"#[test]\nfn {name}() {{\n"
            text += (
                f'    let ran = std::process::Command::new("sh").args(["-c", r##"{command}"##]).output().unwrap();\n'
            )
            text += '    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));\n}\n'
        return {f"tests/{module}.rs": text}

    def name(self, module, test):
        return f"{test} (--test {module})"


RUNNERS = {"pytest": Pytest(), "jest": Jest(), "vitest": Vitest(), "go": Go(), "cargo": Cargo()}


if __name__ == "__main__":
    CACHE.mkdir(parents=True, exist_ok=True)
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, "--prefix", CACHE, *PACKAGES], check=True)
