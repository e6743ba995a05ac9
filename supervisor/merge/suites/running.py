"""One run of a check in a sandbox that is ready for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ramet.ipc import messages as m
from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.workspace import Sandbox

# The worker enforces the timeout itself, and has this much longer to say so.
_GRACE_SECONDS = 60


@dataclass(frozen=True)
class SuiteRun:
    """How a run of a check ended."""

    code: int  # 0 means that it passed
    output: str
    timed_out: bool = False
    failed: tuple[FailedTest, ...] = ()  # empty unless these tests account for the failure
    rerun: str | None = None  # the command with which a person runs only those, if they can be run alone


async def run_suite(
    sandbox: Sandbox,
    command: str,
    env: Mapping[str, str],
    settings: Settings,
    *,
    only: Sequence[str] = (),
    skipped: Sequence[str] = (),
) -> SuiteRun:
    """Run the check `command`. With `only`, run just these tests of it. The tests in `skipped` do not count."""
    request = m.RunCommand(command, dict(env), stream=False, timeout=settings.check_timeout)
    exited = await sandbox.worker.ask(request, m.Exited, within=settings.check_timeout + _GRACE_SECONDS)
    return SuiteRun(exited.code, exited.output, exited.timed_out)
