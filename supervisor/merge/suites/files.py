"""A sandbox's files, reached through its worker, so that it may be on another machine."""

import glob
from binascii import a2b_base64
from collections import defaultdict
from collections.abc import Mapping

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.worktrees.channel import RequestFailed
from ramet.supervisor.worktrees.workspace import Worker

_PATIENCE_SECONDS = 120


class Files:
    """Reads and writes files in a sandbox. A relative path starts at the top of the worktree."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    async def write(self, files: Mapping[str, str]) -> None:
        await self._worker.ask(m.WriteFiles(dict(files)), m.Done, within=_PATIENCE_SECONDS)

    async def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if it is missing, too large, or no regular file."""
        found = await self.matching(glob.escape(path))
        return next(iter(found.values()), None)

    async def text(self, path: str) -> str | None:
        content = await self.read(path)
        if content is None:
            return None
        return content.decode(errors="replace")

    async def matching(self, *patterns: str, written_since: str | None = None) -> dict[str, bytes]:
        """Return the files that match any of the globs, or none at all if one of them cannot be read."""
        contents: dict[str, bytearray] = defaultdict(bytearray)
        received = 0

        def add(chunk: m.Reply) -> None:
            nonlocal received
            assert isinstance(chunk, m.FileChunk)
            try:
                data = a2b_base64(chunk.base64)
            except ValueError:
                raise TaskFailure("its worker broke the protocol: a file was not in Base64") from None
            contents[chunk.path[-4096:]] += data
            received += len(data)
            if received > m.MAX_READ or len(contents) > m.MAX_READ_FILES:
                raise TaskFailure("its worker broke the protocol: it sent more than was asked for")

        request = m.ReadFiles(list(patterns), written_since)
        try:
            await self._worker.ask(request, m.Done, within=_PATIENCE_SECONDS, meanwhile=add)
        except RequestFailed:
            return {}
        return {path: bytes(content) for path, content in contents.items()}
