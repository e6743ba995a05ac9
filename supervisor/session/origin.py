"""The commit from which a session starts."""

import shlex

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git import checkout
from ramet.supervisor.git.partial import is_partial
from ramet.supervisor.git.plain import MAX_SEARCHED, PlainFolder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import count, listing


class Origin(Struct, frozen=True):
    """The commit that a session starts from, and what the user should know about it."""

    base: str
    dirty: bool  # the base is a snapshot of uncommitted changes
    notices: tuple[str, ...]
    left_out: tuple[str, ...] = ()  # the paths whose uncommitted changes are not in the base


def find_origin(repo: Repository, settings: Settings) -> Origin:
    """Return where the session starts. With `dirty`, this commits a snapshot of the user's working files."""
    if isinstance(repo, PlainFolder):
        return _in_place(repo, settings)
    repo.git.version()  # it refuses a git that is too old
    base = base_commit(repo, settings)
    dependencies = checkout.dependency_folders(repo, settings.dependencies)
    changes = [] if settings.base else checkout.uncommitted(repo, dependencies)
    if not changes:
        return Origin(base=base, dirty=False, notices=())
    if settings.dirty:
        with checkout.working_tree(repo, dependencies) as (tree, _):
            snapshot = repo.commit(tree, [base], "Uncommitted changes at the start of a Ramet session")
        return Origin(base=snapshot, dirty=True, notices=())
    left_out = f"{count(len(changes), 'path')} were left out ({listing(changes, 3)})"
    notice = f"Uncommitted changes to {left_out}. --dirty includes them."
    return Origin(base=base, dirty=False, notices=(notice,), left_out=tuple(changes))


def _in_place(folder: PlainFolder, settings: Settings) -> Origin:
    for name in ("base", "branch", "review", "must_change", "fix", "cluster", "checkpoint"):
        if getattr(settings, name):
            flag = "--" + name.replace("_", "-")
            raise BadInput(
                f"{flag} needs a git repository, and {folder.root} is not in one. Drop it, or run `git init`."
            )
    folder.refuse_home()
    search = folder.find_repositories(settings.dependencies)
    if search.found:
        raise BadInput(
            f"{folder.root} is not in a git repository, but it holds some: {listing(search.found, 3)}. Children would "
            "change them in place, and nothing could be undone. Run Ramet in each repository by itself, as in: "
            f"cd {shlex.quote(str(folder.root / search.found[0]))} && ramet ..."
        )
    notices = [
        f"{folder.root} is not in a git repository, so there is no isolation: all children work in this folder at "
        "once, and nothing is saved, merged or can be undone."
    ]
    if not search.complete:
        notices.append(
            f"Only its nearest {MAX_SEARCHED:,} files and folders were searched for git repositories. "
            "Children can change any that lie beyond those."
        )
    return Origin(base=folder.establish(), dirty=False, notices=tuple(notices))


def base_commit(repo: Repository, settings: Settings) -> str:
    """Return the commit that `base` names, or else HEAD."""
    if settings.base and settings.dirty:
        raise BadInput("--dirty starts from your working files, so it cannot go with --base. Drop one.")
    if commit := repo.resolve(settings.base or "HEAD"):
        _require_all_files(repo, commit)
        return commit
    if settings.base:
        raise BadInput(f'--base: "{settings.base}" is not a commit in this repository. Check the name, or fetch it.')
    raise BadInput("This repository has no commits to start from. Make one: git add -A && git commit -m 'First commit'")


def _require_all_files(repo: Repository, commit: str) -> None:
    """Refuse a partial clone that lacks files of `commit`. It fetches them on demand, which a child cannot do."""
    if not is_partial(repo):
        return
    # A sparse checkout needs only the files that the user has too.
    if checkout.sparse_patterns(repo) is not None and commit == repo.resolve("HEAD"):
        return
    # Git prints a question mark before each object that is missing.
    objects = repo.git("rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", commit).out
    if b"?" in objects:
        raise BadInput(
            f"This partial clone lacks some files of {commit[:12]}, and children cannot fetch them. "
            f"This fetches them: git archive {commit[:12]} > /dev/null"
        )
