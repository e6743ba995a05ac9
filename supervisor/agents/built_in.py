"""The built-in agent's steps. The next one follows from the conversation alone, so it can be taken up from the log."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial

import msgspec
import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.agents import compaction, loop_detection, tools
from ramet.supervisor.agents.agent import Agent
from ramet.supervisor.agents.authorize import ServerCall
from ramet.supervisor.agents.prompt import from_ramet, system_prompt
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Denied, TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.models.budget import require_budget, require_steps
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.gateway import Caller, TooLong
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.sizes import size_of
from ramet.supervisor.models.wire import REVISION
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.choice import Choice
from ramet.supervisor.text import one_line

# How long a worker may take beyond the tool's own timeout.
_GRACE = 120
_INTERRUPTED = "Not run: a message interrupted you. Read it first."
_UNKNOWN_OUTCOME = (
    "This command was interrupted, and its outcome is unknown: it may have done none, part or all of its work. It was "
    "not run again. Look at the files before you repeat it."
)


class BuiltIn(Agent):
    def __init__(self, run: Run, choice: Choice) -> None:
        super().__init__(run)
        self._endpoint = resolve(choice.model, self._settings.base_url, self._settings.models)
        self._pricing = Pricing.of(self._endpoint)
        self._window = 0
        self._may_ask = (
            self._settings.approvals != "never" and not self._settings.no_sandbox and not self._task.observer
        )
        own = tools.READING_TOOLS if run.attempt.read_only else tools.WORKER_TOOLS
        self._tools = (*own, *self._tools, *[tools.RequestAccess] * self._may_ask)

    async def work(self) -> str:
        await self._fetch_tools()
        await self._begin()
        while True:
            while self._conversation.unanswered:
                self._transcript.append(await self._answer(self._conversation.unanswered[0]))
            await self._rest_if_halted()
            if compaction.is_requested(self._run):
                self._transcript.append(compaction.REQUEST)
            if self._conversation.compacting:
                await self._compact()
                continue
            self._read_brief()
            self._read_inbox()
            last = self._conversation.shown[-1]
            if not isinstance(last, t.ModelReplied):
                await self._take_step()
            elif last.stop == "refused":
                raise TaskFailure(f"the model refused: {one_line(last.text, 300)}")
            elif last.stop == "cut_off":
                self._transcript.append(t.UserSaid("Your reply was cut off. Continue, in smaller steps."))
            elif news := await self._subagents.before_finishing():
                self._transcript.append(news)
            elif not self._run.unread:
                return last.text

    async def _begin(self) -> None:
        start, endpoint, schemas = self._conversation.start, self._endpoint, self._schemas()
        await self._run.services.models.client(endpoint)
        self._window = self._window or self._pricing.context
        wanted = (endpoint.api, endpoint.model, endpoint.facts.effort, [schema.name for schema in schemas])
        if start is None or (start.api, start.model, start.effort, [tool.name for tool in start.tools]) != wanted:
            system = await run_sync(
                lambda: system_prompt(self._run.services.workspaces, self._task, may_spawn=self._may_spawn)
            )
            longest = self._settings.max_reply_tokens
            self._transcript.append(
                t.AgentStarted(endpoint.api, endpoint.model, longest, system, schemas, endpoint.facts.effort, REVISION)
            )
        if not self._conversation.turns:
            self._transcript.append(await self._opening())

    async def _take_step(self) -> None:
        conversation = self._conversation
        if isinstance(conversation.shown[-1], t.ToolFinished):
            if (repeats := loop_detection.repeats(conversation.turns)) >= loop_detection.STOP_AT:
                raise TaskFailure(
                    f"it took the same failing step {repeats} times, although it was told: {self._run.step}"
                )
            if repeats == loop_detection.NUDGE_AT:
                self._notify(loop_detection.NUDGE)
        self._tell_of_worktree()
        if compaction.is_due(conversation, self._window, self._settings.max_reply_tokens):
            self._transcript.append(compaction.REQUEST)
            return
        with trio.CancelScope() as call:

            async def abandon() -> None:
                call.cancel()

            async with background(self._on_interrupt, abandon):
                await self._ask_model()
        if call.cancelled_caught and not isinstance(conversation.turns[-1], t.ModelReplied):
            self._transcript.append(t.ModelFailed("interrupted by a message", interrupted=True))

    async def _compact(self) -> None:
        """A model that calls a tool instead is asked once more."""
        replies = compaction.replies_to_request(self._conversation)
        notes = next((reply.text for reply in replies if reply.text.strip() and reply.stop != "refused"), "")
        if notes or len(replies) > 1 or (replies and not replies[0].calls):
            self._shrink(notes)
        else:
            await self._ask_model()

    def _shrink(self, summary: str) -> None:
        self._transcript.append(compaction.compacted(self._run, self._subagents.headlines(), summary, self._window))

    async def _ask_model(self) -> None:
        """If the provider finds the conversation too long, that is compacted without the model's help."""
        run, size = self._run, size_of(self._conversation)
        require_steps(run.journal.state, run.attempt.replies)

        def count(usage: e.Usage, broken: bool = True) -> None:
            run.journal.append(self._pricing.bill(run.attempt.number, usage, broken=broken))

        worst = self._pricing.bill(0, e.Usage(size, self._settings.max_reply_tokens, cache_write_tokens=size))
        run.calling = Caller(run.held_up, count, partial(require_budget, run.journal.state, self._task))
        run.held_up("a share of the budget")
        try:
            async with run.services.budget.reserve(self._task, worst):
                count((await run.services.models.ask(self._endpoint, self._transcript, run.calling)).usage, False)
        except TooLong as error:
            if not compaction.can_shrink(self._conversation):
                raise TaskFailure(f"its objective alone does not fit into its model's context, as {error}") from None
            self._window = min(self._window, size * 9 // 10)
            self._shrink("")
        finally:
            run.calling = None
            run.held_up(None)

    async def _use(self, call: t.ToolCall, tool: tools.Tool | ServerCall) -> t.ToolFinished:
        """If the call was under way when its worker or supervisor died, only what is safe to repeat is repeated."""
        begun = self._conversation.under_way
        if self._conversation.compacting:
            raise Denied("Not run. Call no tool: reply with your notes.")
        if self._run.interrupted and not begun:
            raise Denied(_INTERRUPTED)
        if self._unbriefed() and not begun:
            raise Denied("Not run: you were stopped first.")
        if begun and isinstance(tool, tools.Shell | ServerCall):
            raise Denied(_UNKNOWN_OUTCOME)
        if isinstance(tool, ServerCall | tools.AskScout) or type(tool) in tools.SUBAGENT_TOOLS:
            return await super()._use(call, tool)
        allowed_by, outcome = await self._authorize(call, tool), None
        if isinstance(tool, tools.EditFile):
            request = m.Foresee(tool.path, tool.old, tool.new)
            now, outcome = await self._run.workspace.worker.ask(request, m.Foreseen, within=_GRACE)
            if isinstance(begun, t.ToolStarted) and now and now == begun.outcome:
                return t.ToolFinished(call.id, f"Edited {tool.path}.")
        async with self._run.command_turn() if isinstance(tool, tools.Shell) else nullcontext():
            if self._run.interrupted and not begun:
                raise Denied(_INTERRUPTED)
            await self._transcript.record(t.ToolStarted(call.id, outcome, allowed_by))
            if not isinstance(tool, tools.RequestAccess):
                return t.ToolFinished(call.id, *await self._in_worker(tool))
        await self._run.workspace.stop()
        await self._run.enter_workspace()
        return t.ToolFinished(call.id, "Granted. Try again.")

    async def _in_worker(self, tool: tools.Tool) -> m.ToolResult:
        worker = self._run.workspace.worker
        request = m.RunTool(tool.name, msgspec.structs.asdict(tool))
        async with background(self._on_interrupt, worker.interrupt):
            output, failed = await worker.ask(request, m.ToolResult, within=getattr(tool, "timeout", 0) + _GRACE)
        if notes := [*map(str, self._run.denials(output if failed else ""))]:
            advice = (
                "If you need it, call request_access." if self._may_ask else "If you need it, say so in your report."
            )
            output += "\n" + from_ramet("\n".join([*notes, advice]))
        if not isinstance(tool, tools.ReadFile | tools.Search):
            await self._run.safeguard()
        return m.ToolResult(output, failed)

    async def _on_interrupt(self, stop: Callable[[], Awaitable[None]]) -> None:
        await self._run.until_interrupted()
        await stop()
