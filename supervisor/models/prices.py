"""What a model costs and how much it can read: by the user's table, or by the list that ships with genai-prices."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from msgspec.structs import replace

from ramet.supervisor.log.events import TokensUsed, Usage
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.settings.models import ModelTable

# For a vendor's model that is newer than the list. It is on the dear side, so that a budget still holds.
ASSUMED = ModelTable(input_price=10, output_price=50, cached_price=1)
_USUAL_CONTEXT = 128_000
# Every call pays for the whole conversation, so a larger window is used only if the user asks.
_LARGEST_CONTEXT = 200_000


@dataclass(frozen=True)
class Pricing:
    model: str
    vendor: str | None  # None for any server but a vendor's own
    url: str
    facts: ModelTable

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Pricing":
        return cls(endpoint.model, endpoint.vendor, endpoint.url, endpoint.facts)

    @property
    def known(self) -> bool:
        return self.facts.input_price is not None or _listed(self) is not None

    @property
    def context(self) -> int:
        listed = _listed(self)
        return self.facts.context or min((listed and listed.model.context_window) or _USUAL_CONTEXT, _LARGEST_CONTEXT)

    def priced(self, usage: Usage) -> Usage:
        """The cost stays None if the price is not known."""
        if self.facts.input_price is not None:
            return replace(usage, cost_usd=_by_table(usage, self.facts))
        found = _listed(self) and _look_up(self, usage)
        return replace(usage, cost_usd=float(found.total_price)) if found else usage

    def bill(self, attempt: int, usage: Usage, *, broken: bool = False) -> TokensUsed:
        usage = self.priced(usage)
        return TokensUsed(
            attempt, usage, _by_table(usage, ASSUMED) if usage.cost_usd is None and self.vendor else 0, broken
        )


def _by_table(usage: Usage, table: ModelTable) -> float:
    fresh, cached = table.input_price or 0, table.input_price if table.cached_price is None else table.cached_price
    read = min(usage.cache_read_tokens, usage.input_tokens)
    return (
        (usage.input_tokens - read) * fresh + read * (cached or 0) + usage.output_tokens * (table.output_price or 0)
    ) / 1e6


@cache
def _listed(pricing: Pricing) -> Any:
    return _look_up(pricing, Usage(1, 1))


def _look_up(pricing: Pricing, usage: Usage) -> Any:
    if not pricing.vendor and not pricing.url.startswith("https://"):
        return None  # which spares a local server the import
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        if pricing.vendor:
            return genai_prices.calc_price(counts, pricing.model, provider_id=pricing.vendor)
        return genai_prices.calc_price(counts, pricing.model, provider_api_url=pricing.url)
    except (LookupError, ValueError):
        return None
