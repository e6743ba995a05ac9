"""What one agent gets in its sandbox: its program, a home, and a way to its model."""

import os
from collections.abc import Callable
from contextlib import suppress

from ramet.ipc import messages as m
from ramet.sandbox.policy import shared_folders
from ramet.supervisor.agents.external.adapter import Gateway, Login
from ramet.supervisor.agents.external.custom import Custom
from ramet.supervisor.agents.external.model_proxy import Relay
from ramet.supervisor.agents.external.protocol import Dialect, Opening
from ramet.supervisor.agents.external.resolution import Arrangement
from ramet.supervisor.agents.external.tool_calls import Counter
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.worktrees.access_policy import chosen_variables
from ramet.supervisor.worktrees.network.egress import Service
from ramet.supervisor.worktrees.workspace import Annex

# Cloud SDKs in these programs would look for a metadata server.
_NO_CLOUD = {"METADATA_SERVER_DETECTION": "none", "AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1"}


class Lodging:
    def __init__(
        self, run: Run, arrangement: Arrangement, counter: Counter, give_up: Callable[[TaskFailure], None]
    ) -> None:
        site, access = run.services.site, arrangement.access
        self.announcement = t.GuestStarted(arrangement.name, arrangement.model, access.source)
        self.sign_in = arrangement.kit.sign_in
        self._run = run
        self._arrangement = arrangement
        self._counter = counter
        self._home = site.view.home(run.line)
        self._home.source.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._login = access if isinstance(access, Login) else Login("", ())
        self.relay = None if isinstance(access, Login) else Relay(run, access, run.services.models.http(), give_up)
        services: dict[str, Service] = {"tools": counter.serve} | ({"model": self.relay.serve} if self.relay else {})
        # Never a whole hidden folder, which holds more than the program.
        whole = (*site.reach.hidden, *shared_folders())
        shown = tuple(str(folder) for folder in arrangement.installation if folder not in whole)
        hosts = (*self._login.hosts, *arrangement.table.network)
        run.workspace.annex = Annex(e.Access(hosts, readable=shown), (self._home,), services)
        run.on_close.callback(self._take_login_back)

    def invocation(self, thread: str | None) -> tuple[Dialect, m.StartProgram]:
        given, workspace, home = self._arrangement, self._run.workspace, self._home.target
        bridge = self._counter.bridge(workspace.ports["tools"]) if self._counter.schemas else None
        opening = Opening(str(workspace.root), thread, bridge, given.named if isinstance(given.kit, Custom) else None)
        gateway = None
        if self.relay and not isinstance(route := given.access, Login):
            gateway = Gateway(
                route.api, f"http://127.0.0.1:{workspace.ports['model']}", self.relay.dummy_key, route.own_server
            )
        recipe = given.kit.recipe(home, opening, given.model, gateway)
        # Before a subcommand's own arguments, which may end in a positional one.
        words = recipe.args[:1] + list(given.table.args) + recipe.args[1:]
        env = {**_NO_CLOUD, **recipe.env, **self._login.env, **chosen_variables(given.table.env)}
        files = {str(home / name): content for name, content in {**recipe.files, **self._login.files}.items()}
        return given.kit.dialect(opening), m.StartProgram([str(given.program), *words], env, files)

    def _take_login_back(self) -> None:
        """The sandbox is dead by now. A link that it left on the way is not followed."""
        for path in (self._home.source / name for name in self._login.files):
            if os.path.realpath(path.parent) == str(path.parent):
                with suppress(OSError):
                    path.unlink()
