"""Pushing to the user's remote with git, and reaching its pull requests with `gh`. Every call blocks."""

import json
import os
import re
import shutil
import subprocess

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.environment import without_repository_variables
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import encodable, for_program, listing, tail

MAX_BODY_LENGTH = 60_000  # GitHub takes 65,536 characters
_GH_SECONDS = 120
# These keep `gh` from asking questions, and from decorating output that is parsed.
_PLAIN_OUTPUT = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "GH_FORCE_TTY": "",
}
_MAX_OPEN_PULL_REQUESTS = 10_000


class GitHubRemote:
    """One of the repository's remotes. Pushing works with any host, and pull requests need GitHub.

    `base` is the branch that pull requests should merge into, if one is known. Without a `name`, the remote is the one
    that the user would push to.
    """

    def __init__(self, repo: Repository, base: str | None, name: str | None = None) -> None:
        self.name = _choose_remote(repo, base, name)
        self._repo = repo
        self._base = base

    @property
    def base(self) -> str | None:
        """The branch to merge into. None leaves it to `gh`, which takes the default branch."""
        # GitHub Actions may check out a detached HEAD, and names the branch in these variables.
        pushed_branch = os.environ.get("GITHUB_REF", "").partition("refs/heads/")[2]
        return self._base or os.environ.get("GITHUB_HEAD_REF") or pushed_branch or None

    def has_branch(self, branch: str) -> bool:
        return bool(self._repo.git("ls-remote", "--heads", self.name, f"refs/heads/{branch}").text)

    def push(self, commit: str, branch: str) -> None:
        """Push `commit` to `branch`, and never by force."""
        git = self._repo.git
        # Hooks are off, so the one that uploads large files does not run.
        uses_lfs = git("grep", "-q", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", check=False).code == 0
        if uses_lfs:
            git("lfs", "push", self.name, commit)
        git("push", "--quiet", "--no-follow-tags", self.name, f"{commit}:refs/heads/{branch}")

    def list_pull_requests(self, branch: str | None = None) -> dict[str, str]:
        """Return the addresses of the open pull requests by their branch, or only of that of `branch`.

        A pull request from a fork is left out, because its branch is not ours, whatever its name.
        """
        options = ["--head", branch] if branch else []
        options += ["--state", "open", "--limit", str(_MAX_OPEN_PULL_REQUESTS)]
        answer = self._gh("pr", "list", *options, "--json", "headRefName,url,isCrossRepository")
        try:
            rows = json.loads(answer or "[]")
            return {row["headRefName"]: row["url"] for row in rows if not row.get("isCrossRepository")}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise RametError(
                f"`gh pr list` printed something other than the JSON asked for: {tail(answer, 2)}"
            ) from None

    def find_pull_request(self, branch: str) -> str | None:
        """Return the address of the branch's open pull request, or None if it has none."""
        return self.list_pull_requests(branch).get(branch)

    def create_pull_request(
        self, branch: str, title: str, body: str, *, base: str | None = None, draft: bool = False
    ) -> str:
        """Open a pull request for a branch that has been pushed, and return its address."""
        options = ["--head", branch]
        if base := base or self.base:
            options += ["--base", base]
        options += ["--title", for_program(title), "--body-file", "-"]
        if draft:
            options.append("--draft")
        return tail(self._gh("pr", "create", *options, stdin=body), 1)

    def _gh(self, *args: str, stdin: str = "") -> str:
        require_gh()
        command = f"gh {args[0]} {args[1]}"
        try:
            done = subprocess.run(
                ["gh", *args],
                cwd=self._repo.root,
                env=without_repository_variables(os.environ) | _PLAIN_OUTPUT,
                input=encodable(stdin).encode(),
                capture_output=True,
                timeout=_GH_SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise RametError(f"`{command}` did not answer in {_GH_SECONDS} seconds. Try again.") from None
        if done.returncode:
            raise RametError(f"`{command}` failed: {tail(done.stderr.decode(errors='replace'), 5)}")
        return done.stdout.decode(errors="replace").strip()


def _choose_remote(repo: Repository, branch: str | None, name: str | None) -> str:
    """Return `name` if the repository has that remote. Without a name, return the remote that suits `branch` best."""
    known = repo.git("remote").text.split()
    if name:
        candidates: list[str | None] = [name]
    else:
        configured = [repo.config.get("remote.pushdefault"), repo.config.get(f"branch.{branch}.remote")]
        candidates = [*configured, "origin", *known]
    for candidate in candidates:
        if candidate and candidate in known:
            return candidate
    which = f"called {name}" if name else "to push to"
    fix = f"It has: {listing(known)}." if known else "Add one: git remote add origin URL"
    raise BadInput(f"This repository has no remote {which}. {fix}")


def base_branch(repo: Repository, settings: Settings, checkout: str | None) -> str | None:
    """Return the branch that `--base` names, or else `checkout`, the one on which the session began."""
    if not settings.base:
        return checkout
    ref = repo.git("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", settings.base, check=False).text
    branch = re.match(r"refs/(?:heads|remotes/[^/]+)/(.+)", ref)
    return branch[1] if branch else checkout


def require_gh() -> None:
    """Raise unless `gh` is installed."""
    if not shutil.which("gh"):
        raise BadInput(
            "Pull requests need GitHub's `gh` on the PATH. Install it, then run `gh auth login` or set GH_TOKEN."
        )
