"""Completing a command, a task's id or a path on the input line."""

import os
import re
from pathlib import Path

from ramet.supervisor.extensions.skills.library import discover
from ramet.supervisor.ui.commands.table import COMMANDS
from ramet.supervisor.ui.link import Link


def candidates(link: Link, typed: str) -> list[str]:
    """Return the words that could replace the last word of what is typed so far."""
    *earlier, word = re.split(r"\s+", typed)
    if not earlier and word.startswith("/") and word.count("/") == 1:
        words = [f"/{name}" for name in (*COMMANDS, *discover(link.repo.root).skills)]
    elif len(earlier) == 1 and _takes_task(earlier[0]):
        words = list(link.state.tasks) if link.state else []
    else:
        words = _paths(link.repo.root, word) if word else []
    return sorted({one for one in words if one.startswith(word) and one.isprintable()})


def hint(link: Link, typed: str) -> str:
    """Return what to show while a command's name is being typed: the names that fit, or the usage of the only one."""
    if not re.fullmatch(r"/\S*", typed):
        return ""
    names = candidates(link, typed)
    if len(names) == 1 and (command := COMMANDS.get(names[0].removeprefix("/"))):
        return f"{names[0]} {command.usage}  {command.meaning}"
    return "  ".join(names)


def _takes_task(name: str) -> bool:
    command = COMMANDS.get(name.removeprefix("/"))
    return command is not None and command.takes_task


def _paths(root: Path, word: str) -> list[str]:
    """Return the paths in the user's checkout that start with `word`. Those of folders end in a slash."""
    folder, slash, start = word.removeprefix("@").rpartition("/")
    found = []
    try:
        with os.scandir(root / (folder or slash)) as entries:
            for entry in entries:
                hidden = entry.name.startswith(".") and not start
                if entry.name.startswith(start) and not hidden:
                    ending = "/" if entry.is_dir() else ""
                    found.append(word + entry.name.removeprefix(start) + ending)
    except (OSError, ValueError):
        return []
    return found
