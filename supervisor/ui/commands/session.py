"""The commands that act on the session as a whole."""

import re
from typing import TYPE_CHECKING

from ramet.supervisor.client.goals import make_goal
from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.store import find_session, list_sessions
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.text import count, one_line
from ramet.supervisor.ui.commands.arguments import need, session_of, words_of
from ramet.supervisor.ui.dialogs import Choose
from ramet.supervisor.views import status
from ramet.supervisor.views.summary import describe_goal

if TYPE_CHECKING:
    from ramet.supervisor.ui.app import Ramet


def goal(app: "Ramet", rest: str) -> None:
    session = app.link.state
    if not rest:
        need(session and session.goal)
        app.tell(describe_goal(session_of(app)))
        return
    objective, _, check = (_unquoted(part) for part in rest.partition("--check"))
    settings = session.settings if session else load_settings(app.link.repo.root, app.link.flags)
    pinned = make_goal(need(objective), _unquoted(check.removeprefix("=")) or settings.check)
    app.show_lead()
    app.do(lambda: app.link.say(objective, pinned), restoring=f"/goal {rest}")


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r"""(?s)"([^"]*)"|'([^']*)'""", text.strip())
    return quoted[1] or quoted[2] or "" if quoted else text.strip()


def model(app: "Ramet", rest: str) -> None:
    link = app.link
    if not rest:
        app.tell(f"This session uses {app.worker_name()}. /model NAME changes the model.")
    elif link.folder is None:
        app.use({"model": rest})
    else:
        app.do(lambda: link.call(p.Change({"model": rest})), f"New turns and tasks use {rest}.")


def resume(app: "Ramet", rest: str) -> None:
    link = app.link
    if rest and not rest.startswith("-"):
        left, link.folder = link.folder if link.live else None, find_session(link.repo.common, rest)
        app.tell(f"Session {left.id} goes on. /resume {left.id} returns to it." if left and left != link.folder else "")
    elif link.folder is None:
        folders = list_sessions(link.repo.common)[::-1][:15] or [find_session(link.repo.common, None)]
        states = [(folder.read(), folder.is_live()) for folder in folders]
        lines = [
            f"{state.id}  {status.status(state, live):<11}  {one_line(state.start.title, 50)}" for state, live in states
        ]
        app.push_screen(
            Choose("Sessions", "Newest first.", lines), lambda at: None if at is None else resume(app, folders[at].id)
        )
    else:
        words = words_of(rest.replace("=", " ", 1) if re.match(r"--[\w-]+=", rest) else rest)
        if len(words) % 2:
            raise BadInput("Give each option a value, as in /resume --max-cost 200")
        flags = {
            name.removeprefix("--").replace("-", "_"): value
            for name, value in zip(words[::2], words[1::2], strict=True)
        }
        app.do(lambda: link.resume(flags), "Resumed.")


def quit_(app: "Ramet", _: str) -> None:
    def leave(choice: int | None) -> None:
        if choice is not None:
            app.exit("close" if choice else "detach")

    link = app.link
    link.refresh()
    if not link.live or not link.state:
        app.exit("detach")
    elif busy := [task for task in link.state.unfinished if not task.halted]:
        choices = [
            "Leave it running. `ramet attach` returns to it",
            "Stop it. All work is saved, and it can be resumed",
        ]
        app.push_screen(Choose("Quit", f"The session has {count(len(busy), 'unfinished task')}.", choices), leave)
    else:
        app.exit("close")
