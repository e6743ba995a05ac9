import json
import os
import zlib

import pytest
import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.records import LogError, Reader
from ramet.supervisor.log.states import IllegalTransition, State
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.schema import Settings, TaskSpec

START = e.SessionStarted(e.FORMAT, "s", "title", "/caf\udce9", "base", False, "branch", Settings())
EVENTS = [START, e.TaskAdded(TaskSpec(id="a", command="true")), e.AttemptStarted(1, "a", "base"), e.Noticed("é\n")]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "session.jsonl"
    writer = Writer(path)
    for event in EVENTS:
        writer.append(event)
    writer.close()
    return path


def read(path):
    return [entry.event for entry in Reader(path, e.Event).new_entries()]


def test_records_are_numbered_checksummed_json_lines_for_the_owner_only(log):
    assert read(log) == EVENTS
    assert log.stat().st_mode & 0o777 == 0o600
    for number, line in enumerate(log.read_bytes().splitlines(), 1):
        record = json.loads(line)
        assert (record["seq"], int(record["crc"], 16)) == (number, zlib.crc32(line.rpartition(b',"crc"')[0]))


def test_a_log_cut_at_any_byte_gives_its_whole_records(log):
    data = log.read_bytes()
    for size in range(len(data)):
        log.write_bytes(data[:size])
        assert read(log) == EVENTS[: data.count(b"\n", 0, size)]


def test_damage_and_gaps_are_named(log):
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines).replace(b"true", b"fals"))
    with pytest.raises(LogError, match=r"session.jsonl: record 2 is damaged"):
        read(log)
    log.write_bytes(b"".join(lines[:2] + lines[3:]))
    with pytest.raises(LogError, match="record 3 is missing"):
        read(log)


async def test_waiters_share_syncs_and_each_is_covered(tmp_path, monkeypatch):
    path = tmp_path / "log"
    writer, synced_sizes = Writer(path), []
    flush = writer._flush
    monkeypatch.setattr(writer, "_flush", lambda: (synced_sizes.append(path.stat().st_size), flush()))

    async def record():
        writer.append(e.Noticed("x"))
        written = path.stat().st_size
        await writer.sync()
        assert synced_sizes[-1] >= written

    async with trio.open_nursery() as nursery:
        for _ in range(200):
            nursery.start_soon(record)
    assert len(synced_sizes) <= 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
async def test_a_failed_write_is_an_error_and_so_is_every_later_one(tmp_path):
    (tmp_path / "log").symlink_to("/dev/full")
    writer = Writer(tmp_path / "log")
    with pytest.raises(LogError, match="No space left"):
        writer.append(START)
    with pytest.raises(LogError):
        await writer.sync()


def test_the_fold_refuses_a_move_that_is_not_in_the_table():
    session = begin(START, 0)
    for event in [*EVENTS[1:], e.AttemptMoved(1, State.FAILED, "why")]:
        apply(session, event, 1)
    assert (session.tasks["a"].state, session.tasks["a"].reason) == (State.FAILED, "why")
    with pytest.raises(IllegalTransition, match="from failed to merged"):
        apply(session, e.AttemptMoved(1, State.MERGED), 2)
