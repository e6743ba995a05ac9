"""Starting a session. Every command, the interface and the Python API come through here."""

from pathlib import Path
from typing import assert_never

from msgspec.structs import replace

from ramet.supervisor.agents import requirements
from ramet.supervisor.client import jobs
from ramet.supervisor.client.attaching import read_images
from ramet.supervisor.client.checkouts import open_checkout
from ramet.supervisor.client.goals import make_goal
from ramet.supervisor.git.checkout import came_with
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.events import TaskAdded
from ramet.supervisor.log.model import Session
from ramet.supervisor.session import prepare, supervisor
from ramet.supervisor.session.origin import find_origin
from ramet.supervisor.session.prepare import Draft
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.taskfiles import taskfile
from ramet.supervisor.taskfiles.selection import select
from ramet.supervisor.taskfiles.source import source_of
from ramet.supervisor.taskfiles.workflow import expand_with_groups
from ramet.supervisor.text import one_line
from ramet.supervisor.views.presenter import Presenter


def start_session(inside: Path, job: jobs.Start, presenter: Presenter, lifeline: int | None = None) -> Session:
    """Run a new session in this process until it stops, in the repository that holds the folder `inside`.

    `lifeline` is a pipe from a client, which holds the session open.
    """
    repo = open_checkout(inside)
    draft = replace(draft_session(repo, job), folder=repo.subfolder(inside))
    plan = prepare.plan(repo, draft)
    return supervisor.start(repo, plan, presenter, lifeline)


def draft_session(repo: Repository, job: jobs.Start) -> Draft:
    """Work out the settings, the base commit and the first tasks of the session that `job` describes."""
    match job:
        case jobs.StartLead():
            return _draft_lead(repo, job)
        case jobs.StartBatch():
            return _draft_batch(repo, job)
        case jobs.StartDemo():
            return _draft_demo(repo, job)
        case jobs.StartEmpty():
            return _draft_empty(repo, job)
        case jobs.StartInteractive():
            settings = load_settings(repo.root, job.flags)
            return Draft(title=job.title, settings=settings, origin=find_origin(repo, settings), interactive=True)
        case _:
            assert_never(job)


def _draft_lead(repo: Repository, job: jobs.StartLead) -> Draft:
    images = read_images(job.images)
    goal = None
    if job.goal:
        # A goal's check comes on top of the one that the settings give, and not in its place.
        goal_check = job.flags.get("check")
        flags = (job.flags | {"check": None}) if goal_check else job.flags
        settings = load_settings(repo.root, flags)
        goal = make_goal(job.goal, goal_check or settings.check)
        settings = replace(settings, check=settings.check or goal.check)
    else:
        settings = load_settings(repo.root, job.flags)
    return Draft(
        title=one_line(job.objective),
        settings=settings,
        origin=find_origin(repo, settings),
        tasks=[TaskAdded(TaskSpec(id="lead", prompt=job.objective), lead=True, images=tuple(images))],
        blobs=list(images.values()),
        skills=job.skills,
        goal=goal,
    )


def read_batch(repo: Repository, job: jobs.StartBatch) -> tuple[taskfile.TaskFile, Settings]:
    """Return the task file, and the settings from it and all other sources. Refuse a file that lacks trust."""
    contents = taskfile.read_own_task_file(taskfile.locate(Path(job.file), repo.root), repo.root)
    checked_in = contents.path.absolute() if came_with(repo, contents.path) else None
    tables = [task.table for task in contents.tasks]
    return contents, load_settings(repo.root, job.flags, contents.settings, checked_in, tables)


def _draft_batch(repo: Repository, job: jobs.StartBatch) -> Draft:
    contents, settings = read_batch(repo, job)
    origin = find_origin(repo, settings)
    expansion = expand_with_groups(contents.tasks, lambda: repo.paths(origin.base), root=repo.root)
    specs, groups, about_rows, versions = expansion
    chosen = select(specs, groups, job.only)
    tasks = [
        TaskAdded(spec, version=version if settings.pr_each else None)
        for spec, version in zip(specs, versions, strict=True)
        if spec.id in chosen
    ]
    notices = origin.notices
    if not tasks:
        settings = replace(settings, check=None)
        notices = ("There are no rows, and so no tasks.",)
    return Draft(
        title=contents.path.name,
        settings=settings,
        origin=replace(origin, notices=(*notices, *contents.notices, *about_rows)),
        tasks=tasks,
        skills=job.skills,
        inputs=contents.files,
        source=source_of(contents, repo.root, skills=job.skills, left_out=len(specs) - len(tasks)),
    )


def _draft_demo(repo: Repository, job: jobs.StartDemo) -> Draft:
    contents = taskfile.read_task_file(Path(job.file))
    settings = replace(load_settings(None, job.flags, contents.settings), base=None, apply=False, review=False)
    origin = find_origin(repo, settings)
    return Draft(title="demo", settings=settings, origin=origin, tasks=prepare.tasks_of(repo, origin, contents))


def _draft_empty(repo: Repository, job: jobs.StartEmpty) -> Draft:
    settings = load_settings(repo.root, job.flags)
    if settings.agent:
        requirements.require(settings, [requirements.ANY_AGENT])
    return Draft(title="opened by a client", settings=settings, origin=find_origin(repo, settings))
