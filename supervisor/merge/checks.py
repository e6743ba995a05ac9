"""Running the user's commands on a commit, each in a fresh sandbox: checks, and those that regenerate files."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import DiskFull, RametError, TaskFailure, Unavailable
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.text import one_line, span
from ramet.supervisor.worktrees.channel import NodeLost
from ramet.supervisor.worktrees.disk_space import DiskSpace
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.workspace import Workspace, WorkspaceOptions, running_sandbox

_CHANGED = "ramet-changed-files"


@dataclass(frozen=True)
class Result:
    passed: bool
    output: str
    commit: str | None = None  # what a command that regenerates files left behind


class Checks:
    """Results are remembered by tree, across a resume too, so content that has been judged is not judged again."""

    def __init__(self, journal: Journal, repo: Repository, workspaces: WorkspaceFactory, disk: DiskSpace) -> None:
        self._journal = journal
        self._repo = repo
        self._workspaces = workspaces
        self._disk = disk
        settings = journal.state.settings
        self._at_once = trio.CapacityLimiter(
            min(
                settings.jobs if settings.cluster else max(os.cpu_count() or 1, 2),
                settings.max_commands or 1 << 16,
            )
        )
        self._runs: dict[tuple[str, str, str, int | None], list[e.CheckFinished]] = defaultdict(list)
        for check in journal.state.checks.values():
            if check.finished:
                self._runs[_key(check.started)].append(check.finished)

    async def once(self, command: str, commit: str, since: str | None) -> Result:
        """The check is told which files changed `since` a commit, if one is given."""
        return await self._judge("merge", command, commit, since, retries=0)

    async def confirmed(self, command: str, commit: str, since: str | None, purpose: e.Purpose = "merge") -> Result:
        """A failure stands only if it repeats."""
        return await self._judge(purpose, command, commit, since, self._journal.state.settings.check_retries)

    async def afresh(self, command: str, commit: str, attempt: int) -> Result:
        """Once for this attempt, whatever is known of the content."""
        tree = await run_sync(self._repo.tree, commit)
        if runs := self._runs["goal", command, tree, attempt]:
            return Result(runs[0].passed, runs[0].output)
        return await self._run("goal", command, commit, tree, None, attempt)

    async def regenerate(self, command: str, commit: str) -> Result:
        return await self._run("regenerate", command, commit, await run_sync(self._repo.tree, commit), None)

    async def _judge(self, purpose: e.Purpose, command: str, commit: str, since: str | None, retries: int) -> Result:
        # A shared folder is never known to be as it was.
        tree = os.urandom(8).hex() if self._repo.in_place else await run_sync(self._repo.tree, commit)
        while True:
            runs = [
                run
                for run in self._runs[purpose, command, tree, None]
                if run.passed or run.check > self._journal.state.forgiven
            ]
            if len(runs) > retries or any(run.passed for run in runs):
                best = max(runs, key=lambda run: run.passed)
                return Result(best.passed, best.output)
            if (await self._run(purpose, command, commit, tree, since)).passed and runs:
                flaky = f"`{one_line(command)}` is flaky: on {commit[:12]} it failed, then passed. The pass counts."
                self._journal.append(e.Noticed(flaky))

    async def _run(
        self, purpose: e.Purpose, command: str, commit: str, tree: str, since: str | None, attempt: int | None = None
    ) -> Result:
        async with self._at_once:
            started = e.CheckStarted(len(self._journal.state.checks) + 1, command, commit, tree, purpose, attempt)
            await self._journal.record(started)
            workspace = self._workspaces.for_check(started.check, WorkspaceOptions(movable=True))
            try:
                result = await self._persist_in(workspace, started, since)
            except Unavailable as error:
                raise RametError(f"a check could not be run, because {error}. `ramet resume` tries again") from None
            except (TaskFailure, GitError, OSError) as error:
                result = Result(False, f"It could not be run: {error}")
            finally:
                full = self._disk.explains_output("")
                await workspace.destroy()
        if not result.passed and (full or self._disk.explains_output(result.output)):
            raise DiskFull
        finished = e.CheckFinished(started.check, result.passed, result.output)
        self._runs[_key(started)].append(finished)
        await self._journal.record(finished)
        return result

    async def _persist_in(self, workspace: Workspace, job: e.CheckStarted, since: str | None) -> Result:
        """Nobody is blamed for a lost node. Each is lost only once, so this ends."""
        while True:
            with suppress(NodeLost):
                return await self._run_in(workspace, job, since)

    async def _run_in(self, workspace: Workspace, job: e.CheckStarted, since: str | None) -> Result:
        files = {}
        if since and not self._repo.in_place:
            changed = await run_sync(self._repo.changed_files, since, job.commit)
            files[_CHANGED] = b"".join(os.fsencode(path) + b"\n" for path in changed)
        await workspace.create(job.commit, files)
        sandbox = running_sandbox(workspace)
        env = {"RAMET_SINCE": since, "RAMET_CHANGED_FILES": str(sandbox.temp / _CHANGED)} if since and files else {}
        timeout = self._journal.state.settings.check_timeout
        request = m.RunCommand(job.command, env, stream=False, timeout=timeout)
        exited = await sandbox.worker.ask(request, m.Exited, within=timeout + 60)
        if exited.timed_out:
            return Result(False, f"{exited.output}\n[timed out after {span(timeout)}; check_timeout allows more]")
        if exited.code:
            denials = sandbox.denials(exited.output)
            for denial in denials:
                self._journal.append(e.AccessDenied(None, *denial))
            return Result(False, "\n".join([exited.output or f"[exit code {exited.code}]", *map(str, denials)]))
        if job.purpose != "regenerate":
            return Result(True, exited.output)
        request_to_save = m.Snapshot(job.commit, "Regenerate", advance=False, final=True)
        saved = await workspace.snapshot(request_to_save, current=True)
        return Result(True, exited.output, saved.commit)


def _key(check: e.CheckStarted) -> tuple[str, str, str, int | None]:
    return check.purpose, check.command, check.tree, check.attempt
