"""Everything that can be refused before a session exists."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.agents import requirements
from ramet.supervisor.approvals import saved
from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.invoking import Invoker
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.publish import each
from ramet.supervisor.session.origin import Origin
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.taskfiles.taskfile import TaskFile
from ramet.supervisor.taskfiles.workflow import expand
from ramet.supervisor.views.reports import anchored
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.preflight import require_ray


@dataclass(frozen=True)
class Plan:
    """The first records of a new session."""

    start: e.SessionStarted
    notices: tuple[e.Noticed, ...]


def require_repository_for(repo: Repository, specs: Sequence[TaskSpec]) -> None:
    for spec in specs if repo.in_place else ():
        if len(spec.lanes) > 1 or spec.review:
            raise BadInput(
                f'"{spec.id}" is a race or is held for review, and both need a git repository. Run `git init`.'
            )


def tasks_of(repo: Repository, start: Origin, file: TaskFile) -> list[e.TaskAdded]:
    return [e.TaskAdded(spec) for spec in expand(file.tasks, lambda: repo.paths(start.base), root=repo.root)]


def plan(
    repo: Repository,
    settings: Settings,
    start: Origin,
    title: str,
    tasks: Sequence[e.TaskAdded],
    skills: Sequence[str] = (),
    goal: e.Goal | None = None,
    *,
    interactive: bool = False,
    inputs: Sequence[Path] = (),
) -> Plan:
    """Every agent among `tasks` gets the `skills`."""
    if settings.observers is None:
        settings = replace(settings, observers=interactive or any(task.lead for task in tasks))
    if goal and repo.in_place:
        raise BadInput(f"A goal's audit reads the diff, and {repo.root} is not in a git repository. Run `git init`.")
    if settings.pr_each:
        each.require_possible(repo, settings, start.base, [task.spec for task in tasks])
    require_ray(settings)
    settings = anchored(settings, repo.root, inputs=inputs)
    if settings.checkpoint:
        layout.require_free(repo.root / settings.checkpoint, "")
    invoker = Invoker(repo.root)
    tasks = [invoker.for_task(task, skills) for task in tasks]
    if ramet_home().is_relative_to(repo.root):
        raise BadInput(
            f"Ramet keeps its state in {ramet_home()}, inside this repository. Set RAMET_HOME to a folder outside it."
        )
    about_agents = requirements.require(settings, [task.spec for task in tasks])
    about_agents += requirements.about_observers(settings)
    require_repository_for(repo, [task.spec for task in tasks])
    saved.load(repo.root)
    access_policy = AccessPolicy(repo, settings)
    access_policy.refuse_unsafe(e.Access(readable=settings.readable, writable=settings.writable))
    absent = [
        f'The setting {name} names "{path}", which does not exist, so it has no effect.'
        for name in ("readable", "writable")
        for path in getattr(settings, name)
        if not os.path.exists(access_policy.places([path])[0])
    ]
    session = secrets.token_hex(4)
    branch = settings.branch or f"ramet/{session}"
    _require_free(repo, branch)
    first = e.SessionStarted(
        e.FORMAT,
        session,
        title,
        str(repo.root),
        repo.current_branch(),
        start.base,
        start.dirty,
        branch,
        settings,
        tuple(tasks),
        repo.in_place,
        trust.scripts(repo.root, {"hooks": settings.hooks, "mcp_servers": settings.mcp_servers}),
        tuple(invoker.loaded.values()),
        goal,
        interactive,
    )
    return Plan(first, tuple(map(e.Noticed, [*start.notices, *absent, *about_agents])))


def _require_free(repo: Repository, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    if branch.startswith("-") or branch == "HEAD" or repo.git("check-ref-format", ref, check=False).code:
        raise BadInput(f'--branch: git does not allow "{branch}" as a branch name. Choose another.')
    if place := repo.checked_out_at(branch):
        raise BadInput(
            f'--branch: "{branch}" is checked out at {place}, and Ramet changes no checkout. Name a new branch.'
        )
    for other in repo.refs("refs/heads"):
        name = other.removeprefix("refs/heads/")
        if other == ref:
            raise BadInput(
                f'--branch: "{branch}" already exists. Name a new branch; --base {branch} builds on this one.'
            )
        if ref.startswith(f"{other}/") or other.startswith(f"{ref}/"):
            raise BadInput(
                f'Git cannot make the branch "{branch}" while "{name}" exists. Choose another with --branch.'
            )
