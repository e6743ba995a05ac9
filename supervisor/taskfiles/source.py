"""What a session remembers of its task file, so that it can later tell what has changed there."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ramet.supervisor.log import events as e
from ramet.supervisor.taskfiles.matching import as_stored
from ramet.supervisor.taskfiles.taskfile import TaskFile

# A path in these, such as /dev/stdin, means something else to each process.
_NOT_LASTING = ("/dev/stdin", "/dev/fd/", "/proc/")


def source_of(file: TaskFile, root: Path, *, skills: Sequence[str], left_out: int) -> e.TaskSource:
    """Describe a task file that has just been read, in the repository at `root`."""
    path = os.path.abspath(file.path)
    can_be_read_again = os.path.isfile(path) and not path.startswith(_NOT_LASTING)
    return e.TaskSource(
        path=_portable(Path(path), root) if can_be_read_again else None,
        folder=_portable(Path.cwd(), root),
        settings=digests(file.settings),
        skills=tuple(skills),
        left_out=left_out,
    )


def digests(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return a hash of each value. The values themselves may be secret, and only their changes matter."""
    return {name: hashlib.sha256(as_stored(value).encode()).hexdigest()[:16] for name, value in settings.items()}


def _portable(path: Path, root: Path) -> str:
    """Return a path inside the repository from its root, so that it holds in another clone too."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
