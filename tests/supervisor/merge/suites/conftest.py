"""Runs checks through `run_suite`, in a real sandbox."""

import itertools
import os
import shlex
from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from ramet.ipc import messages as m
from ramet.sandbox.probe import find_backend
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.suites.running import run_suite
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources


class Checkout:
    """A sandbox on the project's HEAD. It notes the worker's requests, and hides what a cluster's node would."""

    def __init__(self, sandbox):
        self._worker = sandbox.worker
        self.sandbox = replace(sandbox, worker=self, temp_outside=None, pid=None)
        self.requests = []

    async def ask(self, request, answer, **options):
        self.requests.append(request)
        return await self._worker.ask(request, answer, **options)

    async def run(self, command, *, only=(), skipped=(), **settings):
        return await run_suite(self.sandbox, command, {}, Settings(**settings), only=only, skipped=skipped)

    async def shell(self, command):
        """Run a command as a person would, with nothing of Ramet's added."""
        return await self._worker.ask(m.RunCommand(command, {}, stream=False, timeout=None), m.Exited)

    async def write(self, files):
        """Change files in the sandbox, which is quicker than another commit in another one."""
        await self.shell(f"rm -f -- {shlex.join(files)}")
        await self._worker.ask(m.WriteFiles({f"./{path}": text for path, text in files.items()}), m.Done)

    async def ran(self):
        """Return what tests have added to `ran.log` since the last call."""
        return sorted((await self.shell("cat ran.log 2>/dev/null; rm -f ran.log")).output.split())


@pytest.fixture
def checkout(project, monkeypatch):
    numbers = itertools.count(1)

    @asynccontextmanager
    async def enter():
        monkeypatch.setattr(os, "environ", project.env)
        head = project.git("rev-parse", "HEAD")
        folder = SessionFolder(project.state / f"s{next(numbers)}")
        backend = await find_backend(project.top)
        resources = WorkspaceResources(Repository(project.root), backend, folder, Settings(), head, None)
        resources.prepare()
        workspace = LocalWorkspace(resources, "1")
        async with resources.launcher.running():
            try:
                await workspace.create(head)
                yield Checkout(workspace.sandbox)
            finally:
                await workspace.destroy()

    return enter
