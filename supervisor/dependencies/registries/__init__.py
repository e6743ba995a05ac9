"""The user's own settings for package registries, in a form that an install in a sandbox can use.

A sandbox hides the files that hold tokens, and passes on few variables. So each tool's module reads the user's
settings as that tool would, and writes those that concern registries into a `Handout`. Whatever it does not know stays
behind: the user's proxy, cache folders, and tokens that serve only to publish.

In all functions here, `tool` is `Project.tool`, where "install" stands for all tools, and `checkout` is the project's
folder in the user's checkout. A file that cannot be read or parsed counts as empty.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ramet.supervisor.dependencies.registries.handout import Handout


@dataclass(frozen=True)
class RegistrySettings:
    """The variables for one step of an install, and the files at which they point."""

    variables: Mapping[str, str] = field(repr=False)
    files: Mapping[str, str] = field(repr=False)  # the text of each, by a relative path that may have a folder in it


def user_settings(tool: str, checkout: Path, folder: Path, *, credentials: bool) -> RegistrySettings:
    """Return the settings for a step that finds the files in `folder`. Without `credentials`, they hold no secret."""
    handout = _read(tool, checkout, folder, credentials=credentials)
    return RegistrySettings(variables=handout.variables, files=handout.files)


def secrets(checkout: Path) -> set[str]:
    """Return each secret that `user_settings` could hand out, also in the forms in which a tool would print it."""
    return _read("install", checkout, Path(), credentials=True).secrets


def registry_hosts(tool: str, checkout: Path) -> tuple[str, ...]:
    """Return the hosts that this user's installs need, as entries for `install_network`."""
    return tuple(_read(tool, checkout, Path(), credentials=False).hosts)


def _read(tool: str, checkout: Path, folder: Path, *, credentials: bool) -> Handout:
    from ramet.supervisor.dependencies.registries.table import fill

    handout = Handout(folder, credentials=credentials)
    fill(handout, tool, checkout)
    return handout
