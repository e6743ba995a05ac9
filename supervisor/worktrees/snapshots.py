"""Taking a snapshot in from a worker, which is not trusted: its git objects, and its new Git LFS objects."""

import base64
import hashlib
import os
import shutil
import tempfile
from typing import BinaryIO, cast

from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.filters import large_file
from ramet.supervisor.git.repository import OBJECT_ID
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.resources import WorkspaceResources

GIT_SECONDS = 900
_MAX_BYTES = 4 << 30


async def take_snapshot(resources: WorkspaceResources, worker: Channel, request: m.Snapshot) -> m.Saved:
    with (
        tempfile.TemporaryFile(dir=resources.folder.parent) as pack,
        tempfile.SpooledTemporaryFile(1, dir=str(resources.folder.parent)) as large,
    ):
        ends: list[int] = []

        def collect(reply: m.Reply) -> None:
            assert isinstance(reply, m.PackChunk | m.LargeFileChunk)
            try:
                (pack if isinstance(reply, m.PackChunk) else large).write(base64.b64decode(reply.base64, validate=True))
            except ValueError:
                raise TaskFailure("its worker broke the protocol: the pack is garbled") from None
            if pack.tell() + large.tell() > _MAX_BYTES:
                raise TaskFailure(f"its changes are over the limit of {_MAX_BYTES >> 30} GiB")
            if not reply.base64 and large.tell() > (ends[-1] if ends else 0):
                ends.append(large.tell())

        saved = await worker.ask(request, m.Saved, within=GIT_SECONDS, meanwhile=collect)
        if ends:
            await run_sync(_store_large_files, resources, cast(BinaryIO, large), ends)
        await run_sync(admit, resources, cast(BinaryIO, pack), saved, request.base)
    return saved


def admit(resources: WorkspaceResources, pack: BinaryIO, saved: m.Saved, base: str) -> None:
    """Take in the objects of a snapshot that must build on `base`."""
    if not all(map(OBJECT_ID.fullmatch, [saved.commit, *saved.extras.values()])):
        raise TaskFailure("its worker broke the protocol: it named something that is no object id")
    resources.repo.import_pack(pack)
    if not resources.repo.is_ancestor(base, saved.commit):
        raise TaskFailure("its snapshot does not descend from the commit that it was given")


def _store_large_files(resources: WorkspaceResources, data: BinaryIO, ends: list[int]) -> None:
    """Each is named by the hash of what arrived, so a worker cannot replace another."""
    if not (store := resources.contents.large_files):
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
