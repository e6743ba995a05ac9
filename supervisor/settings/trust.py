"""Settings that come with a repository get power over the user's machine only once the user has seen them."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.userfiles import editing, read_user_file
from ramet.supervisor.text import argument, encodable

STORE = "trusted.toml"
_POWERFUL = ("hooks", "mcp_servers", "network", "host_ports", "readable", "writable", "env", "base_url")
_STRICTNESS = ("never", "on-request", "strict")


def powers(values: Mapping[str, Any], own: Settings) -> dict[str, Any]:
    """Those of a file's `values` that need trust, given the user's `own` settings."""
    found = {name: values[name] for name in _POWERFUL if values.get(name)}
    if "rules" in values and values["rules"].allow:
        found["rules"] = {"allow": values["rules"].allow}
    if _STRICTNESS.index(values.get("approvals", "strict")) < _STRICTNESS.index(own.approvals):
        found["approvals"] = values["approvals"]
    if own.model and not own.base_url and values.get("model", own.model).split("/")[0] != own.model.split("/")[0]:
        found["model"] = values["model"]
    return dict(msgspec.to_builtins(found))


def scripts(root: Path, values: Mapping[str, Any]) -> list[str]:
    """The repository's files that its hooks and servers name. They run outside the sandbox too."""
    lines = [hook.command for hook in values.get("hooks", ())]
    lines += [" ".join([server.command or "", *server.args]) for server in values.get("mcp_servers", {}).values()]
    words = {word for line in lines for word in re.split(r"""[\s'";|&<>()=]+""", line)}
    paths = {Path(os.path.normpath(root / word)) for word in words}
    return sorted(str(path.relative_to(root)) for path in paths if path.is_relative_to(root) and os.path.isfile(path))


def require(root: Path, path: Path, values: Mapping[str, Any], own: Settings) -> None:
    if (wanted := powers(values, own)) and (known := _known(path)) != digest(root, path, values):
        state = "it or one of its scripts has changed since you trusted it" if known else "you have not trusted it"
        name = "" if path == root / ".ramet" / "config.toml" else f" {argument(str(path))}"
        raise BadInput(
            f"{path} sets {', '.join(wanted)}, and {state}. Such settings run programs outside the sandbox, widen it "
            f"or redirect the model. Review them with `ramet trust{name}`, or in CI pass --trust-repo."
        )


def digest(root: Path, path: Path, values: Mapping[str, Any]) -> str:
    parts = (hashlib.sha256(file.read_bytes()).digest() for file in [path, *map(root.joinpath, scripts(root, values))])
    return hashlib.sha256(b"".join(parts)).hexdigest()


def remember(path: Path, content: str | None) -> None:
    """`content` is a digest, or None to take trust away."""
    with editing(STORE) as store:
        store.pop(_key(path), None)
        store |= {_key(path): content} if content else {}


def _known(path: Path) -> object:
    return read_user_file(STORE).get(_key(path))


def _key(path: Path) -> str:
    return encodable(str(path.parent.resolve() / path.name))
