"""How many runs of the check the merge queue needs, beside the latest release on the same work.

The counts come from each session's log. A check only sleeps and looks for files, so that runs at once do not compete
for cores. Every task has a slot from the start, so the tasks finish together.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from bench import release

from ramet.supervisor.worktrees.disk import remove_tree
from support import project as harness
from support.runners import RUNNERS

SEEDS = (1, 2, 3)
COUNTED_SECONDS = 2  # the length of a check whose runs are counted
TIMED_SECONDS = 10  # and of one by whose length a session's time is divided, so that starting up matters little


class Work(NamedTuple):
    """A session to measure. All its tasks but the `bad` ones should land."""

    tasks: dict[str, str]
    settings: dict[str, object]
    bad: frozenset[str] = frozenset()
    prepare: Callable[[harness.Project], object] = lambda _: None


class Counts(NamedTuple):
    """What one session took."""

    runs: int  # of any kind, finished or not
    full_runs: int
    runs_in_a_row: int
    lengths: float  # its time, in lengths of a timed check
    misjudged: int  # the good tasks that did not land, and the bad ones that did


def choose_bad(count, bad_count, seed):
    names = [f"t{number}" for number in range(count)]
    bad = frozenset(random.Random(seed).sample(names, bad_count))
    return {name: f"touch bad-{name}" if name in bad else f"touch good-{name}" for name in names}, bad


def opaque(count, bad_count, seed, seconds=COUNTED_SECONDS, **settings):
    tasks, bad = choose_bad(count, bad_count, seed)
    return Work(tasks, {"check": f"sleep {seconds}; ! ls bad-* >/dev/null 2>&1", **settings}, bad)


def pytest_suite(seed):
    """Each task has a test, which it breaks if it is bad. One more test makes the suite slow."""
    tasks, bad = choose_bad(24, 3, seed)
    runner = RUNNERS["pytest"]
    tests = {name: f"test ! -e bad-{name}" for name in tasks} | {"slow": f"sleep {COUNTED_SECONDS}"}

    def prepare(project):
        runner.prepare(project)
        project.commit(runner.tests("all", tests))

    return Work(tasks, {"check": runner.check, "repairs": 0}, bad, prepare)


def one_file(name, command, _seed):
    tasks = {f"t{number}": command.format(number=number) for number in range(20)}
    return Work(tasks, {"check": f"sleep {TIMED_SECONDS}"}, prepare=lambda project: project.commit({name: "first\n"}))


def runs_in_a_row(events, good):
    """Return the longest chain of full runs, each begun after the one before finished, until the good work landed."""
    good_attempts = {
        event["attempt"] for event in events if event["type"] == "attempt_started" and event["task"] in good
    }
    places = {}  # of each full run in its longest chain
    longest = until_last_landing = 0
    for event in events:
        if is_full_run(event):
            places[event["check"]] = longest + 1
        elif event["type"] == "check_finished":
            longest = max(longest, places.get(event["check"], 0))
        elif event["type"] == "line_moved" and good_attempts.intersection(event.get("attempts", ())):
            until_last_landing = longest
    return until_last_landing


def is_full_run(event):
    return event["type"] == "check_started" and event.get("purpose", "merge") == "merge"


def run(work, **more_settings):
    project = harness.Project(Path(tempfile.mkdtemp(prefix="ramet-bench-")))
    project.real = True
    try:
        project.init()
        work.prepare(project)
        started = time.monotonic()
        done = project.batch(work.tasks, jobs=len(work.tasks), **work.settings, **more_settings)
        seconds = time.monotonic() - started
        assert done.code in (0, 1), done
        events = project.events(done.json["session"])
    finally:
        project.close()
        remove_tree(project.top)
    good = work.tasks.keys() - work.bad
    landed = {name for name, state in done.states.items() if state == "merged"}
    return Counts(
        runs=sum(event["type"] == "check_started" for event in events),
        full_runs=sum(map(is_full_run, events)),
        runs_in_a_row=runs_in_a_row(events, good),
        lengths=round(seconds / TIMED_SECONDS, 1),
        misjudged=len(landed ^ good),
    )


@cache
def run_release(make_work, seed):
    """The release knows no `check_jobs`, so one session serves every row that differs only in that."""
    with release.using(release.install(release.RELEASE)):
        return run(make_work(seed))


def describe(sessions, field, unit):
    """Return the median over the seeds, with each seed's count and any wrong outcome."""
    values = [getattr(counts, field) for counts in sessions]
    text = f"{statistics.median(values):g} {unit}"
    if len(values) > 1:
        text += f" ({', '.join(map(str, values))})"
    if misjudged := sum(counts.misjudged for counts in sessions):
        text += f", and {misjudged} tasks ended wrongly"
    return text


def measure(report):
    """Report each row. A target is met if the median is within it, and just the good work landed with every seed."""

    def row(title, make_work, field, unit, target, seeds=SEEDS, **settings):
        ours = [run(make_work(seed), **settings) for seed in seeds]
        theirs = [run_release(make_work, seed) for seed in seeds]
        is_within = statistics.median(getattr(counts, field) for counts in ours) <= target
        is_right = not any(counts.misjudged for counts in ours)
        against = f"{release.RELEASE}: {describe(theirs, field, unit)}"
        report(title, describe(ours, field, unit), against, f"{target} at most", is_within and is_right)

    four_bad = partial(opaque, 32, 4, repairs=0)
    for jobs, target in ((8, 7), (2, 16)):
        title = f"32 tasks, 4 bad, an opaque check, {jobs} at once"
        row(title, four_bad, "runs_in_a_row", "runs in a row", target, check_jobs=jobs)
    fifteen_bad = partial(opaque, 100, 15, seconds=0.5)  # the release needs about 200 runs for each seed
    row("100 tasks, 15 bad, an opaque check, with repairs", fifteen_bad, "runs", "runs in all", 130)
    row("24 tasks, 3 bad, a pytest suite", pytest_suite, "full_runs", "full runs", 4)

    # These two leave nothing to chance.
    changelog = partial(one_file, "CHANGELOG.md", "echo '- Change {number}' >> CHANGELOG.md")
    same_line = partial(one_file, "version", "echo {number} > version")
    unit = "lengths of the check"
    row("20 tasks that each add a line to the changelog", changelog, "lengths", unit, 4, SEEDS[:1])
    row("20 commands that each rewrite the same line", same_line, "lengths", unit, 8, SEEDS[:1])
