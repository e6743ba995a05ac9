"""Why work was not merged."""

from dataclasses import dataclass

from ramet.supervisor.log.states import State
from ramet.supervisor.text import tail


@dataclass(frozen=True)
class Refusal:
    state: State
    summary: str
    evidence: str = ""

    @property
    def reason(self) -> str:
        return f"{self.summary}:\n{tail(self.evidence, 40)}" if self.evidence.strip() else self.summary
