"""Laying out when each task and each check ran."""

from collections.abc import Mapping, Sequence

from ramet.supervisor.log.model import Check, Session
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.report import tones
from ramet.supervisor.report.axis import Axis, Stretch
from ramet.supervisor.report.model import Bar, Timeline, Track
from ramet.supervisor.text import span
from ramet.supervisor.views import status

_MAX_TRACKS = 40
_MAX_BARS = 5000  # of tasks, and as many of checks
_LEAST_WIDTH = 0.2
_TICKS = 4


def timeline(session: Session, numbers: Mapping[Task, int], live: bool, now: float) -> Timeline:
    """Return the timeline up to `now`. Each of a few tasks has a row of its own, and many share the rows."""
    axis = Axis(session.started, now, _busy_stretches(session, live, now))
    painter = _Painter(axis, live, now)
    started = [task for task in numbers if task.attempts]
    attempts = sorted((attempt for task in started for attempt in task.attempts), key=lambda attempt: attempt.started)
    bars = {attempt: painter.attempt_bar(attempt, numbers[attempt.task]) for attempt in attempts[-_MAX_BARS:]}
    is_packed = len(started) > _MAX_TRACKS
    if is_packed:
        tracks = _packed("Tasks", list(bars.values()))
    else:
        tracks = []
        for task in started:
            rows = _packed(task.id, [bars[attempt] for attempt in task.attempts if attempt in bars])
            if rows and task.ended and not task.reopenings:
                rows[0].bars.insert(0, painter.waiting_bar(task, task.ended, numbers[task]))
            tracks += rows
    checks = list(session.checks.values())[-_MAX_BARS:]
    return Timeline(
        tasks=tracks,
        checks=_packed("Checks", [painter.check_bar(check) for check in checks]),
        gaps=_packed("Idle", [painter.gap_bar(gap) for gap in axis.gaps]),
        ticks=[span(axis.time_at(100 * tick / _TICKS) - session.started) for tick in range(_TICKS + 1)],
        is_packed=is_packed,
        left_out=len(attempts) - len(bars) + len(session.checks) - len(checks),
    )


def _busy_stretches(session: Session, live: bool, now: float) -> list[Stretch]:
    attempts = [(attempt.started, attempt.stopped or now) for attempt in session.attempts.values()]
    checks = [
        (check.start_time, check.start_time + (_seconds_of(check, live, now) or 0)) for check in session.checks.values()
    ]
    return attempts + checks


def _seconds_of(check: Check, live: bool, now: float) -> float | None:
    """Return how long a check has run. The log's state does not say that of one that was stopped."""
    if check.running and live:
        return now - check.start_time
    return check.seconds


class _Painter:
    """Turns times into bars."""

    def __init__(self, axis: Axis, live: bool, now: float) -> None:
        self._axis = axis
        self._live = live
        self._now = now

    def attempt_bar(self, attempt: Attempt, number: int) -> Bar:
        state = status.shown_state(attempt, self._live)
        seconds = max((attempt.stopped or self._now) - attempt.started, 0)
        title = f"{attempt.task.id}: {state}, {span(seconds)}"
        return self._bar(attempt.started, seconds, tones.of_state(state), title, number)

    def waiting_bar(self, task: Task, ended: float, number: int) -> Bar:
        """Return the bar for the task's whole time, which shows wherever no attempt is drawn over it."""
        began = task.attempts[0].started
        return self._bar(began, ended - began, "waiting", f"{task.id}: waiting to land", number)

    def check_bar(self, check: Check) -> Bar:
        outcome, tone = tones.of_check(check, self._live)
        title = f"Check {check.started.check}: {outcome}"
        seconds = _seconds_of(check, self._live, self._now)
        if seconds is not None:
            title += f", {span(seconds)}"
        return self._bar(check.start_time, seconds or 0, tone, title, None)

    def gap_bar(self, gap: Stretch) -> Bar:
        began, ended = gap
        return self._bar(began, ended - began, "quiet", f"Nothing ran for {span(ended - began)}", None)

    def _bar(self, began: float, seconds: float, tone: str, title: str, number: int | None) -> Bar:
        start = min(self._axis.place_of(began), 100 - _LEAST_WIDTH)
        width = max(self._axis.place_of(began + seconds) - start, _LEAST_WIDTH)
        return Bar(round(start, 3), round(width, 3), tone, title, number)


def _packed(label: str, bars: Sequence[Bar]) -> list[Track]:
    """Put each bar into the first row that is free when it starts. Once all rows are in use, bars overlap."""
    rows: list[list[Bar]] = []
    for bar in bars:
        row = next((row for row in rows if _end(row) <= bar.start + _LEAST_WIDTH), None)
        if row is None and len(rows) < _MAX_TRACKS:
            rows.append([bar])
        else:
            (row or min(rows, key=_end)).append(bar)
    return [Track("" if index else label, row) for index, row in enumerate(rows)]


def _end(row: Sequence[Bar]) -> float:
    return row[-1].start + row[-1].width
