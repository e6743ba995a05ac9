"""The views that read a log for themselves name the file of a record that could not have happened."""

from contextlib import closing

import pytest

from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.views.export import export
from ramet.supervisor.views.replay import replay
from support.records import first_record


def append(reader, *events):
    with closing(Writer(reader)) as writer:
        for event in events:
            writer.append(event)


def folder_with(path, *events):
    """Return the folder of a session with one running attempt, whose log goes on with `events`."""
    start = first_record(
        session="s1", title="A job", branch="ramet/s1", tasks=(e.TaskAdded(TaskSpec(id="a", prompt="Work")),)
    )
    folder = SessionFolder(path)
    append(folder.reader(), start, e.AttemptStarted(1, "a", "base", "base"), *events)
    return folder


def test_export_names_the_log(tmp_path):
    folder = folder_with(tmp_path, e.AttemptMoved(1, State.MERGED))
    with pytest.raises(LogError, match=r"session\.jsonl.* is illegal"):
        export(folder, None, redacted=False)


def test_replay_names_the_transcript(tmp_path):
    folder = folder_with(tmp_path)
    reader = folder.transcript_reader(folder.read().attempts[1])
    reader.path.parent.mkdir(parents=True)
    append(reader, t.ModelCalled("0" * 64))  # No agent has started.
    with pytest.raises(LogError, match=r"transcript\.jsonl.* is illegal"):
        replay(folder)
