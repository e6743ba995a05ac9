"""Turning everything that a child wrote into commits, and sending them as a pack."""

import binascii
import os

from ramet.ipc.file_sentence import fill_in, has_mark, statuses_in
from ramet.ipc.lean import suppress
from ramet.ipc.messages import LargeFileChunk, Layout, PackChunk, Saved, Snapshot
from ramet.worker.changes import Changes, stage_changed
from ramet.worker.excluded import ExcludedPaths
from ramet.worker.files import open_regular, read_lines, walk
from ramet.worker.git import Git
from ramet.worker.open_loans import OpenLoans
from ramet.worker.pipes import SupervisorPipes
from ramet.worker.processes import CHUNK
from ramet.worker.staging import copy_index, stage_all
from ramet.worker.submodules import Submodules


class Snapshots:
    """Takes the snapshots of one worktree. Each is staged in a copy of the index, so the child's own is undisturbed."""

    def __init__(
        self,
        git: Git,
        supervisor: SupervisorPipes,
        layout: Layout,
        changes: Changes,
        inherited_refs: str,
        lent: list[str],
        open_loans: OpenLoans,
    ) -> None:
        """`inherited_refs` is the file that lists the refs with which the private repository began."""
        self.submodules = Submodules(git, layout.submodules)
        self.excluded = ExcludedPaths(git, layout.excluded, lent)
        self._open_loans = open_loans
        self._changes = changes
        self._git = git
        self._supervisor = supervisor
        self._layout = layout
        self._inherited_refs = inherited_refs

    def exclude_changes(self) -> None:
        """Keep what now differs from HEAD out of later snapshots."""
        self.submodules.exclude_changes()
        self._open_loans.remember_setup()
        with _ScratchIndex(self._git) as scratch:
            self._stage(scratch, "HEAD")
            self.excluded.remember(scratch)

    def take(self, request: Snapshot) -> Saved:
        """Commit the worktree, and send the supervisor every object that it lacks."""
        git = self._git
        if request.make_room:
            self.excluded.remove_ignored()
        with _ScratchIndex(git, may_be_kept=request.advance) as scratch:
            # Only the last snapshot writes a pack, or packs would pile up.
            written = self._stage(scratch._replace(packing=request.final), request.base)
            own = self._open_loans.stage(scratch)
            excluded = self.excluded.unstage(scratch, request.base, own)
            # A sparse, partial clone lacks the files outside its patterns.
            tree = scratch.text("write-tree", "--missing-ok")
            if request.sides:
                commit, replaced = self._commit_merge(tree, request, request.sides, excluded)
            else:
                commit, replaced = self._commit(tree, request, excluded)
            extras = _extras(git, commit, self._inherited_refs)
            if commit != request.base or extras:
                self._send_pack([commit, *extras.values()], request.base)
            self._send_large_files()
            if request.advance and not written:
                os.replace(scratch.index_file, git.index_file)
                git.detach_head(commit)
                self._changes.mark_index_current()
                if request.sides:
                    from ramet.worker.merging import close_merge

                    close_merge(git)
        refusal = None
        if written:
            refusal = f"it wrote inside the submodule {', '.join(written)}, which cannot be merged"
        is_unchanged = request.final and commit == request.base
        return Saved(commit, extras, refusal, self._ignored_writes() if is_unchanged else None, replaced)

    def _ignored_writes(self) -> list[str] | None:
        if self._changes.paths() == []:
            return None
        from ramet.worker.ignored import ignored_writes

        return ignored_writes(self._git, self._layout.excluded, self.excluded.end_of_setup()) or None

    def _stage(self, scratch: Git, base: str) -> list[str]:
        """Stage the worktree, the short way if possible. Return the submodules that were written into."""
        may_be_short = self._changes.index_is_plain() and not self._layout.sparse
        if may_be_short and stage_changed(scratch, self._changes.paths()):
            return []
        return stage_all(scratch, base, self.submodules, self._layout)

    def _commit(self, tree: str, request: Snapshot, excluded: list[str]) -> tuple[str, str | None]:
        """Return a commit of `tree`, and the commit whose place it takes if the child has rewritten history.

        The child's own commits are kept as history if they hold nothing excluded. If they do, they become extras.
        """
        git = self._git
        base = request.base
        head = git.head()
        if head in (base, "") or self.excluded.in_history(excluded, base):
            return self._commit_on([base], tree, request.message), None

        from ramet.worker.amending import holds, may_replace, replay_on

        if holds(git, head, base):
            return self._commit_on([head], tree, request.message), None
        if holds(git, base, head) and tree == self._tree_of(base):
            return base, None  # an earlier snapshot of these files has left HEAD behind
        if may_replace(git, base, request.settled):
            return self._commit_on([head], tree, request.message), base
        replayed = replay_on(git, base, tree)
        return self._commit_on([replayed], tree, request.message), head if replayed != base else None

    def _commit_merge(
        self, tree: str, request: Snapshot, sides: list[str], excluded: list[str]
    ) -> tuple[str, str | None]:
        """Do as `_commit` does, for work that began as a merge in progress. The commit never builds on the draft."""
        from ramet.worker.amending import holds
        from ramet.worker.merging import parents_of_work

        git = self._git
        ours, theirs = sides
        keep_commits = bool(git.head()) and not self.excluded.in_history(excluded, request.base)
        parents = parents_of_work(git, ours, theirs, request.settled, keep_commits=keep_commits)
        if git.text("rev-parse", f"{request.base}^{{tree}}", f"{request.base}^@").split() == [tree, *parents]:
            return request.base, None
        return self._commit_on(parents, tree, request.message), None if holds(git, parents[0], ours) else ours

    def _commit_on(self, parents: list[str], tree: str, message: str) -> str:
        """Return a commit of `tree`, which is the only parent itself if that has the same files."""
        git = self._git
        if len(parents) == 1 and tree == self._tree_of(parents[0]):
            return parents[0]
        if has_mark(message):
            # Git reads the index even to compare two trees, and the child may have spoilt its own.
            without_index = git._replace(index_file=_unused_index_name(git))
            fields = without_index.paths("diff-tree", "-r", "-z", "--name-status", "--no-renames", parents[0], tree)
            message = fill_in(message, statuses_in(fields))
        options = [word for parent in parents for word in ("-p", parent)]
        return git.text("commit-tree", "--no-gpg-sign", *options, tree, stdin=message.encode(errors="replace"))

    def _tree_of(self, commit: str) -> str:
        return self._layout.trees.get(commit) or self._git.text("rev-parse", f"{commit}^{{tree}}")

    def _send_pack(self, tips: list[str], base: str) -> None:
        def send(data: bytes) -> None:
            self._supervisor.send(PackChunk(_encoded(data)))

        revisions = "\n".join([*tips, f"^{base}", ""]).encode()
        options = ("--revs", "--local", "--stdout", "--quiet", "--threads=1")
        self._git.text("pack-objects", *options, stdin=revisions, sink=send)

    def _send_large_files(self) -> None:
        """Send each Git LFS object that the user's store lacks."""
        users_store = self._layout.large_files
        if not users_store:
            return
        own_store = f"{self._git.folder}/lfs/objects"
        for entry in walk(own_store):
            if entry.is_file() and not os.path.exists(users_store + entry.path.removeprefix(own_store)):
                self._send_large_file(entry.path)

    def _send_large_file(self, path: str) -> None:
        with open_regular(path) as file:
            while data := file.read(16 * CHUNK):
                self._supervisor.send(LargeFileChunk(_encoded(data)))
        self._supervisor.send(LargeFileChunk(""))


