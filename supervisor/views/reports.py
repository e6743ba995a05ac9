"""Writing `--results` as tasks end, and `--junit` and GitHub's step summary when the session stops."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.taskfiles.answers import parsed
from ramet.supervisor.text import json_text
from ramet.supervisor.views import markdown, rows, status
from ramet.supervisor.views.junit import junit

PLACES = ("results", "junit", "checkpoint")
_SUMMARY_ROOM = 900_000  # GitHub takes 1 MiB from a step


def anchored(settings: Settings, root: Path, names: Iterable[str] = PLACES, inputs: Iterable[Path] = ()) -> Settings:
    """From the current folder to the repository's root, so that `resume` finds them from anywhere, and in any clone."""
    taken = {path.resolve(): "an input of the job" for path in inputs}
    for name in names:
        if given := getattr(settings, name):
            path = Path(os.path.abspath(os.path.expanduser(given)))
            if other := taken.get(path.resolve()):
                raise BadInput(f"--{name}: {path} is {other}, which it would overwrite. Name another.")
            taken[path.resolve()] = f"also given to --{name}"
            above = next(place for place in (path, *path.parents) if os.path.exists(place))
            if above.is_dir() != (above != path or name == "checkpoint") or not os.access(above, os.W_OK):
                raise BadInput(
                    f"--{name}: {path} cannot be written as a {'folder' if name == 'checkpoint' else 'file'}. "
                    "Name another."
                )
            settings = replace(settings, **{name: str(path.relative_to(root) if path.is_relative_to(root) else path)})
    return settings


class Reports:
    """A write that fails stops nothing, and is tried again at the end."""

    def __init__(self, session: Session, root: Path) -> None:
        self._session = session
        self._results, self._junit = (
            root / name if name else None for name in (session.settings.results, session.settings.junit)
        )
        self._written: set[Task] = set()
        self._stale = False

    def begin(self) -> None:
        self._try(self._results, b"", append=False)
        for task in self._session.tasks.values():
            if task.ending:
                self.event(task.ending, task)

    def event(self, event: e.Event, task: Task | None) -> None:
        if task and self._results and isinstance(event, e.TaskEnded | e.TaskReopened):
            self._stale |= task in self._written
            self._written.add(task)
            self._try(self._results, self._line(task) if task.ending else b"", append=True)

    def end(self, *, summarise: bool) -> None:
        session = self._session
        if self._results and self._stale and (self._results.is_file() or not self._results.exists()):
            _write(
                self._results,
                b"".join(self._line(task) for task in session.tasks.values() if task.ending),
                append=False,
            )
        if self._junit:
            _write(self._junit, junit(session), append=False)
        if summarise and (name := os.environ.get("GITHUB_STEP_SUMMARY")):
            opening = [f"## Ramet session {session.id}: {status.status(session, False)}"]
            opening += map(markdown.code, status.problems(session))
            with suppress(OSError):
                _write(
                    Path(name),
                    markdown.report(session, list(session.tasks.values()), opening, _SUMMARY_ROOM).encode(),
                    append=True,
                )

    def _line(self, task: Task) -> bytes:
        row = rows.task_row(self._session, task, live=False)
        if task.spec.output_schema is not None:
            row["result"] = parsed(row["result"]) if task.state in LANDED else None
        return json_text({**row, "item": task.spec.item}).encode() + b"\n"

    def _try(self, path: Path | None, data: bytes, *, append: bool) -> None:
        try:
            if path:
                _write(path, data, append=append)
        except OSError:
            self._stale = True


def _write(path: Path, data: bytes, *, append: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab" if append else "wb") as file:
        file.write(data)
