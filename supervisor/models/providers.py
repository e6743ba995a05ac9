"""The table of providers, and the routes by which an external agent's calls reach one with the user's key."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal

from ramet.supervisor.errors import BadInput

Api = Literal["messages", "chat", "responses"]

OWN_SERVER_KEY_VARIABLE = "RAMET_API_KEY"
_ANTHROPIC_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A vendor of models, as both the built-in agent and external agents reach it."""

    name: str
    built_in_api: Api | None  # None if only external agents can use it
    key_variables: tuple[str, ...]  # the built-in agent reads only the first
    url_variable: str
    usual_url: str
    path_prefix: str  # the part of each path that the base URL ends with
    key_header: str
    model_calls: re.Pattern[str]  # the requests that generate
    free_calls: re.Pattern[str]  # the others that an agent needs. The key opens nothing else of the account

    @property
    def url_override(self) -> str | None:
        """The address that the user's environment gives in place of the usual one."""
        return os.environ.get(self.url_variable) or None

    @property
    def url(self) -> str:
        return self.url_override or self.usual_url


ANTHROPIC = Provider(
    name="anthropic",
    built_in_api="messages",
    key_variables=("ANTHROPIC_API_KEY", _ANTHROPIC_BEARER_VARIABLE),
    url_variable="ANTHROPIC_BASE_URL",
    usual_url="https://api.anthropic.com",
    path_prefix="",
    key_header="x-api-key",
    model_calls=re.compile(r"POST /v1/messages"),
    free_calls=re.compile(r"POST /v1/messages/count_tokens|GET /v1/models"),
)
OPENAI = Provider(
    name="openai",
    built_in_api="responses",
    key_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
    url_variable="OPENAI_BASE_URL",
    usual_url="https://api.openai.com/v1",
    path_prefix="/v1",
    key_header="authorization",
    model_calls=re.compile(r"POST /v1/(responses|responses/compact|chat/completions)"),
    free_calls=re.compile(r"GET /v1/models"),
)
GOOGLE = Provider(
    name="google",
    built_in_api=None,
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variable="GOOGLE_GEMINI_BASE_URL",
    usual_url="https://generativelanguage.googleapis.com",
    path_prefix="",
    key_header="x-goog-api-key",
    model_calls=re.compile(r"POST /v1(?:beta)?/models/(?P<model>[\w.-]+):(generateContent|streamGenerateContent)"),
    free_calls=re.compile(r"POST /v1(beta)?/models/[\w.-]+:countTokens|GET /v1(beta)?/models"),
)
PROVIDERS = {provider.name: provider for provider in (ANTHROPIC, OPENAI, GOOGLE)}


@dataclass(frozen=True, kw_only=True)
class Route:
    """Where an external agent's calls are sent on to, and with which key."""

    provider: Provider  # whose API is spoken
    url: str  # to which a call's path is added, less the provider's prefix
    source: str  # of the key, for people
    key: str = field(repr=False)
    own_server: bool = False

    @property
    def key_headers(self) -> dict[str, str]:
        if not self.key:
            return {}
        if self.provider.key_header == "authorization" or self.source == _ANTHROPIC_BEARER_VARIABLE:
            return {"authorization": f"Bearer {self.key}"}
        return {self.provider.key_header: self.key}


def to_vendor(provider: Provider) -> Route | None:
    """Return the route to the provider itself, or None if the user has no key for it."""
    for variable in provider.key_variables:
        if key := key_in(variable):
            return with_key(provider, variable, key)
    return None


def with_key(provider: Provider, source: str, key: str) -> Route:
    """Return the route to the provider itself, with a key that was found in `source`."""
    check_key(source, key)
    return Route(provider=provider, url=provider.url.rstrip("/"), source=source, key=key)


def to_server(provider: Provider, base_url: str) -> Route:
    """Return the route to a server of the user's own, which must speak this provider's API."""
    url = base_url.rstrip("/")
    if not provider.path_prefix:
        url = url.removesuffix("/v1")
    key = key_in(OWN_SERVER_KEY_VARIABLE)
    check_key(OWN_SERVER_KEY_VARIABLE, key)
    return Route(provider=provider, url=url, source=OWN_SERVER_KEY_VARIABLE, key=key, own_server=True)


def key_in(variable: str) -> str:
    """Return the key in an environment variable, or an empty string."""
    return os.environ.get(variable, "").strip()


def check_key(source: str, key: str) -> None:
    """Refuse a key that cannot go into a header, since an HTTP library would quote it in its error."""
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"The key in {source} has a line break or another character that no key has. Set it again.")