class _ScratchIndex:
    """A context that gives a `Git` on a temporary copy of the index."""

    def __init__(self, git: Git, *, may_be_kept: bool = False) -> None:
        # From 2.40, git can write an index without its slow checksum. The child's other tools may not read such a one.
        settings = git.settings if may_be_kept else (*git.settings, "index.skipHash=true")
        self._original = git.index_file
        self._git = git._replace(index_file=_unused_index_name(git), settings=settings)

    def __enter__(self) -> Git:
        copy_index(self._original, self._git.index_file)
        return self._git

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._git.index_file)


def _unused_index_name(git: Git) -> str:
    return f"{git.index_file}-{os.urandom(6).hex()}"


def _encoded(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _extras(git: Git, commit: str, inherited_refs: str) -> dict[str, str]:
    """Return, by description, the tips that exist only in the private repository and are no part of `commit`."""
    inherited_lines = read_lines(inherited_refs)
    has_loose_refs = any(entry.is_file() for entry in walk(f"{git.folder}/refs"))
    has_own_refs = has_loose_refs or read_lines(f"{git.folder}/packed-refs") != inherited_lines
    former_heads = git.reflog("HEAD")
    if not has_own_refs and not former_heads:
        return {}
    inherited = set(inherited_lines)
    descriptions: dict[str, str] = {}  # by object id
    for age, stash in enumerate(git.reflog("refs/stash")):
        descriptions.setdefault(stash, f"stash@{{{age}}}")
    for line in git.text("for-each-ref", "--format=%(objectname) %(refname)").split("\n"):
        if line and line not in inherited:
            tip, ref = line.split(" ", 1)
            descriptions.setdefault(tip, ref)
    inherited_tips = {line.split(" ", 1)[0] for line in inherited}
    visited = set(former_heads) - inherited_tips - {commit}
    for tip in _abandoned_tips(git, visited, kept=[commit, *descriptions]):
        descriptions[tip] = f"abandoned commit {tip[:12]}"
    descriptions.pop(commit, None)
    return {description: tip for tip, description in descriptions.items()}


def _abandoned_tips(git: Git, visited: set[str], kept: list[str]) -> set[str]:
    """Return the tips of the history that `visited` leads to and `kept` does not."""
    if not visited:
        return set()
    revisions = "\n".join([*visited, *(f"^{tip}" for tip in kept), ""])
    commits = set()
    parents = set()
    for row in git.text("rev-list", "--parents", "--stdin", stdin=revisions.encode()).splitlines():
        commit, *its_parents = row.split()
        commits.add(commit)
        parents.update(its_parents)
    return commits - parents
