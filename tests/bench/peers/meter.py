"""The wall time, CPU time and peak memory of a command, with all that it starts."""

import shutil
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from support.project import alive

PATIENCE = 600
_SAMPLE_SECONDS = 0.2


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command, project):
    """Run the command in the project, and return its cost and what it printed.

    The CPU time is perf's count. `getrusage` misses every process that its parent does not wait for, such as those that
    end with a sandbox. Any new process counts towards the memory, so this needs a process namespace of its own.
    """
    counts = project.top / "counts"
    out = project.top / "out"
    err = project.top / "err"
    perf = [shutil.which("perf"), "stat", "--event=task-clock", "--field-separator=,", f"--output={counts}", "--"]
    earlier = set(psutil.pids())
    with out.open("w") as stdout, err.open("w") as stderr:
        started = time.monotonic()
        process = subprocess.Popen(
            [*perf, *command], cwd=project.root, env=project.env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    peak = 0
    while waiter.is_alive():
        assert time.monotonic() < started + PATIENCE, f"{command[0]} did not finish\n{err.read_text()[-3000:]}"
        peak = max(peak, _memory(_processes_since(earlier | {process.pid})))
        waiter.join(_SAMPLE_SECONDS)
    seconds = time.monotonic() - started
    assert process.returncode == 0, f"{command[0]} failed\n{out.read_text()[-3000:]}\n{err.read_text()[-3000:]}"
    _, left = psutil.wait_procs(_processes_since(earlier), timeout=5)
    assert not left, f"these outlived {command[0]}, and their work would not be counted: {left}"
    milliseconds = next(line for line in counts.read_text().splitlines() if "task-clock" in line).partition(",")[0]
    return Cost(seconds, float(milliseconds) / 1000, peak), out.read_text()


def _processes_since(earlier):
    return [process for process in psutil.process_iter() if process.pid not in earlier and alive(process)]


def _memory(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
