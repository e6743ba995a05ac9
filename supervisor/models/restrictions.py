"""Whether the repository may be sent to a model, by the `restrict` tables of all settings files."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.models import facts_of, matches
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing


def require_permitted(settings: Settings, model: str | None, places: Iterable[str]) -> None:
    """`model` is None if an agent picks its own. `places` are addresses, or hosts with or without a port."""
    hosts = [urlsplit(place if "://" in place else f"//{place}") for place in places]
    for rule in settings.restrict:
        if rule.models is not None and not (model and any(matches(model, allowed) for allowed in rule.models)):
            what = f"to the model {model}" if model else "to an agent's default model"
            raise _refusal(what, "models", rule.models)
        for host in hosts if rule.hosts is not None else ():
            names = (host.hostname or "", host.netloc)
            if not any(matches(name, allowed) for name in names for allowed in rule.hosts or ()):
                raise _refusal(f"to the host {host.netloc}", "hosts", rule.hosts or ())
        if not rule.training and model and facts_of(model, settings.models).trains:
            raise BadInput(
                f"This repository may not be sent to {model}, whose provider may train on prompts "
                "([restrict] has training = false). Choose another model."
            )


def _refusal(what: str, key: str, allowed: tuple[str, ...]) -> BadInput:
    return BadInput(
        f"This repository may not be sent {what}. The {key} that [restrict] allows: {listing(allowed, 20) or 'none'}."
    )
