"""What the settings and a task's grants add to its sandbox: paths, variables and network."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ramet.sandbox import policy
from ramet.sandbox.policy import Access, Mount, within
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.log.keys import chosen_variables
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.worktrees.network import hosts

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_ALL_PROXY_VARIABLES = (*_PROXY_VARIABLES, "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY")


class AccessPolicy:
    def __init__(self, repo: Repository, settings: Settings) -> None:
        self._repo = repo
        self._settings = settings
        self.whole_network = settings.network == "all" or settings.no_sandbox
        self.credentials = (*policy.credential_paths(), *self._expanded(settings.hidden))
        self._own = (ramet_home(), user_file().parent.resolve())
        copies = [
            path for path in self.places(filter(None, [settings.checkpoint])) if not path.is_relative_to(repo.root)
        ]
        self.hidden = (*self.credentials, *self._own, repo.common, *copies)
        # Resolved once, before any child could put a link in their way.
        readable, writable = (self._steady(names) for names in (settings.readable, settings.writable))
        hosts_listed = () if isinstance(settings.network, str) else settings.network
        self._usual = e.Access(hosts_listed, settings.host_ports, readable, writable)

    def with_grants(self, granted: e.Access) -> e.Access:
        access = self._usual + granted
        if self.whole_network:
            return e.Access((), (), access.readable, access.writable)
        # Forwarded, since sending the loopback through the proxy would cut a child off from its own servers.
        local = [port for name, port in map(hosts.split, access.network) if name in hosts.LOOPBACK_NAMES and port]
        return access + e.Access(host_ports=tuple(port for port in local if 1024 <= port < 1 << 16))

    def places(self, names: Iterable[str]) -> list[Path]:
        return [(self._repo.root / os.path.expanduser(name)).resolve() for name in names]

    def _expanded(self, patterns: Iterable[str]) -> list[Path]:
        found = (
            glob.glob(str(place), recursive=True, include_hidden=True) or [str(place)]
            for place in self.places(patterns)
        )
        return [Path(path).resolve() for paths in found for path in paths]

    def _steady(self, names: Iterable[str]) -> tuple[str, ...]:
        """Not those that are reached through a writable folder, where a child decides what they lead to."""
        open_folders = self.places(self._settings.writable)
        written = (self._repo.root / os.path.expanduser(name) for name in names)
        return tuple(
            str(path.resolve())
            for path in written
            if not any(within(above.resolve(), open_folders) for above in path.parents)
        )

    def refuse_unsafe(self, access: e.Access) -> None:
        """No setting or answer can open Ramet's own files, or let a child write to the user's checkout."""
        repo, fixed = self._repo, (*policy.shared_folders(), Path("/dev"), Path("/proc"), policy.FIXED)
        for setting, names in (("readable", access.readable), ("writable", access.writable)):
            for name, path in zip(names, self.places(names), strict=True):
                guarded = (repo.root, *self.hidden) if setting == "writable" else ()
                if within(path, [repo.root, repo.common]):
                    why = "lies in the repository, of which each child has its own copy. Try `copy` or `dependencies`"
                elif within(path, self._own):
                    why = "is one of Ramet's own, which no child may see"
                elif path in fixed or within(path, fixed[-2:]):
                    why = "is replaced by a private one in each sandbox. Name what is needed inside it"
                elif inner := next((other for other in guarded if path in other.parents), None):
                    why = f"holds {inner}, which no child may change. Name a smaller folder"
                else:
                    continue
                raise BadInput(f'{setting}: "{name}" {why}.')
        for name, path in zip(self._settings.hidden, self.places(self._settings.hidden), strict=True):
            if path.is_relative_to(repo.root):
                raise BadInput(f'hidden: "{name}" lies in the repository, whose committed files every child gets.')

    def mounts(self, access: e.Access) -> list[Mount]:
        unseen, writable = (*self.hidden, *policy.shared_folders()), self.writable(access)
        readable = [path for path in _unmoved(access.readable) if within(path, unseen) and not within(path, writable)]
        return [
            *(Mount(path, path) for path in readable),
            *(Mount(path, path, Access.WRITE) for path in writable),
            *(policy.resolver_mounts() if self.whole_network else ()),
        ]

    def writable(self, access: e.Access) -> tuple[Path, ...]:
        paths = _unmoved(access.writable)
        return tuple(path for path in paths if not any(other in path.parents for other in paths))

    def environment(self, access: e.Access, ports: Mapping[str, int]) -> dict[str, str]:
        env = chosen_variables(_ALL_PROXY_VARIABLES if self.whole_network else ())
        if proxy_port := ports.get("proxy"):
            listed = {name for name, port in map(hosts.split, access.network) if port not in access.host_ports}
            served = (f"127.0.0.1:{port}" for port in ports.values() if "127.0.0.1" in listed)
            own = ",".join([*(name for name in hosts.LOOPBACK_NAMES if name not in listed), *served])
            env |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy_port}")
            env |= {"no_proxy": own, "NO_PROXY": own, "NODE_USE_ENV_PROXY": "1"}
        return env | chosen_variables(self._settings.env)


def _unmoved(resolved: Iterable[str]) -> list[Path]:
    return [Path(name) for name in resolved if os.path.exists(name) and os.path.realpath(name) == name]
