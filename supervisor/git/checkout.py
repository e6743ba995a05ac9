"""Reading the state of the user's working files."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.swap import is_file_or_link
from ramet.supervisor.textfile import read_text

UPDATES = "ramet-apply"  # this folder of the common git directory exists only while an `apply` is unfinished
# Each operation, after the file or folder that git keeps for it. The first that is found counts.
_OPERATIONS = {
    "rebase-apply/applying": "git am",
    "rebase-apply": "git rebase",
    "rebase-merge": "git rebase",
    "MERGE_HEAD": "git merge",
    "CHERRY_PICK_HEAD": "git cherry-pick",
    "REVERT_HEAD": "git revert",
    "sequencer": "git cherry-pick or git revert",
    "BISECT_START": "git bisect",
}
_TRUE = ("true", "yes", "on", "1")
_KEPT_AS_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD")


def git_folder(repo: Repository) -> Path:
    """Return the git directory of this checkout alone. In a linked worktree, that is not the common one."""
    return Path(repo.git("rev-parse", "--absolute-git-dir").text).resolve()


def checkout_key(repo: Repository, own: Path) -> str:
    """Return a name that tells the repository's worktrees apart, and stays the same when they are moved.

    `own` is the worktree's git directory.
    """
    return hashlib.sha256(os.fsencode(os.path.relpath(own, repo.common))).hexdigest()[:8]


def operation_in_progress(repo: Repository) -> str | None:
    """Return the git command that has stopped half-way in this checkout, if there is one."""
    folder = git_folder(repo)
    has_reftable = (repo.common / "reftable").exists()
    for name, command in _OPERATIONS.items():
        if (folder / name).exists() or (has_reftable and name in _KEPT_AS_REFS and repo.resolve(name)):
            return command
    return None


def unmerged_files(repo: Repository) -> list[str]:
    """Return the files whose conflicts have not been resolved."""
    return sorted({row.split("\t", 1)[1] for row in repo.git("ls-files", "-z", "--unmerged").fields})


def index_entries(repo: Repository, paths: Collection[str]) -> dict[str, str]:
    """Return the mode and the object that the index has for each of these paths that it holds."""
    wanted = set(paths)
    rows = (row.split("\t", 1) for row in repo.git("ls-files", "-z", "--stage").fields)
    return {path: entry for entry, path in rows if path in wanted}


def dependency_folders(repo: Repository, names: Collection[str]) -> list[str]:
    """Return the untracked folders that have one of these names, at any depth, relative to the root.

    Unless there are no names, the user's virtual environments with other names follow.
    """
    untracked = [entry.rstrip("/") for entry in repo.git("ls-files", "-z", "--others", "--directory").fields]
    folders = [path for path in untracked if (repo.root / path).is_dir()]
    found = [path for path in folders if PurePosixPath(path).name in names]
    others = [path for path in folders if PurePosixPath(path).name not in names]
    # Git does not look inside a folder that is new as a whole, and with --dirty such a folder is part of the project.
    for top in _not_ignored(repo, others):
        found += _folders_named(repo.root, top, names)
    if names:
        for path in _virtual_environments(repo):
            is_untracked = any(PurePosixPath(path).is_relative_to(folder) for folder in folders)
            if is_untracked and not any(PurePosixPath(path).is_relative_to(folder) for folder in found):
                found.append(path)
    return found


def _virtual_environments(repo: Repository) -> Iterator[str]:
    """Yield those virtual environments in the checkout that are called `env`, or that a variable names."""
    for name in ("env", os.environ.get("VIRTUAL_ENV"), os.environ.get("UV_PROJECT_ENVIRONMENT")):
        if not name:
            continue
        given = Path(os.path.normpath(repo.root / name))
        # The user may have entered the checkout through a link, and the folder itself may be a link out of it.
        folder = Path(os.path.realpath(given.parent), given.name)
        if repo.root in folder.parents and os.path.isfile(folder / "pyvenv.cfg"):
            yield str(folder.relative_to(repo.root))


def _not_ignored(repo: Repository, paths: list[str]) -> list[str]:
    if not paths:
        return []
    listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
    fields = repo.git("check-ignore", "-z", "--stdin", "--non-matching", "-v", stdin=listing, check=False).fields
    # Each path has four fields: the file and the line of the pattern that matched, that pattern, and the path.
    matches = zip(fields[2::4], fields[3::4], strict=True)
    return [path for pattern, path in matches if not pattern or pattern.startswith("!")]


def _folders_named(root: Path, top: str, names: Collection[str]) -> Iterator[str]:
    """Yield the outermost folders beneath `top` that have one of these names, except those in other repositories."""
    for parent, folders, files in os.walk(root / top):
        if ".git" in folders or ".git" in files:
            folders.clear()
        for name in folders:
            if name in names:
                yield os.path.relpath(os.path.join(parent, name), root)
        folders[:] = [name for name in folders if name not in names]


def _exact_case(repo: Repository) -> tuple[str, ...]:
    """Return the options that make git tell `a` from `A`, if the disk does and `core.ignoreCase` says otherwise.

    They also make ignore patterns exact. What the user's own git ignores must then be left out by `_not_ignored`.
    """
    if repo.config.get("core.ignorecase", "").lower() not in _TRUE or os.path.lexists(repo.root / ".GIT"):
        return ()
    return ("-c", "core.ignoreCase=false")


def uncommitted(repo: Repository, dependencies: Collection[str]) -> list[str]:
    """Return the paths that are changed or untracked, apart from the dependency folders."""
    exact = _exact_case(repo)
    entries = repo.git(*exact, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal").fields
    # An entry begins with two letters of status and a space.
    paths = [entry[3:] for entry in entries]
    if exact:
        paths = _not_ignored(repo, paths)
    return [path for path in paths if path.rstrip("/") not in dependencies]


@contextmanager
def working_tree(
    repo: Repository, dependencies: Collection[str], even_if_ignored: Collection[str] = ()
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the tree of the working files as they are, and the environment that names a scratch index of that tree."""
    index = repo.git("rev-parse", "--path-format=absolute", "--git-path", "index").text
    with tempfile.TemporaryDirectory(prefix="ramet-", ignore_cleanup_errors=True) as scratch:
        env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        with suppress(FileNotFoundError):
            # The copy keeps the index's modification time, by which git spots quick edits.
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        exact = _exact_case(repo)
        repo.git(*exact, "add", "--update", env=env)
        others = repo.git(*exact, "ls-files", "-z", "--others", "--exclude-standard", env=env).fields
        if exact:
            others = _not_ignored(repo, others)
        untracked = [os.fsencode(path) for path in others]
        left_out = tuple(bytes(Path(folder)) + b"/" for folder in dependencies)
        # A name that ends in a slash is a repository of its own.
        files = [path for path in untracked if not path.endswith(b"/")]
        new = [path + b"\0" for path in files if not (path + b"/").startswith(left_out)]
        new += [os.fsencode(path) + b"\0" for path in even_if_ignored if is_file_or_link(repo.root, path)]
        repo.git(*exact, "update-index", "--add", "-z", "--stdin", stdin=b"".join(new), env=env)
        yield repo.git("write-tree", env=env).text, env


