"""The merge queue, the latest check and the result branch, with the keys that ship it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.text import count, listing, one_line, plain, tail
from ramet.supervisor.ui.dialogs import Dialog
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import status

_KEYS = {
    "d": ("/diff", "diff"),
    "a": ("/apply", "apply"),
    "c": ("/commit", "commit"),
    "s": ("/sync", "sync"),
    "p": ("/push", "push"),
    "r": ("/pr", "pull request"),
}


class GitPanel(Dialog[str]):
    """Gives the command that the user chose."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"dismiss('{command}')") for key, (command, _) in _KEYS.items()
    ]

    def __init__(self, link: Link) -> None:
        super().__init__("Git")
        self._link = link
        self._view = Static()
        self._result = self._checkout = Text("\u2026", "dim")

    def body(self) -> Sequence[Widget]:
        return [VerticalScroll(self._view)]

    def keys(self) -> Sequence[tuple[str, str]]:
        return [(key, meaning) for key, (_, meaning) in _KEYS.items()]

    def on_mount(self) -> None:
        self._look()
        self.set_interval(1, self._look)

    def _look(self) -> None:
        self._draw()
        if not any(worker.node is self and not worker.is_finished for worker in self.workers):
            self.run_worker(self._ask_git, thread=True)

    def _ask_git(self) -> None:
        repo, session = self._link.repo, self._link.state
        with suppress(RametError):
            self._checkout = Text(
                plain(f"On {repo.current_branch() or 'a detached HEAD'}, with {uncommitted(repo)[0]}")
            )
            self._result = _result(repo, session) if session else Text("There is no session yet.", "dim")
        self.call_later(self._draw)

    def _draw(self) -> None:
        session, sections = self._link.state, {"Result": self._result, "Your checkout": self._checkout}
        if session:
            sections |= {"Merge queue": _queue(session), "Latest check": _check(session, self._link.live)}
        parts: list[RenderableType] = []
        for heading, text in sections.items():
            parts += [Text(heading, "bold"), Padding(text, (0, 0, 1, 2))]
        self._view.update(Group(*parts))


def uncommitted(repo: Repository) -> tuple[str, list[str]]:
    """In words, and as git lists them."""
    lines = repo.git("-c", "core.quotePath=false", "status", "--short").text.splitlines()
    return count(len(lines), "uncommitted change") if lines else "nothing uncommitted", lines


def _result(repo: Repository, session: Session) -> Text:
    branch, tip = session.start.branch, session.branch_commit
    if problem := status.undelivered(session):
        return Text(plain(problem), "magenta")
    if tip is None or not (stat := repo.git("diff-tree", "-r", "--shortstat", session.foundation, tip).text.strip()):
        return Text(f"{branch} has no changes yet.", "dim")
    log = repo.git(
        "log", "--first-parent", "--no-show-signature", "-n5", "--format=%h %s", f"{session.start.base}..{tip}", "--"
    ).text
    applied = " It is applied." * repo.is_ancestor(tip, "HEAD")
    return Text.assemble(plain(f"{branch}: {stat}.{applied}\n"), (plain(log), "dim"))


def _queue(session: Session) -> Text:
    lines = []
    for label, state in (("Merging", State.MERGING), ("Held for you", State.REVIEW)):
        if names := [one_line(task.id, 40) for task in session.unfinished if task.state is state]:
            lines.append(f"{label}: {listing(names, 12)}")
    return Text("\n".join(lines)) or Text("Empty.", "dim")


def _check(session: Session, live: bool) -> Text:
    checks = list(session.checks.values())
    if not checks:
        return Text(
            "None has run." if session.settings.check else "None is configured, so the result is untested.", "dim"
        )
    text = Text()
    finished = next((check for check in reversed(checks) if check.finished), None)
    for check in dict.fromkeys(one.started for one in (checks[-1], finished) if one):
        result = session.checks[check.check].finished
        outcome = (
            ("passed", "green")
            if result and result.passed
            else ("failed", "red")
            if result
            else ("running" if live else "stopped", "cyan")
        )
        text += Text.assemble(outcome, f" on {check.commit[:7]}: {one_line(check.command, 200)}\n")
        text += Text(plain(tail(result.output, 100)), "dim") if result else ""
    return text
