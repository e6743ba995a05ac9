"""`--checkpoint`: keeping the copy current.

Each round notes how long the logs are, then looks into the running children, and writes the bundle, the transcripts
and the session's log in that order. Wherever it is killed, the copy's work is at least as far on as its logs say.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trio
from trio.to_thread import run_sync

from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import RametError, TaskFailure
from ramet.supervisor.files import replace_file
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.saving import snapshot_request
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.workspace import Workspace

_LEAST_SECONDS = 1
_REST = 4  # times as long as a round took, before the next


@dataclass(frozen=True)
class _Look:
    length: int  # of the transcript, just before
    tip: str  # the saved work that it builds on
    commit: str


class Checkpoint:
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
        self._one_round = trio.Lock()
        self._copied: dict[Path, int] = {}
        self._closed: set[Attempt] = set()  # their transcripts are copied to the end
        self._looks: dict[Attempt, _Look] = {}
        self._bundled: dict[str, str] = {}
        self._complaint: str | None = None

    async def begin(self) -> None:
        """Before any task runs, since a crash may have left worktrees that no child has taken up yet."""
        if self._folder:
            await run_sync(layout.claim, self._folder, self._session)
            for attempt in self._journal.state.attempts.values():
                if attempt.state not in FINAL and (left := self._workspaces.for_attempt(attempt)).filled:
                    await self._look(attempt, left, -1)
            await self.catch_up()

    async def keep_current(self) -> None:
        pause: float = _LEAST_SECONDS
        while self._folder:
            await trio.sleep(pause)
            started = time.monotonic()
            await self.catch_up()
            pause = max(_LEAST_SECONDS, _REST * (time.monotonic() - started))

    async def catch_up(self) -> None:
        """A round that fails stops nothing, and the copy stays as it was."""
        if self._folder:
            async with self._one_round:
                try:
                    await self._round(self._folder)
                except (OSError, RametError, TaskFailure) as error:
                    if str(error) != self._complaint:
                        self._complaint = str(error)
                        self._journal.append(e.Noticed(f"The checkpoint in {self._folder} is behind: {error}"))

    async def _round(self, folder: Path) -> None:
        state, session = self._journal.state, self._session
        attempts = {
            one: session.transcript_reader(one).path for one in state.attempts.values() if one not in self._closed
        }
        lengths = {path: path.stat().st_size for path in (*attempts.values(), session.log) if path.exists()}
        running = {run.attempt: run for attempt in attempts for run in self._runs(attempt.task)}
        ended = [attempt for attempt in attempts if attempt.state in FINAL and attempt not in running]
        if all(self._copied.get(path) == length for path, length in lengths.items()):
            return
        for attempt, run in running.items():
            # A command that was cut short starts afresh anyway.
            if not attempt.read_only and (attempt.task.spec.prompt or run.transcript.conversation.exited):
                await self._look(attempt, run.worktree.workspace, lengths.get(attempts[attempt], 0))
        await run_sync(self._write, folder, self._refs(), lengths)
        self._closed.update(ended)

    async def _look(self, attempt: Attempt, workspace: Workspace, length: int) -> None:
        before, tip = self._looks.get(attempt), attempt.tip
        if before is None or (before.length, before.tip) != (length, tip):
            request = snapshot_request(self._journal.state, attempt)
            if saved := await workspace.peek(request):
                self._looks[attempt] = _Look(length, tip, saved.commit)

    def _refs(self) -> dict[str, str]:
        state = self._journal.state
        refs = {f"{state.refs}/base": state.start.base}
        refs |= {state.line_ref(number): line.tip for number, line in state.lines.items()}
        for attempt in state.attempts.values():
            look = self._looks.get(attempt)
            unsaved = look and look.tip == attempt.tip and (self._session.work / str(attempt.number)).exists()
            tip = look.commit if look and unsaved else attempt.tip
            if tip != state.start.base:
                refs[state.attempt_ref(attempt)] = tip
            refs |= {state.extra_ref(attempt, extra): extra for extra in attempt.extras}
        return refs | {f"{state.refs}/syncs/{one}": one for task in state.unfinished if (one := task.added.sync)}

    def _write(self, folder: Path, refs: dict[str, str], lengths: dict[Path, int]) -> None:
        session, repo = self._session, self._repo
        if refs != self._bundled:
            layout.write_bundle(repo, folder / layout.BUNDLE, refs, layout.prerequisite(repo, self._journal.state))
            self._bundled = refs
        blobs = [path for path in session.blobs.folder.glob("*") if path not in self._copied and path.name != "draft"]
        for path, length in [*((blob, blob.stat().st_size) for blob in blobs), *lengths.items()]:
            copy, start = folder / path.relative_to(session.path), self._copied.pop(path, 0)
            with path.open("rb") as source:
                if 0 < start <= length and copy.exists():
                    source.seek(start)
                    with copy.open("ab") as target:
                        target.write(source.read(length - start))
                else:
                    replace_file(copy, source.read(length))
            self._copied[path] = length
