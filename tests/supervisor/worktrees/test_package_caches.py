"""What a workspace writes to its package caches becomes a layer, under each way of confining it."""

import dataclasses
import itertools
import os
import tempfile
from contextlib import asynccontextmanager, closing, nullcontext
from pathlib import Path

import pytest
import trio

from ramet.ipc import messages as m
from ramet.sandbox.probe import find_backend
from ramet.sandbox.unconfined import Unconfined
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.layers import Environment, Layer
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from support.backends import WithoutMounts
from support.people import ROOT, InTheOpen, needs, needs_overlay
from support.registry import open_registry

pytestmark = pytest.mark.linux

MODES = ["overlay", "no-overlay", "no-mounts", "no-sandbox"]
NAMES = map(str, itertools.count())
REAL_RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
USERS_CRATE = ".cargo/registry/cache/index/users.crate"


@pytest.fixture
def project():
    """Outside /tmp, where the home folder is read-only to a child, as a user's is."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        made.env["PATH"] = f"{made.bin}{os.pathsep}{os.environ['PATH']}"
        yield made


class Workspaces:
    """Runs each command in a new workspace."""

    def __init__(self, resources):
        self._resources = resources

    async def output(self, command, *layers):
        async with self._after(command, Environment(layers=layers)) as (_, output):
            return output

    async def layer(self, command, *layers, downloads=True):
        async with self._after(command, Environment(layers=layers, downloads=downloads)) as (workspace, _):
            return await workspace.make_layer(next(NAMES), ())

    @asynccontextmanager
    async def _after(self, command, environment):
        workspace = LocalWorkspace(self._resources, next(NAMES), None, lambda _: nullcontext(environment))
        try:
            await workspace.create(self._resources.base)
            request = m.RunCommand(f"set -e\n{command}", {}, stream=False, timeout=None)
            exited = await workspace.sandbox.worker.ask(request, m.Exited)
            assert exited.code == 0, exited.output
            yield workspace, exited.output
        finally:
            await workspace.destroy()


@pytest.fixture
def session(project, monkeypatch):
    """Opens `Workspaces` on the project as it then is, and sees to it that the user's home folder does not change."""
    monkeypatch.setattr(os, "environ", project.env)
    monkeypatch.setattr(tempfile, "tempdir", project.env["TMPDIR"])  # or it would be remembered after the test

    async def record(event):
        pass

    @asynccontextmanager
    async def opened(mode, **settings):
        backend = await find_backend(project.top)
        if mode == "overlay":
            needs_overlay()
        elif mode == "no-overlay":
            backend = dataclasses.replace(backend, overlay=False)
        elif mode == "no-mounts":
            backend = WithoutMounts(backend)
        else:
            backend = Unconfined()
            settings["no_sandbox"] = True
        base = project.git("rev-parse", "HEAD")
        folder = SessionFolder(project.state / "s")
        resources = WorkspaceResources(Repository(project.root), backend, folder, Settings(**settings), base, record)
        resources.prepare()
        before = files_in(project.home)
        async with resources.launcher.running():
            yield Workspaces(resources)
        assert files_in(project.home) == before

    return opened


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def give_user(project, files):
    project.write({str(project.home / path): text for path, text in files.items()})


def write(path, text):
    return f'mkdir -p "$(dirname "{path}")"; echo {text} > "{path}"\n'


@pytest.mark.parametrize("mode", MODES)
async def test_later_workspaces_get_the_users_caches_and_all_layers_and_keep_their_writes(project, session, mode):
    index = "$CARGO_HOME/registry/index/index/.cache/users"
    crates = "$CARGO_HOME/registry/cache/index"
    give_user(project, {USERS_CRATE: "users\n", ".cargo/registry/index/index/.cache/users": "old\n"})
    async with session(mode) as workspaces:
        first = await workspaces.layer(
            f"cat {crates}/users.crate\n" + write(f"{crates}/first.crate", "first") + write(index, "new")
        )
        second = await workspaces.layer(write(f"{crates}/second.crate", "second") + write("$GOCACHE/00/x-a", "built"))
        made = files_in(first.home), files_in(second.home)
        look = f"cat {crates}/* {index} $GOCACHE/00/*\n"
        scribble = write(index, "mine") + write("$GOCACHE/00/x-a", "mine") + write(f"{crates}/mine.crate", "mine")
        for command in (look + scribble, look):
            seen = await workspaces.output(command, first, second)
            assert seen.split() == ["first", "second", "users", "new", "built"]
        assert await workspaces.output(f"cat {crates}/* {index}") == "users\nold\n"
    assert (files_in(first.home), files_in(second.home)) == made
    assert set(made[0]) == {"cargo/registry/cache/index/first.crate", "cargo/registry/index/index/.cache/users"}


