"""Which files are newer than the base's build, in each way of making a worktree."""

import os

import pytest

from ramet.ipc import messages as m
from ramet.sandbox.probe import find_backend
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.layers import Layer
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import WorkspaceOptions
from support.people import needs_overlay

pytestmark = [pytest.mark.linux, pytest.mark.slow]

BUILD = "mkdir build; touch build/product"
TIMES = "find src build -printf '%p %T@\\n' | sort"


@pytest.fixture(params=["overlay", "checkout", "clones"])
async def resources(request, project, monkeypatch):
    if request.param == "overlay":
        needs_overlay()
    monkeypatch.setattr(os, "environ", project.env)
    base = project.commit({"src/a": "1", "src/b": "1", "src/c": "1", ".gitignore": "build/\n"})
    settings = Settings(worktrees=request.param.replace("clones", "checkout"), check=BUILD, caches=("build",))
    backend = await find_backend(project.top)
    made = WorkspaceResources(
        Repository(project.root), backend, SessionFolder(project.state / "s"), settings, base, ignore
    )
    made.prepare()
    made.uses_clones = request.param == "clones"  # where the file system cannot clone, `cp` copies
    async with made.launcher.running():
        yield made
    made.clear()


async def ignore(_):
    pass


async def run(workspace, command):
    request = m.RunCommand(command, {}, stream=False, timeout=None)
    return (await workspace.sandbox.worker.ask(request, m.Exited)).output


async def newer_than_the_build(workspace):
    return (await run(workspace, "find src -type f -newer build/product | sort")).split()


async def test_only_what_differs_from_the_base_is_newer_than_its_build(resources, project):
    workspaces = WorkspaceFactory(resources)
    first = project.commit({"src/a": "2", "src/new": "1"})
    second = project.commit({"src/b": "2"})
    builder = workspaces.for_check(1)
    await builder.create(resources.base)
    await run(builder, BUILD)
    times_in_the_build = await run(builder, TIMES)
    await workspaces.keep_build(builder, e.CheckStarted(1, BUILD, resources.base, "tree"), is_complete=True)
    await builder.destroy()

    child = workspaces.for_check(2)
    await child.create(first)
    assert await newer_than_the_build(child) == ["src/a", "src/new"]
    await child.sync(first, second)
    assert await newer_than_the_build(child) == ["src/a", "src/b", "src/new"]
    assert not await run(child, "git status --short; touch build/product build/of-the-child")
    await child.destroy()

    reverted = workspaces.for_check(3)
    await reverted.create(resources.base)
    assert await run(reverted, TIMES) == times_in_the_build
    await reverted.destroy()

    installed = Layer(folder="/layers/npm", paths=("node_modules",), made_at="/")
    async with resources.warm.layers(WorkspaceOptions(), resources.base, [installed]) as layers:
        assert layers == ()
