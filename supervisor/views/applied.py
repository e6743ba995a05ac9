"""What a person reads after `ramet apply`, and after its undo."""

from collections.abc import Sequence

from ramet.supervisor.dependencies.names import is_declaration
from ramet.supervisor.merge.applied import WORKING_FILES, Applied, Commit, Undone
from ramet.supervisor.text import count, listing, one_line

_MAX_COMMITS = 10


def describe_applied(applied: Applied) -> str:
    """Say what applying the session changed in the user's checkout, and how to take it back."""
    place = _place(applied.target)
    if not applied.files and not applied.commits:
        if applied.tasks:
            return f"Nothing to apply: the work of {one_line(listing(applied.tasks), 200)} is already in your {place}."
        return f"Nothing to apply: the result of session {applied.session} has nothing new for your {place}."
    headline = f"Applied to your {place}: {_amount(applied.files, applied.commits)}."
    if declarations := [path for path in applied.files if is_declaration(path)]:
        names = one_line(listing(declarations), 200)
        headline += f" Among them: {names}. Your installed dependencies may need an update."
    return "\n".join([headline, *_list_commits(applied.commits), "To take it back: ramet apply --undo"])


def summarize_applied(applied: Applied) -> str:
    """Say the same at the end of a session, whose result the user may have applied while it ran."""
    if applied.files or applied.commits:
        return describe_applied(applied)
    return f"The result is already in your {_place(applied.target)}."


def describe_undone(undone: Undone) -> str:
    """Say what an undo changed in the user's checkout."""
    if not undone.files and not undone.commits:
        return (
            f"You had already taken back the last apply, of session {undone.session}, so nothing was changed. "
            "Another `ramet apply --undo` takes back the one before it."
        )
    amount = _amount(undone.files, undone.commits)
    lines = [f"Took the apply of session {undone.session} back out of your {_place(undone.target)}: {amount}."]
    lines += _list_commits(undone.commits)
    if undone.pushed_to:
        lines.append(f"These commits have been pushed, and stay on {listing(undone.pushed_to)}.")
    lines.append(f"The session still has the work: ramet apply --session {undone.session}")
    return "\n".join(lines)


def _place(target: str) -> str:
    return target if target in (WORKING_FILES, "HEAD") else f"branch {target}"


def _amount(files: Sequence[str], commits: Sequence[Commit]) -> str:
    changed = f"{count(len(files), 'file')} changed"
    return f"{changed}, in {count(len(commits), 'commit')}" if commits else changed


def _list_commits(commits: Sequence[Commit]) -> list[str]:
    lines = [f"  {commit.id[:12]} {one_line(commit.subject, 100)}" for commit in commits[:_MAX_COMMITS]]
    if len(commits) > _MAX_COMMITS:
        lines.append(f"  and {len(commits) - _MAX_COMMITS} more")
    return lines
