"""One run of a check in a sandbox that is ready for it."""

import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ramet.ipc import messages as m
from ramet.supervisor.merge.suites.result import SuiteRun
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import clipped
from ramet.supervisor.worktrees.workspace import Sandbox

__all__ = ["SuiteRun", "run_suite"]

# The worker enforces the timeout itself, and has this much longer to say so.
_GRACE_SECONDS = 60
# A command without any of the programs in `table.py` is not even parsed.
_KNOWN_PROGRAM = re.compile(r"\b(?:py\.?test|jest|vitest|npm|pnpm|yarn|go|cargo|make)\b")


async def run_suite(
    sandbox: Sandbox,
    command: str,
    env: Mapping[str, str],
    settings: Settings,
    *,
    only: Sequence[str] = (),
    skipped: Sequence[str] = (),
) -> SuiteRun:
    """Run the check `command`. With `only`, run just these tests of it. The tests in `skipped` do not count.

    A command in which Ramet finds no runner is run as it is, whatever the two lists say.
    """

    runs: list[m.Exited] = []

    async def execute(script: str, timeout: float, copy_to: str | None) -> m.Exited:
        request = m.RunCommand(script, dict(env), stream=False, timeout=timeout, copy_to=copy_to, wants_whole=True)
        runs.append(await sandbox.worker.ask(request, m.Exited, within=timeout + _GRACE_SECONDS))
        return runs[-1]

    if _KNOWN_PROGRAM.search(command) or _has_report(command, settings):
        from ramet.supervisor.merge.suites.stepping import run_in_steps

        if run := await run_in_steps(sandbox, execute, command, settings, only=only, skipped=skipped):
            return replace(run, whole=_whole_output(runs))
    exited = await execute(command, settings.check_timeout, None)
    return SuiteRun(exited.code, exited.output, exited.timed_out, whole=_whole_output([exited]))


def _whole_output(runs: Sequence[m.Exited]) -> str:
    """Return all that the shells of one check printed, unless it is short enough to be its `output`."""
    whole = "".join(run.whole or run.output for run in runs)
    if len(whole) <= m.SHOWN_OUTPUT and not any(run.whole for run in runs):
        return ""
    return clipped(whole, m.WHOLE_OUTPUT)


def _has_report(command: str, settings: Settings) -> bool:
    """Return whether `check_report` describes the command, or a part of it as in a goal's check."""
    if not settings.check or not settings.check_report:
        return False
    return command == settings.check or f"bash -c {shlex.quote(settings.check)}" in command
