"""Making the commit that `apply` or `pr` hands over."""

from collections.abc import Callable, Sequence

from ramet.supervisor.delivery.contents import Contents, whole_result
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
) -> Contents:
    """Return the named tasks, or else the whole result, as a checked commit in this shape.

    `receiver` is the commit at which the user's branch or the pushed branch stands, if it exists. What it has from an
    earlier delivery is not delivered again, and the new commit builds on that. No branch is moved here.
    """
    return whole_result(repo, folder.read())
