"""The user's git filters, Git LFS among them. They run inside each sandbox, unless they cannot."""

import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import listing


def drivers(repo: Repository) -> set[str]:
    pattern = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
    return {found[1] for key, command in repo.config.items() if command and (found := pattern.fullmatch(key))}


def skipped(repo: Repository, by_setting: Collection[str]) -> set[str]:
    return drivers(repo) & {*by_setting, *(() if shutil.which("git-lfs") else ("lfs",))}


def config(repo: Repository, by_setting: Collection[str]) -> dict[str, str]:
    """Each is required, or one that failed would let a file be committed as the user's git never would."""
    values = {"lfs.skipdownloaderrors": "true"}
    for name in sorted(drivers(repo) - skipped(repo, by_setting)):
        own = {
            key: repo.config.get(key) for key in (f"filter.{name}.{step}" for step in ("clean", "smudge", "process"))
        }
        values |= {key: command or "cat" for key, command in own.items() if command or not key.endswith(".process")}
        values[f"filter.{name}.required"] = "true"
    return values


def large_file_store(repo: Repository) -> Path:
    return (repo.common / repo.config.get("lfs.storage", "lfs") / "objects").resolve()


def large_file(store: Path, digest: str) -> Path:
    return store / digest[:2] / digest[2:4] / digest


def uses_large_files(repo: Repository) -> bool:
    attributes = repo.root / ".gitattributes"
    return large_file_store(repo).is_dir() or (attributes.is_file() and b"filter=lfs" in attributes.read_bytes())


def caveats(repo: Repository, by_setting: Collection[str]) -> list[str]:
    """What children will see otherwise than they might expect."""
    found = []
    for name in sorted(left_out := skipped(repo, by_setting)):
        if paths := repo.git("ls-files", "-z", f":(attr:filter={name})", check=False).fields:
            found.append(
                f"The git filter {name} does not run in the sandbox. Children see {listing(paths, 3)} as stored "
                "(a pointer, or encrypted), and work that writes such a file is not merged."
            )
    if "lfs" not in left_out and uses_large_files(repo) and (paths := _pointers(repo)):
        found.append(
            f"These Git LFS files are pointers, without their content: {listing(paths, 3)}. "
            "`git lfs install && git lfs pull` in the user's checkout fetches it."
        )
    return found


def unfiltered(repo: Repository, by_setting: Collection[str], old: str, new: str) -> list[str]:
    """The files with new content that a skipped filter should have handled. One that was only moved is as it was."""
    names = skipped(repo, by_setting)
    if not names:
        return []
    # In any of its commits, and by the attributes as the work leaves them as well as by the user's.
    steps = f"{new} {old}\n".encode() + repo.git("rev-list", "--no-merges", f"{old}..{new}").out
    compare = ("diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--name-only", "-M100%", "--diff-filter=AM")
    written = repo.git(*compare, stdin=steps).out
    fields = repo.git("check-attr", "-z", "--stdin", "filter", stdin=written).fields
    if b".gitattributes\0" in written:
        with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            repo.git("-c", "core.sparseCheckout=false", "read-tree", new, env=env)
            fields += repo.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=written, env=env).fields
    return sorted({path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in names})


def _pointers(repo: Repository) -> list[str]:
    rows = [row.split("\t", 1) for row in repo.git("ls-files", "-z", "-t", "--stage", ":(attr:filter=lfs)").fields]
    blobs = {path: info.split()[2] for info, path in rows if info[0] == "H"}
    contents = repo.git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs.values()).encode()).text
    digests = dict(re.findall(r"(\w+) blob \d+\nversion \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})", contents))
    store = large_file_store(repo) if "lfs" in drivers(repo) else None
    return [
        path
        for path, blob in blobs.items()
        if blob in digests and not (store and large_file(store, digests[blob]).exists())
    ]
