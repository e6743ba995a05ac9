"""Running the user's hook commands. Each gets JSON on standard input, and vetoes by failing."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import trio

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.files import as_file
from ramet.supervisor.git.environment import without_repository_variables
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.access import Hook, Moment
from ramet.supervisor.settings.trust import changed_script
from ramet.supervisor.text import for_program, one_line, span, tail

_MAX_AT_ONCE = 32
_MAX_OUTPUT_BYTES = 4000
_MAX_PRINTED_BYTES = 64 << 20
_LOOK_SECONDS = 0.1
_NOT_RUNNABLE = (126, 127)  # the shell's exit codes for a program that is not executable, or not found
# This script runs the command $2. Descriptor $1 is a lifeline: if it closes with nothing written to it, as when the
# supervisor is killed, the hook's process group is killed too.
_RUN_WITH_LIFELINE = '{ read -r -u "$1" _ || kill -s KILL 0; } >/dev/null 2>&1 & exec bash -c "$2"'


class Hooks:
    """The runner of a session's hooks, which logs each run and its verdict."""

    def __init__(self, journal: Journal, root: Path) -> None:
        self._journal = journal
        self._root = root
        self._limiter = trio.CapacityLimiter(_MAX_AT_ONCE)

    def has(self, moment: Moment) -> bool:
        """Return whether any hook is set for this moment."""
        return any(hook.on == moment for hook in self._journal.state.settings.hooks)

    async def ask(self, moment: Moment, occasion: object, task: Task | None, /, **details: object) -> str | None:
        """Return the words of the first veto of the moment's hooks, if there is one."""
        vetoed = await self.first_veto(moment, occasion, task, **details)
        return vetoed.veto if vetoed else None

    async def first_veto(
        self, moment: Moment, occasion: object, task: Task | None, /, **details: object
    ) -> e.HookFinished | None:
        """Run the moment's hooks in order until one vetoes, and return the record of that run.

        No hook runs to its end twice for one `occasion`, even across a crash.
        """
        state = self._journal.state
        for number, hook in enumerate(state.settings.hooks, 1):
            if hook.on != moment:
                continue
            run_name = f"{moment}:{number}:{occasion}"
            if run_name not in state.hooks:
                message = self._message(moment, task, details)
                async with self._limiter:
                    await self._journal.record(e.HookStarted(run_name, hook.command))
                    self._journal.append(await self._run(run_name, hook, message))
            if state.hooks[run_name].veto:
                return state.hooks[run_name]
        return None

    async def notify(self, moment: Moment, occasion: object, task: Task | None, /, **details: object) -> None:
        """Run the hooks for something that has already happened. A failure cannot veto it, and becomes a notice."""
        failure = await self.ask(moment, occasion, task, **details)
        if failure:
            notice = f"For {task.id}, {failure}" if task else failure[0].upper() + failure[1:]
            self._journal.append(e.Noticed(notice))

    def _message(self, moment: Moment, task: Task | None, details: Mapping[str, object]) -> dict[str, object]:
        """Return what a hook reads on its standard input."""
        message: dict[str, object] = {"hook": moment, "session": self._journal.state.id, "repository": str(self._root)}
        if task:
            message["task"] = task.id
            message["parent"] = task.parent.id if task.parent else None
        message.update(details)
        return message

    async def _run(self, run_name: str, hook: Hook, message: Mapping[str, object]) -> e.HookFinished:
        """Run one hook, and return the record of how it ended."""
        name = f"the {hook.on} hook `{one_line(hook.command, 60)}`"
        if changed := changed_script(self._root, self._journal.state.start.scripts):
            return e.HookFinished(run_name, f"{name} was not run: {changed}", could_not_run=True)
        # These are files, not pipes, so that neither a hook that reads nothing nor a daemon that it leaves can block.
        with as_file(json.dumps(message).encode() + b"\n") as stdin, tempfile.TemporaryFile() as stdout:
            try:
                code = await self._execute(hook, stdin.fileno(), stdout.fileno())
            except OSError as error:
                if is_shortage(error):
                    raise  # a hook that could not be forked has vetoed nothing
                return e.HookFinished(run_name, f"{name} could not be started: {error}", could_not_run=True)
            size = stdout.seek(0, os.SEEK_END)
            stdout.seek(max(size - _MAX_OUTPUT_BYTES, 0))
            output = tail(stdout.read(_MAX_OUTPUT_BYTES).decode(errors="replace"))
        if code is None and size > _MAX_PRINTED_BYTES:
            veto = f"{name} was ended, since it printed more than {_MAX_PRINTED_BYTES >> 20} MiB"
        elif code is None:
            veto = f"{name} did not finish in {span(hook.timeout)}"
        elif code == 0:
            veto = None
        else:
            said = output or f"exit code {code}"
            veto = f"{name} said: {said}"
        return e.HookFinished(run_name, veto, could_not_run=code in _NOT_RUNNABLE)

    async def _execute(self, hook: Hook, stdin: int, stdout: int) -> int | None:
        """Run the hook's command, and return its exit code, or None if it ran out of time or printed too much."""
        their_lifeline, lifeline = os.pipe()
        try:
            process = await trio.lowlevel.open_process(
                ["bash", "-c", _RUN_WITH_LIFELINE, "hook", str(their_lifeline), for_program(hook.command)],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.STDOUT,
                pass_fds=[their_lifeline],
                cwd=self._root,
                env=without_repository_variables(os.environ),
                start_new_session=True,
            )
            try:
                with trio.move_on_after(hook.timeout):
                    while os.fstat(stdout).st_size <= _MAX_PRINTED_BYTES:
                        with trio.move_on_after(_LOOK_SECONDS):
                            code = await process.wait()
                            # A hook that ends by itself may leave a daemon running.
                            os.write(lifeline, b"\n")
                            return code
                return None
            finally:
                if process.returncode is None:
                    # macOS gives the second error for a group whose processes have all just ended.
                    with suppress(ProcessLookupError, PermissionError), trio.CancelScope(shield=True):
                        os.killpg(process.pid, signal.SIGKILL)
                        await process.wait()
        finally:
            os.close(their_lifeline)
            os.close(lifeline)
