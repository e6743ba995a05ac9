"""Which agent and model work in one lane of a task."""

from typing import NamedTuple

from ramet.supervisor.settings.schema import Settings, TaskSpec

BUILT_IN = "ramet"
VENDORS = ("claude", "codex", "gemini", "opencode")


class Choice(NamedTuple):
    agent: str
    model: str | None
    meant: bool  # the model was named for this agent, and is not merely the session's

    @property
    def is_external(self) -> bool:
        """Whether it is another vendor's agent."""
        return self.agent != BUILT_IN


def agent_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([BUILT_IN, *VENDORS, *settings.agents]))


def choose(settings: Settings, spec: TaskSpec | None = None, lane: int = 1) -> Choice:
    """An entry of a race is an agent, a model, or both as AGENT:MODEL."""
    usual = settings.agent or BUILT_IN
    agent, model = (spec.agent or usual, spec.model) if spec else (usual, None)
    if spec and isinstance(spec.race, tuple):
        name, _, rest = (entry := spec.race[lane - 1]).partition(":")
        agent, model = (name, rest or None) if name in agent_names(settings) else (agent, entry)
    return Choice(agent, model or settings.model, bool(model))
