"""From the name of an agent to its program, and to the key or login that it will use. Nothing is run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ramet.supervisor.agents.external.adapter import Adapter, Login
from ramet.supervisor.agents.external.claude import Claude
from ramet.supervisor.agents.external.codex import Codex
from ramet.supervisor.agents.external.custom import Custom
from ramet.supervisor.agents.external.gemini import Gemini
from ramet.supervisor.agents.external.opencode import Opencode
from ramet.supervisor.errors import BadInput
from ramet.supervisor.models import providers
from ramet.supervisor.models.providers import Route
from ramet.supervisor.settings.access import AgentTable
from ramet.supervisor.settings.choice import BUILT_IN, Choice, agent_names
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import did_you_mean

ADAPTERS: dict[str, Adapter] = {"claude": Claude(), "codex": Codex(), "gemini": Gemini(), "opencode": Opencode()}


@dataclass(frozen=True)
class ResolvedAgent:
    name: str
    adapter: Adapter
    table: AgentTable
    program: Path
    model: str | None
    named: str | None  # the same, as the user wrote it, unless that was for any agent of its vendor
    access: Route | Login

    @property
    def installation(self) -> list[Path]:
        """The folders that it runs from, which may lie in a hidden one."""
        real = self.program.resolve()
        packages = [above for above in real.parents if above.name == "node_modules"]
        return [self.program.parent.resolve(), packages[-1] if packages else real.parent]

    @property
    def full_model(self) -> str | None:
        """As settings name it."""
        vendors = (
            [api.name for api in self.adapter.apis]
            if isinstance(self.access, Login)
            else []
            if self.access.own_server
            else [self.access.api.name]
        )
        return f"{vendors[0]}/{self.model}" if self.model and len(vendors) == 1 else self.model

    @property
    def places(self) -> list[str]:
        """Where its prompts can go."""
        return [*(self.access.hosts if isinstance(self.access, Login) else [self.access.url]), *self.table.network]

    def __str__(self) -> str:
        if isinstance(self.access, Login):
            hosts = ", ".join(entry.removesuffix(":443") for entry in (*self.access.hosts, *self.table.network))
            login = f"the login in {self.access.source}, which its commands can read"
            return f"{self.name} gets {login}, and reaches {hosts or 'no host'}"
        place = self.access.url if self.access.own_server else f"the key in {self.access.source}"
        return f"{self.name} uses {place} through Ramet's gateway"


def installed(settings: Settings) -> list[str]:
    """The other vendors' agents that are on the PATH or in the settings."""
    others = (name for name in agent_names(settings) if name != BUILT_IN)
    return [name for name in others if name in settings.agents or shutil.which(name)]


def resolve_agent(settings: Settings, choice: Choice) -> ResolvedAgent:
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
    named = choice.model if choice.meant or model == choice.model else None
    return ResolvedAgent(name, adapter, table, Path(program).absolute(), model, named, access)


def _access(settings: Settings, choice: Choice, adapter: Adapter) -> tuple[Route | Login, str | None]:
    """A key comes before the user's own server, and that before a login."""
    any_vendor = len(adapter.apis) > 1
    if settings.base_url and any_vendor and choice.model:
        return providers.to_server(providers.OPENAI, settings.base_url), choice.model
    vendor, slash, bare = (choice.model or "").partition("/")
    apis = [api for api in adapter.apis if api.name == vendor]
    if apis and slash:
        model: str | None = bare
    elif choice.meant or (
        choice.agent == settings.agent and not settings.base_url and (any_vendor or vendor not in providers.APIS)
    ):
        if (
            adapter.apis
            and not settings.base_url
            and choice.model
            and (not slash if any_vendor else vendor in providers.APIS)
        ):
            needs = "PROVIDER/NAME" if any_vendor else f"a model of {adapter.apis[0].name}"
            raise BadInput(f'The agent {choice.agent} cannot use the model "{choice.model}". It needs {needs}.')
        model, apis = choice.model, [] if any_vendor and choice.model else list(adapter.apis)
    else:
        model, apis = None, list(adapter.apis)  # the session's model is for another agent

    if route := next(filter(None, map(providers.to_vendor, apis)), None):
        return route, model
    if settings.base_url and adapter.apis and not any_vendor:
        return providers.to_server(adapter.apis[0], settings.base_url), choice.model
    if found := adapter.login(choice.model if model else None):
        return found, choice.model if model and any_vendor and isinstance(found, Login) else model
    keys = " or ".join(api.key_variables[0] for api in apis)
    raise BadInput(
        f"The agent {choice.agent} is not logged in. {f'Set {keys}, or' if keys else 'To log in,'} {adapter.sign_in}."
    )
