"""What `ramet pr` passes from step to step: it prepares proposals, shows them, and then pushes and opens them.

All of it is plain data, since the interface prepares and sends in processes of their own.
"""

from dataclasses import dataclass

SPLITS = ("tasks", "owners")


@dataclass(frozen=True, kw_only=True)
class PullRequestOptions:
    """The options of `ramet pr`. Where `history`, `signoff` or `sign` is None, the session's setting holds."""

    names: tuple[str, ...] = ()  # the tasks to deliver, or none for the whole result
    split: str | None = None  # one of SPLITS, for several pull requests
    remote: str | None = None
    base: str | None = None
    title: str | None = None
    body: str | None = None
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    history: str | None = None
    signoff: bool | None = None
    sign: bool | None = None
    draft: bool = False
    push_only: bool = False
    dry_run: bool = False
    flagged: bool = False  # whether work that changes protected files may be pushed


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """One pull request: a checked commit for a branch, with a title and a body. Those are empty if none is opened."""

    branch: str
    commit: str
    tasks: tuple[str, ...]
    title: str = ""
    body: str = ""
    url: str | None = None  # set once the pull request is open
    created: bool = False  # False if it was open already
    pushed: bool = False  # False if the remote had the commit already


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """The proposals of one `ramet pr`, and where they will go."""

    proposals: tuple[Proposal, ...] = ()
    destination: str = ""  # a sentence for the user


@dataclass(frozen=True, kw_only=True)
class Published:
    """What `ramet pr` pushed and opened. `branch`, `commit`, `url` and `created` are those of the first proposal."""

    session: str
    remote: str | None = None  # None if nothing was pushed
    branch: str | None = None
    commit: str | None = None
    url: str | None = None
    created: bool = False
    pull_requests: tuple[Proposal, ...] = ()
