"""Running the user's commands on a commit, each in a fresh sandbox: checks, generators and merge drivers.

Every run is in the log, with the tree that it ran on. A verdict is looked up there before a check is run, so content
that has been judged is not judged again, even after a resume. One pass is final. A failure stands once the check has
failed as often as the caller asks, and is forgotten when the user asks for another try.

A run that the machine prevented has no verdict. It raises `Shortage`, and whoever asked for it waits and asks again.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import Shortage, TaskFailure, Unavailable
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.suites.running import run_suite
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import one_line, span
from ramet.supervisor.worktrees.channel import NodeLost, WorkerDied
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.workspace import Workspace, WorkspaceOptions, running_sandbox

_CHANGED_FILES = "ramet-changed-files"  # the file, in the sandbox's temporary folder, that lists them


@dataclass(frozen=True)
class CheckResult:
    """The verdict and the output of a command that was run on a commit."""

    passed: bool
    output: str
    commit: str | None = None  # what a command that regenerates files left behind
    extras: Mapping[str, str] = field(default_factory=dict)  # and the refs that it made, each with its commit


class _RunKey(NamedTuple):
    """What two runs must have in common for one to stand in for the other."""

    purpose: e.Purpose
    command: str
    tree: str
    attempt: int | None = None

    @classmethod
    def of(cls, started: e.CheckStarted) -> "_RunKey":
        return cls(started.purpose, started.command, started.tree, started.attempt)


class Checks:
    """Runs commands on commits for the queues and the gates, and remembers their verdicts.

    Where a method takes `since`, the command is told which files have changed since that commit, if one is given.
    """

    def __init__(self, journal: Journal, repo: Repository, workspaces: WorkspaceFactory, machine: Machine) -> None:
        self._journal = journal
        self._repo = repo
        self._workspaces = workspaces
        self._machine = machine
        self._slots = trio.CapacityLimiter(_max_parallel_checks(journal.state.settings))
        self._runs: dict[_RunKey, list[e.CheckFinished]] = defaultdict(list)
        for check in journal.state.checks.values():
            if check.finished:
                self._runs[_RunKey.of(check.started)].append(check.finished)

    async def run_once(self, command: str, commit: str, since: str | None) -> CheckResult:
        """Return the check's verdict on `commit`, without repeating a run that fails."""
        return await self._verdict("merge", command, commit, since, retries=0)

    async def run_with_retries(
        self, command: str, commit: str, since: str | None, purpose: e.Purpose = "merge"
    ) -> CheckResult:
        """Return the check's verdict on `commit`. A failure stands only if it repeats `check_retries` times."""
        return await self._verdict(purpose, command, commit, since, retries=self._journal.state.settings.check_retries)

    async def run_for_attempt(self, command: str, commit: str, attempt: int) -> CheckResult:
        """Run a goal's check once for this attempt, whatever other runs have said of the same content."""
        key = _RunKey("goal", command, await run_sync(self._repo.tree, commit), attempt)
        if runs := self._runs[key]:
            return CheckResult(runs[0].passed, runs[0].output)
        return await self._run(key, commit, since=None)

    async def regenerate(self, command: str, commit: str) -> CheckResult:
        """Run a command that generates files. If it succeeds, the result has a commit of what it left."""
        key = _RunKey("regenerate", command, await run_sync(self._repo.tree, commit))
        return await self._run(key, commit, since=None)

    async def _verdict(
        self, purpose: e.Purpose, command: str, commit: str, since: str | None, *, retries: int
    ) -> CheckResult:
        """Run the check until it has passed once or failed more than `retries` times. Earlier runs count."""
        key = _RunKey(purpose, command, await self._content_id(commit))
        while True:
            runs = [run for run in self._runs[key] if run.passed or run.check > self._journal.state.forgiven]
            for run in runs:
                if run.passed:
                    return CheckResult(passed=True, output=run.output)
            if len(runs) > retries:
                return CheckResult(passed=False, output=runs[0].output)
            result = await self._run(key, commit, since)
            if result.passed and runs:
                flaky = f"`{one_line(command)}` is flaky: on {commit[:12]} it failed, then passed. The pass counts."
                self._journal.append(e.Noticed(flaky))

    async def _content_id(self, commit: str) -> str:
        if self._repo.in_place:
            # A shared folder is never known to be as it was, so no earlier run may match.
            return os.urandom(8).hex()
        return await run_sync(self._repo.tree, commit)

    async def _run(self, key: _RunKey, commit: str, since: str | None) -> CheckResult:
        """Run the command once in a workspace of its own, and record the run in the log."""
        async with self._slots:
            started = e.CheckStarted(
                check=len(self._journal.state.checks) + 1,
                command=key.command,
                commit=commit,
                tree=key.tree,
                purpose=key.purpose,
                attempt=key.attempt,
            )
            await self._journal.record(started)
            workspace = self._workspaces.for_check(started.check, WorkspaceOptions(movable=True))
            try:
                result = await self._judge(workspace, started, since)
            finally:
                with trio.CancelScope(shield=True):
                    await patiently(workspace.destroy)
        finished = e.CheckFinished(started.check, result.passed, result.output)
        self._runs[key].append(finished)
        await self._journal.record(finished)
        return result

    async def _judge(self, workspace: Workspace, started: e.CheckStarted, since: str | None) -> CheckResult:
        """Return the verdict, unless the machine is at fault. That is measured while the workspace still takes room."""
        try:
            result = await self._run_on_any_node(workspace, started, since)
        except (TaskFailure, GitError, OSError) as error:
            if shortage := self._machine.shortage_behind(error):
                raise shortage from None
            if isinstance(error, Unavailable | OSError):
                raise _not_run(error) from None
            # The commit's own files can make a checkout or `setup` fail.
            return CheckResult(passed=False, output=f"It could not be run: {error}")
        if not result.passed and (shortage := self._machine.shortage_in(result.output)):
            raise shortage
        return result

    async def _run_on_any_node(self, workspace: Workspace, started: e.CheckStarted, since: str | None) -> CheckResult:
        """Start again whenever a cluster's node is lost, since nobody is to blame. Each is lost once, so this ends."""
        while True:
            with suppress(NodeLost):
                return await self._run_in(workspace, started, since)

    async def _run_in(self, workspace: Workspace, started: e.CheckStarted, since: str | None) -> CheckResult:
        try:
            env = await self._create_workspace(workspace, started.commit, since)
        except NodeLost:
            raise
        except (WorkerDied, GitError) as error:
            raise self._machine.shortage_behind(error) or _not_run(error) from None
        sandbox = running_sandbox(workspace)
        timeout = self._journal.state.settings.check_timeout
        exited = await run_suite(sandbox, started.command, env, self._journal.state.settings)
        if exited.timed_out:
            note = f"[timed out after {span(timeout)}; check_timeout allows more]"
            return CheckResult(passed=False, output=f"{exited.output}\n{note}")
        if exited.code:
            lines = [exited.output or f"[exit code {exited.code}]"]
            for denial in sandbox.denials(exited.output):
                self._journal.append(e.AccessDenied(None, *denial))
                lines.append(str(denial))
            return CheckResult(passed=False, output="\n".join(lines))
        if started.purpose != "regenerate":
            return CheckResult(passed=True, output=exited.output)
        snapshot = m.Snapshot(started.commit, "Regenerate", advance=False, final=True)
        saved = await workspace.snapshot(snapshot, current=True)
        return CheckResult(passed=True, output=exited.output, commit=saved.commit, extras=saved.extras)

    async def _create_workspace(self, workspace: Workspace, commit: str, since: str | None) -> dict[str, str]:
        """Check `commit` out, and return the variables that tell the command which files have changed."""
        if not since or self._repo.in_place:
            await workspace.create(commit, {})
            return {}
        changed = await run_sync(self._repo.changed_files, since, commit)
        listed = b"".join(os.fsencode(path) + b"\n" for path in changed)
        await workspace.create(commit, {_CHANGED_FILES: listed})
        return {"RAMET_SINCE": since, "RAMET_CHANGED_FILES": str(running_sandbox(workspace).temp / _CHANGED_FILES)}


def _not_run(error: Exception) -> Shortage:
    return Shortage(f"A check could not be run ({error}). `ramet resume` tries again.")


def _max_parallel_checks(settings: Settings) -> int:
    if settings.check_jobs:
        return settings.check_jobs
    limit = settings.jobs if settings.cluster else max(os.cpu_count() or 1, 2)
    if settings.max_commands:
        return min(limit, settings.max_commands)
    return limit
