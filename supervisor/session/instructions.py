"""What a supervisor is asked to do."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from ramet.supervisor.log import events as e
from ramet.supervisor.log.task import Task
from ramet.supervisor.views.revision import Report


class Instructions(Struct, frozen=True):
    """What a supervisor is to do once it has the state."""

    events: Sequence[e.Event] = ()
    only: Sequence[str] | None = None  # carry on just these tasks, and leave the others paused
    resumed: e.SessionResumed | None = None  # by default, with the settings as they were
    lifeline: int | None = None  # a pipe from the client that holds the session open
    held: Collection[Task] = ()  # these stay paused, unless they need only the queue
    report: Report | None = None  # what the user is told before anything runs

    @property
    def runs_tasks(self) -> bool:
        """Whether any task or choice is carried out. If not, it only logs the events and saves leftover worktrees."""
        return self.only is None or len(self.only) > 0 or self.is_choice

    @property
    def is_choice(self) -> bool:
        """Whether the session is run only to answer a choice, such as a subset or a drop."""
        return any(isinstance(event, e.ChoiceAsked) for event in self.events)
