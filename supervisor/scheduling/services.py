"""The parts of a live session, for the code that needs several of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import trio

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.queue import Queues
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.worktrees.site import Site

if TYPE_CHECKING:
    from ramet.supervisor.scheduling.scheduler import Scheduler


@dataclass(frozen=True)
class Services:
    journal: Journal
    site: Site
    slots: trio.Semaphore
    checks: Checks
    queues: Queues
    models: Gateway
    scheduler: "Scheduler"
