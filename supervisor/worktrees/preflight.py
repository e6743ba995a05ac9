"""What a session needs of this machine: a folder for its state, a sandbox that works, and Ray for a cluster."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from ramet.sandbox.backend import Backend, SandboxError
from ramet.sandbox.probe import find_backend
from ramet.sandbox.unconfined import Unconfined
from ramet.supervisor.errors import BadInput, NoSandbox
from ramet.supervisor.home import ramet_home
from ramet.supervisor.settings.schema import Settings


def require_ray(settings: Settings) -> None:
    """Raise `BadInput` if the settings name a cluster and Ray is not installed."""
    if settings.cluster and not find_spec("ray"):
        raise BadInput(
            "--cluster needs Ray, here and on every node. Install Ramet with its extra: pip install '.[ray]'"
        )


async def prove_sandbox(settings: Settings) -> Backend:
    """Return a sandbox back end that has just been shown to work, and to do what the settings ask."""
    home = make_home()
    try:
        backend = Unconfined() if settings.no_sandbox else await find_backend(home)
    except SandboxError as error:
        raise NoSandbox(
            f"No sandbox works here, and Ramet runs nothing without one.\n{error}\n"
            "Only in a throwaway container that is itself the sandbox, pass --no-sandbox."
        ) from None
    if settings.worktrees == "overlay" and not backend.overlay:
        raise BadInput(
            f"--worktrees overlay needs bubblewrap 0.11, Linux 5.11, and {home} on a local file system. Use auto."
        )
    return backend


def make_home() -> Path:
    """Make the folder for Ramet's state, check that it can be written to, and return it."""
    home = ramet_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "sessions").mkdir(mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise BadInput(f"Cannot keep state in {home}: {error.strerror}. Set RAMET_HOME to a writable folder.") from None
    return home
