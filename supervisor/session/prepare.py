"""Everything that can be refused before a session exists."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from ramet.sandbox.backend import Backend, SandboxError
from ramet.sandbox.probe import find_backend
from ramet.sandbox.unconfined import Unconfined
from ramet.supervisor.agents import hiring
from ramet.supervisor.approvals import saved
from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import BadInput, NoSandbox
from ramet.supervisor.git import checkout
from ramet.supervisor.git.plain import PlainFolder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import ramet_home
from ramet.supervisor.publish import each
from ramet.supervisor.reports.files import anchored
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.taskfile import TaskFile
from ramet.supervisor.settings.workflow import expand
from ramet.supervisor.skills.invoking import Invoker
from ramet.supervisor.text import count, listing
from ramet.supervisor.worktrees.reach import Reach


@dataclass(frozen=True)
class Plan:
    """The first records of a new session."""

    start: e.SessionStarted
    notices: tuple[e.Noticed, ...]


@dataclass(frozen=True)
class Origin:
    """Where a session starts from."""

    base: str
    dirty: bool
    notices: tuple[str, ...]


def origin(repo: Repository, settings: Settings) -> Origin:
    if isinstance(repo, PlainFolder):
        return _in_place(repo, settings)
    repo.git.version()
    base = base_commit(repo, settings)
    dependencies = checkout.dependency_folders(repo, settings.dependencies)
    changes = [] if settings.base else checkout.uncommitted(repo, dependencies)
    notices = []
    if changes and settings.dirty:
        with checkout.working_tree(repo, dependencies) as (tree, _):
            base = repo.commit(tree, [base], "Uncommitted changes at the start of a Ramet session")
    elif changes:
        left_out = f"{count(len(changes), 'path')} were left out ({listing(changes, 3)})"
        notices.append(f"Uncommitted changes to {left_out}. --dirty includes them.")
    return Origin(base, bool(changes and settings.dirty), tuple(notices))


def _in_place(folder: PlainFolder, settings: Settings) -> Origin:
    for name in ("base", "branch", "review"):
        if getattr(settings, name):
            raise BadInput(
                f"--{name} needs a git repository, and {folder.root} is not in one. Drop it, or run `git init`."
            )
    notice = (
        f"{folder.root} is not in a git repository, so there is no isolation: all children work in this folder at "
        "once, and nothing is saved, merged or can be undone."
    )
    return Origin(folder.establish(), False, (notice,))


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
    if settings.cluster and repo.in_place:
        raise BadInput(f"--cluster needs a git repository, and {repo.root} is not in one. Drop it, or run `git init`.")
    require_ray(settings)
    if settings.checkpoint and repo.in_place:
        raise BadInput(
            f"--checkpoint needs a git repository, and {repo.root} is not in one. Drop it, or run `git init`."
        )
    settings = anchored(settings, repo.root, inputs=inputs)
    if settings.checkpoint:
        layout.require_free(repo.root / settings.checkpoint, "")
    invoker = Invoker(repo.root)
    tasks = [invoker.for_task(task, skills) for task in tasks]
    if ramet_home().is_relative_to(repo.root):
        raise BadInput(
            f"Ramet keeps its state in {ramet_home()}, inside this repository. Set RAMET_HOME to a folder outside it."
        )
    about_agents = hiring.require(settings, [task.spec for task in tasks])
    about_agents += hiring.about_observers(settings)
    require_repository_for(repo, [task.spec for task in tasks])
    saved.load(repo.root)
    reach = Reach(repo, settings)
    reach.refuse_unsafe(e.Access(readable=settings.readable, writable=settings.writable))
    absent = [
        f'The setting {name} names "{path}", which does not exist, so it has no effect.'
        for name in ("readable", "writable")
        for path in getattr(settings, name)
        if not os.path.exists(reach.places([path])[0])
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


def require_ray(settings: Settings) -> None:
    if settings.cluster and not find_spec("ray"):
        raise BadInput(
            "--cluster needs Ray, here and on every node. Install Ramet with its extra: pip install '.[ray]'"
        )


async def prove_sandbox(settings: Settings) -> Backend:
    home = make_home()
    try:
        backend = Unconfined() if settings.no_sandbox else await find_backend(home)
    except SandboxError as error:
        raise NoSandbox(
            f"No sandbox works here, and Ramet runs nothing without one.\n{error}\n"
            "Only in a throwaway container that is itself the sandbox, pass --no-sandbox."
        ) from None
    if settings.worktrees == "overlay" and not backend.overlay:
        raise BadInput(
            f"--worktrees overlay needs bubblewrap 0.11, Linux 5.11, and {home} on a local file system. Use auto."
        )
    return backend


def make_home() -> Path:
    home = ramet_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "sessions").mkdir(mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise BadInput(f"Cannot keep state in {home}: {error.strerror}. Set RAMET_HOME to a writable folder.") from None
    return home


def base_commit(repo: Repository, settings: Settings) -> str:
    if settings.base and settings.dirty:
        raise BadInput("--dirty starts from your working files, so it cannot go with --base. Drop one.")
    if commit := repo.resolve(settings.base or "HEAD"):
        _require_whole(repo, commit)
        return commit
    if settings.base:
        raise BadInput(f'--base: "{settings.base}" is not a commit in this repository. Check the name, or fetch it.')
    raise BadInput("This repository has no commits to start from. Make one: git add -A && git commit -m 'First commit'")


def _require_whole(repo: Repository, commit: str) -> None:
    """A partial clone fetches files when they are needed, which a child cannot do."""
    partial = any(key.endswith((".promisor", ".partialclone")) for key in repo.config)
    # A sparse checkout needs only the files that the user has too.
    if partial and (checkout.sparse_patterns(repo) is None or commit != repo.resolve("HEAD")):
        objects = repo.git("rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", commit).out
        if b"?" in objects:
            raise BadInput(
                f"This partial clone lacks some files of {commit[:12]}, and children cannot fetch them. "
                f"This fetches them: git archive {commit[:12]} > /dev/null"
            )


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
