"""Running the user's commands on a commit, each in a fresh sandbox: checks, and those that regenerate files."""

import os
from dataclasses import dataclass

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import RametError, TaskFailure, disk_is_full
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
    commit: str | None = None  # what a command that regenerates files left behind


class Checks:
    """Results are remembered by tree, across a resume too, so content that has been judged is not judged again."""

    def __init__(self, journal: Journal, site: Site) -> None:
        self._journal = journal
        self._site = site
        self._results: dict[tuple[str, str], list[Result]] = {}
        self._at_once = trio.CapacityLimiter(max(os.cpu_count() or 1, 2))
        for check in journal.state.checks.values():
            # A retry is the user's way of saying that the cause of a failure may be gone.
            if (
                check.finished
                and not check.started.regenerates
                and (check.finished.passed or not journal.state.retrying)
            ):
                result = Result(check.finished.passed, check.finished.output)
                self._results.setdefault((check.started.command, check.started.tree), []).append(result)

    async def once(self, command: str, commit: str, since: str | None) -> Result:
        """The check is told which files changed `since` a commit, if one is given."""
        return await self._judge(command, commit, since, runs=1)

    async def confirmed(self, command: str, commit: str, since: str | None) -> Result:
        """A failure stands only if it repeats."""
        return await self._judge(command, commit, since, runs=1 + self._journal.state.settings.check_retries)

    async def regenerate(self, command: str, commit: str) -> Result:
        return await self._run(command, commit, await run_sync(self._site.repo.tree, commit), None, regenerates=True)

    async def _judge(self, command: str, commit: str, since: str | None, runs: int) -> Result:
        tree = await run_sync(self._site.repo.tree, commit)
        results = self._results.setdefault((command, tree), [])
        while len(results) < runs and not any(result.passed for result in results):
            results.append(await self._run(command, commit, tree, since))
            if results[-1].passed and not results[0].passed:
                flaky = f"`{one_line(command)}` is flaky: on {commit[:12]} it failed, then passed. The pass counts."
                self._journal.append(e.Noticed(flaky))
        return max(results, key=lambda result: result.passed)

    async def _run(
        self, command: str, commit: str, tree: str, since: str | None, *, regenerates: bool = False
    ) -> Result:
        async with self._at_once:
            started = e.CheckStarted(len(self._journal.state.checks) + 1, command, commit, tree, regenerates)
            await self._journal.record(started)
            workspace = Workspace(self._site, f"check-{started.check}")
            try:
                result = await self._run_in(workspace, started, since)
            except (TaskFailure, GitError, OSError) as error:
                if disk_is_full(error):
                    raise RametError(f"The disk is full ({error}). Make room, then run `ramet resume`.") from error
                result = Result(False, f"It could not be run: {error}")
            finally:
                await workspace.destroy()
        await self._journal.record(e.CheckFinished(started.check, result.passed, result.output))
        return result

    async def _run_in(self, workspace: Workspace, job: e.CheckStarted, since: str | None) -> Result:
        env, files = {}, {}
        if since:
            changed = await run_sync(self._site.repo.changed_files, since, job.commit)
            files[_CHANGED] = b"".join(os.fsencode(path) + b"\n" for path in changed)
            env = {"RAMET_SINCE": since, "RAMET_CHANGED_FILES": str(workspace.temp / _CHANGED)}
        await workspace.create(job.commit, files)
        timeout = self._journal.state.settings.check_timeout
        request = m.RunCommand(job.command, env, stream=False, timeout=timeout)
        exited = await workspace.worker.ask(request, m.Exited, within=timeout + 60)
        if exited.timed_out:
            return Result(False, f"{exited.output}\n[timed out after {span(timeout)}; check_timeout allows more]")
        if exited.code:
            return Result(False, exited.output or f"[exit code {exited.code}]")
        if not job.regenerates:
            return Result(True, exited.output)
        saved = await workspace.snapshot(m.Snapshot(job.commit, "Regenerate", advance=False, final=True))
        return Result(True, exited.output, saved.commit)
