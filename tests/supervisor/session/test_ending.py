"""The exit code of a session, from its state."""

import signal

import pytest

from ramet.supervisor.errors import Exit
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import State
from ramet.supervisor.session.ending import Fault, last_record
from ramet.supervisor.settings.schema import TaskSpec
from support.records import first_record

DELIVERED = [e.LineMoved(e.ROOT, None, "base", True), e.BranchMoved(None, "base")]
LANDED = [*DELIVERED, e.TaskEnded("a", State.UNCHANGED)]
FAILED = [*DELIVERED, e.TaskEnded("a", State.FAILED)]
RED = [e.LineMoved(e.ROOT, None, "base", False), e.TaskEnded("a", State.UNCHANGED)]
ERROR = Fault("it broke")
FULL_DISK = Fault("no room", Exit.INCOMPLETE, True)


def session_after(events):
    start = first_record(tasks=(e.TaskAdded(TaskSpec(id="a", command="true")),))
    return fold(Entry(seq, 0.0, event) for seq, event in enumerate([start, *events], 1))


@pytest.mark.parametrize(
    ("events", "stopped_by", "fault", "code"),
    [
        (LANDED, None, None, 0),
        (FAILED, None, None, 1),
        (RED, None, None, 1),
        (LANDED, None, ERROR, 1),
        (DELIVERED, None, None, 4),
        (DELIVERED, None, FULL_DISK, 4),
        (DELIVERED, None, ERROR, 1),
        (DELIVERED, None, Fault("no cluster", Exit.BAD_INPUT), 2),
        (DELIVERED, signal.SIGTERM, FULL_DISK, 143),
        (LANDED, signal.SIGINT, None, 130),
    ],
)
def test_a_signal_outranks_a_pause_and_only_landed_work_with_no_fault_is_success(events, stopped_by, fault, code):
    assert last_record(session_after(events), stopped_by, fault).exit == code
