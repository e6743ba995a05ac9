"""`ramet shell`, from the inside: a fork of the worker carries a shell's terminal to two named pipes."""

import fcntl
import os
import select
import struct
import termios

from ramet.ipc.lean import signal, suppress
from ramet.ipc.messages import OpenShell
from ramet.worker.processes import CHUNK, shell_exit_code

_LAST_READS = 20  # enough to empty a terminal's buffer


def open_shell(request: OpenShell, bash: str) -> None:
    """Start the shell in a fork, and return at once."""
    if os.fork():
        return
    try:
        signal.set_wakeup_fd(-1)
        os.closerange(3, 4096)
        base = os.path.join(os.environ["TMPDIR"], request.name)
        keys = os.open(f"{base}.in", os.O_RDONLY | os.O_NONBLOCK)
        screen = os.open(f"{base}.out", os.O_WRONLY)
        os.set_blocking(keys, True)
        os.write(screen, b"+")  # tells the other end that the pipes are open
        argv = [bash, "--norc"]
        if request.command:
            argv += ["-c", request.command]
        if request.terminal:
            status = _run_on_terminal(argv, request.terminal, keys, screen)
        else:
            status = _run_on_pipes(argv, keys, screen)
        code_pipe = os.open(f"{base}.code", os.O_WRONLY)
        os.write(code_pipe, str(shell_exit_code(status)).encode())
    finally:
        os._exit(0)


def _run_on_pipes(argv: list[str], keys: int, screen: int) -> int:
    """Run the shell directly on the two pipes, and return its wait status."""
    pid = os.fork()
    if pid == 0:
        os.dup2(keys, 0)
        os.dup2(screen, 1)
        os.dup2(screen, 2)
        _exec_bash(argv)
    return os.waitpid(pid, 0)[1]


def _run_on_terminal(argv: list[str], description: list[str], keys: int, screen: int) -> int:
    """Run the shell on a new terminal, and return its wait status."""
    pid, terminal = os.forkpty()
    if pid == 0:
        kind, rows, columns = description
        os.environ["TERM"] = kind
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", int(rows), int(columns), 0, 0))
        _exec_bash(argv)
    status = _relay(pid, terminal, keys, screen)
    os.close(terminal)
    if status is None:
        _, status = os.waitpid(pid, 0)
    return status


def _relay(pid: int, terminal: int, keys: int, screen: int) -> int | None:
    """Copy between the terminal and the pipes. Return the shell's wait status if it was seen to end."""
    status = None
    reads_left = _LAST_READS
    with suppress(OSError):
        while reads_left:
            # A background job may keep the terminal open, so the shell's end is looked for too.
            if status is None:
                ended, its_status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    status = its_status
            ready, _, _ = select.select([keys, terminal], [], [], 0.2)
            if status is not None:
                if not ready:
                    break
                reads_left -= 1
            if ready:
                data = os.read(ready[0], CHUNK)
                if not data:
                    break
                os.write(terminal if ready[0] == keys else screen, data)
    return status


def _exec_bash(argv: list[str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(argv[0], ["bash", *argv[1:]])
