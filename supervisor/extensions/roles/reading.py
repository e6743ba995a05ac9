"""Reading one role's file, which may have been written for Claude Code. Only the keys named here have any effect."""

import os
import re
from pathlib import Path
from typing import cast

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.frontmatter import parse_value, parse_yaml, read_body, read_raw_fields
from ramet.supervisor.log.events import AgentRole
from ramet.supervisor.settings.schema import EFFORTS, Effort
from ramet.supervisor.text import one_line

_MAX_BYTES = 1 << 20
_NAME = re.compile(r"\w[\w.+&/-]{0,99}")
# A tool's name, and what narrows it, as in `Bash(git diff:*)`.
_TOOL = re.compile(r"[\w.*/-]+(?:[ \t]*\([^)]*\)?)?")
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")
_ALL_TOOLS = (("*",), ("all",), ("all", "tools"), ("inherit",), ("null",))
_HIGHER_EFFORTS = ("xhigh", "max")
_READ_KEYS = ("name", "description", "tools", "disallowedtools", "model", "effort", "readonly")


class RoleFile(Struct, frozen=True, kw_only=True):
    """A role, with what its file says besides the instructions and limits that are logged."""

    role: AgentRole
    description: str
    model: str | None
    effort: Effort | None
    read_only: bool
    ignored: tuple[str, ...]  # its keys that have no effect
    level: str  # "project" or "user"
    path: Path


def read_role(path: Path, level: str) -> RoleFile:
    """Return the role in a file, or raise `BadInput` with what is wrong with it."""
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a file.")
    if os.path.getsize(path) > _MAX_BYTES:
        raise BadInput(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB for a role. Shorten it.")
    written = read_raw_fields(path)
    fields = {_folded(key): text for key, text in written.items()}

    def value(key: str) -> str:
        return parse_value(fields.get(key, ""))

    name = (value("name") or path.stem).replace(" ", "-")
    if not _NAME.fullmatch(name):
        raise BadInput(f'{path}: the name "{one_line(name)}" must be up to 100 letters, digits, dots and hyphens.')
    if not value("description"):
        raise BadInput(f'{path} has no description. Add a line "description: ..." to its front matter.')
    tools = _tools(fields.get("tools", ""), path)
    if tools and tuple(map(str.lower, tools)) in _ALL_TOOLS:
        tools = None
    disallowed = _tools(fields.get("disallowedtools", ""), path) or ()
    plans = value("permissionmode").lower() == "plan"
    read_keys = (*_READ_KEYS, "permissionmode") if plans else _READ_KEYS
    return RoleFile(
        role=AgentRole(name, read_body(path), tools=tools, disallowed_tools=disallowed),
        description=value("description"),
        model=value("model") or None,
        effort=_effort(value("effort").lower(), path),
        read_only=_switch(value("readonly").lower(), path) or plans,
        ignored=tuple(key for key in written if _folded(key) not in read_keys),
        level=level,
        path=path,
    )


def _folded(key: str) -> str:
    """Return the form in which `disallowedTools`, `disallowed_tools` and `disallowed-tools` are one key."""
    return re.sub(r"[-_]", "", key)


def _tools(text: str, path: Path) -> tuple[str, ...] | None:
    """Return the names in a list or in a line of text, or None if the key has no value."""
    value = parse_yaml(text)
    if value == "":
        return None
    if value == text:  # YAML has refused it, and so has not taken out its comments
        value = _COMMENT.sub("", text)
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise BadInput(f'{path}: its tools must be a list of names, as in "tools: Read, Grep".')
    return tuple(name for item in items for name in _TOOL.findall(str(item)) if name != "-")


def _effort(word: str, path: Path) -> Effort | None:
    if word in ("", "inherit"):
        return None
    if word in _HIGHER_EFFORTS:
        return "high"
    if word in EFFORTS:
        return cast(Effort, word)
    raise BadInput(f'{path}: the effort "{one_line(word)}" is not known. Write low, medium or high.')


def _switch(word: str, path: Path) -> bool:
    if word not in ("", "false", "no", "true", "yes"):
        raise BadInput(f'{path}: read_only is "{one_line(word)}". Write true or false.')
    return word in ("true", "yes")