@pytest.mark.parametrize("mode", MODES[:2])
async def test_a_cache_has_one_path_with_and_without_layers(project, session, mode):
    give_user(project, {USERS_CRATE: ""})
    paths = "echo $CARGO_HOME $GOMODCACHE $GOCACHE"
    async with session(mode) as workspaces:
        fill = "".join(write(f"${name}/registry/x", "x") for name in ("CARGO_HOME", "GOMODCACHE", "GOCACHE"))
        layer = await workspaces.layer(fill)
        assert await workspaces.output(paths, layer) == await workspaces.output(paths)


@pytest.mark.parametrize("mode", MODES[:2])
async def test_a_workspace_that_wrote_no_file_leaves_an_empty_layer_that_is_not_mounted(project, session, mode):
    give_user(project, {USERS_CRATE: "", ".cargo/registry/index/index/config.json": ""})
    mounts = "cut -d' ' -f5 /proc/self/mountinfo"
    async with session(mode) as workspaces:
        layer = await workspaces.layer("mkdir -p $GOCACHE/00 $CARGO_HOME/git/db")
        assert list(layer.home.iterdir()) == []
        assert await workspaces.output(mounts, layer) == await workspaces.output(mounts)


@pytest.mark.parametrize("mode", MODES[:3])
async def test_settings_programs_credentials_and_links_stay_out_of_a_layer(project, session, mode):
    give_user(project, {USERS_CRATE: "", "private/key": "secret"})
    unwanted = [
        "$CARGO_HOME/config.toml",
        "$CARGO_HOME/credentials.toml",
        "$CARGO_HOME/bin/git",
        "$MAVEN_USER_HOME/settings.xml",
        "$GRADLE_USER_HOME/init.d/mirror.gradle",
        "$npm_config_cache/_logs/debug.log",
        "$XDG_CACHE_HOME/huggingface/token",
    ]
    command = "".join(write(path, "unwanted") for path in unwanted) + write("$GOCACHE/wanted", "wanted")
    command += 'ln -s ~/private "$CARGO_HOME/git"; mkdir -p "${GOMODCACHE%/*}"; ln -s ~/private "$GOMODCACHE"'
    async with session(mode, hidden=("~/private",)) as workspaces:
        layer = await workspaces.layer(command)
    assert set(files_in(layer.home)) == {"general/go-build/wanted"}
    assert [path.name for path in layer.home.iterdir()] == ["general"]


@pytest.mark.parametrize("mode", MODES[:3])
async def test_credentials_in_the_users_caches_stay_hidden_at_every_path(project, session, mode):
    secrets = [".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties", ".cache/huggingface/token"]
    give_user(project, dict.fromkeys(secrets, "hunter2") | {USERS_CRATE: "visible"})
    search = "grep -Rsho -e hunter2 -e visible ~ /run/ramet/caches $CARGO_HOME $MAVEN_USER_HOME | sort -u"
    async with session(mode) as workspaces:
        layer = await workspaces.layer(f'test "$({search})" = visible\n' + write("$GOCACHE/x", "x"))
        assert await workspaces.output(search, layer) == "visible\n"


@pytest.mark.parametrize(("mode", "is_install"), [("overlay", False), ("no-overlay", True)])
async def test_no_build_that_is_found_by_path_or_version_enters_a_layer(project, session, mode, is_install):
    homes = {
        "general": "$XDG_CACHE_HOME",
        "maven": "$MAVEN_USER_HOME",
        "gradle": "$GRADLE_USER_HOME",
        "nuget": "$NUGET_PACKAGES",
    }
    downloads = {
        "general/uv/wheels-v8/pypi/six/1.http": "x",
        "general/pip/http-v2/a/body": "x",
        "maven/repository/org/lib/2-SNAPSHOT/lib.jar": "x",
        "maven/repository/org/lib/2-SNAPSHOT/_remote.repositories": "'lib.jar>central='",
        "gradle/caches/modules-2/files-2.1/lib.jar": "x",
        "nuget/lib/1/.nupkg.metadata": """'{"source": "https://registry.test"}'""",
    }
    builds = {
        "general/uv/sdists-v11/path/0e07/app.whl": "x",
        "general/uv/environments-v2/8b0c/app.py": "x",
        "general/pip/wheels/ab/app.whl": "x",
        "general/unknown-tool/app": "x",
        "maven/repository/org/app/1/app.jar": "x",
        "maven/repository/org/app/1/_remote.repositories": "'app.jar>='",
        "maven/repository/org/app/maven-metadata-local.xml": "x",
        "maven/repository/org/by-gradle/1-SNAPSHOT/app.jar": "x",
        "gradle/caches/8.5/fileHashes/fileHashes.bin": "x",
        "nuget/app/1/.nupkg.metadata": """'{"source": "/shop/feed"}'""",
    }
    environment = {"general/pypoetry/virtualenvs/app-py3/pyvenv.cfg": "x"}
    command = ""
    for path, text in (downloads | builds | environment).items():
        name, _, rest = path.partition("/")
        command += write(f"{homes[name]}/{rest}", text)
    async with session(mode) as workspaces:
        layer = await workspaces.layer(command, downloads=is_install)
    assert set(files_in(layer.home)) == set(downloads | environment if is_install else downloads)


