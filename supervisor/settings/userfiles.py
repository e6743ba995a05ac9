"""The files in the user's configuration folder, which no child can read or write."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from ramet.supervisor.files import replace_file
from ramet.supervisor.settings.tomlfile import read_toml


def user_file(name: str = "config.toml") -> Path:
    """Return the path of a file in Ramet's part of the user's configuration folder."""
    configuration = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(configuration, "ramet", name)


def read_user_file(name: str) -> dict[str, Any]:
    """Return the TOML document in one of the user's files, or an empty one if the file does not exist."""
    path = user_file(name)
    return read_toml(path) if os.path.exists(path) else {}


@contextmanager
def editing(name: str) -> Iterator[dict[str, Any]]:
    """Yield the document in one of the user's files, and write it back in one step. One process edits at a time."""
    path = user_file(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        document = read_user_file(name)
        yield document
        replace_file(path, tomli_w.dumps(document).encode(errors="replace"))
    finally:
        os.close(folder)
