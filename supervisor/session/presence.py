"""Whether a person is watching or a program is driving, and what follows when they go."""

import os
import signal
from collections.abc import Callable

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.scheduling.scheduler import Scheduler

_GONE_SECONDS = 5
_FORGOTTEN_SECONDS = 3600


class Presence:
    def __init__(self, scheduler: Scheduler, interrupt: Callable[[int], None]) -> None:
        self._scheduler = scheduler
        self._interrupt = interrupt
        self._journal = scheduler.services.journal
        self._approval_queue = scheduler.services.approval_queue
        self._seen = trio.current_time()

    def seen(self) -> None:
        self._seen, self._approval_queue.attended = trio.current_time(), True

    def close(self) -> None:
        """As Ctrl-C does, if anything is still at work."""
        self._let_go()
        if not self._scheduler.quiet or self._journal.state.waiting_approvals:
            self._interrupt(signal.SIGINT)

    async def follow_client(self, lifeline: int | None) -> None:
        """A dot means that no more tasks will come. If the client goes with work unfinished, that acts as SIGHUP."""
        if lifeline is None:
            return
        async with trio.lowlevel.FdStream(os.dup(lifeline)) as client:
            gone = False
            while not gone:
                gone = set(await client.receive_some()) != {ord(".")}
                self._let_go()
        if self._journal.state.unfinished:
            self._interrupt(signal.SIGHUP)

    def _let_go(self) -> None:
        self._scheduler.held_open = False
        self._journal.wake(None)

    async def watch(self) -> None:
        busy = trio.current_time()
        while True:
            await trio.sleep(1)
            now, state = trio.current_time(), self._journal.state
            if self._approval_queue.attended and now - self._seen > _GONE_SECONDS:
                self._approval_queue.attended = False
                if not state.interactive and not state.settings.wait_for_approval:
                    for approval in [one for one in state.waiting_approvals if not one.asked.plan]:
                        self._journal.append(e.ApprovalDecided(approval.number, False, "headless run"))
            busy = now if not state.interactive or not self._scheduler.quiet else busy
            if now - max(busy, self._seen) > _FORGOTTEN_SECONDS:
                self.close()
