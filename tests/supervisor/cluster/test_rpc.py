"""Calls between a supervisor and a node's host, over a stream in memory."""

import pytest
import trio
import trio.testing

from ramet.supervisor.cluster.host import Host
from ramet.supervisor.cluster.rpc import Peer
from ramet.supervisor.errors import RametError, TaskFailure
from ramet.supervisor.worktrees.channel import NodeLost


async def handle(name, args, notify):
    if name == "echo":
        notify("working")
        return args
    raise KeyError(name)


@pytest.fixture
async def connection(nursery):
    """Give the calling end, and the stream of the end that answers."""
    ours, theirs = trio.testing.memory_stream_pair()
    caller = Peer(ours, "far", handle)
    nursery.start_soon(caller.run)
    return caller, theirs


async def test_a_large_answer_arrives_whole_and_after_its_notes(connection, nursery):
    caller, theirs = connection
    nursery.start_soon(Peer(theirs, "near", handle).run)
    large = bytes(range(256)) * 20_000
    notes = []
    assert await caller.call("echo", large, on_note=notes.append) == (large,)
    assert notes == ["working"]


async def test_an_unexpected_error_fails_only_the_task_that_called(connection, nursery):
    caller, theirs = connection
    nursery.start_soon(Peer(theirs, "near", handle).run)
    with pytest.raises(TaskFailure, match="KeyError: 'other'"):
        await caller.call("other")
    assert await caller.call("echo", 1) == (1,)


async def test_a_stream_that_ends_within_a_message_loses_the_node(connection):
    caller, theirs = connection
    await theirs.send_all((100).to_bytes(8) + b"part")
    await theirs.send_eof()
    for _ in range(2):
        with pytest.raises(NodeLost, match="the node far was lost"):
            await caller.call("echo")


async def test_a_node_with_another_version_says_so_before_it_reads_the_description(connection, nursery):
    caller, theirs = connection
    nursery.start_soon(Host(theirs).serve)
    with pytest.raises(RametError, match=r"it has Ramet .+, and not 99\.0"):
        await caller.call("probe", "99.0", b"classes of another version")
