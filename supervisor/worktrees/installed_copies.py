"""Telling whether a virtualenv holds a copy of the project's own code, which no edit in a worktree would reach."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ramet.sandbox.policy import within
from ramet.supervisor.worktrees.disk import read_small_file


def has_copy_of_project(virtualenv: Path, checkouts: Collection[Path]) -> bool:
    """Return whether a folder in one of `checkouts` is installed there, and not as an editable package."""
    # As PEP 610 has it, these files say where each package came from.
    for record in virtualenv.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, RecursionError):
            match json.loads(read_small_file(record)):
                case {"url": str(url), "dir_info": dict(details)} if not details.get("editable"):
                    if within(Path(unquote(url.removeprefix("file://"))), checkouts):
                        return True
    return False
