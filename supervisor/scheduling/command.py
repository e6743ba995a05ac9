"""The work of a `command` task."""

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import transcript as t
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import one_line


class CommandFailed(TaskFailure):
    def __init__(self, code: int, output: str) -> None:
        last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
        super().__init__(f"exit code {code}" + (f": {last_line}" if last_line else ""))
        self.output = output


async def run_command(run: Run, command: str) -> str:
    """Returns its output."""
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
    request = m.RunCommand(command, {"RAMET_TASK": run.attempt.task.id}, stream=True, timeout=None)
    exited = await run.workspace.worker.ask(request, m.Exited, meanwhile=log_output)
    run.transcript.append(t.CommandExited(exited.code))
    if exited.code:
        raise CommandFailed(exited.code, exited.output)
    return exited.output
