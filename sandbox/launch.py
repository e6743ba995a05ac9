"""Starting a process in a sandbox, and killing everything in that sandbox.

The process that Ramet starts is the launcher. With bubblewrap, the sandbox's own first process is the launcher's
child, and bubblewrap reports its id on the info pipe. That first process is the root, which a kill is aimed at.
With the other back ends, the launcher is itself the root.

A sandbox with a private loopback has no way out. For each port of the spec, its first process makes a listening socket
inside and hands it over on a socket pair, so that the supervisor can accept the connections from outside.

A mask cannot be mounted on a file that the host has just removed, and bubblewrap then gives up. No command has run at
that point, so the sandbox is started again.
"""

import json
import marshal
import os
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import cache

import psutil
import trio

from ramet.sandbox.backend import Backend, Load, SandboxError
from ramet.sandbox.policy import Spec

_START_SECONDS = 60
_SPARE_STARTS = 2


class Sandboxed:
    """A running sandbox. `stream` is its first process's standard input and output."""

    def __init__(
        self, backend: Backend, launcher: subprocess.Popen[bytes], stream: trio.abc.Stream, errors: int
    ) -> None:
        self.stream = stream
        self.listeners: list[socket.socket] = []  # on the spec's ports, in its private loopback
        self.setup_failed = False  # it ended before its mounts were made
        self._backend = backend
        self._launcher = launcher
        self._errors = errors
        self._root: psutil.Process | None = psutil.Process(launcher.pid)

    @property
    def pid(self) -> int:
        """The id of the launcher, from which all of the sandbox's processes descend."""
        return self._launcher.pid

    async def kill(self) -> None:
        """Kill the sandbox, and return when all its processes are gone. Cancellation does not cut this short."""
        with trio.CancelScope(shield=True):
            dying = self._backend.kill(self._root) if self._root else []
            pause = 0.001
            while self._launcher.poll() is None or any(map(_alive, dying)):
                await trio.sleep(pause)
                pause = min(pause * 2, 0.05)
            self._root = None

    def load(self, *, exact: bool) -> Load:
        """Measure what the sandbox uses. This may run in a thread while the sandbox is being killed."""
        root = self._root
        return self._backend.load(root, exact=exact) if root else Load(0, 0)

    def error_output(self) -> str:
        """Return what the sandbox has written to standard error since the last call."""
        try:
            return os.read(self._errors, 8192).decode(errors="replace").strip()
        except BlockingIOError:
            return ""

    async def _find_root(self, info: trio.lowlevel.FdStream) -> None:
        """Learn the sandbox's own PID 1, since killing bubblewrap while it starts can leave the sandbox alive."""
        report = b""
        with trio.move_on_after(_START_SECONDS, shield=True):
            async for data in info:
                report += data
        with suppress(ValueError, KeyError, psutil.NoSuchProcess):
            root = psutil.Process(json.loads(report)["child-pid"])
            if root.ppid() == self.pid:
                self._root = root

    async def _wait_for_mounts(self, setup: socket.socket) -> None:
        """Wait until the sandbox closes its end of `setup`. If it has not read its byte, the kernel reports a reset."""
        with trio.move_on_after(_START_SECONDS):
            await trio.lowlevel.wait_readable(setup)
            try:
                setup.recv(1)
            except ConnectionResetError:
                self.setup_failed = True

    async def _take_listeners(self, handover: socket.socket) -> None:
        """Receive the listeners. `handover` closes before any command runs: when all are sent, or the sandbox dies."""
        with trio.move_on_after(_START_SECONDS):
            while True:
                await trio.lowlevel.wait_readable(handover)
                data, fds, _, _ = socket.recv_fds(handover, 1, 1)
                self.listeners += [socket.socket(fileno=fd) for fd in fds]
                if not data:
                    return


