"""The reviewer's gate. The reviewer reads an agent's work once, and approves it or sends it back."""

from trio.to_thread import run_sync

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.errors import Cause
from ramet.supervisor.gates.verdicts import NoVerdict, obtain_verdict
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.landing import has_changes
from ramet.supervisor.text import clipped, one_line

_DIFF_ROOM = 60_000


class ReviewerGate:
    """Sends work back to its agent if the reviewer asks for that."""

    def __init__(self, journal: Journal, repo: Repository, observers: Observers) -> None:
        self._journal = journal
        self._repo = repo
        self._observers = observers

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        if not self._is_due(attempt) or not await has_changes(self._repo, attempt):
            return None
        try:
            verdict = await obtain_verdict(self._observers, attempt, await self._question(attempt))
        except NoVerdict as error:
            # Work is never merged on a review that did not happen, so the user decides in its place.
            return Refusal(State.REVIEW, f"the reviewer gave no verdict: {one_line(str(error), 300)}")
        if verdict.approved:
            return None
        summary = f"the reviewer sent it back:\n{verdict.reasons}"
        return Refusal(State.REJECTED, summary, again=Again.REVISE, cause=Cause.CHECK)

    def _is_due(self, attempt: Attempt) -> bool:
        task = attempt.task
        if not task.spec.prompt or task.added.sync or attempt.approved:
            return False
        if task.lead and self._journal.state.goal_open:
            return False  # the auditor reads it instead
        if attempt.original and attempt.original.state is State.MERGED:
            return False
        reviewed_before = any(_reviews(earlier) for earlier in attempt.round[:-1])
        return self._observers.on and not reviewed_before

    async def _question(self, attempt: Attempt) -> e.ObserverAsked:
        diff = await run_sync(shown_diff, self._repo, attempt.base, attempt.tip)
        report = clipped(attempt.report or "", 4000)
        text = f"# The objective\n{_objective(attempt)}\n\n# Its report\n{report}\n\n{diff}"
        return e.ObserverAsked(attempt=0, observer="reviewer", asker=attempt.number, commit=attempt.tip, text=text)


def shown_diff(repo: Repository, old: str, new: str) -> str:
    """Return the section of an observer's question that shows a diff."""
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--stat=200", "--patch", old, new)
    patch = repo.git.stream(lambda output: output.read(_DIFF_ROOM + 1), *command)
    shown = patch[:_DIFF_ROOM].decode(errors="replace") or "(empty)"
    if len(patch) > _DIFF_ROOM:
        shown += f"\n[The diff is cut here. For the rest: git diff {old} {new} -- PATH]"
    return f"# The diff, whose result is your working directory\n{shown}"


def _objective(attempt: Attempt) -> str:
    """Return the task's objective, with the messages that have changed it since."""
    messages = [message for message in attempt.task.messages if message.sender != "ramet"]
    later = [f"Later, from its {message.sender}: {message.text}" for message in messages]
    return clipped("\n\n".join([attempt.task.spec.objective, *later]))


def _reviews(attempt: Attempt) -> list[Attempt]:
    return [consulted for consulted in attempt.consulted if consulted.task.observer == "reviewer"]
