"""The setting `fix`: running the team's formatter on a task's work, and making its changes a part of that work.

Its exit code is no verdict. Formatters also exit with 1 because they have changed files, or have met a fault in a file
that the task never touched. The check is what judges the work.
"""

from trio.to_thread import run_sync

from ramet.ipc.file_sentence import fill_in
from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.checks import CheckRequest, CheckResult, Checks
from ramet.supervisor.merge.commit_messages import work_message
from ramet.supervisor.merge.own_history import with_files_amended
from ramet.supervisor.text import one_line, tail
from ramet.supervisor.worktrees.workspace import Installing

_OUTPUT_LINES = 10


class FixCannotRun(Unavailable):
    """The command of `fix` was not found, or did not end. No task can mend that, so the work waits for the user."""

    def __init__(self, command: str, result: CheckResult) -> None:
        reason = (
            f"the `fix` command, `{one_line(command)}`, cannot be run: {one_line(tail(result.output, 1), 300)}. "
            "Give one that works with `ramet resume --fix CMD`"
        )
        super().__init__(reason, cause=Cause.SETUP)


class Formatter:
    """Runs `fix` in a sandbox of its own. Each run is in the log, as a check with the purpose `fix`."""

    def __init__(self, journal: Journal, repo: Repository, checks: Checks) -> None:
        self._journal = journal
        self._session = journal.state
        self._repo = repo
        self._checks = checks
        self._has_told_of_failure = False

    def applies_to(self, attempt: Attempt) -> bool:
        """Return whether there is a formatter for this work. The user's own commits are taken as they are."""
        return bool(self._session.settings.fix) and not attempt.task.added.sync and attempt.tip != attempt.base

    async def formatted(self, attempt: Attempt) -> str:
        """Return the commit that takes the place of the attempt's work. No ref moves. This may raise `FixCannotRun`."""
        command = self._session.settings.fix
        changes = await run_sync(self._repo.changes, attempt.base, attempt.tip)
        own_files = {change.path for change in changes if change.new}
        if not command or not own_files:
            return attempt.tip
        request = CheckRequest(
            command, attempt.tip, attempt.base, purpose="fix", attempt=attempt.number, installing=Installing.IF_POSSIBLE
        )
        result = await self._checks.run_once(request)
        if result.cannot_run or result.timed_out:
            raise FixCannotRun(command, result)
        if not result.passed:
            self._tell_of_failure(attempt, command, result)
        if result.commit is None:
            return attempt.tip
        return await run_sync(self._with_changes, attempt, result.commit, own_files)

    def _with_changes(self, attempt: Attempt, source: str, own_files: set[str]) -> str:
        """Return the work with what the formatter made of the task's own files. Its other changes are dropped."""
        repo = self._repo
        paths = own_files.intersection(repo.changed_files(attempt.tip, source))
        if not paths:
            return attempt.tip
        if amended := with_files_amended(repo, self._session, attempt, source, paths):
            return amended
        # All of a parent's commits may be on the line of its children already.
        tree = repo.with_files(repo.tree(attempt.tip), source, paths)
        message = fill_in(work_message(self._session, attempt, midway=True), dict.fromkeys(paths, "M"))
        return repo.commit(tree, [attempt.tip], message)

    def _tell_of_failure(self, attempt: Attempt, command: str, result: CheckResult) -> None:
        """Tell the user of the command's first failure. It may fail in the same way for a thousand tasks."""
        if self._has_told_of_failure:
            return
        self._has_told_of_failure = True
        notice = (
            f"The `fix` command, `{one_line(command)}`, failed on the work of {attempt.task.id} and changed nothing. "
            f"Such work goes on as it is. The command said:\n{tail(result.output, _OUTPUT_LINES)}"
        )
        self._journal.append(e.Noticed(notice))
