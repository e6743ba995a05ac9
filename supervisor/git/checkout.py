"""Reading the state of the user's working files."""

import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from ramet.supervisor.git.repository import Repository


def dependency_folders(repo: Repository, names: Collection[str]) -> list[str]:
    """Untracked folders with one of these names, at any depth, relative to the root."""
    untracked = (entry.rstrip("/") for entry in repo.git("ls-files", "-z", "--others", "--directory").fields)
    return [path for path in untracked if PurePosixPath(path).name in names and (repo.root / path).is_dir()]


def uncommitted(repo: Repository, dependencies: Collection[str]) -> list[str]:
    entries = repo.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal").fields
    return [entry[3:] for entry in entries if entry[3:].rstrip("/") not in dependencies]


@contextmanager
def working_tree(repo: Repository, dependencies: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The tree of the working files as they are, and the environment that names a scratch index which matches it."""
    index = repo.git("rev-parse", "--path-format=absolute", "--git-path", "index").text
    with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
        env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        with suppress(FileNotFoundError):
            shutil.copy2(index, env["GIT_INDEX_FILE"])  # with its time, by which git spots quick edits
        repo.git("add", "--update", env=env)
        untracked = repo.git("ls-files", "-z", "--others", "--exclude-standard", env=env).out.split(b"\0")[:-1]
        left_out = tuple(bytes(Path(folder)) + b"/" for folder in dependencies)
        # A name that ends in a slash is a repository of its own.
        new = [path + b"\0" for path in untracked if not path.endswith(b"/") and not (path + b"/").startswith(left_out)]
        repo.git("update-index", "--add", "-z", "--stdin", stdin=b"".join(new), env=env)
        yield repo.git("write-tree", env=env).text, env


def filters(repo: Repository) -> set[str]:
    """The drivers that the user's git runs on files as it commits them."""
    return {found[1] for key in repo.config if (found := re.fullmatch(r"filter\.(.+)\.(clean|process)", key))}


def filtered(repo: Repository, old: str, new: str) -> list[str]:
    """The files with new content that a filter should have handled. One that was only moved is as it should be."""
    drivers = filters(repo)
    if not drivers:
        return []
    written = repo.git("diff-tree", "-r", "-z", "--name-only", "-M100%", "--diff-filter=AM", old, new).out
    fields = repo.git("check-attr", "-z", "--stdin", "filter", stdin=written).fields
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in drivers]
