"""Judging the setting `caches` before a session starts."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings, TaskSpec

_BUILD_FOLDERS = ("build", "_build", "builddir", "target", "dist", "out", "obj", ".build")


def cache_entries(settings: Settings) -> list[str]:
    """Return the entries of `caches`. One that still has a slash is a path, and any other is a name at any depth."""
    return [entry.rstrip("/") for entry in settings.caches]


def command_to_warm(settings: Settings, specs: Sequence[TaskSpec]) -> str:
    """Return the check that fills the caches on the base, which is empty if only `setup` can."""
    if settings.check:
        return settings.check
    own_checks = {spec.check for spec in specs if spec.check}
    if len(own_checks) == 1:
        return own_checks.pop()
    return ""


def check_caches(repo: Repository, settings: Settings, base: str, specs: Sequence[TaskSpec]) -> list[str]:
    """Refuse entries that cannot be caches, and return what the user should know about the others."""
    if repo.in_place:
        return []
    for entry in settings.caches:
        _require_usable(repo, settings, base, entry)
        for command in (settings.setup, command_to_warm(settings, specs)):
            _require_it_takes_over(command or "", entry)
    notices = [
        f'The setting dependencies names "{name}", which looks like a build folder. Each worktree then gets your own '
        f'build, and may compile everything again. Move "{name}" to the setting caches.'
        for name in settings.dependencies
        if name in _BUILD_FOLDERS
    ]
    if settings.caches and settings.cluster:
        notices.append("The setting caches has no effect on a cluster, where every build starts cold.")
    elif settings.caches and not settings.setup and not command_to_warm(settings, specs):
        notices.append("The setting caches has no effect, since there is no check or setup to fill them on the base.")
    return notices


def _require_usable(repo: Repository, settings: Settings, base: str, entry: str) -> None:
    path = PurePosixPath(entry)
    if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == "~":
        raise BadInput(
            f'caches: "{entry}" is not inside the repository. Give a name such as "build", or a path from the '
            "repository's top. Package and compiler caches in your home folder need no setting."
        )
    if ".git" in path.parts:
        raise BadInput(f'caches: "{entry}" belongs to git. Name a folder that your build writes, such as "build".')
    if any(letter in entry for letter in "*?["):
        raise BadInput(f'caches: "{entry}" is a pattern. Give a plain name, which counts at any depth, or a path.')
    for part in path.parts:
        if part in settings.dependencies:
            raise BadInput(
                f'caches: "{entry}" overlaps "{part}" of the setting dependencies. A build folder belongs in caches '
                "alone, and installed packages belong in dependencies alone."
            )
    if repo.git("--literal-pathspecs", "ls-tree", base, "--", str(path)).out:
        raise BadInput(
            f'caches: git tracks "{entry}", or files in it. Name an ignored folder that only your build writes, or '
            "take this one out of git with `git rm -r --cached` and add it to .gitignore."
        )


def _require_it_takes_over(command: str, entry: str) -> None:
    """Refuse a command that would work on the base, and then fail wherever the folder is already there."""
    folder = rf"(\./)?{re.escape(str(PurePosixPath(entry)))}/?(?=$|[\s;&)])"
    if re.search(rf"\bmkdir\s+{folder}", command):
        raise BadInput(f'caches: `mkdir {entry}` fails once "{entry}" is cached. Write `mkdir -p {entry}` instead.')
    if re.search(rf"\brm\s+-\w+\s+{folder}", command):
        raise BadInput(
            f'caches: your setup or check removes "{entry}", so nothing is gained by keeping it. Take it out of '
            "caches, or leave the folder in place."
        )
