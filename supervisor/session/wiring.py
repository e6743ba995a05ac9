"""Building the parts of a live session, and connecting them.

This is the only module that knows them all. Each part is given just what it uses, and is built after those. Where
a lower layer must call a higher one, as the engine calls agents, gates and delivery, it is handed a function here.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import trio
from msgspec import Struct

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.agents.parent_sync import ParentSync
from ramet.supervisor.agents.requirements import ANY_AGENT, can_work
from ramet.supervisor.approvals.queue import ApprovalQueue
from ramet.supervisor.checkpoint.writing import Checkpoint
from ramet.supervisor.delivery.rebuilding import Rebuilder
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.extensions.servers import Servers
from ramet.supervisor.gates.audit import GoalGate
from ramet.supervisor.gates.basic import BasicGates
from ramet.supervisor.gates.dependencies import DependencyGate
from ramet.supervisor.gates.formatting import FormattingGate
from ramet.supervisor.gates.history import HistoryGate
from ramet.supervisor.gates.planning import PlanGate
from ramet.supervisor.gates.races import RaceGate
from ramet.supervisor.gates.reviewer import ReviewerGate
from ramet.supervisor.gates.scope import ScopeGate
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.base_build import BaseBuild
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.deliveries import join_deliveries
from ramet.supervisor.merge.drivers import Drivers
from ramet.supervisor.merge.formatting import Formatter
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.intake import Tasks
from ramet.supervisor.merge.queueing.queues import Queues
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.artifacts.copying import ArtifactCopies
from ramet.supervisor.scheduling.artifacts.showing import ArtifactFolders
from ramet.supervisor.scheduling.attempt import AttemptRunner
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.driver import TaskDriver
from ramet.supervisor.scheduling.landing import Gate, Landing
from ramet.supervisor.scheduling.lane import Lane
from ramet.supervisor.scheduling.overlaps import Overlaps
from ramet.supervisor.scheduling.repair_turns import RepairTurns
from ramet.supervisor.scheduling.rounds import RoundJudge
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.scheduling.starts import Start, next_start
from ramet.supervisor.scheduling.tending_start import opens_tending, tending_start
from ramet.supervisor.scheduling.worktree import AttemptWorktree
from ramet.supervisor.session.agent_wiring import Agents
from ramet.supervisor.session.choices import Choices
from ramet.supervisor.session.dropping import Dropping
from ramet.supervisor.session.presence import Presence
from ramet.supervisor.session.rechecking import Recheck
from ramet.supervisor.session.recovery import Recovery
from ramet.supervisor.session.server import ControlServer
from ramet.supervisor.session.taking_back import TakingBack
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.resources import WorkspaceResources

if TYPE_CHECKING:
    from ramet.supervisor.publish.per_task import PullRequests


class LiveSession(Struct, frozen=True, kw_only=True):
    """The parts that the supervisor process starts, runs and stops. It hands this to no other code."""

    run_tasks: Callable[[Sequence[Task]], Awaitable[None]]
    scheduler: Scheduler
    board: StatusBoard
    workspaces: WorkspaceFactory
    saver: WorkSaver
    saved_refs: SavedRefs
    queues: Queues
    agents: Agents
    hooks: Hooks
    mcp_servers: Servers
    checkpoint: Checkpoint
    artifact_copies: ArtifactCopies
    pull_requests: "PullRequests | None"
    recovery: Recovery
    recheck: Recheck
    presence: Presence
    control: ControlServer


def connect(journal: Journal, resources: WorkspaceResources, interrupt: Callable[[int], None]) -> LiveSession:
    """Build a session's parts. Nothing runs yet. `interrupt` stops the session as the given signal would."""
    state = journal.state
    repo = resources.repo
    folder = resources.session

    # Where children work.
    workspaces = WorkspaceFactory(resources)
    machine = Machine(folder.path)
    admission = Admission(folder.path, resources.start_limiter)
    saved_refs = SavedRefs(journal, repo, folder)
    saver = WorkSaver(journal, repo, workspaces, machine, saved_refs)

    # Whom they talk to, and who decides what they may do.
    hooks = Hooks(journal, repo.root)
    mcp_servers = Servers(journal, folder, repo.root)
    approvals = ApprovalQueue(journal, repo.root)

    # The scheduler, and the merge queues that run beside its tasks.
    pacing = Pacing(state)
    repair_turns = RepairTurns(journal)
    scheduler = Scheduler(journal, pacing, repair_turns)
    checks = Checks(journal, repo, workspaces, machine)
    drivers = Drivers(repo, checks, state.settings)
    formatter = Formatter(journal, repo, checks)
    lines = Lines(journal, repo, saved_refs)
    baselines = Baselines(journal, checks)
    tasks = Tasks(
        is_coming=scheduler.is_coming,
        can_be_repaired=lambda attempt: landing.can_be_repaired(attempt),
        last_repairs=repair_turns.last_repairs,
        on_stacked=lambda attempt: repair_turns.release(attempt.task, attempt.lane),
    )
    queues = Queues(
        journal, repo, checks=checks, baselines=baselines, lines=lines, start_soon=scheduler.start_job, tasks=tasks
    )
    board = StatusBoard(state, admission, queues, scheduler.is_driven)

    # Running one attempt. The scout is itself run as attempts, so the observers get a runner whose agents have none.
    open_worktree = partial(
        AttemptWorktree,
        journal=journal,
        repo=repo,
        workspaces=workspaces,
        saver=saver,
        admission=admission,
        overlaps=Overlaps(journal),
        artifact_folders=ArtifactFolders(journal, resources),
    )
    attempt_runner = partial(
        AttemptRunner,
        journal=journal,
        folder=folder,
        open_worktree=open_worktree,
        saver=saver,
        machine=machine,
        hooks=hooks,
        board=board,
    )
    agents = Agents(
        state=state,
        resources=resources,
        scheduler=scheduler,
        board=board,
        parent_sync=ParentSync(repo, lines, drivers, saved_refs, workspaces.installs, formatter),
        repair_turns=repair_turns,
        approvals=approvals,
        hooks=hooks,
        mcp_servers=mcp_servers,
        command_slots=trio.CapacityLimiter(_max_commands(state.settings)),
    )
    observer_attempts = attempt_runner(start_agent=agents.start_observer)
    observers = Observers(journal, observer_attempts, scheduler.start_job, partial(can_work, spec=ANY_AGENT))
    attempts = attempt_runner(start_agent=partial(agents.start, observers=observers))

    # Landing finished work: the gates in their order, and then delivery.
    basic = BasicGates(journal, repo, checks, hooks)
    history = HistoryGate(state, repo, saver)
    gates: list[Gate] = [
        PlanGate(
            journal=journal,
            repo=repo,
            folder=folder,
            lines=lines,
            scheduler=scheduler,
            command_policy=approvals.policy,
            tidy_history=history,
        ),
        basic.merge_not_aborted,
        basic.answer_fits,
        basic.changes_something,
        basic.no_new_markers,
        basic.no_filtered_files,
        ScopeGate(state, repo, workspaces.installs),
        history,
        DependencyGate(journal, repo, workspaces.installs, saver, board),
        FormattingGate(formatter, saver, board),
        basic.changes_something,  # the formatter may have undone it all
        basic.own_check,
        basic.flag_protected_files,
        ReviewerGate(journal, repo, observers),
        GoalGate(journal, repo, checks, drivers, observers),
        RaceGate(journal, baselines, basic.review),
        basic.merge_hooks,
    ]
    checkpoint = Checkpoint(journal, repo, folder, workspaces, board.runs)
    pull_requests = None
    if state.settings.pr_each:
        from ramet.supervisor.publish.per_task import PullRequests

        pull_requests = PullRequests(journal, repo, baselines, checkpoint.update)

    async def deliver(attempt: Attempt) -> Refusal | None:
        if pull_requests and attempt.line == e.ROOT:
            return await pull_requests.deliver(attempt)
        return await queues.submit(attempt)

    landing = Landing(journal, repo, gates, deliver, can_work)

    async def start_of(task: Task, lane: int) -> Start:
        await saved_refs.confirm_line(task.line)
        if task.added.sync:
            await join_deliveries(journal.state, repo, lines, task.added.sync)
        if pull_requests:
            await pull_requests.follow_the_branch(task, lane)
        if opens_tending(task, lane):
            return await tending_start(journal, repo, drivers, workspaces.installs, task, lane)
        return await next_start(journal, repo, drivers, workspaces.installs, queues, task, lane)

    # Taking whole tasks to their end.
    open_lane = partial(
        Lane,
        journal=journal,
        slots=scheduler.slots,
        pacing=pacing,
        admission=admission,
        repair_turns=repair_turns,
        next_start=start_of,
        attempts=attempts,
        saver=saver,
        landing=landing,
        board=board,
    )
    report_round = pull_requests.report_round if pull_requests else None
    round_judge = RoundJudge(journal, checks, admission, board, attempts.explain, report_round)
    artifact_copies = ArtifactCopies(journal, repo)
    driver = TaskDriver(journal, scheduler, open_lane, saver, hooks, round_judge, artifact_copies)

    # Steering from outside.
    presence = Presence(journal, scheduler, approvals, interrupt)
    control = ControlServer(journal, repo, scheduler, board, presence, resources.share_skill)

    rebuilder = Rebuilder(state, repo, checks)
    dropping = Dropping(journal, repo, rebuilder, baselines, lines)
    taking_back = TakingBack(journal, repo, scheduler, dropping, lines)
    choices = Choices(journal, repo, rebuilder, baselines, dropping, taking_back, scheduler.start_job)

    def on_start() -> None:
        BaseBuild(journal, checks, resources.warm, scheduler.start_job).offer()
        queues.check_base()
        choices.take_up()

    return LiveSession(
        run_tasks=partial(scheduler.run, drive=driver.drive, on_start=on_start),
        scheduler=scheduler,
        board=board,
        workspaces=workspaces,
        saver=saver,
        saved_refs=saved_refs,
        queues=queues,
        agents=agents,
        hooks=hooks,
        mcp_servers=mcp_servers,
        checkpoint=checkpoint,
        artifact_copies=artifact_copies,
        pull_requests=pull_requests,
        recovery=Recovery(journal, repo, folder, workspaces, lines, saved_refs),
        recheck=Recheck(journal, repo, baselines, partial(attempts.free_number, None)),
        presence=presence,
        control=control,
    )


def _max_commands(settings: Settings) -> int:
    """Return how many of the agents' shell commands may run at once. On a cluster, each child brings its own cores."""
    if settings.max_commands:
        return settings.max_commands
    on_this_machine = max(16, 2 * (os.cpu_count() or 1))
    return max(on_this_machine, settings.jobs) if settings.cluster else on_this_machine
