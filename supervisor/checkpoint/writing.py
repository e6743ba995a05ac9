"""`--checkpoint`: keeping the copy current.

The copy is brought up to date in rounds. A round notes how long the logs are, and then takes a snapshot of each running
child's worktree. It writes the bundle, the transcripts and the session's log in that order, and each log only up to the
length that it noted. So wherever it is killed, the copy's work is at least as far on as its logs say.
"""

import time
from collections.abc import Callable
from pathlib import Path

import trio
from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.checkpoint import layout
from ramet.supervisor.files import replace_file
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.blobs import DRAFT
from ramet.supervisor.log.diagnostics import describe, noticing
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.saving import snapshot_request
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.workspace import Workspace

_MIN_PAUSE_SECONDS = 1
_PAUSE_FACTOR = 4  # the pause after a round is this many times as long as the round took
# No transcript has this length, so a snapshot that is marked with it is taken again once the child runs.
_UNKNOWN_LENGTH = -1


class _Snapshot(Struct, frozen=True):
    """A commit of what a running child has written so far. No ref points to it."""

    transcript_length: int  # in bytes, just before the snapshot was taken
    saved_tip: str  # the saved work that it builds on
    commit: str


class Checkpoint:
    """Copies a live session to the folder that `--checkpoint` names. Without that setting, it does nothing.

    `runs` returns the running attempts of a task.
    """

    def __init__(
        self,
        journal: Journal,
        repo: Repository,
        session: SessionFolder,
        workspaces: WorkspaceFactory,
        runs: Callable[[Task], list[Run]],
    ) -> None:
        name = journal.state.settings.checkpoint
        self._folder = repo.root / name if name else None
        self._journal = journal
        self._repo = repo
        self._session = session
        self._workspaces = workspaces
        self._runs = runs
        self._round_lock = trio.Lock()
        self._copied_lengths: dict[Path, int] = {}
        self._fully_copied: set[Attempt] = set()  # they have ended, and their transcripts are copied to the end
        self._snapshots: dict[Attempt, _Snapshot] = {}
        self._bundled_refs: dict[str, str] = {}
        self._reported_error: str | None = None

    async def begin(self) -> None:
        """Claim the folder, and run the first round.

        Call this before any task runs, since a crash may have left worktrees that no child has taken up yet.
        """
        if not self._folder:
            return
        await run_sync(layout.claim, self._folder, self._session)
        for attempt in self._journal.state.attempts.values():
            if attempt.state in FINAL:
                continue
            workspace = self._workspaces.for_attempt(attempt)
            if workspace.filled:
                with noticing(self._journal, f"Adding the files of {attempt.task.id} to the checkpoint"):
                    await self._take_snapshot(attempt, workspace, _UNKNOWN_LENGTH)
        await self.update()

    async def keep_current(self) -> None:
        """Run rounds until this is cancelled."""
        if not self._folder:
            return
        pause: float = _MIN_PAUSE_SECONDS
        while True:
            await trio.sleep(pause)
            started = time.monotonic()
            await self.update()
            pause = max(_MIN_PAUSE_SECONDS, _PAUSE_FACTOR * (time.monotonic() - started))

    async def update(self) -> None:
        """Run one round. If it fails, the user is told, the copy stays as it was, and the session goes on."""
        if not self._folder:
            return
        async with self._round_lock:
            try:
                await self._run_round(self._folder)
            except Exception as error:
                if str(error) != self._reported_error:
                    self._reported_error = str(error)
                    self._journal.append(e.Noticed(f"The checkpoint in {self._folder} is behind: {describe(error)}"))

    async def _run_round(self, folder: Path) -> None:
        attempts = [attempt for attempt in self._journal.state.attempts.values() if attempt not in self._fully_copied]
        transcripts = {attempt: self._session.transcript_reader(attempt).path for attempt in attempts}
        # The files are copied in this order, so the session's log comes last.
        logs = [*transcripts.values(), self._session.log]
        lengths = {path: path.stat().st_size for path in logs if path.exists()}
        if all(self._copied_lengths.get(path) == length for path, length in lengths.items()):
            return

        running = {run.attempt: run for attempt in attempts for run in self._runs(attempt.task)}
        ended = [attempt for attempt in attempts if attempt.state in FINAL and attempt not in running]
        for attempt, run in running.items():
            if _is_worth_a_snapshot(run):
                await self._take_snapshot(attempt, run.worktree.workspace, lengths.get(transcripts[attempt], 0))
        await run_sync(self._write, folder, self._refs_to_bundle(), lengths)
        self._fully_copied.update(ended)

    async def _take_snapshot(self, attempt: Attempt, workspace: Workspace, transcript_length: int) -> None:
        """Commit the attempt's worktree as it is, unless the child has done nothing since the last snapshot."""
        saved_tip = attempt.tip
        last = self._snapshots.get(attempt)
        if last and last.transcript_length == transcript_length and last.saved_tip == saved_tip:
            return
        request = snapshot_request(self._journal.state, attempt)
        if saved := await workspace.peek(request):
            self._snapshots[attempt] = _Snapshot(transcript_length, saved_tip, saved.commit)

    def _refs_to_bundle(self) -> dict[str, str]:
        state = self._journal.state
        refs = {f"{state.refs}/base": state.start.base}
        refs |= state.refs_of_take_backs(state.take_backs)
        for number, line in state.lines.items():
            refs[state.line_ref(number)] = line.tip
        for attempt in state.attempts.values():
            work = self._latest_work(attempt)
            if work != state.start.base:
                refs[state.attempt_ref(attempt)] = work
            for extra in attempt.extras:
                refs[state.extra_ref(attempt, extra)] = extra
            if attempt.push and (pushed := attempt.push.commit):
                refs[state.delivery_ref(pushed)] = pushed
            if attempt.tending:
                # The work need not descend from these: an agent that resolves a conflict makes the merge anew.
                for needed in (attempt.start, attempt.tending.head, attempt.tending.base):
                    refs[state.delivery_ref(needed)] = needed
        for made in state.deliveries:
            refs[state.delivery_ref(made.commit)] = made.commit
        for task in state.unfinished:
            if commit := task.added.sync:
                refs[f"{state.refs}/syncs/{commit}"] = commit
        return refs

    def _latest_work(self, attempt: Attempt) -> str:
        """Return the attempt's snapshot, or its saved work if that is newer or the worktree is gone."""
        snapshot = self._snapshots.get(attempt)
        if snapshot and snapshot.saved_tip == attempt.tip and (self._session.work / str(attempt.number)).exists():
            return snapshot.commit
        return attempt.tip

    def _write(self, folder: Path, refs: dict[str, str], lengths: dict[Path, int]) -> None:
        """Write the bundle, the blobs and the logs, in that order. This blocks."""
        if refs != self._bundled_refs:
            since = layout.prerequisite(self._repo, self._journal.state)
            layout.write_bundle(self._repo, folder / layout.BUNDLE, self._without_pruned_deliveries(refs), since)
            self._bundled_refs = refs
        for blob in self._session.blobs.folder.glob("*"):
            if blob not in self._copied_lengths and not blob.name.startswith(DRAFT):
                self._copy(blob, blob.stat().st_size, folder)
        for path, length in lengths.items():
            self._copy(path, length, folder)

    def _without_pruned_deliveries(self, refs: dict[str, str]) -> dict[str, str]:
        prefix = self._journal.state.delivery_refs
        return {ref: tip for ref, tip in refs.items() if not ref.startswith(prefix) or self._repo.resolve(tip)}

    def _copy(self, path: Path, length: int, folder: Path) -> None:
        """Bring a file's copy up to its first `length` bytes, by appending to it where that is possible."""
        copy = folder / path.relative_to(self._session.path)
        # The entry is gone while the copy changes, so a copy that fails half-way is written whole in the next round.
        start = self._copied_lengths.pop(path, 0)
        with path.open("rb") as source:
            if 0 < start <= length and copy.exists():
                source.seek(start)
                with copy.open("ab") as target:
                    target.write(source.read(length - start))
            else:
                replace_file(copy, source.read(length))
        self._copied_lengths[path] = length


def _is_worth_a_snapshot(run: Run) -> bool:
    if run.attempt.read_only:
        return False
    # A command that was cut short starts afresh anyway.
    return bool(run.attempt.task.spec.prompt or run.transcript.conversation.exited)
