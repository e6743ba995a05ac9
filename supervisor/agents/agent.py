"""What every kind of agent does alike: read its messages, and have its calls to Ramet's tools carried out."""

from ramet.supervisor.agents import prompt, tools
from ramet.supervisor.agents.authorize import ServerCall, arguments_of, authorize, understand
from ramet.supervisor.agents.observers import scout
from ramet.supervisor.agents.prompt import from_ramet
from ramet.supervisor.agents.subagents import SubagentTools
from ramet.supervisor.errors import Denied
from ramet.supervisor.extensions.servers import ServerTool
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.states import State
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import one_line

_RESTORED = (
    "Your work was stopped and resumed. Your files are as you left them, now committed. Background processes, "
    "stashes and files that git ignores are gone."
)


class Agent:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._task = run.attempt.task
        self._settings = run.journal.state.settings
        self._transcript = run.transcript
        self._conversation = run.transcript.conversation
        self._subagents = SubagentTools(run)
        self._may_spawn = self._task.depth < self._settings.max_depth and not self._task.observer
        self._tools: tuple[type[tools.Tool], ...] = tools.SUBAGENT_TOOLS if self._may_spawn else ()
        self._tools += (tools.AskScout,) * (run.services.observers.on and not self._task.observer)
        self._served: dict[str, ServerTool] = {}

    async def work(self) -> str:
        """Returns the final reply, in the same instant in which the inbox was last found empty."""
        raise NotImplementedError

    async def _fetch_tools(self) -> None:
        """A server's tool may change anything, so an observer or a planner gets none."""
        self._served = {} if self._run.attempt.restricted else await self._run.services.servers.tools()

    async def _opening(self) -> t.UserSaid:
        run = self._run
        notes = None if self._task.observer else await scout.brief(run.services, run.attempt.base)
        return t.UserSaid(prompt.first_message(run, notes))

    def _schemas(self) -> tuple[t.ToolSchema, ...]:
        return (*map(tools.schema, self._tools), *(tool.schema for tool in self._served.values()))

    async def _rest_if_halted(self) -> None:
        if self._task.halted:
            async with self._run.waiting(State.IDLE):
                self._run.step = "your next message"
                await self._run.journal.until(lambda: not self._task.halted, self._task)

    def _unbriefed(self) -> bool:
        return bool(self._run.attempt.brief) and self._conversation.briefed != self._run.attempt.number

    def _read_brief(self) -> None:
        attempt = self._run.attempt
        if self._unbriefed():
            self._transcript.append(t.UserSaid(from_ramet(attempt.brief or ""), briefed=attempt.number))

    def _read_inbox(self, *, told: bool = False) -> list[str]:
        texts = [prompt.message_text(self._run, message) for message in self._run.unread]
        for text in texts:
            self._transcript.append(t.UserSaid(text, inbox=self._conversation.inbox + 1, told=told))
        return texts

    def _notify(self, text: str) -> None:
        self._transcript.append(t.UserSaid(from_ramet(text)))

    def _tell_of_worktree(self) -> None:
        if self._run.restored:
            self._run.restored = False
            self._notify(_RESTORED)
        if failure := self._run.setup_failure:
            self._run.setup_failure = None
            self._notify(f"On your files as they are, {failure}\nIf they are the cause, mend them and run it yourself.")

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
        allowed_by = await self._authorize(call, tool)
        await self._transcript.record(t.ToolStarted(call.id, allowed_by=allowed_by))
        if isinstance(tool, ServerCall):
            return t.ToolFinished(call.id, *await tool.tool.call(tool.arguments))
        if isinstance(tool, tools.AskScout):
            return t.ToolFinished(call.id, await scout.ask(self._run, tool.question, self._subagents.patience.seconds))
        report = await self._subagents.use(tool)
        return t.ToolFinished(call.id, report.text, reported=report.reported)

    async def _authorize(self, call: t.ToolCall, tool: tools.Tool | ServerCall) -> str | None:
        subject = next(iter(arguments_of(tool).values()), None)
        self._run.step = one_line(f"{call.name}: {subject}" if isinstance(subject, str) else call.name)
        return await authorize(self._run, call.name, tool)
