"""Telling from a failed command's output what the sandbox stopped, and which setting would have allowed it."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from ramet.sandbox.policy import shared_folders, within
from ramet.supervisor.approvals.wording import blocked
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.access_policy import AccessPolicy

_MAX_DENIALS = 5
_NO_NETWORK = re.compile(
    r"(?i)could(?: not|n't) resolve host|temporary failure (?:in name resolution|resolving)|network is unreachable"
    r"|getaddrinfo E[A-Z_]+|connect ENETUNREACH|nodename nor servname|failed to lookup address|dial tcp: lookup"
    r"|name or service not known|UnknownHostException"
)
_HOST = re.compile(
    r"(?i)(?:resolve host(?:name)?:? '?|EAI_AGAIN |ENOTFOUND |host='|tcp: lookup |UnknownHostException: |https?://)"
    r"((?:[\w-]{1,63}\.){1,9}[a-z]{2,20})\b"
)
_REFUSED = re.compile(
    r"(?i)connection refused|ECONNREFUSED|failed to connect|could(?: not|n't) connect|\.s\.PGSQL\."
    r"|connect EPERM|connect: operation not permitted"
)
_PORT = re.compile(r"(?:port[ =]'?|(?:localhost|127\.0\.0\.1|::1\]?):|\.s\.PGSQL\.)(\d{4,5})\b")
_READ_ONLY = re.compile(r"(?im)^(.{0,500}(?:read-only file system|\bEROFS\b).{0,500})$")
_NOT_PERMITTED = re.compile(r"(?im)^(.{0,500}(?:operation not permitted|\bEPERM\b).{0,500})$")
# Python names the call only in its traceback, where a line of marks may follow it.
_LISTENING = re.compile(r"(?i)\b(?:bind|listen)\b.{0,200}(?:\n[ ~^]{1,200})?\n?.{0,60}(?:not permitted|\bEPERM\b)")
_PATH = re.compile(r"""(?<![\w.])/[^\s'"`:,\u2018\u2019]+""")

_TCP_LISTEN = "0A"  # the state of a listening socket in /proc/net/tcp


class Denial(NamedTuple):
    """One thing that the sandbox stopped, and the setting that would allow it."""

    what: str
    setting: str
    host: str = ""  # the entry of a list of hosts that would allow it, if it was a connection

    def __str__(self) -> str:
        return blocked(self.what, self.setting)


def for_host(host: str) -> Denial:
    """Return the denial of a connection to `host`."""
    return Denial(f"a connection to {host}", f'network = ["{host}"]', host)


def in_output(output: str, access_policy: AccessPolicy, access: e.Access) -> list[Denial]:
    """Return the first few denials that `output` gives signs of, each once."""
    found: list[Denial] = []
    if not access_policy.whole_network:
        found += _network_denials(output, access)
        found += _port_denials(output, access)
    for line in _READ_ONLY.findall(output):
        # The last path is the target where a line names two, as that of `cp` does.
        if paths := _PATH.findall(line):
            found += _write_denials(Path(paths[-1]), access_policy)
    for path in access_policy.credentials:
        if str(path) in output and path not in access_policy.resolve(access.readable):
            found.append(Denial(f"the hidden {path}", f"readable = [{json.dumps(str(path))}]"))
    return list(dict.fromkeys(found))[:_MAX_DENIALS]


def by_seatbelt(output: str, access_policy: AccessPolicy) -> list[Denial]:
    """Return the denials that only Seatbelt makes. It reports each as EPERM, whatever was refused."""
    found = []
    for line in _NOT_PERMITTED.findall(output):
        if paths := _PATH.findall(line):
            found += _seatbelt_write_denials(Path(paths[-1]), access_policy)
    if not access_policy.whole_network and _LISTENING.search(output):
        found.append(Denial("listening on a port", 'network = "all"'))
    return list(dict.fromkeys(found))[:_MAX_DENIALS]


def _seatbelt_write_denials(path: Path, access_policy: AccessPolicy) -> list[Denial]:
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    real = Path(os.path.realpath(nearest))
    # What the user could not write either was some other call, such as `kill` in a line that begins with /bin/bash.
    if not os.access(nearest, os.W_OK) or within(real, access_policy.hidden):
        return []
    found = _write_denials(path, access_policy)
    if real in shared_folders():
        return [denial._replace(what=f"{denial.what}, which belongs in $TMPDIR") for denial in found]
    return found


def _network_denials(output: str, access: e.Access) -> list[Denial]:
    failure = _NO_NETWORK.search(output)
    if not failure:
        return []
    if access.network:
        return [Denial("a connection that did not use the HTTP proxy", 'network = "all"')]
    line_start = max(output.rfind("\n", 0, failure.start()), 0)
    if host := _HOST.search(output, line_start) or _HOST.search(output):
        return [for_host(host[1])]
    return [Denial("the network", 'network = ["HOST", ...]')]


def _port_denials(output: str, access: e.Access) -> list[Denial]:
    if not _REFUSED.search(output):
        return []
    mentioned = {int(port) for port in _PORT.findall(output)}
    # A refusal on a port on which the host does not listen is the child's own affair.
    closed = (mentioned & _listening_ports()) - set(access.host_ports)
    return [
        Denial(f"port {port} of the user's machine", f"host_ports = [{port}]", f"localhost:{port}")
        for port in sorted(closed)
    ]


def _write_denials(path: Path, access_policy: AccessPolicy) -> list[Denial]:
    """Suggest the nearest folder that exists, or else the path itself, if a setting could open either."""
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    for place in (nearest, path):
        try:
            access_policy.refuse_unsafe(e.Access(writable=(str(place),)))
        except (BadInput, ValueError):
            continue
        setting = f"writable = [{json.dumps(one_line(str(place), 200))}]"
        if not os.path.exists(place):
            setting += ", once that exists"
        return [Denial(f"a write to {one_line(str(path), 200)}", setting)]
    return []


def _listening_ports() -> set[int]:
    """Return the ports on which the host listens, or all that it might where there is no /proc."""
    if not os.path.exists("/proc/net/tcp"):
        return set(range(1024, 1 << 16))
    ports = set()
    for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")):
        if not table.exists():
            continue
        for row in table.read_text().splitlines()[1:]:
            _, local_address, _, state, *_ = row.split()
            if state == _TCP_LISTEN:
                ports.add(int(local_address.rpartition(":")[2], 16))
    return ports
