"""The subagent tools: what a parent can do with its own children, and with no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import trio
from trio.to_thread import run_sync

from ramet.supervisor.agents import parent_sync, tools
from ramet.supervisor.agents.prompt import from_ramet
from ramet.supervisor.errors import Denied, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.log.transcript import UserSaid
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.ids import default_id, unused
from ramet.supervisor.text import count, listing, one_line, tail

# Characters of children's reports in one answer, shared between them.
_REPORT_ROOM = 24_000


@dataclass(frozen=True)
class Report:
    text: str
    reported: tuple[str, ...] = ()


@dataclass(frozen=True)
class Patience:
    """How long the caller of a tool will wait for its result."""

    seconds: float = float("inf")
    lost: Callable[[], bool] = lambda: False


class SubagentTools:
    def __init__(self, run: Run) -> None:
        self.patience = Patience()
        self._run = run
        self._task = run.attempt.task
        self._state = run.journal.state
        self._scheduler = run.services.scheduler

    async def use(self, tool: tools.Tool) -> Report:
        match tool:
            case tools.Spawn():
                return Report(await self._spawn(tool))
            case tools.Wait():
                return await self._wait([*map(self._child, tool.ids)] or self._children, tool.timeout)
            case tools.ReadResult():
                return Report(await self._read_result(self._child(tool.id)))
            case tools.SendMessage() | tools.Cancel():
                return await self._steer(self._child(tool.id), tool)
            case _:
                return Report("\n".join(self.headlines()) or "You have no children.")

    def headlines(self) -> list[str]:
        return [*map(self._headline, self._children)]

    async def before_finishing(self) -> UserSaid | None:
        """Wait for all children and take in their work. Returns what the agent must hear before it may finish."""
        heard = self._run.transcript.conversation.reported
        unheard = [child for child in self._children if _ending_key(child) not in heard]
        if not unheard:
            return None
        report = await self._wait(unheard, float("inf"))
        return UserSaid(
            from_ramet(f"You cannot finish before your children.\n\n{report.text}"), reported=report.reported
        )

    @property
    def _children(self) -> list[Task]:
        return [child for child in self._task.children if child.line == self._run.line]

    def _child(self, name: str) -> Task:
        child = self._state.tasks.get(name)
        if child is None or child.line != self._run.line:
            yours = listing([child.id for child in self._children], 50) or "none"
            raise Denied(f'"{one_line(name)}" is not a child of yours. Your children: {yours}.')
        return child

    async def _spawn(self, tool: tools.Spawn) -> str:
        if earlier := next((child for child in self._children if child.added.call == self._run.call), None):
            return f'Started "{earlier.id}".'
        if self._run.attempt.planning:
            raise Denied("Nothing starts before the user has approved your plan. End with the plan as your reply.")
        self._require_room()
        if conflicts := await parent_sync.give(self._run):
            raise Denied(
                f"Nothing was spawned: your edits to {listing(conflicts)} collide with work that your children have "
                "merged. Call subagent_wait with timeout 0 to take it in, resolve the conflicts, then spawn again."
            )
        self._require_room()
        name = unused(one_line(tool.id) or default_id(tool.objective), self._state.tasks)
        own = choose(self._state.settings, self._task.spec, self._run.attempt.lane)
        agent = own.agent if own.agent != choose(self._state.settings).agent else None
        spec = TaskSpec(
            id=name,
            prompt=tool.objective,
            agent=agent,
            model=own.model if own.meant else None,
            read_only=self._task.spec.read_only,
        )
        await trio.lowlevel.checkpoint_if_cancelled()
        await self._scheduler.commit([e.TaskAdded(spec, self._run.line, call=self._run.call)])
        return f'Started "{name}".'

    def _require_room(self) -> None:
        limit = self._state.settings.max_children
        if sum(task.parent is not None for task in self._state.tasks.values()) >= limit:
            raise Denied(
                f"Agents have spawned {limit} children, this session's limit (max_children). Do the rest yourself."
            )

    async def _steer(self, child: Task, tool: tools.SendMessage | tools.Cancel) -> Report:
        try:
            if isinstance(tool, tools.SendMessage):
                if not any(message.call == self._run.call for message in child.messages):
                    await self._scheduler.send(
                        e.MessageSent(child.id, "parent", tool.text, tool.interrupt, self._run.call)
                    )
                return Report(f'Sent to "{child.id}".')
            await self._scheduler.dismiss(child)
            return Report(self._headline(child), (_ending_key(child),))
        except RametError as error:
            raise Denied(str(error)) from None

    async def _wait(self, children: Sequence[Task], timeout: float) -> Report:
        if not children:
            return Report("You have no children.")

        def over() -> bool:
            return (
                self.patience.lost()
                or all(child.ending for child in children)
                or any(message.sender != "ramet" for message in self._run.unread)
            )

        if not over() and timeout:
            await self._run.wait_for(children, over, min(timeout, self.patience.seconds))
        # Listed before the line is taken in, so that whatever is reported as merged is in the files.
        ended = tuple(_ending_key(child) for child in children if child.ending)
        room = max(_REPORT_ROOM // len(children), 200)
        parts = [self._outcome(child, room) for child in children]
        received = await parent_sync.receive(self._run)
        if received.changed:
            parts.append(
                f"Merged work changed {count(len(received.changed), 'file')} of yours: {listing(received.changed, 30)}."
            )
        if received.conflicts:
            parts.append(
                f"It collides with your own edits. Resolve the conflicts in: {listing(received.conflicts, 30)}."
            )
        return Report("\n\n".join([*parts, *self._red_line()]), ended)

    def _red_line(self) -> list[str]:
        line = self._state.lines.get(self._run.line)
        check = self._state.settings.check
        if not check or not line or line.green is not False:
            return []
        runs = (run for run in reversed(self._state.checks.values()) if run.started.commit == line.tip)
        output = next((run.finished.output for run in runs if run.finished and run.started.command == check), "")
        return [
            "The check already failed on the files that you gave your children, so their work was merged without it. "
            f"It still fails, and nothing of yours lands until it passes.\n{tail(output, 40)}".rstrip()
        ]

    async def _read_result(self, child: Task) -> str:
        parts = [self._outcome(child, _REPORT_ROOM)]
        if (attempt := child.attempt) and attempt.commit:
            changed = await run_sync(self._run.services.workspaces.repo.changed_files, attempt.base, attempt.commit)
            parts.append(
                f"Its work is {attempt.base}..{attempt.commit}, and changes: {listing(changed, 100) or 'nothing'}."
            )
        return "\n\n".join(parts)

    def _headline(self, child: Task) -> str:
        detail = child.reason if child.ending else self._scheduler.step(child) or child.reason
        return f'"{child.id}": {child.state}' + (f" ({one_line(detail, 200)})" if detail else "")

    def _outcome(self, child: Task, room: int) -> str:
        if not child.ending:
            return self._headline(child)
        result = child.attempt.result if child.attempt else None
        text = "\n".join(filter(None, [child.reason if child.state is not State.MERGED else None, result]))
        if len(text) > room:
            text = f"{text[:room]}... [subagent_read_result has the rest]"
        return f'"{child.id}": {child.state}\n{text}'.rstrip()


def _ending_key(child: Task) -> str:
    """A child that is reopened ends again, and its parent must hear of that too."""
    return f"{child.id}#{child.reopenings}" if child.reopenings else child.id
