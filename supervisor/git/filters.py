"""The user's git filters, Git LFS among them.

A filter runs inside each sandbox, unless a setting names it or its program is missing. It is then "skipped". Wherever a
function here takes `by_setting`, that is the list of filters that the setting names.
"""

import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from ramet.supervisor.git.attributes import attributes
from ramet.supervisor.git.blobs import read_blobs
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import listing

_FILTER_KEY = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
# A Git LFS pointer. The group is the content's hash.
_POINTER = re.compile(rb"version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})")


def drivers(repo: Repository) -> set[str]:
    """Return the names of the filters for which the user has configured a command."""
    names = set()
    for key, command in repo.config.items():
        found = _FILTER_KEY.fullmatch(key)
        if found and command:
            names.add(found[1])
    return names


def skipped(repo: Repository, by_setting: Collection[str]) -> set[str]:
    """Return the names of the configured filters that do not run in a sandbox."""
    names = set(by_setting)
    if not shutil.which("git-lfs"):
        names.add("lfs")
    return drivers(repo) & names


def config(repo: Repository, by_setting: Collection[str]) -> dict[str, str]:
    """Return the git settings that make the filters run in a sandbox."""
    values = {"lfs.skipdownloaderrors": "true"}
    for name in sorted(drivers(repo) - skipped(repo, by_setting)):
        # A required filter must work in both directions, so `cat` stands in for a missing command.
        for key in (f"filter.{name}.clean", f"filter.{name}.smudge"):
            values[key] = repo.config.get(key) or "cat"
        if process := repo.config.get(f"filter.{name}.process"):
            values[f"filter.{name}.process"] = process
        # Otherwise a filter that failed would let a file be committed as the user's git never would.
        values[f"filter.{name}.required"] = "true"
    return values


def large_file_store(repo: Repository) -> Path:
    """Return the folder in which Git LFS keeps the content of large files."""
    return (repo.common / repo.config.get("lfs.storage", "lfs") / "objects").resolve()


def large_file(store: Path, digest: str) -> Path:
    """Return where the content with this hash lies in a Git LFS store."""
    return store / digest[:2] / digest[2:4] / digest


def uses_large_files(repo: Repository) -> bool:
    """Return whether the repository shows a sign of using Git LFS."""
    file = repo.root / ".gitattributes"
    return large_file_store(repo).is_dir() or (file.is_file() and b"filter=lfs" in file.read_bytes())


def caveats(repo: Repository, by_setting: Collection[str]) -> list[str]:
    """Return a warning for each group of files that children will not see as they might expect."""
    warnings = []
    left_out = skipped(repo, by_setting)
    for name in sorted(left_out):
        if paths := repo.git("ls-files", "-z", f":(attr:filter={name})", check=False).fields:
            warnings.append(
                f"The git filter {name} does not run in the sandbox. Children see {listing(paths, 3)} as stored "
                "(a pointer, or encrypted), and work that writes such a file is not merged."
            )
    if "lfs" not in left_out and uses_large_files(repo) and (paths := _pointers_without_content(repo)):
        warnings.append(
            f"These Git LFS files are pointers, without their content: {listing(paths, 3)}. "
            "`git lfs install && git lfs pull` in the user's checkout fetches it."
        )
    return warnings


def unfiltered(repo: Repository, by_setting: Collection[str], old: str, new: str) -> list[str]:
    """Return the files with new content that a skipped filter should have handled. A mere move is no new content."""
    names = skipped(repo, by_setting)
    if not names:
        return []
    # A file counts if any commit of the work writes it, even one that a later commit undoes.
    steps = f"{new} {old}\n".encode() + repo.git("rev-list", "--no-merges", f"{old}..{new}").out
    compare = ("diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--name-only", "-M100%", "--diff-filter=AM")
    written = set(repo.git(*compare, stdin=steps).fields)
    # The attributes that the work began with count as well as those that it leaves.
    trees = [old]
    if any(path.rpartition("/")[2] == ".gitattributes" for path in written):
        trees.append(new)
    found = set()
    for tree in trees:
        for path, values in attributes(repo.git, tree, written, ["filter"]).items():
            if values.get("filter") in names:
                found.add(path)
    return sorted(found)


def _pointers_without_content(repo: Repository) -> list[str]:
    blobs = {}
    for row in repo.git("ls-files", "-z", "-t", "--stage", ":(attr:filter=lfs)").fields:
        info, path = row.split("\t", 1)
        tag, _mode, blob, _stage = info.split()
        if tag == "H":  # it is not left out by a sparse checkout
            blobs[path] = blob
    digests = read_blobs(repo.git, blobs.values(), _digest_in_pointer)
    pointers = {path: digest for path, blob in blobs.items() if (digest := digests[blob])}
    if "lfs" not in drivers(repo):
        return list(pointers)
    store = large_file_store(repo)
    return [path for path, digest in pointers.items() if not large_file(store, digest).exists()]


def _digest_in_pointer(pieces: Iterator[bytes]) -> str | None:
    found = _POINTER.match(next(pieces, b""))
    return found[1].decode() if found else None
