"""Finding the first bad merge in a stack."""

from collections.abc import Awaitable, Callable


async def passing_prefix(length: int, passes: Callable[[int], Awaitable[bool]]) -> int:
    """Return a number `n` such that the first `n` merges pass and the first `n + 1` do not.

    `passes(n)` checks the first `n` merges. It is never asked about the two ends: the empty stack is taken to pass,
    and the whole stack to fail.
    """
    good = 0
    bad = length
    while bad - good > 1:
        middle = (good + bad) // 2
        if await passes(middle):
            good = middle
        else:
            bad = middle
    return good
