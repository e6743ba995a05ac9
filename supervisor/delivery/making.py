"""Making the commit that is handed over, and the record of it. The functions here block."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.received import Received, received_by
from ramet.supervisor.delivery.reshaping import reshape
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.authoring import Committer
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.deliveries import is_delivery

_UNSIGNED = "Your git has commit.gpgsign set, but these commits are not signed. --sign or `sign = true` signs them."
_NOT_REWRITTEN = (
    "The branch has this work already, as it was merged. Its commits are not reshaped or signed afterwards."
)


def make_delivery(
    repo: Repository,
    session: Session,
    contents: Contents,
    *,
    shape: Shape,
    receiver: str | None,
    say: Callable[[str], object],
    record: Callable[[e.DeliveryMade], object],
) -> Contents:
    """Return checked contents in this shape. A commit that the root line lacks is put under a ref and recorded."""
    # What a --dirty session has done is only ever written to the working files.
    if session.start.dirty or not contents.keys:
        return contents
    received = received_by(repo, session, receiver, contents.onto, *_users_branches_in(repo, session, contents))
    request = _hash_of_request(repo, session, contents, shape, received)
    earlier = _made_for(repo, session, request)
    commit = earlier or reshape(repo, session, contents, shape, received).commit
    if any(repo.is_ancestor(commit, base) for base in received.bases):
        if shape != Shape() and not is_delivery(session, commit) and commit != contents.onto:
            say(_NOT_REWRITTEN)
        return replace(contents, commit=commit)

    if not shape.sign and _user_signs_commits(repo):
        say(_UNSIGNED)
    if not repo.is_ancestor(commit, session.lines[e.ROOT].tip) or commit != contents.commit:
        repo.set_refs({session.delivery_ref(commit): commit})
        if not earlier:
            made = e.DeliveryMade(
                commit=commit,
                source=contents.commit,
                pieces=contents.keys,
                root=_first_root_commit_with(contents),
                request=request,
                history=shape.history,
                signoff=shape.signoff,
                sign=shape.sign,
            )
            record(made)
    return replace(contents, commit=commit)


def _users_branches_in(repo: Repository, session: Session, contents: Contents) -> list[str]:
    """Return the base and the synced commits that the contents hold. They are delivered as they are, in any shape."""
    landed = [task.added for task in session.tasks.values() if task.last_landed]
    synced = [added.sync for added in landed if added.sync and not added.from_branch]
    others = [commit for commit in [session.start.base, *synced] if commit != contents.onto]
    return [commit for commit in others if repo.is_ancestor(commit, contents.commit)]


def _first_root_commit_with(contents: Contents) -> str:
    if contents.reverts and (contents.has_history or not contents.pieces):
        return contents.commit  # it is the whole result
    return contents.pieces[-1].arrival or contents.commit


def _hash_of_request(repo: Repository, session: Session, contents: Contents, shape: Shape, received: Received) -> str:
    """Return a hash of all that a delivery is made from, so that asking again costs no second signature."""
    parts = [
        received.bases,
        repo.tree(contents.commit),
        contents.keys,
        shape.history,
        session.settings.commit_message,
        Committer(repo, signoff=shape.signoff, sign=shape.sign).settings,
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _made_for(repo: Repository, session: Session, request: str) -> str | None:
    """Return the commit that was made for the same request before, unless git has pruned it."""
    commits = (made.commit for made in reversed(session.deliveries) if made.request == request)
    return next(filter(repo.resolve, commits), None)


def _user_signs_commits(repo: Repository) -> bool:
    return repo.config.get("commit.gpgsign", "false").lower() not in ("false", "no", "off", "0", "")
