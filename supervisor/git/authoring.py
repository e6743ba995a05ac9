"""Commits that are the user's own: in their name, and with their sign-off and signature if they ask for those.

Signing runs the user's own signing program, which may ask for a passphrase. So unlike all other git commands it keeps
the user's terminal and language, and it has no time limit.
"""

import os
import re
import subprocess
from collections.abc import Sequence

from msgspec import Struct

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.environment import without_repository_variables
from ramet.supervisor.git.repository import Identity, Repository

_TRAILER = re.compile(r"[A-Za-z0-9-]+: .*|[ \t]+\S.*|\(cherry picked from commit [0-9a-f]+\)")
_SIGNING_KEY = re.compile(r"gpg\..*|user\.signingkey")


class Authorship(Struct, frozen=True, kw_only=True):
    """Who wrote a commit and when, and its message."""

    message: str
    author: Identity | None = None  # by default the user
    date: str | None = None  # by default now


def authorship_of(repo: Repository, commits: Sequence[str]) -> dict[str, Authorship]:
    """Return the author, the date and the message of each commit."""
    if not commits:
        return {}
    listed = "".join(f"{commit}\n" for commit in commits).encode()
    form = ("--no-commit-header", "--encoding=UTF-8", "--date=raw", "--format=%H%n%an%n%ae%n%ad%n%B%x00")
    found = {}
    for entry in repo.git("rev-list", "--no-walk", *form, "--stdin", stdin=listed).fields:
        commit, name, email, date, message = entry.removeprefix("\n").split("\n", 4)
        found[commit] = Authorship(message=message, author=Identity(name, email), date=date)
    return found


def with_trailer(message: str, trailer: str) -> str:
    """Return the message with this trailer, unless it has it already."""
    text = message.rstrip()
    above, _, last_paragraph = text.rpartition("\n\n")
    lines = last_paragraph.splitlines()
    if not above or lines[0][:1].isspace() or not all(_TRAILER.fullmatch(line) for line in lines):
        return f"{text}\n\n{trailer}\n"
    if trailer in lines:
        return message
    return f"{text}\n{trailer}\n"


class Committer:
    """Writes commits in the user's name. No ref moves, so a failure changes nothing."""

    def __init__(self, repo: Repository, *, signoff: bool, sign: bool) -> None:
        self._repo = repo
        self._signoff = signoff
        self._sign = sign
        self._identity = _configured_committer(repo) or self._stand_in()

    @property
    def adds_anything(self) -> bool:
        """Whether its commits differ from those of the session by more than their history."""
        return self._signoff or self._sign

    @property
    def settings(self) -> list[object]:
        """All of the user's settings that bear on its commits."""
        signing = sorted(item for item in self._repo.config.items() if self._sign and _SIGNING_KEY.fullmatch(item[0]))
        return [self._identity.name, self._identity.email, self._signoff, self._sign, signing]

    def commit(self, tree: str, parents: Sequence[str], authorship: Authorship, *, is_users: bool = False) -> str:
        """Create a commit, and return its id. One that `is_users` keeps its message to the letter."""
        message = authorship.message.rstrip("\n") + "\n"
        if self._signoff and not is_users:
            message = with_trailer(message, f"Signed-off-by: {self._identity.name} <{self._identity.email}>")
        author = authorship.author or self._repo.identity
        env = {
            "GIT_AUTHOR_NAME": author.name,
            "GIT_AUTHOR_EMAIL": author.email,
            "GIT_COMMITTER_NAME": self._identity.name,
            "GIT_COMMITTER_EMAIL": self._identity.email,
        }
        if authorship.date:
            env["GIT_AUTHOR_DATE"] = f"@{authorship.date}"
        arguments = [*(word for parent in parents for word in ("-p", parent)), tree]
        text = os.fsencode(message.replace("\0", ""))
        if self._sign:
            return self._commit_signed(arguments, text, env)
        return self._repo.git("commit-tree", "--no-gpg-sign", *arguments, stdin=text, env=env).text

    def _commit_signed(self, arguments: list[str], message: bytes, env: dict[str, str]) -> str:
        done = subprocess.run(
            ["git", "-c", "i18n.commitEncoding=UTF-8", "commit-tree", "--gpg-sign", *arguments],
            cwd=self._repo.root,
            env=without_repository_variables(os.environ) | _terminal_for_gpg() | env,
            input=message,
            capture_output=True,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise RametError(
                f"Nothing was changed: git could not sign a commit.\n{said}\n"
                "See that `git commit -S` works here: look at gpg.format and user.signingkey, and unlock the key. "
                "To deliver without signatures, pass --no-sign."
            )
        return done.stdout.decode().strip()

    def _stand_in(self) -> Identity:
        if self.adds_anything:
            raise RametError(
                "Nothing was changed: git does not know who you are, so nothing can be signed or signed off in your "
                "name. Set user.name and user.email with `git config`."
            )
        return self._repo.identity


def _configured_committer(repo: Repository) -> Identity | None:
    ident = repo.git("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", check=False).text
    found = re.match(r"(.+) <(.*)>", ident)
    return Identity(found[1], found[2]) if found else None


def _terminal_for_gpg() -> dict[str, str]:
    """Return the variable that tells GnuPG where to ask for a passphrase, unless the user has set it."""
    if "GPG_TTY" in os.environ or not os.isatty(0):
        return {}
    return {"GPG_TTY": os.ttyname(0)}
