"""Finding the other paths at which the host shows a file, since a mask covers only the path that it is put on.

A file system can be mounted many times, whole or in part. WSL2, for one, shows its root again in /mnt/wslg/distro.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

# Each sandbox has its own of these.
_REPLACED = ("/dev", "/proc")


class HostMount(NamedTuple):
    """A mount that shows the folder `root` of the file system `device` at `point`."""

    device: bytes
    root: Path
    point: Path


def host_mounts() -> tuple[HostMount, ...]:
    """Return the mounts as they are now. Only Linux lists any."""
    return _parse(_read_table())


def aliases(paths: Iterable[Path], *, parts: bool = True) -> set[Path]:
    """Return the other paths at which these resolved paths appear.

    With `parts`, those at which something inside them appears are returned too.
    """
    found: set[Path] = set()
    families = _repeated(_read_table())
    for path in paths:
        for family in families:
            for original, alias in _candidates(path, family, parts=parts):
                # A folder that holds the path is never an alias, although a mount inside the path may show it again.
                is_elsewhere = not alias.is_relative_to(path) and not path.is_relative_to(alias)
                if is_elsewhere and _same_file(original, alias):
                    found.add(alias)
    return found


def _candidates(path: Path, family: list[HostMount], *, parts: bool) -> Iterator[tuple[Path, Path]]:
    """Yield `path`, or a path in it, with each place where the table puts it. Another mount may cover either."""
    for mount in family:
        if _holds(mount.point, path):
            original = path
        elif parts and _holds(path, mount.point):
            original = mount.point
        else:
            continue
        on_device = mount.root / original.relative_to(mount.point)
        for other in family:
            if _holds(other.root, on_device):
                yield original, other.point / on_device.relative_to(other.root)
            elif parts and original == path and _holds(on_device, other.root):
                yield original / other.root.relative_to(on_device), other.point


def _holds(folder: Path, path: Path) -> bool:
    """Do what `Path.is_relative_to` does, in a small part of its time. A host may have thousands of mounts."""
    return path.parts[: len(folder.parts)] == folder.parts


def _same_file(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second) and os.path.realpath(second) == str(second)
    except OSError:
        return False


def _read_table() -> bytes:
    try:
        return Path("/proc/self/mountinfo").read_bytes()
    except FileNotFoundError:
        return b""


@lru_cache(1)
def _parse(table: bytes) -> tuple[HostMount, ...]:
    rows = (line.split(b" ") for line in table.split(b"\n") if line)
    return tuple(HostMount(device=row[2], root=_unescape(row[3]), point=_unescape(row[4])) for row in rows)


@lru_cache(1)
def _repeated(table: bytes) -> list[list[HostMount]]:
    """Return the mounts of each file system that has more than one."""
    by_device = defaultdict(list)
    for mount in _parse(table):
        if not any(mount.point.is_relative_to(folder) for folder in _REPLACED):
            by_device[mount.device].append(mount)
    return [family for family in by_device.values() if len(family) > 1]


def _unescape(name: bytes) -> Path:
    """Decode a path from the mount table, which writes spaces and the like as octal escapes."""
    raw = re.sub(rb"\\(\d{3})", lambda escape: bytes([int(escape[1], 8)]), name)
    return Path(os.fsdecode(raw))
