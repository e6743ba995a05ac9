"""Telling whether a virtualenv holds a copy of the project's own code, which no edit in a worktree would reach."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ramet.sandbox.policy import within

_MAX_RECORD_BYTES = 1 << 16


def has_copy_of_project(virtualenv: Path, checkouts: Collection[Path]) -> bool:
    """Return whether a folder in one of `checkouts` is installed there, and not as an editable package."""
    for record in virtualenv.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, RecursionError):
            match _read(record):
                case {"url": str(url), "dir_info": dict(details)} if not details.get("editable"):
                    if within(Path(unquote(url.removeprefix("file://"))), checkouts):
                        return True
    return False


def _read(record: Path) -> object:
    """Return where a package came from, as PEP 610 notes it. An install may have left anything under that name."""
    if record.is_symlink() or not record.is_file():
        return None
    with record.open("rb") as file:
        return json.loads(file.read(_MAX_RECORD_BYTES))
