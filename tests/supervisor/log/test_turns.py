"""The lead's turns, and what taking them back does to the state, in memory."""

import random

import pytest

from ramet.supervisor.client.reviewing.sending import effect_on_task
from ramet.supervisor.delivery.turns import require_lead, standing_turns, turn_to_undo
from ramet.supervisor.errors import RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.rules import IllegalTransition
from ramet.supervisor.log.states import State
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.views.turns import forecast, summary
from support.records import first_record


class Log:
    """A session whose lead is given turns."""

    def __init__(self, objective="first"):
        lead = e.TaskAdded(TaskSpec(id="lead", prompt=objective), lead=True)
        self.session = begin(Entry(1, 1.0, first_record(tasks=(lead,), interactive=True)))
        self.lead = self.session.lead
        self.add(e.LineMoved(e.ROOT, None, "base", green=True))

    def add(self, *events):
        for event in events:
            apply(self.session, Entry(1, self.session.updated + 1, event))

    def say(self, text, **fields):
        self.add(e.MessageSent("lead", "user", text, **fields))
        if self.lead.ending:
            self.add(e.TaskReopened("lead", e.ROOT, (1,)))

    def start(self, task="lead"):
        number = len(self.session.attempts) + 1
        self.add(e.AttemptStarted(number, task, "base", "base"))
        return self.session.attempts[number]

    def finish(self, attempt, *, changes=True):
        number = attempt.number
        self.add(e.AttemptMoved(number, State.MERGING))
        if changes:
            self.add(e.WorkSaved(number, f"work{number}"), e.LineMoved(attempt.line, "old", "new", True, (number,)))
        self.add(e.AttemptMoved(number, State.MERGED if changes else State.UNCHANGED))
        self.add(e.TaskEnded(attempt.task.id, attempt.task.state))
        return attempt

    def turn(self, text=None, *, changes=True, **fields):
        if text:
            self.say(text, **fields)
        return self.finish(self.start(), changes=changes)

    def take_back(self, turn, *, conversation, messages=()):
        choice = len(self.session.choices) + 1
        turns = (turn.number, len(self.session.turns), conversation)
        self.add(e.TakeBackAsked(choice, *turns), e.TurnsTakenBack(choice, *turns, messages=messages))
        self.add(e.ChoicePassed(choice))

    @property
    def heard(self):
        """The objective and the messages that a conversation begun now would hold."""
        return [self.lead.spec.objective, *(message.text for message in self.lead.standing_messages())]


@pytest.mark.parametrize("seed", range(40))
def test_any_row_of_turns_undos_and_rewinds_leaves_what_a_plain_list_would(seed):
    rng = random.Random(seed)
    log = Log()
    expected = [("first", log.turn())]  # the message and the attempt of each turn that stands
    with_changes = [expected[0][1]]
    chains = {}
    for step in range(30):
        action = rng.choice(["turn", "turn", "talk", "undo", "rewind"])
        if action == "undo" and with_changes:
            turn = turn_to_undo(log.session)
            assert turn.outset.attempt is with_changes.pop()
            log.take_back(turn, conversation=False)
        elif action == "rewind" and expected:
            index = rng.randrange(len(expected))
            log.take_back(standing_turns(log.session)[index], conversation=True)
            del expected[index:]
            with_changes = [attempt for _, attempt in expected if attempt in with_changes]
        elif action in ("turn", "talk"):
            attempt = log.turn(f"message {step}", changes=action == "turn")
            expected.append((f"message {step}", attempt))
            if action == "turn":
                with_changes.append(attempt)
            chains[attempt] = [one for _, one in expected]
            assert log.heard == [text for text, _ in expected]
        assert [turn.text for turn in standing_turns(log.session)] == [text for text, _ in expected]
        assert [attempt for attempt in log.lead.attempts if attempt.counts_as_landed] == with_changes
        assert log.lead.state is (State.MERGED if with_changes else State.UNCHANGED)
    # A replay needs each attempt's conversation as it was then, whatever was rewound later.
    assert {attempt: attempt.conversation_chain for attempt in chains} == chains


def test_a_turn_begins_with_the_first_message_that_came_too_late_for_the_last():
    log = Log()
    attempt = log.start()
    log.say("steering")
    log.add(e.AttemptMoved(attempt.number, State.MERGING))
    log.say("late")
    log.say("later still")
    log.add(e.AttemptMoved(attempt.number, State.UNCHANGED), e.TaskEnded("lead", State.UNCHANGED))
    log.add(e.TaskReopened("lead", e.ROOT, (1,)))
    log.turn()
    assert [turn.text for turn in log.session.turns] == ["first", "late"]
    log.take_back(log.session.turns[1], conversation=True)
    assert log.heard == ["first", "steering"]


