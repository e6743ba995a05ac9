"""The engine's decisions, played out in memory against a world that is drawn from a seed.

The simulation has no processes and no git. It takes each step that the pure functions choose, and makes up how the
work and the gates turn out. The fold checks every event, so an illegal decision fails at once.
"""

import random

import pytest

from ramet.supervisor.errors import Cause, RametError, TaskFailure, Unavailable
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import FINAL, LANDED, REPAIRS, Again, State
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.command import CommandFailed
from ramet.supervisor.scheduling.steps import Step, move_after_refusal, move_once_dead, next_step
from ramet.supervisor.scheduling.waiting import at_rest, waits_of
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.worktrees.channel import WorkerDied
from support.records import first_record

SEEDS = range(60)
FAILURES = [None] * 6 + [
    TaskFailure("no"),
    CommandFailed(1, "no"),
    WorkerDied("dead"),
    Unavailable("down", cause=Cause.MODEL),
]
REFUSALS = [
    Refusal(State.CONFLICT, "conflict", again=Again.MERGE, conflicts=("file",)),
    Refusal(State.REJECTED, "red", again=Again.FIX),
    Refusal(State.FAILED, "no JSON", again=Again.ANSWER),
    Refusal(State.REVIEW, ""),
]


def random_spec(rng, name, earlier):
    work = {"command": "true"} if rng.random() < 0.4 else {"prompt": "Work"}
    needs = rng.sample(earlier, min(len(earlier), rng.choice([0, 0, 1, 2])))
    return TaskSpec(id=name, needs=tuple(needs), race=rng.choice([1, 1, 1, 2]), **work)


class Simulation:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        names = [f"t{number}" for number in range(8)]
        settings = Settings(repairs=rng.randrange(3), restarts=rng.randrange(3), limit=rng.choice([None, None, 3]))
        start = first_record(
            settings=settings,
            tasks=tuple(e.TaskAdded(random_spec(rng, name, names[:n])) for n, name in enumerate(names)),
        )
        self.session = begin(Entry(1, 0.0, start))
        self.events = []
        self.log(e.LineMoved(e.ROOT, None, "base", True))

    def log(self, *events):
        for event in events:
            self.events.append(event)
            apply(self.session, Entry(len(self.events) + 1, 0.0, event))

    def decide(self, decided):
        self.log(*(event for events in decided.values() for event in events))

    def moves(self, task):
        """Return what the engine could do for the task right now, each as a function. It never asks `waits_of`."""
        if task.ending:
            return []
        if task.stop_reason:
            return [lambda: self.end(task)]
        if not task.attempts or all(task.lane_state(lane) is State.QUEUED for lane in task.open_lanes):
            for need in map(self.session.task, task.spec.needs):
                if not need.ending:
                    return []
                if need.state not in LANDED:
                    return [lambda: self.log(e.TaskEnded(task.id, State.SKIPPED))]
        if all(task.lane_state(lane) in FINAL for lane in task.open_lanes):
            return [lambda: self.end(task)]
        return [move for lane in task.open_lanes if (move := self.move_of_lane(task, lane))]

    def move_of_lane(self, task, lane):
        attempt = task.latest.get(lane)
        if attempt and attempt.state is State.RUNNING:
            return lambda: self.work(attempt)
        if attempt and attempt.state is State.WAITING:
            if all(child.ending for child in task.children if child.line == attempt.own_line):
                return lambda: self.log(e.AttemptMoved(attempt.number, State.RUNNING))
            return None
        if attempt and attempt.stalled:
            return None
        step = next_step(attempt)
        if step is Step.START and not Pacing(self.session).holds_back(task):
            tip = self.session.lines[e.ROOT].tip
            return lambda: self.log(e.AttemptStarted(len(self.session.attempts) + 1, task.id, tip, tip, lane))
        if step is Step.CONTINUE:
            return lambda: self.log(e.AttemptMoved(attempt.number, State.RUNNING))
        if step is Step.LAND:
            return lambda: self.land(attempt)
        return None

    def work(self, attempt):
        task = attempt.task
        if task.spec.prompt and not task.parent and not task.children and self.rng.random() < 0.3:
            child = random_spec(self.rng, f"{task.id}-child", [])
            self.log(e.TaskAdded(child, attempt.own_line))
            self.log(e.AttemptMoved(attempt.number, State.WAITING, waits_for=(child.id,)))
            return
        failure = self.rng.choice(FAILURES)
        if failure is None:
            self.log(e.AttemptMoved(attempt.number, State.MERGING))
        if move := move_once_dead(self.session, attempt, failure, failure and str(failure)):
            self.log(move)
        if attempt.state is State.PAUSED:
            self.log(e.AttemptStalled(attempt.number))

    def land(self, attempt):
        refusal = None if attempt.approved or self.rng.random() < 0.4 else self.rng.choice(REFUSALS)
        if refusal:
            if attempt.line not in self.session.lines:
                self.log(e.LineMoved(attempt.line, None, "base", None))
            self.log(move_after_refusal(self.session, attempt, refusal, has_agent=True))
        else:
            self.log(e.LineMoved(attempt.line, None, f"merge of {attempt.number}", True, (attempt.number,)))
            self.log(e.AttemptMoved(attempt.number, State.MERGED))

    def end(self, task):
        for attempt in task.latest.values():
            if attempt.state not in FINAL:
                self.log(e.AttemptMoved(attempt.number, State.CANCELLED, task.stop_reason))
        self.decide(decisions.cancel(task.children, "its parent ended", by_name=False))
        self.log(e.TaskEnded(task.id, task.state, task.reason))

    def run(self):
        """Take random moves until there is none. Yield before each, and once more at the end."""
        for _ in range(2000):
            yield
            moves = [move for task in list(self.session.tasks.values()) for move in self.moves(task)]
            if not moves:
                return
            self.rng.choice(moves)()
        raise AssertionError("the session does not come to rest")

    def run_with_a_user(self):
        """Run, and whenever nothing can go on, do what a user would, until every task has ended."""
        for _ in range(100):
            yield from self.run()
            if not self.session.unfinished:
                return
            held = [task for task in self.session.unfinished if task.state is State.REVIEW]
            if held and self.rng.random() < 0.3:
                self.decide(decisions.discard(self.session, [held[0].id]))
            elif held:
                self.decide(decisions.approve(self.session, [held[0].id], held[0].attempt.lane))
            elif self.rng.random() < 0.3:
                self.decide(decisions.cancel_for_user(self.session, [self.rng.choice(self.session.unfinished).id]))
            else:
                settings = self.session.settings
                self.log(e.SessionResumed(Settings(repairs=settings.repairs, restarts=settings.restarts)))
        raise AssertionError("the session does not end")