def ignored_files(repo: Repository, patterns: Collection[str], dependencies: Collection[str]) -> list[str]:
    """Return the ignored files that match `patterns` or a line of `.worktreeinclude`, both read as in `.gitignore`."""
    lines = list(patterns)
    include_file = repo.root / ".worktreeinclude"
    if include_file.is_file():
        lines += [line.strip() for line in read_text(include_file).split("\n")]
    options = [f"--exclude={line}" for line in lines if line and not line.startswith("#")]
    if not options:
        return []
    outside_dependencies = [f":(exclude,literal){folder}" for folder in dependencies]
    matching = repo.git("ls-files", "-z", "--others", "--ignored", *options, "--", *outside_dependencies).out
    if not matching:
        return []
    ignored = repo.git("check-ignore", "-z", "--stdin", stdin=matching, check=False).fields
    return [path for path in ignored if (repo.root / path).is_file()]


def sparse_patterns(repo: Repository) -> bytes | None:
    """Return the patterns of the user's sparse checkout, or None if the checkout is not sparse."""
    if repo.config.get("core.sparsecheckout", "").lower() not in _TRUE:
        return None
    file = Path(repo.git("rev-parse", "--path-format=absolute", "--git-path", "info/sparse-checkout").text)
    return file.read_bytes() if file.is_file() else None


def submodules(repo: Repository, prefix: str = "") -> dict[str, Repository | None]:
    """Return the submodules by path, at any depth. None stands for one that the user has not checked out."""
    found: dict[str, Repository | None] = {}
    if not (repo.root / ".gitmodules").is_file():
        return found
    for row in repo.git("ls-files", "-z", "-t", "--stage").fields:
        info, path = row.split("\t", 1)
        # "H" marks an entry that is not left out by a sparse checkout, and 160000 is the mode of a submodule.
        if not info.startswith("H 160000"):
            continue
        folder = repo.root / path
        inner = Repository(folder) if (folder / ".git").exists() else None
        found[prefix + path] = inner
        if inner and inner.root == folder:
            found |= submodules(inner, f"{prefix}{path}/")
    return found


def came_with(repo: Repository, file: Path) -> bool:
    """Return whether a file came with the repository, and so may not be the user's own writing."""
    # If the file is a link, both the link and its target count.
    places = {file.resolve(), file.absolute().parent.resolve() / file.name}
    inside = [str(place.relative_to(repo.root)) for place in places if place.is_relative_to(repo.root)]
    if any(path.startswith(".ramet/") for path in inside) or ".ramet" in file.parts[-3:-1]:
        return True
    if not inside or repo.in_place:
        return False
    return bool(repo.git("--literal-pathspecs", "ls-files", "--recurse-submodules", "--", *inside).out)


def file_count(repo: Repository) -> int:
    """Return the number of tracked files."""
    return repo.git("ls-files", "-z").out.count(b"\0")
