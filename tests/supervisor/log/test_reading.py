"""Following a stored log, and what each reader says about a log that holds an illegal record."""

import re
from contextlib import closing

import pytest

from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.follow import Follower, follow
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.rules import IllegalTransition
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript_file import Transcript, TranscriptLost
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.schema import Settings, TaskSpec

TASK = e.TaskAdded(TaskSpec(id="a", prompt="Work"))
START = e.SessionStarted(e.FORMAT, "s", "title", "/repo", None, "base", False, "branch", Settings(), (TASK,))
ATTEMPT = e.AttemptStarted(1, "a", "base", "base")


def store(reader, *events):
    """Append to a log without asking the rules."""
    list(reader.new_entries())
    with closing(Writer(reader)) as writer:
        for event in events:
            writer.append(event)
    return reader.seq + len(events)


@pytest.fixture
def folder(tmp_path):
    return SessionFolder(tmp_path)


def test_a_poll_gives_each_new_entry_once_with_the_state_just_after_it(folder):
    follower = Follower(folder)
    assert list(follower.poll()) == []
    assert follower.session is None

    store(folder.reader(), START, ATTEMPT, e.AttemptMoved(1, State.FAILED))
    seen = [(entry.seq, task and task.id, follower.session.tasks["a"].state) for entry, task in follower.poll()]
    assert seen == [(1, None, State.QUEUED), (2, "a", State.RUNNING), (3, "a", State.FAILED)]

    store(folder.reader(), e.Noticed("later"))
    assert [entry.event for entry, _ in follower.poll()] == [e.Noticed("later")]


def test_liveness_is_that_from_before_the_read(folder):
    store(folder.reader(), START)
    follower = Follower(folder)
    with folder.locked():
        entries = follower.poll()
    list(entries)
    assert follower.live
    follower.catch_up()
    assert not follower.live


def test_following_ends_with_the_last_record_of_the_session(folder):
    store(folder.reader(), START)
    looks = follow(folder)
    with folder.locked():
        _, live = next(looks)
        assert live
        store(folder.reader(), e.SessionStopped(0))
    ((session, live),) = looks
    assert session.stop == e.SessionStopped(0)
    assert not live


def test_following_an_empty_log_is_an_error(folder):
    with pytest.raises(LogError, match="is empty"):
        next(follow(folder))


@pytest.mark.parametrize("read", [SessionFolder.read, lambda folder: next(follow(folder))], ids=["read", "follow"])
@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([ATTEMPT], "record 1 is illegal: a log cannot begin with AttemptStarted"),
        ([START, START], "record 2 is illegal: a session starts once"),
        ([START, e.WorkSaved(7, "commit")], "record 2 is illegal: there is no attempt 7"),
        ([START, ATTEMPT, e.AttemptMoved(1, State.MERGED)], "record 3 is illegal: attempt 1 cannot go from running"),
    ],
)
def test_an_illegal_record_is_reported_with_its_file_and_a_fix(folder, read, events, message):
    store(folder.reader(), *events, e.Noticed("after"))
    with pytest.raises(LogError, match=re.escape(f"{folder.log}: {message}") + ".*Restore the file"):
        read(folder)


def test_a_follower_never_skips_an_illegal_record(folder):
    store(folder.reader(), START, e.WorkSaved(7, "commit"), e.Noticed("after"))
    follower = Follower(folder)
    for _ in range(2):
        with pytest.raises(LogError, match="record 2 is illegal"):
            follower.catch_up()
    assert follower.session.notices == []


def test_a_transcript_refuses_an_illegal_step_and_names_a_stored_one(folder):
    store(folder.reader(), START, ATTEMPT)
    attempt = folder.read().attempts[1]
    reader = folder.transcript_reader(attempt)
    with closing(Transcript.open(folder, attempt)) as transcript, pytest.raises(IllegalTransition):
        transcript.append(t.ModelCalled("hash"))
    assert reader.path.read_bytes() == b""

    store(reader, t.UserSaid("Work"), t.ModelCalled("hash"))
    with pytest.raises(TranscriptLost, match=re.escape(f"{reader.path}: record 2 is illegal")):
        Transcript.open(folder, attempt)


@pytest.fixture
def spoiled(project):
    """A finished session whose log ends in an illegal record, and the start of the error that names that record."""
    assert project.batch({"a": "touch a"}).code == 0
    (path,) = project.state.glob("sessions/*/*")
    folder = SessionFolder(path)
    seq = store(folder.reader(), e.AttemptMoved(1, State.RUNNING))
    return folder, f"{folder.log}: record {seq} is illegal"


def test_each_command_names_the_illegal_record(project, spoiled):
    _, message = spoiled
    for command in (["ps"], ["logs", "a"], ["diff"], ["wait"], ["resume"], ["apply"], ["replay"]):
        done = project.ramet(*command)
        assert done.code == 1, command
        assert message in done.err, command


def test_sessions_and_gc_go_on_to_the_other_sessions(project, spoiled):
    bad, message = spoiled
    assert project.batch({"b": "touch b"}).code == 0
    (good,) = set(project.state.glob("sessions/*/*")) - {bad.path}

    statuses = {row["session"]: row["status"] for row in project.ramet("sessions", "--json").json["sessions"]}
    assert statuses[bad.id] == "unreadable"
    assert statuses[good.name] != "unreadable"

    collected = project.ramet("gc", "--older-than", "1ms")
    assert collected.code == 0
    assert message in collected.out
    assert bad.path.exists()
    assert not good.exists()

    assert project.ramet("gc", "--session", bad.id, "--force", "--older-than", "1ms").code == 0
    assert not bad.path.exists()
