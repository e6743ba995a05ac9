"""Finding out which tests fail on a commit before any work is judged against it.

A test that fails there is a known failure, and later runs leave it out. The check is run again without those tests
until it passes, since only then have its later stages run. A failure that no named test explains cannot be left out,
and then nothing can be told apart from it.
"""

from collections.abc import Iterable

import trio
from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.checks import CheckRequest, CheckResult, Checks
from ramet.supervisor.text import tail

# A runner that stops at its first failure shows only one known failure in each run.
_MAX_ROUNDS = 20
# A test may be flaky, so it must fail this many more times than `check_retries` asks before it counts as known.
_MORE_FOR_NAMED_TESTS = 2


class Standing(Struct, frozen=True):
    """What the check makes of a commit."""

    known_failures: tuple[str, ...] = ()  # it passes without these tests
    is_unexplained: bool = False  # it fails, and leaving out tests does not help
    output: str = ""  # of the run that failed
    failures: tuple[CheckResult, ...] = ()  # the runs that showed the known failures

    @property
    def passes(self) -> bool:
        return not self.known_failures and not self.is_unexplained


class Comparison(Struct, frozen=True):
    """The check's verdict on some work, apart from what fails on its base."""

    result: CheckResult
    base: Standing

    @property
    def is_to_blame(self) -> bool:
        return not self.result.passed and not self.base.is_unexplained


class Baselines:
    """Works out the standing of commits. Finished runs are remembered, so asking again costs nothing."""

    def __init__(self, journal: Journal, checks: Checks) -> None:
        self._journal = journal
        self._state = journal.state
        self._checks = checks
        self._comparing = trio.StrictFIFOLock()  # so that the tasks share the runs on their base
        self._last_outage: Unavailable | None = None

    async def assess(self, command: str, commit: str, known: Iterable[str] = ()) -> Standing:
        """Return the standing of `commit`. The tests in `known` are taken to fail."""
        request = CheckRequest(command, commit, skipped=tuple(sorted(known)))
        if not command:
            return Standing()
        output = ""
        failures: list[CheckResult] = []
        for _ in range(_MAX_ROUNDS):
            result, failing = await self._steady_failures(request)
            if result.passed:
                return Standing(request.skipped, output=output, failures=tuple(failures))
            output = result.output
            failures.append(result)
            if failing <= set(request.skipped):
                break
            request = replace(request, skipped=tuple(sorted(failing.union(request.skipped))))
        return Standing(is_unexplained=True, output=output)

    async def without_mended(self, command: str, commit: str, known: tuple[str, ...]) -> Standing | CheckResult:
        """Return the standing of a commit on which the check has passed without the `known` failures.

        A test leaves them only if a full run passes with it, since it may pass alone and fail among the others. If a
        mended test makes another one fail, the result is the run that shows this.
        """
        still_failing: tuple[str, ...] = ()
        if self.can_run_alone(known):
            results = await self._checks.until_it_passes(CheckRequest(command, commit).subset(known), 1)
            still_failing = results[-1].failed_tests
            if not results[-1].passed and (not still_failing or set(still_failing) >= set(known)):
                return Standing(known)
        standing = await self.assess(command, commit, set(known).intersection(still_failing))
        if standing.is_unexplained:
            return Standing(known)
        new_failures = set(standing.known_failures).difference(known)
        for failure in standing.failures:
            if new_failures.intersection(failure.failed_tests):
                return failure
        return standing

    async def compare(
        self, command: str, commit: str, base: str, purpose: e.Purpose = "merge", known: tuple[str, ...] = ()
    ) -> Comparison:
        """Judge `commit` alone, against `base`. Raise `Unavailable` if the base no longer passes as it did.

        The tests in `known` are taken to fail on both.
        """
        request = CheckRequest(command, commit, since=base, purpose=purpose)
        result, _ = await self._steady_failures(replace(request, skipped=known))
        if result.passed:
            return Comparison(result, Standing(known))
        async with self._comparing:
            standing = await self.assess(command, base, known)
        if known := standing.known_failures:
            result, _ = await self._steady_failures(replace(request, skipped=known))
        if known and result.passed and self.can_run_alone(known):
            with_mended = await self.without_mended(command, commit, known)
            if isinstance(with_mended, CheckResult):
                result = with_mended
        comparison = Comparison(result, standing)
        if comparison.is_to_blame:
            async with self._comparing:
                await self._require_control(CheckRequest(command, base, skipped=known), result.check)
        return comparison

    def outage(self, line: int, failure: CheckResult) -> Unavailable:
        """Log that the check fails where it passed before, and return the error that pauses the waiting work."""
        commit = self._state.checks[failure.check].started.commit
        reason = f"the check now fails on {commit[:12]}, where it passed before, so it cannot judge any work"
        self._journal.append(e.TipFailed(line, failure.check))
        self._journal.append(
            e.Noticed(
                f"The check now fails on {commit[:12]}, where it passed before. Something outside the work has "
                "changed, such as a service that the tests use. No task is blamed. Mend that, try it with "
                f"`ramet doctor --run-check --session {self._state.id}`, and run `ramet resume`.\n"
                f"{tail(failure.output)}"
            )
        )
        return Unavailable(reason, lambda: self._has_passed_since(failure.check), cause=Cause.MACHINE)

    async def _steady_failures(self, request: CheckRequest) -> tuple[CheckResult, set[str]]:
        """Return the check's verdict, and the tests that fail each time. Those are run alone where they can be."""
        retries = self._state.settings.check_retries
        result = (await self._checks.until_it_passes(request, 1))[-1]
        if result.passed or not retries:
            return result, set(result.failed_tests)
        if result.rerun:
            subset = request.subset(result.failed_tests)
            alone = await self._checks.until_it_passes(subset, retries + _MORE_FOR_NAMED_TESTS)
            if failing := _failed_in_all([result, *alone]):
                return result, failing
        more = _MORE_FOR_NAMED_TESTS if result.failed else 0
        results = await self._checks.until_it_passes(request, 1 + retries + more)
        return results[-1], _failed_in_all(results)

    async def _require_control(self, request: CheckRequest, failed_check: int) -> None:
        """Raise unless the check has passed, or passes now on the base, since that run failed."""
        if self._has_passed_since(self._state.checks[failed_check].started_by_then):
            return
        if failed_check <= self._state.forgiven and (outage := self._last_outage):
            raise outage
        for _ in range(1 + self._state.settings.check_retries):
            result = await self._checks.run_once(request)
            if result.passed:
                return
        self._last_outage = self.outage(e.ROOT, result)
        raise self._last_outage

    def _has_passed_since(self, number: int) -> bool:
        later = (self._state.checks[index] for index in range(number + 1, len(self._state.checks) + 1))
        return any(check.started.purpose == "merge" and check.finished and check.finished.passed for check in later)

    def can_run_alone(self, tests: Iterable[str]) -> bool:
        runs = (check.finished for check in self._state.checks.values() if check.finished and check.finished.rerun)
        return {test.name for run in runs for test in run.failed}.issuperset(tests)


def _failed_in_all(results: list[CheckResult]) -> set[str]:
    return set.intersection(*(set(result.failed_tests) for result in results))
