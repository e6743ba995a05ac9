"""From a draft to the first records of a session. Everything that can be refused beforehand is refused here."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.agents import requirements
from ramet.supervisor.agents.child_menu import about_choices
from ramet.supervisor.approvals import saved
from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.roles.assigning import RoleLoader
from ramet.supervisor.extensions.skills.invoking import SkillLoader
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.merge.messages.style import recent_subjects
from ramet.supervisor.scheduling.artifacts.copying import require_usable_folder
from ramet.supervisor.session.origin import Origin
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.message_template import require_usable_template
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.subset import require_usable_report, require_usable_subset
from ramet.supervisor.taskfiles.items import PLACEHOLDER_WITH_FIELDS
from ramet.supervisor.taskfiles.paths import fault_of
from ramet.supervisor.taskfiles.taskfile import TaskFile
from ramet.supervisor.taskfiles.workflow import expand
from ramet.supervisor.text import encodable
from ramet.supervisor.views.reports import anchored
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.cache_setting import check_caches
from ramet.supervisor.worktrees.preflight import require_ray

_NAMED_LEFT_OUT = 30


class Draft(Struct, frozen=True, kw_only=True):
    """What the user wants of a new session, before anyone has checked that it can be done."""

    title: str
    settings: Settings
    origin: Origin
    tasks: Sequence[e.TaskAdded] = ()
    skills: Sequence[str] = ()  # every agent among the tasks gets these
    goal: e.Goal | None = None
    interactive: bool = False
    inputs: Sequence[Path] = ()  # the files that the tasks were read from, which no report may overwrite
    source: e.TaskSource | None = None
    blobs: Sequence[bytes] = ()  # the images that the tasks name
    folder: str = ""  # where the user is, relative to the repository's root

    @property
    def specs(self) -> list[TaskSpec]:
        return [task.spec for task in self.tasks]


class Plan(Struct, frozen=True):
    """The first records of a new session."""

    start: e.SessionStarted
    notices: tuple[e.Noticed, ...]
    blobs: Sequence[bytes] = ()  # what those records name


def tasks_of(repo: Repository, origin: Origin, file: TaskFile) -> list[e.TaskAdded]:
    """Return the tasks of a file, with each `for_each` expanded over the files of the base commit."""
    specs = expand(file.tasks, lambda: repo.paths(origin.base), root=repo.root)
    return [e.TaskAdded(spec) for spec in specs]


def plan(repo: Repository, draft: Draft) -> Plan:
    """Check that the session can run, and return its first records."""
    settings = _final_settings(repo, draft)
    skill_loader = SkillLoader(repo.root)
    role_loader = RoleLoader(repo.root, in_place=repo.in_place)
    with_roles = [replace(task, spec=role_loader.assign(task.spec, settings)) for task in draft.tasks]
    tasks = tuple(skill_loader.for_task(task, draft.skills) for task in with_roles)
    specs = [task.spec for task in tasks]
    _require_state_outside(repo)
    about_agents = [*requirements.require(settings, specs), *requirements.about_observers(settings)]
    about_agents += [notice for notice in about_choices(settings) if notice not in about_agents]
    require_repository_for(repo, specs)
    saved.load(repo.root)  # so that a broken file of saved answers is refused now
    about_access = check_access(repo, settings)
    about_caches = check_caches(repo, settings, draft.origin.base, specs)
    session = secrets.token_hex(4)
    branch = settings.branch or f"ramet/{session}"
    if settings.branch:
        _require_branch_name(repo, branch)
    _require_free_branch(repo, branch)
    blobs = list(draft.blobs)
    instructions = None
    if repo.in_place:
        from ramet.supervisor.extensions.instructions.loading import copy_folder

        blobs.append(copy_folder(repo))
        instructions = hashlib.sha256(blobs[-1]).hexdigest()
    start = e.SessionStarted(
        format=e.FORMAT,
        session=session,
        title=draft.title,
        repository=str(repo.root),
        checkout=repo.current_branch(),
        base=draft.origin.base,
        dirty=draft.origin.dirty,
        branch=branch,
        settings=settings,
        tasks=tasks,
        in_place=repo.in_place,
        scripts=trust.scripts(repo.root, {"hooks": settings.hooks, "mcp_servers": settings.mcp_servers}),
        skills=tuple(skill_loader.loaded.values()),
        roles=tuple(role_loader.loaded.values()),
        instructions=instructions,
        goal=draft.goal,
        interactive=draft.interactive,
        source=draft.source,
        folder=encodable(draft.folder),
        left_out=tuple(map(encodable, draft.origin.left_out[:_NAMED_LEFT_OUT])),
        left_out_count=len(draft.origin.left_out),
        recent_subjects=recent_subjects(repo, draft.origin.base, draft.origin.dirty),
    )
    notices = [*draft.origin.notices, *about_access, *about_caches, *about_agents, *_about_artifacts(settings, specs)]
    return Plan(start, tuple(e.Noticed(text) for text in notices), blobs)


def _about_artifacts(settings: Settings, specs: Sequence[TaskSpec]) -> list[str]:
    """Refuse a pattern of the setting that cannot match, and return a notice if `--artifacts` would get nothing."""
    for pattern in settings.artifacts:
        if fault := fault_of(pattern, has_items=True):
            raise BadInput(f'"{pattern}" in the setting artifacts {fault}')
        if PLACEHOLDER_WITH_FIELDS.search(pattern):
            raise BadInput(f'"{pattern}" in the setting artifacts has a placeholder. Move it to the task\'s own key.')
    if settings.artifacts_dir and not settings.artifacts and not any(spec.artifacts for spec in specs):
        return ['--artifacts will get no files, since none are named. Add a line such as artifacts = ["dist"].']
    return []


def require_repository_for(repo: Repository, specs: Sequence[TaskSpec]) -> None:
    """Refuse tasks that cannot run in a plain folder, if that is where the session runs."""
    if not repo.in_place:
        return
    for spec in specs:
        if len(spec.lanes) > 1 or spec.review:
            raise BadInput(
                f'"{spec.id}" is a race or is held for review, and both need a git repository. Run `git init`.'
            )
        if spec.must_change:
            raise BadInput(f'"{spec.id}" has must_change, which needs a git repository to tell. Run `git init`.')
        if spec.paths:
            raise BadInput(f'"{spec.id}" has paths, which only a git repository can hold it to. Run `git init`.')


def _final_settings(repo: Repository, draft: Draft) -> Settings:
    """Fill in the settings that depend on the session, and refuse those that cannot work here."""
    settings = draft.settings
    if settings.observers is None:
        has_lead = draft.interactive or any(task.lead for task in draft.tasks)
        settings = replace(settings, observers=has_lead)
    if draft.goal and repo.in_place:
        raise BadInput(f"A goal's audit reads the diff, and {repo.root} is not in a git repository. Run `git init`.")
    if settings.pr_update and not settings.pr_each and draft.source:
        raise BadInput("--pr-update tends the pull requests of --pr-each. Add --pr-each.")
    if settings.pr_each:
        from ramet.supervisor.publish import per_task

        per_task.require_possible(repo, settings, draft.origin.base, draft.specs)
    require_usable_report(settings)
    require_usable_subset(settings)
    if settings.commit_message:
        require_usable_template(settings.commit_message, "commit_message", has_item=True, has_fields=False)
    require_ray(settings)
    settings = anchored(settings, repo.root, in_place=repo.in_place, inputs=draft.inputs)
    require_usable_folder(settings, repo.root, in_place=repo.in_place)
    if settings.checkpoint:
        layout.require_free(repo.root / settings.checkpoint, "")
    return settings


def _require_state_outside(repo: Repository) -> None:
    if ramet_home().is_relative_to(repo.root):
        raise BadInput(
            f"Ramet keeps its state in {ramet_home()}, inside this repository. Set RAMET_HOME to a folder outside it."
        )


def check_access(repo: Repository, settings: Settings) -> list[str]:
    """Refuse paths that no child may be given, and return a notice for each path that does not exist."""
    policy = AccessPolicy(repo, settings)
    policy.refuse_unsafe(e.Access(readable=settings.readable, writable=settings.writable))
    notices = []
    for name, paths in (("readable", settings.readable), ("writable", settings.writable)):
        for path in paths:
            if not os.path.exists(policy.resolve([path])[0]):
                notices.append(f'The setting {name} names "{path}", which does not exist, so it has no effect.')
    return notices


def _require_branch_name(repo: Repository, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    if branch.startswith("-") or branch == "HEAD" or repo.git("check-ref-format", ref, check=False).code:
        raise BadInput(f'--branch: git does not allow "{branch}" as a branch name. Choose another.')


def _require_free_branch(repo: Repository, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    for other in repo.refs("refs/heads"):
        name = other.removeprefix("refs/heads/")
        if other == ref:
            if place := repo.checked_out_at(branch):
                raise BadInput(
                    f'--branch: "{branch}" is checked out at {place}, and Ramet changes no checkout. Name a new branch.'
                )
            raise BadInput(
                f'--branch: "{branch}" already exists. Name a new branch; --base {branch} builds on this one.'
            )
        if ref.startswith(f"{other}/") or other.startswith(f"{ref}/"):
            raise BadInput(
                f'Git cannot make the branch "{branch}" while "{name}" exists. Choose another with --branch.'
            )
