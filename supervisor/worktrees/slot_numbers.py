"""`RAMET_SLOT`: a small number that no other running sandbox of this user has, in any session."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class SlotNumbers:
    """Hands out the numbers. Each is a lock on a byte of a file, which the kernel releases if the supervisor dies."""

    def __init__(self, file: Path) -> None:
        self._fd = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        self._held: set[int] = set()  # a process's own locks never stand in its way

    @contextmanager
    def holding(self, preferred: int = 1) -> Iterator[int]:
        """Hold `preferred` if it is free, and otherwise the lowest number that is."""
        number = preferred
        if not self._take(number):
            number = 1
            while not self._take(number):
                number += 1
        try:
            yield number
        finally:
            self._held.remove(number)
            fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, number)

    def close(self) -> None:
        os.close(self._fd)

    def _take(self, number: int) -> bool:
        if number in self._held:
            return False
        try:
            fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        self._held.add(number)
        return True
