"""Working out a straight line of commits, one for each task, that ends at a checked tree. The functions here block.

Each piece is replayed on the files so far. Where it conflicts, the two were reconciled later, by a repair or a sync,
and the checked tree has the outcome. So those files are taken from the checked tree, with all later pieces undone.
Whatever then still differs from the checked tree joins the last commit that changed the same file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ramet.supervisor.delivery.changes import Change
from ramet.supervisor.delivery.files import Edit, Edits, Entry, Files, edits_between, merged_entry
from ramet.supervisor.delivery.pieces import Revert
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.combining import is_combined
from ramet.supervisor.merge.markers import files_with_new_markers
from ramet.supervisor.settings.schema import Settings


@dataclass(eq=False, kw_only=True)
class Step:
    """One commit of the straight line."""

    attempts: list[Attempt]
    users_commit: str | None = None  # the commit of the user's that it repeats
    revert: Revert | None = None
    edits: Edits = field(default_factory=dict)


class Straightener:
    """Lays out the changes that lead to the tree of the commit `checked`."""

    def __init__(self, repo: Repository, settings: Settings, changes: Sequence[Change], checked: str) -> None:
        self._repo = repo
        self._settings = settings
        self._checked = checked
        self._changes = changes
        self._edits = edits_between(repo, [(change.old, change.new) for change in self._changes])
        self._final = Files(repo, settings, checked)

    def tree_without_changes(self) -> str:
        """Return the checked tree with the changes undone, as far as they can be."""
        files = Files(self._repo, self._settings, self._checked)
        for undone in reversed(self._undone):
            files.put(undone)
        return files.tree()

    def steps(self, onto: str, last_landed: Attempt) -> list[tuple[Step, str]]:
        """Return the steps from the commit `onto` to the checked tree, each with its tree. None is empty.

        If no task has a step, `last_landed` answers for whatever differs.
        """
        steps, rest = self._replayed(onto)
        _add_the_rest(steps, rest, last_landed)
        files = Files(self._repo, self._settings, onto)
        laid_out = []
        for step in steps:
            if files.put({path: edit.new for path, edit in step.edits.items()}):
                laid_out.append((step, files.tree()))
        if laid_out:
            # The order of two edits may decide between a file and a folder of the same name.
            laid_out[-1] = (laid_out[-1][0], self._final.tree())
        return laid_out

    def _replayed(self, onto: str) -> tuple[list[Step], Edits]:
        """Return a step for each task, and the edits that are then still needed to reach the checked tree."""
        files = Files(self._repo, self._settings, onto)
        steps: list[Step] = []
        latest: dict[Task | Revert, Step] = {}
        shown = Files(self._repo, self._settings, onto)  # `files`, but for those that have markers
        marked: list[str] = []
        for index, change in enumerate(self._changes):
            entries, conflicts = self._replay(files, index)
            if not conflicts and self._is_there_already(files, index, entries):
                continue
            entries |= {path: self._known_good(index, path) for path in conflicts}
            paths = {*files.put(entries), *marked}
            if change.may_have_markers or marked:
                marked = self._marked(shown, files)
            edits = shown.put({path: files[path] for path in paths if path not in marked})
            owner = change.revert or change.attempt.task
            if change.is_users:
                steps.append(Step(attempts=[change.attempt], users_commit=change.new, edits=edits))
            elif owner in latest and _fold(self._repo, steps, latest[owner], edits):
                latest[owner].attempts.append(change.attempt)
            elif edits:
                latest[owner] = Step(attempts=[change.attempt], revert=change.revert, edits=edits)
                steps.append(latest[owner])
            elif conflicts and (holder := _last_to_change(steps, conflicts[0])):
                holder.attempts.append(change.attempt)  # it could not be told from that earlier work
        return steps, shown.put(shown.differences(self._final))

    def _replay(self, files: Files, index: int) -> tuple[dict[str, Entry], tuple[str, ...]]:
        """Replay a change as it landed. If that conflicts, as it may beside dropped work, try it as it was made."""
        change = self._changes[index]
        entries, conflicts = files.replay(change.old, change.new, self._edits[index])
        if conflicts and change.as_made:
            (edits,) = edits_between(self._repo, [change.as_made])
            as_made, _ = files.replay(*change.as_made, edits)
            entries |= {path: as_made[path] for path in conflicts if path in as_made}
        return entries, tuple(path for path in conflicts if path not in entries)

    def _is_there_already(self, files: Files, index: int, entries: dict[str, Entry]) -> bool:
        """Return whether the files have a task's change, as after a squash, so that it would only repeat entries."""
        change = self._changes[index]
        if change.is_users or change.revert or all(is_combined(self._settings, path) for path in self._edits[index]):
            return False
        return all(is_combined(self._settings, path) or files[path] == entry for path, entry in entries.items())

    def _marked(self, shown: Files, files: Files) -> list[str]:
        """Return the files in which a parent has yet to resolve a conflict. Their change waits until it has."""
        paths = files_with_new_markers(self._repo, shown.tree(), files.tree())
        if not paths:
            return []
        return sorted(set(paths) & set(files_with_new_markers(self._repo, self._final.tree(), files.tree())))

    def _known_good(self, index: int, path: str) -> Entry:
        """Return a file as the checked tree has it, without the changes that come after the one at `index`."""
        for undone in self._undone[index + 1 :]:
            if path in undone:
                return undone[path]
        return self._final[path]

    @cached_property
    def _undone(self) -> list[dict[str, Entry]]:
        """For each change, the entries that take it out of the checked tree once all later changes are out."""
        files = Files(self._repo, self._settings, self._checked)
        undone = []
        for change, edits in zip(reversed(self._changes), reversed(self._edits), strict=True):
            backwards = {path: Edit(edit.new, edit.old) for path, edit in edits.items()}
            entries, _conflicts = files.replay(change.new, change.old, backwards)
            if change.may_have_markers:
                marked = files_with_new_markers(self._repo, change.new, change.old)
                entries = {path: entry for path, entry in entries.items() if path not in marked}
            files.put(entries)
            undone.append(entries)
        return undone[::-1]


