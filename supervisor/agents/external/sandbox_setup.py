"""What one agent gets in its sandbox: its program, a home, and a way to its model."""

import os
from collections.abc import Callable
from contextlib import suppress

from ramet.ipc import messages as m
from ramet.sandbox.policy import shared_folders
from ramet.supervisor.agents.external.adapter import Gateway, Login
from ramet.supervisor.agents.external.custom import Custom
from ramet.supervisor.agents.external.model_proxy import ModelProxy
from ramet.supervisor.agents.external.protocol import AgentProtocol, Opening
from ramet.supervisor.agents.external.resolution import ResolvedAgent
from ramet.supervisor.agents.external.tool_calls import ToolCallQueue
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.keys import chosen_variables
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.gateway import Gateway as ModelGateway
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.worktrees.network.egress import Service
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import ExtraAccess

# Cloud SDKs in these programs would look for a metadata server.
_NO_CLOUD = {"METADATA_SERVER_DETECTION": "none", "AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1"}


class AgentSandboxSetup:
    def __init__(
        self,
        run: Run,
        resources: WorkspaceResources,
        resolved: ResolvedAgent,
        tool_calls: ToolCallQueue,
        give_up: Callable[[TaskFailure], None],
        models: ModelGateway,
        budget: Budget,
    ) -> None:
        access = resolved.access
        self.announcement = t.GuestStarted(resolved.name, resolved.model, access.source)
        self.sign_in = resolved.adapter.sign_in
        self._run = run
        self._resolved = resolved
        self._tool_calls = tool_calls
        self._home = resources.mount_plan.home(run.attempt.own_line)
        self._home.source.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._login = access if isinstance(access, Login) else Login("", ())
        self.proxy = None if isinstance(access, Login) else ModelProxy(run, access, models, budget, give_up)
        services: dict[str, Service] = {"tools": tool_calls.serve} | ({"model": self.proxy.serve} if self.proxy else {})
        # Never a whole hidden folder, which holds more than the program.
        whole = (*resources.access_policy.hidden, *shared_folders())
        shown = tuple(str(folder) for folder in resolved.installation if folder not in whole)
        hosts = (*self._login.hosts, *resolved.table.network)
        self.extra_access = ExtraAccess(e.Access(hosts, readable=shown), (self._home,), services)
        run.on_close.callback(self._take_login_back)

    def invocation(self, thread: str | None) -> tuple[AgentProtocol, m.StartProgram]:
        given, sandbox, home = self._resolved, self._run.worktree.sandbox, self._home.target
        bridge = self._tool_calls.bridge(sandbox.ports["tools"]) if self._tool_calls.schemas else None
        opening = Opening(str(sandbox.root), thread, bridge, given.named if isinstance(given.adapter, Custom) else None)
        gateway = None
        if self.proxy and not isinstance(route := given.access, Login):
            gateway = Gateway(
                route.api, f"http://127.0.0.1:{sandbox.ports['model']}", self.proxy.dummy_key, route.own_server
            )
        recipe = given.adapter.recipe(home, opening, given.model, gateway)
        # Before a subcommand's own arguments, which may end in a positional one.
        words = recipe.args[:1] + list(given.table.args) + recipe.args[1:]
        env = {**_NO_CLOUD, **recipe.env, **self._login.env, **chosen_variables(given.table.env)}
        files = {str(home / name): content for name, content in {**recipe.files, **self._login.files}.items()}
        return given.adapter.protocol(opening), m.StartProgram([str(given.program), *words], env, files)

    def _take_login_back(self) -> None:
        """The sandbox is dead by now. A link that it left on the way is not followed."""
        for path in (self._home.source / name for name in self._login.files):
            if os.path.realpath(path.parent) == str(path.parent):
                with suppress(OSError):
                    path.unlink()
