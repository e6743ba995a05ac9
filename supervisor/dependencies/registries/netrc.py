"""The logins in the user's netrc file. An install gets only those of its registries' hosts."""

import netrc
import re

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.registries.handout import Handout


def user_logins() -> dict[str, tuple[str, str]]:
    """Return the user's name and password for each host."""
    path = user_files.netrc()
    try:
        entries = netrc.netrc(path).hosts if path.is_file() else {}
    except (OSError, ValueError, netrc.NetrcParseError):
        return {}
    return {host.lower(): (user, password) for host, (user, _, password) in entries.items()}


def write(handout: Handout) -> None:
    """Add a netrc file with the logins of the hosts that the handout names."""
    needed = {*handout.hosts, *(re.sub(r":\d+$", "", host) for host in handout.hosts)}
    lines = []
    for host, (user, password) in (user_logins() | handout.logins).items():
        if host in needed and handout.login(user, password):
            lines.append(f"machine {host} login {_quoted(user)} password {_quoted(password)}\n")
    if lines:
        handout.set("NETRC", handout.file("netrc", "".join(lines)))


def _quoted(word: str) -> str:
    """Quote a word only if it needs that, since Go knows no quotes."""
    if re.fullmatch(r'[^\s"\\]+', word):
        return word
    escaped = re.sub(r'(["\\])', r"\\\1", word)
    return f'"{escaped}"'
