"""Which projects a tree has, what their keys depend on, and what they install. All in memory."""

import hashlib
import json
import random
import shlex
import tracemalloc

import pytest

from ramet.supervisor.dependencies import names
from ramet.supervisor.dependencies.locks import locked_versions
from ramet.supervisor.dependencies.tools.table import find_projects
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

PYPROJECT = """\
[project]
name = "app"
version = "1"
description = "old"
dependencies = ["left==1"]
[project.optional-dependencies]
test = ["pytest"]
gpu = ["torch"]
[tool.ruff]
line-length = 80
"""
POETRY = '[tool.poetry]\nname = "app"\ndescription = "old"\n[tool.poetry.dependencies]\nleft = "1"\n'
PACKAGE = '{"description": "old", "scripts": {"test": "jest"},\n"dependencies": {"left": "1"}}'
CARGO = '[package]\nname = "app"\ndescription = "old"\n[dependencies]\nleft = "1"\n[profile.dev]\ndebug = 80\n'
GO_MOD = "module app // old\n\ngo 1.19\n\nrequire (\n\texample.com/left v1.0.0\n)\n"
SAMPLES = {
    "uv": {"pyproject.toml": PYPROJECT, "uv.lock": "a"},
    "poetry": {"pyproject.toml": POETRY, "poetry.lock": "a"},
    "pip": {"requirements.txt": "# old\nleft==1\nright\n"},
    "npm": {"package.json": PACKAGE, "package-lock.json": "a"},
    "pnpm": {"package.json": PACKAGE, "pnpm-lock.yaml": "a"},
    "yarn": {"package.json": PACKAGE, "yarn.lock": "a"},
    "cargo": {"Cargo.toml": CARGO, "Cargo.lock": "a"},
    "go": {"go.mod": GO_MOD, "go.sum": "a"},
}


def tree_of(files):
    contents = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    blobs = {path: hashlib.sha1(content).hexdigest() for path, content in contents.items()}
    return Tree(blobs, filter(names.is_declaration, files), lambda wanted: {path: contents[path] for path in wanted})


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)

    def projects(files, *, base=None, installed=(), install=None):
        return find_projects(tree_of(files), UserSetup(tmp_path, installed, tree_of(base or files)), install)

    return projects


def make_environment(folder, *packages):
    for package in ("pip", *packages):
        (folder / f"lib/python3.11/site-packages/{package}-1.dist-info").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()


def commands(project):
    return "\n".join(step.command for step in project.steps)


def edited(files, *pairs):
    for old, new in pairs:
        files = {path: text.replace(old, new) for path, text in files.items()}
    return files


@pytest.mark.parametrize("tool", SAMPLES)
def test_only_dependencies_and_lock_files_change_a_key(find, tool):
    files = SAMPLES[tool]
    (project,) = find(files)
    assert project.tool == tool
    assert set(project.files) == set(files)
    assert find(edited(files, ("old", "new"), ("jest", "vitest"), ("80", "90")))[0].key == project.key

    (renamed,) = find(edited(files, ("left", "other")), base=files)
    assert renamed.key != project.key
    assert renamed.config_key == project.config_key
    for lock_file in project.lock_files:
        (relocked,) = find(files | {lock_file: "b"})
        assert relocked.key != project.key


