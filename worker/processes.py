"""Starting, waiting for and ending the worker's processes.

Under bubblewrap the worker is PID 1, which `pkill python` inside the sandbox cannot end. In return it must reap
orphans, so every wait goes through `poll`, and `subprocess`, which reaps on its own, is not used.
"""

from __future__ import annotations

import os
import select

from ramet.ipc.lean import NamedTuple, signal, suppress
from ramet.worker.process_table import started_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import NoReturn, Protocol

    class Background(Protocol):
        """Work that goes on whatever the worker is waiting for."""

        def pipes(self) -> list[int]: ...

        def longest_sleep(self) -> float | None: ...

        def serve(self, ready: list[int]) -> None: ...


CHUNK = 1 << 16
_MAX_STRAY_PIPES = 64
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class PipedProcess(NamedTuple):
    """A process, and the worker's ends of its three pipes. Writing to `stdin` never blocks."""

    pid: int
    stdin: int
    stdout: int
    stderr: int


class Processes:
    """All the processes that the worker has started, and the one place in which it sleeps."""

    def __init__(self) -> None:
        # Unlike PATH, this has no folder that a child can change.
        self.own_path = os.environ.pop("RAMET_WORKER_PATH", "") or os.environ.get("PATH", os.defpath)
        self.background: Background | None = None
        self._own_programs: dict[str, str] = {}
        self._exits: dict[int, int | None] = {}
        self._groups: list[int] = []
        self._stray_pipes: list[int] = []
        self._wakeup, notify = os.pipe()
        os.set_blocking(notify, False)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], fds: Mapping[int, int], *, own_session: bool = False
    ) -> int:
        """Start `argv` in a process group of its own. `fds` maps its descriptors to ours."""
        env = {**os.environ, **env}
        program = self.locate(argv[0], env)
        # On macOS the supervisor finds a sandbox's processes by their session, so they must stay in it.
        if own_session and os.getpid() == 1:
            pid = os.fork()
            if pid == 0:
                _exec_in_new_session(program, argv, env, fds)
        else:
            actions = [(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in fds.items()]
            pid = os.posix_spawnp(
                program, list(argv), env, file_actions=actions, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
            )
        self._exits[pid] = None
        self._groups = [group for group in self._groups if _group_exists(group)]
        self._groups.append(pid)
        return pid

    def spawn_piped(self, argv: Sequence[str], env: Mapping[str, str], *, own_session: bool = False) -> PipedProcess:
        """Start `argv` with a pipe on each of its standard streams."""
        their_stdin, stdin = os.pipe()
        stdout, their_stdout = os.pipe()
        stderr, their_stderr = os.pipe()
        os.set_blocking(stdin, False)
        theirs = {0: their_stdin, 1: their_stdout, 2: their_stderr}
        try:
            pid = self.spawn(argv, env, theirs, own_session=own_session)
        finally:
            for fd in theirs.values():
                os.close(fd)
        return PipedProcess(pid, stdin, stdout, stderr)

    def exit_code(self, pid: int) -> int | None:
        """Return the code of `pid` if it has ended, and then forget the process."""
        if self._exits[pid] is None:
            return None
        return self._exits.pop(pid)

    def wait(self, pid: int) -> int:
        while (code := self.exit_code(pid)) is None:
            self.poll([])
        return code

    def poll(self, readers: Sequence[int], writers: Sequence[int] = (), timeout: float | None = None) -> list[int]:
        """Sleep until a descriptor is ready, a process ends or the time is up. Return the ready descriptors."""
        watched = [*readers, self._wakeup, *self._stray_pipes]
        if self.background:
            watched += self.background.pipes()
            longest = self.background.longest_sleep()
            if longest is not None and (timeout is None or timeout > longest):
                timeout = longest
        readable, writable, _ = select.select(watched, writers, [], timeout)
        if self._wakeup in readable:
            os.read(self._wakeup, CHUNK)
            self._reap()
        for fd in set(readable).intersection(self._stray_pipes):
            if not os.read(fd, CHUNK):
                self._stray_pipes.remove(fd)
                os.close(fd)
        if self.background:
            self.background.serve(readable)
        return [fd for fd in readable if fd in readers] + writable

    def discard_output(self, fd: int) -> None:
        """Keep emptying a pipe that a daemon still holds, so that writing to it neither blocks nor kills the daemon."""
        self._stray_pipes.append(fd)
        if len(self._stray_pipes) > _MAX_STRAY_PIPES:
            os.close(self._stray_pipes.pop(0))

    def kill_command(self, pid: int) -> None:
        """End `pid` and what it started, also in other process groups, as under `timeout`."""
        self.signal_tree(pid, signal.SIGKILL)

    def signal_tree(self, leader: int | None, number: int, mark: str = "") -> None:
        """Send a signal to `leader`, to each process with `mark` in its environment, and to all that they started."""
        reached: set[int] = set()
        while fresh := started_by(leader, mark) - reached:
            for member in fresh:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(member, number)
            reached |= fresh
            # Processes that may run on can start others for ever.
            if number == signal.SIGCONT:
                break
        if leader:
            signal_group(leader, number)

    def kill_all(self) -> None:
        """End everything that the worker started."""
        if os.getpid() != 1:
            for group in [*self._groups, *_adopted()]:
                self.kill_command(group)
            return
        # As PID 1 of a namespace, "every process" means those of this sandbox and no others.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(-1, signal.SIGKILL)
            while True:
                os.wait()

    def locate(self, name: str, env: Mapping[str, str]) -> str:
        """Return the path of a program. The worker's own git and bash are never the project's."""
        if name not in ("git", "bash"):
            return _find_program(name, env.get("PATH", os.defpath)) or name
        if name not in self._own_programs:
            found = _find_program(name, self.own_path)
            if not found:
                raise OSError(f"{name} is in no folder of PATH that lies outside the checkout and the package caches")
            self._own_programs[name] = found
        return self._own_programs[name]

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                if pid in self._exits:
                    self._exits[pid] = shell_exit_code(status)


def shell_exit_code(wait_status: int) -> int:
    """Return the code that a shell would report, for which death by a signal is 128 plus its number."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def _find_program(name: str, search_path: str) -> str | None:
    """Return the path of the program `name`, if there is one. `os.execvpe` imports a module to search."""
    if "/" in name:
        return name
    for folder in search_path.split(os.pathsep):
        path = f"{folder or '.'}/{name}"
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    return None


def _exec_in_new_session(program: str, argv: Sequence[str], env: Mapping[str, str], fds: Mapping[int, int]) -> NoReturn:
    """Become `argv`, in a new session. `posix_spawn` cannot in Pythons built against an old libc, such as conda's."""
    try:
        os.setsid()
        # If the machine runs out of memory, the kernel should pick a command and not the supervisor.
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("800")
        for theirs, ours in fds.items():
            os.dup2(ours, theirs)
        for number in _IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(program, list(argv), env)
    except (OSError, ValueError) as error:
        os.write(2, f"{argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _adopted() -> list[int]:
    """Return the worker's children. Without a sandbox on Linux, orphans are among them."""
    with suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as children:
        return [int(pid) for pid in children.read().split()]
    return []


def _group_exists(group: int) -> bool:
    return signal_group(group, 0)


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
