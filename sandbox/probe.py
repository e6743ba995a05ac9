"""Choosing a back end by trying, from inside it, what it must stop."""

import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import trio

from ramet.sandbox import bubblewrap
from ramet.sandbox.backend import Backend, SandboxError
from ramet.sandbox.interpreter import entry_source, interpreter
from ramet.sandbox.launch import launch
from ramet.sandbox.policy import Access, Mount, Spec, environment, shared_folders, within
from ramet.sandbox.seatbelt import Seatbelt

_SECONDS = 60
_TRIAL = """
import _socket, os, sys
folder, port, host_pid, overlay = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "True"
def works(action):
    try:
        return action() is not False
    except OSError:
        return False
faults = [fault for fault, found in {
    "it cannot write in its own folder": not works(lambda: open(folder + "/own/file", "w")),
    "it cannot write in a copy-on-write folder": overlay and not works(lambda: open(folder + "/lower/file", "w")),
    "it can write outside its folder": works(lambda: open(folder + "/shown/file", "w")),
    "it can write in the home folder": os.access(os.path.expanduser("~"), os.W_OK) and sys.argv[5] == "True",
    "it can read a hidden file": works(lambda: open(folder + "/hidden/secret")),
    "it can reach the host's network": works(lambda: _socket.socket().connect(("127.0.0.1", port))),
    "it can reach a socket of the host": works(lambda: _socket.socket(_socket.AF_UNIX).connect(folder + "/shown/s")),
    "it can signal a process of the host": host_pid != os.getpid() and works(lambda: os.kill(host_pid, 0)),
}.items() if found]
print("; ".join(faults) or "contained")
"""


async def find_backend(scratch: Path) -> Backend:
    """The first back end that passes. `scratch` is a folder on the file system that will hold the worktrees."""
    backends: list[Backend] = [Seatbelt()] if sys.platform == "darwin" else [*bubblewrap.candidates()]
    faults: dict[str, str] = {}
    for backend in backends:
        if (fault := await trial(backend, scratch)) is None:
            return backend
        faults[backend.name] = fault
    causes = "\n".join(f"{name}: {fault}" for name, fault in faults.items()) or "bubblewrap was not found."
    if sys.platform == "darwin":
        fix = "Seatbelt cannot nest. Start Ramet from an ordinary terminal, outside any other sandbox."
    else:
        fix = bubblewrap.fix_for(causes)
    raise SandboxError(f"{causes}\n{fix}")


async def trial(backend: Backend, scratch: Path) -> str | None:
    """What is wrong with `backend`, or None."""
    with (
        tempfile.TemporaryDirectory(prefix="probe-", dir=scratch) as name,
        socket.create_server(("127.0.0.1", 0)) as bait,
        socket.socket(socket.AF_UNIX) as local_bait,
    ):
        folder = Path(name).resolve()
        spec = _spec(backend, folder, bait.getsockname()[1])
        with suppress(OSError):  # the path may be too long for a socket
            local_bait.bind(str(folder / "shown" / "s"))
            local_bait.listen()
        verdict = b""
        try:
            with trio.move_on_after(_SECONDS):
                async with launch(backend, spec) as sandboxed:
                    async for data in sandboxed.stream:
                        verdict += data
                    complaint = sandboxed.complaint()
                if (folder / "lower" / "file").exists():
                    return "a copy-on-write folder let a write through"
                if verdict == b"contained\n":
                    return None
                return verdict.decode(errors="replace").strip() or complaint or "it ended without a word"
        except SandboxError as error:
            return str(error)
    return f"it did not answer in {_SECONDS} s"


def _spec(backend: Backend, folder: Path, port: int) -> Spec:
    own, shown, lower, hidden = (folder / name for name in ("own", "shown", "lower", "hidden"))
    for path in (own, shown, lower, hidden):
        path.mkdir()
    (hidden / "secret").touch()
    python = interpreter(backend)
    # A home inside a temp folder is replaced by a private one, which may well be writable.
    real_home = not within(Path.home().resolve(), shared_folders())
    arguments = map(str, (folder, port, os.getpid(), backend.overlay, real_home))
    mounts = (Mount(own, own, Access.WRITE), Mount(shown, shown), Mount(lower, lower, layer=folder / "layer"))
    return Spec(
        (*python.argv, "-c", entry_source() + _TRIAL, *arguments),
        own,
        environment(own),
        mounts + python.mounts,
        (hidden,),
    )