@pytest.mark.parametrize("tool", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_means_the_same(find, tool, encoding):
    files = SAMPLES[tool]
    path, text = next(iter(files.items()))
    assert find(files | {path: text.replace("\n", "\r\n").encode(encoding)}) == find(files)


@pytest.mark.parametrize("tool", SAMPLES)
def test_a_broken_manifest_has_a_key_of_its_own(find, tool):
    files = SAMPLES[tool]
    texts = ["{", "[" * 100_000, "a = " + "[" * 100_000, '{"a":' * 900 + "1" + "}" * 900, b"\xff\0", "1" * 9000]
    keys = {find(files | {next(iter(files)): text}, base=files)[0].key for text in texts}
    assert len(keys) == len(texts)


def test_a_long_dotted_key_takes_little_memory(find):
    files = SAMPLES["cargo"] | {"Cargo.toml": "a." * 3000 + "a = 1\n"}
    tracemalloc.start()
    try:
        (project,) = find(files, base=SAMPLES["cargo"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "Cargo.toml" in project.files
    assert peak < 5_000_000


def test_values_of_any_type_raise_no_error(find):
    words = ["dependencies", "workspaces", "packages", "scripts", "pnpm", "overrides", "packageManager", "plugins"]
    leaves = [None, 1, True, "", "file:..", "patch:#", "../..", "**", "{a,b}", "yarn@4", "pnpm@9", "\ud800"]
    seeded = random.Random(1)

    def value(depth):
        kind = seeded.choice(["leaf", "list", "table", "table"] if depth else ["leaf"])
        if kind == "leaf":
            return seeded.choice(leaves)
        return [value(depth - 1)] if kind == "list" else {word: value(depth - 1) for word in seeded.sample(words, 4)}

    for _ in range(60):
        files = {name: json.dumps(value(3)) for name in ("package.json", "a/package.json", ".yarnrc.yml")}
        for project in find(files):
            assert not any(path.startswith(("/", "..")) for path in (*project.files, *project.outputs))


def test_yaml_aliases_cannot_blow_up_a_key(find):
    levels = [f"k{level}: &k{level} [{', '.join([f'*k{level - 1}'] * 9)}]" for level in range(1, 30)]
    files = SAMPLES["pnpm"] | {"pnpm-workspace.yaml": "\n".join(["k0: &k0 [a]", *levels])}
    assert "pnpm-workspace.yaml" in find(files)[0].files


def test_which_subfolders_count(find):
    files = {
        "web/package.json": PACKAGE,
        "web/yarn.lock": "",
        "unlocked/package.json": PACKAGE,
        "installed/package.json": PACKAGE,
        "docs/requirements.txt": "sphinx",
        "src/__fixtures__/a/package.json": PACKAGE,
        "src/__fixtures__/a/package-lock.json": "",
        "examples/used/package.json": PACKAGE,
        "testdata/go.mod": GO_MOD,
        "pyproject.toml": "[tool.ruff]\n",
    }
    projects = find(files, installed=["installed/node_modules", "examples/used/node_modules"])
    assert {(p.tool, p.folder) for p in projects} == {("yarn", "web"), ("npm", "installed"), ("npm", "examples/used")}


@pytest.mark.parametrize(
    ("root", "member"),
    [
        ({"package.json": '{"workspaces": ["{libs,apps}/*", "!libs/out"]}'}, ("package.json", PACKAGE)),
        ({"package.json": "{}", "pnpm-workspace.yaml": "packages: [libs/**, '!**/out']"}, ("package.json", PACKAGE)),
        (
            {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/out"]'},
            ("pyproject.toml", PYPROJECT),
        ),
        ({"Cargo.toml": '[workspace]\nmembers = ["libs/*"]\nexclude = ["libs/out"]'}, ("Cargo.toml", CARGO)),
        ({"go.work": "go 1.19\nuse ./libs/in\nuse ../outside\n"}, ("go.mod", GO_MOD)),
    ],
)
def test_a_workspace_is_one_project(find, root, member):
    name, text = member
    projects = find(root | {f"libs/in/{name}": text, f"libs/out/{name}": text})
    assert projects[0].folder == ""
    assert f"libs/in/{name}" in projects[0].files
    assert f"libs/out/{name}" not in projects[0].files
    assert "libs/in" not in [project.folder for project in projects]


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"package.json": '{"dependencies": {"a": "file:lib"}}', "yarn.lock": ""}, "lib/index.js"),
        ({"package.json": '{"dependencies": {"a": "file:a.tgz"}}'}, "a.tgz"),
        ({"package.json": '{"scripts": {"postinstall": "patch-package"}}'}, "patches/a+1.patch"),
        ({"package.json": '{"scripts": {"postinstall": "node bin/fix.js"}}'}, "bin/fix.js"),
        ({"package.json": '{"pnpm": {"patchedDependencies": {"a": "p/a.diff"}}}', "pnpm-lock.yaml": ""}, "p/a.diff"),
        ({"package.json": '{"resolutions": {"a": "patch:a@npm%3A1#~/p/a.patch"}}', "yarn.lock": ""}, "p/a.patch"),
        ({"pyproject.toml": PYPROJECT + '[tool.uv.sources]\nleft = {path = "lib"}', "uv.lock": ""}, "lib/left.py"),
        ({"requirements.txt": "-r deps/a.in", "deps/a.in": "-c ../pins\n-r a.in"}, "pins"),
        ({"requirements.txt": "./lib[extra]"}, "lib/left.py"),
        ({"requirements.txt": "-e lib"}, "lib/setup.py"),
    ],
)
def test_a_file_that_the_install_reads_is_in_the_key(find, files, path):
    assert find(files | {path: "one"})[0].key != find(files | {path: "two"})[0].key


