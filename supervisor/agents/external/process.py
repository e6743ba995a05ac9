"""An agent's process in its sandbox, as a source of reports."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from ramet.ipc import messages as m
from ramet.supervisor.agents.external.protocol import AgentProtocol, Report
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.models.wire import json_object
from ramet.supervisor.text import size, tail
from ramet.supervisor.worktrees.workspace import Worker

_MAX_LINE = 64 << 20
_WORKER_SECONDS = 120


class Process:
    def __init__(self, worker: Worker, protocol: AgentProtocol, max_output: int) -> None:
        self.protocol = protocol
        self.exit: str | None = None  # how it ended, once all that it printed has been heard
        self.has_spoken = False
        self._worker = worker
        self._room = self._max_output = max_output
        self._line: list[str] = []
        self._line_length = 0
        self._stray = ""

    async def start(self, request: m.StartProgram) -> None:
        await self._worker.ask(request, m.Done, within=_WORKER_SECONDS)

    async def listen(self, until: Callable[[], Awaitable[object]]) -> list[Report]:
        """Returns when it has printed something or ended, or when `until` does."""

        async def interrupt() -> None:
            await until()
            await self._worker.tell(m.Interrupt())

        request = m.Talk("".join(self.protocol.outbox), close=not self.protocol.lasting)
        self.protocol.outbox.clear()
        async with background(interrupt):
            heard = await self._worker.ask(request, m.Heard)
        if heard.code is not None:
            self.exit = f"it exited with code {heard.code}: {tail(heard.errors or self._stray, 8)}".removesuffix(": ")
        self._room -= len(heard.text)
        self._line_length = len(heard.text) + (0 if "\n" in heard.text else self._line_length)
        if self._room < 0:
            raise TaskFailure(f"it printed over {size(self._max_output)}. The setting max_output allows more.")
        if self._line_length > _MAX_LINE:
            raise TaskFailure(f"it printed a line of over {size(_MAX_LINE)}")
        self._line.append(heard.text)
        if "\n" not in heard.text:
            return []
        *lines, rest = "".join(self._line).split("\n")
        self._line = [rest]
        return [report for line in lines for report in self._read(line)]

    async def stop(self, patience: float) -> None:
        await self._worker.ask(m.StopProgram(patience), m.Done, within=_WORKER_SECONDS)

    def _read(self, line: str) -> list[Report]:
        """These programs change by the week, so a line that is not understood is passed over."""
        reports: list[Report] = []
        if message := json_object(line):
            self.has_spoken = True
            with suppress(LookupError, TypeError, AttributeError, ValueError):
                reports.extend(self.protocol.hear(message))
        elif line.strip():
            self._stray = f"{self._stray}{line}\n"[-2000:]
        return reports
