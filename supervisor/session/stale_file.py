"""Noticing, on `resume`, that the task file or a settings file no longer says what the session is about to run."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.session.revised_settings import edited_settings
from ramet.supervisor.settings.load import repository_file
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.taskfiles.comparison import Fate, compare
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.taskfiles.workflow import expand_with_groups
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.views.revision import command_to_go_on, shown_path


def notices_about_file(repo: Repository, state: Session, retried: Collection[str], *, may_refuse: bool) -> list[str]:
    """Return a notice if the file has changed. With `may_refuse`, refuse to retry a task in a text that it has lost."""
    path = _find_file(repo, state)
    if path is None:
        return []
    name = shown_path(path)
    command = command_to_go_on(state, path)
    folder = repo.root / state.source.folder if state.source else Path.cwd()
    try:
        file = read_task_file(path, (path.parent, folder, repo.root))
        expansion = expand_with_groups(file.tasks, lambda: repo.paths(state.start.base), root=repo.root)
    except BadInput as error:
        return [f"The tasks run as they were, since {name} cannot be read now: {error}"]
    comparison = compare(state, expansion)
    stale = [*comparison.having(Fate.CHANGED, Fate.REMOVED), *(spec.id for spec in comparison.amended)]
    subject = name if len(file.files) == 1 else f"{name}, or a file that it names,"
    # Without a record of the file, the one that was found may be another of the same name.
    if may_refuse and state.source and (in_old_text := [task for task in stale if task in retried]):
        raise BadInput(
            f"{subject} has changed, and --retry would run {one_line(listing(in_old_text), 300)} as it was before. "
            f"To go on with the file as it is now, and to retry the rest, run: {command} --retry"
        )
    left_out = state.source.left_out if state.source else 0
    has_new_tasks = len(comparison.having(Fate.NEW)) > left_out
    if stale or has_new_tasks or (state.source and edited_settings(state, file)):
        return [f"{subject} has changed, and `resume` does not take that up. This does: {command}"]
    return []


def notices_about_settings(root: Path, state: Session) -> list[str]:
    """Return a notice for each settings file that was written after the session began, as to mend what failed."""
    notices = []
    for path in (user_file(), repository_file(root)):
        with suppress(OSError):
            if path.stat().st_mtime > state.started:
                notices.append(
                    f"{shown_path(path)} was edited after the session began, and `resume` takes only [restrict] "
                    "from it. Give any other setting as a flag, or start a new session."
                )
    return notices


def _find_file(repo: Repository, state: Session) -> Path | None:
    """Return the session's task file, if it is still there. A session of the first release knows only its name."""
    if not state.has_task_file:
        return None
    if state.source is None:
        places = [folder / state.start.title for folder in (Path.cwd(), repo.root, repo.root / ".ramet/workflows")]
    else:
        places = [repo.root / state.source.path] if state.source.path else []
    return next((place for place in places if place.is_file()), None)
