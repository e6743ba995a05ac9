"""Each package manager in a real session. The tools come from the registries, and the packages from the test's own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.people import needs
from support.registry import open_registry

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(1200)]

OLD, NEW = "1.0.0", "1.1.0"
DECLARED = ("upgraded", "removed", "breaking")
# Each file in `expected` holds the version that the check must find of a package, or `absent`.
CHECK = """\
for file in expected/*; do
    name=${{file#*/}}
    found=$({show}) || found=absent
    [ "$found" = "$(cat "$file")" ] || {{ echo "$name is $found"; exit 1; }}
done
"""
SHOW_PYTHON = 'python3 -c "import $name; print($name.VERSION)"'
SHOW_NODE = "node -p \"require('$name')\""
PACKAGE_JSON = '{"name": "app", "private": true, "dependencies": {\nLINES\n"anchor": "1.0.0"}}\n'
IGNORED = ".venv/\nenv/\nnode_modules/\n.yarn/\n.pnp.*\ntarget/\n__pycache__/\n"


@dataclass(frozen=True)
class Tool:
    manifest: str
    text: str  # with LINES for the dependencies, and URL for the registry
    line: str  # one dependency, with NAME and VERSION
    setup: str  # how the user installs
    show: str  # prints the installed version of `$name`
    lock_file: str | None = None
    source: str | None = None  # where the tool comes from
    files: dict[str, str] = field(default_factory=dict)


def node_tool(setup, lock_file, source=None, show=SHOW_NODE, **files):
    return Tool("package.json", PACKAGE_JSON, '"NAME": "VERSION",', setup, show, lock_file, source, files)


BERRY_SETTINGS = "npmRegistryServer: URL/npm/\nunsafeHttpWhitelist: [localhost]\nenableTelemetry: false\n"
TOOLS = {
    "uv": Tool(
        manifest="pyproject.toml",
        text='[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [\nLINES\n]\n',
        line='"NAME==VERSION",',
        setup="uv sync",
        show=SHOW_PYTHON,
        lock_file="uv.lock",
        source="pypi uv",
    ),
    "pip": Tool(
        manifest="requirements.txt",
        text="LINES\n",
        line="NAME==VERSION",
        setup="python3 -m venv env && env/bin/pip install -r requirements.txt anchor",
        show=f'python3 -c "import anchor" && {SHOW_PYTHON}',
    ),
    "pip-without-environment": Tool(
        manifest="requirements.txt",
        text="LINES\n",
        line="NAME==VERSION",
        setup="pip install -r requirements.txt anchor",
        show=f'python3 -c "import anchor" && {SHOW_PYTHON}',
    ),
    "poetry": Tool(
        manifest="pyproject.toml",
        text='[tool.poetry]\npackage-mode = false\nsource = [{name = "own", url = "URL/simple"}]\n'
        '[tool.poetry.dependencies]\npython = "^3.11"\nLINES\n',
        line='NAME = "VERSION"',
        setup="poetry install",
        show=f"poetry run {SHOW_PYTHON}",
        lock_file="poetry.lock",
        source="pypi poetry",
    ),
    "npm": node_tool("npm install", "package-lock.json"),
    "pnpm": node_tool("pnpm install", "pnpm-lock.yaml", "npm pnpm@10"),
    "yarn": node_tool("yarn install", "yarn.lock", "npm yarn@1"),
    "yarn-berry": node_tool(
        "yarn install", "yarn.lock", "npm @yarnpkg/cli-dist@4", f"yarn {SHOW_NODE}", **{".yarnrc.yml": BERRY_SETTINGS}
    ),
    "cargo": Tool(
        manifest="Cargo.toml",
        text='[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nLINES\n',
        line='NAME = "=VERSION"',
        setup="cargo fetch",
        show='cargo check -q --offline --locked && cargo tree --offline --prefix none | grep -oP "^$name v\\K.*"',
        lock_file="Cargo.lock",
        files={
            "src/lib.rs": "",
            ".cargo/config.toml": '[source]\ncrates-io.replace-with = "own"\nown.registry = "sparse+URL/cargo/"\n',
        },
    ),
    "go": Tool(
        manifest="go.mod",
        text="module app\n\ngo 1.19\n\nrequire (\nLINES\n)\n",
        line="\texample.com/NAME vVERSION",
        setup="go mod download all",
        show='go build "example.com/$name" && go list -m -f {{.Version}} "example.com/$name" | cut -c2-',
        lock_file="go.sum",
        files={"main.go": "package main\n\nfunc main() {}\n"},
    ),
}


@pytest.fixture(scope="module", params=TOOLS)
def tool(request, tmp_path_factory):
    """The tool's name, and the folder with its program."""
    folder = tmp_path_factory.mktemp("tool")
    registry, _, package = (TOOLS[request.param].source or "").partition(" ")
    if registry == "pypi":
        # Of what lies in /tmp, a sandbox sees only the folders on PATH.
        subprocess.run([sys.executable, "-m", "venv", folder / "bin/own"], check=True)
        subprocess.run([folder / "bin/own/bin/pip", "install", "--quiet", package], check=True, capture_output=True)
        (folder / "bin" / package).symlink_to(folder / "bin/own/bin" / package)
    elif registry == "npm":
        needs("npm")
        subprocess.run(["npm", "install", "--global", "--prefix", folder, package], check=True)
    elif request.param in ("npm", "cargo", "go"):
        needs(request.param)
    return request.param, folder / "bin"


