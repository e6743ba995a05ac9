"""Having a job done in a process of its own.

Such a process goes on if the terminal is closed. It also keeps what a supervisor does to its process away from the
caller: it handles signals, raises the limit on open files, runs Trio and writes progress. The job goes in as a line
on standard input, and messages come back as lines on standard output. `job_runner` is the other side.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from ramet.supervisor.client import jobs
from ramet.supervisor.client.lookup import locate
from ramet.supervisor.errors import RametError
from ramet.supervisor.log.store import SessionFolder

T = TypeVar("T")

# -P keeps the user's repository, which is the current folder, from shadowing a module.
_RUNNER = (sys.executable, "-P", "-c", "from ramet.supervisor.client.job_runner import main; main()")


class SupervisorProcess:
    """A supervisor that this process started. Its standard input is the lifeline that holds its session open."""

    def __init__(self, folder: SessionFolder, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        self.folder = folder
        self._process = process
        self._lifeline = process.stdin

    def expect_no_more_tasks(self) -> None:
        """Let the session stop once its tasks have come to rest."""
        with suppress(BrokenPipeError, ValueError):
            self._lifeline.write(b".")

    def stop(self) -> None:
        """Have the session save its work and stop, and wait for the process to end."""
        # Closing is not enough: a fork of this process may hold the pipe too.
        with suppress(BrokenPipeError, ValueError), self._lifeline:
            self._lifeline.write(b"!")
        self._process.wait()

    def detach(self) -> None:
        """Leave an interactive session to itself. A thread reaps the process when it ends."""
        self._lifeline.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


def start_supervisor(job: jobs.Start | jobs.Resume, inside: Path) -> SupervisorProcess:
    """Start or resume a session from the folder `inside`, and return as soon as it has begun."""
    process, session = _start(job, inside, say=None)
    return SupervisorProcess(locate(inside, session), process)


def run_operation(
    job: jobs.Operation, inside: Path, result_type: type[T], say: Callable[[str], object] | None = None
) -> T:
    """Do an operation from the folder `inside`, and return its result. `say` is given each report of progress."""
    process, result = _start(job, inside, say)
    _wait_for_exit(process)
    return msgspec.convert(result, result_type)


def _start(job: jobs.Job, inside: Path, say: Callable[[str], object] | None) -> tuple["subprocess.Popen[bytes]", Any]:
    """Start a process on the job, and return it with the job's result. If the job fails, raise its error."""
    line = jobs.to_line(job)
    # GnuPG would ask for a passphrase at that terminal, over whatever the caller is showing and reading there.
    environment = {name: value for name, value in os.environ.items() if name != "GPG_TTY"}
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [*_RUNNER, _label(job)],
            cwd=inside,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            bufsize=0,
        )
        assert process.stdin and process.stdout
        with process.stdout:
            with suppress(BrokenPipeError):
                process.stdin.write(line)
            outcome = _read_outcome(process.stdout, say)
        if isinstance(outcome, jobs.Succeeded):
            return process, outcome.result
        code = _wait_for_exit(process)
        if outcome:
            raise outcome.to_error()
        # It crashed or was killed, so all that there is to show is what it printed.
        errors.seek(0)
        printed = errors.read().decode(errors="replace").strip()
        raise RametError(f"Ramet's own process ended with exit code {code} before it had answered.\n{printed}".strip())


def _read_outcome(messages: IO[bytes], say: Callable[[str], object] | None) -> jobs.Succeeded | jobs.Failed | None:
    for line in messages:
        if not line.endswith(b"\n"):
            break
        message: jobs.Message = msgspec.convert(json.loads(line), jobs.Message)
        if not isinstance(message, jobs.Progress):
            return message
        if say:
            say(message.text)
    return None


def _wait_for_exit(process: "subprocess.Popen[bytes]") -> int:
    assert process.stdin
    process.stdin.close()
    return process.wait()


def _label(job: jobs.Job) -> str:
    """Return the word that shows, in a list of processes, what this one is for. The process itself ignores it."""
    if isinstance(job, jobs.Operation):
        return type(job).__name__.lower()
    if isinstance(job, jobs.StartInteractive | jobs.Resume):
        return "preside"
    return "serve"
