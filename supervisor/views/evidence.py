"""Shortening the reason of a refusal, which was written for an agent, to what a person needs at a glance."""

import itertools
import re
from collections.abc import Sequence

from ramet.supervisor.merge.refusal import RERUN_LABEL, TESTS_LABEL, heading_of
from ramet.supervisor.text import both_ends

# Gradle prints 18 lines after the name of a failed test.
_OUTPUT_LINES = 20
_MAX_LINE = 600
# Ruby, Java, JavaScript and PHP print an error above its stack.
_FRAME = re.compile(r"\s+(?:at|from) \S|#\d+ ")
_FRAMES_SHOWN = 4


def shortened(evidence: list[str], tests: Sequence[str]) -> list[str]:
    """Return the lines to show of those that follow a reason's first line. `tests` are the failed tests."""
    if not tests:
        return _with_short_stacks(evidence)[-_OUTPUT_LINES:]
    outputs = list(itertools.takewhile(lambda line: not line.startswith((TESTS_LABEL, RERUN_LABEL)), evidence))
    lines = [_cut(line) for line in _first_outputs(outputs, tests)]
    rest = evidence[len(outputs) :]
    if rest and rest[0].startswith(TESTS_LABEL):
        names = rest.pop(0)
        if len(names) <= _MAX_LINE:
            lines.append(names)
    # The command that reruns the tests is kept whole or not at all, since a part of it would not run.
    if len("\n".join(rest)) <= _MAX_LINE:
        lines += rest
    return lines


def _with_short_stacks(lines: list[str]) -> list[str]:
    """Return the lines with only the top of each stack, which would push its error out of the last lines."""
    if len(lines) <= _OUTPUT_LINES:
        return lines
    kept = []
    for is_stack, group in itertools.groupby(lines, lambda line: bool(_FRAME.match(line))):
        run = list(group)
        if is_stack and len(run) > _FRAMES_SHOWN + 1:
            run = [*run[:_FRAMES_SHOWN], "[...]"]
        kept += run
    return kept


def _first_outputs(lines: list[str], tests: Sequence[str]) -> list[str]:
    """Return the output of as many tests as fit whole, or else both ends of the first test's."""
    headings = {heading_of(name) for name in tests}
    ends = [index for index, line in enumerate(lines) if index > 0 and line in headings]
    ends.append(len(lines))
    fitting = [end for end in ends if end <= _OUTPUT_LINES]
    if fitting:
        return lines[: fitting[-1]]
    return both_ends("\n".join(lines[: ends[0]]), _OUTPUT_LINES).split("\n")


def _cut(line: str) -> str:
    if len(line) <= _MAX_LINE:
        return line
    return f"{line[:_MAX_LINE]}..."
