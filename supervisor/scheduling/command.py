"""The work of a `command` task."""

import shlex

from ramet.ipc import messages as m
from ramet.supervisor.errors import DiskFull, TaskFailure
from ramet.supervisor.log import transcript as t
from ramet.supervisor.scheduling.run import INPUT_FILE, NEEDS_FILE, Run
from ramet.supervisor.text import one_line


class CommandFailed(TaskFailure):
    def __init__(self, code: int, output: str) -> None:
        last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
        super().__init__(f"exit code {code}" + (f": {last_line}" if last_line else ""))
        self.output = output


class CommandInterrupted(TaskFailure):
    pass


def require_clean_start(run: Run) -> None:
    """A command that was cut short may have done half of its work, so only a new attempt may run it again."""
    if isinstance(run.transcript.conversation.under_way, t.CommandStarted):
        raise CommandInterrupted("its command was interrupted")


async def run_command(run: Run, command: str) -> str:
    """Returns its output."""
    exited = run.transcript.conversation.exited or await _run(run, command)
    if exited.code:
        raise CommandFailed(exited.code, exited.output)
    return exited.output


async def _run(run: Run, command: str) -> t.CommandExited:
    streamed = 0

    def log_output(reply: m.Reply) -> None:
        nonlocal streamed
        assert isinstance(reply, m.Output)
        streamed += len(reply.text) or 1
        if streamed > 2 * m.STREAM_LIMIT:
            raise TaskFailure("its worker broke the protocol: it streamed more output than the limit")
        run.transcript.append(t.CommandPrinted(reply.text))

    await run.transcript.record(t.CommandStarted(command))
    run.step = one_line(f"command: {command}")
    task = run.attempt.task
    env = {"RAMET_TASK": task.id}
    if len(task.lanes) > 1:
        env["RAMET_ATTEMPT"] = str(run.attempt.lane)
    if task.spec.needs:
        env["RAMET_NEEDS"] = str(run.workspace.temp / NEEDS_FILE)
    if task.spec.item is not None:
        env["RAMET_INPUT"] = str(run.workspace.temp / INPUT_FILE)
    if task.spec.output_schema is not None:  # only standard output is the answer
        command = (
            f'bash -c {shlex.quote(command)} 2>"$TMPDIR/.errors" || {{ code=$?; cat "$TMPDIR/.errors"; exit $code; }}'
        )
    request = m.RunCommand(command, env, stream=True, timeout=None)
    exited = await run.workspace.worker.ask(request, m.Exited, meanwhile=log_output)
    if exited.code and run.services.workspaces.ran_out_of_space(exited.output):
        raise DiskFull  # with no exit on record, `resume` starts it again
    run.denials(exited.output if exited.code else "")
    await run.safeguard()
    run.transcript.append(step := t.CommandExited(exited.code, exited.output))
    return step
