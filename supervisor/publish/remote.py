"""Pushing to the user's remote with git, and reaching its pull requests with `gh`. Every call blocks."""

import json
import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish.failed_checks import failed_checks
from ramet.supervisor.publish.gh_program import Gh
from ramet.supervisor.publish.gh_program import require_gh as require_gh
from ramet.supervisor.publish.github_api import GitHubApi
from ramet.supervisor.publish.github_records import FailedCheck, PullRequest, Remark
from ramet.supervisor.publish.pull_history import pull_request_in, rows_under
from ramet.supervisor.publish.refusals import refusal_in
from ramet.supervisor.publish.remarks import RemarkReader
from ramet.supervisor.publish.route import choose_route
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import encodable, for_program, tail

_MAX_OPEN_PULL_REQUESTS = 10_000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class GitHubRemote:
    """One of the repository's remotes. Pushing works with any host, and pull requests need GitHub.

    `base` is the branch that pull requests should merge into, if one is known. Without a `name`, the remote is the one
    that the user would push to. `on_wait` is given a sentence for the user before each wait for a rate limit, in the
    thread that waits.
    """

    def __init__(
        self,
        repo: Repository,
        base: str | None,
        name: str | None = None,
        *,
        on_wait: Callable[[str], object] | None = None,
    ) -> None:
        self.route = choose_route(repo, base, name)
        self.name = self.route.remote
        self._repo = repo
        self._base = base
        target = self.route.target
        self._gh = Gh(repo.root, target.host if target else None, on_wait)
        self._api = GitHubApi(self._gh, target)
        self._remarks = RemarkReader(self._api)

    @property
    def base(self) -> str | None:
        """The branch to merge into. None leaves it to `gh`, which takes the default branch."""
        # GitHub Actions may check out a detached HEAD, and names the branch in these variables.
        pushed_branch = os.environ.get("GITHUB_REF", "").partition("refs/heads/")[2]
        return self._base or os.environ.get("GITHUB_HEAD_REF") or pushed_branch or None

    @cached_property
    def _pushed_repository(self) -> str:
        """The name by which git reads the repository that it pushes to. A remote may fetch from another."""
        fetched = self._repo.git("remote", "get-url", "--", self.name).text
        pushed = self._repo.git("remote", "get-url", "--push", "--", self.name).text
        return self.name if pushed == fetched else pushed

    def has_branch(self, branch: str) -> bool:
        return self._tip(self._pushed_repository, branch) is not None

    def fetch_tip(self, branch: str) -> str | None:
        """Return the commit at which the remote's branch stands, if it exists. It is fetched, and no ref moves."""
        return self._fetch(self._pushed_repository, branch)

    def fetch_base_tip(self, branch: str) -> str | None:
        """Do as `fetch_tip` does for a branch of the repository that gets the pull requests."""
        return self._fetch(self.route.target_remote, branch)

    def _fetch(self, repository: str, branch: str) -> str | None:
        tip = self._tip(repository, branch)
        if tip and not self._repo.resolve(tip):
            options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
            self._repo.git("fetch", *options, "--", repository, f"refs/heads/{branch}")
        return tip

    def _tip(self, repository: str, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        # Git also lists a longer name that ends in this one.
        rows = self._repo.git("ls-remote", "--heads", "--", repository, ref).text.split("\n")
        pairs = (row.split("\t") for row in rows if row)
        return next((commit for commit, name in pairs if name == ref), None)

    def push(self, commit: str, branch: str) -> None:
        """Push `commit` to `branch`, and never by force. Raise `PushRefused` if the remote gives a reason not to."""
        git = self._repo.git
        # Hooks are off, so the one that uploads large files does not run.
        uses_lfs = git("grep", "-q", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", check=False).code == 0
        if uses_lfs:
            git("lfs", "push", self.name, commit)
        pushed = git("push", "--quiet", "--no-follow-tags", self.name, f"{commit}:refs/heads/{branch}", check=False)
        if pushed.code:
            raise refusal_in(pushed.errors, self.name, branch) or pushed.error(f"git push failed: {pushed.errors}")

    def list_pull_requests(self, branch: str | None = None) -> dict[str, str]:
        """Return the addresses of the open pull requests by their branch, or only of that of `branch`.

        One from another repository than we push to is left out, because its branch is not ours, whatever its name.
        """
        # Here `--head` takes no owner.
        options = ["--head", branch] if branch else []
        options += ["--state", "open", "--limit", str(_MAX_OPEN_PULL_REQUESTS)]
        options += ["--json", "headRefName,url,isCrossRepository,headRepositoryOwner"]
        answer = self._gh.read(self._pr("list", *options))
        try:
            return {row["headRefName"]: row["url"] for row in json.loads(answer or "[]") if self._is_ours(row)}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise RametError(
                f"`gh pr list` printed something other than the JSON asked for: {tail(answer, 2)}"
            ) from None

    def _is_ours(self, row: dict[str, Any]) -> bool:
        owner = self.route.fork_owner
        if owner is None:
            return not row.get("isCrossRepository")
        login = (row.get("headRepositoryOwner") or {}).get("login", "")
        return bool(login.lower() == owner.lower())

    def find_pull_request(self, branch: str) -> str | None:
        """Return the address of the branch's open pull request, or None if it has none."""
        return self.list_pull_requests(branch).get(branch)

    def pull_requests_under(self, prefix: str) -> list[PullRequest]:
        """Return our pull requests, in every state, whose branches lie or lay beneath `prefix`. The newest is first."""
        source = self._api.full_name
        if self.route.source and self.route.fork_owner:
            source = f"{self.route.source.owner}/{self.route.source.name}"
        return [pull_request_in(row) for row in rows_under(self._api, source, prefix) if self._is_ours(row)]

    def remarks(self, pull: PullRequest) -> list[Remark]:
        """Return the comments and the reviews of a pull request, oldest first, without those that are pending."""
        return self._remarks.read(pull.number)

    def remarks_at(self, pull_url: str) -> list[Remark]:
        """Do as `remarks` does for the pull request at this address."""
        return self._remarks.read(int(pull_url.rpartition("/")[2]))

    def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        """Return the checks whose latest run on the pull request's last commit failed."""
        return failed_checks(self._api, pull.head)

    def comment(self, pull_url: str, body: str) -> None:
        """Add a comment to the conversation of a pull request."""
        # `gh` rewrites these characters in what it reads, and then the comment would not be recognised.
        body = _CONTROL_CHARACTERS.sub("", encodable(body))

        def if_written() -> str | None:
            remarks = self.remarks_at(pull_url)
            own = [remark for remark in remarks if remark.own and remark.kind == "comment"]
            if own and own[-1].body.split() == body.split():
                return own[-1].url
            return None

        self._gh.write(self._pr("comment", pull_url, "--body-file", "-"), body, if_done=if_written)

    def create_pull_request(
        self,
        branch: str,
        title: str,
        body: str,
        *,
        base: str | None = None,
        draft: bool = False,
        labels: Sequence[str] = (),
        reviewers: Sequence[str] = (),
    ) -> str:
        """Open a pull request for a branch that has been pushed, and return its address."""
        owner = self.route.fork_owner
        options = ["--head", f"{owner}:{branch}" if owner else branch]
        if base := base or self.base:
            options += ["--base", base]
        options += ["--title", for_program(title), "--body-file", "-"]
        options += [*_each("--label", labels), *_each("--reviewer", reviewers)]
        if draft:
            options.append("--draft")

        def if_opened() -> str | None:
            url = self.find_pull_request(branch)
            if url:
                # `gh` adds these with further requests, which may be the ones that failed.
                self.add_to_pull_request(url, labels=labels, reviewers=reviewers)
            return url

        return tail(self._gh.write(self._pr("create", *options), body, if_done=if_opened), 1)

    def create_draft_if_possible(self, branch: str, title: str, body: str) -> str:
        """Open a draft, or an ordinary pull request in a repository that has no drafts. Return its address."""
        try:
            return self.create_pull_request(branch, title, body, draft=True)
        except RametError as error:
            if "draft pull requests are not supported" not in str(error).lower():
                raise
        return self.create_pull_request(branch, title, body)

    def rewrite_pull_request(self, url: str, title: str, body: str) -> None:
        self._gh.write(self._pr("edit", url, "--title", for_program(title), "--body-file", "-"), body)

    def mark_ready(self, url: str) -> None:
        """Make an open pull request ready for review. It is no error if it is that already."""
        self._gh.write(self._pr("ready", url))

    def add_to_pull_request(self, url: str, *, labels: Sequence[str], reviewers: Sequence[str]) -> None:
        """Give an open pull request these labels and reviewers too."""
        if options := [*_each("--add-label", labels), *_each("--add-reviewer", reviewers)]:
            self._gh.write(self._pr("edit", url, *options))

    def _pr(self, *args: str) -> list[str]:
        """Return the arguments of `gh` for a command of `gh pr` in the repository that gets the pull requests."""
        repository = ["--repo", str(self.route.target)] if self.route.target else []
        return ["pr", *args, *repository]


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, for_program(value))]


def base_branch(repo: Repository, settings: Settings, checkout: str | None) -> str | None:
    """Return the branch that `--base` names, or else `checkout`, the one on which the session began."""
    if not settings.base:
        return checkout
    ref = repo.git("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", settings.base, check=False).text
    branch = re.match(r"refs/(?:heads|remotes/[^/]+)/(.+)", ref)
    return branch[1] if branch else checkout
