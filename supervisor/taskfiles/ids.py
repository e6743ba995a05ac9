"""Giving tasks their ids."""

import hashlib
import re
from collections.abc import Container

from ramet.supervisor.text import encodable


def default_id(objective: str) -> str:
    """Made from the content, so that a task has the same id in every run."""
    words = "-".join(re.findall(r"[^\W_]+", objective.lower())[:3])[:24].rstrip("-")
    return f"{words or 'task'}-{hashlib.sha256(encodable(objective).encode()).hexdigest()[:4]}"


def unused(wanted: str, taken: Container[str], tried: int = 1) -> str:
    """The numbers up to `tried` are known to be taken."""
    name, number = wanted, tried
    while name in taken:
        number += 1
        name = f"{wanted[:240]}-{number}"
    return name