def test_the_source_of_a_linked_package_is_in_no_key(find):
    files = {"package.json": '{"dependencies": {"a": "file:lib"}}', "requirements.txt": "-e ./lib"}
    assert find(files | {"lib/a": "one"}) == find(files | {"lib/a": "two"})


@pytest.mark.parametrize(
    ("tool", "change"),
    [
        ("npm", {".npmrc": "git=./mine"}),
        ("pnpm", {".pnpmfile.cjs": "1"}),
        ("pnpm", {"pnpm-workspace.yaml": "pnpmfile: mine.cjs"}),
        ("yarn", {".yarn/releases/yarn.cjs": "1"}),
        ("uv", {"pyproject.toml": PYPROJECT + '[[tool.uv.index]]\nurl = "https://example.com"'}),
        ("pip", {"requirements.txt": "--extra-index-url https://example.com\nleft"}),
        ("pip", {"requirements.txt": "left @ https://example.com/${TOKEN}"}),
        ("cargo", {".cargo/config.toml": "1"}),
        ("poetry", {".poetry/plugins/mine.pth": "import os"}),
    ],
)
def test_a_tool_that_is_configured_anew_has_another_config_key(find, tool, change):
    assert find(SAMPLES[tool] | change)[0].config_key != find(SAMPLES[tool])[0].config_key


def test_a_build_of_the_trees_own_package_gets_no_credentials(find):
    (dynamic,) = find(edited(SAMPLES["uv"], ('version = "1"', 'dynamic = ["version"]')))
    assert not dynamic.relock.gets_credentials
    assert all("--frozen" in step.command for step in dynamic.steps if step.gets_credentials)

    (local,) = find({"requirements.txt": "left\n-e .\n", "setup.py": ""})
    trusted = [step for step in local.steps if step.gets_credentials]
    assert not any("./requirements.txt" in step.command for step in trusted)
    # The first step makes the environment. A step gets no credentials if one before it got none.
    assert trusted[:2] == list(local.steps[:2])
    assert ("REQUIREMENTS", "left") in trusted[1].variables


def test_extras_follow_the_users_environment(find, tmp_path):
    files = SAMPLES["uv"]
    assert "--extra=test" in commands(find(files)[0])
    assert "--extra=gpu" not in commands(find(files)[0])

    make_environment(tmp_path / "env", "torch")
    (project,) = find(edited(files, ("gpu =", 'new = ["a"]\ngpu =')), base=files, installed=["env"])
    assert project.outputs == ("env",)
    assert {word for word in commands(project).split() if "--extra" in word} == {"--extra=gpu", "--extra=new"}