async def test_more_layers_than_one_overlay_takes_are_all_there(project, session):
    give_user(project, {USERS_CRATE: ""})
    crates = "registry/cache/index"
    layers = [Layer(folder=str(project.state / f"{number:0200}"), paths=(), made_at="") for number in range(20)]
    project.write({f"{layer.home}/cargo/{crates}/{number}.crate": "" for number, layer in enumerate(layers)})
    async with session("overlay") as workspaces:
        assert (
            await workspaces.output(f"cat $CARGO_HOME/{crates}/*; ls $CARGO_HOME/{crates} | wc -l", *layers) == "21\n"
        )


async def test_a_child_that_can_download_can_write_where_go_notes_checksums(project, session):
    give_user(project, {"go/pkg/sumdb/sum.golang.org/latest": "users"})
    async with session("no-overlay", network=("localhost",)) as workspaces:
        latest = "$HOME/go/pkg/sumdb/sum.golang.org/latest"
        assert await workspaces.output(write(latest, "mine") + f"cat {latest}") == "mine\n"


async def test_a_cache_that_the_user_removes_fails_no_workspace(project, session):
    (project.home / ".npm").mkdir()
    async with session("overlay") as workspaces:
        (project.home / ".npm").rmdir()
        assert await workspaces.output(write("$npm_config_cache/y", "y") + "ls $npm_config_cache") == "y\n"


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES[:3])
async def test_cargo_builds_offline_from_the_users_crate_and_a_layers(project, session, mode):
    needs("cargo")
    project.env["RUSTUP_HOME"] = REAL_RUSTUP_HOME
    with open_registry() as registry:
        for name in ("old", "new"):
            registry.publish_crate(name, "1.0.0", {"src/lib.rs": ""})
        give_user(project, {".cargo/config.toml": f'[registries.near]\nindex = "{registry.cargo_url}"\n'})
        manifest = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
        manifest += 'old = { version = "1", registry = "near" }\n'
        project.write({"Cargo.toml": manifest, "src/lib.rs": ""})
        await as_user(project, "cargo", "fetch")
        project.commit({"Cargo.toml": manifest + 'new = { version = "1", registry = "near" }\n', "src/lib.rs": ""})
        registry.requests.clear()
        async with session(mode, network="all") as workspaces:
            layer = await workspaces.layer("cargo fetch")
        downloads = [request.path for request in registry.requests if request.path.endswith("/download")]
        assert downloads == ["/crates/new/1.0.0/download"]
    async with session(mode) as workspaces:
        assert "Checking new" in await workspaces.output("cargo check --offline", layer)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES[:3])
async def test_go_builds_offline_from_the_users_module_and_a_layers_and_compiles_once(project, session, mode):
    needs("go")
    with open_registry() as registry:
        for name in ("old", "new"):
            source = f'package {name}\nimport _ "example.com/{name}/inner"\n'
            registry.publish_go(f"example.com/{name}", "v1.0.0", {"a.go": source, "inner/b.go": "package inner\n"})
        project.env |= {"GOPROXY": registry.go_url, "GOSUMDB": "off", "GOFLAGS": "-mod=mod -trimpath"}
        project.write({"go.mod": "module app\ngo 1.19\n"})
        await as_user(project, "go", "get", "example.com/old")
        project.commit(
            {
                "go.mod": "module app\ngo 1.19\nrequire example.com/old v1.0.0\nrequire example.com/new v1.0.0\n",
                "app.go": 'package app\nimport _ "example.com/old"\nimport _ "example.com/new"\n',
            }
        )
        registry.requests.clear()
        async with session(mode, network="all", env=("GOPROXY", "GOSUMDB", "GOFLAGS")) as workspaces:
            modules = await workspaces.layer("go mod tidy")
        downloads = [request.path for request in registry.requests if request.path.endswith(".zip")]
        assert downloads == ["/go/example.com/new/@v/v1.0.0.zip"]
    async with session(mode, env=("GOPROXY=off", "GOSUMDB", "GOFLAGS")) as workspaces:
        built = await workspaces.layer("go build -v . 2>&1 | grep example.com/new", modules, downloads=False)
        assert await workspaces.output("go build -v .", built, modules) == ""


async def as_user(project, *command):
    await trio.run_process(command, cwd=project.root, env=project.env)
