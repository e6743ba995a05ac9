"""Outlasting a short shortage, in a step that cannot be given up and begun again later."""

from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import trio

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.log.records import LogError

T = TypeVar("T")
A = TypeVarTuple("A")

_PAUSES_SECONDS = (0.05, 0.2, 0.75, 2, 4)


async def patiently(step: Callable[[*A], Awaitable[T]], *args: *A) -> T:
    """Take `step`, and again after each shortage for 7 seconds. It must be safe to repeat after it has failed."""
    for pause in _PAUSES_SECONDS:
        try:
            return await step(*args)
        except LogError:
            raise  # after one failed write, a log takes no more
        except Exception as error:
            if not is_shortage(error):
                raise
        await trio.sleep(pause)
    return await step(*args)
