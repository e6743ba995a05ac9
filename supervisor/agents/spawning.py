"""Starting an agent's children. `tools/spawn.py` offers this to the model, and `child_plan.py` judges its choices."""

from collections.abc import Callable, Sequence
from functools import partial

import trio
from msgspec import Struct
from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.supervisor.agents.parent_sync import ParentSync
from ramet.supervisor.agents.subagents import SubagentTools
from ramet.supervisor.errors import BadInput, Denied
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.inheritance import branching_point
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.restacking import unlanded_below
from ramet.supervisor.models.sizes import size_of
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.taskfiles.ids import unused
from ramet.supervisor.text import listing

SPAWN_TOOL = "subagent_spawn"


class Wanted(Struct, frozen=True, kw_only=True):
    """The arguments of `subagent_spawn`. Empty text means that one was left out."""

    objective: str
    id: str = ""
    agent: str = ""
    model: str = ""
    effort: str = ""
    role: str = ""
    read_only: bool = False
    inherit: bool = False
    paths: tuple[str, ...] = ()
    check: str = ""


class Parent(Struct, frozen=True, kw_only=True):
    """What must be known of a parent to judge what it asks for."""

    attempt: Attempt
    in_place: bool  # it works in a plain folder
    worktree: str  # the absolute path under which it sees its files
    files: Callable[[], Sequence[str]]
    tokens: Callable[[], int]  # the size of its conversation


class ChildPlan(Struct, frozen=True):
    """A child that may be started. Its id may still be taken."""

    spec: TaskSpec
    role: e.AgentRole | None
    remarks: tuple[str, ...]  # for the parent, on what the child gets although it was not asked for


class Spawner:
    """Starts the children of one agent."""

    def __init__(
        self,
        run: Run,
        subagents: SubagentTools,
        *,
        scheduler: Scheduler,
        sync: ParentSync,
        repo: Repository,
        plan_child: Callable[[Wanted, Parent, Settings], ChildPlan],
        menu: Callable[[Settings], list[str]],
    ) -> None:
        self._run = run
        self._task = run.attempt.task
        self._line = run.attempt.own_line
        self._state = run.journal.state
        self._subagents = subagents
        self._scheduler = scheduler
        self._sync = sync
        self._repo = repo
        self._plan_child = plan_child
        self._menu = menu

    async def choices(self) -> list[str]:
        """Return the section of the agent's instructions that says what it can give a child, if there is any."""
        if not self._subagents.may_spawn:
            return []
        return await run_sync(self._menu, self._state.settings)

    async def require_possible(self, wanted: Wanted) -> None:
        """Raise Denied if the spawn would be refused, so that the user is not asked about it first."""
        if not self._started_before_crash():
            await self._plan(wanted)

    async def spawn(self, wanted: Wanted) -> str:
        """Start a child on the parent's files as they are, and return what the parent is told."""
        if child_id := self._started_before_crash():
            return f'Started "{child_id}".'
        plan = await self._plan(wanted)
        if conflicts := await self._sync.give(self._run):
            raise Denied(
                f"Nothing was spawned: your edits to {listing(conflicts)} collide with work that your children have "
                "merged. Call subagent_wait with timeout 0 to take it in, resolve the conflicts, then spawn again."
            )
        await trio.lowlevel.checkpoint_if_cancelled()
        self._require_room()  # other parents may have spawned meanwhile
        spec = replace(plan.spec, id=unused(plan.spec.id, self._state.tasks))
        events: list[e.Event] = []
        if plan.role and self._state.roles.get(plan.role.name) != plan.role:
            events.append(e.RoleLoaded(plan.role))
        inherits = self._inheritance() if wanted.inherit else None
        events.append(e.TaskAdded(spec, self._line, call=self._run.call_id, inherits=inherits))
        await self._scheduler.commit(events)
        return " ".join([f'Started "{spec.id}".', *plan.remarks])

    def _started_before_crash(self) -> str | None:
        """Return the id of the child that this very call has added already, if it has."""
        for child in self._task.children:
            if child.line == self._line and child.added.call == self._run.call_id:
                return child.id
        return None

    async def _plan(self, wanted: Wanted) -> ChildPlan:
        attempt = self._run.attempt
        if attempt.planning:
            raise Denied("Nothing starts before the user has approved your plan. End with the plan as your reply.")
        if unlanded_below(attempt):
            raise Denied(
                "Your files hold work that has not landed yet, so no child can start from them. Do this yourself."
            )
        await self._subagents.require_usable_line()
        self._require_room()
        parent = Parent(
            attempt=attempt,
            in_place=self._repo.in_place,
            worktree=str(self._run.worktree.sandbox.root),
            files=partial(self._repo.paths, attempt.tip),
            tokens=partial(size_of, self._run.transcript.conversation),
        )
        try:
            return await run_sync(self._plan_child, wanted, parent, self._state.settings)
        except BadInput as error:
            raise Denied(f"Nothing was spawned. {error}") from None

    def _require_room(self) -> None:
        limit = self._state.settings.max_children
        if sum(task.parent is not None for task in self._state.tasks.values()) >= limit:
            raise Denied(
                f"Agents have spawned {limit} children, this session's limit (max_children). Do the rest yourself."
            )

    def _inheritance(self) -> e.Inheritance:
        turns = branching_point(self._run.transcript.conversation, SPAWN_TOOL)
        return e.Inheritance(self._run.attempt.number, turns)
