"""The files with which a child's own git directory begins."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path

from ramet.supervisor.git.repository import Repository

# How files are written out and compared. Remotes, credentials and hooks are not passed on.
_PASSED = ("autocrlf", "eol", "filemode", "symlinks", "ignorecase", "precomposeunicode", "sparsecheckoutcone")


def object_folders(repo: Repository) -> list[Path]:
    """The repository's object store and every store that it borrows from, however long the chain."""
    found = [repo.common / "objects"]
    for store in found:
        for line in os.fsdecode(_read(store / "info" / "alternates")).splitlines():
            other = (store / line).resolve()
            if line and not line.startswith("#") and other not in found and other.is_dir():
                found.append(other)
    return [store.resolve() for store in found]


def template(
    repo: Repository, objects: Sequence[Path], withheld: Sequence[str] = (), extra: Mapping[str, str] = {}
) -> dict[str, bytes]:
    """Path to content. `objects` are the object stores as the child sees them, and `extra` is more configuration."""
    config = {key: repo.config[key] for name in _PASSED if (key := f"core.{name}") in repo.config}
    hashing = repo.config.get("extensions.objectformat")
    config |= {"core.repositoryformatversion": str(int(bool(hashing))), "submodule.active": ".", **extra}
    config |= {"extensions.objectformat": hashing} if hashing else {}
    ignored = [
        "__pycache__/",
        ".ramet-draft-*",
        *map(exact_pattern, withheld),
    ]
    files = {
        "config": os.fsencode("".join(starmap(_entry, config.items()))),
        "packed-refs": repo.git(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"
        ).out,
        "objects/info/alternates": b"".join(bytes(store) + b"\n" for store in objects),
        "info/exclude": b"\n".join(
            [
                _personal(repo, "excludesfile", "ignore"),
                _read(repo.common / "info" / "exclude"),
                *map(os.fsencode, ignored),
                b"",
            ]
        ),
        "info/attributes": _read(repo.common / "info" / "attributes"),
    }
    if shallow := _read(repo.common / "shallow"):
        files["shallow"] = shallow
    return files


def exact_pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def global_config(repo: Repository) -> bytes:
    """Stands in for the user's own, which may ask for signing, hooks and credential helpers."""
    who = repo.identity
    return os.fsencode(
        f"[user]\n\tname = {_quoted(who.name)}\n\temail = {_quoted(who.email)}\n"
        "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
    )


def create(folder: Path, files: dict[str, bytes], commit: str) -> None:
    for name in ("objects/info", "refs", "info"):
        (folder / name).mkdir(parents=True)
    for name, content in {**files, "HEAD": f"{commit}\n".encode()}.items():
        (folder / name).write_bytes(content)


def _personal(repo: Repository, key: str, default: str) -> bytes:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", default)
    return _read(repo.root / os.path.expanduser(repo.config.get(f"core.{key}", usual)))


def _read(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) else b""


def _entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    middle, _, name = rest.rpartition(".")
    return f"[{section}{f' {_quoted(middle)}' if middle else ''}]\n\t{name} = {_quoted(value)}\n"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
