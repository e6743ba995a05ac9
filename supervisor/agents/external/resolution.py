"""From the name of an agent to its program, and to the key or login that it will use. Nothing is run."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from ramet.supervisor.agents.external.adapter import Adapter, Login
from ramet.supervisor.agents.external.claude import Claude
from ramet.supervisor.agents.external.codex import Codex
from ramet.supervisor.agents.external.custom import Custom
from ramet.supervisor.agents.external.gemini import Gemini
from ramet.supervisor.agents.external.opencode import Opencode
from ramet.supervisor.errors import BadInput
from ramet.supervisor.models import addresses, routes
from ramet.supervisor.models.providers import OPENAI, PROVIDERS, RELAYED, Provider
from ramet.supervisor.models.routes import Route
from ramet.supervisor.settings.access import AgentTable
from ramet.supervisor.settings.choice import BUILT_IN, Choice, agent_names
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import did_you_mean

ADAPTERS: dict[str, Adapter] = {"claude": Claude(), "codex": Codex(), "gemini": Gemini(), "opencode": Opencode()}


class ResolvedAgent(Struct, frozen=True, kw_only=True):
    """An external agent that can be started: its program, its model, and its key or login."""

    name: str
    adapter: Adapter
    table: AgentTable
    program: Path
    model: str | None
    model_as_written: str | None  # by the user, unless that was for any agent of its vendor
    access: Route | Login
    effort: str | None = None

    @property
    def installation(self) -> list[Path]:
        """The folders that it runs from, which may lie in a hidden one."""
        real = self.program.resolve()
        packages = [above for above in real.parents if above.name == "node_modules"]
        return [self.program.parent.resolve(), packages[-1] if packages else real.parent]

    @property
    def full_model(self) -> str | None:
        """The model's name as the settings write it."""
        if isinstance(self.access, Login):
            vendors = self.adapter.providers
        elif self.access.own_server:
            vendors = ()
        else:
            vendors = (self.access.provider,)
        if self.model and len(vendors) == 1:
            return f"{vendors[0].name}/{self.model}"
        return self.model

    @property
    def places(self) -> list[str]:
        """The hosts and addresses that its prompts can go to."""
        if isinstance(self.access, Login):
            return [*self.access.hosts, *self.table.network]
        return [self.access.url, *self.table.network]

    def __str__(self) -> str:
        if isinstance(self.access, Login):
            hosts = ", ".join(entry.removesuffix(":443") for entry in self.places)
            login = f"the login in {self.access.source}, which its commands can read"
            return f"{self.name} gets {login}, and reaches {hosts or 'no host'}"
        place = addresses.shown(self.access.url) if self.access.own_server else f"the key in {self.access.source}"
        return f"{self.name} uses {place} through Ramet's gateway"


def installed(settings: Settings) -> list[str]:
    """Return the other vendors' agents that are on the PATH or in the settings."""
    others = (name for name in agent_names(settings) if name != BUILT_IN)
    return [name for name in others if name in settings.agents or shutil.which(name)]


def resolve_agent(settings: Settings, choice: Choice) -> ResolvedAgent:
    """Return the chosen agent. Raise BadInput if it is unknown, not installed or not logged in."""
    name = choice.agent
    if name not in ADAPTERS and name not in settings.agents:
        hint = did_you_mean(name, agent_names(settings)) or f" The agents are: {', '.join(agent_names(settings))}."
        raise BadInput(f'There is no agent "{name}".{hint} An [agents.NAME] table in the settings adds another.')
    table = settings.agents.get(name, AgentTable())
    adapter = ADAPTERS.get(name) or Custom(table)
    if not (program := shutil.which(os.path.expanduser(table.command or name))):
        fix = f"Install it: npm install -g {adapter.package}" if adapter.package else "Check its `command`."
        raise BadInput(f'The agent {name} needs the program "{table.command or name}", which was not found. {fix}')
    access, model = _access(settings, choice, adapter)
    return ResolvedAgent(
        name=name,
        adapter=adapter,
        table=table,
        program=Path(program).absolute(),
        model=model,
        model_as_written=choice.model if choice.model_is_explicit or model == choice.model else None,
        access=access,
        effort=choice.effort,
    )


