"""The built-in agent's steps. The next one follows from the conversation alone, so it can be taken up from the log."""

from collections.abc import Awaitable, Callable

import msgspec
import trio

from ramet.ipc import messages as m
from ramet.supervisor.agents import tools
from ramet.supervisor.agents.authorize import ServerCall, arguments_of, authorize, understand
from ramet.supervisor.agents.family import Family
from ramet.supervisor.agents.prompt import first_message, system_prompt
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Denied, TaskFailure
from ramet.supervisor.extensions.servers import ServerTool
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import one_line

# How long a worker may take beyond the tool's own timeout.
_GRACE = 120
_SENDERS = {"user": "Message from the user", "parent": "Message from your parent agent", "ramet": "Notice from Ramet"}
_UNKNOWN_OUTCOME = (
    "This command was interrupted, and its outcome is unknown: it may have done none, part or all of its work. It was "
    "not run again. Look at the files before you repeat it."
)
_RESTORED = (
    "The session was stopped and resumed. Your files are as you left them, now committed. Background processes, "
    "stashes and files that git ignores are gone."
)


class Agent:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._task = run.attempt.task
        self._settings = run.journal.state.settings
        self._transcript = run.transcript
        self._conversation = run.transcript.conversation
        self._family = Family(run)
        self._endpoint = resolve(
            self._task.spec.model_in(run.attempt.lane) or self._settings.model, self._settings.base_url
        )
        self._may_spawn = self._task.depth < self._settings.max_depth
        self._tools = tools.WORKER_TOOLS + (tools.FAMILY_TOOLS if self._may_spawn else ())
        self._may_ask = self._settings.approvals != "never" and not self._settings.no_sandbox
        self._tools += (tools.RequestAccess,) if self._may_ask else ()
        self._served: dict[str, ServerTool] = {}

    async def work(self) -> str:
        """Returns the final reply, in the same instant in which the inbox was last found empty."""
        self._served = await self._run.services.servers.tools()
        self._begin()
        while True:
            while self._conversation.unanswered:
                self._transcript.append(await self._answer(self._conversation.unanswered[0]))
            self._read_brief()
            self._read_inbox()
            last = self._conversation.turns[-1]
            if not isinstance(last, t.ModelReplied):
                await self._ask_model()
            elif last.stop == "refused":
                raise TaskFailure(f"the model refused: {one_line(last.text, 300)}")
            elif last.stop == "cut_off":
                self._transcript.append(t.UserSaid("Your reply was cut off. Continue, in smaller steps."))
            elif news := await self._family.before_finishing():
                self._transcript.append(news)
            elif not self._run.unread:
                return last.text

    def _begin(self) -> None:
        start, endpoint = self._conversation.start, self._endpoint
        if start is None or (start.api, start.model) != (endpoint.api, endpoint.model):
            system = system_prompt(self._run.services.site, lead=self._task.lead, may_spawn=self._may_spawn)
            schemas = (*map(tools.schema, self._tools), *(tool.schema for tool in self._served.values()))
            self._transcript.append(
                t.AgentStarted(endpoint.api, endpoint.model, self._settings.max_reply_tokens, system, schemas)
            )
        if not self._conversation.turns:
            self._transcript.append(t.UserSaid(first_message(self._task, self._run.needs)))

    def _unbriefed(self) -> bool:
        return bool(self._run.attempt.brief) and self._conversation.briefed != self._run.attempt.number

    def _read_brief(self) -> None:
        attempt = self._run.attempt
        if self._unbriefed():
            self._transcript.append(t.UserSaid(f"[{_SENDERS['ramet']}]\n{attempt.brief}", briefed=attempt.number))

    def _read_inbox(self) -> None:
        for message in self._run.unread:
            text = f"[{_SENDERS[message.sender]}]\n{message.text}"
            self._transcript.append(t.UserSaid(text, inbox=self._conversation.inbox + 1))

    async def _ask_model(self) -> None:
        limit = self._settings.max_steps
        if self._run.attempt.replies >= limit:
            raise TaskFailure(f"it did not finish in {limit} model calls. The setting max_steps allows more.")
        self._run.step = "the model"
        if self._run.restored:
            self._run.restored = False
            self._transcript.append(t.UserSaid(f"[{_SENDERS['ramet']}]\n{_RESTORED}"))

        with trio.CancelScope() as call:

            async def abandon() -> None:
                call.cancel()

            async with background(self._on_interrupt, abandon):
                reply = await self._run.services.models.ask(self._endpoint, self._transcript)
                self._run.journal.append(e.TokensUsed(self._run.attempt.number, reply.usage))
        if not isinstance(self._conversation.turns[-1], t.ModelReplied):
            self._transcript.append(t.ModelFailed("interrupted by a message"))

    async def _answer(self, call: t.ToolCall) -> t.ToolFinished:
        try:
            tool = understand(call, self._tools, self._served)
            result = await self._use(call, tool)
        except Denied as denial:
            return t.ToolFinished(call.id, str(denial), failed=True)
        about = {"tool": call.name, "arguments": arguments_of(tool), "output": result.output, "failed": result.failed}
        hooks, attempt = self._run.services.hooks, self._run.attempt.number
        if veto := await hooks.ask("after_tool", self._run.call, self._task, attempt=attempt, **about):
            return t.ToolFinished(
                call.id, f"The call was made, but its result is withheld: {veto}", True, result.reported
            )
        return result

    async def _use(self, call: t.ToolCall, tool: tools.Tool | ServerCall) -> t.ToolFinished:
        """If the call was under way when its worker or supervisor died, only what is safe to repeat is repeated."""
        begun = self._conversation.under_way
        if self._run.interrupted and not begun:
            raise Denied("Not run: a message interrupted you. Read it first.")
        if self._unbriefed() and not begun:
            raise Denied("Not run: you were stopped first.")
        if begun and isinstance(tool, tools.Shell | ServerCall):
            raise Denied(_UNKNOWN_OUTCOME)
        self._run.step = describe(call.name, tool)
        allowed_by, outcome = await authorize(self._run, call.name, tool), None
        if isinstance(tool, tools.EditFile):
            request = m.Foresee(tool.path, tool.old, tool.new)
            now, outcome = await self._run.workspace.worker.ask(request, m.Foreseen, within=_GRACE)
            if isinstance(begun, t.ToolStarted) and now and now == begun.outcome:
                return t.ToolFinished(call.id, f"Edited {tool.path}.")
        await self._transcript.record(t.ToolStarted(call.id, outcome, allowed_by))
        if isinstance(tool, ServerCall):
            return t.ToolFinished(call.id, *await tool.tool.call(tool.arguments))
        if isinstance(tool, tools.RequestAccess):
            await self._run.workspace.stop()
            await self._run.enter_workspace()
            return t.ToolFinished(call.id, "Granted. Try again.")
        if isinstance(tool, tools.FAMILY_TOOLS):
            report = await self._family.use(tool)
            return t.ToolFinished(call.id, report.text, reported=report.reported)
        return t.ToolFinished(call.id, *await self._in_worker(tool))

    async def _in_worker(self, tool: tools.Tool) -> m.ToolResult:
        worker = self._run.workspace.worker
        request = m.RunTool(tool.name, msgspec.structs.asdict(tool))
        async with background(self._on_interrupt, worker.interrupt):
            output, failed = await worker.ask(request, m.ToolResult, within=getattr(tool, "timeout", 0) + _GRACE)
        if notes := [*map(str, self._run.denials(output if failed else ""))]:
            advice = (
                "If you need it, call request_access." if self._may_ask else "If you need it, say so in your report."
            )
            output = "\n".join([output, f"[{_SENDERS['ramet']}]", *notes, advice])
        return m.ToolResult(output, failed)

    async def _on_interrupt(self, stop: Callable[[], Awaitable[None]]) -> None:
        await self._run.journal.until(lambda: self._run.interrupted, self._task)
        await stop()


def describe(name: str, tool: tools.Tool | ServerCall) -> str:
    subject = next(iter(arguments_of(tool).values()), None)
    return one_line(f"{name}: {subject}" if isinstance(subject, str) else name)