def finished(seed):
    simulation = Simulation(seed)
    list(simulation.run_with_a_user())
    return simulation


def test_the_simulations_reach_every_ending_and_every_kind_of_rerun():
    sessions = [finished(seed).session for seed in SEEDS]
    assert {task.state for session in sessions for task in session.tasks.values()} == FINAL - {State.UNCHANGED}
    reruns = {attempt.again for session in sessions for attempt in session.attempts.values()}
    assert reruns == {None, Again.FIX, Again.MERGE, Again.ANSWER, Again.CRASH}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_task_is_said_to_wait_exactly_when_the_engine_can_do_nothing_for_it(seed):
    simulation = Simulation(seed)
    session = simulation.session
    for _ in simulation.run_with_a_user():
        for task in session.unfinished:
            assert bool(waits_of(session, task)) == (not simulation.moves(task)), task.id
        nothing_to_do = not any(simulation.moves(task) for task in session.unfinished)
        assert at_rest(session, session.tasks.values()) == nothing_to_do


@pytest.mark.parametrize("seed", SEEDS)
def test_reruns_keep_to_their_limits_and_a_task_lands_at_most_once(seed):
    session = finished(seed).session
    for task in session.tasks.values():
        assert sum(attempt.landed for attempt in task.attempts) <= 1
        for latest in task.latest.values():
            reruns = [attempt.again for attempt in latest.chain]
            assert sum(again in REPAIRS for again in reruns) <= session.settings.repairs
            assert reruns.count(Again.CRASH) <= (session.settings.restarts if task.spec.command else 0)
            assert reruns.count(Again.ANSWER) <= (0 if task.spec.command else 2)
            if task.spec.command:
                assert Again.FIX not in reruns


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cancel_reaches_the_unsettled_tasks_beneath_it_and_no_others(seed):
    simulation = Simulation(seed)
    session = simulation.session
    for _ in simulation.run():
        for task in session.tasks.values():
            expected = set() if task.settled else {member for member in task.family() if not member.settled}
            assert decisions.cancel_for_user(session, [task.id]).keys() == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_retry_reopens_the_work_that_is_wanted_and_missing_and_then_ends_again(seed):
    simulation = finished(seed)
    session = simulation.session
    top_level = [task for task in session.tasks.values() if not task.parent]
    missing = {task.id for task in top_level if task.state not in LANDED and not task.unwanted}
    reopened = decisions.retry(session)
    assert {event.task for event in reopened if not session.tasks[event.task].parent} == missing
    simulation.log(*reopened)
    list(simulation.run_with_a_user())
    assert not session.unfinished


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_only_held_work_can_be_approved(seed):
    simulation = Simulation(seed)
    for _ in simulation.run():
        for task in simulation.session.tasks.values():
            if task.state is not State.REVIEW:
                with pytest.raises(RametError, match="not held for review"):
                    decisions.approve(simulation.session, [task.id], None)
