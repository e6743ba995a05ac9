"""One task's conversation, with the reply that is arriving at its end."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import clipped, one_line, plain, tail
from ramet.supervisor.ui.chat_entries import Entry, Feed
from ramet.supervisor.ui.link import Link

_MOST = 200
# Rich would drop what looks like HTML, such as `list<T>`, and an entity could spell a control character.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["strikethrough", "table"]).disable("entity")
)
_MARKS = {"": ("\u2026", "cyan"), "done": ("\u2713", "green"), "failed": ("\u2717", "red")}


def markdown(text: str) -> Markdown:
    made = Markdown("", code_theme="ansi_light", hyperlinks=False)
    made.parsed = _PARSER.parse(plain(clipped(text, 50_000)))
    for token in made.parsed:
        token.tag = "h2" if token.tag == "h1" else token.tag  # which is not centred
    return made


class Piece(Static):
    def __init__(self, entry: Entry, *, unfolded: bool) -> None:
        super().__init__(classes=entry.kind)
        self.entry = entry
        self.unfolded = unfolded
        self.draw()

    def on_click(self) -> None:
        self.unfolded = not self.unfolded
        self.draw()

    def draw(self) -> None:
        entry, shown = self.entry, list[RenderableType]()
        if entry.kind == "agent":
            shown.append(markdown(entry.text))
        elif entry.kind in ("tool", "aside"):
            mark = _MARKS[entry.outcome] if entry.kind == "tool" else ("\u00b7", "dim")
            shown.append(
                Text.assemble(
                    mark, " ", (one_line(entry.text, 300), "dim"), no_wrap=not self.unfolded, overflow="ellipsis"
                )
            )
        elif entry.kind == "output":
            shown.append(Text(plain(tail(entry.text, 300))))
        else:
            shown.append(
                Text(
                    plain(clipped(entry.text, 4000)).strip(),
                    {"good": "green", "warning": "magenta"}.get(entry.kind, "bold"),
                )
            )
        if self.unfolded and entry.detail:
            shown.append(Padding(Text(plain(clipped(entry.detail, 8000)).rstrip()), (0, 0, 1, 2)))
        self.update(Group(*shown))


class Chat(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "app.unfold", "Unfold", show=False)]

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.following = True
        self._link = link
        self._feed: Feed | None = None
        self._showing: object = ()
        self._pieces: dict[Entry, Piece] = {}
        self._remarks = 0
        self._unfolded = False
        self._top, self._end = Static(), Static(classes="arriving")
        self._ending: object = None

    def on_mount(self) -> None:
        self.mount(self._top, self._end)
        self._top.display = False

    def follow(self, task: Task | None, greeting: Text) -> None:
        """Without a task, this is the chat of a lead that has yet to be spoken to."""
        link = self._link
        if self._showing != (task, link.folder):
            self._showing, self._remarks, self._top.display = (task, link.folder), 0, False
            self._feed = Feed(link.folder, task) if task and link.folder else None
            self.remove_children(list(self._pieces.values()))
            self._pieces, self.following = {}, True
        news = list(self._feed.news()) if self._feed else []
        if task is None or task.lead:
            news = sorted([*news, *link.remarks[self._remarks :]], key=lambda entry: entry.time)
            self._remarks = len(link.remarks)
        self._add(list(dict.fromkeys(news)))
        self._show_end(task, greeting)
        if self.following and self.scroll_y < self.max_scroll_y:
            self.scroll_end(animate=False)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """It keeps to the end, unless the user has scrolled up to read."""
        super().watch_scroll_y(old_value, new_value)
        self.following = new_value >= self.max_scroll_y or (self.following and new_value >= old_value)

    def unfold(self) -> None:
        self._unfolded = not self._unfolded
        for piece in self._pieces.values():
            piece.unfolded = self._unfolded
            piece.draw()

    def _add(self, entries: list[Entry]) -> None:
        for entry in self._pieces.keys() & entries:
            self._pieces[entry].draw()
        fresh = [entry for entry in entries if entry not in self._pieces]
        pieces = {entry: Piece(entry, unfolded=self._unfolded) for entry in fresh[-_MOST:]}
        if dropped := list(self._pieces)[: max(len(self._pieces) + len(pieces) - _MOST, 0)]:
            self.remove_children([self._pieces.pop(entry) for entry in dropped])
        if dropped or len(fresh) > _MOST:
            self._top.update(Text("`ramet logs` has the earlier steps.", "dim"))
            self._top.display = True
        if pieces:
            self._pieces |= pieces
            self.mount_all(pieces.values(), before=self._end)

    def _show_end(self, task: Task | None, greeting: Text) -> None:
        activity = self._link.activities.get(task.id) if task and not task.ending else None
        unread = (
            [one.text for one in task.messages[self._feed.read :] if one.sender == "user" and not one.halt]
            if task and self._feed
            else []
        )
        waits = [task.spec.objective] if task and not task.attempts else []
        # The log may already hold the reply that was still arriving at the last look.
        last = next((entry.text for entry in reversed(self._pieces) if entry.kind == "agent"), "")
        said = activity.said if activity and not last.startswith(activity.said) else ""
        step = activity.step if activity and not said and task and task.state is not State.PAUSED else None
        if (ending := (said, step, unread, waits, greeting)) != self._ending:
            self._ending = ending
            shown: list[RenderableType] = [markdown(said)] if said.strip() else []
            shown += [
                Text.assemble((plain(text), "bold"), (f"  ({note})", "dim"))
                for texts, note in ((waits, "not started"), (unread, "not read yet"))
                for text in texts
            ]
            shown += (
                [Text(f"Waiting on {one_line(step, 200)}", "dim", no_wrap=True, overflow="ellipsis")] if step else []
            )
            self._end.update(Group(*shown, *([greeting] if greeting else [])))
            self._end.display = bool(shown or greeting)
