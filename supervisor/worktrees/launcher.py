"""Launching a worker's sandbox with what it needs as it runs: a slot number, its ports, and a watch on its limits."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace

import psutil
import trio
from msgspec import Struct

from ramet.sandbox.backend import Backend, Load
from ramet.sandbox.launch import launch
from ramet.sandbox.limits import LimitMonitor, Overrun
from ramet.sandbox.policy import Spec
from ramet.supervisor.errors import first_exception, is_shortage
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import size
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.network.egress import Egress, Service
from ramet.supervisor.worktrees.slot_numbers import SlotNumbers

# These are used in a private loopback. They are below those that the kernel hands out, and no known service has one.
_OWN_PORTS = range(28128, 1 << 15)
# The kernel's own limit stops a fork bomb between two measurements. It is set higher, so that the next sees the cause.
_TASK_MARGIN = 64


class RunningSandbox(Struct, frozen=True):
    """A launched sandbox: the channel to its worker, and its ways out."""

    worker: Channel
    egress: Egress
    slot: int
    ports: Mapping[str, int]  # of the services, by name


class SandboxLauncher:
    """Launches the sandboxes of one session. `start` may be used only inside `running`."""

    def __init__(self, backend: Backend, settings: Settings, record: Callable[[e.Event], Awaitable[None]]) -> None:
        self._backend = backend
        self._record = record
        max_memory = settings.max_memory or psutil.virtual_memory().total * 3 // 4
        self._limits = Load(settings.max_processes, max_memory)
        self._limit_monitor = LimitMonitor(self._limits)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Watch limits and serve ports for as long as this is entered."""
        with closing(SlotNumbers(ramet_home() / "slots")) as self._numbers:
            async with trio.open_nursery() as self._nursery:
                self._nursery.start_soon(self._watch_limits)
                yield
                self._nursery.cancel_scope.cancel()

    @asynccontextmanager
    async def start(
        self,
        name: str,
        spec: Spec,
        access: e.Access,
        *,
        services: Mapping[str, Service],
        with_ports: Callable[[Spec, Mapping[str, int]], Spec],
        preferred_slot: int,
        on_touched: Callable[[list[str]], None],
        on_limit_exceeded: Callable[[str], None],
    ) -> AsyncIterator[RunningSandbox]:
        """Launch a worker. `with_ports` completes `spec`, given the ports of the services and of the proxy."""
        async with AsyncExitStack() as stack:
            slot = stack.enter_context(self._numbers.holding(preferred_slot))
            port_names = list(services)
            if access.network:
                port_names.append("proxy")
            ports, host_listeners = self._choose_ports(port_names, spec, access, stack)
            spec = with_ports(spec, ports)
            spec = replace(
                spec,
                env={**spec.env, "RAMET_SLOT": str(slot)},
                ports=() if spec.whole_network else (*access.host_ports, *ports.values()),
                max_tasks=self._limits.tasks + _TASK_MARGIN,
            )
            async with launch(self._backend, spec) as sandboxed:

                def report_overrun(overrun: Overrun) -> None:
                    reason = self._describe(overrun)
                    channel.expect_kill(reason)
                    on_limit_exceeded(reason)

                def watch_limits() -> None:
                    stack.enter_context(self._limit_monitor.watching(sandboxed, report_overrun))

                # Until its worker has answered, a sandbox may still have the host's processes in view.
                channel = Channel(sandboxed, on_touched=on_touched, on_first_reply=watch_limits)
                services_by_port = {ports[key]: service for key, service in services.items()}
                egress = Egress(name, access, services_by_port, self._record)
                listeners = [listener.dup() for listener in (*host_listeners, *sandboxed.listeners)]
                if listeners:
                    task = _EgressTask(channel)
                    self._nursery.start_soon(task.serve, egress, listeners)
                    stack.push_async_callback(task.close)
                yield RunningSandbox(worker=channel, egress=egress, slot=slot, ports=ports)

    async def _watch_limits(self) -> None:
        """Measure until cancelled. A round that the machine has no thread or descriptor for is left out."""
        while True:
            try:
                await self._limit_monitor.run()
            except Exception as error:
                if not is_shortage(error):
                    raise

    def _choose_ports(
        self, names: list[str], spec: Spec, access: e.Access, stack: AsyncExitStack
    ) -> tuple[dict[str, int], list[socket.socket]]:
        """Return a port for each name, and the host's sockets on them if the sandbox has no loopback of its own."""
        if self._backend.mounts and not spec.whole_network:
            free_ports = (port for port in _OWN_PORTS if port not in access.host_ports)
            return dict(zip(names, free_ports, strict=False)), []
        listeners = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
        return ports, list(listeners.values())

    def _describe(self, overrun: Overrun) -> str:
        if overrun.what == "tasks":
            what = f"ran {overrun.used} processes and threads, over the limit of {self._limits.tasks}"
            return f"it {what}. The setting max_processes allows more."
        what = f"used {size(overrun.used)} of memory, over the limit of {size(self._limits.memory)}"
        return f"it {what}. The setting max_memory allows more."


class _EgressTask:
    """The task that serves one sandbox's ports.

    It runs in the launcher's nursery, since a sandbox outlives the cancel scope in which it is launched.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._scope = trio.CancelScope()
        self._closed = trio.Event()

    async def serve(self, egress: Egress, listeners: list[socket.socket]) -> None:
        try:
            with self._scope:
                await egress.serve(listeners)
        except Exception as error:
            # It is this sandbox that cannot go on, and not the session.
            self._channel.fail_with(first_exception(error))
            await self._channel.sandboxed.kill()
        finally:
            self._closed.set()

    async def close(self) -> None:
        self._scope.cancel()
        with trio.CancelScope(shield=True):
            await self._closed.wait()
