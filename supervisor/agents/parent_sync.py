"""Work passing between a parent's worktree and the line into which its children merge."""

from contextlib import suppress

from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.errors import Denied, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.merge.commit_messages import parent_sync_message, relock_message
from ramet.supervisor.merge.drivers import Drivers, Side, Sides
from ramet.supervisor.merge.formatting import Formatter
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.markers import Combined, files_with_new_markers
from ramet.supervisor.merge.own_history import new_markers_in_work, without_marked_commits
from ramet.supervisor.merge.relocking import is_checked
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.installs import Installs


class Received(Struct, frozen=True):
    """What the children's work did to a parent's files."""

    changed: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    changes_dependencies: bool = False
    is_made_anew: bool = False  # the parent has a new worktree, for the sake of those


class ParentSync:
    """Keeps parents and their lines in step."""

    def __init__(
        self,
        repo: Repository,
        lines: Lines,
        drivers: Drivers,
        saved_refs: SavedRefs,
        installs: Installs,
        formatter: Formatter,
    ) -> None:
        self._repo = repo
        self._lines = lines
        self._drivers = drivers
        self._saved_refs = saved_refs
        self._installs = installs
        self._formatter = formatter

    async def confirm_line(self, run: Run) -> None:
        """Have the log say so, if the user's git has pruned what the parent's children merged."""
        await self._saved_refs.confirm_line(run.attempt.own_line)

    async def give(self, run: Run) -> tuple[str, ...]:
        """Put the parent's files on its line, for new children to start from. Return the conflicts that prevent it."""
        async with run.worktree.jobs_frozen():
            return await self._give(run)

    async def receive(self, run: Run) -> Received:
        """Bring the line into the parent's files, with markers where the two conflict."""
        async with run.worktree.jobs_frozen():
            return await self._receive(run)

    async def _give(self, run: Run) -> tuple[str, ...]:
        line = run.attempt.own_line
        await self.confirm_line(run)
        await run.worktree.save()
        if marked := await run_sync(new_markers_in_work, self._repo, run.attempt):
            raise Denied(
                f"Nothing was spawned: there are conflict markers in {listing(marked)}, and children start from your "
                "files. Resolve the conflicts, then spawn again."
            )
        await self._update_lock_files(run)
        await self._tidy(run)
        own = run.attempt.tip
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

    async def _receive(self, run: Run) -> Received:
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
        changes_dependencies = not conflicts and await run.worktree.declares_other_dependencies()
        is_external = choose(run.journal.state.settings, run.attempt.task.spec, run.attempt.lane).is_external
        is_made_anew = changes_dependencies and not is_external
        if is_made_anew:
            await run.worktree.make_anew()
        return Received(tuple(changed), tuple(conflicts), changes_dependencies, is_made_anew)

    async def _tidy(self, run: Run) -> None:
        """Do now what the gates would do to the parent's commits. Once they are on its line, they cannot change."""
        attempt = run.attempt
        if attempt.tip == self._lines.tip(attempt.own_line):
            return
        commit = await run_sync(without_marked_commits, self._repo, run.journal.state, attempt)
        if commit != attempt.tip:
            await run.worktree.replace_with(commit)
        if self._formatter.applies_to(attempt) and attempt.tip != attempt.formatted:
            # The user hears of that when the first finished work reaches the gate.
            with suppress(Unavailable):
                await run.worktree.replace_with(await self._formatter.formatted(attempt), formatted=True)

    async def _update_lock_files(self, run: Run) -> None:
        """Lock the parent's saved work, so that its children can have what it has declared."""
        attempt = run.attempt
        if attempt.read_only or attempt.own_side or not is_checked(run.journal.state, attempt.task):
            return
        for project in await self._installs.changed(attempt.base, attempt.tip):
            # The parent answers for such a failure when its own work reaches the gate.
            with suppress(InstallFailed, CannotInstall):
                if tree := await self._installs.relock(project, attempt.tip):
                    message = relock_message(run.journal.state, attempt, project.lock_files)
                    await run.worktree.move_to(await run_sync(self._repo.commit, tree, [attempt.tip], message))

    async def _combine(self, run: Run, own: str, tip: str) -> Combined:
        parent = run.attempt.task.id
        sides = Sides(ours=Side(own, f"the task {parent}"), theirs=Side(tip, f"the children of {parent}"))
        return await self._drivers.combine(own, tip, sides, parent_sync_message(run.journal.state, run.attempt))


def _log_notices(run: Run, combined: Combined) -> None:
    for notice in combined.notices:
        run.journal.append(e.Noticed(notice))
