"""Running the user's commands on a commit, each in a fresh sandbox: checks, generators, merge drivers and `fix`.

Every run is in the log, with the tree that it ran on. A verdict is looked up there before a check is run, so content
that has been judged is not judged again, even after a resume. One pass is final. A failure stands once the check has
failed as often as the caller asks, and is forgotten when the user asks for another try.

A run that the machine prevented has no verdict. It raises `Shortage`, and whoever asked for it waits and asks again.
One for which the commit's dependencies cannot be installed on this machine raises `CannotInstall`.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import trio
from msgspec import Struct, field
from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import Cause, Shortage, TaskFailure, Unavailable
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.flakes import flakes_shown_by
from ramet.supervisor.merge.suites.running import SuiteRun, run_suite
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import span
from ramet.supervisor.worktrees.channel import NodeLost, WorkerDied
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.registry_access import hand_in_settings, install_access
from ramet.supervisor.worktrees.workspace import Installing, SetupFailed, Workspace, WorkspaceOptions, running_sandbox

_CHANGED_FILES = "ramet-changed-files"  # the file, in the sandbox's temporary folder, that lists them
_END_OF_TIMEOUT_NOTE = "; check_timeout allows more]"
_CANNOT_RUN = (126, 127)  # the exit codes of a shell that cannot start a program, or cannot find it


class CheckResult(Struct, frozen=True):
    """The verdict and the output of a command that was run on a commit."""

    passed: bool
    output: str
    failed: tuple[e.FailedTest, ...] = ()  # empty unless these tests account for the failure
    rerun: str | None = None  # the command that runs only those tests, if there is one
    check: int = 0  # the number of the run
    install_failed: bool = False  # the command did not run, since the commit's dependencies do not install
    whole_output: str | None = None  # the hash of a blob with more of a failure's output, if `output` lacks its middle
    cannot_run: bool = False  # the shell could not find or start a program of `fix`
    commit: str | None = None  # what a command that regenerates or formats files left behind
    extras: Mapping[str, str] = field(default_factory=dict)  # and the refs that it made, each with its commit

    @classmethod
    def of(cls, finished: e.CheckFinished) -> "CheckResult":
        return cls(
            finished.passed,
            finished.output,
            finished.failed,
            finished.rerun,
            finished.check,
            finished.install_failed,
            finished.whole_output,
        )

    @property
    def timed_out(self) -> bool:
        return self.output.endswith(_END_OF_TIMEOUT_NOTE)

    @property
    def failed_tests(self) -> tuple[str, ...]:
        return tuple(test.name for test in self.failed)


class CheckRequest(Struct, frozen=True):
    """A command to run on a commit. Most fields are those of `CheckStarted`."""

    command: str
    commit: str
    since: str | None = None  # the command is told which files have changed since this commit
    purpose: e.Purpose = "merge"
    attempt: int | None = None
    only: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    stacking: e.Stacking | None = None
    installing: Installing = Installing.REQUIRED
    is_generator: bool = False  # it may reach the registries, and it runs even if `setup` fails

    def subset(self, tests: Iterable[str]) -> "CheckRequest":
        """Return the request for only these tests of this check."""
        return replace(self, purpose="subset", only=tuple(sorted(tests)), skipped=(), since=None)


class _RunKey(NamedTuple):
    """What two runs must have in common for one to stand in for the other."""

    purpose: e.Purpose
    command: str
    tree: str
    attempt: int | None
    only: tuple[str, ...]
    skipped: tuple[str, ...]

    @classmethod
    def of(cls, run: CheckRequest | e.CheckStarted, tree: str) -> "_RunKey":
        return cls(run.purpose, run.command, tree, run.attempt, run.only, run.skipped)


class Checks:
    """Runs commands on commits for the queues and the gates, and remembers their verdicts."""

    def __init__(self, journal: Journal, repo: Repository, workspaces: WorkspaceFactory, machine: Machine) -> None:
        self.at_once = _max_parallel_checks(journal.state.settings)
        self.installs = workspaces.installs
        self._journal = journal
        self._repo = repo
        self._workspaces = workspaces
        self._machine = machine
        self._slots = trio.CapacityLimiter(self.at_once)
        self._trees: dict[str, str] = {}  # by commit
        self._runs: dict[_RunKey, list[e.CheckFinished]] = defaultdict(list)
        for check in journal.state.checks.values():
            if check.finished and check.started.check > journal.state.outdated:
                self._runs[_RunKey.of(check.started, check.started.tree)].append(check.finished)

    async def run_with_retries(
        self, command: str, commit: str, since: str | None, purpose: e.Purpose = "merge"
    ) -> CheckResult:
        """Return the check's verdict on `commit`. A failure stands only if it repeats `check_retries` times."""
        request = CheckRequest(command, commit, since, purpose)
        results = await self.until_it_passes(request, 1 + self._journal.state.settings.check_retries)
        return results[-1]

    async def until_it_passes(self, request: CheckRequest, most: int) -> list[CheckResult]:
        """Return the results of up to `most` runs, of which only the last may be a pass. Earlier runs count."""
        if not await self.earlier(request):
            await self._workspaces.warm.wait(request.command)  # the base's build may be this very run
        results = await self.earlier(request)
        while len(results) < most and not any(result.passed for result in results):
            results.append(await self.run_once(request))
        return sorted(results, key=lambda result: result.passed)

    async def run_for_attempt(self, command: str, commit: str, attempt: int) -> CheckResult:
        """Run a goal's check once for this attempt, whatever other runs have said of the same content."""
        request = CheckRequest(command, commit, purpose="goal", attempt=attempt)
        if runs := self._runs[_RunKey.of(request, await self.tree(commit))]:
            return CheckResult.of(runs[0])
        return await self.run_once(request)

    async def regenerate(self, command: str, commit: str, installing: Installing) -> CheckResult:
        """Run a command of the setting `generated`. If it succeeds, the result has a commit of what it left."""
        request = CheckRequest(command, commit, purpose="regenerate", installing=installing, is_generator=True)
        return await self.run_once(request)

    async def run_merge_driver(self, script: str, commit: str) -> CheckResult:
        """Run a merge driver. If it succeeds, the result has the refs that it made."""
        return await self.run_once(CheckRequest(script, commit, purpose="regenerate", installing=Installing.NEVER))

    async def changes_any(self, attempt: Attempt, paths: Collection[str]) -> bool:
        """Return whether the attempt's work changes one of these files."""
        changed = await run_sync(self._repo.changed_files, attempt.base, attempt.tip)
        return not set(paths).isdisjoint(changed)

    async def earlier(self, request: CheckRequest) -> list[CheckResult]:
        """Return what such runs have said of the same content, without the failures that are forgotten."""
        runs = self._runs[_RunKey.of(request, await self.tree(request.commit))]
        return [CheckResult.of(run) for run in runs if run.passed or run.check > self._journal.state.forgiven]

    async def tree(self, commit: str) -> str:
        """Return what identifies the content of `commit`."""
        if self._repo.in_place:
            # A shared folder is never known to be as it was, so no earlier run may match.
            return os.urandom(8).hex()
        if commit not in self._trees:
            self._trees[commit] = await run_sync(self._repo.tree, commit)
        return self._trees[commit]

    async def run_once(self, request: CheckRequest) -> CheckResult:
        """Run the command in a workspace of its own, whatever earlier runs have said, and record the run in the log."""
        await self._workspaces.warm.wait(request.command)
        return await self.run_now(request)

    async def run_now(self, request: CheckRequest) -> CheckResult:
        """Do as `run_once` does, without waiting for the base's build."""
        tree = await self.tree(request.commit)
        async with self._slots:
            started = e.CheckStarted(
                check=len(self._journal.state.checks) + 1,
                command=request.command,
                commit=request.commit,
                tree=tree,
                purpose=request.purpose,
                attempt=request.attempt,
                only=request.only,
                skipped=request.skipped,
                stacking=request.stacking,
            )
            self._journal.append(started)
            try:
                await self._journal.sync()
                result = await self._run_in_a_new_workspace(started, request)
            except BaseException:
                if not self._journal.failed:
                    self._journal.append(e.CheckCancelled(started.check))
                raise
        finished = e.CheckFinished(
            started.check,
            result.passed,
            result.output,
            result.failed,
            result.rerun,
            result.install_failed,
            result.whole_output,
        )
        self._runs[_RunKey.of(request, tree)].append(finished)
        self._journal.append(finished)
        for event in flakes_shown_by(self._journal.state, started.check):
            self._journal.append(event)
        await self._journal.sync()
        return replace(result, check=started.check)

    async def _run_in_a_new_workspace(self, started: e.CheckStarted, request: CheckRequest) -> CheckResult:
        options = WorkspaceOptions(check=started.command, movable=True, installing=request.installing)
        workspace = self._workspaces.for_check(started.check, options)
        try:
            return await self._judge(workspace, started, request)
        finally:
            with trio.CancelScope(shield=True):
                await patiently(workspace.destroy)

    async def _judge(self, workspace: Workspace, started: e.CheckStarted, request: CheckRequest) -> CheckResult:
        """Return the verdict, unless the machine is at fault. That is measured while the workspace still takes room."""
        try:
            result = await self._run_cold_if_need_be(workspace, started, request)
        except CannotInstall:
            raise
        except InstallFailed as failure:
            return CheckResult(passed=False, output=str(failure), install_failed=True)
        except (TaskFailure, GitError, OSError) as error:
            if shortage := self._machine.shortage_behind(error):
                raise shortage from None
            if isinstance(error, Unavailable | OSError):
                raise _not_run(error) from None
            # The commit's own files can make a checkout or `setup` fail.
            return CheckResult(passed=False, output=f"It could not be run: {error}")
        if not result.passed and (shortage := self._machine.shortage_in(result.output)):
            raise shortage
        if not result.timed_out:
            await self._workspaces.keep_build(workspace, started, is_complete=result.passed or bool(result.failed))
        return result

    async def _run_cold_if_need_be(
        self, workspace: Workspace, started: e.CheckStarted, request: CheckRequest
    ) -> CheckResult:
        """Run the command, and do so again without the cached folders if it has failed because they were there."""
        warm = self._workspaces.warm
        was_cold = warm.is_withheld
        result = await self._run_on_any_node(workspace, started, request)
        if result.passed or was_cold or not await warm.withhold_if_in_the_way(result.output):
            return result
        await workspace.stop()
        return await self._run_on_any_node(workspace, started, request)

    async def _run_on_any_node(
        self, workspace: Workspace, started: e.CheckStarted, request: CheckRequest
    ) -> CheckResult:
        """Start again whenever a cluster's node is lost, since nobody is to blame. Each is lost once, so this ends."""
        while True:
            with suppress(NodeLost):
                return await self._run_in(workspace, started, request)

    async def _run_in(self, workspace: Workspace, started: e.CheckStarted, request: CheckRequest) -> CheckResult:
        try:
            if request.is_generator:
                env = await self._create_for_generator(workspace, started.commit)
            else:
                env = await self._create_workspace(workspace, request)
        except NodeLost:
            raise
        except (WorkerDied, GitError) as error:
            raise self._machine.shortage_behind(error) or _not_run(error) from None
        sandbox = running_sandbox(workspace)
        settings = self._journal.state.settings
        exited = await run_suite(sandbox, started.command, env, settings, only=started.only, skipped=started.skipped)
        whole = await self._journal.store_output(exited.whole) if exited.code and exited.whole else None
        if exited.timed_out:
            note = f"[timed out after {span(settings.check_timeout)}{_END_OF_TIMEOUT_NOTE}"
            return CheckResult(passed=False, output=f"{exited.output}\n{note}", whole_output=whole)
        if started.purpose == "fix":
            return await _result_of_fix(workspace, started.commit, exited)
        if exited.code:
            lines = [exited.output or f"[exit code {exited.code}]"]
            for denial in sandbox.denials(exited.output):
                self._journal.append(e.AccessDenied(None, denial.what, denial.setting))
                lines.append(str(denial))
            return CheckResult(
                passed=False, output="\n".join(lines), failed=exited.failed, rerun=exited.rerun, whole_output=whole
            )
        if started.purpose != "regenerate":
            return CheckResult(passed=True, output=exited.output)
        snapshot = m.Snapshot(started.commit, "Regenerate", advance=False, final=True)
        saved = await workspace.snapshot(snapshot, current=True)
        return CheckResult(passed=True, output=exited.output, commit=saved.commit, extras=saved.extras)

    async def _create_for_generator(self, workspace: Workspace, commit: str) -> dict[str, str]:
        """Check `commit` out for a command of `generated`, and return the variables that name the user's mirrors."""
        settings = self._journal.state.settings
        # The files that it is to make are out of date, so a `setup` such as `npm ci` may well fail on them.
        with suppress(SetupFailed):
            await workspace.create(commit, {})
        if not settings.install_network:
            return {}
        # `setup` may not reach the registries, so the command gets another sandbox.
        await workspace.stop()
        if not await workspace.reenter(install_access(settings)):
            raise Unavailable("its sandbox could not be started again", cause=Cause.MACHINE)
        return await hand_in_settings(running_sandbox(workspace), "install", self._repo.root, credentials=False)

    async def _create_workspace(self, workspace: Workspace, request: CheckRequest) -> dict[str, str]:
        """Check the commit out, and return the variables that tell the command which files have changed."""
        commit = request.commit
        since = request.since
        if not since or self._repo.in_place:
            await workspace.create(commit, {})
            return {}
        changes = await run_sync(self._repo.changes, since, commit)
        # A formatter fails on a file that is gone, or is a link.
        changed = [change.path for change in changes if change.new or request.purpose != "fix"]
        listed = b"".join(os.fsencode(path) + b"\n" for path in changed)
        await workspace.create(commit, {_CHANGED_FILES: listed})
        return {"RAMET_SINCE": since, "RAMET_CHANGED_FILES": str(running_sandbox(workspace).temp / _CHANGED_FILES)}


async def _result_of_fix(workspace: Workspace, commit: str, exited: SuiteRun) -> CheckResult:
    """Return what `fix` has left. Many formatters exit with 1 when they have changed a file, so that is a pass too."""
    output = exited.output or f"[exit code {exited.code}]"
    if exited.code in _CANNOT_RUN:
        return CheckResult(passed=False, output=output, cannot_run=True)
    saved = await workspace.snapshot(m.Snapshot(commit, "Format", advance=False, final=True), current=True)
    return CheckResult(passed=not exited.code or saved.commit != commit, output=output, commit=saved.commit)


def _not_run(error: Exception) -> Shortage:
    return Shortage(f"A check could not be run ({error}). `ramet resume` tries again.")


def _max_parallel_checks(settings: Settings) -> int:
    if settings.check_jobs:
        return settings.check_jobs
    limit = settings.jobs if settings.cluster else max(os.cpu_count() or 1, 2)
    if settings.max_commands:
        return min(limit, settings.max_commands)
    return limit
