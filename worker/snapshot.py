"""Turning everything that a child wrote into commits, and sending them as a pack."""

import binascii
import os

from ramet.ipc.lean import suppress
from ramet.ipc.messages import LargeFileChunk, Layout, PackChunk, Saved, Snapshot
from ramet.worker.changes import Changes, stage_changed
from ramet.worker.git import Git
from ramet.worker.pipes import Link
from ramet.worker.processes import CHUNK
from ramet.worker.staging import copy_index, stage_all
from ramet.worker.submodules import Submodules
from ramet.worker.excluded import Withheld


class Snapshots:
    def __init__(self, git: Git, link: Link, layout: Layout, changes: Changes, inherited_refs: str) -> None:
        """`inherited_refs` is the file that lists the refs with which the private repository began."""
        self.submodules = Submodules(git, layout.submodules)
        self.withheld = Withheld(git, layout.withheld)
        self._changes = changes
        self._git = git
        self._link = link
        self._layout = layout
        self._inherited_refs = inherited_refs

    def withhold_changes(self) -> None:
        self.submodules.withhold_changes()
        with _Scratch(self._git) as scratch:
            self._stage(scratch, "HEAD")
            self.withheld.remember(scratch)

    def take(self, request: Snapshot) -> Saved:
        git = self._git
        # Only the last time, or packs would pile up.
        with _Scratch(git._replace(packing=request.final)) as scratch:
            written = self._stage(scratch, request.base)
            withheld = self.withheld.unstage(scratch, request.base)
            # A sparse, partial clone lacks the files outside its patterns.
            commit = self._commit(scratch.text("write-tree", "--missing-ok"), request, withheld)
            extras = _extras(git, commit, self._inherited_refs)
            wanted = "\n".join([commit, *extras.values(), f"^{request.base}", ""])
            if commit != request.base or extras:
                git.text(
                    *("pack-objects", "--revs", "--local", "--stdout", "--quiet", "--threads=1"),
                    stdin=wanted.encode(),
                    sink=lambda data: self._link.send(PackChunk(_encoded(data))),
                )
            self._send_large_files()
            if request.advance and not written:
                os.replace(scratch.index_file, git.index_file)
                git.text("update-ref", "--no-deref", "HEAD", commit)
                self._changes.vouch_for_index()
        refusal = f"it wrote inside the submodule {', '.join(written)}, which cannot be merged" if written else None
        return Saved(commit, extras, refusal)

    def _stage(self, scratch: Git, base: str) -> list[str]:
        """Returns the submodules that were written into."""
        if self._changes.index_is_plain() and not self._layout.sparse and stage_changed(scratch, self._changes.paths()):
            return []
        return stage_all(scratch, base, self.submodules, sparse=self._layout.sparse)

    def _commit(self, tree: str, request: Snapshot, withheld: list[str]) -> str:
        """The child's own commits are kept as history if they build on the base and hold nothing withheld.

        If not, they become extras.
        """
        git, base = self._git, request.base
        head = git.head()
        if head != base and (
            git.run("merge-base", "--is-ancestor", base, "HEAD").code or self.withheld.in_history(withheld, base)
        ):
            head = base
        if tree == git.text("rev-parse", f"{head}^{{tree}}"):
            return head
        message = request.message.encode(errors="replace")
        return git.text("commit-tree", "--no-gpg-sign", "-p", head, tree, stdin=message)

    def _send_large_files(self) -> None:
        if theirs := self._layout.large_files:
            ours = f"{self._git.folder}/lfs/objects"
            for path in (f"{folder}/{name}" for folder, _, names in os.walk(ours) for name in names):
                if not os.path.exists(theirs + path.removeprefix(ours)):
                    with open(path, "rb") as file:
                        while data := file.read(16 * CHUNK):
                            self._link.send(LargeFileChunk(_encoded(data)))
                    self._link.send(LargeFileChunk(""))


class _Scratch:
    """Git on a copy of the index."""

    def __init__(self, git: Git) -> None:
        self._original = git.index_file
        self._git = git._replace(index_file=f"{git.index_file}-{os.urandom(6).hex()}")

    def __enter__(self) -> Git:
        copy_index(self._original, self._git.index_file)
        return self._git

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._git.index_file)


def _encoded(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _extras(git: Git, commit: str, inherited_refs: str) -> dict[str, str]:
    """What exists only in the private repository and is no part of `commit`."""
    at_first = _lines(inherited_refs)
    has_refs = (
        any(files for _, _, files in os.walk(f"{git.folder}/refs")) or _lines(f"{git.folder}/packed-refs") != at_first
    )
    if not has_refs and not _reflog(git, "HEAD"):
        return {}
    inherited = set(at_first)
    found: dict[str, str] = {}
    for age, stash in enumerate(_reflog(git, "refs/stash")):
        found.setdefault(stash, f"stash@{{{age}}}")
    for line in git.text("for-each-ref", "--format=%(objectname) %(refname)").split("\n"):
        if line and line not in inherited:
            found.setdefault(*line.split(" ", 1))
    visited = set(_reflog(git, "HEAD")) - {line.split(" ", 1)[0] for line in inherited} - {commit}
    if visited:
        listed = "\n".join([*visited, *(f"^{tip}" for tip in [commit, *found]), ""])
        rows = [row.split() for row in git.text("rev-list", "--parents", "--stdin", stdin=listed.encode()).splitlines()]
        for tip in {row[0] for row in rows} - {parent for row in rows for parent in row[1:]}:
            found[tip] = f"abandoned commit {tip[:12]}"
    found.pop(commit, None)
    return {name: tip for tip, name in found.items()}


def _reflog(git: Git, ref: str) -> list[str]:
    """Newest first."""
    tips = [line.split(" ", 2)[1] for line in _lines(f"{git.folder}/logs/{ref}") if " " in line]
    return [tip for tip in reversed(tips) if tip.strip("0")]


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split("\n")
    except FileNotFoundError:
        return []