def _access(settings: Settings, choice: Choice, adapter: Adapter) -> tuple[Route | Login, str | None]:
    """Return how the agent reaches a model, and the name under which it is given that model.

    A key comes before the user's own server, and that before a login.
    """
    any_vendor = _takes_any_vendor(adapter)
    if settings.base_url and any_vendor and choice.model:
        return routes.to_server(OPENAI, settings.base_url), choice.model
    model, candidates = _model_and_providers(settings, choice, adapter)
    for provider in candidates:
        if route := routes.to_vendor(provider):
            return route, model
    if settings.base_url and adapter.providers and not any_vendor:
        return routes.to_server(adapter.providers[0], settings.base_url), choice.model
    found = adapter.login(choice.model if model else None)
    if not found and any_vendor and model and not candidates:
        # Its own login came to nothing, but Ramet may have a key for a provider with a compatible API.
        vendor, _, bare_name = model.partition("/")
        candidates = [PROVIDERS[vendor]] if vendor in PROVIDERS and PROVIDERS[vendor].can_be_relayed else []
        if candidates and (route := routes.to_vendor(candidates[0])):
            return route, bare_name
    if not found:
        keys = " or ".join(provider.key_variables[0] for provider in candidates)
        opening = f"Set {keys}, or" if keys else "To log in,"
        raise BadInput(f"The agent {choice.agent} is not logged in. {opening} {adapter.sign_in}.")
    if model and any_vendor and isinstance(found, Login):
        return found, choice.model  # whose vendor tells the agent which of its logins to use
    return found, model


def _model_and_providers(settings: Settings, choice: Choice, adapter: Adapter) -> tuple[str | None, list[Provider]]:
    """Return the agent's model, or None for its default, and the providers whose keys could serve that."""
    vendor, slash, bare_name = (choice.model or "").partition("/")
    if slash and vendor in RELAYED and RELAYED[vendor] in adapter.providers:
        return bare_name, [RELAYED[vendor]]
    if not choice.model or not _is_meant_for_agent(settings, choice, adapter, vendor):
        return None, list(adapter.providers)
    any_vendor = _takes_any_vendor(adapter)
    if adapter.providers and not settings.base_url:
        if any_vendor and not slash:
            raise _wrong_model(choice, "PROVIDER/NAME")
        if not any_vendor and _is_another_provider(vendor, adapter):
            raise _wrong_model(choice, f"a model of {adapter.providers[0].name}")
    if any_vendor:
        return choice.model, []  # its vendor is one that only the agent knows
    return choice.model, list(adapter.providers)


def _is_meant_for_agent(settings: Settings, choice: Choice, adapter: Adapter, vendor: str) -> bool:
    """Return whether the chosen model is for this agent, and is not the session's model for another."""
    if choice.model_is_explicit:
        return True
    if choice.agent != settings.agent or settings.base_url:
        return False
    return _takes_any_vendor(adapter) or not _is_another_provider(vendor, adapter)


def _is_another_provider(vendor: str, adapter: Adapter) -> bool:
    """Return whether a model's name begins with a provider that the agent cannot reach.

    A gateway in front of the agent's own provider may know a name such as bedrock/NAME, and so may a custom agent.
    """
    if vendor in RELAYED:
        return True
    has_gateway = any(provider.url_override for provider in adapter.providers)
    return vendor in PROVIDERS and bool(adapter.providers) and not has_gateway


def _takes_any_vendor(adapter: Adapter) -> bool:
    return len(adapter.providers) > 1


def _wrong_model(choice: Choice, needs: str) -> BadInput:
    return BadInput(f'The agent {choice.agent} cannot use the model "{choice.model}". It needs {needs}.')
