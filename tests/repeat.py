"""Run `make test` again and again, and check that no run leaves anything behind. Linux only: `make test-repeat`."""

import argparse
import ctypes
import os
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


def make(arguments):
    """Its exit status and output. Orphans are reaped meanwhile, as init would."""
    with tempfile.TemporaryFile("w+") as output:
        redirect = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
        pid = os.posix_spawnp("make", ["make", "--silent", *arguments], os.environ, file_actions=redirect)
        while (ended := os.wait())[0] != pid:
            pass
        output.seek(0)
        return ended[1], output.read()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=int, nargs="?", default=10)
    parser.add_argument("make", nargs="*", default=["test"], help="the arguments of make")
    wanted = parser.parse_args()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in range(1, wanted.times + 1):
        before, started = things(), time.monotonic()
        status, output = make(wanted.make)
        if status:
            sys.exit(f"{output}\nRun {number} failed.")
        if left := [*strays(), *sorted(things() - before)]:
            sys.exit("\n  ".join([f"Run {number} left behind:", *left]))
        tally = output.splitlines()[-1].strip("= ").partition(" in ")[0]
        print(f"Run {number}: {tally} in {time.monotonic() - started:.0f} s, and nothing was left.", flush=True)


if __name__ == "__main__":
    main()
