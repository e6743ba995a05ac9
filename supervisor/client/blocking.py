"""The client for scripts. It holds no state: it reads the session's log, and writes to its control socket.

It never runs a supervisor in the caller's process, so the caller's signals, limits and streams stay as they are.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ramet.supervisor.client import decisions
from ramet.supervisor.client.attaching import ImagePaths, attach
from ramet.supervisor.client.lookup import locate, repository_of
from ramet.supervisor.client.results import (
    Event,
    PullRequest,
    Summary,
    TaskStatus,
    log_event,
    session_summary,
    task_status,
)
from ramet.supervisor.client.waiting import wait_for_stop, wait_for_tasks
from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import call
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log.follow import POLL_SECONDS, Follower
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.applied import Applied, ApplyOptions, Undone

if TYPE_CHECKING:
    from ramet.supervisor.client.processes import SupervisorProcess


class BlockingClient:
    """A client of one session. Get one from `start` or `attach`. Its methods may be called from several threads."""

    def __init__(
        self, folder: SessionFolder, supervisor: "SupervisorProcess | None" = None, *, typed_in: str | None = None
    ) -> None:
        self._typed_in = typed_in  # the current folder of a user who gives tasks by hand
        self._folder = folder
        self._supervisor = supervisor  # only if this client started the session

    @classmethod
    def start(cls, repository: str | os.PathLike[str] = ".", /, **settings: object) -> Self:
        """Start a session with no tasks, in a process of its own. It stays open until `finish` or `stop`."""
        from ramet.supervisor.client import jobs, processes

        if not os.path.isdir(repository):
            raise BadInput(f"{os.fspath(repository)} is not a folder. Check the path.")
        supervisor = processes.start_supervisor(jobs.StartEmpty(flags=settings), Path(repository).absolute())
        return cls(supervisor.folder, supervisor)

    @classmethod
    def attach(cls, session: str | None = None, repository: str | os.PathLike[str] = ".") -> Self:
        """Connect to a session that is running or has ended. The default is the repository's latest."""
        return cls(locate(Path(repository).absolute(), session))

    @property
    def id(self) -> str:
        """The session's id."""
        return self._folder.id

    def spawn(
        self,
        prompt: str | None = None,
        *,
        command: str | None = None,
        id: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        effort: str | None = None,
        role: str | None = None,
        needs: Sequence[str] = (),
        race: int | Sequence[str] | None = None,
        check: str | None = None,
        review: bool | None = None,
        timeout: float | str | None = None,
        on_tip: bool = False,
        read_only: bool = False,
        output_schema: dict[str, Any] | None = None,
        must_change: bool | None = None,
        paths: Sequence[str] | None = None,
        artifacts: Sequence[str] | None = None,
        commit_message: str | None = None,
        until: str | None = None,
        max_rounds: int | None = None,
        images: ImagePaths = (),
    ) -> str:
        """Add a task, and return its id. With `on_tip` it starts from all that is merged, and not from the base."""
        table = {
            "prompt": prompt,
            "command": command,
            "id": id,
            "agent": agent,
            "model": model,
            "effort": effort,
            "role": role,
            "needs": needs,
            "race": race,
            "check": check,
            "review": review,
            "timeout": timeout,
            "must_change": must_change,
            "paths": paths,
            "artifacts": artifacts,
            "commit_message": commit_message,
            "until": until,
            "max_rounds": max_rounds,
            "read_only": read_only,
            "output_schema": output_schema,
        }
        given = {key: value for key, value in table.items() if value is not None}
        request = protocol.Spawn(given, on_tip, images=attach(self._folder, images), typed_in=self._typed_in)
        return str(call(self._folder, request))

    def send(self, id: str, text: str, *, interrupt: bool = False, images: ImagePaths = ()) -> None:
        """Send an agent a message. With `interrupt`, its current command or reply is stopped so that it reads it."""
        if not text.strip():
            raise BadInput("The message is empty. Give some text.")
        call(self._folder, protocol.Send(id, text, interrupt, attach(self._folder, images)))

    def answer(self, id: str, text: str, *, attempt: int | None = None) -> None:
        """Answer a task's open question. A session that has stopped acts on the answer when it is resumed."""
        from ramet.supervisor.client import questions

        questions.give_answer(self._folder, id, text, attempt, if_stopped=questions.record_in_subprocess)

    def cancel(self, *ids: str, everything: bool = False) -> list[str]:
        """Kill tasks, and return the ids of those that it was not too late for, and of their descendants."""
        if not ids and not everything:
            return []
        return decisions.cancel(self._folder, None if everything else ids, decisions.carry_out_in_subprocess)

    def merge(self, *ids: str, attempt: int | None = None) -> list[TaskStatus]:
        """Send held work through the queue, and wait for the outcome. Without ids, this sends all that is held."""
        return self._decide(protocol.Merge(ids or None, attempt))

    def discard(self, *ids: str) -> list[TaskStatus]:
        """Give up work that is held or did not land."""
        return self._decide(protocol.Discard(ids))

    def drop(self, *ids: str) -> list[TaskStatus]:
        """Take landed work out of the result, through the check. If other work depends on it, this raises."""
        from ramet.supervisor.client.dropping import drop_in_subprocess

        if not ids:
            return []
        session, tasks = drop_in_subprocess(self._folder, ids)
        live = self._folder.is_live()
        return [task_status(session, task, live=live) for task in tasks]

    def wait(self, *ids: str, timeout: float | None = None) -> list[TaskStatus]:
        """Wait until these tasks, or all, have ended or need the user, or the time is up. Return how they stand."""
        session, tasks, live = wait_for_tasks(self._folder, ids or None, timeout)
        return [task_status(session, task, live=live) for task in tasks]

    def tasks(self) -> list[TaskStatus]:
        """Return how every task stands now."""
        return self.wait(timeout=0)

    def diff(self, id: str | None = None) -> str:
        """Return a task's edits so far, or all that has been merged."""
        from ramet.supervisor.views import diff

        repo = repository_of(self._folder)
        old, new = diff.commits_to_compare(repo, self._folder, id, None)
        return diff.patch(repo, old, new, stat=False).decode(errors="replace")

    def apply(
        self,
        *ids: str,
        history: str | None = None,
        signoff: bool | None = None,
        sign: bool | None = None,
        uncommitted: bool = False,
    ) -> Applied:
        """Bring these tasks' work, or the whole result, into the checkout in which the session runs."""
        from ramet.supervisor.client.applying import apply_in_subprocess

        options = ApplyOptions(tasks=ids, history=history, signoff=signoff, sign=sign, uncommitted=uncommitted)
        _, applied = apply_in_subprocess(repository_of(self._folder), self._folder, options)
        return applied

    def undo_apply(self) -> Undone:
        """Take back the last apply in that checkout, which must have been of this session."""
        from ramet.supervisor.client.applying import undo_in_subprocess

        return undo_in_subprocess(repository_of(self._folder), self.id)

    def pr(
        self,
        *ids: str,
        split: str | None = None,
        title: str | None = None,
        body: str | None = None,
        labels: Sequence[str] = (),
        reviewers: Sequence[str] = (),
        base: str | None = None,
        remote: str | None = None,
        history: str | None = None,
        signoff: bool | None = None,
        sign: bool | None = None,
        draft: bool = False,
        dry_run: bool = False,
        push_only: bool = False,
        allow_flagged: bool = False,
    ) -> list[PullRequest]:
        """Push these tasks, or the whole result, and return the pull requests. It asks nothing."""
        from ramet.supervisor.client import proposing
        from ramet.supervisor.publish.proposals import PullRequestOptions

        if isinstance(labels, str) or isinstance(reviewers, str):
            raise BadInput('`labels` and `reviewers` are lists, as in labels=["bug"].')
        options = PullRequestOptions(
            names=ids,
            split=split,
            title=title,
            body=body,
            labels=tuple(labels),
            reviewers=tuple(reviewers),
            base=base,
            remote=remote,
            history=history,
            signoff=signoff,
            sign=sign,
            draft=draft,
            dry_run=dry_run,
            push_only=push_only,
            flagged=allow_flagged,
        )
        prepared = proposing.prepare_in_subprocess(self._folder, options)
        published = proposing.publish_in_subprocess(self._folder, options, prepared)
        return [PullRequest(**vars(proposal)) for proposal in published.pull_requests]

    def events(self) -> Iterator[Event]:
        """Yield every record from the first, as it is written, until the session stops."""
        for batch in self._batches():
            yield from batch
            time.sleep(0 if batch else POLL_SECONDS)

    def finish(self) -> Summary:
        """Say that no more tasks will come, and wait for the session to stop."""
        if self._supervisor:
            self._supervisor.expect_no_more_tasks()
        session = wait_for_stop(self._folder)
        self.stop()
        if not session.stop:
            raise RametError(f"The supervisor of session {self.id} died. `ramet resume` continues it.")
        return session_summary(session)

    def stop(self) -> None:
        """End a session that this client started. Unfinished work is saved, for `ramet resume`."""
        if self._supervisor:
            self._supervisor.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._supervisor and kind is None:
                self.finish()
        finally:
            self.stop()

    def _decide(self, request: protocol.Decision) -> list[TaskStatus]:
        session, tasks = decisions.carry_out_in_subprocess(repository_of(self._folder), self._folder, request)
        live = self._folder.is_live()
        return [task_status(session, task, live=live) for task in tasks]

    def _batches(self) -> Iterator[list[Event]]:
        """Yield the events that are new at each look, which may be none, until the session has stopped."""
        follower = Follower(self._folder)
        while True:
            yield [log_event(follower.require_session(), entry, task) for entry, task in follower.poll()]
            if not follower.live:
                return
