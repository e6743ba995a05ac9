"""The client's side of `ramet shell`.

The user's terminal never enters the sandbox: only bytes do, through three named pipes in a folder that the child can
see. One carries keys in, one carries output back, and the last carries the shell's exit code.
"""

import os
import select
import stat
import termios
import tty
from contextlib import ExitStack, suppress

from ramet.supervisor.control.client import call
from ramet.supervisor.control.protocol import Shell
from ramet.supervisor.errors import RametError
from ramet.supervisor.log.store import SessionFolder

_START_SECONDS = 60
_CHUNK_BYTES = 1 << 16
_STDIN = 0
_STDOUT = 1


def run_shell(folder: SessionFolder, task: str, attempt: int | None, command: str | None) -> int:
    """Run a shell, or one command, in a child's sandbox, and return its exit code."""
    interactive = os.isatty(_STDIN) and os.isatty(_STDOUT)
    name = f".ramet-shell-{os.urandom(8).hex()}"
    pipes_folder = call(folder, Shell(task, attempt))
    stem = os.path.join(pipes_folder, name)
    with ExitStack() as stack:
        keys = _make_pipe(stack, f"{stem}.in", os.O_RDWR)
        output = _make_pipe(stack, f"{stem}.out", os.O_RDONLY)
        exit_code = _make_pipe(stack, f"{stem}.code", os.O_RDONLY)
        terminal = _describe_terminal() if interactive else None
        call(folder, Shell(task, attempt, pipes=name, command=command, terminal=terminal))
        if not _has_started(output):
            raise RametError(f'The shell did not start. "{task}" may have just ended.')
        if interactive:
            stack.callback(termios.tcsetattr, _STDIN, termios.TCSADRAIN, termios.tcgetattr(_STDIN))
            tty.setraw(_STDIN)
        # A command reads standard input only from a terminal, so that a silent pipe cannot hold it up.
        return _copy_until_exit(keys, output, exit_code, reading=interactive or not command)


def _describe_terminal() -> list[str]:
    size = os.get_terminal_size()
    return [os.environ.get("TERM", "xterm"), str(size.lines), str(size.columns)]


def _make_pipe(stack: ExitStack, path: str, mode: int) -> int:
    """Make and open a named pipe. The child can write in that folder, so what was opened is checked."""
    os.mkfifo(path, 0o600)
    stack.callback(_remove, path)
    pipe = os.open(path, mode | os.O_NONBLOCK | os.O_NOFOLLOW)
    if not stat.S_ISFIFO(os.fstat(pipe).st_mode):
        raise RametError("The child replaced the shell's pipe.")
    return pipe


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _has_started(output: int) -> bool:
    """Wait for the one byte by which the other side says that the shell is running."""
    readable, _, _ = select.select([output], [], [], _START_SECONDS)
    return bool(readable) and bool(os.read(output, 1))


def _copy_until_exit(keys: int, output: int, exit_code: int, *, reading: bool) -> int:
    """Copy standard input to the shell and its output back, and return its exit code."""
    unsent = b""
    if not reading:
        os.close(keys)
    while True:
        sources = [output, exit_code]
        if reading and not unsent:
            sources.append(_STDIN)
        readable, writable, _ = select.select(sources, [keys] if unsent else [], [])
        if writable:
            written = os.write(keys, unsent)
            unsent = unsent[written:]
        if _STDIN in readable:
            unsent = os.read(_STDIN, _CHUNK_BYTES)
            if not unsent:
                reading = False
                os.close(keys)
        if output in readable and (data := os.read(output, _CHUNK_BYTES)):
            os.write(_STDOUT, data)
        elif output in readable or exit_code in readable:
            return _read_exit_code(exit_code)


def _read_exit_code(pipe: int) -> int:
    digits = os.read(pipe, 8)
    if not digits.isdigit():
        raise RametError("The child has ended, and its shell with it.")
    return int(digits) & 0xFF
