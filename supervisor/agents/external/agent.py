"""Another vendor's agent at work. It takes turns: each is a prompt, its own tool calls, and a reply."""

import json
import re

import trio
from msgspec.structs import replace

from ramet.supervisor.agents import prompt
from ramet.supervisor.agents.agent import Agent, Equipment
from ramet.supervisor.agents.external import protocol as d
from ramet.supervisor.agents.external.adapter import TOOL_SECONDS
from ramet.supervisor.agents.external.process import Process
from ramet.supervisor.agents.external.resolution import ResolvedAgent
from ramet.supervisor.agents.external.sandbox_setup import AgentSandboxSetup
from ramet.supervisor.agents.external.tool_calls import PendingCall, ToolCallQueue
from ramet.supervisor.agents.subagents import Patience
from ramet.supervisor.errors import TaskFailure, Unavailable
from ramet.supervisor.extensions import SERVER
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.models.budget import Budget, require_budget
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import clipped, encodable, one_line

_FIRST_WORD_SECONDS = 180
_CANCEL_SECONDS = 5
_PATIENCE = 5
_MAX_OUTPUT = 1 << 30
_LIMITED = re.compile(
    r"(?i)usage.limit|(hit|reached) your .{0,30}limit|limit (reached|exceeded)"
    r"|rate.?limit|quota|exhausted|out of (extra usage|credits)"
)
_LOGGED_OUT = re.compile(r"(?i)\b401\b|unauthori[sz]ed|authenticat|expired|/login|(log|sign) in again")
_UNREACHABLE = re.compile(
    r"(?i)unable to connect|cannot connect|connection (error|failed)|error sending request"
    r"|fetch failed|stream disconnected|(status|error|http):? 5\d\d\b|overloaded"
)
_STOPPED = (
    "You were stopped in the middle of your work. A command that was running may have done none, "
    "part or all of its job, so look at the files, then go on."
)