@asynccontextmanager
async def launch(backend: Backend, spec: Spec) -> AsyncIterator[Sandboxed]:
    """Start `spec`. However the block is left, the sandbox's processes are gone afterwards."""
    sockets = backend.sockets_to_mask(spec)
    spare_starts = _SPARE_STARTS
    while True:
        hidden = (*spec.hidden, *(found.path for found in sockets))
        async with _launch_once(backend, replace(spec, hidden=hidden)) as sandboxed:
            if not sandboxed.setup_failed or not spare_starts:
                yield sandboxed
                return
        # The sockets are not listed anew. The list only shrinks, so this ends however fast they come and go.
        remaining = [found for found in sockets if found.is_still_there()]
        if remaining == sockets:
            spare_starts -= 1
        sockets = remaining


@asynccontextmanager
async def _launch_once(backend: Backend, spec: Spec) -> AsyncIterator[Sandboxed]:
    await trio.lowlevel.checkpoint()
    their_stdin, our_stdin = os.pipe()
    our_stdout, their_stdout = os.pipe()
    errors, their_errors = os.pipe()
    info, their_info = os.pipe()
    os.set_blocking(errors, False)
    stream = trio.StapledStream(trio.lowlevel.FdStream(our_stdin), trio.lowlevel.FdStream(our_stdout))
    sandboxed = None
    try:
        with closing(trio.lowlevel.FdStream(info)) as info_stream, ExitStack() as ours:
            with ExitStack() as theirs:
                for fd in (their_stdin, their_stdout, their_errors, their_info):
                    theirs.callback(os.close, fd)
                setup = handover = their_handover = None
                if backend.mounts:
                    setup, their_setup = socket.socketpair()
                    ours.enter_context(setup)
                    theirs.enter_context(their_setup)
                    setup.send(b".")
                    spec = replace(spec, setup_fd=their_setup.fileno())
                if spec.ports and backend.mounts:
                    handover, their_handover = socket.socketpair()
                    ours.enter_context(handover)
                    theirs.enter_context(their_handover)
                launcher = _start_launcher(
                    backend,
                    spec,
                    stdin=their_stdin,
                    stdout=their_stdout,
                    stderr=their_errors,
                    info=their_info,
                    handover=their_handover,
                )
            sandboxed = Sandboxed(backend, launcher, stream, errors)
            await sandboxed._find_root(info_stream)
            if setup:
                await sandboxed._wait_for_mounts(setup)
            if handover:
                await sandboxed._take_listeners(handover)
        yield sandboxed
    finally:
        if sandboxed:
            await sandboxed.kill()
            for listener in sandboxed.listeners:
                listener.close()
        os.close(errors)
        await trio.aclose_forcefully(stream)


def _start_launcher(
    backend: Backend, spec: Spec, *, stdin: int, stdout: int, stderr: int, info: int, handover: socket.socket | None
) -> subprocess.Popen[bytes]:
    """Start the back end's command, outside Ramet's process group so that the terminal's Ctrl-C does not reach it.

    This must run on Trio's own thread: --die-with-parent follows the thread, and pool threads end when they are idle.
    """
    entry_steps = backend.entry(spec)
    passed_fds = []
    if backend.mounts:
        passed_fds.append(info)
    if spec.setup_fd is not None:
        passed_fds.append(spec.setup_fd)
    if handover:
        passed_fds.append(handover.fileno())
        entry_steps |= {"handover": handover.fileno(), "ports": spec.ports}
    try:
        return subprocess.Popen(
            backend.command(spec, info),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=passed_fds,
            cwd="/" if backend.mounts else spec.cwd,
            env={**spec.env, "RAMET_ENTRY": marshal.dumps(entry_steps).hex()},
            start_new_session=not backend.mounts,
            process_group=_watchdog().pid if backend.mounts else None,
        )
    except OSError as error:
        raise SandboxError(f"{backend.name} could not be started: {error}") from error


@cache
def _watchdog() -> subprocess.Popen[bytes]:
    """Return the process that leads the process group of all launchers, and kills that group when Ramet ends.

    If bubblewrap dies in its first moments, its half-made sandbox waits for it for ever, still in this group.
    """
    return subprocess.Popen(
        ["/bin/sh", "-c", "read -r _; kill -s KILL 0"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={},
        process_group=0,
    )


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
