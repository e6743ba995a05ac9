import pytest
import trio

from ramet.supervisor.concurrency import background, first_error


async def test_the_helper_runs_during_the_block_and_has_ended_after_it():
    started = trio.Event()
    ended = trio.Event()

    async def helper(event):
        try:
            event.set()
            await trio.sleep_forever()
        finally:
            ended.set()

    async with background(helper, started):
        await started.wait()
        assert not ended.is_set()
    assert ended.is_set()


async def test_an_error_of_the_helper_ends_the_block_and_is_raised_as_itself():
    async def helper():
        raise KeyError("helper")

    with pytest.raises(KeyError, match="helper"):
        async with background(helper):
            await trio.sleep_forever()


async def test_an_error_of_the_block_is_raised_as_itself():
    with pytest.raises(KeyError, match="block"):
        async with background(trio.sleep_forever):
            raise KeyError("block")


def test_a_real_error_comes_before_an_interruption_at_any_depth():
    real = ValueError()
    assert first_error(BaseExceptionGroup("outer", [KeyboardInterrupt(), ExceptionGroup("inner", [real])])) is real
