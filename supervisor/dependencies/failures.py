"""Telling from an installer's output that this machine is at fault, and not the declarations."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Obstacle:
    """Why nothing can be installed here, and what the user can do about it."""

    what: str
    cure: str


_SIGNS = (
    (
        r"Blocked by Ramet",
        Obstacle("The sandbox refused a host that the installer needs.", "Add the host to `install_network`."),
    ),
    (
        r"\bE40[13]\b|\b401 Unauthorized|\b403 Forbidden",
        Obstacle("The registry refused the login.", "Sign in to it with the package manager."),
    ),
    (
        r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|Connection refused|failure in name resolution",
        Obstacle("The registry could not be reached.", "Check the network, and that `install_network` lists its host."),
    ),
)


def obstacle_in(output: str, code: int) -> Obstacle | None:
    """Return what on this machine made an installer fail, or None if the declarations may be at fault."""
    if code == 0:
        return None
    for pattern, obstacle in _SIGNS:
        if re.search(pattern, output):
            return obstacle
    return None