def publish(registry):
    for name in (*DECLARED, "added", "anchor"):
        for version in (OLD, NEW):
            registry.publish_python(name, version, {f"{name}.py": f"VERSION = {version!r}\n"})
            registry.publish_npm(name, version, {"index.js": f"module.exports = {json.dumps(version)}"})
            registry.publish_crate(name, version, {"src/lib.rs": ""})
            registry.publish_go(f"example.com/{name}", f"v{version}", {"lib.go": f"package {name}\n"})


def set_up(project, name, programs, registry):
    """Make the project of a user who has installed it."""
    tool = TOOLS[name]
    project.env["PATH"] = os.pathsep.join([str(programs), project.env["PATH"]])
    project.env |= {
        "UV_DEFAULT_INDEX": registry.pypi_url,
        "PIP_INDEX_URL": registry.pypi_url,
        "npm_config_registry": registry.npm_url,
        # Go would not send the usual spelling to the sandbox's proxy.
        "GOPROXY": registry.go_url.replace("localhost", "LOCALHOST"),
        "GOSUMDB": "off",
        "GOFLAGS": "-modcacherw",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    }
    if name == "yarn":
        project.env["YARN_REGISTRY"] = registry.npm_url
    if name == "pip-without-environment":
        outside = project.home / "python"
        subprocess.run([sys.executable, "-m", "venv", outside], check=True)
        project.env["PATH"] = os.pathsep.join([str(outside / "bin"), project.env["PATH"]])

    lines = "\n\n".join(line(tool, package, OLD) for package in DECLARED)
    files = {tool.manifest: tool.text.replace("LINES", lines), **tool.files}
    files = {path: text.replace("URL", registry.url) for path, text in files.items()}
    files |= {f"expected/{package}": OLD for package in DECLARED}
    project.commit(files | {".gitignore": IGNORED, "check.sh": CHECK.format(show=tool.show)})
    subprocess.run(["bash", "-c", tool.setup], cwd=project.root, env=project.env, check=True)
    project.git("checkout", ".")  # Yarn reformats the manifest
    project.git("add", "--all")
    project.git("commit", "--allow-empty", "-qm", "Lock")
    if name == "pip":
        project.env["VIRTUAL_ENV"] = str(project.root / "env")


def line(tool, name, version):
    return tool.line.replace("NAME", name).replace("VERSION", version)


@pytest.mark.parametrize("overlay", [True, False], ids=["overlay", "no-overlay"])
def test_children_only_edit_the_manifest_and_the_check_sees_what_it_declares(project, tool, overlay, monkeypatch):
    monkeypatch.setattr("support.project.PATIENCE", 900)
    name, programs = tool
    chosen = TOOLS[name]
    if not overlay:
        project.refuse_overlays()

    def edit(package, new_lines, expected=None):
        command = f"sed -i 's|^{line(chosen, package, OLD)}$|{new_lines}|' {chosen.manifest}"
        return f"{command} && echo {expected[1]} > expected/{expected[0]}" if expected else command

    both = f"{line(chosen, 'added', OLD)}\\n{line(chosen, 'breaking', OLD)}"
    tasks = {
        "add": edit("breaking", both, ("added", OLD)),
        "upgrade": edit("upgraded", line(chosen, "upgraded", NEW), ("upgraded", NEW)),
        "remove": {"command": edit("removed", "", ("removed", "absent")), "needs": ["add", "upgrade"]},
        "break": {"command": edit("breaking", line(chosen, "breaking", NEW)), "needs": ["add"]},
        "invent": edit("removed", line(chosen, "removed", "1.9.0")),
    }
    with open_registry() as registry:
        publish(registry)
        set_up(project, name, programs, registry)
        before = project.fingerprint()
        done = project.batch(tasks, check="bash check.sh", check_retries=0, install_network=["localhost"])

    landed = dict.fromkeys(["add", "upgrade", "remove"], "merged")
    assert done.states == landed | {"break": "rejected", "invent": "rejected"}, done
    assert done.tasks["invent"]["cause"] == "dependencies"
    assert done.tasks["break"]["cause"] != "dependencies"
    assert project.fingerprint() == before
    changed = set(project.git("diff", "--name-only", "HEAD", done.json["commit"]).split())
    expectations = {"expected/added", "expected/upgraded", "expected/removed"}
    assert changed - expectations == {chosen.manifest, chosen.lock_file} - {None}
    if chosen.lock_file:
        assert "added" in project.show(done.json["commit"], chosen.lock_file)


def test_go_needs_no_registry_to_remove_a_dependency(project, tmp_path):
    needs("go")
    main = 'package main\n\nimport _ "example.com/upgraded"\n\nfunc main() {}\n'
    with open_registry() as registry:
        publish(registry)
        set_up(project, "go", tmp_path, registry)
    project.commit({"main.go": main})
    # `go build` and `go mod tidy` do not download these.
    for file in (project.home / "go/pkg/mod/cache").rglob("*.info"):
        file.unlink()
    done = project.batch({"remove": "sed -i /removed/d go.mod"}, check="go vet ./...")
    assert done.states == {"remove": "merged"}, done
