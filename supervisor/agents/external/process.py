"""An agent's process in its sandbox, as a source of reports."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from ramet.ipc import messages as m
from ramet.supervisor.agents.external.protocol import AgentProtocol, Report
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.models.json_text import json_object
from ramet.supervisor.text import size, tail
from ramet.supervisor.worktrees.workspace import Worker

_MAX_LINE = 64 << 20
_WORKER_SECONDS = 120


class Process:
    """The agent's program, which the worker runs. Each line that it prints goes to its protocol."""

    def __init__(self, worker: Worker, protocol: AgentProtocol, max_output: int) -> None:
        self.protocol = protocol
        self.exit: str | None = None  # how it ended, once all that it printed has been heard
        self.has_spoken = False
        self._worker = worker
        self._max_output = max_output
        self._printed = 0
        self._line: list[str] = []  # the pieces of a line that has not ended yet
        self._line_length = 0
        self._stray = ""  # the last of what it printed that was not JSON

    async def start(self, request: m.StartProgram) -> None:
        await self._worker.ask(request, m.Done, within=_WORKER_SECONDS)

    async def listen(self, until: Callable[[], Awaitable[object]]) -> list[Report]:
        """Send the outbox, and return the new reports once it has printed something or ended, or `until` returns."""

        async def interrupt() -> None:
            await until()
            await self._worker.tell(m.Interrupt())

        request = m.ProgramInput("".join(self.protocol.outbox), close=not self.protocol.serves_many_turns)
        self.protocol.outbox.clear()
        async with background(interrupt):
            heard = await self._worker.ask(request, m.ProgramOutput)
        if heard.code is not None:
            self.exit = f"it exited with code {heard.code}: {tail(heard.errors or self._stray, 8)}".removesuffix(": ")
        self._check_size(heard.text)
        return [report for line in self._whole_lines(heard.text) for report in self._read(line)]

    async def stop(self, grace_seconds: float) -> None:
        await self._worker.ask(m.StopProgram(grace_seconds), m.Done, within=_WORKER_SECONDS)

    def _check_size(self, text: str) -> None:
        self._printed += len(text)
        if "\n" in text:
            self._line_length = 0
        self._line_length += len(text)
        if self._printed > self._max_output:
            raise TaskFailure(
                f"it printed over {size(self._max_output)}. The setting max_output allows more.", cause=Cause.LIMIT
            )
        if self._line_length > _MAX_LINE:
            raise TaskFailure(f"it printed a line of over {size(_MAX_LINE)}", cause=Cause.LIMIT)

    def _whole_lines(self, text: str) -> list[str]:
        """Return the lines that `text` completes, and keep the rest."""
        self._line.append(text)
        if "\n" not in text:
            return []
        *lines, rest = "".join(self._line).split("\n")
        self._line = [rest]
        return lines

    def _read(self, line: str) -> list[Report]:
        """Return the line's reports. These programs change by the week, so one that is not understood is skipped."""
        reports: list[Report] = []
        if message := json_object(line):
            self.has_spoken = True
            with suppress(LookupError, TypeError, AttributeError, ValueError):
                reports.extend(self.protocol.hear(message))
        elif line.strip():
            self._stray = f"{self._stray}{line}\n"[-2000:]
        return reports
