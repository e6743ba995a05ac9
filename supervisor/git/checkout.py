"""Reading the state of the user's working files."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.textfile import read_text


def dependency_folders(repo: Repository, names: Collection[str]) -> list[str]:
    """Untracked folders with one of these names, at any depth, relative to the root."""
    untracked = [entry.rstrip("/") for entry in repo.git("ls-files", "-z", "--others", "--directory").fields]
    found = [path for path in untracked if PurePosixPath(path).name in names and (repo.root / path).is_dir()]
    # Git stops at a folder that is new as a whole, and with --dirty that is part of the project.
    if others := [os.fsencode(path) + b"\0" for path in untracked if path not in found and (repo.root / path).is_dir()]:
        new = repo.git(
            "check-ignore", "-z", "--stdin", "--non-matching", "-v", stdin=b"".join(others), check=False
        ).fields
        for top in (path for pattern, path in zip(new[2::4], new[3::4], strict=True) if pattern[:1] in ("", "!")):
            for parent, folders, files in os.walk(repo.root / top):
                folders[:] = [] if ".git" in (*folders, *files) else folders
                found += [os.path.relpath(f"{parent}/{name}", repo.root) for name in folders if name in names]
                folders[:] = [name for name in folders if name not in names]
    return found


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


def ignored_files(repo: Repository, patterns: Collection[str], dependencies: Collection[str]) -> list[str]:
    """The ignored files that match `patterns` or a line of `.worktreeinclude`, both in the syntax of `.gitignore`."""
    listed = repo.root / ".worktreeinclude"
    lines = read_text(listed).split("\n") if listed.is_file() else []
    options = [f"--exclude={line}" for line in [*patterns, *map(str.strip, lines)] if line and not line.startswith("#")]
    if not options:
        return []
    elsewhere = [f":(exclude,literal){folder}" for folder in dependencies]
    matching = repo.git("ls-files", "-z", "--others", "--ignored", *options, "--", *elsewhere).out
    ignored = repo.git("check-ignore", "-z", "--stdin", stdin=matching, check=False).fields if matching else []
    return [path for path in ignored if (repo.root / path).is_file()]


def sparse_patterns(repo: Repository) -> bytes | None:
    if repo.config.get("core.sparsecheckout", "").lower() not in ("true", "yes", "on", "1"):
        return None
    file = Path(repo.git("rev-parse", "--path-format=absolute", "--git-path", "info/sparse-checkout").text)
    return file.read_bytes() if file.is_file() else None


def submodules(repo: Repository, prefix: str = "") -> dict[str, Repository | None]:
    """By path, at any depth. None stands for one that the user has not checked out."""
    found: dict[str, Repository | None] = {}
    if (repo.root / ".gitmodules").is_file():
        rows = (row.split("\t", 1) for row in repo.git("ls-files", "-z", "-t", "--stage").fields)
        for path in (path for info, path in rows if info.startswith("H 160000")):
            inner = found[prefix + path] = (
                Repository(repo.root / path) if (repo.root / path / ".git").exists() else None
            )
            found |= submodules(inner, f"{prefix}{path}/") if inner and inner.root == repo.root / path else {}
    return found


def came_with(repo: Repository, file: Path) -> bool:
    """Whether a file is the repository's, and so may not be the user's own writing."""
    places = {file.resolve(), file.absolute().parent.resolve() / file.name}
    inside = [str(place.relative_to(repo.root)) for place in places if place.is_relative_to(repo.root)]
    if any(path.startswith(".ramet/") for path in inside) or ".ramet" in file.parts[-3:-1]:
        return True
    return bool(
        inside
        and not repo.in_place
        and repo.git("--literal-pathspecs", "ls-files", "--recurse-submodules", "--", *inside).out
    )


def file_count(repo: Repository) -> int:
    return repo.git("ls-files", "-z").out.count(b"\0")
