"""From a task's choice of agent to one that can work, or to the reason why there can be none."""

from collections.abc import Iterable

from ramet.supervisor.agents.external.resolution import resolve_agent
from ramet.supervisor.errors import BadInput
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.prices import ASSUMED, Pricing
from ramet.supervisor.models.restrictions import require_permitted
from ramet.supervisor.settings.choice import Choice, agent_names, choose
from ramet.supervisor.settings.models import facts_of
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.text import did_you_mean

ANY_AGENT = TaskSpec(id="any", prompt="any")


def require(settings: Settings, specs: Iterable[TaskSpec]) -> list[str]:
    """Refuses an agent that is missing, or has no model or login. Returns what the user should know of the others."""
    choices = {choose(settings, spec, lane): None for spec in specs if spec.prompt for lane in spec.lanes}
    return list({notice: None for choice in choices for notice in require_choice(settings, choice)})


def about_observers(settings: Settings) -> list[str]:
    try:
        require(settings, [ANY_AGENT] if settings.observers else [])
    except BadInput as error:
        return [f"The observers are off, since they would run on the session's agent. {error}"]
    return []


def can_work(settings: Settings, spec: TaskSpec) -> bool:
    try:
        require(settings, [spec])
    except BadInput:
        return False
    return True


def require_choice(settings: Settings, choice: Choice) -> list[str]:
    if not choice.is_external:
        endpoint = resolve(choice.model, settings.base_url, settings.models)
        require_permitted(settings, choice.model, [endpoint.url])
        return _about_model(settings, choice.model or "", Pricing.of(endpoint))
    resolved = resolve_agent(settings, choice)
    require_permitted(settings, resolved.full_model, resolved.places)
    notices = [f"{resolved}.", *_about_model(settings, resolved.full_model or "", None)]
    if choice.model and not resolved.model:
        notices.append(f"{choice.agent} uses its default model, since {choice.model} is not one of its vendor's.")
    if choice.meant and (hint := did_you_mean(choice.model or "", agent_names(settings), 0.8)):
        raise BadInput(f'"{choice.model}" is taken for a model of {choice.agent}, but looks like an agent.{hint}')
    if settings.approvals == "strict":
        raise BadInput(
            f"{choice.agent} runs its own tools, which Ramet cannot approve. "
            "Drop approvals = strict, or use the built-in agent."
        )
    if settings.rules.ask or settings.rules.deny or any(hook.on.endswith("_tool") for hook in settings.hooks):
        notices.append(
            f"Your rules and tool hooks do not apply to the tools of {choice.agent} itself. The sandbox does."
        )
    return notices


def _about_model(settings: Settings, model: str, pricing: Pricing | None) -> list[str]:
    notices = [f"The provider of {model} may train on what it is sent."] * facts_of(model, settings.models).trains
    if pricing and (pricing.vendor or settings.max_cost != Settings().max_cost) and not pricing.known:
        rate = (
            f"${ASSUMED.input_price:g} for a million tokens in and ${ASSUMED.output_price:g} out"
            if pricing.vendor
            else "nothing"
        )
        notices.append(
            f"The price of {model} is not known, so max_cost counts {rate}. "
            f'Give input_price and output_price under [models."{model}"].'
        )
    return notices
