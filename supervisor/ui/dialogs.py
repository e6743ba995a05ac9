"""Screens that lie over the main one. Only a key or command of the user's opens one."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from ramet.supervisor.text import plain

R = TypeVar("R")


def bar(text: str) -> Text:
    """As wide as any screen."""
    return Text.assemble((f" {plain(text):<500}", "reverse"))


def key_bar(*pairs: tuple[str, str], width: int = 1000) -> Text:
    """As many as fit. The last always stays."""
    pieces = [Text.assemble((key, "bold"), (f" {meaning}", "dim")) for key, meaning in pairs]
    while len(line := Text("  ").join(pieces)) > width and len(pieces) > 1:
        del pieces[-2]
    return line


class Dialog(ModalScreen[R | None], Generic[R]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)"),
        Binding("ctrl+q", "app.submit('/detach')"),
    ]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def compose(self) -> ComposeResult:
        yield Static(bar(self._heading), classes="bar")
        yield Vertical(*self.body(), classes="body")
        yield Static(key_bar(*self.keys(), ("Esc", "back")), classes="keys")

    def body(self) -> Sequence[Widget]:
        raise NotImplementedError

    def keys(self) -> Sequence[tuple[str, str]]:
        return [("\u2191\u2193", "scroll")]


class Page(Dialog[None]):
    def __init__(self, heading: str, content: RenderableType | Widget) -> None:
        super().__init__(heading)
        self._content = content

    def body(self) -> Sequence[Widget]:
        return [self._content if isinstance(self._content, Widget) else VerticalScroll(Static(self._content))]


class Choose(Dialog[int]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("enter", "choose"),
    ]

    def __init__(self, heading: str, explanation: str, choices: Sequence[str]) -> None:
        super().__init__(heading)
        self._explanation = explanation
        self._choices = choices
        self._at = 0
        self._list = Static()

    def body(self) -> Sequence[Widget]:
        self.action_move(0)
        return [Static(Text(plain(self._explanation)), classes="explanation"), self._list]

    def keys(self) -> Sequence[tuple[str, str]]:
        return [("\u2191\u2193", "move"), ("Enter", "choose")]

    def action_move(self, by: int) -> None:
        self._at = (self._at + by) % len(self._choices)
        lines = (
            (f"> {plain(text)} ", "reverse") if at == self._at else f"  {plain(text)}"
            for at, text in enumerate(self._choices)
        )
        self._list.update(Text("\n").join(map(Text.assemble, lines)))

    def action_choose(self) -> None:
        self.dismiss(self._at)


class Ask(Dialog[str]):
    def __init__(self, heading: str, explanation: str, value: str = "") -> None:
        super().__init__(heading)
        self._explanation = explanation
        self._value = value

    def body(self) -> Sequence[Widget]:
        return [Static(Text(plain(self._explanation)), classes="explanation"), Input(self._value)]

    def keys(self) -> Sequence[tuple[str, str]]:
        return [("Enter", "confirm")]

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
