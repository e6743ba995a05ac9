"""The worker's loop: take one request that the supervisor has permitted and logged, carry it out, answer.

What only agents need is imported when first asked for, since a command's worker may live for a few milliseconds.
"""

from __future__ import annotations

import os

from ramet.ipc import messages as m
from ramet.ipc.lean import loads
from ramet.worker.changes import Changes
from ramet.worker.clip import ClippedOutput
from ramet.worker.excluded import escape_pattern, ignore_lent
from ramet.worker.files import read_regular
from ramet.worker.git import Git, GitError
from ramet.worker.open_loans import OpenLoan, OpenLoans
from ramet.worker.pipes import SupervisorPipes
from ramet.worker.processes import Processes
from ramet.worker.shell import OutputLimit, Shell
from ramet.worker.snapshot import Snapshots
from ramet.worker.watch import Watcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ramet.worker.commands import Commands
    from ramet.worker.program import Program

# For fewer files than this, starting git's other processes costs more than they save.
_PARALLEL_CHECKOUT = ("checkout.workers=0", "checkout.thresholdForParallelism=500")


class Worker:
    """Carries out the requests of one sandbox, one at a time."""

    def __init__(self, processes: Processes, git_folder: str, shared: str, upper: str, loans: str) -> None:
        """`upper` is the upper folder of the worktree's overlay, and `loans` its record of loans. Each may be empty."""
        with open(f"{shared}/layout.json", "rb") as file:
            layout = m.Layout(**loads(file.read()))
        lent: list[str] = []
        opened: list[OpenLoan] = []
        lent_at = 0
        if loans:
            record = loads(read_regular(loans))
            lent = record["excluded"]
            opened = [OpenLoan(**fields) for fields in record.get("open", [])]
            lent_at = os.stat(loans).st_mtime_ns
            ignore_lent(git_folder, layout.submodules, [path for path in lent if path not in layout.excluded])
            layout = layout._replace(excluded=sorted({*layout.excluded, *lent}), has_overlays=record["has_overlays"])
        self._processes = processes
        self._supervisor = SupervisorPipes(processes)
        self._git = Git(processes, git_folder, f"{git_folder}/index", settings=tuple(layout.git_settings))
        self._sparse_git = self._git._replace(sparse=layout.sparse)
        self._excluded = layout.excluded
        self._changes = Changes(self._git, upper, f"{shared}/base/tree", layout.excluded)
        open_loans = OpenLoans(self._git, opened, layout.excluded, lent_at)
        refs = f"{shared}/refs"
        self._snapshots = Snapshots(self._git, self._supervisor, layout, self._changes, refs, lent, open_loans)
        self._watcher = Watcher(self._git, self._supervisor, self._changes)
        self._shell = Shell(processes, self._supervisor, self._watcher.scan_if_due, layout.max_output)
        self._in_place = layout.in_place
        self._program: Program | None = None
        self._commands: Commands | None = None
        self._needs_renames = bool(upper) or layout.has_overlays
        # A plain folder has no git directory.
        self._journal = f"{os.environ['TMPDIR'] if layout.in_place else git_folder}/.ramet-patch"

    def serve(self) -> None:
        if os.path.exists(self._journal):
            from ramet.worker.transaction import recover

            recover(self._journal)
        while True:
            try:
                reply = self._answer_undisturbed(self._supervisor.receive())
            except (GitError, OutputLimit, OSError, ValueError) as error:
                reply = m.Failed(str(error))
            if reply is not None:
                self._supervisor.send(reply)

    def _answer_undisturbed(self, request: m.Request) -> m.Reply | None:
        """Answer a request. No job runs while it saves the files."""
        if not isinstance(request, m.Snapshot) or not self._commands or self._commands.jobs.are_frozen:
            return self._answer(request)
        self._commands.jobs.freeze(self._git.folder)
        try:
            return self._answer(request)
        finally:
            self._commands.jobs.thaw()

    def _answer(self, request: m.Request) -> m.Reply | None:
        if self._needs_renames and isinstance(request, m.RunCommand | m.RunTool | m.StartProgram):
            from ramet.worker.renames import watch_renames

            watch_renames()
            self._needs_renames = False
        match request:
            case m.RunTool():
                return self._run_tool(request)
            case m.PreviewEdit():
                from ramet.worker.tools import preview_edit

                return preview_edit(request)
            case m.PreviewPatch(patch):
                from ramet.worker.patching import preview_patch

                return preview_patch(patch)
            case m.KeepOutput():
                return self._command_tools().keep_output(request)
            case m.FreezeJobs(frozen=True):
                self._command_tools().jobs.freeze(self._git.folder)
                return m.Done()
            case m.FreezeJobs():
                self._command_tools().jobs.thaw()
                return m.Done()
            case m.Watch():
                self._watcher.begin(request)
                return m.Done()
            case m.RunCommand():
                return self._run_command(request)
            case m.WriteFiles():
                from ramet.worker.transfer import write_files

                return write_files(request)
            case m.StoreFile():
                from ramet.worker.images import store_file

                return store_file(request)
            case m.ReadFiles():
                from ramet.worker.transfer import send_files

                return send_files(request, self._supervisor)
            case m.ReadArtifacts():
                from ramet.worker.artifacts import send_artifacts

                return send_artifacts(request, self._supervisor)
            case m.Snapshot():
                if request.final:
                    self._processes.kill_all()
                return self._snapshots.take(request)
            case m.ExcludeChanges():
                self._snapshots.exclude_changes()
                return m.Done()
            case m.Checkout():
                return self._check_out(request)
            case m.Sync(old, new):
                return self._sync(old, new)
            case m.DateFiles() | m.SurveyBuild() | m.RestoreTimes():
                return self._see_to_times(request)
            case m.OpenMerge():
                from ramet.worker.merging import open_merge

                open_merge(self._git, request, sparse=self._sparse_git.sparse)
                return m.Done()
            case m.StartProgram():
                from ramet.worker import program

                self._program = program.Program(self._processes, self._supervisor, request, self._watcher.scan_if_due)
                return m.Done()
            case m.ProgramInput():
                if self._program is None:
                    return m.Failed("no program is running")
                return self._program.talk(request)
            case m.StopProgram(patience):
                if self._program:
                    self._program.stop(patience)
                self._program = None
                return m.Done()
            case m.Interrupt() | m.OpenShell():
                return None

    def _run_command(self, request: m.RunCommand) -> m.Exited:
        whole = ClippedOutput(keep=m.WHOLE_OUTPUT // 2) if request.wants_whole else None
        finished = self._shell.run(
            ["bash", "-c", request.command],
            request.env,
            timeout=request.timeout,
            stream=request.stream,
            copy_to=request.copy_to,
            also_into=whole,
        )
        exited = m.Exited(finished.code, finished.output, timed_out=finished.stopped is not None)
        if whole and finished.code and whole.total > m.SHOWN_OUTPUT:
            return exited._replace(whole=whole.text())
        return exited

    def _run_tool(self, request: m.RunTool) -> m.ToolResult:
        from ramet.worker.images import is_image, send_image
        from ramet.worker.listing import Listing
        from ramet.worker.tools import Tools

        commands = self._command_tools()
        commands.jobs.thaw()
        self._watcher.put_off()
        path = str(request.arguments.get("path"))
        if request.name == m.READ_IMAGE or (request.name == "read_file" and is_image(path)):
            result = send_image(path, self._supervisor)
        else:
            result = Tools(
                self._shell,
                Listing(self._git, in_place=self._in_place),
                journal=self._journal,
                interrupted=self._is_interrupted,
                others=commands.table,
            ).run(request)
        commands.jobs.announce_ends()
        self._shell.require_output_in_limit()
        if request.name not in ("read_file", "search"):
            self._watcher.scan()
        return result

    def _is_interrupted(self) -> bool:
        if self._processes.poll([self._supervisor.fd], timeout=0):
            self._supervisor.read()
        return self._supervisor.interrupted()

    def _command_tools(self) -> Commands:
        if self._commands is None:
            from ramet.worker.commands import Commands

            self._commands = Commands(self._processes, self._supervisor, self._shell, self._watcher.scan_if_due)
        return self._commands

    def _check_out(self, request: m.Checkout) -> m.Done:
        git = self._sparse_git
        commit, holding, to_clean = request
        if holding == m.HOLDS_COPIES:
            git.run("update-index", "-q", "--refresh")
        if holding in (m.HOLDS_ANYTHING, m.HOLDS_COPIES):
            parallel = git._replace(settings=(*git.settings, *_PARALLEL_CHECKOUT))
            parallel.text("read-tree", "--reset", "-u", commit)
        elif holding != commit:
            git.text("read-tree", "-m", "-u", holding, commit)
        if to_clean:
            spared = [f"--exclude=/{escape_pattern(path)}" for path in self._excluded]
            git.text("--literal-pathspecs", "clean", "-ffdxq", *spared, "--", *to_clean)
        self._changes.mark_index_current()
        self._git.detach_head(commit)
        if holding != commit:
            self._snapshots.submodules.fill()
        return m.Done()

    def _sync(self, old: str, new: str) -> m.Done:
        self._snapshots.excluded.remove_conflicts(old, new)
        self._git.run("update-index", "-q", "--refresh")
        self._sparse_git.text("read-tree", "-m", "-u", old, new)
        self._changes.mark_index_current()
        self._git.detach_head(new)
        self._snapshots.submodules.fill()
        return m.Done()

    def _see_to_times(self, request: m.DateFiles | m.SurveyBuild | m.RestoreTimes) -> m.Reply:
        from ramet.worker import times

        submodules = self._snapshots.submodules.filled()
        match request:
            case m.DateFiles():
                times.date_files(self._sparse_git, submodules, request)
                self._changes.mark_index_current()
            case m.RestoreTimes():
                times.restore_times(request)
            case m.SurveyBuild():
                return times.survey_build(self._git, submodules, request, self._snapshots.excluded.end_of_setup())
        return m.Done()


def main(git_folder: str, shared: str, upper: str, loans: str) -> None:
    """Serve requests until the supervisor is gone, and then end every process that was started."""
    os.umask(0o022)
    processes = Processes()
    try:
        Worker(processes, git_folder, shared, upper, loans).serve()
    finally:
        processes.kill_all()
