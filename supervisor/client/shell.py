"""`ramet shell`, from the outside. The user's terminal never enters the sandbox: only bytes do, through named pipes."""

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


def run_shell(folder: SessionFolder, task: str, attempt: int | None, command: str | None) -> int:
    name, interactive = f".ramet-shell-{os.urandom(8).hex()}", os.isatty(0) and os.isatty(1)
    base = os.path.join(call(folder, Shell(task, attempt)), name)
    with ExitStack() as stack:
        keys, screen, code = (
            _pipe(stack, f"{base}.{end}", mode)
            for end, mode in (("in", os.O_RDWR), ("out", os.O_RDONLY), ("code", os.O_RDONLY))
        )
        terminal = (
            [os.environ.get("TERM", "xterm"), *map(str, reversed(os.get_terminal_size()))] if interactive else None
        )
        call(folder, Shell(task, attempt, name, command, terminal))
        if not select.select([screen], [], [], _START_SECONDS)[0] or not os.read(screen, 1):
            raise RametError(f'The shell did not start. "{task}" may have just ended.')
        if interactive:
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0)
        # A command reads standard input only from a terminal, so that a silent pipe cannot hold it up.
        return _carry(keys, screen, code, reading=interactive or not command)


def _pipe(stack: ExitStack, path: str, mode: int) -> int:
    """The child can write in that folder, so what was opened is checked."""
    os.mkfifo(path, 0o600)
    stack.callback(_remove, path)
    fd = os.open(path, mode | os.O_NONBLOCK | os.O_NOFOLLOW)
    if not stat.S_ISFIFO(os.fstat(fd).st_mode):
        raise RametError("The child replaced the shell's pipe.")
    return fd


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _carry(keys: int, screen: int, code: int, *, reading: bool) -> int:
    unsent = b""
    if not reading:
        os.close(keys)
    while True:
        readable, writable, _ = select.select(
            [screen, code, *[0] * (reading and not unsent)], [keys] * bool(unsent), []
        )
        if writable:
            unsent = unsent[os.write(keys, unsent) :]
        if 0 in readable and not (unsent := os.read(0, 1 << 16)):
            reading = False
            os.close(keys)
        if screen in readable and (data := os.read(screen, 1 << 16)):
            os.write(1, data)
        elif screen in readable or code in readable:
            said = os.read(code, 8)
            if not said.isdigit():
                raise RametError("The child has ended, and its shell with it.")
            return int(said) & 0xFF
