"""From a task's choice of agent to one that can work, or to the reason why there can be none.

Every session loads this module. So it imports adapters and providers only when it is asked about an agent.
"""

from collections.abc import Iterable
from contextlib import suppress

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.child_choices import permitted_agents
from ramet.supervisor.settings.choice import Choice, choose
from ramet.supervisor.settings.schema import Settings, TaskSpec

ANY_AGENT = TaskSpec(id="any", prompt="any")


def require(settings: Settings, specs: Iterable[TaskSpec]) -> list[str]:
    """Refuse an agent that is missing, or has no model or login. Return what the user should know of the others."""
    notices = []
    for choice in _choices_of(settings, specs):
        notices += require_choice(settings, choice)
    return list(dict.fromkeys(notices))


def about_list_prices(settings: Settings, specs: Iterable[TaskSpec]) -> list[str]:
    """Return the notices that only the price list can give. A session gives them after a model's first reply."""
    from ramet.supervisor.agents.examining import about_list_price

    choices = _choices_of(settings, specs)
    for agent in permitted_agents(settings):
        choices += [Choice(agent, model, True) for model in settings.child_models]
    notices = []
    for choice in choices:
        with suppress(BadInput):  # a model that cannot be used costs nothing
            notices += about_list_price(settings, choice)
    return list(dict.fromkeys(notices))


def about_observers(settings: Settings) -> list[str]:
    """Return a notice if the observers are wanted and have no agent to run on."""
    try:
        require(settings, [ANY_AGENT] if settings.observers else [])
    except BadInput as error:
        return [f"The observers are off, since they would run on the session's agent. {error}"]
    return []


def can_work(settings: Settings, spec: TaskSpec) -> bool:
    """Return whether the task's agent is there, with a model and a key or login."""
    try:
        require(settings, [spec])
    except BadInput:
        return False
    return True


def require_choice(settings: Settings, choice: Choice) -> list[str]:
    """Do what `require` does, for one choice of agent and model."""
    from ramet.supervisor.agents.examining import examine_choice

    return examine_choice(settings, choice)


def _choices_of(settings: Settings, specs: Iterable[TaskSpec]) -> list[Choice]:
    choices = [choose(settings, spec, lane) for spec in specs if spec.prompt for lane in spec.lanes]
    return list(dict.fromkeys(choices))
