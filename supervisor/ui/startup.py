"""Opening the interface, and what is said once it has closed."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from ramet.supervisor.agents import requirements
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.control.protocol import Close
from ramet.supervisor.errors import Exit
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.follow import follow
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.apply import applied_earlier
from ramet.supervisor.session.origin import base_commit
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.ui.app import Ramet
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import tables
from ramet.supervisor.views.summary import print_summary
from ramet.supervisor.worktrees import preflight


def open_new(repo: Repository, flags: Mapping[str, object], run_demo: Callable[[], int]) -> int:
    """What can be refused is refused before the screen is taken."""
    settings = load_settings(repo.root, flags)
    requirements.require(settings, [requirements.ANY_AGENT] if settings.model or settings.agent else [])
    if not repo.in_place:
        base_commit(repo, settings)
    preflight.make_home()
    return _show(Link(repo, flags), settings, run_demo)


def open_stored(repo: Repository, folder: SessionFolder) -> int:
    return _show(Link(repo, {}, folder), folder.read().settings)


def _show(link: Link, settings: Settings, run_demo: Callable[[], int] | None = None) -> int:
    app = Ramet(link, settings)
    leaving = app.run()
    app.in_order.shutdown()
    if leaving == "demo" and run_demo:
        return run_demo()
    if link.folder and leaving == "close":
        with suppress(NotRunning):
            call(link.folder, Close())
        *_, (session, _) = follow(link.folder)
        print_summary(tables.console(), session, applied_earlier(link.repo, session))
        print(f"To take it up again: ramet attach {session.id}")
    elif link.folder and link.folder.is_live():
        print(f"Session {link.folder.id} goes on. To return to it: ramet attach {link.folder.id}")
    return app.return_code or Exit.OK
