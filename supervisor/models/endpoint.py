"""From a model's name to the API that serves it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.models import ModelTable, facts_of

_CHOICES = (
    "  --model anthropic/NAME        with ANTHROPIC_API_KEY set\n"
    "  --model openai/NAME           with OPENAI_API_KEY set\n"
    "  --model NAME --base-url URL   for any Chat Completions server, with RAMET_API_KEY if it needs one\n"
    "  --agent NAME                  for claude, codex, gemini or opencode, with that program's own key or login"
)
VENDOR_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


@dataclass(frozen=True)
class Endpoint:
    api: Literal["messages", "chat", "responses"]
    model: str
    key_variable: str
    base_url: str | None = None  # None is the vendor's own, which its SDK lets a variable override
    facts: ModelTable = ModelTable()  # noqa: RUF009 (it is frozen)

    @property
    def vendor(self) -> str | None:
        return None if self.base_url else "anthropic" if self.api == "messages" else "openai"

    @property
    def proxy(self) -> str | None:
        return (os.environ.get(f"{self.vendor.upper()}_BASE_URL") or None) if self.vendor else None

    @property
    def url(self) -> str:
        return self.base_url or self.proxy or VENDOR_URLS[self.vendor or ""]

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()


def resolve(model: str | None, base_url: str | None, tables: Mapping[str, ModelTable] = {}) -> Endpoint:
    """With a base URL the name is passed on whole, and no vendor's key is used."""
    if model is None:
        raise BadInput(f"No model is configured. Set RAMET_MODEL, or pass one of:\n{_CHOICES}")
    vendor, _, name = model.partition("/")
    facts = facts_of(model, tables)
    if base_url:
        endpoint = Endpoint(facts.api or "chat", model, "RAMET_API_KEY", base_url, facts)
    elif vendor == "anthropic" and name:
        endpoint = Endpoint("messages", name, "ANTHROPIC_API_KEY", None, facts)
    elif vendor == "openai" and name:
        endpoint = Endpoint(facts.api or "responses", name, "OPENAI_API_KEY", None, facts)
    else:
        raise BadInput(f'Cannot tell who serves the model "{model}". Use one of:\n{_CHOICES}')
    check_key(endpoint.key_variable, endpoint.key)
    if not endpoint.key and not base_url:
        raise BadInput(f"The model {model} needs a key. Set {endpoint.key_variable}.")
    return endpoint


def check_key(source: str, key: str) -> None:
    """An HTTP library would quote such a key in its error."""
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"The key in {source} has a line break or another character that no key has. Set it again.")
