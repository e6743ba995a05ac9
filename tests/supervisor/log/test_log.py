import json
import os
import zlib
from contextlib import closing

import msgspec
import pytest
import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.records import Entry, LogError, Reader
from ramet.supervisor.log.rules import IllegalTransition
from ramet.supervisor.log.states import State
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.schema import Settings, TaskSpec

TASK = e.TaskAdded(TaskSpec(id="a", command="true"))
START = e.SessionStarted(e.FORMAT, "s", "title", "/caf\udce9", None, "base", False, "branch", Settings(), ())
EVENTS = [START, TASK, e.AttemptStarted(1, "a", "base", "base"), e.Noticed("é\n")]


def reader(path):
    return Reader(path, e.Event, Blobs(path.parent / "blobs"))


def append(path, *events):
    position = reader(path)
    list(position.new_entries())
    with closing(Writer(position)) as writer:
        for event in events:
            writer.append(event)


@pytest.fixture
def log(tmp_path):
    append(tmp_path / "session.jsonl", *EVENTS)
    return tmp_path / "session.jsonl"


def read(path):
    return [entry.event for entry in reader(path).new_entries()]


def test_records_are_numbered_checksummed_json_lines_for_the_owner_only(log):
    assert read(log) == EVENTS
    assert log.stat().st_mode & 0o777 == 0o600
    for number, line in enumerate(log.read_bytes().splitlines(), 1):
        record = json.loads(line)
        assert record["seq"] == number
        assert int(record["crc"], 16) == zlib.crc32(line.rpartition(b',"crc"')[0])


@pytest.mark.parametrize("filler", [b"", b"\0" * 100, b"\0" * 100 + b"\n"], ids=["cut", "zeros", "hole"])
@pytest.mark.slow
def test_a_tail_torn_at_any_byte_is_set_aside(log, filler):
    data, torn = log.read_bytes(), log.with_name("session.jsonl.torn")
    for size in range(len(data)):
        log.write_bytes(data[:size] + filler)
        torn.write_bytes(b"")
        append(log, e.Noticed("after"))
        assert read(log) == [*EVENTS[: data.count(b"\n", 0, size)], e.Noticed("after")]
        assert torn.read_bytes()[:-1] == data[:size].rpartition(b"\n")[2] + filler


def test_a_large_value_is_stored_once_and_verified(log):
    large = e.Noticed("x" * 100_000)
    size_before = log.stat().st_size
    append(log, large, large)
    (blob,) = (log.parent / "blobs").iterdir()
    assert read(log)[-2:] == [large, large]
    assert log.stat().st_size - size_before < 400
    assert blob.stat().st_mode & 0o777 == 0o600
    blob.write_text('"y"')
    with pytest.raises(LogError, match=f"record 5 needs .*{blob.name}, which is missing or damaged"):
        read(log)


def test_a_newer_format_is_refused(tmp_path):
    append(tmp_path / "log", msgspec.structs.replace(START, format=e.FORMAT + 1))
    with pytest.raises(LogError, match="Upgrade"):
        read(tmp_path / "log")


def test_damage_and_gaps_are_named(log):
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines).replace(b"true", b"fals"))
    with pytest.raises(LogError, match=r"session.jsonl: record 2 is damaged"):
        read(log)
    log.write_bytes(b"".join(lines[:2] + lines[3:]))
    with pytest.raises(LogError, match="record 3 is missing"):
        read(log)


@pytest.mark.parametrize(
    "body",
    [b"not json", b'{"type":"noticed","text":"x"', b'{"seq":5,"time":"noon","type":"noticed","text":"x"'],
    ids=["not json", "no number", "bad time"],
)
def test_a_malformed_record_with_a_good_checksum_is_named(log, body):
    with log.open("ab") as file:
        file.write(b'%s,"crc":"%08x"}\n' % (body, zlib.crc32(body)))
    with pytest.raises(LogError, match=r"session.jsonl: record 5 is not understood"):
        read(log)


async def test_waiters_share_syncs_and_each_is_covered(tmp_path, monkeypatch):
    path = tmp_path / "log"
    writer, synced_sizes = Writer(reader(path)), []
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
    writer = Writer(reader(tmp_path / "log"))
    with pytest.raises(LogError, match="No space left"):
        writer.append(START)
    with pytest.raises(LogError):
        await writer.sync()


def test_the_fold_refuses_a_move_that_is_not_in_the_table():
    session = begin(Entry(1, 0, START))
    for event in [*EVENTS[1:], e.AttemptMoved(1, State.FAILED, "why")]:
        apply(session, Entry(2, 1, event))
    assert session.tasks["a"].state is State.FAILED
    assert session.tasks["a"].reason == "why"
    with pytest.raises(IllegalTransition, match="from failed to merged"):
        apply(session, Entry(3, 2, e.AttemptMoved(1, State.MERGED)))
