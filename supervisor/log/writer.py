"""Appending to a log file, with syncs shared between all who wait for one."""

import fcntl
import os
import sys
import time
from pathlib import Path

import trio

from ramet.supervisor.log.events import Record
from ramet.supervisor.log.records import Entry, LogError, encode


class Writer:
    """After one failed write or sync every later one fails too, so that no record follows a gap."""

    def __init__(self, path: Path, seq: int = 0) -> None:
        self._path = path
        self._seq = self._synced = seq
        self._fault: OSError | None = None
        self._syncing = trio.Lock()
        # Its own limiter, so that a sync never queues behind git for a thread.
        self._thread = trio.CapacityLimiter(1)
        self._new_folders = [] if path.exists() else [path.parent, path.parent.parent]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise self._error(error) from error

    def append(self, event: Record) -> float:
        """Write without waiting for the disk. Returns the record's time."""
        entry = Entry(self._seq + 1, round(time.time(), 3), event)
        data = memoryview(encode(entry))
        try:
            while data and not self._fault:
                data = data[os.write(self._fd, data) :]
        except OSError as error:
            self._fault = error
        if self._fault:
            raise self._error(self._fault)
        self._seq = entry.seq
        return entry.time

    async def sync(self) -> None:
        """Returns when all that was appended before the call is on disk."""
        needed = self._seq
        async with self._syncing:
            if self._synced < needed and not self._fault:
                covered = self._seq
                try:
                    await trio.to_thread.run_sync(self._flush, limiter=self._thread)
                    self._synced = covered
                except OSError as error:
                    self._fault = error
            if self._fault:
                raise self._error(self._fault)

    def close(self) -> None:
        os.close(self._fd)

    def _flush(self) -> None:
        if sys.platform == "darwin":
            fcntl.fcntl(self._fd, fcntl.F_FULLFSYNC)
        else:
            os.fdatasync(self._fd)
        while self._new_folders:
            fd = os.open(self._new_folders.pop(), os.O_RDONLY)
            try:
                os.fsync(fd)
            finally:
                os.close(fd)

    def _error(self, cause: OSError) -> LogError:
        return LogError(f"Cannot write the log {self._path}: {cause.strerror}. Nothing is done without it.")
