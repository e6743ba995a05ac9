"""Finding out, after a trial of the check has passed, which of its folders could serve as `caches`."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ramet.ipc import messages as m
from ramet.supervisor.merge.suites.running import run_suite
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.workspace import Sandbox

_LOOK_SECONDS = 60
_MARK = ".ramet-trial"


@dataclass(frozen=True, kw_only=True)
class CacheSearch:
    """Where to look for what the check has built."""

    folders: Sequence[str] = ()
    files: Sequence[str] = ()
    # A project's own script may need its build folder to be absent, or may remove it. Only a second run shows that.
    run_twice: bool = False
    on_second_run: Callable[[], None] = lambda: None


NO_SEARCH = CacheSearch()


async def find_caches(sandbox: Sandbox, settings: Settings, search: CacheSearch) -> tuple[str, ...]:
    """Return the folders and files that the check has made in this sandbox, and that it can start from."""
    made = await _passing(sandbox, search.folders, '[ ! -L {0} ] && [ -d {0} ] && [ -n "$(ls -A {0})" ]')
    files = await _passing(sandbox, search.files, "[ ! -L {0} ] && [ -f {0} ]")
    if not (made or files) or not search.run_twice:
        return made + files
    assert settings.check
    search.on_second_run()
    marked = await _passing(sandbox, made, f"touch {{0}}/{_MARK}")
    if (await run_suite(sandbox, settings.check, {}, settings)).code:
        return ()
    return await _passing(sandbox, marked, f"[ -e {{0}}/{_MARK} ]") + files


async def _passing(sandbox: Sandbox, folders: Sequence[str], command: str) -> tuple[str, ...]:
    """Return the folders for which `command` succeeds, with the folder's path in place of `{0}`."""
    if not folders:
        return ()
    lines = [
        f"{command.format(shlex.quote(str(sandbox.root / folder)))} && echo {number}"
        for number, folder in enumerate(folders)
    ]
    request = m.RunCommand("\n".join(lines), {}, stream=False, timeout=_LOOK_SECONDS)
    exited = await sandbox.worker.ask(request, m.Exited, within=2 * _LOOK_SECONDS)
    numbers = exited.output.splitlines()
    return tuple(folder for number, folder in enumerate(folders) if str(number) in numbers)
