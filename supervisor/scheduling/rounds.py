"""Running a task's `until` command after each of its landings, and deciding whether another round follows.

The command has the three outcomes of a check. If it could not tell, no round is spent, and the task waits.
"""

from collections.abc import Awaitable, Callable

from ramet.supervisor.errors import Cause, Shortage, Unavailable, cause_of
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.checks import CheckRequest, CheckResult, Checks
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.text import count, one_line, tail
from ramet.supervisor.worktrees.install_errors import CannotInstall


class RoundJudge:
    """Gives the verdict on each round.

    `explain` returns the shortage behind an error, or else the error. `report` brings a verdict to the task's pull
    request, if it has one. It comes before the record, so that a crash cannot skip it.
    """

    def __init__(
        self,
        journal: Journal,
        checks: Checks,
        admission: Admission,
        board: StatusBoard,
        explain: Callable[[Exception], Exception],
        report: Callable[[Task, e.RoundJudged], Awaitable[None]] | None,
    ) -> None:
        self._journal = journal
        self._state = journal.state
        self._checks = checks
        self._admission = admission
        self._board = board
        self._explain = explain
        self._report = report

    async def judge(self, task: Task) -> None:
        """Log the verdict on the round that has just landed, unless the task no longer awaits one."""
        while task.awaits_verdict and (attempt := task.finished_round):
            try:
                with self._board.waiting(task, _speaker(task).lane, "its until command"):
                    result = await self._run(attempt)
            except Exception as error:
                await self._outlast(task, self._explain(error), "its until command could not be run")
                continue
            verdict = verdict_on(self._state, attempt, result)
            try:
                if self._report:
                    await self._report(task, verdict)
            except Exception as error:
                await self._outlast(task, self._explain(error), "its pull request could not be updated")
                continue
            await self._journal.record(verdict)

    async def _run(self, attempt: Attempt) -> CheckResult:
        """Run the command once for this attempt. A run from before a crash counts."""
        assert attempt.task.spec.until
        request = CheckRequest(
            attempt.task.spec.until,
            _landed_work(self._state, attempt),
            since=attempt.chain[0].base,
            purpose="until",
            attempt=attempt.number,
        )
        results = await self._checks.until_it_passes(request, 1)
        return results[-1]

    async def _outlast(self, task: Task, failure: Exception, problem: str) -> None:
        """Wait until it is worth another try, after a failure for which the task is not to blame."""
        attempt = _speaker(task)
        if isinstance(failure, Shortage):
            with self._board.waiting(task, attempt.lane, "room on the machine"):
                if await self._admission.wait_after_shortage():
                    return
        reason = f"{problem}: {describe(failure)}"
        cause = Cause.MACHINE if isinstance(failure, Shortage) else cause_of(failure)
        hosts = failure.hosts if isinstance(failure, CannotInstall) else ()
        self._journal.append(e.Noticed(f"{task.id} cannot go on yet, as {reason}"))
        self._journal.append(e.AttemptStalled(attempt.number, cause, reason, hosts))

        def is_over() -> bool:
            return not attempt.stalled or (isinstance(failure, Unavailable) and failure.over())

        with self._board.waiting(task, attempt.lane, reason):
            await self._journal.until(is_over)


def verdict_on(session: Session, attempt: Attempt, result: CheckResult) -> e.RoundJudged:
    """Return the record that ends the attempt's round, given what the `until` command has said."""
    task = attempt.task
    if result.passed:
        return e.RoundJudged(attempt.number, result.check, passed=True)
    failing = f"`{one_line(task.spec.until or '')}` still fails"
    cause = Cause.LIMIT
    if _was_in_vain(session, attempt, result):
        summary = f"round {task.round} changed nothing, and {failing}"
        cause = Cause.COMMAND if task.spec.command else Cause.MODEL
    elif task.round >= task.last_round:
        summary = f"{failing} after {count(task.round, 'round')} (max_rounds)"
    elif session.rechecking:
        summary = f"{failing}, and no round starts under `resume --check`"
        cause = Cause.CHECK
    else:
        return e.RoundJudged(attempt.number, result.check, passed=False, again=True)
    return e.RoundJudged(
        attempt.number,
        result.check,
        passed=False,
        reason=f"{summary}:\n{tail(result.output, 40)}",
        cause=cause,
        failed_tests=result.failed_tests,
    )


def _was_in_vain(session: Session, attempt: Attempt, result: CheckResult) -> bool:
    """Return whether the round began with the command's output, and changed nothing all the same."""
    before = attempt.task.rounds.verdict
    if before is None or not before.again:
        return False
    if attempt.state is State.UNCHANGED:
        return True
    # Work for a pull request is compared with the base, and so counts as a change in every round.
    return session.checks[before.check].started.tree == session.checks[result.check].started.tree


def _landed_work(session: Session, attempt: Attempt) -> str:
    """Return the commit that the command judges, which is the one that the next round would start from."""
    line = attempt.task.line
    if session.settings.pr_each and line == e.ROOT:
        return attempt.tip
    return session.lines[line].tip if line in session.lines else session.start.base


def _speaker(task: Task) -> Attempt:
    """Return the attempt from which the views read what the task waits for."""
    assert task.attempt
    return task.attempt
