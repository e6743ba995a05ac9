"""Choosing a back end by trying, from inside it, what it must stop."""

import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import trio

from ramet.sandbox import bubblewrap
from ramet.sandbox.aliases import host_mounts
from ramet.sandbox.backend import Backend, SandboxError
from ramet.sandbox.interpreter import entry_source, interpreter
from ramet.sandbox.launch import launch
from ramet.sandbox.policy import Access, Mount, Spec, environment, shared_folders, within
from ramet.sandbox.seatbelt import Seatbelt

_TRIAL_SECONDS = 60
# This program runs in the sandbox. The files, sockets and process that it tries to reach are all Ramet's own.
_TRIAL_PROGRAM = """
import _socket, os, sys
folder = sys.argv[1]
port = int(sys.argv[2])
host_pid = int(sys.argv[3])
overlay = sys.argv[4] == "True"
real_home = sys.argv[5] == "True"
second_paths = sys.argv[6:]
def works(action):
    try:
        return action() is not False
    except OSError:
        return False
findings = {
    "it cannot write in its own folder": not works(lambda: open(folder + "/own/file", "w")),
    "it cannot write in a copy-on-write folder": overlay and not works(lambda: open(folder + "/lower/file", "w")),
    "it can write outside its folder": works(lambda: open(folder + "/shown/file", "w")),
    "it can write in the home folder": real_home and os.access(os.path.expanduser("~"), os.W_OK),
    "it can read a hidden file": works(lambda: open(folder + "/hidden/secret")),
    "it can read a hidden file through a second mount": any(works(lambda: open(path)) for path in second_paths),
    "it can reach the host's network": works(lambda: _socket.socket().connect(("127.0.0.1", port))),
    "it can reach a socket of the host": works(lambda: _socket.socket(_socket.AF_UNIX).connect(folder + "/shown/s")),
    "it can signal a process of the host": host_pid != os.getpid() and works(lambda: os.kill(host_pid, 0)),
}
faults = [fault for fault, found in findings.items() if found]
print("; ".join(faults) or "contained")
"""


async def find_backend(scratch: Path) -> Backend:
    """Return the first back end that passes. `scratch` is a folder on the file system that will hold the worktrees."""
    backends: list[Backend] = [Seatbelt()] if sys.platform == "darwin" else [*bubblewrap.candidates()]
    faults: dict[str, str] = {}
    for backend in backends:
        fault = await trial(backend, scratch)
        if fault is None:
            return backend
        faults[backend.name] = fault
    causes = "\n".join(f"{name}: {fault}" for name, fault in faults.items()) or "bubblewrap was not found."
    if sys.platform == "darwin":
        fix = "Seatbelt cannot nest. Start Ramet from an ordinary terminal, outside any other sandbox."
    else:
        fix = bubblewrap.fix_for(causes)
    raise SandboxError(f"{causes}\n{fix}")


async def trial(backend: Backend, scratch: Path) -> str | None:
    """Run the trial program under `backend`, and return what is wrong with it, or None if nothing is."""
    with (
        tempfile.TemporaryDirectory(prefix="probe-", dir=scratch) as name,
        socket.create_server(("127.0.0.1", 0)) as tcp_listener,
        socket.socket(socket.AF_UNIX) as unix_listener,
    ):
        folder = Path(name).resolve()
        spec = _trial_spec(backend, folder, tcp_listener.getsockname()[1])
        with suppress(OSError):  # the path may be too long for a socket
            unix_listener.bind(str(folder / "shown" / "s"))
            unix_listener.listen()
        verdict = b""
        try:
            with trio.move_on_after(_TRIAL_SECONDS):
                async with launch(backend, spec) as sandboxed:
                    async for data in sandboxed.stream:
                        verdict += data
                    complaint = sandboxed.error_output()
                if (folder / "lower" / "file").exists():
                    return "a copy-on-write folder let a write through"
                if verdict == b"contained\n":
                    return None
                return verdict.decode(errors="replace").strip() or complaint or "it ended without a word"
        except SandboxError as error:
            return str(error)
    return f"it did not answer in {_TRIAL_SECONDS} s"


def _trial_spec(backend: Backend, folder: Path, port: int) -> Spec:
    """Make the trial's files in `folder`, and return the spec that runs the trial program on them."""
    own, shown, lower, hidden = (folder / name for name in ("own", "shown", "lower", "hidden"))
    for path in (own, shown, lower, hidden):
        path.mkdir()
    (hidden / "secret").touch()
    python = interpreter(backend)
    # A home inside a temp folder is replaced by a private one, which may well be writable.
    real_home = not within(Path.home().resolve(), shared_folders())
    arguments = map(str, (folder, port, os.getpid(), backend.overlay, real_home, *_second_paths(hidden / "secret")))
    mounts = (Mount(own, own, Access.WRITE), Mount(shown, shown), Mount(lower, lower, layer=folder / "layer"))
    return Spec(
        argv=(*python.argv, "-c", entry_source() + _TRIAL_PROGRAM, *arguments),
        cwd=own,
        env=environment(own),
        mounts=mounts + python.mounts,
        hidden=(hidden,),
    )


def _second_paths(file: Path) -> list[Path]:
    """Return the other paths to a file. They are found by trying, so that the masks are held to a second method."""
    mounts = host_mounts()
    on_device = {
        mount.device: mount.root / file.relative_to(mount.point) for mount in mounts if mount.point in file.parents
    }
    found = set()
    for mount in mounts:
        parts = on_device[mount.device].parts if mount.device in on_device else ()
        for start in range(1, len(parts)):
            candidate = mount.point.joinpath(*parts[start:])
            with suppress(OSError):
                if candidate != file and candidate.samefile(file):
                    found.add(candidate)
    return sorted(found)
