"""One attempt's workspace, and what the log must say about it."""

import base64
import json
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.merge.commit_messages import repair_message
from ramet.supervisor.merge.drafts import draft_at, request_to_open
from ramet.supervisor.merge.relocking import is_checked
from ramet.supervisor.scheduling.activity import Activity
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.artifacts.showing import ArtifactFolders, needed_artifacts
from ramet.supervisor.scheduling.goals import until_output
from ramet.supervisor.scheduling.overlaps import Overlaps
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.taskfiles.data import relative
from ramet.supervisor.worktrees.channel import RequestFailed
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.snapshots import GIT_SECONDS
from ramet.supervisor.worktrees.workspace import (
    NO_EXTRA_ACCESS,
    ExtraAccess,
    Installing,
    Sandbox,
    SetupFailed,
    WorkspaceOptions,
    running_sandbox,
)

# Files in a child's temp folder: the results of the tasks that it needs, its `for_each` item, and what `until` printed.
NEEDS_FILE = "ramet-needs.json"
INPUT_FILE = "ramet-input.json"
UNTIL_FILE = "ramet-until.txt"
# An agent that repairs its work also has all the output for which that was refused.
OUTPUT_FILE = "ramet-check-output.log"

_HELD_HERE = "Tasks that need the artifacts of others run on this machine, and not on the cluster."
_MAX_DENIALS = 20
_ANSWER_SECONDS = 600


