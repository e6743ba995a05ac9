"""Forks of `ramet` that are killed, or get an error from the disk, at the nth step of an `apply`.

A step is each change to a file or folder, and each start of git, from the moment that the update makes its folder.
Python's audit events announce them all, so a step that is added to the product is tested without a change here.
"""

import atexit
import errno
import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.chmod", "os.utime", "subprocess.Popen"}


@functools.cache
def server():
    """Takes the place of the server in `forks`. `die_at` is then a step, an action, and a file that lists the steps.

    The step is a number, or a text that its description holds.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = subprocess.Popen([sys.executable, "-I", __file__], env={"PATH": os.environ["PATH"]}, **pipes)
    atexit.register(started.communicate)
    return started


def _describe(event, args):
    if event == "subprocess.Popen":
        return " ".join(word for word in args[1] if "=" not in word and word not in ("-c", "--no-pager"))
    return " ".join([event, *(os.fspath(arg) for arg in args if isinstance(arg, str | Path))])


def _arm(step, action, listing):
    record = os.open(listing, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    count, has_struck = 0, False

    def hook(event, args):
        nonlocal count, has_struck
        writes = event == "open" and not isinstance(args[0], int) and args[2] & (os.O_WRONLY | os.O_RDWR)
        if has_struck or not (writes or event in _CHANGES):
            return
        description = _describe(event, args)
        is_inside_a_removal = event in ("os.remove", "os.rmdir") and args[1] not in (None, -1)
        is_scratch = os.environ["TMPDIR"] in description or os.devnull in description
        if is_inside_a_removal or is_scratch or not (count or "ramet-apply" in description):
            return
        count += 1
        os.write(record, os.fsencode(description) + b"\n")
        if step != count and not (isinstance(step, str) and step in description):
            return
        has_struck = True
        if action == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if action == "error":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        Path(f"{listing}.paused").touch()
        while Path(f"{listing}.paused").exists():
            time.sleep(0.01)

    sys.addaudithook(hook)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from support import forks

    forks._arm = _arm
    forks._serve()
