"""Dividing pieces into one group for each task. The functions here block.

Tasks stay together if one needs the other, or if its change does not merge without the other's. Whether a group also
works alone is for the check to say.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.delivery.files import Edits, Files, edits_between
from ramet.supervisor.delivery.groups import Groups
from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.delivery.selecting import needs_among
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.combining import is_combined
from ramet.supervisor.merge.generated import matching_paths


@dataclass(frozen=True)
class Tie:
    """Why two tasks stay together: `task` builds on what `other` did to `path`, or else it needs `other`."""

    task: Task
    other: Task
    path: str | None = None

    def __str__(self) -> str:
        if self.path is None:
            return f'"{self.task.id}" needs "{self.other.id}"'
        return f'"{self.task.id}" builds on what "{self.other.id}" changed in {self.path}'


@dataclass(frozen=True, kw_only=True)
class TaskGroup:
    """Tasks that are delivered together, in the order in which they landed."""

    tasks: tuple[Task, ...]
    pieces: tuple[Piece, ...]
    ties: tuple[Tie, ...]


def group_by_task(repo: Repository, session: Session, onto: str, pieces: Sequence[Piece]) -> list[TaskGroup]:
    """Return the smallest groups of tasks that can each be merged onto the commit `onto` alone."""
    grouper = _Grouper(repo, session, onto, pieces)
    grouper.join_by_needs()
    grouper.join_by_files()
    return grouper.groups()


class _Grouper:
    def __init__(self, repo: Repository, session: Session, onto: str, pieces: Sequence[Piece]) -> None:
        self._repo = repo
        self._session = session
        self._onto = onto
        self._pieces = pieces
        self._tasks = {piece.task.id: piece.task for piece in pieces}
        self._groups = Groups(self._tasks.values())
        self._ties: list[Tie] = []
        edits = edits_between(repo, [(piece.base, piece.work) for piece in pieces])
        self._edits: dict[Piece, Edits] = dict(zip(pieces, edits, strict=True))

    def groups(self) -> list[TaskGroup]:
        found = []
        for tasks in self._groups.all():
            members = set(tasks)
            pieces = tuple(piece for piece in self._pieces if piece.task in members)
            ties = tuple(tie for tie in self._ties if tie.task in members)
            found.append(TaskGroup(tasks=tuple(tasks), pieces=pieces, ties=ties))
        return found

    def join_by_needs(self) -> None:
        for task in self._tasks.values():
            for needed in needs_among(self._session, task, self._tasks):
                self._join(Tie(task, needed))

    def join_by_files(self) -> None:
        changers: dict[str, list[Piece]] = defaultdict(list)
        for piece in self._pieces:
            paths = [path for path in self._edits[piece] if self._is_merged_as_text(path)]
            while tie := self._next_tie(piece, {path: changers[path] for path in paths}):
                self._join(tie)
            for path in paths:
                changers[path].append(piece)

    def _join(self, tie: Tie) -> None:
        if self._groups.join(tie.task, tie.other):
            self._ties.append(tie)

    def _is_merged_as_text(self, path: str) -> bool:
        settings = self._session.settings
        return not is_combined(settings, path) and not matching_paths(settings.generated, [path])

    def _next_tie(self, piece: Piece, changers: dict[str, list[Piece]]) -> Tie | None:
        """Return a tie to earlier work outside the piece's group, if the piece conflicts without that."""
        group = self._groups.of(piece.task)
        outside = {path: [other for other in others if other.task not in group] for path, others in changers.items()}
        if not any(outside.values()):
            return None
        for path in self._conflicts(piece):
            if others := outside.get(path):
                culprit = next((other for other in reversed(others) if self._is_beneath(other, piece, path)), None)
                return Tie(piece.task, (culprit or others[-1]).task, path)
        return None

    def _conflicts(self, piece: Piece) -> tuple[str, ...]:
        """Return the files in which the piece conflicts if it has only the earlier work of its group beneath it."""
        group = self._groups.of(piece.task)
        files = Files(self._repo, self._session.settings, self._onto)
        for earlier in self._pieces[: self._pieces.index(piece)]:
            if earlier.task in group:
                entries, _ = files.replay(earlier.base, earlier.work, self._edits[earlier])
                files.put(entries)
        return files.replay(piece.base, piece.work, self._edits[piece])[1]

    def _is_beneath(self, other: Piece, piece: Piece, path: str) -> bool:
        """Return whether the other piece can no longer be undone in this file once the piece has been made."""
        (undoing,) = edits_between(self._repo, [(other.work, other.base)])
        files = Files(self._repo, self._session.settings, piece.work)
        return path in files.replay(other.work, other.base, undoing)[1]
