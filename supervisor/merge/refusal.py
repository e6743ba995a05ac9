"""Why work was not merged."""

from dataclasses import dataclass, field

from ramet.supervisor.errors import Cause
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.merge.checks import CheckResult
from ramet.supervisor.text import both_ends, listing, one_line, tail

TESTS_LABEL = "Failed tests: "
# This begins the last part of a reason. The command after it may have several lines.
RERUN_LABEL = "To run only these: "
_REASON_LINES = 100
# The first few failed tests share these lines for their output.
_OUTPUT_LINES = 80
_MAX_OUTPUTS = 5
_MAX_COMMAND = 4000


@dataclass(frozen=True)
class Refusal:
    """The answer of a gate or a queue that does not let an attempt through."""

    state: State  # the state that the attempt goes to
    summary: str
    evidence: str = ""  # such as the output of the check
    again: Again | None = None  # the kind of repair that could help
    conflicts: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    cause: Cause | None = None  # None where the user decides, as for work that is held for review
    check: CheckResult | None = field(default=None, compare=False)  # the run that `evidence` is taken from

    @property
    def reason(self) -> str | None:
        """The summary, followed by the end of the evidence if there is any."""
        if self.evidence.strip():
            return f"{self.summary}:\n{tail(self.evidence, _REASON_LINES)}"
        return self.summary or None

    @property
    def unquoted_output(self) -> str | None:
        """The output behind the refusal, unless `reason` has all of it."""
        output = self.check.output if self.check else self.evidence
        return None if output.rstrip() in (self.reason or "") else output


def heading_of(test: str) -> str:
    """Return the line that stands above a failed test's output in a reason."""
    return f"--- {one_line(test, 300)}"


def for_failed_check(summary: str, result: CheckResult, again: Again) -> Refusal:
    """Return the refusal of work on which a check fails, with what a person would want in order to mend it."""
    if result.install_failed:
        summary = "with its work merged in, the dependencies do not install"
        return Refusal(State.REJECTED, summary, evidence=result.output, again=again, cause=Cause.DEPENDENCIES)
    if result.timed_out:
        summary = f"{summary}, by timing out"
    names = result.failed_tests
    if not names:
        return Refusal(State.REJECTED, summary, evidence=result.output, again=again, cause=Cause.CHECK, check=result)
    shown = result.failed[:_MAX_OUTPUTS]
    lines = []
    for test in shown:
        lines.append(heading_of(test.name))
        lines.append(both_ends(test.output, _OUTPUT_LINES // len(shown)))
    lines.append(TESTS_LABEL + one_line(listing(names, 30), 3000))
    if result.rerun and len(result.rerun) <= _MAX_COMMAND:
        lines.append(RERUN_LABEL + result.rerun)
    return Refusal(
        State.REJECTED,
        f"{summary}, in {one_line(listing(names, 1), 200)}",
        evidence="\n".join(lines),
        again=again,
        failed_tests=names,
        cause=Cause.CHECK,
        check=result,
    )
