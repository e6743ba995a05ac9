"""Go's settings, from the user's variables and from `go env -w`."""

import re
from pathlib import Path

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.registries import netrc
from ramet.supervisor.dependencies.registries.handout import Handout, to_base64
from ramet.supervisor.dependencies.registries.tables import read_assignments

_SETTINGS = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOVCS", "GOFLAGS")
_PUBLIC_PROXY = "https://proxy.golang.org"
_PUBLIC_CHECKSUMS = "sum.golang.org"


def read(handout: Handout, checkout: Path) -> None:
    """Add Go's settings."""
    in_files: dict[str, str] = {}
    for path in user_files.go():
        in_files |= read_assignments(path)
    settings = {name: handout.environment.get(name) or in_files.get(name, "") for name in _SETTINGS}
    for name, value in settings.items():
        # An address ends at either of these, although a password could hold one.
        handout.set(name, "".join(map(handout.addresses, re.split(r"([,|])", value))))

    for proxy in re.split(r"[,|]", settings["GOPROXY"] or _PUBLIC_PROXY):
        if proxy not in ("direct", "off"):
            handout.needs(_as_address(proxy))
    checksums = (settings["GOSUMDB"].split() or [_PUBLIC_CHECKSUMS])[-1]
    if checksums != "off" and settings["GONOSUMDB"] != "*":
        handout.needs(_as_address(checksums.partition("+")[0]))

    private = (settings["GONOPROXY"] or settings["GOPRIVATE"]).split(",")
    _add_private_hosts(handout, _hosts_of(private, checkout))


def _as_address(entry: str) -> str:
    return entry if "://" in entry else f"https://{entry}"


def _hosts_of(patterns: list[str], checkout: Path) -> list[str]:
    """Return the hosts of the private modules that the project requires, which Go fetches with git."""
    modules = re.findall(r"(\S+) v\d", user_files.text_of(checkout / "go.mod"))
    hosts = []
    for pattern in filter(None, patterns):
        host_pattern = re.escape(pattern.strip().partition("/")[0]).replace(r"\*", ".*")
        hosts += [host for module in modules if re.fullmatch(host_pattern, host := module.partition("/")[0])]
    return list(dict.fromkeys(hosts))


def _add_private_hosts(handout: Handout, hosts: list[str]) -> None:
    """Note the hosts, and give git their logins, since it reads a netrc file only in the home folder."""
    logins = netrc.user_logins()
    count = 0
    for host in hosts:
        handout.needs(f"https://{host}")
        if host in logins and handout.login(*logins[host]):
            handout.set(f"GIT_CONFIG_KEY_{count}", f"http.https://{host}/.extraHeader")
            handout.set(f"GIT_CONFIG_VALUE_{count}", f"Authorization: Basic {to_base64(':'.join(logins[host]))}")
            count += 1
            handout.set("GIT_CONFIG_COUNT", str(count))