def test_pip_takes_the_files_that_the_user_has_and_drops_what_is_gone(find, tmp_path):
    make_environment(tmp_path / ".venv", "left", "right", "pytest")
    base = {
        "requirements.txt": "left==2\nRight\n",
        "requirements-dev.txt": "pytest",
        "requirements-docs.txt": "sphinx",
        "requirements-oldest.txt": "left==1",
    }
    (project,) = find(base | {"requirements.txt": "left==2"}, base=base, installed=[".venv"])
    assert project.files == ("requirements-dev.txt", "requirements.txt")
    assert '"$PRUNE" right --' in project.steps[0].command
    assert project.starts_from_checkout


def test_a_childs_text_stays_one_word(find):
    requirement = "left>=1; os_name == '$(touch x)'"
    (project,) = find({"pyproject.toml": f'[project]\ndependencies = ["{requirement}", "--pre"]'})
    words = shlex.split(project.steps[-1].command)
    assert words[words.index("install") + 1 :] == [requirement]


def test_an_ignored_lock_file_names_the_tool(find, tmp_path):
    (tmp_path / "uv.lock").touch()
    (project,) = find({"pyproject.toml": PYPROJECT})
    assert project.tool == "uv"
    assert project.relock is None


def test_a_custom_command_stands_for_all_projects(find, tmp_path, monkeypatch):
    (tmp_path / "npm").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    files = SAMPLES["npm"] | {"composer.json": "{}", "api/pom.xml": "one"}
    whole, npm = find(files, install="make deps", installed=["gems"])
    assert commands(whole) == "make deps"
    assert whole.outputs == ("gems", "node_modules", "vendor")
    assert npm.steps == ()
    assert npm.relock
    assert find(files | {"api/pom.xml": "two"}, install="make deps")[0].key != whole.key
    assert find(files, install="make all")[0].key != whole.key
    assert find(edited(files, ("old", "new")), install="make deps")[0].key == whole.key


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("npm", '{"packages": {"": {"version": "9"}, "node_modules/b/node_modules/@s/a": {"version": "1.0"}}}'),
        ("npm", '{"dependencies": {"@s/a": {"version": "1.0"}}}'),
        ("pnpm", "lockfileVersion: '9.0'\npackages:\n  '@s/a@1.0':\n    x: y\nsnapshots:\n  '@s/a@1.0(b@2)': {}\n"),
        ("pnpm", "lockfileVersion: 5.4\npackages:\n  /@s/a/1.0_b@2:\n    x: y\n"),
        ("yarn", '# yarn lockfile v1\r\n\r\n"@s/a@^1", "@s/a@1":\r\n  version "1.0"\r\n'),
        ("yarn", '__metadata:\n  version: 8\n\n"@s/a@npm:^1":\n  version: 1.0\n'),
        ("cargo", '[[package]]\nname = "@s/a"\nversion = "1.0"\n'),
    ],
)
def test_locked_versions(tool, text):
    assert locked_versions(tool, text.encode()) == {("@s/a", "1.0")}
    assert locked_versions(tool, f"<<<<<<< ours\n{text}".encode()) is None


@pytest.mark.parametrize(
    ("tool", "files", "lent"),
    [
        ("bun", {"package.json": PACKAGE, "bun.lock": "locked"}, "node_modules"),
        ("pdm", {"pyproject.toml": PYPROJECT, "pdm.lock": "locked"}, None),
        ("pipenv", {"Pipfile": "left", "Pipfile.lock": "locked"}, None),
        (
            "composer",
            {"composer.json": '{"description": "old", "require": "left"}', "composer.lock": "locked"},
            "vendor",
        ),
        ("bundler", {"Gemfile": "left", "Gemfile.lock": "locked"}, "vendor/bundle"),
    ],
)
def test_a_tool_without_commands_is_a_project_where_a_check_could_use_old_packages(find, tool, files, lent):
    installed = [lent] if lent else []
    (project,) = find(files, installed=installed)
    assert project.tool == tool
    assert project.needs_command
    assert find(edited(files, ("old", "new")), installed=installed)[0].key == project.key
    for word in ("left", "locked"):
        assert find(edited(files, (word, "other")), installed=installed)[0].key != project.key
    assert not any(other.needs_command for other in find(files, installed=installed, install="make"))
    if lent:
        assert find(files) == ()


