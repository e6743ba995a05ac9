"""Finding out what the base's build reads, and which of those files its tools would not miss a change to.

Files are known by their names alone, without their folders. That can only send more trees the cold way.
"""

import mmap
import os
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from ramet.supervisor.git.repository import Repository

HEADERS = ("*.h", "*.hh", "*.hpp", "*.hxx", "*.h++", "*.cuh", "*.inc", "*.inl", "*.ipp", "*.tcc", "*.tpp", "*.def")
_SOURCES = ("*.c", "*.cc", "*.cpp", "*.cxx", "*.c++", "*.cu", "*.m", "*.mm", "*.S")
_MAKEFILES = ("*[Mm]akefile*", "*.mk", "*.mak")
_INCLUDE_LINE = r"^[[:space:]]*#[[:space:]]*(include|import|embed)"
# Make reads these files as it starts, so no rule depends on them.
_READING_LINE = r"^[[:space:]]*(-|s)?include[[:space:]]|\$[({](shell|file)[[:space:]]|!=|`"
_WORD = re.compile(r"[\w.+@-]+")
_NINJA_HEADER_BYTES = 16
_NINJA_DEPENDENCY_RECORD = 1 << 31


class BuildInputs(Struct, frozen=True, kw_only=True):
    """The names of files that matter to the base's build in ways that modification times may not show."""

    included: frozenset[str] = frozenset()  # a C source includes them
    recorded: frozenset[str] = frozenset()  # the compiler has noted which objects depend on them
    steering: frozenset[str] = frozenset()  # a command names them, or make reads them as it starts


def find_inputs(repo: Repository, base: str, commands: Iterable[str], caches: list[Path]) -> BuildInputs:
    """Read the base's sources, and the `caches` that its check has left. This blocks."""
    includes = _grep(repo, base, _INCLUDE_LINE, (*HEADERS, *_SOURCES))
    reading = _grep(repo, base, _READING_LINE, _MAKEFILES)
    return BuildInputs(
        included=frozenset(_WORD.findall(includes)),
        recorded=_recorded_names(caches),
        steering=frozenset(_WORD.findall("\n".join([reading, *commands]))),
    )


def file_that_names(place: Path, caches: list[Path]) -> Path | None:
    """Return a file or a link in `caches` that holds the path `place`, if there is one. This blocks."""
    wanted = bytes(place)
    for path in _entries(caches):
        if path.is_symlink():
            if wanted in bytes(path.readlink()):
                return path
        elif path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(wanted) >= 0:
                    return path
    return None


def _grep(repo: Repository, base: str, pattern: str, files: Iterable[str]) -> str:
    found = repo.git("grep", "-h", "-I", "-E", "--no-color", "-e", pattern, base, "--", *files, check=False)
    return os.fsdecode(found.out)


def _recorded_names(caches: list[Path]) -> frozenset[str]:
    """Return the names in the compiler's dependency records, or none at all if some object file has no record."""
    objects = set()
    names = set()
    for path in _entries(caches):
        if path.is_symlink() or not path.is_file():
            continue
        if path.suffix in (".o", ".obj"):
            objects.add(path.name)
        elif path.suffix in (".d", ".Po", ".Plo"):
            names.update(_WORD.findall(os.fsdecode(path.read_bytes())))
        elif path.name == ".ninja_deps":
            names.update(_names_in_ninja_log(path.read_bytes()))
    return frozenset(names) if objects <= names else frozenset()


def _names_in_ninja_log(log: bytes) -> Iterator[str]:
    """Yield the names in `.ninja_deps`. A record of a path has its size, the path padded with zeros, and a checksum."""
    offset = _NINJA_HEADER_BYTES
    while offset + 4 <= len(log):
        (head,) = struct.unpack_from("=I", log, offset)
        end = offset + 4 + (head & ~_NINJA_DEPENDENCY_RECORD)
        if not head & _NINJA_DEPENDENCY_RECORD:
            yield os.path.basename(os.fsdecode(log[offset + 4 : end - 4].rstrip(b"\0")))
        offset = end


def _entries(tops: list[Path]) -> Iterator[Path]:
    """Yield the paths and all that is beneath them. No link is followed."""
    pending = list(tops)
    while pending:
        path = pending.pop()
        yield path
        if not path.is_symlink() and path.is_dir():
            pending += path.iterdir()