class AttemptWorktree:
    """Starts workers for one attempt, and saves its files while it is at work."""

    def __init__(
        self,
        attempt: Attempt,
        activity: Activity,
        transcript: Transcript,
        *,
        journal: Journal,
        repo: Repository,
        workspaces: WorkspaceFactory,
        saver: WorkSaver,
        admission: Admission,
        overlaps: Overlaps,
        artifact_folders: ArtifactFolders,
    ) -> None:
        self.restored = False  # the attempt had a worktree before, and this is a new one
        self.setup_failure: str | None = None  # for the agent to mend
        self.not_installed: str | None = None  # why it lacks the dependencies that its files declare
        self.limit_exceeded: str | None = None  # why its processes were killed, if they were
        self.jobs: set[int] = set()  # the background commands that were started in its present sandbox
        self._handed_in: set[str] = set()  # the names of the files that its present sandbox has been given
        self._attempt = attempt
        self._activity = activity
        self._transcript = transcript
        self._journal = journal
        self._repo = repo
        self._saver = saver
        self._admission = admission
        self._overlaps = overlaps
        self._artifact_folders = artifact_folders
        self._installs = workspaces.installs
        self._installed_for = attempt.start  # the commit whose dependencies it has, as far as is known
        self._admitted = False
        self._watched = False
        self._on_close = ExitStack()
        options = WorkspaceOptions(
            read_only=attempt.read_only,
            restricted=attempt.restricted,
            movable=self._may_leave_this_machine(),
            on_warming=self._note_warming,
            installing=Installing.IF_POSSIBLE if self._wants_installs() else Installing.NEVER,
            on_installing=self._note_installing,
            on_not_installed=self._note_not_installed,
            on_setup=self._log_setup,
            on_placing=self._note_placing,
            on_placed=self._log_placement,
            on_touched=self._report_changes,
            on_limit_exceeded=self._stop_for_limit,
        )
        self.workspace = workspaces.for_attempt(attempt, options)

    @property
    def sandbox(self) -> Sandbox:
        return running_sandbox(self.workspace)

    async def enter(self, extra: ExtraAccess = NO_EXTRA_ACCESS) -> None:
        """Start a worker: on the files that the attempt left, or else on a checkout of its saved work."""
        extra = await self._with_what_its_task_gets(extra)
        self._forget_sandbox()
        await self._wait_for_room()
        self._say_if_artifacts_hold_it_here()
        if not await self.workspace.reenter(extra):
            await self._create(extra)
        await self._open_merge()
        await self._watch_for_overlaps()

    async def ensure_entered(self) -> None:
        """Enter, if the work began without its files. The wait is not timed."""
        if self.workspace.sandbox is None:
            self._activity.step = "its checkout"
            self._activity.stop_clock()
            await self.enter()
            self.restored = False  # it has had no worktree before
            self._activity.start_clock()

    async def save(self) -> str:
        """Save in the middle of the work. Return the commit, which becomes the child's HEAD."""
        if refusal := await self._saver.save(self._attempt, self.workspace, advance=True):
            raise TaskFailure(refusal, cause=Cause.SCOPE)
        return self._attempt.tip

    @asynccontextmanager
    async def jobs_frozen(self) -> AsyncIterator[None]:
        """Let no job write during the block, since files can be moved only from the state in which they were saved."""
        await self._freeze_jobs(frozen=True)
        yield
        await self._freeze_jobs(frozen=False)

    async def move_to(self, commit: str) -> None:
        """Make `commit`, a descendant of the work that was just saved, the child's files and its saved work."""
        await self.workspace.sync(self._attempt.tip, commit)
        await self._saver.keep(self._attempt, commit)

    async def replace_with(self, commit: str, *, formatted: bool = False) -> None:
        """Do as `move_to` does, for a commit that rewrites the work that was just saved."""
        await self.workspace.sync(self._attempt.tip, commit)
        await self._saver.replace(self._attempt, commit, formatted=formatted)

    async def declares_other_dependencies(self) -> bool:
        """Return whether the saved work declares other dependencies than the worktree was made with."""
        return self._wants_installs() and bool(await self._installs.changed(self._installed_for, self._attempt.tip))

    async def make_anew(self) -> None:
        """Replace the worktree with one that has what its files now declare. An external agent would not survive it."""
        await self.workspace.stop()
        self._forget_sandbox()
        await self._create(await self._with_what_its_task_gets(NO_EXTRA_ACCESS))
        self.restored = False  # the caller says why
        await self._open_merge()
        await self._watch_for_overlaps()

    async def hand_in_files(self) -> None:
        """Put the user's images, and the output for which the last attempt was refused, into the temp folder.

        When this returns, the images of every message so far are there.
        """
        while missing := self._files_to_hand_in():
            await self.ensure_entered()
            for name, digest in missing.items():
                self._handed_in.add(name)
                if data := await run_sync(self._journal.blobs.get, digest):
                    # A child that has spoilt its temp folder only goes without the file.
                    with suppress(RequestFailed):
                        request = m.StoreFile(name, base64.b64encode(data).decode())
                        await self.sandbox.worker.ask(request, m.Done, within=_ANSWER_SECONDS)

    async def safeguard(self) -> None:
        """Fetch the files from a node before a step's result is logged, in case that node is then lost."""
        if self.workspace.node and not self._attempt.read_only:
            await self._saver.safeguard(self._attempt, self.workspace)

    def log_denials(self, failure: str) -> list[Denial]:
        """Log and return what the sandbox has just stopped. `failure` is the output of a command, if that failed."""
        task = self._attempt.task
        found = self.sandbox.denials(failure)
        for denial in found:
            is_new = all(known.setting != denial.setting for known in task.denials)
            if is_new and len(task.denials) < _MAX_DENIALS:
                self._journal.append(e.AccessDenied(self._attempt.number, denial.what, denial.setting))
        return found

    def close(self) -> None:
        self._overlaps.forget(self._attempt)
        self._on_close.close()

    async def _with_what_its_task_gets(self, extra: ExtraAccess) -> ExtraAccess:
        task = self._attempt.task
        variables = await self._artifact_folders.variables_for(task)
        return ExtraAccess(task.access + extra.access, extra.mounts, extra.services, variables)

    def _forget_sandbox(self) -> None:
        self.jobs.clear()
        self._handed_in.clear()

    async def _freeze_jobs(self, *, frozen: bool) -> None:
        if self.jobs:
            await self.sandbox.worker.ask(m.FreezeJobs(frozen), m.Done, within=GIT_SECONDS)

    def _may_leave_this_machine(self) -> bool:
        """Return whether the cluster may take it. An external agent stays with its program and its login."""
        attempt = self._attempt
        if needed_artifacts(self._journal.state, attempt.task):
            return False
        choice = choose(self._journal.state.settings, attempt.task.spec, attempt.lane)
        is_external = choice.is_external and bool(attempt.task.spec.prompt)
        return not (attempt.task.lead or attempt.restricted or is_external)

    def _say_if_artifacts_hold_it_here(self) -> None:
        state = self._journal.state
        if state.settings.cluster and needed_artifacts(state, self._attempt.task) and _HELD_HERE not in state.notices:
            self._journal.append(e.Noticed(_HELD_HERE))

    def _wants_installs(self) -> bool:
        """Return whether the child gets what its commit declares. With no check, that takes a setting for installs."""
        session = self._journal.state
        if self._attempt.restricted:
            return False
        is_asked_for = bool(session.settings.install or session.settings.install_network)
        return is_asked_for or is_checked(session, self._attempt.task)

    async def _wait_for_room(self) -> None:
        if not self._admitted:
            # Whoever asked an observer is waiting for it, and makes no room meanwhile.
            if not self._attempt.task.observer:
                await self._admission.wait_for_room()
            self._on_close.enter_context(self._admission.counting(self._activity.has_slot))
            self._admitted = True

    async def _create(self, extra: ExtraAccess) -> None:
        attempt = self._attempt
        if self.workspace.filled:
            await self.save()
            await self._saver.artifacts.keep(attempt, self.workspace)
        self.restored = not self._transcript.fresh
        self._installed_for = attempt.tip
        try:
            await self.workspace.create(attempt.tip, self._temp_files(), extra)
        except SetupFailed as failure:
            # On an agent's own work, that may be the very thing that it is to mend.
            if attempt.task.spec.command or attempt.tip == attempt.base:
                raise
            self.setup_failure = str(failure)

    async def _open_merge(self) -> None:
        """Show the conflicts that the attempt has yet to resolve as a merge in progress, unless that has been done."""
        attempt = self._attempt
        if not attempt.own_side or attempt.read_only:
            return
        draft = await run_sync(draft_at, self._repo, attempt.tip, attempt.base)
        if draft is None:
            return
        message = repair_message(self._journal.state, attempt)
        request = await run_sync(request_to_open, self._repo, draft, message)
        await self.sandbox.worker.ask(request, m.Done, within=GIT_SECONDS)

    def _files_to_hand_in(self) -> dict[str, str]:
        """Return the hashes of the blobs that the sandbox lacks, by the names of their files."""
        task = self._attempt.task
        attached = [*task.added.images, *(image for message in task.messages for image in message.images)]
        files = {image.file_name: image.sha256 for image in attached}
        previous = self._attempt.previous
        if previous and previous.whole_output:
            files[OUTPUT_FILE] = previous.whole_output
        return {name: digest for name, digest in files.items() if name not in self._handed_in}

    def _temp_files(self) -> dict[str, bytes]:
        state = self._journal.state
        spec = self._attempt.task.spec
        files = {}
        if spec.needs:
            needs = [state.tasks[name] for name in spec.needs]
            rows = [{"id": need.id, "state": need.state, "result": need.report} for need in needs]
            files[NEEDS_FILE] = json.dumps(rows).encode()
        if spec.item is not None:
            files[INPUT_FILE] = json.dumps(relative(spec.item, Path(state.start.repository))).encode()
        if spec.until:
            files[UNTIL_FILE] = until_output(state, self._attempt.task).encode(errors="replace")
        return files

    async def _watch_for_overlaps(self) -> None:
        """Have the worker report the files that the child changes, if a sibling could be changing them too."""
        state = self._journal.state
        if len(state.tasks) == 1 or self._attempt.task.lead or self._attempt.read_only or state.start.in_place:
            return
        self._watched = True
        at_work_together = min(len(state.tasks), state.settings.jobs)
        await self.sandbox.worker.ask(m.Watch(self._attempt.base, at_work_together), m.Done, within=_ANSWER_SECONDS)

    def _report_changes(self, paths: list[str]) -> None:
        if self._watched:
            self._overlaps.report(self._attempt, paths)

    async def _log_setup(self, step: SetupStarted | SetupExited) -> None:
        self._activity.step = "the setup command"
        await self._transcript.record(step)

    def _note_warming(self, is_waiting: bool) -> None:
        self._activity.step = "the base's build" if is_waiting else "its checkout"

    def _note_installing(self) -> None:
        self._activity.step = "the install of its dependencies"

    def _note_not_installed(self, reason: str) -> None:
        self.not_installed = reason

    def _note_placing(self) -> None:
        self._activity.step = "room on the cluster"

    async def _log_placement(self, node: str) -> None:
        self._activity.step = "its checkout"
        await self._journal.record(e.AttemptPlaced(self._attempt.number, node))

    def _stop_for_limit(self, reason: str) -> None:
        self.limit_exceeded = reason
        self._activity.timer.cancel()
