"""Writing `--results` as tasks end, and `--junit` and GitHub's step summary when the session stops."""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.catalog import SETTINGS
from ramet.supervisor.settings.declaration import Output
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.taskfiles.answers import parsed
from ramet.supervisor.text import json_text
from ramet.supervisor.views import rows, status
from ramet.supervisor.views.output_files import folder_shared_with_children, write_file, write_output

_SUMMARY_ROOM = 900_000  # GitHub takes 1 MiB from a step.


def anchored(
    settings: Settings, root: Path, *, in_place: bool, names: Container[str] = SETTINGS, inputs: Iterable[Path] = ()
) -> Settings:
    """Return the settings with the output paths among `names` checked, and made relative to the repository's root.

    The user gives them from the current folder, but `resume` must find them from anywhere, and in any clone.
    """
    taken = {path.resolve(): "an input of the job" for path in inputs}
    for name, entry in SETTINGS.items():
        output = entry.declared.output
        given = getattr(settings, name)
        if not output or not given or name not in names:
            continue
        path = Path(os.path.abspath(os.path.expanduser(given)))
        if other_use := taken.get(path.resolve()):
            raise BadInput(f"{entry.flag}: {path} is {other_use}, which it would overwrite. Name another.")
        taken[path.resolve()] = f"also given to {entry.flag}"
        if not _can_write(path, output):
            raise BadInput(f"{entry.flag}: {path} cannot be written as a {output.value}. Name another.")
        if output is Output.FILE and folder_shared_with_children(path, settings, root, in_place=in_place):
            path = path.resolve()  # The links that are there by now are the user's. Later ones are not followed.
        if path.is_relative_to(root):
            path = path.relative_to(root)
        settings = replace(settings, **{name: str(path)})
    return settings


def _can_write(path: Path, output: Output) -> bool:
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))
    must_be_folder = existing != path or output is Output.FOLDER
    return existing.is_dir() == must_be_folder and os.access(existing, os.W_OK)


def _can_be_rewritten(path: Path) -> bool:
    """Return whether the path is no pipe or device."""
    return path.is_file() or not path.exists()


class Reports:
    """The report files of one session. A write that fails stops nothing, and is tried again at the end."""

    def __init__(self, session: Session, root: Path) -> None:
        settings = session.settings
        self._session = session
        self._root = root
        self._results = settings.results
        self._junit = settings.junit
        self._written: set[Task] = set()
        self._needs_rewrite = False

    def begin(self) -> None:
        """Start the results file afresh, with the tasks that have ended already."""
        self._write_results(b"", append=False)
        for task in self._session.tasks.values():
            if task.ending:
                self.event(task.ending, task)

    def event(self, event: e.Event, task: Task | None) -> None:
        """Add a task's line to the results file if the event has ended it."""
        if not task or not self._results or not isinstance(event, e.TaskEnded | e.TaskReopened):
            return
        if task in self._written:
            self._needs_rewrite = True
        self._written.add(task)
        if task.ending:
            self._write_results(self._line(task), append=True)

    def end(self, *, summarise: bool) -> None:
        """Bring the results file up to date, and write the reports that cover the whole session."""
        if self._results and self._needs_rewrite and _can_be_rewritten(self._root / self._results):
            lines = [self._line(task) for task in self._session.tasks.values() if task.ending]
            write_output(self._session, self._root, self._results, b"".join(lines))
        if self._junit:
            from ramet.supervisor.views.junit import junit

            write_output(self._session, self._root, self._junit, junit(self._session))
        if summarise and (name := os.environ.get("GITHUB_STEP_SUMMARY")):
            self._write_step_summary(Path(name))

    def _write_step_summary(self, path: Path) -> None:
        from ramet.supervisor.views import markdown

        session = self._session
        opening = [f"## Ramet session {session.id}: {status.status(session, False)}"]
        opening += [markdown.code(problem) for problem in status.problems(session)]
        with suppress(OSError):
            report = markdown.report(session, list(session.tasks.values()), opening, _SUMMARY_ROOM)
            write_file(path, report.encode(), append=True)

    def _line(self, task: Task) -> bytes:
        row = rows.task_row(self._session, task, live=False)
        if task.spec.output_schema is not None:
            row["result"] = parsed(row["result"]) if task.state in LANDED else None
        return json_text({**row, "item": task.spec.item}).encode() + b"\n"

    def _write_results(self, data: bytes, *, append: bool) -> None:
        if not self._results:
            return
        try:
            write_output(self._session, self._root, self._results, data, append=append)
        except OSError:
            self._needs_rewrite = True
