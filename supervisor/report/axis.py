"""The timeline's axis. Long stretches in which nothing ran are drawn short, so that a night's wait hides no work."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

Stretch = tuple[float, float]  # a start and an end

_SHORTEST_GAP = 60
# These are parts of the time in which something ran.
_LEAST_SHARE_TO_SHORTEN = 0.25
_DRAWN_SHARE_OF_ONE = 0.03
_DRAWN_SHARE_OF_ALL = 0.3


class Axis:
    """Turns a time into a place, in percent of the width, and back."""

    def __init__(self, start: float, end: float, busy: Iterable[Stretch]) -> None:
        end = max(end, start + 0.001)
        idle = _idle_stretches(start, end, busy)
        busy_seconds = max(end - start - sum(last - first for first, last in idle), 0.001)
        shortest = max(_SHORTEST_GAP, busy_seconds * _LEAST_SHARE_TO_SHORTEN)
        self.gaps = [(first, last) for first, last in idle if last - first > shortest]
        drawn = busy_seconds * min(_DRAWN_SHARE_OF_ONE, _DRAWN_SHARE_OF_ALL / max(len(self.gaps), 1))

        self._times = [start]
        lengths = [0.0]
        for first, last in self.gaps:
            length = lengths[-1] + first - self._times[-1]
            self._times += [first, last]
            lengths += [length, length + drawn]
        lengths.append(lengths[-1] + end - self._times[-1])
        self._times.append(end)
        self._places = [length / lengths[-1] * 100 for length in lengths]

    def place_of(self, time: float) -> float:
        return _interpolate(time, self._times, self._places)

    def time_at(self, place: float) -> float:
        return _interpolate(place, self._places, self._times)


def _idle_stretches(start: float, end: float, busy: Iterable[Stretch]) -> list[Stretch]:
    idle = []
    reached = start
    for first, last in [*sorted(busy), (end, end)]:
        if reached < first <= end:
            idle.append((reached, first))
        reached = max(reached, last)
    return idle


def _interpolate(value: float, inputs: Sequence[float], outputs: Sequence[float]) -> float:
    """Return the output on the straight line between the two nearest inputs, or the output at an end."""
    after = bisect_right(inputs, value)
    if after == 0:
        return outputs[0]
    if after == len(inputs):
        return outputs[-1]
    before = after - 1
    share = (value - inputs[before]) / (inputs[after] - inputs[before])
    return outputs[before] + share * (outputs[after] - outputs[before])
