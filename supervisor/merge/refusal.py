"""Why work was not merged."""

from dataclasses import dataclass

from ramet.supervisor.log.states import Again, State
from ramet.supervisor.text import tail


@dataclass(frozen=True)
class Refusal:
    state: State
    summary: str
    evidence: str = ""
    again: Again | None = None  # the kind of repair that could help
    conflicts: tuple[str, ...] = ()

    @property
    def reason(self) -> str | None:
        return f"{self.summary}:\n{tail(self.evidence, 100)}" if self.evidence.strip() else self.summary or None