@pytest.mark.parametrize("conversation", [False, True])
def test_a_goal_and_a_request_for_a_plan_go_with_their_turn_and_an_earlier_goal_stays(conversation):
    log = Log()
    log.turn()
    earlier = e.Goal("Be small", "true")
    log.add(e.GoalPinned(earlier))
    log.turn("Be small")
    log.turn("Go on")
    assert "goal" not in forecast(log.session, log.session.turns[-1], conversation=conversation)

    later = e.Goal("Be fast", "true")
    log.add(e.GoalPinned(later))
    log.turn("Plan it", skills=("plan",))
    assert [turn.goal for turn in log.session.turns] == [None, earlier, None, later]
    assert log.lead.planning
    assert "The goal goes too: Be fast" in forecast(log.session, log.session.turns[-1], conversation=conversation)
    log.take_back(log.session.turns[-1], conversation=conversation)
    assert log.session.goal == earlier
    assert not log.lead.planning

    log.turn("Something else")
    assert log.session.turns[-1].text == "Something else"
    log.take_back(log.session.turns[-1], conversation=conversation)
    assert log.session.goal == earlier
    assert not log.lead.planning


def test_a_rewind_keeps_the_word_of_an_undo_of_earlier_turns():
    log = Log()
    log.turn()
    log.turn("Only a question", changes=False)
    notice = e.MessageSent("lead", "ramet", "The first turn is undone.")
    log.take_back(turn_to_undo(log.session), conversation=False, messages=(notice,))
    log.take_back(log.session.turns[1], conversation=True)
    assert log.heard == ["first", notice.text]


def test_an_earlier_child_loses_only_what_it_did_for_the_lead_in_that_turn():
    log = Log()
    first = log.start()
    for name in ("asked", "users"):
        log.add(e.TaskAdded(TaskSpec(id=name, prompt="Work"), line=first.number))
        log.finish(log.start(name))
    log.finish(first)
    log.say("second")
    second = log.start()
    log.add(e.TaskReopened("asked", first.number, (1,)), e.TaskReopened("users", e.ROOT, (1,)))
    log.add(e.TaskAdded(TaskSpec(id="new", prompt="Work"), line=first.number))
    work = {name: log.finish(log.start(name)) for name in ("asked", "users", "new")}
    log.finish(second)
    turn = turn_to_undo(log.session)
    assert [summary(log.session, one) for one in log.session.turns] == ["changed files, 2 children"] * 2
    assert "goes too: new, asked." in forecast(log.session, turn, conversation=False)

    log.take_back(turn, conversation=False)
    assert {name: attempt.dropped for name, attempt in work.items()} == {"asked": True, "users": False, "new": True}
    states = {name: log.session.tasks[name].state for name in work}
    assert states == {"asked": State.MERGED, "users": State.MERGED, "new": State.DISCARDED}
    assert log.lead.attempt is first
    assert summary(log.session, turn) == "undone"
    assert "without the work that you took out" in effect_on_task(log.session.tasks["new"])
    assert "What it has landed stays" in effect_on_task(log.session.tasks["asked"])


def test_no_record_takes_back_a_turn_under_way_or_one_that_never_was():
    log = Log()
    log.start()
    with pytest.raises(IllegalTransition, match="at work"):
        log.take_back(log.session.turns[0], conversation=True)
    with pytest.raises(IllegalTransition, match="no turns 1 to 2"):
        log.add(e.TakeBackAsked(9, 1, 2))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tasks": ()}, "has no lead"),
        ({"in_place": True}, "Outside a git repository"),
        ({"settings": Settings(pr_each=True)}, "--pr-each"),
        ({"tasks": (e.TaskAdded(TaskSpec(id="lead", prompt="Go", race=2), lead=True),)}, "is a race"),
    ],
)
def test_a_session_whose_turns_cannot_be_taken_back_says_why(fields, words):
    lead = e.TaskAdded(TaskSpec(id="lead", prompt="Go"), lead=True)
    session = begin(Entry(1, 1.0, first_record(**{"tasks": (lead,), **fields})))
    with pytest.raises(RametError, match=words):
        require_lead(session)
