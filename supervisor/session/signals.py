"""The signals that stop a supervisor."""

import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import trio

from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Stopped

T = TypeVar("T")


@contextmanager
def receiving_signals() -> Iterator[AsyncIterator[int]]:
    """Receive the signals that stop a session. Only the main thread is sent any."""
    if threading.current_thread() is not threading.main_thread():
        sender, nothing = trio.open_memory_channel[int](0)
        with sender:
            yield nothing
        return
    heeded = [signal.SIGINT, signal.SIGTERM]
    # If it is being ignored, as under nohup, it stays ignored.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        heeded.append(signal.SIGHUP)
    with trio.open_signal_receiver(*heeded) as signals:
        yield signals


async def stopped_by_signals(work: Callable[[], Awaitable[T]]) -> T:
    """Return the result of `work`. A signal cancels it, and `Stopped` is raised once it has cleaned up."""
    scope = trio.CancelScope()
    received: list[int] = []

    async def heed(signals: AsyncIterator[int]) -> None:
        async for number in signals:
            received.append(number)
            scope.cancel()

    with receiving_signals() as signals:
        async with background(heed, signals):
            with scope:
                return await work()
    raise Stopped(f"Interrupted by {signal.Signals(received[0]).name}.", 128 + received[0])
