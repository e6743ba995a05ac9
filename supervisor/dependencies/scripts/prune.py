"""Take the packages that the arguments name out of this environment, with those that only they need.

After the names come `--` and the uninstaller's command. Without those, the packages are inherited ones, which can only
be hidden. The variable KEPT names the packages that are still declared.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

INSTALLERS = {"pip", "setuptools", "wheel"}
STAND_IN = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'


def name_in(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement.strip())[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def packages_in(folders: list[str]) -> dict[str, metadata.Distribution]:
    """Return the packages by name. Of two with one name, the one in the earlier folder counts."""
    packages = reversed(list(metadata.distributions(path=folders)))
    return {name_in(package.metadata["Name"] or ""): package for package in packages}


def with_dependencies(names: set[str], installed: dict[str, metadata.Distribution]) -> set[str]:
    found = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in installed and name not in found:
            found.add(name)
            waiting += [name_in(line) for line in installed[name].requires or () if not re.search(";.*extra", line)]
    return found


def was_asked_for(package: metadata.Distribution) -> bool:
    # uv marks every package as requested.
    return package.read_text("REQUESTED") is not None and (package.read_text("INSTALLER") or "").strip() == "pip"


def unwanted(dropped: set[str], installed: dict[str, metadata.Distribution]) -> set[str]:
    doubtful = with_dependencies(dropped, installed)
    wanted = {name for name, package in installed.items() if was_asked_for(package)} | set(os.environ["KEPT"].split())
    kept = (installed.keys() - doubtful) | (wanted - dropped)
    return doubtful - with_dependencies(kept, installed) - INSTALLERS


def modules_of(package: metadata.Distribution) -> set[str]:
    """Return a package's top-level modules. A namespace such as `google` belongs to others too, and is left out."""
    names = (re.fullmatch(r"(\w+)(/__init__)?\.py", str(file)) for file in package.files or ())
    return {name[1] for name in names if name}


def hide(dropped: set[str]) -> None:
    installed = packages_in(sys.path)
    gone = unwanted(dropped, installed) & dropped
    still_there = {module for name in installed.keys() - gone for module in modules_of(installed[name])}
    for name in gone:
        for module in modules_of(installed[name]) - still_there:
            Path(sysconfig.get_path("purelib"), f"{module}.py").write_text(STAND_IN)


def uninstall(dropped: set[str], command: list[str]) -> None:
    own = packages_in([sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])
    if names := unwanted(dropped, own):
        sys.exit(subprocess.call([*command, *sorted(names)]))


def main(arguments: list[str]) -> None:
    if "--" in arguments:
        separator = arguments.index("--")
        uninstall(set(arguments[:separator]), arguments[separator + 1 :])
    else:
        hide(set(arguments))


if __name__ == "__main__":
    main(sys.argv[1:])
