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
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ramet", name)


def read_user_file(name: str) -> dict[str, Any]:
    return read_toml(user_file(name)) if os.path.exists(user_file(name)) else {}


@contextmanager
def editing(name: str) -> Iterator[dict[str, Any]]:
    """The document is written back in one step, and one process edits at a time."""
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
