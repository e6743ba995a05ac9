"""The files with which a child's own git directory begins."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository

# These say how files are written out and compared. Remotes, credentials and hooks are not passed on, and what describes
# the disk is found out by `disk_traits`.
_INHERITED_SETTINGS = ("autocrlf", "eol", "precomposeunicode", "sparsecheckoutcone")
_MAX_FILE_BYTES = 64 << 20


def object_folders(repo: Repository) -> list[Path]:
    """Return the repository's object store and every store that it borrows from, however long the chain."""
    found = [repo.common / "objects"]
    for store in found:
        for line in os.fsdecode(_read(store / "info" / "alternates")).splitlines():
            other = (store / line).resolve()
            if line and not line.startswith("#") and other not in found and other.is_dir():
                found.append(other)
    return [store.resolve() for store in found]


def template(
    repo: Repository, objects: Sequence[Path], excluded: Sequence[str] = (), extra: Mapping[str, str] = {}
) -> dict[str, bytes]:
    """Return the content of each file, by path.

    `objects` are the object stores as the child sees them, `excluded` are paths to ignore, and `extra` is more
    configuration.
    """
    ignored = ["__pycache__/", ".ramet-draft-*", *map(exact_pattern, excluded)]
    exclude_parts = [
        _personal_file(repo, "excludesfile", "ignore"),
        _read(repo.common / "info" / "exclude"),
        *map(os.fsencode, ignored),
    ]
    refs = repo.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
    files = {
        "config": _config(repo, extra),
        "packed-refs": refs.out,
        "objects/info/alternates": b"".join(bytes(store) + b"\n" for store in objects),
        "info/exclude": b"".join(part + b"\n" for part in exclude_parts),
        "info/attributes": _read(repo.common / "info" / "attributes"),
    }
    if shallow := _read(repo.common / "shallow"):
        files["shallow"] = shallow
    return files


def exact_pattern(path: str) -> str:
    """Return the ignore pattern that matches `path` and nothing else."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def global_config(repo: Repository) -> bytes:
    """Return a child's global configuration. The user's own may ask for signing, hooks and credential helpers."""
    who = repo.identity
    return os.fsencode(
        f"[user]\n\tname = {_quoted(who.name)}\n\temail = {_quoted(who.email)}\n"
        "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
    )


def personal_attributes(repo: Repository) -> bytes:
    """Return the user's own attributes, which rank below those of the repository."""
    return _personal_file(repo, "attributesfile", "attributes")


def config_entries(settings: Mapping[str, str]) -> bytes:
    """Return the text that gives these settings, when it is added to a file of git's configuration."""
    return os.fsencode("".join(_config_entry(key, value) for key, value in settings.items()))


def create(folder: Path, files: dict[str, bytes], commit: str) -> None:
    """Make a git directory from a template, with `commit` as its HEAD."""
    for name in ("objects/info", "refs", "info"):
        (folder / name).mkdir(parents=True)
    for name, content in {**files, "HEAD": f"{commit}\n".encode()}.items():
        (folder / name).write_bytes(content)


def _config(repo: Repository, extra: Mapping[str, str]) -> bytes:
    inherited = [f"core.{name}" for name in _INHERITED_SETTINGS]
    config = {key: repo.config[key] for key in inherited if key in repo.config}
    object_format = repo.config.get("extensions.objectformat")
    config["core.repositoryformatversion"] = "1" if object_format else "0"
    config["submodule.active"] = "."
    config.update(extra)
    if object_format:
        config["extensions.objectformat"] = object_format
    return config_entries(config)


def _personal_file(repo: Repository, key: str, default: str) -> bytes:
    """Return the content of the user's file that the setting `core.<key>` names."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", default)
    return _read(repo.root / os.path.expanduser(repo.config.get(f"core.{key}", usual)))


def _read(path: Path) -> bytes:
    if not os.path.isfile(path):
        return b""
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise BadInput(f"{path}: the file is over the limit of {_MAX_FILE_BYTES >> 20} MiB. Shorten it.")
    return content


def _config_entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    if subsection:
        section += f" {_quoted(subsection)}"
    return f"[{section}]\n\t{name} = {_quoted(value)}\n"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
