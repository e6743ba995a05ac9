"""What work must pass to land on a line: the command, and the tests that do not count."""

import shlex
from typing import NamedTuple

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.queueing.planner.facts import Stack


class Criteria(NamedTuple):
    """A line's criteria at one time. Results from under other criteria say nothing."""

    check: str
    goal_check: str  # empty unless the line is the root, and the session has a goal with a check of its own
    known_failures: tuple[str, ...]

    @classmethod
    def of(cls, session: Session, number: int) -> "Criteria":
        line = session.lines[number]
        check = session.settings.check or ""
        goal_check = ""
        if session.goal and number == e.ROOT and session.goal.check != check:
            goal_check = session.goal.check
        # A parent's line that has not been checked is taken to be like the root line, until a run fails.
        known = line.known_failures
        if line.green is None and number != e.ROOT:
            known = session.lines[e.ROOT].known_failures if e.ROOT in session.lines else session.known_failures
        return cls(check, goal_check, known)

    def command(self, session: Session, unlanded: Stack) -> str:
        """Return the command that judges this work on the tip, which is empty if there is none.

        From the work that meets a goal onwards, the result must pass the goal's check too.
        """
        if not self.goal_check:
            return self.check
        if session.goal_open and not any(session.attempts[number].audit for number in unlanded):
            return self.check
        return " && ".join(f"bash -c {shlex.quote(command)}" for command in (self.check, self.goal_check) if command)
