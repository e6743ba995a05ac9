"""The commands that take work out of a session: to the user's branch, a remote or a file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import listing, tail
from ramet.supervisor.ui.commands.arguments import words_of
from ramet.supervisor.ui.dialogs import Ask, Choose, Page
from ramet.supervisor.ui.diffs import DiffView, text_of
from ramet.supervisor.ui.git_panel import uncommitted
from ramet.supervisor.ui.link import run_apart
from ramet.supervisor.views import diff
from ramet.supervisor.views.export import export as exported

if TYPE_CHECKING:
    from ramet.supervisor.ui.app import Ramet


def show_result(app: "Ramet") -> None:
    folder, view = app.link.require_folder(), DiffView()

    def work() -> None:
        text = text_of(diff.patch(app.link.repo, *diff.ends(folder, None, None), stat=False))
        app.call_later(view.show, text)

    app.open(Page("All that has been merged", view))
    app.do_slowly("", work)


def apply(app: "Ramet", rest: str) -> None:
    app.do_slowly("Applying", lambda: app.link.run("apply", *words_of(rest)))


def sync(app: "Ramet", rest: str) -> None:
    app.do_slowly("Syncing", lambda: app.link.run("sync", *words_of(rest)))


def push(app: "Ramet", rest: str) -> None:
    _publish(app, "Push", ["--push-only", *words_of(rest)])


def pull_request(app: "Ramet", rest: str) -> None:
    _publish(app, "Push, and open a pull request", words_of(rest))


def _publish(app: "Ramet", what: str, options: list[str]) -> None:
    def go(choice: int | None) -> None:
        if choice == 0:
            app.do_slowly("Pushing", lambda: app.link.run("pr", *options))

    branch = app.link.require_folder().read().start.branch
    app.push_screen(Choose(what, f"This sends {branch} to your remote.", [what, "Not now"]), go)


def commit(app: "Ramet", message: str) -> None:
    """With the user's own git, so their hooks and signing apply."""
    repo = app.link.repo
    summary, lines = uncommitted(repo)
    if not lines:
        raise BadInput(
            "Your checkout has nothing to commit. The session's work is already committed, and /apply brings it in."
        )

    def work(text: str) -> str:
        run_apart(["git", "add", "--all"], repo)
        return tail(run_apart(["git", "commit", "--message", text], repo), 3)

    def go(text: str | None) -> None:
        if text:
            app.do_slowly("Committing", lambda: work(text))

    shown = listing([f"\n  {line}" for line in lines], 12).replace(", \n", "\n")
    app.push_screen(Ask("Commit", f"Your checkout has {summary}:{shown}\n\nThe message for all of them:", message), go)


def export(app: "Ramet", rest: str) -> None:
    folder, words = app.link.require_folder(), words_of(rest)
    names = [word for word in words if word != "--redacted"]
    if len(names) > 1 or any(name.startswith("-") for name in names):
        raise BadInput("It takes one file and one option: /export [FILE] [--redacted]")
    path = Path(os.path.expanduser(names[0])).absolute() if names else folder.path / "export.json"
    if names and path.exists():
        raise BadInput(f"{path} exists. Name a new file.")

    def work() -> str:
        path.write_text(exported(folder, app.link.repo, redacted="--redacted" in words), encoding="utf-8")
        return f"Wrote {path}"

    app.do_slowly("Exporting", work)
