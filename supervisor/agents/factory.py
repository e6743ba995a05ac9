"""Starting the agent that a task has chosen."""

import importlib
from collections.abc import Awaitable, Callable

from trio.to_thread import run_sync

from ramet.supervisor.agents import requirements
from ramet.supervisor.agents.agent import Agent, Equipment
from ramet.supervisor.agents.built_in import BuiltInAgent
from ramet.supervisor.agents.held_secrets import hold_back_secrets
from ramet.supervisor.agents.observers.scout import Scout
from ramet.supervisor.agents.questions import Questions
from ramet.supervisor.agents.spawning import Spawner
from ramet.supervisor.agents.subagents import SubagentTools
from ramet.supervisor.agents.toolbox import Toolbox
from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.approvals.judge import Policy
from ramet.supervisor.errors import BadInput, Cause, Unavailable
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.metering import Meter
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.choice import Choice, choose
from ramet.supervisor.worktrees.resources import WorkspaceResources


class AgentFactory:
    """Makes the agent for each attempt, with its tools and its way to a model."""

    def __init__(
        self,
        *,
        resources: WorkspaceResources,
        models: Gateway,
        budget: Budget,
        start_job: Callable[[Callable[[], Awaitable[None]]], None],
        command_policy: Policy,
        open_subagents: Callable[[Run], SubagentTools],
        open_spawner: Callable[[Run, SubagentTools], Spawner],
        open_questions: Callable[[Run], Questions],
        open_toolbox: Callable[[ToolContext], Toolbox],
    ) -> None:
        self._resources = resources
        self._models = models
        self._budget = budget
        self._start_job = start_job
        self._command_policy = command_policy
        self._open_subagents = open_subagents
        self._open_spawner = open_spawner
        self._open_questions = open_questions
        self._open_toolbox = open_toolbox

    async def start(self, run: Run, scout: Scout | None) -> Agent:
        """Return the agent. It is made before the worker starts, since it may need more in its sandbox."""
        settings = run.journal.state.settings
        choice = choose(settings, run.attempt.task.spec, run.attempt.lane)
        hold_back_secrets(run.journal, [choice])
        try:
            if settings.restrict:
                await run_sync(requirements.require_choice, settings, choice)
            if choice.is_external:
                return await self._start_external(run, choice, scout)
        except BadInput as error:
            raise Unavailable(str(error), cause=Cause.SETUP) from None
        agent = BuiltInAgent(run, self._equip(run, scout), choice, self._models, self._meter(run))
        self._start_job(agent.connect)  # while its sandbox starts
        return agent

    async def _start_external(self, run: Run, choice: Choice, scout: Scout | None) -> Agent:
        # The MCP SDK and the price list take over a second to load, so that happens in a thread.
        for module in ("ramet.supervisor.agents.external.agent", "genai_prices.data"):
            await run_sync(importlib.import_module, module)
        from ramet.supervisor.agents.external.agent import ExternalAgent
        from ramet.supervisor.agents.external.resolution import resolve_agent

        resolved = resolve_agent(run.journal.state.settings, choice)
        return ExternalAgent(run, self._equip(run, scout), resolved, self._models, self._meter(run))

    def _meter(self, run: Run) -> Meter:
        return Meter(run.journal, run.attempt, self._budget, self._models.limiter)

    def _equip(self, run: Run, scout: Scout | None) -> Equipment:
        subagents = self._open_subagents(run)
        questions = self._open_questions(run)
        context = ToolContext(
            run=run,
            subagents=subagents,
            questions=questions,
            spawner=self._open_spawner(run, subagents),
            scout=scout,
            command_policy=self._command_policy,
            access_policy=self._resources.access_policy,
        )
        toolbox = self._open_toolbox(context)
        return Equipment(
            toolbox=toolbox,
            subagents=subagents,
            spawner=context.spawner,
            questions=questions,
            scout=scout,
            resources=self._resources,
        )
