"""Layers and dependency folders in a worktree, in every mode: what appears, what is saved, and what is left behind."""

import dataclasses
import os
import shutil
import sys
from contextlib import nullcontext

import pytest

from ramet.ipc import messages as m
from ramet.sandbox.probe import find_backend
from ramet.sandbox.unconfined import Unconfined
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.layers import CHECKOUT, Environment, Layer
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import NO_EXTRA_ACCESS
from support.people import ROOT, needs_overlay

WRITTEN_AT = 1_500_000_000_123_456_789
SHOW = "git ls-files --others -z | xargs -0r grep '' /dev/null"
in_every_mode = pytest.mark.parametrize("bench", ["overlay", "mounts", "copies", "unconfined"], indirect=True)


def in_modes(*modes):
    return pytest.mark.parametrize("bench", modes, indirect=True)


class Bench:
    """The workspaces of one session, and layers that are made by hand."""

    def __init__(self, project, resources):
        self.project = project
        self.resources = resources
        self.lending = resources.mount_plan.lending
        self.spaces = []

    def layer(self, files, *paths):
        folder = self.resources.session.layers / os.urandom(4).hex()
        for name, text in files.items():
            file = folder / "tree" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            os.utime(file, ns=(WRITTEN_AT, WRITTEN_AT))
        return Layer(folder=str(folder), paths=paths, made_at=str(self.project.root))

    def environment(self, files, *paths, **fields):
        return Environment(layers=(self.layer(files, *paths),), **fields)

    async def open(self, environment=CHECKOUT, commit=None):
        space = LocalWorkspace(self.resources, str(len(self.spaces)), None, lambda _: nullcontext(environment))
        self.spaces.append(space)
        await space.create(commit or self.resources.base)
        return space

    async def save(self, space, base=None):
        request = m.Snapshot(base or self.resources.base, "Saved", advance=True, final=False)
        return (await space.snapshot(request)).commit

    async def saved_files(self, space, base=None):
        return self.project.files(await self.save(space, base))


@pytest.fixture
async def bench(request, project, monkeypatch):
    mode = request.param
    if mode in ("overlay", "mounts"):
        needs_overlay()
    monkeypatch.setattr(os, "environ", project.env)
    backend = Unconfined() if mode == "unconfined" else await find_backend(project.top)
    if mode in ("copies", "clones") and backend.overlay:
        backend = dataclasses.replace(backend, overlay=False)
    (project.top / "outside").mkdir()
    (project.root / "link").symlink_to(project.top / "outside")
    project.git("add", "link")
    base = project.commit({"web/app": "app"})
    project.write({"node_modules/a/index": "user", "node_modules/b/index": "user"})
    settings = Settings(worktrees="overlay" if mode == "overlay" else "checkout")
    session = SessionFolder(project.state / "s")
    resources = WorkspaceResources(Repository(project.root), backend, session, settings, base, None)
    resources.prepare()
    resources.uses_clones = mode == "clones"
    made = Bench(project, resources)
    async with resources.launcher.running():
        yield made
        for space in reversed(made.spaces):
            await space.destroy()
    assert not list((project.top / "outside").iterdir())


async def run(space, command):
    exited = await space.sandbox.worker.ask(m.RunCommand(command, {}, stream=False, timeout=None), m.Exited)
    assert exited.code == 0, exited.output
    return exited.output


async def untracked(space):
    return dict(line.split(":") for line in (await run(space, SHOW)).splitlines())


async def mtime(space, path):
    return int(await run(space, f"python3 -c 'import os; print(os.stat(\"{path}\").st_mtime_ns)'"))


USERS = {"node_modules/a/index": "user", "node_modules/b/index": "user"}
TRACKED = {"link", "web/app"}


