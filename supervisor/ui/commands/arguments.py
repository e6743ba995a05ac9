"""Reading what follows a slash command."""

import re
import shlex
from typing import TYPE_CHECKING, TypeVar

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task

if TYPE_CHECKING:
    from ramet.supervisor.ui.app import Ramet

T = TypeVar("T")


def session_of(app: "Ramet") -> Session:
    app.link.require_folder()
    app.link.refresh()
    assert app.link.state
    return app.link.state


def named_task(app: "Ramet", rest: str) -> tuple[Task, str]:
    """The task whose id the text starts with, and what follows. With no text, the one that is selected."""
    session = session_of(app)
    if not rest and app.fleet.selected and not app.fleet.selected.observer:
        return app.fleet.selected, ""
    if not rest:
        raise BadInput("Name a task. Tab completes its id.")
    name = max(
        (name for name in session.tasks if re.match(r"\s|$", rest[len(name) :]) and rest.startswith(name)),
        key=len,
        default=rest.split()[0],
    )
    return session.task(name), rest[len(name) :].strip()


class Missing(Exception):
    """An argument is missing, and the user is shown the command's usage."""


def need(given: T) -> T:
    if not given:
        raise Missing
    return given


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{error}. Check the quotes.") from None
