"""The input line: several lines if need be, with history and completion."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from ramet.supervisor.files import appending
from ramet.supervisor.log.keys import without_keys
from ramet.supervisor.log.transcript import UserSaid

_REMEMBERED = 500
_EDITING = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)}


class History:
    def __init__(self, path: Path) -> None:
        self.lines: list[str] = []
        self._path = path
        with suppress(OSError, ValueError):
            self.lines = [str(json.loads(line)) for line in path.read_text().splitlines()[-_REMEMBERED:]]

    def add(self, text: str) -> None:
        if self.lines[-1:] != [text]:
            self.lines.append(text)
            with suppress(OSError):
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                with appending(self._path) as file:
                    file.write(json.dumps(without_keys(UserSaid(text)).text) + "\n")


class Prompt(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    @dataclass
    class Offered(Message):
        words: Sequence[str]

    def __init__(self, history: History, candidates: Callable[[str], Sequence[str]]) -> None:
        """`candidates` gives the words that could replace the last one of a text."""
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self._past = history
        self._candidates = candidates
        self._back = 0
        self._draft = ""

    def fill(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    async def _on_key(self, event: events.Key) -> None:
        """In order with the typing. A binding may run ahead of keys that came in the same burst."""
        actions = {"enter": self._submit, "tab": self._complete, "ctrl+j": self._newline, "shift+enter": self._newline}
        if event.key in actions or event.key in _EDITING:
            event.stop()
            event.prevent_default()
            if event.key in actions:
                actions[event.key]()
            else:
                await self.run_action(_EDITING[event.key])

    def _submit(self) -> None:
        if self.text.endswith("\\") and self.cursor_at_end_of_text:
            self.fill(self.text[:-1] + "\n")
        elif text := self.text.strip():
            self._past.add(text)
            self._back = 0
            self.clear()
            self.post_message(self.Submitted(text))

    def _newline(self) -> None:
        self.insert("\n")

    def _complete(self) -> None:
        before = self.get_text_range((0, 0), self.cursor_location)
        word = "" if before[-1:].isspace() or not before else before.split()[-1]
        # Only from an empty line, or the rest of a sentence would be taken for the fleet's keys.
        if not self.text:
            self.screen.focus_next()
        if not self.text or not (words := self._candidates(before)):
            return
        common = os.path.commonprefix(list(words))  # noqa: RUF071 (these are words, not paths)
        self.insert(common[len(word) :] + " " * (len(words) == 1 and not common.endswith("/")))
        self.post_message(self.Offered(words if len(words) > 1 else ()))

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location):
            super().action_cursor_up(select)
        elif self._back < len(self._past.lines):
            self._draft, self._back = self._draft if self._back else self.text, self._back + 1
            self.fill(self._past.lines[-self._back])

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self._back or not self.navigator.is_last_wrapped_line(self.cursor_location):
            super().action_cursor_down(select)
        else:
            self._back -= 1
            self.fill(self._past.lines[-self._back] if self._back else self._draft)


def paths(root: Path, word: str) -> list[str]:
    """Of the user's checkout. Folders end in a slash."""
    folder, slash, start = word.removeprefix("@").rpartition("/")
    with suppress(OSError, ValueError), os.scandir(root / (folder or slash)) as entries:
        shown = (one for one in entries if one.name.startswith(start) and (start or not one.name.startswith(".")))
        return sorted(word + one.name[len(start) :] + "/" * one.is_dir() for one in shown if one.name.isprintable())
    return []
