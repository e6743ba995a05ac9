"""Keeping provider keys out of the log, even when a prompt or a file happens to hold one."""

import json
import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

import msgspec

R = TypeVar("R", bound=msgspec.Struct)

KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "RAMET_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "CODEX_API_KEY"),
    *("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN"),
)
# Anything shorter is a placeholder for a local server, such as "ollama", and is likely to be an ordinary word too.
SHORTEST_SECRET = 12
logins: set[str] = set()  # tokens that this process has read from other agents' files


def without_keys(record: R) -> R:
    known = (*(os.environ.get(name, "").strip() for name in KEY_VARIABLES), *logins)
    keys = [key for key in known if len(key) >= SHORTEST_SECRET]
    if not keys:
        return record
    text = cleaned = json.dumps(msgspec.to_builtins(record))
    for key in keys:
        cleaned = cleaned.replace(json.dumps(key)[1:-1], "[key]")
    return record if cleaned == text else msgspec.convert(json.loads(cleaned), type(record))


def without_key(text: str, key: str) -> str:
    """Some servers quote the key that they refuse."""
    return text.replace(key, "[key]") if len(key) >= 8 else text


def chosen_variables(wanted: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """A provider's key passes only by its full name, never by a pattern."""
    if isinstance(wanted, Mapping):
        return dict(wanted)
    env: dict[str, str] = {}
    for name, equals, value in (entry.partition("=") for entry in wanted):
        matching = (key for key in os.environ if key == name or (fnmatchcase(key, name) and key not in KEY_VARIABLES))
        env |= {name: value} if equals else {key: os.environ[key] for key in matching}
    return env
