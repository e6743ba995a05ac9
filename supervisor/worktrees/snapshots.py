"""Taking a snapshot in from a worker, which is not trusted: its git objects, and its new Git LFS objects."""

import base64
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from typing import BinaryIO, cast

from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.filters import large_file
from ramet.supervisor.git.repository import OBJECT_ID, Repository
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.resources import WorkspaceResources

GIT_SECONDS = 900
_MAX_BYTES = 4 << 30


class _Download:
    """The chunks that a worker sends during a snapshot. All its Git LFS objects share a file, one after another."""

    def __init__(self, pack: BinaryIO, large_files: BinaryIO) -> None:
        self.pack = pack
        self.large_files = large_files
        self.large_file_ends: list[int] = []

    def add(self, chunk: m.Reply) -> None:
        assert isinstance(chunk, m.PackChunk | m.LargeFileChunk)
        try:
            data = base64.b64decode(chunk.base64, validate=True)
        except ValueError:
            raise TaskFailure("its worker broke the protocol: the pack is garbled") from None
        file = self.pack if isinstance(chunk, m.PackChunk) else self.large_files
        file.write(data)
        if self.pack.tell() + self.large_files.tell() > _MAX_BYTES:
            raise TaskFailure(f"its changes are over the limit of {_MAX_BYTES >> 30} GiB", cause=Cause.LIMIT)
        last_end = self.large_file_ends[-1] if self.large_file_ends else 0
        if not chunk.base64 and self.large_files.tell() > last_end:
            self.large_file_ends.append(self.large_files.tell())


async def take_snapshot(resources: WorkspaceResources, worker: Channel, request: m.Snapshot) -> m.Saved:
    """Have `worker` commit its files, and bring the new objects into the user's repository."""
    scratch = str(resources.folder.parent)
    # Most snapshots have no Git LFS object, so the second file is made only at its first write.
    with tempfile.TemporaryFile(dir=scratch) as pack, tempfile.SpooledTemporaryFile(1, dir=scratch) as large_files:
        download = _Download(cast(BinaryIO, pack), cast(BinaryIO, large_files))
        saved = await worker.ask(request, m.Saved, within=GIT_SECONDS, meanwhile=download.add)
        if download.large_file_ends:
            await run_sync(_store_large_files, resources, download.large_files, download.large_file_ends)
        await run_sync(import_snapshot, resources, download.pack, saved, request)
    return saved


def import_snapshot(resources: WorkspaceResources, pack: BinaryIO, saved: m.Saved, request: m.Snapshot) -> None:
    """Take in the objects of a snapshot, which must build on a commit that the request names."""
    if not all(map(OBJECT_ID.fullmatch, [saved.commit, *saved.extras.values()])):
        raise TaskFailure("its worker broke the protocol: it named something that is no object id")
    resources.repo.import_pack(pack)
    starts = request.sides or [request.base]
    with suppress(GitError):  # a missing commit is reported below
        if set(starts).intersection([saved.commit, *resources.repo.parents(saved.commit)]):
            return
    if not any(resources.repo.is_ancestor(start, saved.commit) for start in starts):
        if not resources.repo.resolve(saved.commit):
            raise GitError(f"the commit {saved.commit[:12]} is not in the repository. Is `git gc --prune=now` running?")
        if not _keeps_what_is_settled(resources.repo, starts[0], saved.commit, request.settled):
            raise TaskFailure("its snapshot does not descend from the commit that it was given")


def _keeps_what_is_settled(repo: Repository, old: str, new: str, settled: list[str] | None) -> bool:
    """Return whether `new` rewrites only those commits of `old` that a child may rewrite."""
    return settled is not None and set(settled).isdisjoint(repo.git("rev-list", old, f"^{new}", "--").text.split())


def _store_large_files(resources: WorkspaceResources, data: BinaryIO, ends: list[int]) -> None:
    """Store each object under the hash of what arrived, so that a worker cannot replace another."""
    store = resources.contents.large_files
    if not store:
        raise TaskFailure("its worker broke the protocol: this repository has no Git LFS")
    store.mkdir(parents=True, exist_ok=True)
    data.seek(0)
    for end in ends:
        with tempfile.TemporaryDirectory(dir=store.parent) as scratch, open(f"{scratch}/draft", "wb") as draft:
            digest = hashlib.sha256()
            while piece := data.read(min(end - data.tell(), 1 << 20)):
                digest.update(piece)
                draft.write(piece)
            draft.flush()
            os.fsync(draft.fileno())
            target = large_file(store, digest.hexdigest())
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft.name, target)
