"""The reader of each tool's settings."""

from collections.abc import Callable
from pathlib import Path

from ramet.supervisor.dependencies.registries import cargo, go, netrc, npm, pip, poetry, uv, yarn
from ramet.supervisor.dependencies.registries.handout import Handout

_READERS: dict[str, Callable[[Handout, Path], None]] = {
    "uv": uv.read,
    "pip": pip.read,
    "poetry": poetry.read,
    "npm": npm.read,
    "pnpm": npm.read_for_pnpm,
    "yarn": yarn.read,
    "cargo": cargo.read,
    "go": go.read,
}
_USE_NETRC = ("uv", "pip", "poetry", "go", "install")


def fill(handout: Handout, tool: str, checkout: Path) -> None:
    """Write the user's settings for the tool into `handout`."""
    tools = {tool}
    if tool == "pip" and uv.made_environment(checkout):
        tools.add("uv")  # such an environment may have no pip, and then `uv pip` installs the requirements
    for name, read in _READERS.items():
        if tools & {name, "install"}:
            read(handout, checkout)
    if tool in _USE_NETRC:
        netrc.write(handout)
