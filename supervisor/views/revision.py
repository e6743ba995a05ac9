"""What the user is told when a session goes on with its task file."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import NOT_LANDED
from ramet.supervisor.taskfiles.comparison import STARTS_AFRESH, Comparison, Fate
from ramet.supervisor.text import count, listing, one_line

_MAX_NAMES = 12
_MAX_REFS = 5
_HEADINGS = {
    Fate.NEW: "New, and run now",
    Fate.CHANGED: "Changed, and started afresh",
    Fate.UNBLOCKED: "Skipped before, and run once their needs land",
    Fate.RETRIED: "The same, and given another go",
    Fate.UNFINISHED: "Unfinished, and carried on",
    Fate.LANDED: "Landed, and not run again",
    Fate.LANDED_CHANGED: "Changed, but landed, and so not run again",
    Fate.NOT_LANDED: "The same, and left as they ended, without landing",
    Fate.DISCARDED: "Discarded, and left out until they change",
    Fate.LEFT_OUT: "Left for later by --only",
    Fate.REMOVED: "Gone from the file, and no longer wanted",
    Fate.REMOVED_LANDED: "Gone from the file, but landed",
}


class Report(Struct, frozen=True):
    """Which task is which, for scripts and for people."""

    record: dict[str, Any]
    lines: Sequence[str]


def report(
    session: Session, file: Path, comparison: Comparison, settings: Sequence[str], remarks: Sequence[str]
) -> Report:
    """Describe how the session goes on. `settings` names those that change."""
    refs = _earlier_work(session, comparison)
    lines = [f"Session {session.id} goes on with {one_line(str(file))} as it is now."]
    for fate, heading in _HEADINGS.items():
        if names := comparison.having(fate):
            shown = listing([one_line(name, 80) for name in names], _MAX_NAMES)
            lines.append(f"  {heading} ({len(names)}): {shown}")
            lines += [f"    {advice}" for advice in _advice(session, fate, names, refs)]
    if comparison.amended:
        names = [one_line(spec.id, 80) for spec in comparison.amended]
        lines.append(f"  With another until or max_rounds from now on: {listing(names, _MAX_NAMES)}")
    if settings:
        lines.append(f"  Settings that change: {', '.join(settings)}")
    if "check" in settings:
        lines.append("    The new check first judges the saved work again, the landed work included.")
    record = {
        "type": "revision",
        "session": session.id,
        "tasks": [{"id": name, "fate": fate.value, "ref": refs.get(name)} for name, fate in comparison.fates.items()],
        "settings": list(settings),
    }
    return Report(record, [*lines, *remarks])


def _earlier_work(session: Session, comparison: Comparison) -> dict[str, str]:
    """Return the ref that holds the work of each task that is removed or starts afresh, if it has any."""
    refs = {}
    for name in comparison.having(*STARTS_AFRESH, Fate.REMOVED):
        task = session.tasks.get(name)
        if task and task.attempt and task.attempt.commit:
            refs[name] = session.attempt_ref(task.attempt)
    return refs


def _advice(session: Session, fate: Fate, names: Sequence[str], refs: dict[str, str]) -> list[str]:
    if fate is Fate.NOT_LANDED:
        return ["Add --retry to give them another go."]
    if fate is Fate.LANDED_CHANGED:
        return ["To run the new text all the same, give the task a new id."]
    if fate is Fate.REMOVED_LANDED and session.merged_anything:
        return [f"Their work stays in the result. `ramet drop --session {session.id} ID` takes it out."]
    saved = [f"The earlier work of {one_line(name, 80)} stays at {refs[name]}." for name in names if name in refs]
    if len(saved) > _MAX_REFS:
        return [f"Their earlier work stays under {session.refs}/attempts. --json names each ref."]
    return saved


def shown_path(path: Path) -> str:
    """Return a path as the user would give it in the current folder."""
    try:
        return os.fspath(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return os.fspath(path)


def command_to_go_on(session: Session, path: Path | None = None) -> str:
    """Return the command that goes on with the session's task file, or with the one at `path`."""
    if path is None and session.source and session.source.path:
        path = Path(session.repository) / session.source.path
    name = shown_path(path) if path else "FILE"
    if name.startswith("-"):
        name = f"./{name}"
    return f"ramet batch {shlex.quote(name)} --session {session.id}"


def closing_notes(session: Session) -> list[str]:
    """Return what the summary says about the task file: how to change a task that failed, and to run the rest."""
    notes = []
    command = command_to_go_on(session)
    if any(task.from_file and task.state in NOT_LANDED for task in session.tasks.values()):
        notes.append(f"To change a task that did not land, edit the file and run `{command}`.")
    if session.source and session.source.left_out:
        notes.append(f"--only left out {count(session.source.left_out, 'task')}. `{command}` runs the rest.")
    return notes
