"""Whether another vendor's agent can work here, and what the user should know of it."""

from ramet.supervisor.agents.external.adapter import Login
from ramet.supervisor.agents.external.resolution import ResolvedAgent, resolve_agent
from ramet.supervisor.errors import BadInput
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.restrictions import about_training, require_permitted
from ramet.supervisor.settings.choice import Choice, agent_names
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import did_you_mean


def examine_agent(settings: Settings, choice: Choice) -> list[str]:
    """Raise `BadInput` if the choice cannot work. Otherwise return what the user should know of it."""
    resolved = resolve_agent(settings, choice)
    require_permitted(settings, resolved.full_model, resolved.places)
    notices = [f"{resolved}.", *about_training(settings, resolved.full_model or "")]
    notices += _about_price_of_agent(settings, resolved)
    if choice.model and not resolved.model:
        notices.append(f"{choice.agent} uses its default model, since {choice.model} is not one of its vendor's.")
    if choice.effort and not resolved.adapter.takes_effort:
        notices.append(f"{choice.agent} cannot be given an effort, so it uses its own.")
    if choice.model_is_explicit and (hint := did_you_mean(choice.model or "", agent_names(settings), 0.8)):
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


def _about_price_of_agent(settings: Settings, resolved: ResolvedAgent) -> list[str]:
    if isinstance(resolved.access, Login):
        return [
            f"{resolved.name} is on a login, so max_cost and max_task_cost do not limit it, "
            "and the other budgets are checked only between its turns."
        ]
    if resolved.model:
        return Pricing.on_route(resolved.access, resolved.model, settings.models).notices()
    if resolved.access.own_server:
        return [
            f"max_cost and max_task_cost limit {resolved.name} only if the model that it chooses has a price. "
            "Name its model, and give input_price and output_price under [models.NAME]."
        ]
    return []
