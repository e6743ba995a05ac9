"""This checkout against the latest release. The two run by turns, since a machine's speed drifts."""

import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from support import project as harness

RELEASE = "7ecbd29"
TOP = Path(__file__).parents[2]
CURRENT = harness.RAMET
# Runs of one program differ by about this much, so a smaller difference between two shows nothing.
NOISE = 1.05


def install():
    """Install the release from this repository's history, once, and return its `ramet` command."""
    folder = TOP / "build" / f"release-{RELEASE}"
    command = folder / "bin" / "ramet"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", f"git+{TOP.as_uri()}@{RELEASE}"], check=True)
    return str(command)


def by_turns(action, turns):
    """Return the median seconds and the median CPU seconds of `action`, for this checkout and then for the release."""
    runs = {CURRENT: [], install(): []}
    try:
        for turn in range(turns):
            for command in sorted(runs, reverse=turn % 2 == 1):
                harness.RAMET = command
                runs[command].append(_measure(action))
    finally:
        harness.RAMET = CURRENT
    return [tuple(map(statistics.median, zip(*measured, strict=True))) for measured in runs.values()]


def _measure(action):
    cpu_before = _cpu_of_children()
    started = time.monotonic()
    action()
    return time.monotonic() - started, _cpu_of_children() - cpu_before


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
