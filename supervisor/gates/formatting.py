"""The step that has `fix` format finished work. It stands among the gates, but refuses nothing."""

from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.formatting import Formatter
from ramet.supervisor.merge.own_history import is_built_upon
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.saving import WorkSaver


class FormattingGate:
    """Replaces the attempt's work with its formatted form, before any check, reviewer or user sees it."""

    def __init__(self, formatter: Formatter, saver: WorkSaver, board: StatusBoard) -> None:
        self._formatter = formatter
        self._saver = saver
        self._board = board

    async def __call__(self, attempt: Attempt) -> None:
        """Raise `FixCannotRun` if the user must mend the command."""
        # Work comes through the gates again after a review or a resume, and must then stay as it is.
        is_done = attempt.tip == attempt.formatted or attempt.approved or is_built_upon(attempt)
        if is_done or not self._formatter.applies_to(attempt):
            return
        with self._board.waiting(attempt.task, attempt.lane, "the formatter"):
            commit = await self._formatter.formatted(attempt)
        await self._saver.replace(attempt, commit, formatted=True)