class ExternalAgent(Agent):
    def __init__(
        self, run: Run, equipment: Equipment, resolved: ResolvedAgent, models: Gateway, budget: Budget
    ) -> None:
        super().__init__(run, equipment)
        self._name = resolved.name
        self._reads_results = resolved.adapter.reads_results
        self._thread = self._conversation.thread
        self._trouble: TaskFailure | None = None
        self._process: Process | None = None
        self._own_calls: set[str] = set()
        self._tool_calls = ToolCallQueue(self._wake)
        self._sandbox = AgentSandboxSetup(
            run, self._resources, resolved, self._tool_calls, self._give_up, models, budget
        )
        self.extra_access = self._sandbox.extra_access
        self._crashes = 0

    async def work(self) -> str:
        self._process = None  # it died with the worker, if this is a restart
        self._tool_calls.schemas = await self._toolbox.load(sandbox_tools=False)
        self._transcript.append(self._sandbox.announcement)
        if not self._conversation.turns:
            self._transcript.append(await self._first_message())
            self._notify(prompt.for_external_agent(self._resources, self._task, may_spawn=self._subagents.may_spawn))
        elif self._thread.in_turn:
            self._notify("\n".join([_STOPPED, *self._subagents.headlines()]))
        while True:
            await self._rest_if_halted()
            self._read_brief()
            self._read_inbox()
            if self._thread.untold:
                self._tell_of_worktree()
                await self._take_turn()
            elif news := await self._subagents.before_finishing():
                self._transcript.append(news)
            elif self._process:
                await self._stop(_PATIENCE)
            elif not self._run.inbox.unread:
                return self._thread.reply

    async def _take_turn(self) -> None:
        require_budget(self._run.journal.state, self._task)
        self._run.activity.step = f"{self._name} to start"
        text = "\n\n".join(self._thread.untold if self._thread.id else prompt.recap(self._conversation))
        await self._transcript.record(t.TurnStarted())
        resuming = self._process is None and self._thread.id is not None
        process = self._process = self._process or await self._start()
        process.protocol.prompt(encodable(text))
        try:
            ended, opened, reply = await self._follow(process)
        finally:
            self._tool_calls.clear()
        interrupted = self._run.inbox.interrupted
        if not (ended and (interrupted or not ended.error) and opened and process.protocol.lasting):
            await self._stop(_PATIENCE if ended else 0)
        if ended and ended.usage and not self._sandbox.proxy:
            self._run.journal.append(e.TokensUsed(self._run.attempt.number, ended.usage))
        if self._trouble:
            raise self._trouble
        if ended and not ended.error and not interrupted:
            self._transcript.append(t.TurnEnded(reply))
        elif interrupted:
            self._transcript.append(t.ModelFailed("interrupted by a message", interrupted=True))
        elif resuming and not opened:
            self._transcript.append(t.ThreadOpened(None))
        elif ended or not opened or self._crashes >= self._settings.restarts:
            raise self._failure((ended and ended.error) or process.exit or "it said nothing")
        else:
            self._crashes += 1
            self._transcript.append(t.ModelFailed(process.exit or ""))
            self._notify(_STOPPED)

    async def _start(self) -> Process:
        protocol, request = self._sandbox.invocation(self._thread.id)
        process = Process(self._run.worktree.sandbox.worker, protocol, self._settings.max_output or _MAX_OUTPUT)
        await process.start(request)
        return process

    async def _follow(self, process: Process) -> tuple[d.Ended | None, bool, str]:
        """How the turn ended if it did, whether the agent has its conversation open, and its last words."""
        opened, reply, cancelled = process.has_spoken, "", False
        deadline = trio.current_time() + _FIRST_WORD_SECONDS

        def wanted() -> object:
            return self._trouble or self._tool_calls.pending or (self._run.inbox.interrupted and not cancelled)

        async def until_wanted() -> None:
            with trio.move_on_at(deadline):
                await self._run.journal.until(wanted, self._task)

        while not (process.exit or self._trouble or trio.current_time() >= deadline):
            if self._run.inbox.interrupted and not cancelled:
                if not process.protocol.cancel():
                    break
                cancelled, deadline = True, trio.current_time() + _CANCEL_SECONDS
            for report in await process.listen(until_wanted):
                if isinstance(report, d.Ended):
                    return report, opened, reply
                opened |= isinstance(report, d.Opened)
                reply = report.text if isinstance(report, d.Said) else reply
                self._log(report)
            if opened and not cancelled:
                deadline = float("inf")
            if self._tool_calls.pending:
                await self._serve(self._tool_calls.pending.popleft())
        return None, opened, reply

    def _log(self, report: d.Report) -> None:
        append, step = self._transcript.append, self._name
        match report:
            case d.Opened(thread) if thread != self._thread.id and re.fullmatch(r"\w[^\0\n]{0,200}", str(thread)):
                append(t.ThreadOpened(str(thread)))
            case d.Said(text):
                append(t.ModelReplied(clipped(str(text)), (), "end", e.Usage()))
            case d.Called() if self._is_ours(f"{report.name} {report.id}"):
                self._own_calls.add(report.id)  # `_serve` logs what really happens
            case d.Called():
                call = t.ToolCall(
                    one_line(str(report.id)), one_line(str(report.name)), clipped(json.dumps(report.arguments))
                )
                append(t.ModelReplied("", (call,), "end", e.Usage()))
                append(t.ToolStarted(call.id))
                subject = next(iter(report.arguments.values()), "") if isinstance(report.arguments, dict) else ""
                step = one_line(f"{call.name}: {subject}")
            case d.Returned() if report.id not in self._own_calls:
                output = clipped(str(report.output))
                append(t.ToolFinished(one_line(str(report.id)), output, report.failed))
                self._run.worktree.log_denials(output if report.failed else "")
        self._run.activity.step = step

    def _is_ours(self, label: str) -> bool:
        """Each agent has its own way of joining a server's name to a tool's."""
        return SERVER in label and any(schema.name in label for schema in self._tool_calls.schemas)

    async def _serve(self, pending: PendingCall) -> None:
        """A message that has arrived goes with the result, since that is the first chance to pass it on."""
        self._transcript.append(t.ModelReplied("", (pending.call,), "end", e.Usage()))
        try:
            self._subagents.patience = Patience(TOOL_SECONDS - 60, lambda: pending.abandoned or bool(self._trouble))
            result = await self._toolbox.answer(pending.call)
            # What it never got to hear, it must be told again.
            result = replace(result, reported=()) if pending.abandoned else result
            self._transcript.append(result)
            news = (
                [] if pending.abandoned or self._run.inbox.interrupted else self._read_inbox(told=self._reads_results)
            )
            pending.answer = "\n\n".join([result.output, *news]), result.failed
        finally:
            self._subagents.patience = Patience()
            pending.done.set()
            self._run.activity.step = self._name

    async def _stop(self, patience: float) -> None:
        if process := self._process:
            self._process = None
            await process.stop(patience)

    def _failure(self, error: str) -> TaskFailure:
        proxy, error = self._sandbox.proxy, clipped(str(error), 1000)
        if proxy and proxy.last_error and proxy.last_error.transient:
            return Unavailable(f"its model is not available: {proxy.last_error}")
        if not proxy and _LOGGED_OUT.search(error) and not _LIMITED.search(error):
            return Unavailable(f"{self._name} is logged out. To log in, {self._sandbox.sign_in}. It said: {error}")
        if _LIMITED.search(error) or _UNREACHABLE.search(error):
            return Unavailable(f"{self._name} cannot go on for now: {error}")
        return TaskFailure(f"{self._name} failed: {error}")

    def _give_up(self, trouble: TaskFailure) -> None:
        self._trouble = self._trouble or trouble
        self._wake()

    def _wake(self) -> None:
        self._run.journal.wake(self._task)
