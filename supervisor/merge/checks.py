"""Running a check on a commit, in a fresh sandbox."""

import os
from dataclasses import dataclass

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.sandbox.backend import SandboxError
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.text import one_line, span
from ramet.supervisor.worktrees.site import Site
from ramet.supervisor.worktrees.workspace import Workspace

_CHANGED = "ramet-changed-files"


@dataclass(frozen=True)
class Result:
    passed: bool
    output: str


class Checks:
    """Results are remembered by tree, so content that has been judged is not judged again."""

    def __init__(self, journal: Journal, site: Site) -> None:
        self._journal = journal
        self._site = site
        self._results: dict[tuple[str, str], list[Result]] = {}
        self._at_once = trio.CapacityLimiter(max(os.cpu_count() or 1, 2))

    async def once(self, command: str, commit: str, since: str | None) -> Result:
        """`since` is a commit on which the check is known to pass, if there is one."""
        return await self._judge(command, commit, since, runs=1)

    async def confirmed(self, command: str, commit: str, since: str | None) -> Result:
        """A failure stands only if it repeats."""
        return await self._judge(command, commit, since, runs=1 + self._journal.state.settings.check_retries)

    async def _judge(self, command: str, commit: str, since: str | None, runs: int) -> Result:
        results = self._results.setdefault((command, await run_sync(self._site.repo.tree, commit)), [])
        while len(results) < runs and not any(result.passed for result in results):
            async with self._at_once:
                results.append(await self._run(command, commit, since))
            if results[-1].passed and len(results) > 1:
                flaky = f"`{one_line(command)}` is flaky: on {commit[:12]} it failed, then passed. The pass counts."
                self._journal.append(e.Noticed(flaky))
        return max(results, key=lambda result: result.passed)

    async def _run(self, command: str, commit: str, since: str | None) -> Result:
        number = len(self._journal.state.checks) + 1
        await self._journal.record(e.CheckStarted(number, command, commit))
        workspace = Workspace(self._site, f"check-{number}")
        try:
            result = await self._run_in(workspace, command, commit, since)
        except (TaskFailure, SandboxError, GitError, OSError) as error:
            result = Result(False, f"The check could not be run: {error}")
        finally:
            await workspace.destroy()
        await self._journal.record(e.CheckFinished(number, result.passed, result.output))
        return result

    async def _run_in(self, workspace: Workspace, command: str, commit: str, since: str | None) -> Result:
        env, files = {}, {}
        if since:
            changed = await run_sync(self._site.repo.changed_files, since, commit)
            files[_CHANGED] = b"".join(os.fsencode(path) + b"\n" for path in changed)
            env = {"RAMET_SINCE": since, "RAMET_CHANGED_FILES": str(workspace.temp / _CHANGED)}
        await workspace.create(commit, files)
        timeout = self._journal.state.settings.check_timeout
        request = m.RunCommand(command, env, stream=False, timeout=timeout)
        exited = await workspace.worker.ask(request, m.Exited, within=timeout + 60)
        if exited.timed_out:
            return Result(False, f"{exited.output}\n[timed out after {span(timeout)}; check_timeout allows more]")
        return Result(exited.code == 0, exited.output or (f"[exit code {exited.code}]" if exited.code else ""))
