"""Running a command so that its output, its time and its daemons cannot hold the worker."""

from __future__ import annotations

import codecs
import os
import time

from ramet.ipc.lean import NamedTuple
from ramet.ipc.messages import STREAM_LIMIT, Output
from ramet.worker.clip import Clip, gap
from ramet.worker.pipes import Link
from ramet.worker.processes import CHUNK, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

# A pipe holds at most 1 MiB, so whatever follows this many reads was written by a daemon, after the command ended.
_FINAL_READS = 16
_TICK = 1.0


class OutputLimit(Exception):
    """It ends the child, not only the command."""


class Finished(NamedTuple):
    code: int
    output: str
    stopped: str | None  # why the worker ended it


class Shell:
    def __init__(self, processes: Processes, link: Link, meanwhile: Callable[[], None], max_output: int | None) -> None:
        """`meanwhile` is called at least once a second while a command runs."""
        self._meanwhile = meanwhile
        self._processes = processes
        self._link = link
        self._max_output = max_output
        self._printed = 0

    def run(
        self, argv: Sequence[str], env: Mapping[str, str], *, timeout: float | None = None, stream: bool = False
    ) -> Finished:
        reader, writer = os.pipe()
        try:
            pid = self._processes.spawn(argv, env, {1: writer, 2: writer}, own_session=True)
        except (OSError, ValueError):
            os.close(reader)
            raise
        finally:
            os.close(writer)
        output = _Streamed(self._link) if stream else Clip()
        code, stopped = self._follow(pid, reader, output, timeout)
        for _ in range(_FINAL_READS):
            if not self._processes.pump([reader], timeout=0) or not (data := os.read(reader, CHUNK)):
                break
            output.add(data)
        self._processes.discard_output(reader)
        if isinstance(output, _Streamed):
            output.flush()
        if self._over_limit(output):
            raise OutputLimit(
                f"its commands printed over {self._max_output:,} bytes. The setting max_output allows more."
            )
        self._printed += output.total
        return Finished(code, output.text(), stopped)

    def _follow(self, pid: int, reader: int, output: Clip, timeout: float | None) -> tuple[int, str | None]:
        left, last = timeout or float("inf"), time.monotonic()
        watched = [self._link.fd, reader]
        while (code := self._processes.exit_code(pid)) is None:
            if self._link.interrupted():
                return self._stop(pid), "interrupted by a message"
            if left <= 0:
                return self._stop(pid), f"timed out after {timeout:g} s"
            if self._over_limit(output):
                return self._stop(pid), None
            ready = self._processes.pump(watched, timeout=min(left, _TICK))
            # A turn that took much longer than a tick was spent suspended, which counts against no timeout.
            left -= min((now := time.monotonic()) - last, 2 * _TICK)
            last = now
            for fd in ready:
                if fd != reader:
                    self._link.read()
                elif data := os.read(reader, CHUNK):
                    output.add(data)
                else:
                    watched.remove(reader)
            self._meanwhile()
        return code, None

    def _over_limit(self, output: Clip) -> bool:
        return self._max_output is not None and self._printed + output.total > self._max_output

    def _stop(self, pid: int) -> int:
        self._processes.kill_command(pid)
        return self._processes.wait(pid)


class _Streamed(Clip):
    """Also sends the output as it comes, up to the limit, and then its tail."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        self._send(data[: max(STREAM_LIMIT - self.total, 0)])
        super().add(data)

    def flush(self) -> None:
        if (unsent := self.total - STREAM_LIMIT) > 0:
            tail = self.tail[-unsent:]
            self._send(gap(unsent - len(tail)) + tail)

    def _send(self, data: bytes) -> None:
        if text := self._decoder.decode(data):
            self._link.send(Output(text))
