"""Which failures are worth waiting out."""

import errno

import pytest
import trio
import trio.testing

from ramet.supervisor.log.records import LogError
from ramet.supervisor.worktrees.patience import patiently

FULL = OSError(errno.ENOSPC, "No space left on device")


def run(step):
    return trio.run(patiently, step, clock=trio.testing.MockClock(autojump_threshold=0))


def test_a_step_is_taken_again_after_a_shortage():
    faults = [FULL, FULL]

    async def step():
        if faults:
            raise faults.pop()
        return "done"

    assert run(step) == "done"


def test_a_log_that_met_a_full_disk_is_not_waited_for():
    tries = []

    async def step():
        tries.append(None)
        raise LogError("Cannot write the log.") from FULL

    with pytest.raises(LogError):
        run(step)
    assert len(tries) == 1


def test_nested_steps_share_one_allowance():
    async def inner():
        raise FULL

    async def waited():
        began = trio.current_time()
        with pytest.raises(OSError, match="No space"):
            await patiently(patiently, inner)
        return trio.current_time() - began

    async def twice():
        return [await waited(), await waited()]

    assert trio.run(twice, clock=trio.testing.MockClock(autojump_threshold=0)) == pytest.approx([7, 7])
