"""The commit from which a session starts."""

from dataclasses import dataclass

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git import checkout
from ramet.supervisor.git.plain import PlainFolder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import count, listing


@dataclass(frozen=True)
class Origin:
    """Where a session starts from."""

    base: str
    dirty: bool
    notices: tuple[str, ...]


def find_origin(repo: Repository, settings: Settings) -> Origin:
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
    for name in ("base", "branch", "review", "cluster", "checkpoint"):
        if getattr(settings, name):
            raise BadInput(
                f"--{name} needs a git repository, and {folder.root} is not in one. Drop it, or run `git init`."
            )
    notice = (
        f"{folder.root} is not in a git repository, so there is no isolation: all children work in this folder at "
        "once, and nothing is saved, merged or can be undone."
    )
    return Origin(folder.establish(), False, (notice,))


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
