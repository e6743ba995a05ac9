"""The last commit against the latest release. Both are installed as a user would, and they run by turns."""

import resource
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support import project as harness

RELEASE = "7ecbd29"
TOP = Path(__file__).parents[2]
# Two series of one program differ by about this much, so a smaller difference between two programs shows nothing.
NOISE = 1.05


class Comparison(NamedTuple):
    """Medians over the turns. A ratio is taken within each turn, since a machine's speed drifts."""

    seconds: float
    release_seconds: float
    ratio: float
    cpu_ratio: float


@cache
def install(revision):
    """Install a commit from this repository's history, unless that was done before, and return its `ramet` command."""
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=TOP, text=True).strip()
    folder = TOP / "build" / f"bench-{commit[:12]}"
    command = folder / "bin" / "ramet"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", f"git+{TOP.as_uri()}@{commit}"], check=True)
    return str(command)


@contextmanager
def using(command):
    """Have the tests' projects start this `ramet` command, for the length of the block."""
    usual = harness.RAMET
    harness.RAMET = command
    try:
        yield
    finally:
        harness.RAMET = usual


def by_turns(action, turns):
    """Run `action` with each of the two installs in every turn. They take turns at going first, too."""
    ours = []
    theirs = []
    order = [(install("HEAD"), ours), (install(RELEASE), theirs)]
    for _ in range(turns):
        for command, runs in order:
            runs.append(measure(command, action))
        order.reverse()
    pairs = list(zip(ours, theirs, strict=True))
    return Comparison(
        seconds=statistics.median(run.seconds for run in ours),
        release_seconds=statistics.median(run.seconds for run in theirs),
        ratio=statistics.median(new.seconds / old.seconds for new, old in pairs),
        cpu_ratio=statistics.median(new.cpu / old.cpu for new, old in pairs),
    )


class Run(NamedTuple):
    seconds: float
    cpu: float


def measure(command, action):
    """Return the time of `action` with this `ramet` command, and the CPU time of all its processes."""
    cpu_before = _cpu_of_children()
    started = time.monotonic()
    with using(command):
        action()
    return Run(time.monotonic() - started, _cpu_of_children() - cpu_before)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
