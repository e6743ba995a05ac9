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

    def wait_for_trust(self) -> bool:
        """Return whether no hook may run until the user trusts a script that has changed."""
        return bool(changed_script(self._root, self._journal.state.start.scripts))

    async def ask(self, moment: Moment, occasion: object, task: Task | None, /, **details: object) -> str | None:
        """Run the moment's hooks in order until one vetoes, and return that veto.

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
                    veto = await self._run(hook, message)
                    self._journal.append(e.HookFinished(run_name, veto))
            if veto := state.hooks[run_name].veto:
                return veto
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

    async def _run(self, hook: Hook, message: Mapping[str, object]) -> str | None:
        """Run one hook, and return its veto if it failed."""
        name = f"the {hook.on} hook `{one_line(hook.command, 60)}`"
        if changed := changed_script(self._root, self._journal.state.start.scripts):
            return f"{name} was not run: {changed}"
        # These are files, not pipes, so that neither a hook that reads nothing nor a daemon that it leaves can block.
        with as_file(json.dumps(message).encode() + b"\n") as stdin, tempfile.TemporaryFile() as stdout:
            try:
                code = await self._execute(hook, stdin.fileno(), stdout.fileno())
            except OSError as error:
                if is_shortage(error):
                    raise  # a hook that could not be forked has vetoed nothing
                return f"{name} could not be started: {error}"
            size = stdout.seek(0, os.SEEK_END)
            stdout.seek(max(size - _MAX_OUTPUT_BYTES, 0))
            output = tail(stdout.read(_MAX_OUTPUT_BYTES).decode(errors="replace"))
        if code is None and size > _MAX_PRINTED_BYTES:
            return f"{name} was ended, since it printed more than {_MAX_PRINTED_BYTES >> 20} MiB"
        if code is None:
            return f"{name} did not finish in {span(hook.timeout)}"
        if code == 0:
            return None
        said = output or f"exit code {code}"
        return f"{name} said: {said}"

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
