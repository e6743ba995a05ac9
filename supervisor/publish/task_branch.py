"""A task's branch on the remote, and the pull request for it. Every call blocks."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.errors import Cause, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.publish import branches
from ramet.supervisor.publish.marks import Mark, job_of, mark_in, task_version, with_mark
from ramet.supervisor.publish.refusals import PushRefused
from ramet.supervisor.publish.remote import GitHubRemote, base_branch
from ramet.supervisor.publish.replies import Outcome, attempt_key, reply
from ramet.supervisor.publish.task_commit import shaped_work, unshaped_work
from ramet.supervisor.publish.tended_commit import join, tended_commit
from ramet.supervisor.text import listing, one_line


class Push(NamedTuple):
    """What is to be pushed for an attempt."""

    own: str  # the commit that has just the attempt's files
    joined: str | None = None  # its merge with what others have pushed, if they have
    has_arrived: bool = False  # the branch holds it already


class TaskBranches:
    """Does the steps of `--pr-each` that reach the remote."""

    def __init__(self, repo: Repository, session: Session, on_wait: Callable[[str], None]) -> None:
        self._repo = repo
        self._session = session
        self._on_wait = on_wait

    @cached_property
    def remote(self) -> GitHubRemote:
        base = base_branch(self._repo, self._session.settings, self._session.start.checkout)
        return GitHubRemote(self._repo, base, on_wait=self._on_wait)

    def choose(self, task: Task) -> tuple[str, str | None]:
        """Return a free branch and None, or a branch whose pull request was opened meanwhile and that one's address.

        A branch that a closed pull request left is passed over, since it may hold someone's commits.
        """
        first_name = branches.first_choice(self._session, task)
        name = first_name
        number = 1
        while self.remote.has_branch(name):
            if url := self.remote.find_pull_request(name):
                return name, url
            number += 1
            name = f"{first_name}.{number}"
        return name, None

    def prepare(self, attempt: Attempt, branch: str) -> Push | Refusal:
        """Return what must be pushed so that the branch has the attempt's work, and loses nothing of its own."""
        receiver = self.remote.fetch_tip(branch) if attempt.task.pushed or attempt.tending else None
        if not attempt.tending:
            own = shaped_work(self._repo, self._session, attempt, receiver).commit
        elif receiver is None or not self.remote.find_pull_request(branch):
            state = State.SKIPPED if attempt.owes_a_reply else State.FAILED
            return Refusal(state, f"its pull request has been merged or closed meanwhile: {attempt.tending.url}")
        elif not self._repo.is_ancestor(attempt.tending.head, receiver):
            return _for_moved_branch(attempt, "someone has rewritten its branch meanwhile")
        else:
            own = tended_commit(self._repo, self._session, attempt, receiver)

        if receiver is not None and self._repo.is_ancestor(own, receiver):
            return Push(own, has_arrived=True)
        if receiver is None or self._repo.is_ancestor(receiver, own):
            return Push(own)
        joined = join(self._repo, self._session, attempt, own, receiver, branch)
        if joined.commit is None:
            files = one_line(listing(joined.conflicts), 500)
            return _for_moved_branch(attempt, f"it conflicts with what someone else has pushed to its branch: {files}")
        return Push(own, joined.commit)

    def push(self, commit: str, branch: str) -> bool:
        """Push the commit. Return False if someone else has just pushed to the branch."""
        try:
            self.remote.push(commit, branch)
        except PushRefused as refusal:
            if refusal.moved:
                return False
            advice = refusal.advice([Shape.of(self._session.settings)], "Run `ramet resume` with")
            raise RametError("\n".join([str(refusal), *advice])) from None
        return True

    def open(self, attempt: Attempt, branch: str, own: str) -> str:
        """Return the address of the pushed branch's pull request. One may be open from before a crash."""
        if url := self.remote.find_pull_request(branch):
            return url
        contents = unshaped_work(self._repo, self._session, attempt)
        title, body = self._title_and_body(attempt, contents, own)
        if attempt.task.spec.until:
            return self.remote.create_draft_if_possible(branch, title, body)
        return self.remote.create_pull_request(branch, title, body)

    def answer(self, attempt: Attempt, outcome: Outcome, own: str | None) -> None:
        """Tell the reviewers what came of tending their pull request, unless that was done before a crash."""
        assert attempt.tending
        key = attempt_key(self._session, attempt, outcome)
        marks = [mark_in(remark.body) for remark in self.remote.remarks_at(attempt.tending.url) if remark.own]
        if not any(mark and mark.attempt == key for mark in marks):
            self.remote.comment(attempt.tending.url, reply(self._session, attempt, outcome, own))

    def report_round(self, attempt: Attempt, branch: str, verdict: e.RoundJudged) -> None:
        url = self.remote.find_pull_request(branch)
        if url is None:
            return  # someone has merged or closed it
        # Of a pull request that an earlier session opened, this one knows too little to describe it.
        if not attempt.task.attempts[0].tending:
            contents = unshaped_work(self._repo, self._session, attempt)
            own = attempt.push.commit or attempt.tip if attempt.push else None
            self.remote.rewrite_pull_request(url, *self._title_and_body(attempt, contents, own, verdict))
        if verdict.passed:
            self.remote.mark_ready(url)

    def _title_and_body(
        self, attempt: Attempt, contents: Contents, own: str | None, verdict: e.RoundJudged | None = None
    ) -> tuple[str, str]:
        # Every session imports this module, and most of them need not wait for a parser of Markdown.
        from ramet.supervisor.publish.description import title_and_body

        task = attempt.task
        title, body = title_and_body(self._repo, self._session, contents, alone=attempt, verdict=verdict)
        mark = Mark(job=job_of(self._session), version=task_version(task), commit=own if task.spec.command else None)
        return title, with_mark(body, mark)


def _for_moved_branch(attempt: Attempt, summary: str) -> Refusal:
    """Refuse work that does not fit the branch any more. An agent can do it again there, but a command cannot."""
    again = None if attempt.task.spec.command else Again.MERGE
    return Refusal(State.CONFLICT, summary, again=again, cause=Cause.CONFLICT)
