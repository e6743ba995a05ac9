"""The supervisor's side of the control socket."""

import json
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import assert_never

import msgspec
import trio

from ramet.ipc import messages as m
from ramet.supervisor.agents import requirements
from ramet.supervisor.approvals import answers
from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import BadInput, Exit, RametError
from ramet.supervisor.extensions.skills.invoking import Invoker
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.saving import snapshot_request
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.session.decide import decide
from ramet.supervisor.session.prepare import require_repository_for
from ramet.supervisor.session.presence import Presence
from ramet.supervisor.session.steering import steer
from ramet.supervisor.taskfiles.workflow import expand
from ramet.supervisor.taskfiles.written import parse_task

_PATIENCE = 10


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """The session's folder admits its owner only, and no sandbox shows it."""
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with p.address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        listener.listen(128)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


class Server:
    def __init__(self, scheduler: Scheduler, presence: Presence) -> None:
        self._presence = presence
        self._scheduler = scheduler
        self._state = scheduler.services.journal.state

    async def serve(self, listener: socket.socket) -> None:
        await trio.serve_listeners(
            self._connection, [trio.SocketListener(trio.socket.from_stdlib_socket(listener.dup()))]
        )

    async def _connection(self, stream: trio.SocketStream) -> None:
        with suppress(trio.BrokenResourceError):
            line = bytearray()
            with trio.move_on_after(_PATIENCE):
                while not line.endswith(b"\n") and len(line) <= p.MAX_REQUEST and (data := await stream.receive_some()):
                    line += data
            # A request may be what ends the session, and is still owed its answer.
            with trio.move_on_after(_PATIENCE * 30, shield=True):
                response = await self._respond(bytes(line))
                with trio.move_on_after(_PATIENCE):
                    await stream.send_all(p.to_line(response))

    async def _respond(self, line: bytes) -> p.Response:
        try:
            request = msgspec.convert(json.loads(line), p.Request)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            return p.Response(error=f"The session does not understand this request ({error}).", exit=Exit.BAD_INPUT)
        try:
            if not isinstance(request, p.Status | p.Watch):
                await self._scheduler.begun.wait()
            return p.Response(await self._carry_out(request))
        except Exception as error:
            return p.Response(
                error=describe(error), exit=error.exit if isinstance(error, RametError) else Exit.INCOMPLETE
            )

    async def _carry_out(self, request: p.Request) -> object:
        match request:
            case p.Status():
                return {task.id: self._activity(task) for task in self._state.tasks.values() if not task.ending}
            case p.Watch():
                self._presence.seen()
                return {name: self._activity(self._state.task(name), said=True) for name in request.tasks}
            case p.Close():
                self._presence.close()
                return None
            case p.Halt() | p.Compact() | p.Change():
                await steer(self._scheduler, request)
                return None
            case p.Send():
                await self._send(request)
                return None
            case p.Cancel():
                doomed = decisions.cancel_for_user(self._state, request.tasks)
                await self._scheduler.cancel(doomed)
                return [task.id for task in doomed]
            case p.Answer():
                answered = answers.answer(self._state, request.decided)
                await self._scheduler.commit(answered)
                return answers.numbers(answered)
            case p.Spawn():
                return await self._spawn(request)
            case p.Shell():
                return await self._shell(request)
            case p.Peek():
                return await self._peek(self._state.task(request.task).attempt_in(request.attempt))
            case p.Merge() | p.Discard() | p.Sync() | p.Reopen() | p.PinGoal():
                events, names = decide(self._state, self._scheduler.services.workspaces.repo, request)
                await self._commit(events)
                return names
            case _:
                assert_never(request)

    async def _send(self, request: p.Send) -> None:
        task, invoker = self._state.task(request.task), Invoker(self._scheduler.services.workspaces.repo.root)
        message = invoker.for_message(task, e.MessageSent(task.id, "user", request.text, request.interrupt))
        if invoker.events:
            await self._commit(invoker.events)
        await self._scheduler.send(message, reopen=self._state.retrying)

    async def _commit(self, events: Sequence[e.Event]) -> None:
        for event in events:
            if isinstance(event, e.SkillLoaded):
                self._scheduler.services.workspaces.show_skill(event.skill)
        await self._scheduler.commit(events)

    def _activity(self, task: Task, *, said: bool = False) -> p.Activity:
        runs = self._scheduler.runs(task)
        pids = tuple(run.workspace.pid for run in runs if run.workspace.pid)
        calls = (run.calling for run in runs if said and run.attempt is task.attempt)
        return p.Activity(
            self._scheduler.step(task), pids, "".join(piece for call in calls if call for piece in call.progress.text)
        )

    async def _spawn(self, request: p.Spawn) -> str:
        (spec,) = expand([parse_task(request.table, "The new task")], list, self._state.tasks)
        require_repository_for(self._scheduler.services.workspaces.repo, [spec])
        notices = [
            text for text in requirements.require(self._state.settings, [spec]) if text not in self._state.notices
        ]
        if child := next((need for need in spec.needs if self._state.tasks[need].line != e.ROOT), None):
            raise BadInput(f'"{child}" merges into its parent, not into the result. Name its top-level task instead.')
        invoker = Invoker(self._scheduler.services.workspaces.repo.root)
        if request.lead and (self._state.lead or not self._state.interactive):
            raise BadInput(f"Session {self._state.id} can take no lead. /spawn adds a task, and /send messages one.")
        added = invoker.for_task(e.TaskAdded(spec, lead=request.lead, on_tip=request.on_tip))
        pinned = [e.GoalPinned(request.goal)] if request.goal and request.lead else []
        await self._commit([*map(e.Noticed, notices), *invoker.events, *pinned, added])
        return spec.id

    async def _shell(self, request: p.Shell) -> str:
        task = self._state.task(request.task)
        attempt = task.attempt_in(request.attempt)
        run = next((run for run in self._scheduler.runs(task) if run.attempt is attempt), None)
        if run and run.workspace.node:
            raise RametError(
                f'"{task.id}" runs on the node {run.workspace.node}, where no shell can be opened. Try `ramet diff`.'
            )
        if run and request.pipes:
            await run.journal.record(e.ShellOpened(run.attempt.number, request.command))
        if not run or not run.workspace.pid or not run.workspace.filled:
            if run and run.attempt.state is State.RUNNING:
                raise RametError(f'The worktree of "{task.id}" is still being set up. Try again in a moment.')
            raise RametError(
                f'"{task.id}" is {task.state}, and has no worktree now. `ramet branch` gives its saved work.'
            )
        if request.pipes:
            await run.workspace.worker.tell(m.OpenShell(request.pipes, request.command, request.terminal))
        return str(run.workspace.mailbox)

    async def _peek(self, attempt: Attempt | None) -> str | None:
        """None if the log has all that there is to see."""
        for run in self._scheduler.runs(attempt.task) if attempt else ():
            if run.attempt is attempt and (saved := await run.workspace.peek(snapshot_request(self._state, attempt))):
                return saved.commit
        return None
