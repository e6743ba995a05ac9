"""What the supervisor keeps up for each working sandbox: its slot number, its doors and the watch on its limits."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, replace

import psutil
import trio

from ramet.sandbox.backend import Backend, Load
from ramet.sandbox.launch import launch
from ramet.sandbox.limits import Overrun, Warden
from ramet.sandbox.policy import Spec
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import ramet_home
from ramet.supervisor.network.doors import Doors
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import size
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.numbers import SlotNumbers

# In the private loopback. It is below the ports that the kernel hands out, and no known service has it.
_PROXY_PORT = 28128
# The kernel's own limit stops a fork bomb between two looks. It is set higher, so that the look sees the cause.
_TASK_MARGIN = 64


@dataclass(frozen=True)
class Tenancy:
    worker: Channel
    doors: Doors
    slot: int


class Keeper:
    def __init__(self, backend: Backend, settings: Settings, record: Callable[[e.Event], Awaitable[None]]) -> None:
        self._backend = backend
        self._record = record
        self._limits = Load(settings.max_processes, settings.max_memory or psutil.virtual_memory().total * 3 // 4)
        self._warden = Warden(self._limits)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with closing(SlotNumbers(ramet_home() / "slots")) as self._numbers:
            async with trio.open_nursery() as self._nursery:
                self._nursery.start_soon(self._warden.patrol)
                yield
                self._nursery.cancel_scope.cancel()

    @asynccontextmanager
    async def house(
        self, name: str, spec: Spec, access: e.Access, variables: Callable[[int | None], dict[str, str]], slot: int
    ) -> AsyncIterator[Tenancy]:
        """Launch a worker. `variables` is given the proxy's port, and `slot` is the number that it would like."""
        with ExitStack() as stack:
            slot = stack.enter_context(self._numbers.holding(slot))
            listeners, proxy_port = [], None
            if access.network and self._backend.mounts:
                proxy_port = next(port for port in range(_PROXY_PORT, 1 << 15) if port not in access.host_ports)
            elif access.network:
                listeners.append(stack.enter_context(socket.create_server(("127.0.0.1", 0))))
                proxy_port = listeners[0].getsockname()[1]
            spec = replace(
                spec,
                env={**spec.env, **variables(proxy_port), "RAMET_SLOT": str(slot)},
                ports=(*access.host_ports, *filter(None, [proxy_port])),
                max_tasks=self._limits.tasks + _TASK_MARGIN,
            )
            async with launch(self._backend, spec) as sandboxed:
                tenancy = Tenancy(Channel(sandboxed), Doors(name, access, self._record), slot)
                if listeners := [listener.dup() for listener in (*listeners, *sandboxed.listeners)]:
                    scope = trio.CancelScope()
                    stack.callback(scope.cancel)
                    self._nursery.start_soon(_serve, scope, tenancy.doors, listeners)
                # Until its worker has answered, a sandbox may still have the host's processes in view.
                watch = self._warden.watching(sandboxed, lambda found: tenancy.worker.condemn(self._reason(found)))
                tenancy.worker.on_first_reply = lambda: stack.enter_context(watch)
                yield tenancy

    def _reason(self, overrun: Overrun) -> str:
        if overrun.what == "tasks":
            what = f"ran {overrun.used} processes and threads, over the limit of {self._limits.tasks}"
            return f"it {what}. The setting max_processes allows more."
        what = f"used {size(overrun.used)} of memory, over the limit of {size(self._limits.memory)}"
        return f"it {what}. The setting max_memory allows more."


async def _serve(scope: trio.CancelScope, doors: Doors, listeners: list[socket.socket]) -> None:
    with scope:
        await doors.serve(listeners)
