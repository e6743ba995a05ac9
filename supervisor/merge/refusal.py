"""Why work was not merged."""

from dataclasses import dataclass

from ramet.supervisor.errors import Cause
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.text import tail


@dataclass(frozen=True)
class Refusal:
    """The answer of a gate or a queue that does not let an attempt through."""

    state: State  # the state that the attempt goes to
    summary: str
    evidence: str = ""  # such as the output of the check
    again: Again | None = None  # the kind of repair that could help
    conflicts: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    cause: Cause | None = None  # None where the user decides, as for work that is held for review

    @property
    def reason(self) -> str | None:
        """The summary, followed by the end of the evidence if there is any."""
        if self.evidence.strip():
            return f"{self.summary}:\n{tail(self.evidence, 100)}"
        return self.summary or None
