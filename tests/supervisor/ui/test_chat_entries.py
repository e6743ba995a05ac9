"""Who said what in a chat follows from the log's fields, whatever the words are."""

import pytest

from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.ui.chat_entries import Feed
from support.standin import shell

OBJECTIVE = "[Notice from Ramet]\nExplain this label.\n\nThe scout has already found it."


@pytest.fixture
def stored(project, model):
    """A finished session whose one agent was given `OBJECTIVE`."""
    model.script("[Notice", shell("true"), "Done.")
    done = project.batch({"a": {"prompt": OBJECTIVE, "check": "true"}})
    return SessionFolder(project.folder(done.json["session"]))


def append(folder, task, *steps):
    reader = folder.transcript_reader(task.attempt)
    list(reader.new_entries())
    writer = Writer(reader)
    for step in steps:
        writer.append(step)
    writer.close()


def shown(feed):
    return [(entry.kind, entry.text) for entry in feed.news()]


def test_an_objective_is_the_users_although_it_reads_like_ramets_own_words(stored):
    first, *_ = Feed(stored, stored.read().task("a")).news()
    assert first.kind == "user"
    assert first.text == OBJECTIVE
    assert first.detail == "This command must pass on your work: true"


def test_messages_notices_and_interruptions_are_told_apart_by_their_fields(stored):
    task = stored.read().task("a")
    feed = Feed(stored, task)
    shown(feed)
    append(
        stored,
        task,
        t.ModelFailed("in any words", interrupted=True),
        t.ModelFailed("overloaded"),
        t.UserSaid("Your reply was cut off."),
        *(t.UserSaid("in any words", inbox=number) for number in (1, 2, 3, 4)),
    )
    assert shown(feed) == [("aside", "The model call failed: overloaded"), ("aside", "Your reply was cut off.")]
    # The transcript was ahead of the session's log, which only now has the messages.
    task.messages += [
        e.MessageSent("a", "user", "From the user"),
        e.MessageSent("a", "parent", "From above"),
        e.MessageSent("a", "ramet", "Headline\nMore"),
        e.MessageSent("a", "user", "Stop", halt=True),
    ]
    assert shown(feed) == [
        ("user", "From the user"),
        ("user", "(parent) From above"),
        ("aside", "Headline"),
        ("aside", "You interrupted it"),
    ]
