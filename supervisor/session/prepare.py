"""Everything that can be refused before a session exists."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ramet.sandbox.backend import Backend, SandboxError
from ramet.sandbox.probe import find_backend
from ramet.supervisor.errors import BadInput, NoSandbox
from ramet.supervisor.git import checkout
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import ramet_home
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import count, listing


@dataclass(frozen=True)
class Plan:
    """The first records of a new session."""

    start: e.SessionStarted
    events: tuple[e.Event, ...]


def plan(repo: Repository, settings: Settings, title: str, tasks: Sequence[e.TaskAdded]) -> Plan:
    repo.git.version()
    if ramet_home().is_relative_to(repo.root):
        raise BadInput(
            f"Ramet keeps its state in {ramet_home()}, inside this repository. Set RAMET_HOME to a folder outside it."
        )
    base = base_commit(repo, settings)
    for model in {task.spec.model for task in tasks if task.spec.prompt}:
        resolve(model or settings.model, settings.base_url)
    session = secrets.token_hex(4)
    branch = settings.branch or f"ramet/{session}"
    _require_free(repo, branch)

    dependencies = checkout.dependency_folders(repo, settings.dependencies)
    changes = [] if settings.base else checkout.uncommitted(repo, dependencies)
    notices = []
    if changes and settings.dirty:
        with checkout.working_tree(repo, dependencies) as (tree, _):
            base = repo.commit(tree, [base], f"Uncommitted changes at the start of session {session}")
    elif changes:
        notices.append(
            f"Uncommitted changes to {count(len(changes), 'path')} were left out ({listing(changes, 3)}). "
            "--dirty includes them."
        )
    start = e.SessionStarted(
        e.FORMAT, session, title, str(repo.root), base, bool(changes and settings.dirty), branch, settings
    )
    return Plan(start, (*map(e.Noticed, notices), *tasks))


async def prove_sandbox() -> Backend:
    try:
        return await find_backend(make_home())
    except SandboxError as error:
        raise NoSandbox(f"No sandbox works here, and Ramet runs nothing without one.\n{error}") from None


def make_home() -> Path:
    home = ramet_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "sessions").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot keep state in {home}: {error.strerror}. Set RAMET_HOME to a writable folder.") from None
    return home


def base_commit(repo: Repository, settings: Settings) -> str:
    if settings.base and settings.dirty:
        raise BadInput("--dirty starts from your working files, so it cannot go with --base. Drop one.")
    if commit := repo.resolve(settings.base or "HEAD"):
        return commit
    if settings.base:
        raise BadInput(f'--base: "{settings.base}" is not a commit in this repository. Check the name, or fetch it.')
    raise BadInput("This repository has no commits to start from. Make one: git add -A && git commit -m 'First commit'")


def _require_free(repo: Repository, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    if branch.startswith("-") or branch == "HEAD" or repo.git("check-ref-format", ref, check=False).code:
        raise BadInput(f'--branch: git does not allow "{branch}" as a branch name. Choose another.')
    if place := repo.checked_out_at(branch):
        raise BadInput(
            f'--branch: "{branch}" is checked out at {place}, and Ramet changes no checkout. Name a new branch.'
        )
    for other in repo.git("for-each-ref", "--format=%(refname)", "refs/heads").text.splitlines():
        name = other.removeprefix("refs/heads/")
        if other == ref:
            raise BadInput(
                f'--branch: "{branch}" already exists. Name a new branch; --base {branch} builds on this one.'
            )
        if ref.startswith(f"{other}/") or other.startswith(f"{ref}/"):
            raise BadInput(
                f'Git cannot make the branch "{branch}" while "{name}" exists. Choose another with --branch.'
            )
