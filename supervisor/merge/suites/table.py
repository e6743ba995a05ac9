"""The test runners that Ramet knows, and which stages of a check they run."""

from collections.abc import Awaitable, Callable

from ramet.supervisor.merge.suites import cargo, go, jest, make, package_scripts, pytest_runner, vitest
from ramet.supervisor.merge.suites.chain import Chain, Stage
from ramet.supervisor.merge.suites.configured import configured_runners
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.launchers import Call, find_call
from ramet.supervisor.merge.suites.runner import Runner
from ramet.supervisor.settings.schema import Settings

# For each program, the function that returns the runner of a stage that calls it, or None if it runs no known tests.
# `running.py` must know each of these names too.
PROGRAMS: dict[str, Callable[[Stage, Call, Files], Awaitable[Runner | None]]] = {
    "pytest": pytest_runner.recognize,
    "py.test": pytest_runner.recognize,
    "jest": jest.recognize,
    "jest.js": jest.recognize,
    "vitest": vitest.recognize,
    "npm": package_scripts.recognize,
    "pnpm": package_scripts.recognize,
    "yarn": package_scripts.recognize,
    "go": go.recognize,
    "cargo": cargo.recognize,
    "make": make.recognize,
}


async def find_runners(chain: Chain, settings: Settings, files: Files) -> dict[Stage, Runner]:
    """Return the runner of each stage that has one, in the order of the stages."""
    configured = configured_runners(chain, settings)
    runners: dict[Stage, Runner] = {}
    for stage in chain.stages():
        call = find_call(stage.words)
        if stage in configured:
            runners[stage] = configured[stage]
        elif call and call.program in PROGRAMS and (runner := await PROGRAMS[call.program](stage, call, files)):
            runners[stage] = runner
    return runners
