"""What GitHub knows of a pull request. All text in these records was written by others."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    """A pull request from one of our branches."""

    number: int
    url: str
    branch: str
    base: str  # the name of the branch that it merges into
    state: Literal["open", "closed", "merged"]
    head: str  # the id of its last commit
    title: str
    body: str
    draft: bool


@dataclass(frozen=True, kw_only=True)
class Remark:
    """A comment in the conversation, the summary of a review, or a comment on a line. A review's body may be empty."""

    id: str  # this is stable, and no remark of any kind shares it
    url: str
    author: str  # the login, or "ghost" for a deleted user
    body: str
    kind: Literal["comment", "review", "line"]
    path: str | None = None
    line: int | None = None
    hunk: str = ""
    thread: str | None = None  # the id of its review thread
    settled: bool = False  # its thread was resolved, its review was dismissed, or it was hidden
    approves: bool = False
    may_write: bool = False  # GitHub confirms that its author is a person with write access
    access_unknown: bool = False  # the token may not ask GitHub about its author
    own: bool = False  # it was written by the account or the app as which `gh` runs


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    """A check run or a commit status that failed, with a bounded account of why."""

    name: str
    url: str
    details: str
