"""What a tool's code is given."""

from collections.abc import Callable

from msgspec import Struct

from ramet.ipc import messages as m
from ramet.supervisor.agents import jobs
from ramet.supervisor.agents.observers.scout import Scout
from ramet.supervisor.agents.prompt import from_ramet
from ramet.supervisor.agents.questions import Questions
from ramet.supervisor.agents.spawning import Spawner
from ramet.supervisor.agents.subagents import SubagentTools
from ramet.supervisor.approvals.judge import Policy
from ramet.supervisor.concurrency import background
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.workspace import ignore

# How long a worker may take beyond the tool's own timeout.
WORKER_GRACE_SECONDS = 120
_CHARACTERS_IN_A_FRAME = 1 << 20


class ToolContext(Struct, frozen=True, kw_only=True):
    """The agent that makes a call, and what its tools can act on."""

    run: Run
    subagents: SubagentTools
    questions: Questions
    spawner: Spawner
    scout: Scout | None  # None for an observer
    command_policy: Policy
    access_policy: AccessPolicy

    @property
    def may_request_access(self) -> bool:
        settings = self.run.journal.state.settings
        return settings.approvals != "never" and not settings.no_sandbox and not self.run.attempt.task.observer

    async def in_worker(
        self,
        name: str,
        arguments: dict[str, object],
        *,
        timeout: float = 0,
        job: int = 0,
        on_image: Callable[[m.ImageRead], None] = ignore,
    ) -> m.ToolResult:
        """Run one of the worker's own tools in the sandbox, and add to its output what the sandbox stopped.

        The output also tells of the jobs that have ended, apart from the `job` that the call is about.
        """
        worktree = self.run.worktree
        endings: list[str] = []

        def hear(reply: m.Reply) -> None:
            if isinstance(reply, m.ImageRead):
                on_image(reply)
                return
            assert isinstance(reply, m.JobExited)
            ending = jobs.log_end(self.run, reply)
            if ending and reply.job != job:
                endings.append(ending)

        async with background(self._interrupt_on_message):
            request = m.RunTool(name, arguments)
            result = await worktree.sandbox.worker.ask(
                request, m.ToolResult, within=timeout + WORKER_GRACE_SECONDS, meanwhile=hear
            )
        notes = [str(denial) for denial in worktree.log_denials(result.output if result.failed else "")]
        if notes and self.may_request_access:
            notes.append("If you need it, call request_access.")
        elif notes:
            notes.append("If you need it, say so in your report.")
        notes += endings
        if not notes:
            return result
        return m.ToolResult(result.output + "\n" + from_ramet("\n".join(notes)), result.failed)

    async def shortened(self, output: str) -> str:
        """Return the head and the tail of a long output from outside the sandbox, and put all of it in a file there."""
        if len(output) <= m.SHOWN_OUTPUT:
            return output
        shown = ""
        for start in range(0, len(output), _CHARACTERS_IN_A_FRAME):
            end = start + _CHARACTERS_IN_A_FRAME
            request = m.KeepOutput(output[start:end], is_last=end >= len(output))
            result = await self.run.worktree.sandbox.worker.ask(request, m.ToolResult, within=WORKER_GRACE_SECONDS)
            shown = result.output
        return shown

    async def _interrupt_on_message(self) -> None:
        await self.run.inbox.until_interrupted()
        await self.run.worktree.sandbox.worker.tell(m.Interrupt())
