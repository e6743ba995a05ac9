"""The user's remote, and GitHub through `gh`. Calls block."""

import json
import os
import re
import shutil
import subprocess

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import encodable, listing, tail

_GH_SECONDS = 120
_QUIET = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "GH_FORCE_TTY": "",
}
_MOST_OPEN = 10_000


class Remote:
    def __init__(self, repo: Repository, checkout: str | None, name: str | None = None) -> None:
        """`checkout` is the branch on which the session began, if it began on one."""
        known = repo.git("remote").text.split()
        liked = (repo.config.get("remote.pushdefault"), repo.config.get(f"branch.{checkout}.remote"), "origin")
        self.name = name or next((one for one in (*liked, *known) if one in known), "")
        if self.name not in known:
            fix = f"It has: {listing(known)}." if known else "Add one: git remote add origin URL"
            raise BadInput(f"This repository has no remote {f'called {name}' if name else 'to push to'}. {fix}")
        self._repo = repo
        self._checkout = checkout

    @property
    def target(self) -> str | None:
        """The branch to merge into. None leaves it to `gh`, which takes the default branch."""
        pushed = os.environ.get("GITHUB_REF", "").partition("refs/heads/")[2]
        return self._checkout or os.environ.get("GITHUB_HEAD_REF") or pushed or None

    def tip(self, branch: str) -> str | None:
        return self._repo.git("ls-remote", "--heads", self.name, f"refs/heads/{branch}").text.partition("\t")[0] or None

    def push(self, commit: str, branch: str) -> None:
        """Never by force."""
        git = self._repo.git
        # Hooks are off, so the one that uploads large files does not run.
        if not git("grep", "-q", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", check=False).code:
            git("lfs", "push", self.name, commit)
        git("push", "--quiet", "--no-follow-tags", self.name, f"{commit}:refs/heads/{branch}")

    def open_requests(self, branch: str | None = None) -> dict[str, str]:
        """The addresses of open pull requests by their branch. One from a fork is nobody's here, whatever its name."""
        narrowed = ["--head", branch] if branch else []
        fields = "headRefName,url,isCrossRepository"
        answer = self._gh("pr", "list", *narrowed, "--state", "open", "--limit", str(_MOST_OPEN), "--json", fields)
        try:
            return {
                row["headRefName"]: row["url"] for row in json.loads(answer or "[]") if not row.get("isCrossRepository")
            }
        except (ValueError, TypeError, KeyError, AttributeError):
            raise RametError(
                f"`gh pr list` printed something other than the JSON asked for: {tail(answer, 2)}"
            ) from None

    def open_request(
        self, branch: str, title: str, body: str, *, target: str | None = None, draft: bool = False
    ) -> str:
        into = ["--base", name] if (name := target or self.target) else []
        options = ["--head", branch, *into, "--title", encodable(title), "--body-file", "-", *["--draft"] * draft]
        return tail(self._gh("pr", "create", *options, stdin=body), 1)

    def _gh(self, *args: str, stdin: str = "") -> str:
        require_gh()
        try:
            done = subprocess.run(
                ["gh", *args],
                cwd=self._repo.root,
                env=os.environ | _QUIET,
                input=encodable(stdin).encode(),
                capture_output=True,
                timeout=_GH_SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise RametError(f"`gh {args[0]} {args[1]}` did not answer in {_GH_SECONDS} seconds. Try again.") from None
        if done.returncode:
            raise RametError(f"`gh {args[0]} {args[1]}` failed: {tail(done.stderr.decode(errors='replace'), 5)}")
        return done.stdout.decode(errors="replace").strip()


def target_of(repo: Repository, settings: Settings, checkout: str | None) -> str | None:
    """The branch that `--base` names, or else the one on which the session began."""
    asked = ("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", settings.base or "")
    named = (
        re.match(r"refs/(?:heads|remotes/[^/]+)/(.+)", repo.git(*asked, check=False).text) if settings.base else None
    )
    return named[1] if named else checkout


def require_gh() -> None:
    if not shutil.which("gh"):
        raise BadInput(
            "Pull requests need GitHub's `gh` on the PATH. Install it, then run `gh auth login` or set GH_TOKEN."
        )
