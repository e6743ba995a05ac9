"""What Ramet must know to run one kind of agent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from ramet.supervisor.agents.external.acp import Acp
from ramet.supervisor.agents.external.protocol import AgentProtocol, Opening
from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.instructions.layouts import NativeReading
from ramet.supervisor.log import keys
from ramet.supervisor.models.providers import Provider
from ramet.supervisor.models.routes import Route
from ramet.supervisor.textfile import read_start

# How long an agent must be ready to wait for one of Ramet's tools. A wait for children is cut to fit.
TOOL_SECONDS = 600
# The agents' own bounds on a quiet stream ignore keep-alives. They are set to this, so that the proxy's hold.
QUIET_STREAM_SECONDS = 24 * 3600
MAX_LOGIN_BYTES = 4 << 20


@dataclass(frozen=True)
class Login:
    """A subscription's credentials. Unlike a key, they go into the sandbox."""

    source: str
    hosts: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # relative to its private home
    advice: str | None = None  # how to get one that lasts longer


class ProxyAccess(Struct, frozen=True):
    """How an agent reaches its ModelProxy from inside the sandbox."""

    provider: Provider  # whose API the agent must speak
    url: str
    key: str  # a dummy, which only that proxy takes
    own_server: bool

    @property
    def variables(self) -> dict[str, str]:
        """The provider's usual environment variables, set so that they lead to the proxy."""
        provider = self.provider
        return {provider.url_variables[0]: self.url + provider.path_prefix, provider.key_variables[0]: self.key}


@dataclass(frozen=True)
class Recipe:
    """The arguments, variables and files with which an agent's program is started."""

    args: list[str]
    env: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)  # relative to its private home


class Adapter:
    """The base for each kind of agent: where its login is, how it is started, and how it is spoken to."""

    protocol: ClassVar[type[AgentProtocol]] = Acp
    reads_results: ClassVar[bool] = True  # whatever a tool returns reaches its model
    native_reading: ClassVar[NativeReading] = NativeReading()  # Ramet gives it all other instructions
    takes_effort: ClassVar[bool] = False
    package: ClassVar[str] = ""  # on npm
    sign_in: ClassVar[str] = ""  # what the user does to log in
    providers: tuple[Provider, ...] = ()

    def login(self, model: str | None) -> Login | Route | None:
        """Return the user's login, or a key that the agent's own files hold, or None if the user is logged out."""
        raise NotImplementedError

    def recipe(self, home: Path, opening: Opening, model: str | None, proxy: ProxyAccess | None) -> Recipe:
        """Return how to start the program. `proxy` is None for an agent on a login."""
        raise NotImplementedError


def read_login(path: Path) -> dict[str, Any]:
    """Return a login file's contents, or nothing if it is absent or damaged. Its tokens are kept out of the log."""
    try:
        found = json.loads(read_start(path, MAX_LOGIN_BYTES), object_hook=_remember_secrets)
    except (BadInput, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _remember_secrets(table: dict[str, Any]) -> dict[str, Any]:
    for name, value in table.items():
        if isinstance(value, str) and name.lower().endswith(("token", "key", "access", "refresh", "secret")):
            keys.logins.add(value)
    return table
