"""What the sandbox of an install, or of a `generated` command, gets so that it can reach the registries."""

import os
from pathlib import Path

from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.dependencies.registries import user_settings
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.network import hosts
from ramet.supervisor.worktrees.workspace import ExtraAccess, Sandbox

SETTINGS_FOLDER = "ramet-registries"  # in the sandbox's temp folder
_WRITE_SECONDS = 60


def install_access(settings: Settings) -> ExtraAccess:
    """Return the access that `install_network` adds to that of a child."""
    if isinstance(settings.install_network, str):
        return ExtraAccess(e.Access(network=(hosts.ANY,)))
    return ExtraAccess(e.Access(network=settings.install_network))


async def hand_in_settings(sandbox: Sandbox, tool: str, checkout: Path, *, credentials: bool) -> dict[str, str]:
    """Write the user's settings for the tool's registries into the sandbox. Return the variables that go with them."""
    folder = sandbox.temp / SETTINGS_FOLDER / os.urandom(4).hex()
    found = await run_sync(lambda: user_settings(tool, checkout, folder, credentials=credentials))
    if found.files:
        files = {str(folder / name): text for name, text in found.files.items()}
        await sandbox.worker.ask(m.WriteFiles(files), m.Done, within=_WRITE_SECONDS)
    return dict(found.variables)