def test_tools_that_resolve_in_each_build_are_no_projects(find):
    assert find({"pom.xml": "", "build.gradle": ""}, installed=["node_modules", "vendor"]) == ()


def test_subfolders_without_an_environment_share_the_one_above(find, tmp_path):
    make_environment(tmp_path / ".venv", "left", "right", "pytest")
    base = {
        "requirements.txt": "pytest\nleft",
        "backend/requirements.txt": "left==1\nright",
        "training/requirements.txt": "torch",
        "docs/requirements.txt": "sphinx",
    }
    (before,) = find(base, installed=[".venv"])
    (project,) = find(base | {"backend/requirements.txt": "left==2"}, base=base, installed=[".venv"])
    assert project.key != before.key
    assert project.outputs == (".venv",)
    assert "docs/requirements.txt" not in project.files
    prune, of_root, of_backend = commands(project).splitlines()
    assert '"$PRUNE" left right --' in prune
    assert of_root == "./.venv/bin/python -I -m pip install -r ./requirements.txt"
    assert of_backend == "cd ./backend || exit; ../.venv/bin/python -I -m pip install -r ./requirements.txt"

    without_backend = {path: text for path, text in base.items() if not path.startswith("backend")}
    (project,) = find(without_backend, base=base, installed=[".venv"])
    assert " right --" in project.steps[0].command


def test_a_subfolders_requirements_go_where_the_check_looks_if_the_user_has_no_environment(find):
    (project,) = find({"backend/requirements.txt": "left==2"}, base={"backend/requirements.txt": "left==1"})
    assert project.outputs == (".venv",)
    assert "cd ./backend" in commands(project)


@pytest.mark.parametrize("tool", ["npm", "poetry", "pip", "cargo"])
def test_a_manifest_that_moves_to_a_subfolder_needs_no_lock_file(find, tool):
    name, text = next(iter(SAMPLES[tool].items()))
    (project,) = find({f"app/{name}": text, f"tests/data/{name}": text}, base=SAMPLES[tool])
    assert project.files == (f"app/{name}",)
    assert project.steps


def test_a_new_package_that_another_links_to_is_no_project_of_its_own(find):
    files = {"package.json": '{"dependencies": {"a": "file:lib"}}', "lib/package.json": PACKAGE}
    assert [project.folder for project in find(files, base=SAMPLES["npm"])] == [""]


@pytest.mark.parametrize("path", ["mix.lock", "app/pubspec.yaml", "a.csproj", "bin/get.sh", "web/list", "my list"])
def test_a_custom_command_depends_on_other_tools_files_and_on_those_that_it_names(find, path):
    command = "./bin/get.sh 'my list' && cd web && get --from=list ."
    files = {"web/index.js": "one", path: "one"}
    (project,) = find(files, install=command)
    assert project.files == (path,)
    assert find(files | {path: "two"}, install=command)[0].key != project.key
    assert find(files | {"web/index.js": "two"}, install=command)[0].key == project.key


def test_with_a_custom_command_a_missing_tool_relocks_nothing(find, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find(SAMPLES["pnpm"], install="corepack pnpm install")[1].relock is None
    assert find(SAMPLES["pnpm"])[0].relock


@pytest.mark.parametrize(
    "manifest", [{"pyproject.toml": PYPROJECT}, {"setup.py": "setup(name='App')"}, {"setup.cfg": "name = app"}]
)
def test_the_trees_package_replaces_a_release_that_a_requirement_brings(find, manifest):
    (project,) = find({"requirements/dev.txt": "app==0.9", "setup.py": ""} | manifest)
    last = project.steps[-1]
    assert '"$IS_RELEASE" app' in last.command
    assert "install --no-deps -e ." in last.command
    assert not last.gets_credentials
