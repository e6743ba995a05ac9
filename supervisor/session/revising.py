"""What `batch FILE --session ID` asks of a supervisor.

All of the revision goes into the record of the resume. A supervisor that is killed has therefore either changed
nothing, or left a session that `resume` and the same command both carry on.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.agents import requirements
from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.roles.assigning import RoleLoader
from ramet.supervisor.extensions.skills.invoking import SkillLoader
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.models import pacing
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.session import prepare
from ramet.supervisor.session.instructions import Instructions
from ramet.supervisor.session.revised_settings import changed_settings
from ramet.supervisor.settings.load import with_current_restrictions
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.taskfiles.comparison import STARTS_AFRESH, Comparison, Fate, compare, require_free_ids
from ramet.supervisor.taskfiles.source import source_of
from ramet.supervisor.taskfiles.taskfile import TaskFile
from ramet.supervisor.taskfiles.workflow import expand_with_groups
from ramet.supervisor.views import revision as view
from ramet.supervisor.worktrees.preflight import require_ray


class Request(Struct, frozen=True, kw_only=True):
    """What the user has given to `batch --session`."""

    file: TaskFile
    settings: Settings  # as a new session would get them from the file, the flags and the other sources
    flags: Mapping[str, object]
    skills: Sequence[str]
    only: Sequence[str]
    retry: bool


class Proposal(Struct, frozen=True, kw_only=True):
    """How a session would go on with its file."""

    comparison: Comparison
    settings: Settings
    report: view.Report
    roles: Mapping[str, e.AgentRole]  # those that the file names
    versions: Mapping[str, str | None]  # by the ids of the file's tasks


def propose(repo: Repository, state: Session, request: Request) -> Proposal:
    """Compare the file with the session, and refuse what the session cannot take."""
    if not state.has_task_file:
        raise BadInput(
            f"Session {state.id} did not begin with a task file. Drop --session, or add to it with `ramet spawn`."
        )
    expansion = expand_with_groups(request.file.tasks, lambda: repo.paths(state.start.base), root=repo.root)
    role_loader = RoleLoader(repo.root, in_place=repo.in_place)
    expansion = expansion._replace(specs=[role_loader.assign(spec, state.settings) for spec in expansion.specs])
    comparison = compare(state, expansion, only=request.only, retry=request.retry)
    require_free_ids(state, comparison)
    changes = changed_settings(state, repo.root, request.file, request.settings, request.flags)
    limit = _next_limit(state, comparison, changes.get("limit"), is_lifted="limit" in changes)
    settings = replace(state.settings, **(changes | {"limit": limit}))
    remarks = [*request.file.notices, *expansion.notices, *_about_the_base(repo, state, comparison)]
    report = view.report(state, request.file.path, comparison, list(changes), remarks)
    return Proposal(
        comparison=comparison,
        settings=with_current_restrictions(settings, repo.root),
        report=report,
        roles=role_loader.loaded,
        versions=dict(zip((spec.id for spec in comparison.specs), expansion.versions, strict=True)),
    )


def instruct(repo: Repository, state: Session, request: Request, proposal: Proposal) -> Instructions:
    """Check that the proposal can be carried out on this machine, and return the instructions that do so."""
    comparison = proposal.comparison
    settings = proposal.settings
    revision = _revision(repo, state, request, proposal)
    specs = [added.spec for added in revision.tasks]
    require_ray(settings)
    prepare.require_repository_for(repo, specs)
    if settings.pr_each:
        from ramet.supervisor.publish import per_task

        per_task.require_possible(repo, settings, state.start.base, comparison.specs)

    going_on = _going_on(state, request, comparison)
    reopened = [event for event in decisions.retry(state) if request.retry and state.tasks[event.task] in going_on]
    running = [task for task in going_on if not task.ending] + [state.tasks[event.task] for event in reopened]
    notices = requirements.require(settings, [*specs, *(task.spec for task in running if task.needs_a_model)])
    leaving = {member for name in _set_aside(state, comparison) for member in state.tasks[name].subtree()}
    return Instructions(
        [*(e.Noticed(text) for text in notices if text not in state.notices), *reopened],
        resumed=e.SessionResumed(settings, retry=request.retry, revision=revision),
        held={task for task in state.unfinished if task not in going_on and task not in leaving},
        report=proposal.report,
    )


def _revision(repo: Repository, state: Session, request: Request, proposal: Proposal) -> e.Revision:
    comparison = proposal.comparison
    skills = request.skills or (state.source.skills if state.source else ())
    skill_loader = SkillLoader(repo.root)
    # What the user has synced is in the root line alone.
    on_tip = state.foundation != state.start.base
    fresh = [spec for spec in comparison.specs if comparison.fates[spec.id] in STARTS_AFRESH]
    versions = proposal.versions if state.settings.pr_each else {}
    added = [e.TaskAdded(spec, on_tip=on_tip, version=versions.get(spec.id)) for spec in fresh]
    tasks = tuple(skill_loader.for_task(task, skills) for task in added)
    return e.Revision(
        source=source_of(request.file, repo.root, skills=skills, left_out=comparison.left_out),
        tasks=tasks,
        removed=tuple(comparison.having(Fate.REMOVED)),
        skills=tuple(skill_loader.loaded.values()),
        amended=tuple(comparison.amended),
        roles=tuple(role for name, role in proposal.roles.items() if any(spec.role == name for spec in fresh)),
    )


def _set_aside(state: Session, comparison: Comparison) -> list[str]:
    """Return the ids of the session's tasks that are removed or start afresh."""
    return [name for name in comparison.having(*STARTS_AFRESH, Fate.REMOVED) if name in state.tasks]


def _going_on(state: Session, request: Request, comparison: Comparison) -> set[Task]:
    """Return the tasks that stay as they are and may run. Without --only, these include any that are not the file's."""
    set_aside = set(_set_aside(state, comparison))
    tops = [task for task in state.tasks.values() if task.line == e.ROOT and task.id not in set_aside]
    if request.only:
        tops = [task for task in tops if task.from_file and task.id in comparison.chosen]
    return {member for task in tops for member in task.subtree()}


def _next_limit(state: Session, comparison: Comparison, more: int | None, *, is_lifted: bool) -> int | None:
    """Return the limit as `resume` would. A task that starts afresh no longer counts as begun."""
    if is_lifted and not more:
        return None
    limit = pacing.next_limit(state, more)
    if limit and more:
        limit -= sum(comparison.fates.get(task.id) in STARTS_AFRESH for task in pacing.begun(state))
    return limit


def _about_the_base(repo: Repository, state: Session, comparison: Comparison) -> list[str]:
    """Warn if tasks are about to start without commits that the user has made since the session began."""
    if state.start.in_place or state.settings.base or not comparison.having(*STARTS_AFRESH):
        return []
    head = repo.resolve("HEAD")
    tip = state.lines[e.ROOT].tip if e.ROOT in state.lines else state.start.base
    if head is None or repo.is_ancestor(head, tip):
        return []
    remark = "Your branch has commits that the session lacks, and its tasks do not see them."
    if state.settings.pr_each:
        return [remark]
    return [f"{remark} `ramet sync --session {state.id}` brings them in for the tasks that you add or change after it."]
