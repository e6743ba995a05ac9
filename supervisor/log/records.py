"""One line of a log file: a JSON object with a number, a time, the event's fields, and a checksum last."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ramet.supervisor.errors import RametError
from ramet.supervisor.log.blobs import THRESHOLD, Blobs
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


def encode(entry: Entry[Record], blobs: Blobs) -> bytes:
    record = fields(entry)
    if len(body := _json(record)) > THRESHOLD:
        large = {name: data for name, value in record.items() if len(data := _json(value)) > THRESHOLD}
        if large:
            body = _json(record | {name: blobs.put(data) for name, data in large.items()} | {"blobs": list(large)})
    return _seal(body[:-1]) + b"\n"


def _json(value: object) -> bytes:
    # The standard encoder, because it can carry the surrogates that stand for undecodable bytes in paths.
    return json.dumps(value, separators=(",", ":")).encode()


def _seal(body: bytes) -> bytes:
    return b'%s,"crc":"%08x"}' % (body, zlib.crc32(body))


_SEAL_LENGTH = len(_seal(b""))


class Reader(Generic[E]):
    """Reads a log that may still be growing. A last line that is unfinished is left unread."""

    def __init__(self, path: Path, kinds: object, blobs: Blobs) -> None:
        self.path = path
        self.blobs = blobs
        self._kinds = kinds
        self.offset = 0
        self.seq = 0

    def new_entries(self) -> Iterator[Entry[E]]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self.offset)
            for line in file:
                # After a power cut, blocks that never reached the disk read as zeros.
                if not line.endswith(b"\n") or (b"\0" in line and not file.peek(1).strip(b"\0")):
                    return
                entry = self._decode(line[:-1])
                self.offset += len(line)
                self.seq = entry.seq
                yield entry

    def _decode(self, line: bytes) -> Entry[E]:
        where = f"{self.path}: record {self.seq + 1}"
        if line != _seal(line[:-_SEAL_LENGTH]):
            raise LogError(f"{where} is damaged: its checksum does not match. Restore the file from a backup.")
        record = json.loads(line)
        if record["seq"] != self.seq + 1:
            raise LogError(f"{where} is missing: the next has number {record['seq']}. Restore the file from a backup.")
        if record.get("format", FORMAT) > FORMAT:
            raise LogError(f"{self.path} has format {record['format']}, from a newer Ramet. Upgrade to read it.")
        for name in record.get("blobs", ()):
            if (data := self.blobs.get(record[name])) is None:
                raise LogError(f"{where} needs {self.blobs.folder / record[name]}, which is missing or damaged.")
            record[name] = json.loads(data)
        try:
            return Entry(record["seq"], record["time"], msgspec.convert(record, self._kinds))
        except msgspec.ValidationError as error:
            raise LogError(f"{where} is not understood ({error}). A newer Ramet may have written it.") from None
