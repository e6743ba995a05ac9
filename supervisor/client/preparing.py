"""Making the commit that `apply` or `pr` hands over."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ramet.supervisor.client.choosing import choose
from ramet.supervisor.client.recording import record_delivery
from ramet.supervisor.delivery.contents import Contents, whole_result
from ramet.supervisor.delivery.making import make_delivery
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.deliveries import deliveries_in


def shape_for(
    repo: Repository,
    session: Session,
    receiver: str | None,
    say: Callable[[str], object],
    *,
    history: str | None,
    signoff: bool | None,
    sign: bool | None,
) -> Shape:
    """Return the shape that the flags ask for. Where one is None, the last delivery to `receiver` is followed."""
    usual = Shape.of(session.settings, history=history, signoff=signoff, sign=sign)
    earlier = deliveries_in(repo, session, receiver) if receiver else []
    if not earlier:
        return usual
    last = earlier[-1]
    shape = usual
    flags = []
    if history is None and last.history and last.history != usual.history:
        shape = replace(shape, history=last.history)
        flags.append(f"--history {last.history}")
    if signoff is None and last.signoff and not usual.signoff:
        shape = replace(shape, signoff=True)
        flags.append("--signoff")
    if sign is None and last.sign and not usual.sign:
        shape = replace(shape, sign=True)
        flags.append("--sign")
    if flags:
        say(f"As before on this branch: {' '.join(flags)}.")
    return shape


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
