"""The parts of a live session, for the code that needs several of them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import trio

from ramet.supervisor.approvals.queue import ApprovalQueue
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.extensions.servers import Servers
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.queues import Queues
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.publish.each import Requests
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.overlaps import Overlaps
from ramet.supervisor.worktrees.resources import WorkspaceFactory

if TYPE_CHECKING:
    from ramet.supervisor.agents.observers.consulting import Observers
    from ramet.supervisor.checkpoint.writing import Checkpoint
    from ramet.supervisor.scheduling.scheduler import Scheduler


@dataclass(frozen=True)
class Services:
    journal: Journal
    workspaces: WorkspaceFactory
    slots: trio.Semaphore
    commands: trio.CapacityLimiter
    admission: Admission
    checks: Checks
    queues: Queues
    models: Gateway
    budget: Budget
    pacing: Pacing
    observers: "Observers"
    requests: Requests
    checkpoint: "Checkpoint"
    overlaps: Overlaps
    approval_queue: ApprovalQueue
    hooks: Hooks
    servers: Servers
    scheduler: "Scheduler"
    repairing: set[tuple[int, str]] = field(default_factory=set)  # the lines and paths of conflicts under repair
