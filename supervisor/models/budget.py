"""The shares of the limits that calls in flight have reserved."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from ramet.supervisor.log.events import TokensUsed
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.gauges import Share, require_budget, spending_gauges


class Budget:
    """The shares of the session's budgets that calls in flight have reserved.

    A call waits while those in flight may leave no room for its worst case. Alone, it needs only some room.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._reserved = Share()
        self._queue = trio.StrictFIFOLock()
        self._settled = trio.Event()

    @asynccontextmanager
    async def reserve(self, task: Task, worst: TokensUsed) -> AsyncIterator[None]:
        """Hold a share for one call during the block. The call's real usage must be logged before the block ends."""
        async with self._queue:
            require_budget(self._session, task)
            while self._reserved.calls and not self._fits(self._share(worst)):
                await self._settled.wait()
                require_budget(self._session, task)
            share = self._share(worst)
            self._hold(share, sign=1)
        try:
            yield
        finally:
            self._hold(share, sign=-1)
            self._settled.set()
            self._settled = trio.Event()

    def _share(self, worst: TokensUsed) -> Share:
        """Return the share for a call. It is never less than the average so far, in case the estimates are off."""
        session = self._session
        calls = max(session.calls, 1)
        cost = worst.usage.cost_usd or worst.assumed_usd
        return Share(
            tokens=max(worst.usage.tokens, session.usage.tokens / calls), cost=max(cost, session.spend / calls), calls=1
        )

    def _fits(self, share: Share) -> bool:
        for gauge, reserved, wanted in zip(spending_gauges(self._session), self._reserved, share, strict=True):
            if gauge.most is not None and gauge.used + reserved + wanted > gauge.most:
                return False
        return True

    def _hold(self, share: Share, sign: int) -> None:
        self._reserved = Share(*(held + sign * own for held, own in zip(self._reserved, share, strict=True)))
