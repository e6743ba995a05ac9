"""Whether the repository may be sent to a model, by the `restrict` tables of all settings files."""

from collections.abc import Iterable
from urllib.parse import SplitResult, urlsplit

from ramet.supervisor.errors import BadInput
from ramet.supervisor.models.providers import provider_named
from ramet.supervisor.settings.models import facts_of, matches
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing


class Restricted(BadInput):
    """A `restrict` table forbids sending the repository to this model or host."""


def require_permitted(settings: Settings, model: str | None, places: Iterable[str]) -> None:
    """Raise Restricted unless every rule permits the model and the places.

    `model` is None if an agent picks its own. `places` are addresses, or hosts with or without a port.
    """
    hosts = [urlsplit(place if "://" in place else f"//{place}") for place in places]
    for rule in settings.restrict:
        if rule.models is not None:
            _require_model(model, rule.models)
        if rule.hosts is not None:
            for host in hosts:
                _require_host(host, rule.hosts)
        if not rule.training and model and may_train(settings, model):
            raise Restricted(
                f"This repository may not be sent to {model}, whose provider may train on prompts "
                "([restrict] has training = false). Choose another model."
            )


def may_train(settings: Settings, model: str) -> bool:
    """Return whether the model's provider may train on prompts, by the user's tables or by the provider's terms."""
    vendor, _, name = model.partition("/")
    by_terms = any(matches(name, pattern) for pattern in provider_named(vendor).training_models)
    return by_terms or facts_of(model, settings.models).trains


def _require_model(model: str | None, allowed: tuple[str, ...]) -> None:
    if not model:
        raise _refusal("to an agent's default model", "models", allowed)
    if not any(matches(model, pattern) for pattern in allowed):
        raise _refusal(f"to the model {model}", "models", allowed)


def _require_host(host: SplitResult, allowed: tuple[str, ...]) -> None:
    if not any(matches(host.hostname or "", pattern) or matches(host.netloc, pattern) for pattern in allowed):
        raise _refusal(f"to the host {host.netloc}", "hosts", allowed)


def _refusal(what: str, key: str, allowed: tuple[str, ...]) -> Restricted:
    return Restricted(
        f"This repository may not be sent {what}. The {key} that [restrict] allows: {listing(allowed, 20) or 'none'}."
    )


def about_training(settings: Settings, model: str) -> list[str]:
    """Return a notice if the model's provider may train on its prompts."""
    if may_train(settings, model):
        return [f"The provider of {model} may train on what it is sent."]
    return []
