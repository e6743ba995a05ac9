"""Finding the first bad merge in a stack."""

from collections.abc import Awaitable, Callable


async def good_prefix(length: int, passes: Callable[[int], Awaitable[bool]]) -> int:
    """A number `n` such that the first `n` merges pass and the first `n + 1` do not.

    None of the merges is taken to pass, and all `length` of them to fail.
    """
    good, bad = 0, length
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if await passes(middle) else (good, middle)
    return good
