"""Which hosts a `network` list opens."""

import ipaddress
from collections.abc import Iterable

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def split(entry: str) -> tuple[str, int | None]:
    name, colon, port = entry.rpartition(":")
    if not colon or not (port.isascii() and port.isdecimal()):
        name, port = entry, ""
    return name.strip("[]").rstrip(".").lower(), int(port[:6]) if port else None


def opens(entries: Iterable[str], host: str, port: int) -> bool:
    """`*.example.com` stands for every name below example.com, and not for that name itself."""
    return any(
        only in (None, port) and (host == name or (name.startswith("*.") and host.endswith(name[1:])))
        for name, only in map(split, entries)
    )


def may_lead_to(host: str, address: str) -> bool:
    """Whoever controls a name can point it at this machine or its cloud's metadata. Those must be named outright."""
    found = ipaddress.ip_address(address)
    found = getattr(found, "ipv4_mapped", None) or found
    local = found.is_loopback or found.is_link_local or found.is_unspecified
    return not local or host == address or host == "localhost" or host.endswith(".localhost")
