"""One workspace contract, under each way of confining it."""

import dataclasses
import os

import psutil
import pytest
import trio

from ramet.ipc import messages as m
from ramet.ipc.file_sentence import MARK
from ramet.sandbox.probe import find_backend
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import snapshots
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from support.backends import WithoutMounts


@pytest.fixture(
    params=[
        "native",
        pytest.param("no-overlay", marks=pytest.mark.linux),
        pytest.param("no-mounts", marks=pytest.mark.linux),
    ]
)
async def space(request, project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    backend = await find_backend(project.top)
    if request.param == "no-mounts":
        backend = WithoutMounts(backend)
    elif request.param == "no-overlay":
        backend = dataclasses.replace(backend, overlay=False)
    project.write({".venv/lib": "installed"})
    resources = WorkspaceResources(
        Repository(project.root),
        backend,
        SessionFolder(project.state / "s"),
        Settings(),
        project.git("rev-parse", "HEAD"),
        None,
    )
    resources.prepare()
    made = LocalWorkspace(resources, "1")
    async with resources.launcher.running():
        await made.create(project.git("rev-parse", "HEAD"))
        yield made
        await made.destroy()
    assert len(project.git("worktree", "list").splitlines()) == 1


async def run(space, command):
    exited = await space.sandbox.worker.ask(m.RunCommand(command, {}, stream=False, timeout=None), m.Exited)
    assert exited.code == 0, exited.output
    return exited.output


def request(base, *, advance=False):
    return m.Snapshot(base, "Saved", advance, final=False)


async def test_a_new_workspace_is_clean_and_sees_its_dependencies(space, project):
    base = project.git("rev-parse", "HEAD")
    assert (
        await run(space, "git status --porcelain; cat .venv/lib; (echo x > .venv/lib) 2>/dev/null; true") == "installed"
    )
    assert await space.snapshot(request(base)) == m.Saved(base, {}, None)
    assert (project.root / ".venv/lib").read_text() == "installed"


async def test_snapshot_sync_and_a_snapshot_after_the_kill(space, project):
    await run(space, "echo 1 > mine")
    first = (await space.snapshot(request(project.git("rev-parse", "HEAD"), advance=True))).commit
    project.git("checkout", "-q", first)
    newer = project.commit({"theirs": "2"})
    await space.sync(first, newer)
    assert await run(space, "git status --porcelain; git rev-parse HEAD; cat theirs; touch last") == f"{newer}\n2"

    family = psutil.Process(space.sandbox.pid).children(recursive=True)
    await space.stop()
    assert not [process for process in family if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
    assert project.files((await space.snapshot(request(newer))).commit) == {"mine", "theirs", "last"}


async def test_a_peek_leaves_the_child_as_it_was(space, project):
    await run(space, "touch draft")
    peeked = await space.peek(request(project.git("rev-parse", "HEAD")))
    assert project.files(peeked.commit) == {"draft"}
    assert await run(space, "git status --porcelain") == "?? draft\n"


async def test_the_shell_and_search_tools(space):
    async def use(name, **arguments):
        return await space.sandbox.worker.ask(m.RunTool(name, arguments), m.ToolResult)

    several = await use("shell", command="echo Hello | tee new x.log; exit 3", timeout=60)
    assert several.failed
    notice, *output = several.output.splitlines()
    assert notice.startswith("The last command that ran has failed.")
    assert output == ["Hello", "[exit code 3]"]
    killed = await use("shell", command="sleep 600", timeout=0.1)
    assert killed.failed
    assert killed.output.startswith("[timed out after 0.1 s]\nIt was killed. ")
    assert await use("search", pattern="[hH]ello", path=".") == ("README.md:1:hello\nnew:1:Hello\n", False)
    assert await use("search", pattern="--absent", path="new") == ("No matches.", False)
    assert (await use("search", pattern="(", path=".")).failed
    missing = await use("read_file", path="README", offset=1, limit=1)
    assert missing == ("README: No such file or directory. Did you mean README.md?", True)
    assert (await use("shell", command="a\0b", timeout=1)).failed


async def test_a_message_ends_a_search_that_would_never_end(space):
    await run(space, f"echo {'a' * 80}! > long")
    worker = space.sandbox.worker

    async def interrupt_until_heard():
        while True:
            await worker.tell(m.Interrupt())
            await trio.sleep(0.05)

    async with background(interrupt_until_heard):
        result = await worker.ask(m.RunTool("search", {"pattern": "(a+)+$", "path": "long"}), m.ToolResult)
    assert "interrupted by a message" in result.output
    assert await run(space, "echo alive") == "alive\n"


async def test_the_worker_refuses_a_tool_that_it_does_not_know_and_goes_on(space):
    call = m.RunTool("run_anything", {"command": "touch made"})
    result = await space.sandbox.worker.ask(call, m.ToolResult)
    assert result.failed
    assert result.output == "There is no tool named run_anything."
    assert await run(space, "git status --porcelain") == ""


async def test_a_pack_over_the_limit_is_not_taken_in(space, project, monkeypatch):
    monkeypatch.setattr(snapshots, "_MAX_BYTES", 1 << 20)
    await run(space, "head -c 3000000 /dev/urandom > large")
    with pytest.raises(TaskFailure, match="its changes are over the limit"):
        await space.snapshot(request(project.git("rev-parse", "HEAD")))


async def test_a_last_snapshot_holds_modes_links_and_odd_names_and_says_what_changed(space, project):
    base = project.git("rev-parse", "HEAD")
    last = m.Snapshot(base, f"{MARK}\n\nBody\n", advance=False, final=True)
    await run(space, "touch README.md")
    assert (await space.snapshot(last)).commit == base

    await run(space, "chmod +x README.md; mkdir -p a/b; touch a/b/c ./-dash 'two words'; ln -s nowhere link")
    saved = await space.snapshot(last)
    assert project.git("diff", "--summary", base, saved.commit).split("\n ") == [
        "create mode 100644 -dash",
        "mode change 100644 => 100755 README.md",
        "create mode 100644 a/b/c",
        "create mode 120000 link",
        "create mode 100644 two words",
    ]
    assert project.git("log", "-1", "--format=%P%n%s%n%b", saved.commit).split("\n") == [base, "Update 5 files", "Body"]