@in_every_mode
async def test_a_layer_appears_stays_out_of_commits_and_does_not_reach_the_next_task(bench):
    files = {".pnp.cjs": "map", ".yarn/cache/a.zip": "zip", "web/out/a.o": "object", "node_modules/c": "layer"}
    environment = bench.environment(files, ".pnp.cjs", ".yarn/cache", "web/out", "node_modules", "dist")
    space = await bench.open(environment)
    assert await untracked(space) == files
    assert await mtime(space, ".pnp.cjs") == WRITTEN_AT
    assert await mtime(space, "web/out/a.o") == WRITTEN_AT
    await run(space, "echo more | tee node_modules/c node_modules/d web/out/b.log")
    assert await run(space, "git status --porcelain") == ""
    await run(space, "touch mine; git add -f .pnp.cjs web/out/a.o node_modules mine; git commit -qm Careless")
    await space.stop()
    assert await bench.saved_files(space) == {*TRACKED, "mine"}
    await space.destroy()

    again = await bench.open(environment)
    assert await untracked(again) == files
    await again.destroy()
    plain = await bench.open()
    assert await untracked(plain) == USERS
    assert await run(plain, "ls -A . web | grep -c 'yarn\\|out' || true") == "0\n"
    await run(plain, "touch .pnp.cjs")
    assert await bench.saved_files(plain) == {*TRACKED, ".pnp.cjs"}


@in_every_mode
@pytest.mark.parametrize("is_stopped", [False, True])
async def test_what_a_child_writes_among_a_layers_files_is_saved_as_git_would(bench, is_stopped):
    project = bench.project
    base = project.commit({".gitignore": "*.o\ndist/\nkept/\n", "docs/guide": "guide"})
    files = ["build/a.o", "build/stamp", "build/sub/.gitignore", "dist/old.js", "dist/again.js", "kept/x", "map"]
    paths = ("build", "dist", "kept", "map", "vendor", "web/node_modules")
    layered = dict.fromkeys([*files, "web/node_modules/a"], "*")
    space = await bench.open(bench.environment(layered, *paths, omitted=("gone",)), base)
    written = {"build/notes", "dist/new.js", "dist/again.js", "kept/forced", "map", "vendor/lib.js", "gone/x"}
    ignored = {"build/b.o", "build/sub/product", "kept/y", "web/node_modules/b"}
    await run(space, f"mkdir vendor gone; echo mine | tee {' '.join(written | ignored)}; mv docs build/docs")
    await run(space, "printf '*.o\\nkept/\\n' > .gitignore; git add -f kept/forced")
    if is_stopped:
        await space.stop()
    commit = await bench.save(space, base)
    assert project.files(commit) == {*TRACKED, *written, "build/docs/guide"}
    assert project.show(commit, "dist/again.js").strip() == "mine"

    if is_stopped:
        assert await space.reenter(NO_EXTRA_ACCESS)
    await run(space, "rm build/notes; echo later > dist/new.js")
    await space.stop()
    later = await bench.save(space, commit)
    assert project.files(later) == project.files(commit) - {"build/notes"}
    assert project.show(later, "dist/new.js").strip() == "later"


@in_modes("copies")
async def test_work_is_saved_though_it_has_the_name_of_a_lent_path_that_is_gone(bench):
    space = await bench.open(bench.environment({"web/out/a.o": "", "build/x": ""}, "web/out", "build", "gen/cache"))
    await run(space, "rm -r build; mv web site; mkdir -p src/build src/out; touch src/build/x src/out/y src/cache")
    commit = await bench.save(space)
    assert bench.project.files(commit) == {"link", "site/app", "src/build/x", "src/out/y", "src/cache"}
    assert await bench.save(space, commit) == commit


@in_every_mode
async def test_copied_and_omitted_paths_become_a_layer(bench):
    lower = bench.environment({"out/old": "old", "gone/x": ""}, "out", "gone")
    paths = ("out", "gone", "node_modules/.cache")
    space = await bench.open(Environment(layers=lower.layers, copied=paths[::2], omitted=("gone",), downloads=True))
    assert await untracked(space) == {**USERS, "out/old": "old"}
    await run(space, "mkdir gone node_modules/.cache; echo new | tee out/new gone/y node_modules/.cache/z")
    assert await bench.saved_files(space) == TRACKED
    layer = await space.make_layer("made", paths)
    await space.destroy()

    user = await bench.open(Environment(layers=(layer,)))
    made = dict.fromkeys(["out/new", "gone/y", "node_modules/.cache/z"], "new")
    assert await untracked(user) == {**USERS, **made, "out/old": "old"}
    assert await mtime(user, "out/old") == WRITTEN_AT


