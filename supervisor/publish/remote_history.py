"""The commits of a pull request and of its base, fetched so that a task can go on from them. Every call blocks."""

from collections.abc import Sequence
from functools import cache

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.publish.marks import Mark
from ramet.supervisor.publish.remote import GitHubRemote

_FORMAT = "%at%x00%ct%x00%(trailers:key=Ramet-Session,valueonly,separator=%x20)"


class RemoteHistory:
    """Remembers the tip of each base branch, so one of these serves one look at the remote."""

    def __init__(self, repo: Repository, session: Session, remote: GitHubRemote) -> None:
        self._repo = repo
        self._session = session
        self._remote = remote
        self.tip_of_base = cache(remote.fetch_base_tip)

    def tip_of_branch(self, branch: str) -> str | None:
        return self._remote.fetch_tip(branch)

    def fork_point(self, head: str, base: str) -> str | None:
        """Return the latest commit of the base that `head` holds. A shallow clone gets its whole history for that."""
        found = self._merge_base(head, base)
        if found is None and self._repo.git("rev-parse", "--is-shallow-repository").text == "true":
            options = ["--quiet", "--unshallow", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
            self._repo.git("fetch", *options, "--refmap=", "--", self._remote.route.target_remote, base)
            found = self._merge_base(head, base)
        return found

    def _merge_base(self, head: str, base: str) -> str | None:
        return self._repo.git("merge-base", head, base, check=False).text or None

    def last_own_commit(self, marks: Sequence[Mark], head: str, base: str) -> str | None:
        """Return the latest commit of the branch that holds nothing but a command's output, if that is known."""
        for mark in reversed(marks):
            if mark.commit and self._repo.resolve(mark.commit) and self._repo.is_ancestor(mark.commit, head):
                return mark.commit
        if any(mark.commit for mark in marks):
            return None  # someone has rewritten those commits
        # The first release left no marks. A commit that was amended or rebased has two different dates.
        rows = self._repo.git("rev-list", "--no-commit-header", f"--format={_FORMAT}", head, f"^{base}", "--").text
        commits = [row.split("\0") for row in rows.splitlines()]
        is_untouched = all(session and written == committed for written, committed, session in commits)
        return head if is_untouched else None

    def keep(self, planned: e.TendingPlanned) -> None:
        """Put the fetched commits under refs, so that the user's `git gc` leaves them and a checkpoint holds them."""
        self._repo.set_refs({self._session.delivery_ref(commit): commit for commit in (planned.head, planned.base)})
