"""What Ramet must know to run one kind of agent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ramet.supervisor.agents.external.acp import Acp
from ramet.supervisor.agents.external.protocol import AgentProtocol, Opening
from ramet.supervisor.log import keys
from ramet.supervisor.models.providers import Api, Route

# How long an agent must be ready to wait for one of Ramet's tools. A wait for children is cut to fit.
TOOL_SECONDS = 600


@dataclass(frozen=True)
class Login:
    """A subscription's credentials. Unlike a key, they go into the sandbox."""

    source: str
    hosts: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # relative to its private home
    advice: str | None = None  # how to get one that lasts longer


@dataclass(frozen=True)
class Gateway:
    api: Api
    url: str
    key: str
    own_server: bool


@dataclass(frozen=True)
class Recipe:
    args: list[str]
    env: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)  # relative to its private home


class Adapter:
    protocol: ClassVar[type[AgentProtocol]] = Acp
    reads_results: ClassVar[bool] = True  # whatever a tool returns reaches its model
    package: ClassVar[str] = ""
    sign_in: ClassVar[str] = ""
    apis: tuple[Api, ...] = ()

    def login(self, model: str | None) -> Login | Route | None:
        """The user's, or a key that its own files hold. None if the user is logged out."""
        raise NotImplementedError

    def recipe(self, home: Path, opening: Opening, model: str | None, gateway: Gateway | None) -> Recipe:
        raise NotImplementedError


def read_login(path: Path) -> dict[str, Any]:
    """Empty if it is absent or damaged. Whatever in it could be a token is kept out of the log from now on."""
    try:
        found = json.loads(path.read_bytes(), object_hook=_remember)
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _remember(table: dict[str, Any]) -> dict[str, Any]:
    secret = ("token", "key", "access", "refresh", "secret")
    keys.logins.update(
        value for name, value in table.items() if isinstance(value, str) and name.lower().endswith(secret)
    )
    return table
