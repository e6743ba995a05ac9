"""Which hosts a `network` list opens."""

import ipaddress
from collections.abc import Iterable

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
ANY = "*"  # this entry opens every host. A setting cannot hold it, and says "all" instead.


def split(entry: str) -> tuple[str, int | None]:
    """Return the host of `host` or `host:port` in its normal form, and the port if there is one."""
    name, colon, port = entry.rpartition(":")
    if colon and port.isascii() and port.isdecimal():
        # Six digits are already too many for a port, and `int` refuses a very long number.
        return _normalised(name), int(port[:6])
    return _normalised(entry), None


def _normalised(name: str) -> str:
    return name.strip("[]").rstrip(".").lower()


def opens(entries: Iterable[str], host: str, port: int) -> bool:
    """Return whether one of the entries allows a connection to this host and port."""
    for entry in entries:
        pattern, only_port = split(entry)
        if only_port in (None, port) and _matches(pattern, host):
            return True
    return False


def _matches(pattern: str, host: str) -> bool:
    """Match a host, where `*.example.com` stands for every name below example.com and not for that name itself."""
    if pattern.startswith("*."):
        return host.endswith(pattern[1:])
    return pattern in (host, ANY)


def may_lead_to(host: str, address: str) -> bool:
    """Return whether a connection to `host` may go to `address`, to which the name resolved.

    Whoever controls a name can point it at this machine or at its cloud's metadata, so those must be named outright.
    """
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address) and parsed.ipv4_mapped:
        parsed = parsed.ipv4_mapped
    is_local = parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified
    named_outright = host in (address, "localhost") or host.endswith(".localhost")
    return not is_local or named_outright
