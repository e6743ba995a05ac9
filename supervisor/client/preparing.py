"""Making the commit that `apply` or `pr` hands over."""

from collections.abc import Callable, Sequence
from functools import partial

from ramet.supervisor.client.choosing import choose
from ramet.supervisor.client.recording import record_delivery
from ramet.supervisor.delivery.contents import Contents, whole_result
from ramet.supervisor.delivery.making import make_delivery
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder


def prepare_delivery(
    repo: Repository,
    folder: SessionFolder,
    *,
    names: Sequence[str],
    shape: Shape,
    receiver: str | None,
    say: Callable[[str], object],
    verb: str = "apply",
) -> Contents:
    """Return the named tasks, or else the whole result, as a checked commit in this shape.

    `receiver` is the commit at which the user's branch or the pushed branch stands, if it exists. What it has from an
    earlier delivery is not delivered again, and the new commit builds on that. No branch is moved here.
    """
    if names:
        contents = choose(repo, folder, names=names, receiver=receiver, verb=verb, say=say)
    else:
        contents = whole_result(repo, folder.read())
    return shape_and_record(repo, folder, contents, shape=shape, receiver=receiver, say=say)


def shape_and_record(
    repo: Repository,
    folder: SessionFolder,
    contents: Contents,
    *,
    shape: Shape,
    receiver: str | None,
    say: Callable[[str], object],
) -> Contents:
    """Return checked contents in this shape. A commit that the root line lacks is put under a ref and logged."""
    record = partial(record_delivery, folder)
    return make_delivery(repo, folder.read(), contents, shape=shape, receiver=receiver, say=say, record=record)
