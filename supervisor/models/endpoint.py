"""From the name of the built-in agent's model to the API that serves it."""

import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from urllib.parse import urlsplit

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.models.locations import Location, locate
from ramet.supervisor.models.providers import (
    AZURE,
    BEDROCK,
    OLLAMA,
    OPENAI,
    OWN_SERVER,
    PROVIDERS,
    VERTEX,
    Api,
    Provider,
    check_key,
    first_set,
    key_in,
    provider_at,
)
from ramet.supervisor.settings.models import ModelTable, facts_of, matches
from ramet.supervisor.text import did_you_mean

_OLLAMA_CLOUD = "ollama.com"
# The agent's prompt and tools alone nearly fill Ollama's own default of 4,096 tokens.
_OLLAMA_CONTEXT = 32_768
_CLAUDE = re.compile(r"(?i)claude|(?<![a-z])(opus|sonnet|haiku|fable)(?![a-z])")


class Endpoint(Struct, frozen=True, kw_only=True):
    """A model of the built-in agent, and where it is served: by a provider, or by a server of the user's own."""

    api: Api
    name: str  # as the user wrote it, less the provider's
    provider: Provider | None = None
    location: Location
    facts: ModelTable

    @property
    def model(self) -> str:
        """The name that requests give."""
        if self.provider is VERTEX and self.api != "messages" and "/" not in self.name:
            return f"google/{self.name}"  # Its Chat Completions API wants each model's publisher.
        return self.name

    @property
    def provider_name(self) -> str | None:
        """The row of the table by which requests are built. A base URL has one only if its host is known."""
        return (self.provider or provider_at(self.url)).name or None

    @property
    def url(self) -> str:
        return self.location.url

    @property
    def places(self) -> list[str]:
        """The addresses and hosts that its prompts go to."""
        return [self.url, _OLLAMA_CLOUD] if self.is_in_ollamas_cloud else [self.url]

    @property
    def is_in_ollamas_cloud(self) -> bool:
        """Whether Ollama's cloud runs the model. A local Ollama passes on the calls to such a model."""
        if self.provider is not OLLAMA:
            return False
        return self.model.endswith((":cloud", "-cloud")) or urlsplit(self.url).hostname == _OLLAMA_CLOUD

    @property
    def context_to_ask_for(self) -> int | None:
        """The window that each request must ask for, if the server would otherwise give the model a small one."""
        if self.provider is not OLLAMA or self.is_in_ollamas_cloud:
            return None
        of_server = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
        usual = int(of_server) if re.fullmatch(r"[1-9][0-9]{3,7}", of_server) else _OLLAMA_CONTEXT
        return self.facts.context or usual

    @property
    def may_lack_responses(self) -> bool:
        """Whether Chat Completions is worth trying if the Responses API is refused."""
        if self.api != "responses":
            return False
        return self.provider is AZURE or (self.provider is OPENAI and self.location.url_variable is not None)

    @property
    def uses_invoke_model(self) -> bool:
        """Whether it is Claude on Bedrock's runtime, which has paths and a binary stream of its own."""
        return self.provider is BEDROCK and self.api == "messages" and not self.location.is_mantle

    @property
    def key_variable(self) -> str:
        variables = self.location.key_variables
        return first_set(variables) or variables[0]

    @property
    def key(self) -> str:
        return key_in(self.key_variable)

    @property
    def signs_in(self) -> bool:
        """Whether a cloud's own library must find the user's credentials."""
        has_library = self.provider is not None and bool(self.provider.sign_in_modules)
        return has_library and not self.key and not self.location.is_behind_gateway

    @property
    def secret_variables(self) -> tuple[str, ...]:
        """The variables that may hold the secret with which it is called."""
        if self.provider and self.signs_in:
            return self.provider.sign_in_secrets
        return (self.key_variable,)


def resolve(model: str | None, base_url: str | None, tables: Mapping[str, ModelTable] = {}) -> Endpoint:
    """Return the model's endpoint. With a base URL the name is passed on whole, and no vendor's key is used."""
    if model is None:
        raise BadInput(f"No model is configured. Set RAMET_MODEL, or pass one of:\n{_choices()}")
    facts = facts_of(model, tables)
    if base_url:
        location = Location(api=facts.api or "chat", url=base_url, key_variables=OWN_SERVER.key_variables)
        endpoint = Endpoint(api=location.api, name=model, location=location, facts=facts)
    else:
        endpoint = _at_provider(model, facts)
    check_key(endpoint.key_variable, endpoint.key)
    if endpoint.provider:
        _require_access(model, endpoint, endpoint.provider)
    return endpoint


def _choices() -> str:
    lines = [(f"--model {provider.name}/NAME", provider.needs) for provider in PROVIDERS.values()]
    lines.append(("--model NAME --base-url URL", "for any Chat Completions server, with RAMET_API_KEY if it needs one"))
    lines.append(("--agent NAME", "for claude, codex, gemini or opencode, with that program's own key or login"))
    return "\n".join(f"  {options:<30}{needs}" for options, needs in lines)


def _at_provider(model: str, facts: ModelTable) -> Endpoint:
    vendor, _, name = model.partition("/")
    provider = PROVIDERS.get(vendor)
    if not (provider and name):
        hint = did_you_mean(vendor, PROVIDERS) if name else ""
        raise BadInput(f'Cannot tell who serves the model "{model}".{hint} Use one of:\n{_choices()}')
    location = locate(provider, name, _api_of(provider, name, facts))
    return Endpoint(api=location.api, name=name, provider=provider, location=location, facts=facts)


def _api_of(provider: Provider, name: str, facts: ModelTable) -> Api:
    if provider.serves_claude and _CLAUDE.search(name):
        return "messages"
    # The setting chooses between OpenAI's two APIs, so it means nothing to a provider that has another.
    if facts.api and provider.api in ("chat", "responses"):
        return facts.api
    if any(matches(name, pattern) for pattern in provider.responses_models):
        return "responses"
    return provider.api


def _require_access(model: str, endpoint: Endpoint, provider: Provider) -> None:
    """Raise BadInput if the endpoint lacks its key, or the library that would sign in."""
    if provider.needs_key and not endpoint.key:
        raise BadInput(f"The model {model} needs a key. Set {endpoint.key_variable}.")
    # Only botocore can read the binary stream in which Bedrock's runtime sends Claude's replies.
    reads_aws_stream = endpoint.uses_invoke_model
    if not (endpoint.signs_in or reads_aws_stream) or all(map(_is_installed, provider.sign_in_modules)):
        return
    extra = provider.name
    install = f"pipx install --force '.[{extra}]' in its clone, or pip install '.[{extra}]'"
    if reads_aws_stream:
        raise BadInput(f"The model {model} needs Ramet's extra `{extra}`. Run {install}.")
    raise BadInput(
        f"The model {model} needs a key or a sign-in. Set {endpoint.key_variable}. "
        f"To sign in instead, Ramet needs its extra `{extra}`: run {install}."
    )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # of the package that would hold it
        return False
