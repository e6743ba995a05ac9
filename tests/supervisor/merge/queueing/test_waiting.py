"""The work that waits in a queue, where there is a great deal of it."""

from types import SimpleNamespace

from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.queueing.intake import Intake
from ramet.supervisor.merge.queueing.waiting import Entry, Waiting
from ramet.supervisor.settings.schema import TaskSpec


def finished(number, builds_on=()):
    task = Task(e.TaskAdded(TaskSpec(id=f"t{number}", command="true")), e.ROOT, None)
    return Attempt(
        number=number,
        task=task,
        lane=1,
        line=e.ROOT,
        previous=None,
        base="base",
        start=f"work-{number}",
        brief=None,
        started=0,
        state=State.MERGING,
        builds_on=tuple(builds_on),
    )


def stack(waiting, attempt):
    entry = Entry(attempt)
    waiting.add(entry)
    waiting.stack(entry)
    return entry


def test_a_long_chain_of_repairs_goes_back_when_the_work_at_its_foot_is_withdrawn():
    waiting = Waiting(lambda: None)
    chain = []
    for number in range(1000):
        chain.append(stack(waiting, finished(number, [entry.attempt for entry in chain])))
    apart = stack(waiting, finished(1000))

    waiting.withdraw(chain[0])
    assert waiting.entries == [apart]
    for entry in chain[1:]:
        assert entry.answered.is_set()
        assert entry.refusal.again is Again.RESTACK
        assert "work of t0 " in entry.refusal.summary


async def test_git_is_asked_once_for_the_files_of_each_attempt_however_many_repairs_start():
    asked = []

    def changed_files(_base, tip):
        asked.append(tip)
        return [tip]

    async def commit_of(_stack):
        return "tip"

    async def until(holds):
        assert holds()

    journal = SimpleNamespace(state=SimpleNamespace(attempts={}), until=until)
    waiting = Waiting(lambda: None)
    for number in range(10):
        stack(waiting, finished(number))
    stacks = SimpleNamespace(tip="tip", landed=(), commit_of=commit_of)
    intake = Intake(e.ROOT, journal, SimpleNamespace(changed_files=changed_files), waiting, lambda: stacks, None)
    for number in range(10, 15):
        assert await intake.start_for_repair(finished(number)) == ("tip", ())
    assert len(asked) == 15


def test_work_is_not_wanted_once_the_work_below_it_is_about_to_be_cancelled():
    waiting = Waiting(lambda: None)
    below = stack(waiting, finished(1)).attempt
    stack(waiting, finished(2, [below]))
    stack(waiting, finished(3))
    below.task.cancel = e.CancelRequested(below.task.id, "cancelled by the user", True)
    assert waiting.wanted() == (3,)
