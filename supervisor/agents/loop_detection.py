"""Noticing an agent that goes round in a circle."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ramet.supervisor.log.transcript import ModelReplied, ToolFinished, Turn, UserSaid

NUDGE_AT = 3
STOP_AT = 6
NUDGE = (
    f"You have now taken the same step {NUDGE_AT} times, and it has failed in the same way each time. "
    "Find the cause or try another way; if there is none, finish and say what blocks you. "
    "If you keep repeating it, you are stopped."
)
_LONGEST_CIRCLE = 3
# The files of long output, the numbers of jobs, timings, addresses and process ids.
_NOISE = re.compile(r"ramet-output/\S+|\[job \d+|\d+\.\d+|\d\d:\d\d:\d\d|\d+ ?m?s\b|0x[0-9a-f]+|\d{5,}")


class _Step(NamedTuple):
    """One reply's tool calls, and what came of them."""

    calls: list[tuple[str, str]]
    outputs: list[str]
    failed: bool


def without_noise(output: str) -> str:
    """Return the output without what differs between two runs that have the same outcome."""
    return _NOISE.sub("", output)


def repeats(turns: Sequence[Turn]) -> int:
    """Return how often the last step, or the last two or three, have been taken in a row, and failed alike."""
    # To take the noise out of many outputs is slow, and only a circle with a failure in it counts.
    steps = _latest_steps(turns)
    if not any(step.failed for step in steps[:_LONGEST_CIRCLE]):
        return 0
    steps = [step._replace(outputs=list(map(without_noise, step.outputs))) for step in steps]
    most = 0
    for length in range(1, _LONGEST_CIRCLE + 1):
        circle = steps[:length]
        if any(step.failed for step in circle):
            count = 1
            while steps[count * length : (count + 1) * length] == circle:
                count += 1
            most = max(most, count)
    return most


def _latest_steps(turns: Sequence[Turn]) -> list[_Step]:
    """Return the steps, newest first, back to the last message from outside."""
    steps: list[_Step] = []
    results: list[ToolFinished] = []
    for turn in reversed(turns):
        from_outside = isinstance(turn, UserSaid) and (turn.inbox or turn.briefed)
        if from_outside or len(steps) == _LONGEST_CIRCLE * STOP_AT:
            break
        if isinstance(turn, ToolFinished):
            results.append(turn)
        elif isinstance(turn, ModelReplied) and results:
            calls = [(call.name, call.arguments) for call in turn.calls]
            outputs = [result.output for result in results]
            steps.append(_Step(calls, outputs, failed=any(result.failed for result in results)))
            results = []
    return steps
