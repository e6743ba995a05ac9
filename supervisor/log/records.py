"""One line of a log file: a JSON object with a number, a time, the event's fields, and a checksum last."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ramet.supervisor.errors import RametError
from ramet.supervisor.log.events import FORMAT, Record

E = TypeVar("E", covariant=True)


class LogError(RametError):
    """A log cannot be read or written."""


@dataclass(frozen=True)
class Entry(Generic[E]):
    seq: int
    time: float
    event: E


def fields(entry: Entry[Record]) -> dict[str, Any]:
    return {"seq": entry.seq, "time": entry.time, **msgspec.to_builtins(entry.event)}


def encode(entry: Entry[Record]) -> bytes:
    # The standard encoder, because it can carry the surrogates that stand for undecodable bytes in paths.
    return _seal(json.dumps(fields(entry), separators=(",", ":")).encode()[:-1]) + b"\n"


def _seal(body: bytes) -> bytes:
    return b'%s,"crc":"%08x"}' % (body, zlib.crc32(body))


_SEAL_LENGTH = len(_seal(b""))


class Reader(Generic[E]):
    """Reads a log that may still be growing. A last line with no newline is unfinished, and is left unread."""

    def __init__(self, path: Path, kinds: object) -> None:
        self._path = path
        self._kinds = kinds
        self.offset = 0
        self.seq = 0

    def new_entries(self) -> Iterator[Entry[E]]:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                entry = self._decode(line[:-1])
                self.offset += len(line)
                self.seq = entry.seq
                yield entry

    def _decode(self, line: bytes) -> Entry[E]:
        where = f"{self._path}: record {self.seq + 1}"
        if line != _seal(line[:-_SEAL_LENGTH]):
            raise LogError(f"{where} is damaged: its checksum does not match. Restore the file from a backup.")
        record = json.loads(line)
        if record["seq"] != self.seq + 1:
            raise LogError(f"{where} is missing: the next has number {record['seq']}. Restore the file from a backup.")
        if record.get("format", FORMAT) > FORMAT:
            raise LogError(f"{self._path} has format {record['format']}, from a newer Ramet. Upgrade to read it.")
        try:
            return Entry(record["seq"], record["time"], msgspec.convert(record, self._kinds))
        except msgspec.ValidationError as error:
            raise LogError(f"{where} is not understood ({error}). A newer Ramet may have written it.") from None
