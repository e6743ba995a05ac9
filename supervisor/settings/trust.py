"""Settings that come with a repository get power over the user's machine only once the user has seen them."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.command import Git
from ramet.supervisor.settings.choice import BUILT_IN, choose
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.userfiles import editing, read_user_file
from ramet.supervisor.text import argument, encodable

STORE = "trusted.toml"
_POWERFUL = (
    "hooks",
    "mcp_servers",
    "agents",
    "network",
    "host_ports",
    "readable",
    "writable",
    "env",
    "base_url",
    "cluster",
    "pr_each",
    "results",
    "junit",
    "checkpoint",
)
_STRICTNESS = ("never", "on-request", "strict")


def powers(values: Mapping[str, Any], own: Settings, tasks: Sequence[TaskSpec] = ()) -> dict[str, Any]:
    """Those of a file's `values`, and of its tasks' choices, that need trust, given the user's `own` settings."""
    found = {name: values[name] for name in _POWERFUL if values.get(name)}
    # A price, or a table that replaces the user's own, could get round a budget or hide that a model trains.
    tables = values.get("models", {})
    if changed := {name: one for name, one in tables.items() if name in own.models or one.input_price is not None}:
        found["models"] = changed
    if "rules" in values and values["rules"].allow:
        found["rules"] = {"allow": values["rules"].allow}
    if _STRICTNESS.index(values.get("approvals", "strict")) < _STRICTNESS.index(own.approvals):
        found["approvals"] = values["approvals"]
    if values.get("apply") and not own.apply:
        found["apply"] = True
    if own.review and False in (values.get("review"), *(task.review for task in tasks)):
        found["review"] = False
    theirs = msgspec.structs.replace(
        own, **{name: values[name] for name in ("agent", "agents", "model") if name in values}
    )
    choices = [choose(theirs), *(choose(theirs, task, lane) for task in tasks for lane in task.lanes)]
    # Another vendor's agent gets that vendor's key or login, and is under no approvals.
    if agents := sorted({choice.agent for choice in choices} - {BUILT_IN, own.agent or BUILT_IN}):
        found["agent"] = agents
    if own.model and not own.base_url:
        named = {choice.model for choice in choices if choice.model and "/" in choice.model}
        if models := sorted(model for model in named if model.split("/")[0] != own.model.split("/")[0]):
            found["model"] = models
    return dict(msgspec.to_builtins(found))


def scripts(root: Path, values: Mapping[str, Any]) -> dict[str, str]:
    """The hash of each tracked file that its hooks and servers may name. Those run outside the sandbox too."""
    lines = [hook.command for hook in values.get("hooks", ())]
    lines += [shlex.join([server.command or "", *server.args]) for server in values.get("mcp_servers", {}).values()]
    if not lines:
        return {}
    pieces = r"""'([^']*)'|"([^"]*)"|([^\s'";|&<>()=]+)"""
    found = [word for line in lines for match in re.findall(pieces, line) for word in match]
    # By the last part alone, since `cd` or a variable may supply the rest.
    names = {os.path.basename(word) for whole in found for word in (whole, *whole.split())}
    tracked = Git(root)("ls-files", "-z", check=False)
    paths = [word for word in found if not os.path.isabs(word)] if tracked.code else tracked.fields
    return {
        path: file_hash(root / path)
        for path in paths
        if os.path.basename(path) in names and os.path.isfile(root / path)
    }


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if os.path.isfile(path) else ""


def require(root: Path, path: Path, values: Mapping[str, Any], wanted: Collection[str]) -> None:
    if wanted and (known := _known(path)) != digest(root, path, values):
        state = "it or one of its scripts has changed since you trusted it" if known else "you have not trusted it"
        name = "" if path == root / ".ramet" / "config.toml" else f" {argument(str(path))}"
        raise BadInput(
            f"{path} sets {', '.join(wanted)}, and {state}. Such settings act outside the sandbox, widen it "
            f"or redirect the model. Review them with `ramet trust{name}`, or in CI pass --trust-repo."
        )


def changed_script(root: Path, at_start: Mapping[str, str]) -> str | None:
    """Why a session's hooks and servers may not run now. A merge or a pull may have replaced what the user saw."""
    for path, before in at_start.items():
        if (now := file_hash(root / path)) != before and now != _known(root / path):
            return f"{path} has changed since the session began. Read it, then run: ramet trust {argument(path)}"
    return None


def digest(root: Path, path: Path, values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([file_hash(path), scripts(root, values)]).encode()).hexdigest()


def remember(path: Path, content: str | None) -> None:
    """`content` is a digest, or None to take trust away."""
    with editing(STORE) as store:
        store.pop(_key(path), None)
        store |= {_key(path): content} if content else {}


def _known(path: Path) -> object:
    return read_user_file(STORE).get(_key(path))


def _key(path: Path) -> str:
    return encodable(str(path.parent.resolve() / path.name))
