"""Whether one choice of agent and model can work here, and what the user should know of it."""

from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.restrictions import about_training, require_permitted
from ramet.supervisor.settings.choice import Choice
from ramet.supervisor.settings.schema import Settings


def examine_choice(settings: Settings, choice: Choice) -> list[str]:
    """Raise `BadInput` if the choice cannot work. Otherwise return what the user should know of it."""
    if choice.is_external:
        from ramet.supervisor.agents.external.examining import examine_agent

        return examine_agent(settings, choice)
    endpoint = resolve(choice.model, settings.base_url, settings.models)
    require_permitted(settings, choice.model, endpoint.places)
    notices = about_training(settings, choice.model or "")
    pricing = Pricing.of(endpoint)
    # What only the price list can tell, the agent says after its first reply.
    if not pricing.needs_the_list:
        notices += pricing.notices()
    return notices


def about_list_price(settings: Settings, choice: Choice) -> list[str]:
    """Return what `examine_choice` leaves out, to spare a session's start the price list."""
    if choice.is_external:
        return []
    pricing = Pricing.of(resolve(choice.model, settings.base_url, settings.models))
    return pricing.notices() if pricing.needs_the_list else []
