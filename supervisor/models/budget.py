"""The limits on tokens, dollars, calls and time, and the shares of them that calls in flight have reserved."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import trio

from ramet.supervisor.errors import TaskFailure, Unavailable
from ramet.supervisor.log.events import TokensUsed
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import dollars, span

# Past this part of a budget, the rest is kept for the tasks that have begun.
_NEARLY = 0.9


class Share(NamedTuple):
    tokens: float = 0
    cost: float = 0
    calls: float = 0


class Gauge(NamedTuple):
    setting: str
    used: float
    most: float | None
    show: Callable[[float], str]

    @property
    def flag(self) -> str:
        return f"--{self.setting.replace('_', '-')}"

    @property
    def low(self) -> bool:
        return self.most is not None and self.used >= self.most * _NEARLY

    def advice(self) -> str:
        return f"`ramet resume {self.flag} N` raises it."


def gauges(session: Session) -> list[Gauge]:
    """The first three are in the order of a share's fields."""
    settings = session.settings
    return [
        Gauge("max_tokens", session.usage.tokens, settings.max_tokens, _tokens),
        Gauge("max_cost", session.spend, settings.max_cost, dollars),
        Gauge("max_calls", session.calls, settings.max_calls, lambda number: f"{number:,} model calls"),
        Gauge(
            "max_time",
            session.worked + (time.time() - session.updated) * bool(session.running),
            settings.max_time,
            span,
        ),
    ]


def shortfall(session: Session, task: Task | None = None) -> str | None:
    """Why no further call may be made: by anyone, or by `task`."""
    for who, gauge in _bounds(session, task):
        if gauge.most is not None and gauge.used >= gauge.most:
            return f"{who} has used {gauge.show(gauge.used)}, all of its budget. {gauge.advice()}"
    return None


def near_the_limit(session: Session, task: Task) -> str | None:
    """Why `task` may not begin. A command spends nothing but time."""
    for gauge in gauges(session)[3 if task.spec.command else 0 :]:
        if gauge.most and gauge.low:
            used = f"{gauge.show(gauge.used)} of {gauge.show(gauge.most)}"
            return f"the session has used {used}, so no new task starts. {gauge.advice()}"
    return None


def require_budget(session: Session, task: Task | None = None) -> None:
    if reason := shortfall(session, task):
        raise Unavailable(reason, lambda: not shortfall(session, task))


def require_steps(session: Session, taken: int) -> None:
    if taken >= (limit := session.settings.max_steps):
        raise TaskFailure(f"it did not finish in {limit} model calls. The setting max_steps allows more.")


def _bounds(session: Session, task: Task | None) -> Iterator[tuple[str, Gauge]]:
    yield from (("the session", gauge) for gauge in gauges(session))
    # A lead and an observer serve the whole session, and are held to its budget alone.
    if task and not task.lead and not task.observer:
        spend = sum(attempt.spend for attempt in task.attempts)
        yield "it", Gauge("max_task_tokens", task.usage.tokens, session.settings.max_task_tokens, _tokens)
        yield "it", Gauge("max_task_cost", spend, session.settings.max_task_cost, dollars)


def _tokens(number: float) -> str:
    return f"{number:,} tokens"


class Budget:
    """A call waits while those in flight may leave no room for its worst case. Alone, it needs only some room."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._reserved = Share()
        self._queue = trio.StrictFIFOLock()
        self._settled = trio.Event()

    @asynccontextmanager
    async def reserve(self, task: Task, worst: TokensUsed) -> AsyncIterator[None]:
        """The call's real usage must be in the log before the block ends."""
        async with self._queue:
            require_budget(self._session, task)
            while self._reserved.calls and not self._fits(self._share(worst)):
                await self._settled.wait()
                require_budget(self._session, task)
            self._hold(share := self._share(worst), 1)
        try:
            yield
        finally:
            self._hold(share, -1)
            self._settled.set()
            self._settled = trio.Event()

    def _share(self, worst: TokensUsed) -> Share:
        """Never less than the average so far, in case the estimates are off."""
        session, calls = self._session, max(self._session.calls, 1)
        cost = worst.usage.cost_usd or worst.assumed_usd
        return Share(max(worst.usage.tokens, session.usage.tokens / calls), max(cost, session.spend / calls), 1)

    def _fits(self, share: Share) -> bool:
        parts = zip(gauges(self._session), self._reserved, share, strict=False)
        return all(gauge.most is None or gauge.used + held + own <= gauge.most for gauge, held, own in parts)

    def _hold(self, share: Share, sign: int) -> None:
        self._reserved = Share(*(held + sign * own for held, own in zip(self._reserved, share, strict=True)))
