"""What a model costs and how much it can read: by the user's table, or by the list that ships with genai-prices.

The list is slow to load, so nothing that comes before a session's first model request should look in it.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.log.events import TokensUsed, Usage
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.providers import OLLAMA, provider_named
from ramet.supervisor.models.routes import Route
from ramet.supervisor.settings.models import ModelTable, facts_of

# For a vendor's model that is newer than the list. It is on the dear side, so that a budget still holds.
ASSUMED = ModelTable(input_price=10, output_price=50, cached_price=1)
_USUAL_CONTEXT = 128_000
# Every call pays for the whole conversation, so a larger window is used only if the user asks.
_LARGEST_CONTEXT = 200_000


class Pricing(Struct, frozen=True):
    """One model at one server, and what is known of its prices and its context window."""

    model: str
    vendor: str | None  # None for any server but a vendor's own
    url: str
    facts: ModelTable

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Pricing":
        facts = endpoint.facts
        if context := endpoint.context_to_ask_for:
            facts = replace(facts, context=context)
        runs_locally = endpoint.provider is OLLAMA and not endpoint.is_in_ollamas_cloud
        if runs_locally and facts.input_price is None:
            facts = replace(facts, input_price=0, output_price=0)
        vendor = endpoint.provider.name if endpoint.provider else None
        return cls(model=endpoint.name, vendor=vendor, url=endpoint.url, facts=facts)

    @classmethod
    def on_route(cls, route: Route, model: str, tables: Mapping[str, ModelTable]) -> "Pricing":
        """Return the pricing of the model that an external agent names in a request."""
        vendor = None if route.own_server else route.provider.name
        return cls(model=model, vendor=vendor, url=route.url, facts=facts_of(_full_name(vendor, model), tables))

    @property
    def full_name(self) -> str:
        """The model's name as the settings write it."""
        return _full_name(self.vendor, self.model)

    @property
    def needs_the_list(self) -> bool:
        """Whether only the list can tell if the price is known."""
        return self.facts.input_price is None and _may_be_listed(self)

    @property
    def known(self) -> bool:
        return self.facts.input_price is not None or _listed(self) is not None

    @property
    def context(self) -> int:
        """The tokens that a conversation may take up."""
        if self.facts.context:
            return self.facts.context
        listed = _listed(self)
        window = listed.model.context_window if listed else None
        return min(window or _USUAL_CONTEXT, _LARGEST_CONTEXT)

    def notices(self) -> list[str]:
        """Return a notice if the budgets in dollars cannot hold as they are meant to."""
        if self.known:
            return []
        effect = "max_cost and max_task_cost do not limit it"
        if self.vendor:
            effect = (
                f"max_cost counts ${ASSUMED.input_price:g} for a million tokens in and ${ASSUMED.output_price:g} out"
            )
        return [
            f"The price of {self.full_name} is not known, so {effect}. "
            f'Give input_price and output_price under [models."{self.full_name}"].'
        ]

    def priced(self, usage: Usage) -> Usage:
        """Return `usage` with its cost, which stays None if the price is not known."""
        if self.facts.input_price is not None:
            return replace(usage, cost_usd=_by_table(usage, self.facts))
        if usage.cost_usd is not None:  # as the provider has reported it
            return usage
        if _listed(self) and (found := _look_up(self, usage)):
            return replace(usage, cost_usd=float(found.total_price))
        return usage

    def bill(self, attempt: int, usage: Usage, *, broken: bool = False) -> TokensUsed:
        """Return the record that counts `usage` against the budgets."""
        usage = self.priced(usage)
        assumed = 0.0
        if usage.cost_usd is None and self.vendor:
            assumed = _by_table(usage, ASSUMED)
        return TokensUsed(attempt, usage, assumed_usd=assumed, broken=broken)


def _full_name(vendor: str | None, model: str) -> str:
    return f"{vendor}/{model}" if vendor else model


def _by_table(usage: Usage, table: ModelTable) -> float:
    """Return the cost in dollars. The table's prices are for a million tokens."""
    input_price = table.input_price or 0
    cached_price = input_price if table.cached_price is None else table.cached_price
    output_price = table.output_price or 0
    cached = min(usage.cache_read_tokens, usage.input_tokens)
    fresh = usage.input_tokens - cached
    return (fresh * input_price + cached * cached_price + usage.output_tokens * output_price) / 1e6


def _may_be_listed(pricing: Pricing) -> bool:
    if provider_named(pricing.vendor).price_list:
        return True
    return not pricing.vendor and pricing.url.startswith("https://")


@cache
def _listed(pricing: Pricing) -> Any:
    """Return the price list's entry for the model, or None."""
    return _look_up(pricing, Usage(1, 1))


def _look_up(pricing: Pricing, usage: Usage) -> Any:
    if not _may_be_listed(pricing):
        return None  # which spares a local server the import
    import genai_prices

    price_list = provider_named(pricing.vendor).price_list
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    # The list has no publisher before the name of one of Vertex's own models, and no ARN around one of Bedrock's.
    for name in dict.fromkeys([pricing.model, pricing.model.rpartition("/")[2] if price_list else pricing.model]):
        with suppress(LookupError, ValueError):
            if price_list:
                return genai_prices.calc_price(counts, name, provider_id=price_list)
            return genai_prices.calc_price(counts, name, provider_api_url=pricing.url)
    return None
