"""Running a Trio task in the background for the length of a block."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVarTuple

import trio

A = TypeVarTuple("A")


@asynccontextmanager
async def background(helper: Callable[[*A], Awaitable[object]], *args: *A) -> AsyncIterator[None]:
    """Run `helper` until the block ends. An error in either is raised as itself, not inside a group."""
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(helper, *args)
            try:
                yield
            finally:
                nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        error = first_error(group)
    else:
        return
    # Outside the handler, the error does not get the group as its context.
    raise error


def first_error(error: BaseException) -> BaseException:
    """Return the first error inside any groups. A real error comes before a cancellation."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(Exception) or error).exceptions[0]
    return error
