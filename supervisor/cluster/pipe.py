"""The Ray actor on each node: a pipe to that node's host process, which ends when the pipe does."""

import os
import subprocess
import sys
from contextlib import suppress


class Pipe:
    """Starts the node's host, and gives the bridge its standard input and output."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", "ramet.supervisor.cluster.host"]
        self._host = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)

    def send(self, data: bytes) -> None:
        assert self._host.stdin
        self._host.stdin.write(data)
        self._host.stdin.flush()

    def receive(self) -> bytes:
        assert self._host.stdout
        return os.read(self._host.stdout.fileno(), 1 << 20)

    def close(self) -> None:
        assert self._host.stdin
        with suppress(OSError):
            self._host.stdin.close()
        self._host.wait()
