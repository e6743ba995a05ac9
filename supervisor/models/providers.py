"""Where the gateway sends an agent's model calls, and with which of the user's keys."""

import os
import re
from dataclasses import dataclass, field

from ramet.supervisor.models.endpoint import VENDOR_URLS, check_key


@dataclass(frozen=True)
class Api:
    name: str
    key_variables: tuple[str, ...]
    url_variable: str
    usual_url: str
    prefix: str  # the part of each path that the base URL ends with
    header: str
    calls: re.Pattern[str]  # the paths that generate
    free: re.Pattern[str]  # the others that an agent needs. The key opens nothing else of the account


ANTHROPIC = Api(
    "anthropic",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "ANTHROPIC_BASE_URL",
    VENDOR_URLS["anthropic"],
    "",
    "x-api-key",
    re.compile(r"POST /v1/messages"),
    re.compile(r"POST /v1/messages/count_tokens|GET /v1/models"),
)
OPENAI = Api(
    "openai",
    ("OPENAI_API_KEY", "CODEX_API_KEY"),
    "OPENAI_BASE_URL",
    VENDOR_URLS["openai"],
    "/v1",
    "authorization",
    re.compile(r"POST /v1/(responses|responses/compact|chat/completions)"),
    re.compile(r"GET /v1/models"),
)
GOOGLE = Api(
    "google",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
    "https://generativelanguage.googleapis.com",
    "",
    "x-goog-api-key",
    re.compile(r"POST /v1(?:beta)?/models/(?P<model>[\w.-]+):(generateContent|streamGenerateContent)"),
    re.compile(r"POST /v1(beta)?/models/[\w.-]+:countTokens|GET /v1(beta)?/models"),
)
APIS = {api.name: api for api in (ANTHROPIC, OPENAI, GOOGLE)}


@dataclass(frozen=True)
class Route:
    api: Api
    url: str  # to which a call's path is added, less the API's prefix
    source: str  # of the key, for people
    key: str = field(repr=False)
    own_server: bool = False

    @property
    def login(self) -> dict[str, str]:
        bearer = self.api.header == "authorization" or self.source == "ANTHROPIC_AUTH_TOKEN"
        return (
            {} if not self.key else {"authorization": f"Bearer {self.key}"} if bearer else {self.api.header: self.key}
        )


def to_vendor(api: Api) -> Route | None:
    """None if the user has no key for it."""
    name = next((name for name in api.key_variables if os.environ.get(name, "").strip()), None)
    return with_key(api, name, os.environ[name].strip()) if name else None


def with_key(api: Api, source: str, key: str) -> Route:
    check_key(source, key)
    return Route(api, (os.environ.get(api.url_variable) or api.usual_url).rstrip("/"), source, key)


def to_server(api: Api, base_url: str) -> Route:
    """A server of the user's own, which must speak this API too."""
    url = base_url.rstrip("/") if api.prefix else base_url.rstrip("/").removesuffix("/v1")
    check_key("RAMET_API_KEY", os.environ.get("RAMET_API_KEY", "").strip())
    return Route(api, url, "RAMET_API_KEY", os.environ.get("RAMET_API_KEY", "").strip(), own_server=True)
