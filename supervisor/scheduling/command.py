"""The work of a `command` task."""

import shlex

from ramet.ipc import messages as m
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.log import transcript as t
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.worktree import INPUT_FILE, NEEDS_FILE, UNTIL_FILE
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.workspace import NO_EXTRA_ACCESS


class CommandFailed(TaskFailure):
    """The command exited with a code other than 0."""

    cause = Cause.COMMAND

    def __init__(self, code: int, output: str) -> None:
        last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
        super().__init__(f"exit code {code}: {last_line}" if last_line else f"exit code {code}")
        self.output = output


class CommandInterrupted(TaskFailure):
    """The command was running when its supervisor stopped."""

    cause = Cause.MACHINE


def require_clean_start(run: Run) -> None:
    """Refuse to go on with a command that was cut short. It may have done half of its work in these files."""
    if isinstance(run.transcript.conversation.under_way, t.CommandStarted):
        raise CommandInterrupted("its command was interrupted")


class CommandWork:
    """Runs a task's command once. Its output is the result."""

    begins_in_worktree = True
    extra_access = NO_EXTRA_ACCESS

    def __init__(self, run: Run, command: str, machine: Machine) -> None:
        self._run = run
        self._command = command
        self._machine = machine
        self._streamed = 0

    async def work(self) -> str:
        exited = self._run.transcript.conversation.exited or await self._execute()
        if exited.code:
            raise CommandFailed(exited.code, exited.output)
        return exited.output

    async def _execute(self) -> t.CommandExited:
        run = self._run
        await run.transcript.record(t.CommandStarted(self._command))
        run.activity.step = one_line(f"command: {self._command}")
        request = m.RunCommand(self._script(), self._variables(), stream=True, timeout=None)
        exited = await run.worktree.sandbox.worker.ask(request, m.Exited, meanwhile=self._log_output)
        if exited.code and (shortage := self._machine.shortage_in(exited.output)):
            raise shortage  # with no exit on record, it is started again
        run.worktree.log_denials(exited.output if exited.code else "")
        await run.worktree.safeguard()
        step = t.CommandExited(exited.code, exited.output)
        run.transcript.append(step)
        return step

    def _script(self) -> str:
        if self._run.attempt.task.spec.output_schema is None:
            return self._command
        # Only standard output is the answer, so errors are shown only if the command fails.
        quoted = shlex.quote(self._command)
        return f'bash -c {quoted} 2>"$TMPDIR/.errors" || {{ code=$?; cat "$TMPDIR/.errors"; exit $code; }}'

    def _variables(self) -> dict[str, str]:
        task = self._run.attempt.task
        temp = self._run.worktree.sandbox.temp
        variables = {"RAMET_TASK": task.id}
        if len(task.lanes) > 1:
            variables["RAMET_ATTEMPT"] = str(self._run.attempt.lane)
        if task.spec.needs:
            variables["RAMET_NEEDS"] = str(temp / NEEDS_FILE)
        if task.spec.item is not None:
            variables["RAMET_INPUT"] = str(temp / INPUT_FILE)
        if task.spec.until:
            variables["RAMET_ROUND"] = str(task.round)
            variables["RAMET_UNTIL_OUTPUT"] = str(temp / UNTIL_FILE)
        return variables

    def _log_output(self, reply: m.Reply) -> None:
        assert isinstance(reply, m.Output)
        self._streamed += len(reply.text) or 1
        if self._streamed > 2 * m.STREAM_LIMIT:
            raise TaskFailure("its worker broke the protocol: it streamed more output than the limit")
        self._run.transcript.append(t.CommandPrinted(reply.text))
