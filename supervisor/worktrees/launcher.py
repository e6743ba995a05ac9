"""What the supervisor keeps up for each working sandbox: its slot number, its doors and the watch on its limits."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, replace

import psutil
import trio

from ramet.sandbox.backend import Backend, Load
from ramet.sandbox.launch import launch
from ramet.sandbox.limits import Overrun, Warden
from ramet.sandbox.policy import Spec
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import size
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.network.egress import Egress, Service
from ramet.supervisor.worktrees.slot_numbers import SlotNumbers

# In the private loopback. They are below the ports that the kernel hands out, and no known service has one.
_OWN_PORTS = range(28128, 1 << 15)
# The kernel's own limit stops a fork bomb between two looks. It is set higher, so that the look sees the cause.
_TASK_MARGIN = 64


@dataclass(frozen=True)
class RunningSandbox:
    worker: Channel
    egress: Egress
    slot: int
    ports: Mapping[str, int]  # of the services, by name


class SandboxLauncher:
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
    async def start(
        self,
        name: str,
        spec: Spec,
        access: e.Access,
        services: Mapping[str, Service],
        variables: Callable[[Mapping[str, int]], dict[str, str]],
        slot: int,
    ) -> AsyncIterator[RunningSandbox]:
        """Launch a worker. `variables` is given the ports of the services and the proxy; `slot` is only a wish."""
        async with AsyncExitStack() as stack:
            slot = stack.enter_context(self._numbers.holding(slot))
            wanted = [*services, *["proxy"] * bool(access.network)]
            private = self._backend.mounts and not spec.whole_network
            listeners = [] if private else [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in wanted]
            free = (port for port in _OWN_PORTS if port not in access.host_ports)
            ports = dict(zip(wanted, free if private else (one.getsockname()[1] for one in listeners), strict=False))
            spec = replace(
                spec,
                env={**spec.env, **variables(ports), "RAMET_SLOT": str(slot)},
                ports=() if spec.whole_network else (*access.host_ports, *ports.values()),
                max_tasks=self._limits.tasks + _TASK_MARGIN,
            )
            async with launch(self._backend, spec) as sandboxed:
                egress = Egress(name, access, {ports[key]: service for key, service in services.items()}, self._record)
                sandbox = RunningSandbox(Channel(sandboxed), egress, slot, ports)
                if listeners := [listener.dup() for listener in (*listeners, *sandboxed.listeners)]:
                    opening = _Opening()
                    self._nursery.start_soon(opening.serve, egress, listeners)
                    stack.push_async_callback(opening.close)
                # Until its worker has answered, a sandbox may still have the host's processes in view.
                watch = self._warden.watching(
                    sandboxed, lambda found: sandbox.worker.kill_for_limit(self._reason(found))
                )
                sandbox.worker.on_first_reply = lambda: stack.enter_context(watch)
                yield sandbox

    def _reason(self, overrun: Overrun) -> str:
        if overrun.what == "tasks":
            what = f"ran {overrun.used} processes and threads, over the limit of {self._limits.tasks}"
            return f"it {what}. The setting max_processes allows more."
        what = f"used {size(overrun.used)} of memory, over the limit of {size(self._limits.memory)}"
        return f"it {what}. The setting max_memory allows more."


class _Opening:
    """A sandbox outlives the cancel scope in which it is launched, so its doors are served from the keeper's."""

    def __init__(self) -> None:
        self._scope = trio.CancelScope()
        self._closed = trio.Event()

    async def serve(self, egress: Egress, listeners: list[socket.socket]) -> None:
        try:
            with self._scope:
                await egress.serve(listeners)
        finally:
            self._closed.set()

    async def close(self) -> None:
        self._scope.cancel()
        with trio.CancelScope(shield=True):
            await self._closed.wait()
