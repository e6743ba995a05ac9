"""Encoding and reading the records of a log file.

A record is one line: a JSON object with a number, a time, the event's fields, and a checksum last. A large value is
stored as a blob. Its field then holds the blob's hash, and the field `blobs` lists the fields that were replaced.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

import msgspec

from ramet.supervisor.errors import RametError, is_shortage
from ramet.supervisor.log.blobs import THRESHOLD, Blobs
from ramet.supervisor.log.events import FORMAT, Record
from ramet.supervisor.log.rules import IllegalTransition

E = TypeVar("E", covariant=True)

RESTORE = "Restore the file from a backup."
_CURE_FOR_A_SESSION = (
    "Restore the file from a backup, or remove the session and its unmerged work with "
    "`ramet gc --session {session} --force`."
)


class LogError(RametError):
    """A log cannot be read or written."""


class Entry(msgspec.Struct, Generic[E], frozen=True):
    """An event, with the number and the time of its record."""

    seq: int
    time: float
    event: E


class _Header(msgspec.Struct):
    """The fields that a reader needs before it can decode the event."""

    seq: int
    time: float
    format: int = FORMAT
    blobs: tuple[str, ...] = ()


def fields(entry: Entry[Record]) -> dict[str, Any]:
    """Return the entry as the flat JSON object that a record holds."""
    return {"seq": entry.seq, "time": entry.time, **msgspec.to_builtins(entry.event)}


def encode(entry: Entry[Record], blobs: Blobs) -> bytes:
    """Return the entry's line, after storing its large values in `blobs`."""
    record = fields(entry)
    body = _json(record)
    if len(body) > THRESHOLD:
        digests = _store_large_values(record, blobs)
        if digests:
            body = _json({**record, **digests, "blobs": list(digests)})
    return _with_checksum(body.removesuffix(b"}")) + b"\n"


def _store_large_values(record: dict[str, Any], blobs: Blobs) -> dict[str, str]:
    """Store each large value as a blob, and return the hashes by the names of their fields."""
    digests = {}
    for name, value in record.items():
        data = _json(value)
        if len(data) > THRESHOLD:
            digests[name] = blobs.put(data)
    return digests


def _json(value: object) -> bytes:
    # The standard encoder can carry the surrogates that stand for undecodable bytes in paths, and msgspec's cannot.
    return json.dumps(value, separators=(",", ":")).encode()


def _with_checksum(body: bytes) -> bytes:
    """Close a JSON object that lacks its last brace, with its checksum as the last field."""
    return b'%s,"crc":"%08x"}' % (body, zlib.crc32(body))


_CHECKSUM_LENGTH = len(_with_checksum(b""))


@cache
def _by_tag(kinds: object) -> dict[str, type[Record]]:
    """Return the members of a union of records, by the value of their field `type`."""
    return {kind.__struct_config__.tag: kind for kind in get_args(kinds)}


class Reader(Generic[E]):
    """A position in a log that may still be growing. It never goes past a record that is unfinished or bad."""

    def __init__(self, path: Path, kinds: object, blobs: Blobs) -> None:
        self.path = path
        self.blobs = blobs
        self.offset = 0  # in bytes, of the end of the last record that was read
        self.seq = 0  # the number of that record
        self.damage: str | None = None
        self._kinds = kinds
        self._kinds_by_tag = _by_tag(kinds)
        self._previous_offset = 0

    def new_entries(self) -> Iterator[Entry[E]]:
        """Yield the entries that have not been read yet."""
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                # After a power cut, blocks that never reached the disk read as zeros.
                if b"\0" in line and not file.peek(1).strip(b"\0"):
                    return
                entry = self._decode(line[:-1])
                self._previous_offset = self.offset
                self.offset += len(line)
                self.seq = entry.seq
                yield entry

    def intact_entries(self) -> Iterator[Entry[E]]:
        """Yield the new entries as far as they can be read. `damage` then says why the next cannot, if it cannot."""
        self.damage = None
        try:
            yield from self.new_entries()
        except (LogError, OSError) as error:
            if is_shortage(error):
                raise
            self.damage = str(error)

    @contextmanager
    def reporting_illegal_records(self, cure: str = _CURE_FOR_A_SESSION) -> Iterator[None]:
        """Turn a fold's refusal of the entry that was read last into a `LogError` that names the file and record."""
        try:
            yield
        except IllegalTransition as error:
            # The reader steps back, so that a later read meets the same record and does not skip it.
            self.offset = self._previous_offset
            self.seq -= 1
            cure = cure.format(session=self.blobs.folder.parent.name)
            raise LogError(f"{self._next_record} is illegal: {error}. {cure}") from None

    @property
    def _next_record(self) -> str:
        return f"{self.path}: record {self.seq + 1}"

    def _decode(self, line: bytes) -> Entry[E]:
        if line != _with_checksum(line[:-_CHECKSUM_LENGTH]):
            raise LogError(f"{self._next_record} is damaged: its checksum does not match. {RESTORE}")
        try:
            record = json.loads(line)
            header = msgspec.convert(record, _Header)
            self._check_header(header)
            for name in header.blobs:
                record[name] = json.loads(self._read_blob(str(record.get(name))))
            # Given the union, msgspec would study all its members anew for each record.
            kind: Any = self._kinds_by_tag.get(str(record.get("type")), self._kinds)
            return Entry(header.seq, header.time, msgspec.convert(record, kind))
        except (ValueError, msgspec.ValidationError) as error:
            raise LogError(
                f"{self._next_record} is not understood ({error}). A newer Ramet may have written it."
            ) from None

    def _check_header(self, header: _Header) -> None:
        if header.seq != self.seq + 1:
            raise LogError(f"{self._next_record} is missing: the next has number {header.seq}. {RESTORE}")
        if header.format > FORMAT:
            raise LogError(f"{self.path} has format {header.format}, from a newer Ramet. Upgrade to read it.")

    def _read_blob(self, digest: str) -> bytes:
        data = self.blobs.get(digest)
        if data is None:
            raise LogError(f"{self._next_record} needs {self.blobs.folder / digest}, which is missing or damaged.")
        return data
