"""Outlasting a short shortage, in a step that cannot be given up and begun again later."""

from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar, TypeVarTuple

import trio

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.log.records import LogError

T = TypeVar("T")
A = TypeVarTuple("A")

_PAUSES_SECONDS = (0.05, 0.2, 0.75, 2, 4)
_pauses_left = ContextVar[Iterator[float]]("pauses_left")


async def patiently(step: Callable[[*A], Awaitable[T]], *args: *A) -> T:
    """Take `step`, and again after each shortage for 7 seconds. It must be safe to repeat after it has failed.

    Calls inside `step` share those seconds, or the waits would multiply.
    """
    pauses = _pauses_left.get(iter(_PAUSES_SECONDS))
    token = _pauses_left.set(pauses)
    try:
        while True:
            try:
                return await step(*args)
            except LogError:
                raise  # after one failed write, a log takes no more
            except Exception as error:
                pause = next(pauses, None) if is_shortage(error) else None
                if pause is None:
                    raise
            await trio.sleep(pause)
    finally:
        _pauses_left.reset(token)