@in_modes("overlay", "mounts", "clones")
async def test_tracked_files_are_not_hidden_and_no_link_is_followed(bench):
    project = bench.project
    files = {"web/app": "stale", "web/built": "built", "link/deep/x": "x", "README.md": "stale"}
    environment = bench.environment(files, "web", "link/deep", "README.md")
    space = await bench.open(environment)
    assert await run(space, "cat README.md web/app; touch web/mine") == "hello\napp"
    assert await untracked(space) == {**USERS, "web/built": "built"}
    assert await bench.saved_files(space) == {*TRACKED, "web/mine"}
    await space.destroy()

    # Neither the base nor the spare tree can be the start of this one.
    project.git("rm", "-q", "link", "README.md")
    commit = project.commit({"node_modules/a/index": "patched"})
    space = await bench.open(environment, commit)
    assert await run(space, "cat README.md link/deep/x node_modules/*/index") == "stalexpatcheduser"
    assert await bench.save(space, commit) == commit


@in_modes("mounts")
async def test_a_tracked_file_does_not_come_back_from_a_layer(bench):
    space = await bench.open(Environment(omitted=("web",)))
    await run(space, "echo built > web/built")
    layer = await space.make_layer("made", ("web",))
    bench.project.git("rm", "-q", "web/app")
    space = await bench.open(Environment(layers=(layer,)), bench.project.commit({"other": ""}))
    assert await run(space, "ls web") == "built\n"


@in_modes("unconfined")
async def test_a_path_outside_the_worktree_is_refused(bench):
    with pytest.raises(TaskFailure, match="no plain path inside the worktree"):
        await bench.open(Environment(omitted=("../tmp",)))


@in_modes("copies", "unconfined")
async def test_the_next_task_gets_the_same_copy_with_only_the_touched_files_restored(bench):
    first = await bench.open()
    await run(first, "echo mine > node_modules/a/index; touch node_modules/new")
    untouched = (first.keep() / "node_modules/b/index").stat()
    await first.destroy()
    bench.project.write({"node_modules/c": "later"})
    second = await bench.open()
    assert await untracked(second) == {**USERS, "node_modules/c": "later"}
    assert (second.keep() / "node_modules/b/index").stat().st_ctime_ns == untouched.st_ctime_ns
    assert (bench.project.root / "node_modules/a/index").read_text() == "user"

    await run(second, "mv node_modules out")
    await second.destroy()
    third = await bench.open(Environment(omitted=("out", "node_modules")))
    assert await run(third, "ls") == "README.md\nlink\nweb\n"


@pytest.mark.skipif(not ROOT or sys.platform != "linux", reason="needs root, to give files away")
@in_modes("overlay", "mounts", "copies")
async def test_a_folder_that_another_user_owns_can_be_written_to(bench):
    for path in [bench.project.root / "node_modules", *bench.project.root.glob("node_modules/**/*")]:
        os.chown(path, 1234, 1234)
    space = await bench.open()
    await run(space, "echo mine > node_modules/a/index && mkdir node_modules/.vite && rm -r node_modules/b")
    assert (bench.project.root / "node_modules/a/index").read_text() == "user"


@in_modes("mounts")
async def test_a_worktree_of_the_first_release_has_what_its_child_installed(bench):
    space = await bench.open()
    await run(space, "echo mine > node_modules/a/index")
    await space.stop()
    folder = space.keep().parent
    (folder / "loans.json").unlink()
    [overlay] = folder.glob("layers/tree-*")
    overlay.rename(folder / "layers/0")
    assert await space.reenter(NO_EXTRA_ACCESS)
    assert await untracked(space) == {**USERS, "node_modules/a/index": "mine"}


@in_modes("mounts", "copies")
async def test_a_workspace_is_entered_again_after_the_user_has_removed_a_folder(bench):
    space = await bench.open()
    await space.stop()
    shutil.rmtree(bench.project.root / "node_modules")
    assert await space.reenter(NO_EXTRA_ACCESS)
    assert await bench.saved_files(space) == TRACKED
