"""Run `make test` again and again, and check that no run leaves anything behind. Linux only: `make test-repeat`."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
# Where tests and the programs that they run could put something.
PLACES = [tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm", "/var/lib", "~", "~/.config", "~/.local/state"]


def things():
    entries = {str(entry) for place in PLACES for entry in Path(place).expanduser().glob("*")}
    # pytest keeps this one folder for all its runs, so it is what lies inside that counts.
    own = {entry for entry in entries if Path(entry).name.startswith("pytest-of-")}
    entries = entries - own | {str(entry) for folder in own for entry in Path(folder).glob("*") if entry.exists()}
    return entries | set(Path("/proc/self/mounts").read_text().splitlines())


def strays():
    """Whatever a run has orphaned is now a child of this process."""
    _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=2)
    return [f"process {process.pid}: {' '.join(process.cmdline())}" for process in alive]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=int, nargs="?", default=10)
    parser.add_argument("make", nargs="*", default=["test"], help="the arguments of make")
    wanted = parser.parse_args()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in range(1, wanted.times + 1):
        before, started = things(), time.monotonic()
        run = subprocess.run(["make", "--silent", *wanted.make], stdout=subprocess.PIPE, text=True)
        if run.returncode:
            sys.exit(f"{run.stdout}\nRun {number} failed.")
        if left := [*strays(), *sorted(things() - before)]:
            sys.exit("\n  ".join([f"Run {number} left behind:", *left]))
        tally = run.stdout.splitlines()[-1].strip("= ").partition(" in ")[0]
        print(f"Run {number}: {tally} in {time.monotonic() - started:.0f} s, and nothing was left.", flush=True)


if __name__ == "__main__":
    main()
