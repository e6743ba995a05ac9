"""Running the base's check for those who wait for its build.

It runs when the first child or check asks for the warm layer, and it is cancelled if all of them are. Where the queue
needs a verdict on the base, this run gives that too.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import trio

from ramet.supervisor.errors import Shortage, TaskFailure
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.checks import CheckRequest, Checks
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.cache_setting import command_to_warm
from ramet.supervisor.worktrees.warming import WarmLayer


class BaseBuild:
    """Tries once in each run of a session to make the warm layer. `start_soon` runs a job in the background."""

    def __init__(
        self,
        journal: Journal,
        checks: Checks,
        warm: WarmLayer,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
    ) -> None:
        self._journal = journal
        self._checks = checks
        self._warm = warm
        self._start_soon = start_soon
        self._was_tried = False
        self._waiting = 0
        self._running: trio.CancelScope | None = None
        self._ended = trio.Event()

    def offer(self) -> None:
        """Have workspaces wait for the build from now on. Jobs must be able to start."""
        state = self._journal.state
        command = command_to_warm(state.settings, [task.spec for task in state.tasks.values()])
        if self._warm.has_caches and (command or state.settings.setup):
            self._warm.make_with(command, self._wait)

    async def _wait(self) -> None:
        self._waiting += 1
        try:
            while not self._was_tried:
                if self._running is None:
                    self._running = trio.CancelScope()
                    self._ended = trio.Event()
                    self._start_soon(partial(self._run, self._running))
                await self._ended.wait()
        finally:
            self._waiting -= 1
            if self._running and not self._waiting:
                self._running.cancel()

    async def _run(self, scope: trio.CancelScope) -> None:
        try:
            with scope:
                await self._build()
                self._was_tried = True
        finally:
            self._running = None
            self._ended.set()

    async def _build(self) -> None:
        state = self._journal.state
        request = CheckRequest(self._warm.command, state.start.base)
        try:
            if request.command != state.settings.check or await self._checks.earlier(request):
                request = CheckRequest(request.command or "true", state.start.base, purpose="warm")
            await self._checks.run_now(request)
        except (Shortage, TaskFailure, GitError, OSError) as error:
            if self._journal.failed:
                raise
            reason = one_line(str(error), 300)
            self._journal.append(e.Noticed(f"Builds start cold, since the base's check could not be run: {reason}"))
