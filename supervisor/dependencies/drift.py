"""Noticing that the user has not installed what their own checkout declares, as after a `git pull` or `ramet apply`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ramet.supervisor.dependencies.documents import parse_json, string
from ramet.supervisor.dependencies.locks import locked_versions
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.user_files import text_of
from ramet.supervisor.dependencies.user_setup import package_name

_PYTHON_TOOLS = ("pip", "poetry", "uv")
# A pin with a marker may not be meant for this machine.
_PIN = re.compile(r"^([A-Za-z0-9][\w.-]*)(?:\[[^\]\n]*\])? *== *([\w.!+]+)[ \t]*(?:[#\\].*)?\r?$", re.MULTILINE)


def drift(root: Path, project: Project) -> str | None:
    """Describe a package of the checkout at `root` whose installed version the project does not declare, if any."""
    folders = [path for path in project.outputs if os.path.isdir(root / path)]
    if not folders:
        return None
    declared = defaultdict(set)
    for name, version in _declared(root, project):
        declared[name].add(version)
    if not declared:
        return None
    read = _python_packages if project.tool in _PYTHON_TOOLS else _node_packages
    for folder in folders:
        for name, version in read(root / folder):
            if name in declared and _plain(version) not in map(_plain, declared[name]):
                return f"{folder} has {name} {version}, and not {min(declared[name])}"
    return None


def _declared(root: Path, project: Project) -> Iterator[tuple[str, str]]:
    pairs: set[tuple[str, str]] = set()
    for path in project.lock_files:
        pairs |= locked_versions(project.tool, text_of(root / path).encode()) or set()
    if project.tool == "pip":
        for path in project.files:
            if path.endswith(".txt"):
                pairs.update(_PIN.findall(text_of(root / path)))
    for name, version in pairs:
        if not version:
            continue
        if project.tool in _PYTHON_TOOLS:
            yield package_name(name), version
        else:
            yield name, version


def _python_packages(environment: Path) -> Iterator[tuple[str, str]]:
    """Yield the packages that came from a registry."""
    for record in sorted(environment.glob("lib/*/site-packages/*.dist-info")):
        name, _, version = record.stem.partition("-")
        if not (record / "direct_url.json").exists():
            yield package_name(name), version


def _node_packages(modules: Path) -> Iterator[tuple[str, str]]:
    """Yield the packages at the top, apart from aliases and links to the user's own code."""
    for folder in sorted([*modules.glob("[!.@]*"), *modules.glob("@*/*")]):
        name = str(folder.relative_to(modules))
        if folder.is_symlink() and "node_modules" not in folder.resolve().parts:
            continue
        manifest = parse_json(text_of(folder / "package.json"))
        if string(manifest, "name") == name and string(manifest, "version"):
            yield name, string(manifest, "version")


def _plain(version: str) -> str:
    """Return a version's release numbers alone, since tools spell the rest in several ways."""
    release = re.split(r"[^\d.]", version.removeprefix("v"))[0]
    parts = [part.lstrip("0") for part in release.split(".")]
    return ".".join(parts).rstrip(".")
