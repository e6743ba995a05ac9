"""Work passing between a parent's worktree and the line into which its children merge."""

from dataclasses import dataclass

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.merge.commit_messages import parent_sync_message
from ramet.supervisor.merge.drivers import Drivers, Side, Sides
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.markers import Combined, files_with_new_markers
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.scheduling.run import Run


@dataclass(frozen=True)
class Received:
    """What the children's work did to a parent's files."""

    changed: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()


class ParentSync:
    """Keeps parents and their lines in step."""

    def __init__(self, repo: Repository, lines: Lines, drivers: Drivers, saved_refs: SavedRefs) -> None:
        self._repo = repo
        self._lines = lines
        self._drivers = drivers
        self._saved_refs = saved_refs

    async def confirm_line(self, run: Run) -> None:
        """Have the log say so, if the user's git has pruned what the parent's children merged."""
        await self._saved_refs.confirm_line(run.attempt.own_line)

    async def give(self, run: Run) -> tuple[str, ...]:
        """Put the parent's files on its line, for new children to start from. Return the conflicts that prevent it."""
        line = run.attempt.own_line
        await self.confirm_line(run)
        own = await run.worktree.save()
        while True:
            tip = self._lines.tip(line)
            combined = await self._combine(run, own, tip) if tip else Combined(own)
            if combined.conflicts or combined.commit == tip:
                return combined.conflicts
            if tip and combined.commit != own:
                await self._lines.protect(line, tip, combined.commit)
            # A child may have landed meanwhile, and then the two are combined again.
            if self._lines.tip(line) == tip:
                # The parent's work is checked when the parent is merged, and the line when a child would be blamed.
                _log_notices(run, combined)
                await self._lines.move(line, combined.commit, green=None)
                return ()

    async def receive(self, run: Run) -> Received:
        """Bring the line into the parent's files, with markers where the two conflict."""
        tip = self._lines.tip(run.attempt.own_line)
        if tip is None:
            return Received()
        own = await run.worktree.save()
        combined = await self._combine(run, own, tip)
        if combined.commit != own:
            _log_notices(run, combined)
            await run.worktree.move_to(combined.commit)
        # They are looked for afresh, so that those of an earlier wait, or of one that a crash cut short, count too.
        conflicts = await run_sync(files_with_new_markers, self._repo, run.attempt.base, combined.commit)
        changed = await run_sync(self._repo.changed_files, own, combined.commit)
        return Received(tuple(changed), tuple(conflicts))

    async def _combine(self, run: Run, own: str, tip: str) -> Combined:
        parent = run.attempt.task.id
        sides = Sides(ours=Side(own, f"the task {parent}"), theirs=Side(tip, f"the children of {parent}"))
        return await self._drivers.combine(own, tip, sides, parent_sync_message(run.journal.state, run.attempt))


def _log_notices(run: Run, combined: Combined) -> None:
    for notice in combined.notices:
        run.journal.append(e.Noticed(notice))
