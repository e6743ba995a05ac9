"""Ramet's Python API. docs/python.md describes it; every module below this one is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ramet.supervisor.client.asynchronous import Client
    from ramet.supervisor.client.blocking import BlockingClient
    from ramet.supervisor.client.results import Event, Summary, TaskStatus, Usage
    from ramet.supervisor.errors import BadInput, NoSandbox, RametError
    from ramet.supervisor.log.states import State

__all__ = [
    "BadInput",
    "BlockingClient",
    "Client",
    "Event",
    "NoSandbox",
    "RametError",
    "State",
    "Summary",
    "TaskStatus",
    "Usage",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """On first use, since every command imports this package and must start quickly."""
        for home in ("errors", "client.results", "client.blocking", "client.asynchronous") if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
