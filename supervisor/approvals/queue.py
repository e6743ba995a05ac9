"""The one queue of approvals, for the whole tree."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from ramet.supervisor.approvals import saved
from ramet.supervisor.approvals.judge import Finding, Policy, Verdict
from ramet.supervisor.approvals.wording import refusal
from ramet.supervisor.errors import Denied
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Approval, Attempt

_ADVICE = "Do not try to get round this. Go on without it if you can, and say in your report what was refused."


class ApprovalQueue:
    def __init__(self, journal: Journal, root: Path) -> None:
        settings = journal.state.settings
        self.policy = Policy(settings.approvals, settings.rules.allow, settings.rules.ask, settings.rules.deny)
        self.attended = False  # a terminal interface is attached
        self._journal = journal
        self._saved = saved.load(root)
        for approval in journal.state.approvals.values():
            self._saved = self._saved.plus(approval.asked, approval.decided)
        journal.listeners.append(self._note_answer)

    async def clear(
        self,
        attempt: Attempt,
        call: str,
        line: str,
        findings: Sequence[Finding],
        wait: Callable[[Approval], Awaitable[None]],
        access: e.Access | None = None,
    ) -> str:
        """Returns who allows the call, or raises Denied. `wait` returns at the answer, or at an interruption."""
        doubtful = [finding for finding in findings if finding.verdict is not Verdict.ALLOW]
        forbidden = [finding for finding in doubtful if finding.verdict is Verdict.DENY]
        unanswered = forbidden or [finding for finding in doubtful if not self._saved.allows(finding.subject)]
        approval = next(
            (one for one in attempt.task.approvals if (one.attempt, one.asked.call) == (attempt, call)), None
        )
        if not (unanswered or access or approval):
            return "saved answer" if doubtful else ", ".join(sorted({finding.by for finding in findings}))

        at_once = "rule" if forbidden else "saved answer" if not unanswered else self._nobody(attempt)
        if approval is None:
            number = len(self._journal.state.approvals) + 1
            questions = tuple(e.Question(finding.subject, finding.why) for finding in unanswered or doubtful)
            self._journal.append(e.ApprovalAsked(number, attempt.number, call, line, questions, not at_once, access))
            approval = self._journal.state.approvals[number]
        if not approval.decided and not at_once:
            await self._journal.sync()
            await wait(approval)
        if not approval.decided or (forbidden and approval.decided.allowed):
            self._journal.append(e.ApprovalDecided(approval.number, not unanswered, at_once or "interrupting message"))
        await self._journal.sync()
        assert approval.decided
        if not approval.decided.allowed:
            raise Denied(f"Not run, not even in part: {refusal(approval)}\n{_ADVICE}")
        return approval.decided.by

    def _nobody(self, attempt: Attempt) -> str | None:
        """Why the user cannot be asked."""
        if attempt.task.observer:
            return "observer"
        settings = self._journal.state.settings
        if settings.approvals == "never":
            return "approvals = never"
        return (
            None if settings.wait_for_approval or self._journal.state.interactive or self.attended else "headless run"
        )

    def _note_answer(self, event: e.Event, _: object) -> None:
        if isinstance(event, e.ApprovalDecided):
            self._saved = self._saved.plus(self._journal.state.approvals[event.approval].asked, event)
