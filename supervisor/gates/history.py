"""The step that keeps conflict markers out of the history. It stands among the gates, but refuses nothing."""

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.own_history import is_built_upon, without_marked_commits
from ramet.supervisor.scheduling.saving import WorkSaver


class HistoryGate:
    """Folds away the commits that have conflict markers, once the work itself has none."""

    def __init__(self, session: Session, repo: Repository, saver: WorkSaver) -> None:
        self._session = session
        self._repo = repo
        self._saver = saver

    async def __call__(self, attempt: Attempt) -> None:
        if is_built_upon(attempt):
            return
        commit = await run_sync(without_marked_commits, self._repo, self._session, attempt)
        if commit != attempt.tip:
            await self._saver.replace(attempt, commit)
