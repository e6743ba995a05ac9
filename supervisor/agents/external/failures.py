"""Turning an external agent's error text into a typed error.

These agents say why they failed only in prose. This is the only place that reads their wording.
"""

import re

from ramet.supervisor.agents.external.adapter import Login
from ramet.supervisor.agents.external.resolution import ResolvedAgent
from ramet.supervisor.errors import Cause, TaskFailure, Unavailable
from ramet.supervisor.text import clipped

_LIMITED = re.compile(
    r"(?i)usage.limit|(hit|reached) your .{0,30}limit|limit (reached|exceeded)"
    r"|rate.?limit|quota|exhausted|out of (extra usage|credits)"
)
_LOGGED_OUT = re.compile(r"(?i)\b401\b|unauthori[sz]ed|authenticat|expired|/login|(log|sign) in again")
_UNREACHABLE = re.compile(
    r"(?i)unable to connect|cannot connect|connection (error|failed)|error sending request"
    r"|fetch failed|stream disconnected|(status|error|http):? 5\d\d\b|overloaded"
)


def failure_from(agent: ResolvedAgent, said: str) -> TaskFailure:
    """Return Unavailable, which pauses the task, if the cause lies outside it. Otherwise return a plain failure."""
    said = clipped(said, 1000)
    limited = _LIMITED.search(said)
    if isinstance(agent.access, Login) and _LOGGED_OUT.search(said) and not limited:
        return Unavailable(
            f"{agent.name} is logged out. To log in, {agent.adapter.sign_in}. It said: {said}", cause=Cause.MODEL
        )
    if limited or _UNREACHABLE.search(said):
        return Unavailable(f"{agent.name} cannot go on for now: {said}", cause=Cause.MODEL)
    return TaskFailure(f"{agent.name} failed: {said}", cause=Cause.MODEL)
