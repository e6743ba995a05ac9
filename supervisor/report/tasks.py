"""One task's row in the page's table, and all that unfolds beneath it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.report import artifacts, needs, tones
from ramet.supervisor.report.changes import ChangeReader
from ramet.supervisor.report.model import Changes, Fact, Link, TaskEntry
from ramet.supervisor.report.room import Budget, Room
from ramet.supervisor.scheduling.attention import Item
from ramet.supervisor.text import count, span
from ramet.supervisor.views import causes, findings, status

# These are characters, for all tasks together and for a single one.
_ALL_TEXTS = 2_000_000
_TEXTS_OF_ONE = 100_000
_ALL_DIFFS = 4_000_000
_DIFF_OF_ONE = 500_000
_NOTE = 400
_MAX_FAILED_TESTS = 50


class TaskEntries:
    """Describes the tasks of a page. Those that are asked for first get the most room.

    `portion` is how much of the usual room they get between them.
    """

    def __init__(
        self,
        session: Session,
        *,
        numbers: Mapping[Task, int],
        items: Sequence[Item],
        reader: ChangeReader,
        live: bool,
        now: float,
        portion: float,
    ) -> None:
        self._session = session
        self._numbers = numbers
        self._items = {task: item for item in reversed(items) for task in item.tasks}
        self._reader = reader
        self._live = live
        self._now = now
        self._texts = Budget(int(_ALL_TEXTS * portion), len(numbers), _TEXTS_OF_ONE)
        self._diffs = Budget(int(_ALL_DIFFS * portion), len(numbers), _DIFF_OF_ONE)
        self._test_outputs = _test_outputs(session)

    def entry(self, task: Task) -> TaskEntry:
        room = self._texts.next_room()
        failed_tests = self._failed_tests(task, room)
        facts = self._facts(task, room)
        changes = self._changes(task)
        state = status.shown_state(task, self._live)
        seconds = task.seconds(self._now)
        return TaskEntry(
            number=self._numbers[task],
            name=task.id,
            parent=Link(task.parent.id, self._numbers.get(task.parent)) if task.parent else None,
            state=state.value,
            tone=tones.of_state(state),
            needs_person=task in self._items,
            time="" if seconds is None else span(seconds),
            cost=status.spent(task.usage),
            note=Room(_NOTE).fit(self._note(task)).partition("\n")[0].rstrip(":"),
            pull_request=task.pull_request.url if task.pull_request else "",
            step=self._step(task),
            facts=facts,
            failed_tests=failed_tests,
            changes=changes,
            is_cut=room.has_cut or changes.is_cut,
        )

    def _note(self, task: Task) -> str:
        """Return what explains the task's state, or else its result."""
        note = status.shown_reason(self._session, task, self._live) or status.how_it_landed(task)
        if not note:
            note = (task.report or "").strip()
            if task.spec.command:
                note = note.rpartition("\n")[2]
        return status.with_round(task, note)

    def _step(self, task: Task) -> str:
        item = self._items.get(task)
        if item and (item.approval or item.question):
            return needs.step(self._session, item, self._live)
        return causes.next_step(self._session, task, self._live) or ""

    def _facts(self, task: Task, room: Room) -> list[Fact]:
        found = [*findings.verdicts(self._session, task), *findings.findings(self._session, task, self._live)]
        # The failed tests have a list of their own.
        whole = [
            Fact(finding.label, finding.text, finding.is_wrong)
            for finding in found
            if not (task.failed_tests and finding.names == task.failed_tests)
        ]
        if task.state is State.UNCHANGED and task.artifacts and task.artifacts.files:
            # All that there is to say of how it landed is the start of the list that follows.
            whole = [fact for fact in whole if fact.text != status.how_it_landed(task)]
        whole += artifacts.of_task(task)
        whole.append(Fact("Command" if task.spec.command else "Asked", task.spec.objective))
        if task.report and task.report.strip():
            whole.append(Fact("Output" if task.spec.command else "Report", task.report))
        # No text but the last may take all the room.
        shares = [*[0.5] * (len(whole) - 1), 1]
        return [
            Fact(fact.label, room.fit(fact.text, share), fact.is_wrong)
            for fact, share in zip(whole, shares, strict=True)
        ]

    def _failed_tests(self, task: Task, room: Room) -> list[Fact]:
        outputs = self._test_outputs.get(task, {})
        names = [name for name in task.failed_tests[:_MAX_FAILED_TESTS] if room.claim(len(name))]
        tests = [Fact(name, room.fit(outputs.get(name), 0.5 / len(names)), is_wrong=True) for name in names]
        if more := len(task.failed_tests) - len(tests):
            tests.append(Fact(f"and {count(more, 'more test')}"))
        return tests

    def _changes(self, task: Task) -> Changes:
        room = self._diffs.next_room()
        if self._session.start.in_place:
            return Changes()
        changes = self._reader.read(task, room)
        if task.attempt is None or changes.note:
            return changes
        if not task.attempt.stopped:
            changes.note = "This page has only the work that is saved, and `ramet diff` shows it up to this moment."
        elif len(task.lanes) > 1:
            changes.note = f"This is attempt {task.attempt.lane} of a race. `ramet diff --attempt N` shows another."
        return changes


def _test_outputs(session: Session) -> dict[Task, dict[str, str]]:
    """Return what each test printed when it last failed in a check that held a task's work."""
    outputs: dict[Task, dict[str, str]] = defaultdict(dict)
    for check in session.checks.values():
        if not check.finished or not check.finished.failed:
            continue
        numbers = check.started.stacking.attempts if check.started.stacking else [check.started.attempt]
        for number in numbers:
            if number in session.attempts and session.attempts[number].task.failed_tests:
                task = session.attempts[number].task
                outputs[task].update((test.name, test.output) for test in check.finished.failed)
    return outputs
