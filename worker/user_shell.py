"""`ramet shell`, from the inside: a fork of the worker carries a shell's terminal to two named pipes."""

import fcntl
import os
import select
import struct
import termios

from ramet.ipc.lean import signal, suppress
from ramet.ipc.messages import OpenShell

_LAST_READS = 20  # enough to empty a terminal's buffer


def open_shell(request: OpenShell) -> None:
    if os.fork():
        return
    try:
        signal.set_wakeup_fd(-1)
        os.closerange(3, 4096)
        base = os.path.join(os.environ["TMPDIR"], request.name)
        keys, screen = os.open(f"{base}.in", os.O_RDONLY | os.O_NONBLOCK), os.open(f"{base}.out", os.O_WRONLY)
        os.set_blocking(keys, True)
        os.write(screen, b"+")
        code = os.waitstatus_to_exitcode(_run(request, keys, screen))
        os.write(os.open(f"{base}.code", os.O_WRONLY), str(code if code >= 0 else 128 - code).encode())
    finally:
        os._exit(0)


def _run(request: OpenShell, keys: int, screen: int) -> int:
    """Returns the shell's wait status."""
    pid, terminal = os.forkpty() if request.terminal else (os.fork(), None)
    if not pid:
        if request.terminal:
            os.environ["TERM"], *size = request.terminal
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", *map(int, size), 0, 0))
        else:
            for ours, theirs in ((keys, 0), (screen, 1), (screen, 2)):
                os.dup2(ours, theirs)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp("bash", ["bash", "--norc", *(("-c", request.command) if request.command else ())])
    status, last_reads = None, _LAST_READS
    if terminal is not None:
        with suppress(OSError):
            # A background job may keep the terminal open, so the shell's end is looked for too.
            while last_reads:
                if status is None and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                    status = ended[1]
                ready = select.select([keys, terminal], [], [], 0.2)[0]
                if status is not None:
                    last_reads = last_reads - 1 if ready else 0
                if ready:
                    if not (data := os.read(ready[0], 1 << 16)):
                        break
                    os.write(terminal if ready[0] == keys else screen, data)
        os.close(terminal)
    return os.waitpid(pid, 0)[1] if status is None else status
