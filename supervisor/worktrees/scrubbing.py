"""Taking registries' credentials out of what an installer has printed or written."""

import mmap
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.log.redact import MASK

_SHORTEST_IN_OUTPUT = 4
# A shorter one may well be a word that a package has too, and to overwrite that would damage the package.
_SHORTEST_IN_FILES = 12


def masked(output: str, secrets: Collection[str]) -> str:
    """Return `output` without the secrets."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_IN_OUTPUT:
            output = output.replace(secret, MASK)
    return output


def overwrite_secrets(folder: Path, secrets: Collection[str], since: int) -> list[Path]:
    """Overwrite the secrets in the files of a stopped workspace that changed at `since` or later. Return those files.

    Each file keeps its length and its modification time. A folder that cannot be searched raises `OSError`.
    """
    wanted = [secret.encode() for secret in secrets if len(secret) >= _SHORTEST_IN_FILES]
    changed = []
    pending = [os.fspath(folder)] if wanted else []
    while pending:
        current = pending.pop()
        if not os.access(current, os.R_OK | os.X_OK):
            os.chmod(current, stat.S_IRWXU)
        for entry in list(os.scandir(current)):
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_file(follow_symlinks=False):
                status = entry.stat(follow_symlinks=False)
                if status.st_size and status.st_ctime_ns >= since and _overwrite_in(entry.path, status, wanted):
                    changed.append(Path(entry.path))
    return changed


def _overwrite_in(path: str, status: os.stat_result, secrets: list[bytes]) -> bool:
    with suppress(PermissionError), open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if all(data.find(secret) < 0 for secret in secrets):
            return False
    os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
    with open(path, "r+b") as writable, mmap.mmap(writable.fileno(), 0) as data:
        for secret in secrets:
            position = data.find(secret)
            while position >= 0:
                data[position : position + len(secret)] = b"x" * len(secret)
                position = data.find(secret, position + len(secret))
    os.chmod(path, stat.S_IMODE(status.st_mode))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return True
