"""The main screen: the fleet, the selected task, and the input line."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ClassVar, Literal

from rich.rule import Rule
from rich.text import Text
from rich.theme import Theme
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input, Static

from ramet.supervisor.agents import requirements
from ramet.supervisor.approvals import saved
from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import RametError
from ramet.supervisor.home import sessions_of
from ramet.supervisor.log.events import ApprovalDecided
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing, plain, tail
from ramet.supervisor.ui import approvals, bars, welcome
from ramet.supervisor.ui.chat import Chat
from ramet.supervisor.ui.commands import table
from ramet.supervisor.ui.dialogs import bar, key_bar
from ramet.supervisor.ui.diffs import Diffs, DiffView
from ramet.supervisor.ui.fleet import Fleet
from ramet.supervisor.ui.git_panel import GitPanel
from ramet.supervisor.ui.link import Link
from ramet.supervisor.ui.prompt import History, Prompt
from ramet.supervisor.ui.race import Race

Leaving = Literal["detach", "close", "demo"]

_TICK = 0.1
_TASK_COMMANDS = {"i": "/interrupt", "c": "/cancel", "g": "/merge", "x": "/discard", "r": "/race"}
# Only the terminal's own colours are used, on its own background, so that light and dark both work.
_THEME = "ansi-dark"
_MARKDOWN = {"markdown.code": "cyan", "markdown.code_block": "none", "markdown.h2": "bold", "markdown.h3": "bold"}


class Ramet(App[Leaving]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+q", "submit('/detach')"),
        Binding("ctrl+c", "give_up", priority=True),
        Binding("f1", "submit('/help')"),
        Binding("ctrl+o", "answer"),
        Binding("ctrl+g", "submit('/git')"),
        Binding("escape", "escape"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, link: Link, settings: Settings) -> None:
        super().__init__(ansi_color=True)
        self.link: Link = link
        self.diffs = Diffs(link)
        self.fleet, self.chat, self.diff = Fleet(link, self.diffs), Chat(link), DiffView()
        self.prompt = Prompt(
            History(sessions_of(link.repo.common) / "history"), lambda text: table.candidates(self, text)
        )
        self.in_order = ThreadPoolExecutor(1)
        self._settings = settings
        self._filter = Input(id="filter", placeholder="by id or state", compact=True, select_on_focus=False)
        self._filtering = Horizontal(Static("Filter"), self._filter, id="filtering")
        self._parts = {name: Static(id=name) for name in ("heading", "columns", "title", "approval", "news", "keys")}
        self._drawn: dict[str, object] = {}
        self._watched: Sequence[str] = ()
        self._wanted: tuple[Sequence[Attempt], Sequence[Attempt]] = ((), ())
        self._ticks = 0
        self._address = self._restored = ""

    def compose(self) -> ComposeResult:
        parts = self._parts
        yield from (
            parts["heading"],
            self._filtering,
            parts["columns"],
            self.fleet,
            parts["title"],
            self.chat,
            self.diff,
        )
        yield from (
            parts["approval"],
            parts["news"],
            Horizontal(Static("> ", id="mark"), self.prompt, id="input"),
            parts["keys"],
        )

    def on_mount(self) -> None:
        self.theme = _THEME
        self.console.push_theme(Theme(_MARKDOWN))
        self.diff.display = self._filtering.display = False
        self.tell("")
        self.prompt.focus()
        self.call_after_refresh(self.set_interval, _TICK, self._tick)
        for poll in (lambda: self.link.watch(self._watched), lambda: self.diffs.fetch(*self._wanted)):
            threading.Thread(target=self._keep_calling, args=(poll,), daemon=True).start()
        if not (self.link.folder or self._settings.model or self._settings.agent):
            welcome.greet(self, self._settings)

    def _keep_calling(self, poll: Callable[[], None]) -> None:
        while self.is_running:
            poll()
            time.sleep(_TICK)

    def _tick(self) -> None:
        link, fleet = self.link, self.fleet
        with self._told_if_refused():
            if link.refresh() or not self._ticks:
                fleet.sort_rows()
                self._draw("heading", bar(bars.heading(link, self.worker_name())))
            self.chat.follow(fleet.selected, bars.greeting(link) if fleet.selected is None else Text())
        self._ticks += 1
        task = fleet.selected
        shown = task.attempt if task and self.diff.display else None
        fleet.display = bool(fleet.wanted) or any(not row.task.lead for row in fleet.rows)
        tasks = [one for one in (task, *fleet.in_sight) if one and not one.observer]
        self._watched = [one.id for one in tasks if not one.ending]
        whole = self.screen.attempts if isinstance(self.screen, Race) else [shown] if shown else []
        self._wanted = whole, [one.attempt for one in tasks if one.attempt and fleet.display]
        change = self.diffs.known.get(shown) if shown else None
        self.diff.show(change.patch if change else None if shown else "")
        if self._ticks % 3 == 0:
            fleet.refresh()
        self._draw_edges()

    def _draw_edges(self) -> None:
        link, fleet, typing = self.link, self.fleet, self.prompt.has_focus
        waiting = link.state.waiting_approvals if link.state else []
        self._draw("columns", fleet.heading() if fleet.display else None)
        title = bars.title(fleet.selected, diff=self.diff.display)
        style = "none" if self.chat.has_focus or self.diff.has_focus else "dim"
        self._draw(
            "title",
            Rule(title, align="left", style=style) if fleet.display or not typing else None,
            (title, style, fleet.display, typing),
        )
        self._draw("approval", approvals.banner(waiting) if waiting else None, waiting)
        keys = (
            bars.input_keys(link, has_fleet=fleet.display and not self.prompt.text)
            if typing
            else [*bars.task_keys(fleet.selected, link.live).items()]
        )
        keys = [("Enter", "done"), ("Esc", "clear")] if self._filter.has_focus else keys
        self._draw("keys", key_bar(*keys, ("F1", "help"), width=self.size.width - 2))

    def _draw(self, name: str, content: Any, sign: object = None) -> None:
        sign = content if sign is None else sign
        if self._drawn.get(name, ()) != sign or name not in self._drawn:
            self._drawn[name], self._parts[name].display = sign, content is not None
            self._parts[name].update(content or "")

    def worker_name(self) -> str:
        settings = self.link.state.settings if self.link.state else self._settings
        return " ".join(filter(None, [settings.agent, settings.model])) or "no model"

    def use(self, flags: Mapping[str, object]) -> None:
        """For the session that is yet to start."""
        settings = load_settings(self.link.repo.root, {**self.link.flags, **flags})
        self.tell("\n".join(requirements.require(settings, [requirements.ANY_AGENT])))
        self.link.flags |= flags
        self._settings, self._ticks = settings, 0

    def tell(self, text: str, style: str = "") -> None:
        self._draw("news", Text(plain(tail(text, 8)), style) if text else None)

    def open(self, screen: Screen[Any]) -> None:
        self.push_screen(screen)

    def do(self, work: Callable[[], object], done: str = "", *, restoring: str = "") -> None:
        """In a thread, after all that was asked for before. If it fails, the user gets their text back."""
        self.in_order.submit(self._attempt, work, done, restoring)

    def do_slowly(self, doing: str, work: Callable[[], object]) -> None:
        self.tell(doing and f"{doing}\u2026", "dim")
        threading.Thread(target=self._attempt, args=(work, "", ""), daemon=True).start()

    def _attempt(self, work: Callable[[], object], done: str, restoring: str) -> None:
        try:
            said = work()
        except Exception as error:
            self.call_later(self._refuse, error, restoring)
        else:
            self.call_later(self.tell, done or (said if isinstance(said, str) else ""))

    @contextmanager
    def _told_if_refused(self, restoring: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._refuse(error, restoring)

    def _refuse(self, error: Exception, restoring: str) -> None:
        self.tell(str(error) if isinstance(error, RametError | OSError) else f"Something went wrong: {error!r}", "red")
        if restoring and not self.prompt.text:
            self._restored = restoring
            self.prompt.fill(restoring)

    def decide(self, request: p.Decision, *command: str) -> None:
        """A session that has stopped is run for this decision alone."""
        if self.link.live:
            self.do(lambda: self.link.call(request))
        else:
            self.do_slowly("Working", lambda: self.link.run(*command))

    def show_lead(self) -> None:
        self.fleet.select(self.link.state.lead if self.link.state else None)
        self.diff.display, self.chat.display = False, True
        self.chat.following = True

    def show_diff(self, task: Task) -> None:
        self.fleet.select(task)
        self.diff.display, self.chat.display = True, False

    def filter_fleet(self, words: str) -> None:
        self._filter.value = self.fleet.wanted = words
        self._filtering.display, self.fleet.display = bool(words), True
        self.fleet.sort_rows()
        self.fleet.focus()

    def compare(self, task: Task) -> None:
        def pick(lane: int | None) -> None:
            if lane:
                self.decide(p.Merge((task.id,), lane), "merge", "--attempt", str(lane), "--", task.id)

        self.push_screen(Race(task, self.link, self.diffs), pick)

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.tell("")
        with self._told_if_refused(message.text):
            table.carry_out(self, message.text)

    def on_prompt_offered(self, message: Prompt.Offered) -> None:
        self.tell(listing([word.rstrip("/").rpartition("/")[2] or word for word in message.words], 40), "dim")

    def on_text_area_changed(self) -> None:
        text = "" if self.prompt.text == self._restored else self.prompt.text
        if (
            text.startswith("/")
            and (words := table.candidates(self, text))
            and len(text.split()) == 1
            and text == text.strip()
        ):
            command = table.COMMANDS.get(words[0][1:]) if len(words) == 1 else None
            self.tell(f"{words[0]} {command.usage}  {command.meaning}" if command else "  ".join(words), "dim")

    def on_input_changed(self, message: Input.Changed) -> None:
        if message.input is self._filter:
            self.fleet.wanted = message.value
            self.fleet.sort_rows()

    def on_input_submitted(self, message: Input.Submitted) -> None:
        if message.input is self._filter:
            self.filter_fleet(message.value)

    def on_key(self, event: events.Key) -> None:
        """Letters are commands only while the fleet, the chat or the diff has the focus."""
        task, key = self.fleet.selected, event.character
        if self.focused is self.prompt and (event.is_printable or event.key == "enter"):
            self.prompt.post_message(events.Key(event.key, key))  # it was on its way before the focus moved
        if self.focused not in (self.fleet, self.chat, self.diff) or key not in bars.task_keys(task, self.link.live):
            return
        if key in _TASK_COMMANDS:
            self.action_submit(_TASK_COMMANDS[key])
        elif key in ("m", "b") and task:
            self._address, text = (
                "" if task.interactive else f"/send {task.id} ",
                self.prompt.text.removeprefix(self._address),
            )
            self.prompt.fill(self._address + text)
            self.set_focus(self.prompt)
        elif key == "d":
            inside = not self.fleet.has_focus
            self.diff.display, self.chat.display = self.chat.display, self.diff.display
            self.set_focus((self.diff if self.diff.display else self.chat) if inside else self.fleet)
        elif key == "o":
            self.action_unfold()
        elif key == "/":
            self._filtering.display = True
            self.set_focus(self._filter)

    def on_paste(self, event: events.Paste) -> None:
        if self.focused in (self.fleet, self.chat, self.diff):
            self.prompt.insert(event.text)
            self.set_focus(self.prompt)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.prompt.has_focus and len(self.screen_stack) == 1 if action == "page" else True

    def action_submit(self, command: str | None) -> None:
        with self._told_if_refused():
            if command:
                table.carry_out(self, command)

    def action_unfold(self) -> None:
        self.chat.unfold()

    def action_page(self, direction: int) -> None:
        view = self.diff if self.diff.display else self.chat
        view.scroll_relative(y=direction * max(view.size.height - 1, 1), animate=False)

    def action_git(self) -> None:
        self.push_screen(GitPanel(self.link), self.action_submit)

    def action_give_up(self) -> None:
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.clear_selection()
        elif len(self.screen_stack) > 1:
            self.screen.dismiss(None)
        elif self.prompt.text:
            self.prompt.clear()
        else:
            self.action_submit("/quit")

    def action_escape(self) -> None:
        lead = self.link.state and self.link.state.lead
        if self._filter.has_focus:
            self.filter_fleet("")
        elif not self.prompt.has_focus:
            self.prompt.focus()
        elif lead and "i" in bars.task_keys(lead, self.link.live):
            self.action_submit(f"/interrupt {lead.id}")
        else:
            self.tell("")

    def action_answer(self) -> None:
        """The selected task's, if it has one."""
        waiting = self.link.state.waiting_approvals if self.link.state else []
        if not waiting:
            return
        approval = next(
            (one for one in waiting if one.attempt.task is self.fleet.selected and not self.prompt.has_focus),
            waiting[0],
        )

        def give(decided: ApprovalDecided) -> None:
            if not self.link.live:
                self.link.resume({})
            self.link.call(p.Answer(decided))
            if decided.always:
                saved.store(self.link.repo.root, approval.asked, decided)

        self.push_screen(
            approvals.Answering(approval), lambda decided: self.do(lambda: give(decided)) if decided else None
        )
