"""What the disk that holds the worktrees does with names, modes and links.

The user's settings for these describe the disk on which their repository was made, which may be another. A git that is
told the wrong thing passes over changes, or takes a renamed file for a deleted one.
"""

import errno
import os
import stat
import tempfile
from pathlib import Path

_NOT_SUPPORTED = (errno.EPERM, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def git_settings_for(folder: Path) -> dict[str, str]:
    """Try out the disk in `folder`, as `git init` does, and return the git settings that describe it."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        file = Path(scratch, "trial")
        file.touch()
        traits = {
            "core.ignoreCase": Path(scratch, "TRIAL").exists(),
            "core.fileMode": _keeps_modes(file),
            "core.symlinks": _has_links(file),
        }
        # Where both spellings of a name are one file, it is the user's choice which of them git records.
        if not _folds_unicode(Path(scratch)):
            traits["core.precomposeUnicode"] = False
    return {key: str(value).lower() for key, value in traits.items()}


def _keeps_modes(file: Path) -> bool:
    try:
        for mode in (0o700, 0o600):
            file.chmod(mode)
            if file.stat().st_mode & stat.S_IXUSR != mode & stat.S_IXUSR:
                return False
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:
            raise
        return False
    return True


def _has_links(file: Path) -> bool:
    try:
        file.with_name("link").symlink_to(file.name)
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:
            raise
        return False
    return True


def _folds_unicode(folder: Path) -> bool:
    prefix = bytes(folder) + b"/"
    os.mkdir(prefix + "\N{LATIN SMALL LETTER A WITH DIAERESIS}".encode())
    return os.path.exists(prefix + "a\N{COMBINING DIAERESIS}".encode())
