"""Building the parts that only agents need. A session of commands never loads them."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import trio

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.agents.parent_sync import ParentSync
from ramet.supervisor.approvals.queue import ApprovalQueue
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.extensions.roles.assigning import RoleLoader
from ramet.supervisor.extensions.servers import Servers
from ramet.supervisor.log.model import Session
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.repair_turns import RepairTurns
from ramet.supervisor.scheduling.run import Run, Work
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.worktrees.resources import WorkspaceResources

if TYPE_CHECKING:
    from ramet.supervisor.agents.factory import AgentFactory
    from ramet.supervisor.agents.observers.scout import Scout
    from ramet.supervisor.models.gateway import Gateway


@dataclass(kw_only=True)
class Agents:
    """Starts the session's agents. What they share is built when the first of them starts."""

    state: Session
    resources: WorkspaceResources
    scheduler: Scheduler
    board: StatusBoard
    parent_sync: ParentSync
    repair_turns: RepairTurns
    approvals: ApprovalQueue
    hooks: Hooks
    mcp_servers: Servers
    command_slots: trio.CapacityLimiter
    _models: "Gateway | None" = field(default=None, init=False)
    _scout: "Scout | None" = field(default=None, init=False)

    async def start_observer(self, run: Run) -> Work:
        return await self._factory.start(run, scout=None)

    async def start(self, run: Run, observers: Observers) -> Work:
        """Return the agent of a task, which can ask the scout among the `observers`."""
        from ramet.supervisor.agents.observers.scout import Scout

        if self._scout is None:
            self._scout = Scout(self.state, self.resources.repo, observers)
        return await self._factory.start(run, self._scout)

    async def aclose(self) -> None:
        if self._models:
            await self._models.aclose()

    @cached_property
    def _factory(self) -> "AgentFactory":
        from ramet.supervisor.agents.child_menu import menu
        from ramet.supervisor.agents.child_plan import plan_child
        from ramet.supervisor.agents.factory import AgentFactory
        from ramet.supervisor.agents.questions import Questions
        from ramet.supervisor.agents.spawning import Spawner
        from ramet.supervisor.agents.subagents import SubagentTools
        from ramet.supervisor.agents.toolbox import Toolbox
        from ramet.supervisor.models.budget import Budget
        from ramet.supervisor.models.gateway import Gateway

        repo = self.resources.repo
        roles = RoleLoader(repo.root, in_place=repo.in_place)
        settings = self.state.settings
        self._models = Gateway(settings.model_timeout, settings.model_retries)
        return AgentFactory(
            resources=self.resources,
            models=self._models,
            budget=Budget(self.state),
            start_job=self.scheduler.start_job,
            command_policy=self.approvals.policy,
            open_subagents=partial(
                SubagentTools, scheduler=self.scheduler, board=self.board, sync=self.parent_sync, repo=repo
            ),
            open_spawner=partial(
                Spawner,
                scheduler=self.scheduler,
                sync=self.parent_sync,
                repo=repo,
                plan_child=partial(plan_child, roles=roles),
                menu=partial(menu, roles=roles),
            ),
            open_questions=partial(Questions, approvals=self.approvals, repair_turns=self.repair_turns),
            open_toolbox=partial(
                Toolbox,
                hooks=self.hooks,
                approvals=self.approvals,
                servers=self.mcp_servers,
                command_slots=self.command_slots,
            ),
        )
