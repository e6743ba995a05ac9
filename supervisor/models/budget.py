"""The shares of the limits that calls in flight have reserved."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property

import trio

from ramet.supervisor.log.events import TokensUsed
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.gauges import Share, require_budget, spending_gauges


class _Reservation:
    """One call's hold on the budgets. It is priced only when it meets another, since the price list is slow to load."""

    def __init__(self, session: Session, worst_case: Callable[[], TokensUsed]) -> None:
        self._session = session
        self._worst_case = worst_case

    @cached_property
    def share(self) -> Share:
        """The call's share. It is never less than the average so far, in case the estimates are off."""
        session = self._session
        worst = self._worst_case()
        calls = max(session.calls, 1)
        cost = worst.usage.cost_usd or worst.assumed_usd
        return Share(
            tokens=max(worst.usage.tokens, session.usage.tokens / calls), cost=max(cost, session.spend / calls), calls=1
        )


class Budget:
    """The shares of the session's budgets that calls in flight have reserved.

    A call waits while those in flight may leave no room for its worst case. Alone, it needs only some room.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._in_flight: set[_Reservation] = set()
        self._queue = trio.StrictFIFOLock()
        self._settled = trio.Event()

    @asynccontextmanager
    async def reserve(self, task: Task, worst_case: Callable[[], TokensUsed]) -> AsyncIterator[None]:
        """Hold a share for one call during the block. The call's real usage must be logged before the block ends."""
        reservation = _Reservation(self._session, worst_case)
        async with self._queue:
            require_budget(self._session, task)
            while self._in_flight and not self._fits(reservation):
                await self._settled.wait()
                require_budget(self._session, task)
                reservation = _Reservation(self._session, worst_case)  # since the average has changed
            self._in_flight.add(reservation)
        try:
            yield
        finally:
            self._in_flight.remove(reservation)
            self._settled.set()
            self._settled = trio.Event()

    def _fits(self, wanted: _Reservation) -> bool:
        shares = [reservation.share for reservation in (*self._in_flight, wanted)]
        for gauge, *reserved in zip(spending_gauges(self._session), *shares, strict=True):
            if gauge.most is not None and gauge.used + sum(reserved) > gauge.most:
                return False
        return True
