"""Carrying out one agent's tool calls. Every call passes through here, whichever tool and kind of agent it is.

A call is looked up among the tools that the agent was offered, and anything else is refused. The hooks and the tool's
approval then decide on it. It is logged before its handler runs, and the hooks see its result. How each step treats
a tool is in that tool's entry, so nothing here names one.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import msgspec
import trio
from trio.to_thread import run_sync

from ramet.supervisor.agents import role_limits
from ramet.supervisor.agents.tools import habits
from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import (
    ApprovalRequest,
    Repeat,
    RepeatUnlessDone,
    Result,
    RunsIn,
    Tool,
    Writes,
    read_call,
)
from ramet.supervisor.agents.tools.mcp import server_tool
from ramet.supervisor.agents.tools.showing import with_server_images
from ramet.supervisor.agents.tools.table import all_tools
from ramet.supervisor.approvals.judge import Verdict, judge_name
from ramet.supervisor.approvals.queue import ApprovalQueue
from ramet.supervisor.errors import Denied
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.extensions.servers import Servers
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.text import encodable, listing, one_line

INTERRUPTED = "Not run: a message interrupted you. Read it first."
_UNKNOWN_OUTCOME = (
    "This command was interrupted, and its outcome is unknown: it may have done none, part or all of its work. It was "
    "not run again. Look at the files before you repeat it."
)
_BEFORE_VETO = (
    "That is the user's hook. Do as it says, and do not try to get round it. If you must go on without this call, say "
    "so in your report."
)
_AFTER_VETO = "That is the user's hook. Mend what it names, if anything, and do not repeat the call to see its result."


class Toolbox:
    """The tools of one agent."""

    def __init__(
        self,
        context: ToolContext,
        *,
        hooks: Hooks,
        approvals: ApprovalQueue,
        servers: Servers,
        command_slots: trio.CapacityLimiter,
    ) -> None:
        self._context = context
        self._run = context.run
        self._hooks = hooks
        self._approvals = approvals
        self._servers = servers
        self._command_slots = command_slots
        self._tools: dict[str, Tool[Any]] = {}
        self._served: set[str] = set()  # the names of the MCP servers' tools
        self._shown: set[str] = set()
        self._has_sandbox_tools = False

    @property
    def names(self) -> list[str]:
        """The names of the tools that the agent is offered."""
        return list(self._tools)

    async def load(self, *, sandbox_tools: bool, is_under_way: bool = False) -> tuple[t.ToolSchema, ...]:
        """Choose the agent's tools, and return their schemas. An external agent has `sandbox_tools` of its own.

        The choice is the same for siblings, and for each attempt of a task. What an attempt may not do is refused
        when it is tried. A conversation that `is_under_way` goes on without the MCP servers that do not start.
        """
        self._has_sandbox_tools = sandbox_tools
        tools = list(all_tools())
        # A server's tool may change anything, so an observer gets none.
        if not self._run.attempt.task.observer:
            served = await self._servers.tools(all_or_fail=not is_under_way)
            self._served = set(served)
            tools += [server_tool(tool) for tool in served.values()]
        self._tools = {tool.arguments.name: tool for tool in tools if self._offers(tool, sandbox_tools)}
        return tuple(tool.arguments.schema() for tool in self._tools.values())

    def show(self, schemas: Sequence[t.ToolSchema]) -> None:
        """Note which tools the model is shown, since its conversation may have begun with others."""
        self._shown = {schema.name for schema in schemas}
        journal = self._run.journal
        if unseen := sorted(self._served - self._shown):
            notice = (
                f"An agent that is under way keeps the tools that it began with, so it gets {listing(unseen, 3)} "
                "only once its conversation is compacted. New agents have them."
            )
            if notice not in journal.state.notices:
                journal.append(e.Noticed(notice))

    async def answer(
        self, call: t.ToolCall, *, begun: t.ToolStarted | None = None, refusal: str | None = None
    ) -> t.ToolFinished:
        """Make the call if it may be made, and return the record of its result for the caller to log.

        `begun` is the record of an earlier start that a crash cut short. A `refusal` answers any call that is valid.
        """
        call = habits.as_meant(call, [*self._tools, *self._shown])
        try:
            self._require_usable(call.name)
            arguments = read_call(call, [tool.arguments for tool in self._tools.values()])
            if self._run.attempt.concluded and not begun:
                raise Denied("Not run: you have ended your work. Call nothing more.")
            if refusal:
                raise Denied(refusal)
            result = await self._make(call, self._tools[call.name], arguments, begun)
        except Denied as denial:
            return t.ToolFinished(call.id, str(denial), failed=True)
        veto = await self._ask_hooks_after(call, arguments, result)
        if veto:
            output = f"The call was made, but its result is withheld: {veto}\n{_AFTER_VETO}"
            return t.ToolFinished(call.id, output, failed=True, reported=result.reported)
        if result.is_unbounded:
            result = result._replace(output=await self._context.shortened(result.output))
        if result.server_images:
            result = await with_server_images(self._context, result, can_be_shown=self._has_sandbox_tools)
        return t.ToolFinished(call.id, result.output, result.failed, reported=result.reported, images=result.images)

    def _offers(self, tool: Tool[Any], sandbox_tools: bool) -> bool:
        if tool.runs_in is not RunsIn.SUPERVISOR and not sandbox_tools:
            return False
        if tool.writes is Writes.ALWAYS and self._run.attempt.task.observer:
            return False
        return tool.offered(self._context)

    def _require_usable(self, name: str) -> None:
        """Refuse a tool that the model is shown, but that this attempt cannot use."""
        attempt = self._run.attempt
        tool = self._tools.get(name)
        if tool is None:
            if name in self._shown:
                raise Denied(
                    f"Not run: {name} can no longer be used. Do without it, and say in your report if that leaves "
                    "something undone."
                )
            return
        writes = tool.writes is Writes.ALWAYS
        if attempt.planning and (writes or name in self._served):
            raise Denied(
                f"Not run: {name} can be used once the user has approved your plan. Put this step into the plan, and "
                "end with the plan as your reply."
            )
        if attempt.read_only and writes:
            raise Denied(
                "Not run: your task is read-only. Put what should change into your report. For a scratch file, write "
                "to $TMPDIR with shell."
            )

    async def _make(self, call: t.ToolCall, tool: Tool[Any], arguments: object, begun: t.ToolStarted | None) -> Result:
        if begun and tool.repeat is Repeat.NEVER:
            raise Denied(_UNKNOWN_OUTCOME)
        if tool.runs_in is not RunsIn.SUPERVISOR:
            await self._run.worktree.ensure_entered()
        allowed_by = await self._authorize(call, tool, arguments)
        fingerprint_after = None
        if isinstance(tool.repeat, RepeatUnlessDone):
            fingerprint_now, fingerprint_after = await tool.repeat.preview(self._context, arguments)
            if begun and fingerprint_now and fingerprint_now == begun.outcome:
                return Result(tool.repeat.report(arguments))
        async with AsyncExitStack() as held:
            if tool.runs_in is RunsIn.COMMAND_SLOT:
                await held.enter_async_context(self._command_slot())
            # A message may have come while it waited for approval or for a slot.
            if tool.runs_in is not RunsIn.SUPERVISOR and self._run.inbox.interrupted and not begun:
                raise Denied(INTERRUPTED)
            await self._run.transcript.record(t.ToolStarted(call.id, fingerprint_after, allowed_by))
            result = await tool.handler(self._context, arguments)
            if tool.writes is not Writes.NEVER:
                await self._run.worktree.safeguard()
        return result

    async def _authorize(self, call: t.ToolCall, tool: Tool[Any], arguments: object) -> str | None:
        """Raise Denied unless the role, the hooks and the tool's approval allow the call. Return who approved it."""
        run = self._run
        values = _as_dict(arguments)
        if run.attempt.task.limiting_roles:
            await run_sync(role_limits.require_allowed, run.attempt.task, call.name, values, self.names)
        subject = next(iter(values.values()), None)
        run.activity.step = one_line(f"{call.name}: {subject}" if isinstance(subject, str) else call.name)
        veto = await self._hooks.ask(
            "before_tool", run.call_id, run.attempt.task, attempt=run.attempt.number, tool=call.name, arguments=values
        )
        if veto:
            raise Denied(f"Not run: {veto}\n{_BEFORE_VETO}")
        request = await tool.approval(self._context, arguments) if tool.approval else None
        request = request or self._rule_against(call)
        if request is None:
            return None
        return await self._approvals.clear(
            run.attempt, run.call_id, request.line, request.findings, run.wait_for_answer, request.access
        )

    def _rule_against(self, call: t.ToolCall) -> ApprovalRequest | None:
        """Return a request if an `ask` or `deny` rule names a tool that would otherwise need no approval."""
        finding = judge_name(call.name, self._context.command_policy, danger=None)
        if finding.by != "rule" or finding.verdict is Verdict.ALLOW:
            return None
        return ApprovalRequest(f"{call.name} {encodable(call.arguments)}", [finding])

    async def _ask_hooks_after(self, call: t.ToolCall, arguments: object, result: Result) -> str | None:
        run = self._run
        return await self._hooks.ask(
            "after_tool",
            run.call_id,
            run.attempt.task,
            attempt=run.attempt.number,
            tool=call.name,
            arguments=_as_dict(arguments),
            output=result.output,
            failed=result.failed,
        )

    @asynccontextmanager
    async def _command_slot(self) -> AsyncIterator[None]:
        """Hold one of the slots for a shell command, unless a message interrupts the wait. The wait is not timed."""
        activity = self._run.activity
        step = activity.step
        acquired = False

        async def acquire(waiting: trio.CancelScope) -> None:
            nonlocal acquired
            await self._command_slots.acquire_on_behalf_of(self)
            acquired = True
            waiting.cancel()

        activity.step = "a place for its command (max_commands)"
        activity.stop_clock()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(acquire, nursery.cancel_scope)
                await self._run.inbox.until_interrupted()
                nursery.cancel_scope.cancel()
            activity.start_clock()
            activity.step = step
            yield
        finally:
            if acquired:
                self._command_slots.release_on_behalf_of(self)


def _as_dict(arguments: object) -> dict[str, object]:
    if isinstance(arguments, msgspec.Struct):
        return msgspec.structs.asdict(arguments)
    assert isinstance(arguments, dict)
    return arguments
