"""What a command can act on."""

from dataclasses import dataclass
from typing import Literal

from textual.app import App

from ramet.supervisor.ui.background import Background
from ramet.supervisor.ui.link import Link
from ramet.supervisor.ui.main_view import MainView

# How the user leaves the interface: with the session still running, with it closed, or to watch the demo.
Leaving = Literal["detach", "close", "demo"]


@dataclass(frozen=True, kw_only=True)
class Context:
    """The parts of the interface that every command is given."""

    app: App[Leaving]  # to open a dialog, or to leave
    link: Link
    view: MainView
    background: Background
