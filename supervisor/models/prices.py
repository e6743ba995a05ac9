"""What a reply cost, by the price list that ships with genai-prices."""

from msgspec.structs import replace

from ramet.supervisor.log.events import Usage
from ramet.supervisor.models.endpoint import Endpoint


def priced(usage: Usage, endpoint: Endpoint) -> Usage:
    """The cost stays None for a model that is not listed, and for any server but a vendor's own."""
    return (
        usage
        if endpoint.base_url
        else at_list_price(usage, "anthropic" if endpoint.api == "messages" else "openai", endpoint.model)
    )


def at_list_price(usage: Usage, vendor: str, model: str) -> Usage:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return replace(usage, cost_usd=float(genai_prices.calc_price(counts, model, provider_id=vendor).total_price))
    except (LookupError, ValueError):
        return usage
