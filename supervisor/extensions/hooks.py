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

from ramet.supervisor.files import as_file
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.access import Hook, Moment
from ramet.supervisor.settings.trust import changed_script
from ramet.supervisor.text import one_line, span, tail

# Descriptor $1 is a lifeline: if it closes without a word, as when the supervisor is killed, the hook is killed too.
_TETHERED = '{ read -r -u "$1" _ || kill -s KILL 0; } >/dev/null 2>&1 & exec bash -c "$2"'


class Hooks:
    def __init__(self, journal: Journal, root: Path) -> None:
        self._journal = journal
        self._root = root
        self._at_once = trio.CapacityLimiter(32)

    def has(self, moment: Moment) -> bool:
        return any(hook.on == moment for hook in self._journal.state.settings.hooks)

    async def ask(self, moment: Moment, occasion: object, task: Task | None, /, **details: object) -> str | None:
        """The first veto. No hook runs twice to its end for one `occasion`, even across a crash."""
        state = self._journal.state
        about = {"task": task.id, "parent": task.parent and task.parent.id} if task else {}
        for number, hook in enumerate(state.settings.hooks, 1):
            if hook.on == moment:
                if (name := f"{moment}:{number}:{occasion}") not in state.hooks:
                    message = {"hook": moment, "session": state.id, "repository": str(self._root), **about, **details}
                    async with self._at_once:
                        await self._journal.record(e.HookStarted(name, hook.command))
                        self._journal.append(e.HookFinished(name, await self._run(hook, message)))
                if veto := state.hooks[name].veto:
                    return veto
        return None

    async def tell(self, moment: Moment, occasion: object, task: Task | None, /, **details: object) -> None:
        """For what has happened already, and cannot be vetoed."""
        if failure := await self.ask(moment, occasion, task, **details):
            self._journal.append(
                e.Noticed(f"{f'For {task.id}, the' if task else 'The'} {failure.removeprefix('the ')}")
            )

    async def _run(self, hook: Hook, message: Mapping[str, object]) -> str | None:
        name = f"the {hook.on} hook `{one_line(hook.command, 60)}`"
        if changed := changed_script(self._root, self._journal.state.start.scripts):
            return f"{name} was not run: {changed}"
        # Files, not pipes, so that neither a hook that reads nothing nor a daemon that it leaves can block.
        with as_file(json.dumps(message).encode() + b"\n") as given, tempfile.TemporaryFile() as printed:
            try:
                code = await self._execute(hook, given.fileno(), printed.fileno())
            except OSError as error:
                return f"{name} could not be started: {error}"
            printed.seek(max(printed.seek(0, os.SEEK_END) - 4000, 0))
            output = tail(printed.read(4000).decode(errors="replace"))
        if code is None:
            return f"{name} did not finish in {span(hook.timeout)}"
        return f"{name} said: {output or f'exit code {code}'}" if code else None

    async def _execute(self, hook: Hook, given: int, printed: int) -> int | None:
        theirs, lifeline = os.pipe()
        try:
            process = await trio.lowlevel.open_process(
                ["bash", "-c", _TETHERED, "hook", str(theirs), hook.command],
                stdin=given,
                stdout=printed,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs],
                cwd=self._root,
                start_new_session=True,
            )
            try:
                with trio.move_on_after(hook.timeout):
                    code = await process.wait()
                    os.write(lifeline, b"\n")
                    return code
                return None
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError), trio.CancelScope(shield=True):
                        os.killpg(process.pid, signal.SIGKILL)
                        await process.wait()
        finally:
            os.close(theirs)
            os.close(lifeline)
