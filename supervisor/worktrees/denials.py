"""Telling from a failed command's output what the sandbox stopped, and which setting would have allowed it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ramet.supervisor.approvals.wording import blocked
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.access_policy import AccessPolicy

_MOST = 5
_NO_NETWORK = re.compile(
    r"(?i)could(?: not|n't) resolve host|temporary failure (?:in name resolution|resolving)|network is unreachable"
    r"|getaddrinfo E[A-Z_]+|connect ENETUNREACH|nodename nor servname|failed to lookup address|dial tcp: lookup"
    r"|name or service not known"
)
_HOST = re.compile(
    r"(?i)(?:resolve host(?:name)?:? '?|EAI_AGAIN |ENOTFOUND |host='|tcp: lookup |https?://)((?:[\w-]{1,63}\.){1,9}[a-z]{2,20})\b"
)
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED|failed to connect|could(?: not|n't) connect|\.s\.PGSQL\.")
_PORT = re.compile(r"(?:port[ =]'?|(?:localhost|127\.0\.0\.1|::1\]?):|\.s\.PGSQL\.)(\d{4,5})\b")
_READ_ONLY = re.compile(r"(?im)^(.{0,500}(?:read-only file system|\bEROFS\b).{0,500})$")
_PATH = re.compile(r"""(?<![\w.])/[^\s'"`:,\u2018\u2019]+""")


class Denial(NamedTuple):
    what: str
    setting: str

    def __str__(self) -> str:
        return blocked(*self)


def for_host(host: str) -> Denial:
    return Denial(f"a connection to {host}", f'network = ["{host}"]')


def in_output(output: str, access_policy: AccessPolicy, access: e.Access) -> list[Denial]:
    return list(dict.fromkeys(_find(output, access_policy, access)))[:_MOST]


def _find(output: str, access_policy: AccessPolicy, access: e.Access) -> Iterator[Denial]:
    if not access_policy.whole_network and (found := _NO_NETWORK.search(output)):
        host = _HOST.search(output, max(output.rfind("\n", 0, found.start()), 0)) or _HOST.search(output)
        if access.network:
            yield Denial("a connection that did not use the HTTP proxy", 'network = "all"')
        else:
            yield for_host(host[1]) if host else Denial("the network", 'network = ["HOST", ...]')
    if not access_policy.whole_network and _REFUSED.search(output):
        for port in sorted(set(map(int, _PORT.findall(output))) & _served_ports() - set(access.host_ports)):
            yield Denial(f"port {port} of the user's machine", f"host_ports = [{port}]")
    for line in _READ_ONLY.findall(output):
        # The last path is the target where a line names two, as that of `cp` does.
        for path in map(Path, _PATH.findall(line)[-1:]):
            yield from _for_write(path, access_policy)
    for path in access_policy.credentials:
        if str(path) in output and path not in access_policy.places(access.readable):
            yield Denial(f"the hidden {path}", f"readable = [{json.dumps(str(path))}]")


def _for_write(path: Path, access_policy: AccessPolicy) -> Iterator[Denial]:
    """The nearest folder that exists, or else the path itself, if a setting could open either."""
    for place in (next(place for place in (path, *path.parents) if os.path.exists(place)), path):
        with suppress(BadInput, ValueError):
            access_policy.refuse_unsafe(e.Access(writable=(str(place),)))
            first = "" if os.path.exists(place) else ", once that exists"
            yield Denial(
                f"a write to {one_line(str(path), 200)}", f"writable = [{json.dumps(one_line(str(place), 200))}]{first}"
            )
            return


def _served_ports() -> set[int]:
    """Those on which the host listens. A refusal on any other is the child's own affair."""
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    if not tables[0].exists():
        return set(range(1024, 1 << 16))
    rows = (line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
