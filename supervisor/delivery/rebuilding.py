"""Merging chosen changes onto another commit, as the queue would, but without the work that they were built on.

An ordinary merge brings a change's whole history with it. So both sides are first given the change's own base as their
only parent, and the queue's merge then sees nothing but that change.
"""

from collections.abc import Sequence
from dataclasses import replace

from trio.to_thread import run_sync

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.combining import is_combined
from ramet.supervisor.merge.commit_messages import delivered_message, merge_message
from ramet.supervisor.merge.insertions import with_the_same_removed, without_lines_that_are_gone
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import with_parents
from ramet.supervisor.merge.stacking import merge_onto

_DRAFT = "A draft for a merge"


class DoesNotMerge(Exception):
    """A change cannot be merged onto those before it."""

    def __init__(self, change: e.Change, refusal: Refusal) -> None:
        super().__init__(change, refusal)
        self.change = change
        self.refusal = refusal


class Rebuilder:
    """Makes new trees from a session's changes. No ref is moved, and a failure is raised as `DoesNotMerge`."""

    def __init__(self, session: Session, repo: Repository, checks: Checks) -> None:
        self._session = session
        self._repo = repo
        self._checks = checks

    async def history(self, start: str, changes: Sequence[e.Change]) -> list[str]:
        """Return a merge commit for each change, each on top of the last. They hold no other work of the session."""
        commits = []
        top = start
        for change in changes:
            if top == change.before:
                top = change.after
            else:
                top = await run_sync(self._merge_commit, top, change, await self._files_with(top, change))
            commits.append(top)
        return commits

    async def tree(self, start: str, changes: Sequence[e.Change]) -> str:
        """Return the tree of `start` with all the changes merged in."""
        top = start
        for change in changes:
            top = await self._files_with(top, change)
        return await self._checks.tree(top)

    async def _files_with(self, top: str, change: e.Change) -> str:
        """Return a commit whose files are those of `top` with the change. Its history means nothing."""
        if await self._checks.tree(top) == await self._checks.tree(change.before):
            return change.after
        merged = await self._merge(top, change.attempt, change.base, change.work)
        if isinstance(merged, Refusal):
            trimmed = await run_sync(self._without_others_entries, top, change, merged.conflicts)
            if trimmed:
                merged = await self._merge(top, change.attempt, *trimmed)
        if isinstance(merged, Refusal):
            raise DoesNotMerge(change, merged)
        return merged

    async def _merge(self, top: str, attempt: int, base: str, work: str) -> str | Refusal:
        other_side = await run_sync(with_parents, self._repo, top, [base], _DRAFT)
        own_side = await run_sync(with_parents, self._repo, work, [base], "The change alone")
        only_this_change = replace(self._session.attempts[attempt], base=base, commit=own_side, previous=None)
        merged = await merge_onto(self._repo, self._checks, self._session, other_side, only_this_change)
        return merged if isinstance(merged, Refusal) else merged.commit

    def _without_others_entries(self, top: str, change: e.Change, conflicts: Sequence[str]) -> tuple[str, str] | None:
        """Return the change's base and work as if the lines beside its own were those of `top`.

        That is right for a changelog. It is also right for a file in which the task had a conflict: it wrote its lines
        without knowing of the others, and only its repair has put the two side by side.
        """
        repo = self._repo
        attempts = self._session.attempts[change.attempt].since_last_landing
        repaired = {path for attempt in attempts for path in attempt.conflicts}
        own = {file.path: file for file in repo.changes(change.base, change.work)}
        on_top = {file.path: file.new for file in repo.changes(change.base, top)}
        base_tree = repo.tree(change.base)
        work_tree = repo.tree(change.work)
        trimmed_any = False
        for path in conflicts:
            is_independent = path in repaired or is_combined(self._session.settings, path)
            if path not in own or not is_independent:
                continue
            versions = self._read([own[path].old, own[path].new, on_top.get(path)])
            if versions and (trimmed := without_lines_that_are_gone(*versions) or with_the_same_removed(*versions)):
                base_tree = repo.with_new_file(base_tree, path, trimmed[0])
                work_tree = repo.with_new_file(work_tree, path, trimmed[1])
                trimmed_any = True
        if not trimmed_any:
            return None
        base = repo.commit(base_tree, [change.base], _DRAFT)
        return base, repo.commit(work_tree, [base], _DRAFT)

    def _read(self, blobs: Sequence[str | None]) -> list[bytes] | None:
        """Return the contents of the blobs, or None if one is missing or too large."""
        present = [blob for blob in blobs if blob]
        contents = read_blobs(self._repo.git, present, whole_unless_huge)
        texts = [text for blob in present if (text := contents[blob]) is not None]
        return texts if len(texts) == len(blobs) else None

    def _merge_commit(self, top: str, change: e.Change, files: str) -> str:
        """Return the merge of the change into `top`. The task's own commits stay, unless they lie on other work."""
        repo = self._repo
        attempt = self._session.attempts[change.attempt]
        tree = repo.tree(files)
        if tree == repo.tree(top):
            return top
        work = change.work
        if not repo.is_ancestor(change.base, top) or repo.is_ancestor(work, top):
            work = repo.commit(tree, [top], delivered_message(repo, self._session, [attempt]))
        return repo.commit(tree, [top, work], merge_message(repo, self._session, attempt))
