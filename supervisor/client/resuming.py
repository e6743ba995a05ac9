"""Resuming a stored session, as it was or with the tasks of its file as they are now."""

from functools import partial
from pathlib import Path

from ramet.supervisor.checkpoint.restoring import restore
from ramet.supervisor.client import jobs
from ramet.supervisor.client.checkouts import open_checkout
from ramet.supervisor.client.lookup import locate, repository_of
from ramet.supervisor.client.starting import read_batch
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.session import revising, supervisor
from ramet.supervisor.session.resuming import resumption
from ramet.supervisor.views.presenter import Presenter


def resume_session(inside: Path, job: jobs.Resume, presenter: Presenter) -> Session:
    """Run a stored session in this process until it stops again."""
    instructions = partial(resumption, retry=job.retry, interactive=job.interactive)
    if job.checkpoint is None:
        folder = locate(inside, job.session)
        repo = repository_of(folder)
        return supervisor.reopen(repo, folder, partial(instructions, repo, flags=job.flags), presenter)
    flags = dict(job.flags)
    if flags.get("checkpoint") is None:
        flags["checkpoint"] = job.checkpoint
    repo = open_checkout(inside)
    folder = restore(repo, Path(job.checkpoint))
    return supervisor.reopen(repo, folder, partial(instructions, repo, flags=flags, moved_to=repo), presenter)


def continue_batch(inside: Path, job: jobs.StartBatch, session: str, presenter: Presenter, *, retry: bool) -> Session:
    """Run a stored session in this process with the tasks of its file as they are now, until it stops again."""
    folder = locate(inside, session)
    if folder.is_live():
        raise BadInput(
            f"Session {folder.id} is running, and takes up its file only once it has stopped. Wait for it, or stop it "
            "with Ctrl-C, which saves all work. Meanwhile `ramet spawn` adds a task, and `ramet cancel` ends one."
        )
    repo = repository_of(folder)
    request = request_to_continue(repo, job, retry=retry)

    def decide(state: Session) -> supervisor.Instructions:
        return revising.instruct(repo, state, request, revising.propose(repo, state, request))

    return supervisor.reopen(repo, folder, decide, presenter)


def request_to_continue(repo: Repository, job: jobs.StartBatch, *, retry: bool) -> revising.Request:
    """Read the task file with which a stored session is to go on."""
    contents, settings = read_batch(repo, job)
    return revising.Request(
        file=contents, settings=settings, flags=job.flags, skills=job.skills, only=job.only, retry=retry
    )