def _add_the_rest(steps: list[Step], rest: Edits, last_landed: Attempt) -> None:
    """Give each remaining edit to the last step that changed its file, or else to the last task."""
    last_task = next((step for step in reversed(steps) if not step.users_commit and not step.revert), None)
    for path, edit in rest.items():
        step = _last_to_change(steps, path) or last_task or next((step for step in steps if step.revert), None)
        if step is None:
            step = last_task = Step(attempts=[last_landed])
            steps.append(step)
        step.edits[path] = Edit(step.edits.get(path, edit).old, edit.new)


def _last_to_change(steps: Sequence[Step], path: str) -> Step | None:
    return next((step for step in reversed(steps) if path in step.edits), None)


def _fold(repo: Repository, steps: Sequence[Step], into: Step, edits: Edits) -> bool:
    """Make the edits in the step `into`, and so in all that follow it. Change nothing if that conflicts with one."""
    later = steps[steps.index(into) + 1 :]
    folded: list[tuple[Step, str, Edit]] = []
    for path, edit in edits.items():
        changers = [step for step in later if path in step.edits]
        before_each = [merged_entry(repo, step.edits[path].old, edit) for step in changers]
        versions = [version for version in before_each if version]
        if len(versions) < len(changers):
            return False
        first = changers[0].edits[path] if changers else edit
        versions = [into.edits.get(path, first).old, *versions, edit.new]
        for step, old, new in zip([into, *changers], versions, versions[1:], strict=False):
            if old == new and step is not into:
                return False  # it would swallow another task's change
            folded.append((step, path, Edit(old, new)))
    for step, path, edit in folded:
        step.edits[path] = edit
    return True
