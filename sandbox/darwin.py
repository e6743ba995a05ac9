"""The scratch folders that macOS gives each user. Many programs ask the system for them, and ignore `$TMPDIR`."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# From unistd.h: _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR, which Python has no names for.
_CONFSTR_NUMBERS = (65537, 65538)


@cache
def user_folders() -> tuple[Path, ...]:
    """Return the user's temp folder and cache folder, both in /var/folders. Other systems have none."""
    folders: list[Path] = []
    if sys.platform == "darwin":
        for number in _CONFSTR_NUMBERS:
            with suppress(OSError):
                if name := os.confstr(number):
                    folders.append(Path(name).resolve())
    return tuple(folders)
