"""The entry of a process that does one job for a client. `processes` is the other side."""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, assert_never

import msgspec

from ramet.supervisor.client import (
    applying,
    decisions,
    delivery,
    dropping,
    jobs,
    proposing,
    questions,
    resuming,
    starting,
    turns,
)
from ramet.supervisor.client.lookup import repository_of
from ramet.supervisor.errors import Exit, RametError
from ramet.supervisor.git.environment import drop_repository_variables
from ramet.supervisor.git.plain import repository_or_folder
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.presenter import Presenter
from ramet.supervisor.views.revision import Report


class _Replies:
    """The pipe to the client. It is moved off standard output, so that nothing that is printed can get into it."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)

    def send(self, message: jobs.Message) -> None:
        # The job goes on although its client has gone.
        with suppress(BrokenPipeError):
            self._pipe.write(jobs.to_line(message))

    def say(self, text: str) -> None:
        self.send(jobs.Progress(text=text))


class _Announcer(Presenter):
    """A presenter that prints nothing, and tells the client when the session has begun."""

    def __init__(self, replies: _Replies) -> None:
        super().__init__(False, progress=False, closing=False)
        self._replies = replies

    def begin(self, session: Session, report: Report | None = None) -> None:
        super().begin(session, report)
        self._replies.send(jobs.Succeeded(result=session.id))


def main() -> None:
    """Read a job from standard input, do it, and exit as the command that does the same would."""
    drop_repository_variables(os.environ)
    replies = _Replies()
    request, lifeline = take_standard_input()
    try:
        code = _run(msgspec.convert(request, jobs.Job), lifeline, replies)
    except (RametError, OSError) as error:
        failure = jobs.Failed.from_error(error)
        replies.send(failure)
        code = failure.exit
    gc.freeze()  # or Python would search all that is loaded for garbage before it exits
    sys.exit(code)


def take_standard_input() -> tuple[Any, int]:
    """Return the line of JSON on standard input, and a descriptor for what follows it.

    Standard input itself is then empty, so that no program that is started later can read from the client.
    """
    # It is unbuffered, so that nothing after the line is taken.
    with open(0, "rb", buffering=0, closefd=False) as given:
        request = json.loads(given.readline())
    rest = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return request, rest


def _run(job: jobs.Job, lifeline: int, replies: _Replies) -> int:
    if isinstance(job, jobs.Operation):
        replies.send(jobs.Succeeded(result=_operate(job, replies)))
        return Exit.OK
    if isinstance(job, jobs.Resume):
        return resuming.resume_session(Path.cwd(), job, _Announcer(replies)).exit
    # An interactive session outlives the interface that started it.
    held_by = None if isinstance(job, jobs.StartInteractive) else lifeline
    return starting.start_session(Path.cwd(), job, _Announcer(replies), held_by).exit


def _operate(job: jobs.Operation, replies: _Replies) -> object:
    if isinstance(job, jobs.Undo):
        return applying.undo(repository_or_folder(Path.cwd()), job.only_of, replies.say)
    folder = SessionFolder(Path(job.folder))
    match job:
        case jobs.Decide():
            _, tasks = decisions.carry_out(repository_of(folder), folder, job.request)
            return [task.id for task in tasks]
        case jobs.RecordAnswer():
            questions.record(folder, job.request)
            return job.request.question
        case jobs.Drop():
            _, tasks = dropping.drop(folder, job.tasks, replies.say)
            return [task.id for task in tasks]
        case jobs.TakeBackTurns():
            return turns.take_back(folder, job.request)
        case jobs.SyncRevision():
            _, tasks = delivery.sync_revision(repository_or_folder(Path.cwd()), folder, job.revision)
            return [task.id for task in tasks]
        case jobs.Apply():
            _, applied = applying.sync_and_apply(repository_or_folder(Path.cwd()), folder, job.options, replies.say)
            return applied
        case jobs.Propose():
            return proposing.prepare(folder, job.options, replies.say)
        case jobs.Publish():
            return proposing.publish(folder, job.options, job.prepared, replies.say)
        case _:
            assert_never(job)
