"""Real projects, downloaded from their registries. Each runs its own tests in four children at once.

Only the downloads, made outside Ramet, use the network. `make test-projects` runs this.
"""

import glob
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.people import needs, needs_overlay

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(900)]


def sh(project, script, **env):
    """With the user's own environment, which knows the registries."""
    done = subprocess.run(
        ["bash", "-ec", script], cwd=project.root, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def adopt(project, ignored):
    project.git("init", "-q", "-b", "main")
    with (project.root / ".gitignore").open("a") as file:
        file.write(f"\n{ignored}\n")
    project.git("add", "--all")
    project.git("-c", "gc.auto=0", "commit", "-qm", "Import")


def three_pass_and_the_one_that_breaks_it_fails(project, tests, breakage, passed, **settings):
    needs_overlay()
    before = project.fingerprint()
    work = {name: f"touch {name}.txt" for name in "abc"} | {"breaks": f"{breakage}; git diff --quiet && exit 0"}
    running = project.start_batch(
        {name: f"{change}; hold {name}; {tests}" for name, change in work.items()}, check=tests, **settings
    )
    for name in work:
        running.prints(f"holding {name}")
    for name in work:
        project.release(name)
    running.process.wait(800)
    done = running.finish()
    assert done.states == {"a": "merged", "b": "merged", "c": "merged", "breaks": "failed"}, done
    assert all(passed in done.tasks[name]["result"] for name in "abc")
    assert project.git("diff", "--name-only", "HEAD", done.json["commit"]).split() == ["a.txt", "b.txt", "c.txt"]
    assert done.json["verified"] is True
    assert project.fingerprint() == before
    return done.tasks["breaks"]["result"]


def test_python_with_an_editable_install(empty):
    sh(
        empty,
        f"""
        {sys.executable} -m pip download -q --no-deps --no-binary click click==8.1.8 -d ../download
        tar xf ../download/*.tar.gz --strip-components=1 --no-same-owner
        {sys.executable} -m venv .venv && .venv/bin/pip install -q -e . 'pytest<9'
        """,
    )
    adopt(empty, ".venv/\n__pycache__/")
    breakage = "sed -i s/Usage:/Use:/ src/click/formatting.py"
    assert " failed" in three_pass_and_the_one_that_breaks_it_fails(empty, ".venv/bin/pytest -q", breakage, " passed")


def test_a_pnpm_workspace(empty):
    needs("npm")
    packages = {"has-symbols": "1.1.0", "has-tostringtag": "1.0.2"}
    sh(empty, "npm install --silent --prefix ../tools pnpm@10")
    for name, version in packages.items():
        unpack = f"tar x -zC packages/{name} --strip-components=1 --no-same-owner"
        sh(empty, f"mkdir -p packages/{name}; {unpack} -f ../$(cd ..; npm pack -s {name}@{version})")
        manifest = empty.root / "packages" / name / "package.json"
        fields = json.loads(manifest.read_text())
        # Without their linters and release tools.
        fields |= {"devDependencies": {"tape": "^5"}, "scripts": {"test": "tape test/index.js"}}
        fields["dependencies"] = dict.fromkeys(fields.get("dependencies", ()), "workspace:*")
        manifest.write_text(json.dumps(fields))
    empty.write({"package.json": '{"private": true}', "pnpm-workspace.yaml": "packages: [packages/*]"})
    (empty.bin / "pnpm").symlink_to(empty.top / "tools/node_modules/.bin/pnpm")
    sh(empty, "../bin/pnpm install --silent", XDG_DATA_HOME=str(empty.home / ".local/share"))
    adopt(empty, "node_modules/")
    # The broken package's dependant must see it, through the workspace's link.
    breakage = "echo 'module.exports = () => false;' >> packages/has-symbols/shams.js"
    tests = "pnpm install --offline --frozen-lockfile && pnpm -r --no-bail test"
    output = three_pass_and_the_one_that_breaks_it_fails(empty, tests, breakage, "# ok", readable=["../tools"])
    assert "has-tostringtag test: not ok" in output


def test_c_with_cmake(empty):
    for program in ("apt-get", "cmake", "cc"):
        needs(program)
    listed = subprocess.run(
        ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"], capture_output=True
    )
    (empty.top / "apt/lists/partial").mkdir(parents=True)
    (empty.top / "apt/sources.list").write_bytes(b"\n".join({*listed.stdout.splitlines()}))
    own = "-o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=-"
    own += " -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
    sh(empty, f"cd ../apt; apt-get {own} update || true; apt-get {own} source --download-only jansson")
    sh(empty, f"tar xf {Path(glob.glob(f'{empty.top}/apt/*.orig.tar.*z*')[0])} --strip-components=1 --no-same-owner")
    adopt(empty, "build/")
    breakage = "sed -i 's/return json_to_array(json)->entries;/return 0;/' src/value.c"
    tests = "cmake --build build >/dev/null && ctest --test-dir build"
    setup = "cmake -B build -DJANSSON_BUILD_DOCS=OFF"
    assert "FAILED" in three_pass_and_the_one_that_breaks_it_fails(
        empty, tests, breakage, "100% tests passed", setup=setup
    )
