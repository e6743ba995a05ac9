"""The launch seam: a spec goes in, and a byte stream and a kill come out."""

import json
import marshal
import os
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import cache

import psutil
import trio

from ramet.sandbox.backend import Backend, Load, SandboxError
from ramet.sandbox.policy import Spec

_START_SECONDS = 60


class Sandboxed:
    """A running sandbox. `stream` is its first process's standard input and output."""

    def __init__(
        self, backend: Backend, launcher: subprocess.Popen[bytes], stream: trio.abc.Stream, errors: int
    ) -> None:
        self.stream = stream
        self.listeners: list[socket.socket] = []  # on the spec's ports, in its private loopback
        self._backend = backend
        self._launcher = launcher
        self._errors = errors
        self._root: psutil.Process | None = psutil.Process(launcher.pid)

    @property
    def pid(self) -> int:
        return self._launcher.pid

    async def kill(self) -> None:
        """Returns when every process of the sandbox is gone. Cancellation does not cut it short."""
        with trio.CancelScope(shield=True):
            dying = self._backend.kill(self._root) if self._root else []
            pause = 0.001
            while self._launcher.poll() is None or any(map(_alive, dying)):
                await trio.sleep(pause)
                pause = min(pause * 2, 0.05)
            self._root = None

    def load(self, *, exact: bool) -> Load:
        root = self._root
        return self._backend.load(root, exact=exact) if root else Load(0, 0)

    def complaint(self) -> str:
        """What it has written to standard error."""
        try:
            return os.read(self._errors, 8192).decode(errors="replace").strip()
        except BlockingIOError:
            return ""

    async def _find_root(self, info: trio.lowlevel.FdStream) -> None:
        """Killing bubblewrap itself while it starts can leave the sandbox alive, so learn the sandbox's own PID 1."""
        report = b""
        with trio.move_on_after(_START_SECONDS, shield=True):
            async for data in info:
                report += data
        with suppress(ValueError, KeyError, psutil.NoSuchProcess):
            root = psutil.Process(json.loads(report)["child-pid"])
            if root.ppid() == self.pid:
                self._root = root

    async def _take_listeners(self, line: socket.socket) -> None:
        """They are sent before any command runs. The end of the line comes when all are, or the sandbox is dead."""
        with trio.move_on_after(_START_SECONDS):
            while True:
                await trio.lowlevel.wait_readable(line)
                data, fds, _, _ = socket.recv_fds(line, 1, 1)
                self.listeners += [socket.socket(fileno=fd) for fd in fds]
                if not data:
                    return


@asynccontextmanager
async def launch(backend: Backend, spec: Spec) -> AsyncIterator[Sandboxed]:
    """Start `spec`. However the block is left, the sandbox's processes are gone afterwards."""
    await trio.lowlevel.checkpoint()
    (their_in, feed), (out, their_out), (errors, their_errors), (info, their_info) = (os.pipe() for _ in range(4))
    os.set_blocking(errors, False)
    stream = trio.StapledStream(trio.lowlevel.FdStream(feed), trio.lowlevel.FdStream(out))
    sandboxed = None
    try:
        with closing(trio.lowlevel.FdStream(info)) as info_stream, ExitStack() as ours:
            with ExitStack() as theirs:
                for fd in (their_in, their_out, their_errors, their_info):
                    theirs.callback(os.close, fd)
                entry, passed, line = backend.entry(spec), [their_info] * backend.mounts, None
                if spec.ports and backend.mounts:
                    line, their_line = socket.socketpair()
                    ours.enter_context(line)
                    passed.append(theirs.enter_context(their_line).fileno())
                    entry |= {"handover": passed[-1], "ports": spec.ports}
                try:
                    # Started on Trio's own thread: --die-with-parent follows the thread, and pool threads retire when
                    # idle. Being outside our process group keeps the terminal's Ctrl-C away.
                    launcher = subprocess.Popen(
                        backend.command(spec, their_info),
                        stdin=their_in,
                        stdout=their_out,
                        stderr=their_errors,
                        pass_fds=passed,
                        cwd="/" if backend.mounts else spec.cwd,
                        env={**spec.env, "RAMET_ENTRY": marshal.dumps(entry).hex()},
                        start_new_session=not backend.mounts,
                        process_group=_watchdog().pid if backend.mounts else None,
                    )
                except OSError as error:
                    raise SandboxError(f"{backend.name} could not be started: {error}") from error
            sandboxed = Sandboxed(backend, launcher, stream, errors)
            await sandboxed._find_root(info_stream)
            if line:
                await sandboxed._take_listeners(line)
        yield sandboxed
    finally:
        if sandboxed:
            await sandboxed.kill()
            for listener in sandboxed.listeners:
                listener.close()
        os.close(errors)
        await trio.aclose_forcefully(stream)


@cache
def _watchdog() -> subprocess.Popen[bytes]:
    """Leads the process group of all launchers, and kills that group when this process ends.

    If bubblewrap dies in its first moments, its half-made sandbox waits for it for ever, still in this group.
    """
    quiet = subprocess.DEVNULL
    script = "read -r _; kill -s KILL 0"
    return subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", env={}, process_group=0
    )


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
