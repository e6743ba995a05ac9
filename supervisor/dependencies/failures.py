"""Telling from an installer's output that this machine is at fault, and not the declarations.

Where the usual output does not tell, `statuses` adds the lines that do.
"""

import re

from msgspec import Struct

from ramet.supervisor.errors import PROXY_FAILED_TEXT, PROXY_REFUSED_STATUS, PROXY_REFUSED_TEXT


class Obstacle(Struct, frozen=True):
    """Why nothing can be installed here, and what the user can do about it."""

    what: str
    cure: str


TOO_OLD = Obstacle(
    "The package manager on this machine is not a version that the project can use.",
    "Install the version that the project needs.",
)
NO_PYTHON = Obstacle("The Python that the project needs is not installed.", "Install that version of Python.")
OFFLINE = Obstacle(
    "The package manager is in offline mode, and its cache lacks a package.",
    "Turn offline mode off in its settings, and add the registry's host to `install_network`.",
)
BLOCKED = Obstacle("The sandbox refused a host that the install needs.", "Add the host to `install_network`.")
PROXY_LOGIN = Obstacle("Your proxy demands a login.", "Put your user name and password in `https_proxy`.")
PROXY = Obstacle(
    "The proxy did not connect the installer to the registry.",
    "Check that `install_network` lists the registry's host, and that this machine can reach it.",
)
TLS = Obstacle(
    "The installer does not trust the registry's certificate.",
    "Name your certificate authority in the package manager's settings, or in `SSL_CERT_FILE`.",
)
LOGIN = Obstacle(
    "The registry refused the login, or got none.",
    "Give the package manager a valid token, in its own settings or variables.",
)
UNAVAILABLE = Obstacle("The registry is down, or limits how often it may be asked.", "Try again later.")
UNREACHABLE = Obstacle(
    "The registry could not be reached.",
    "Check this machine's network, and that `install_network` lists the registry's host.",
)
NO_ROOM = Obstacle("The disk is full.", "Free some space, for example with `ramet gc`.")

_CANNOT_FIND_COMMAND = 127
_MISSING_PROGRAM = re.compile(
    r"^\S*bash: (?:line \d+: )?(?P<command>[\w./+-]{1,200}): (?:command not found|No such file or directory)$"
    r"|^\S*env: \W?(?P<interpreter>[\w.+-]{1,40})\W?: No such file or directory$",
    re.MULTILINE,
)
_MISSING_MODULE = re.compile(r"^\S*python[\d.]*: No module named (pip|venv|poetry|uv)$", re.MULTILINE)
_COLOR = re.compile(r"\x1b\[[0-9;]*m")
# A request that is tried again may yet succeed.
_RETRY = re.compile(r"Will retry in|spurious network error|Retrying\.\.\.|Retry\(total=[1-9]")


def _any_of(*patterns: str) -> str:
    return "|".join(patterns)


def _status(codes: str) -> str:
    """Return a pattern for the ways in which the tools report an HTTP status."""
    before = "code E|ERR_PNPM_FETCH_|returned a |Response Code: |HTTP error |HTTP response from .*, got "
    before += "|finished with status code "
    after = (
        "Unauthorized|Forbidden|Too Many|Internal Server|Bad Gateway|Service Un|Gateway Time|(?:Client|Server) Error"
    )
    return rf"(?:{before})(?:{codes})\b|\b(?:{codes}) (?:{after})"


# A script can print anything, and the rest are final answers from a registry that works.
_OF_DECLARATIONS = _any_of(
    r"^npm (error|ERR!) (command failed|code (E404|ETARGET|ERESOLVE|EJSONPARSE))",
    r"ELIFECYCLE|ERR_PNPM_(FETCH_404|NO_MATCHING_VERSION)",
    r"^error (.*: )?Command failed|couldn't be built successfully",
    r"The build backend returned an error|PEP517 build of a dependency failed",
    # pip also downloads a build's dependencies in a subprocess, and the network may be why that fails.
    r"^(?!.*(build|backend) dependencies).* did not run successfully",
    r"\(from versions: \d",
    # pip reports a conflict with a constraint even if it has found no version at all.
    r"\A(?![\s\S]*The user requested \(constraint\))[\s\S]*ResolutionImpossible",
    r"failed to run custom build command",
)
# The first that matches counts, since a refusal by a proxy also looks like one by the registry, and so on.
_SIGNS = {
    NO_ROOM: _any_of(r"\bENOSPC\b|[Nn]o space left on device"),
    TOO_OLD: _any_of(
        r"uses an unsupported schema version|Required uv version",
        r"lock file is not compatible with the current version of Poetry|This project requires Poetry",
        r"ERR_PNPM_(LOCKFILE_BREAKING_CHANGE|BAD_PM_VERSION)|the current global version of Yarn is",
        r"this version of Cargo does not understand|not stabilized in this version of Cargo",
        r"invalid go version '1\.\d+\.\d+': must match format 1\.23$|unknown directive: toolchain|requires go >= ",
    ),
    NO_PYTHON: _any_of(r"No interpreter found for Python"),
    OFFLINE: _any_of(
        r"ENOTCACHED|ERR_PNPM_NO_OFFLINE_|Can't make a request in offline mode|YN0080",
        r"the network was disabled|Network connectivity is disabled",
        r"you're using offline mode|but --offline was specified|disabled by GOPROXY=off",
    ),
    BLOCKED: _any_of(re.escape(PROXY_REFUSED_STATUS), re.escape(PROXY_REFUSED_TEXT)),
    PROXY_LOGIN: _any_of(
        r"Proxy Authentication Required|proxy authorization required|(statusCode=|[Rr]esponse:? )407\b"
    ),
    PROXY: _any_of(
        r"tunneling socket could not be established|RequestError: Bad response: \d|tunnel error",
        r"Tunnel connection failed|CONNECT tunnel failed|proxyconnect tcp",
        re.escape(PROXY_FAILED_TEXT),
        r'Get "[^"]+": (Bad Gateway|Forbidden|Service Unavailable)',
    ),
    TLS: _any_of(
        r"self.signed certificate|unable to (verify the first|get local issuer) certificate|certificate has expired",
        r"invalid peer certificate|CERTIFICATE_VERIFY_FAILED|SSL certificate problem|x509: |ERR_TLS_CERT_",
    ),
    LOGIN: _any_of(
        _status("401|403"),
        r"YN0041|YN0033|Authorization error accessing",
        r"authenticated registries require a credential-provider|(no token found|token rejected) for",
        r"could not read Username for",
    ),
    UNAVAILABLE: _any_of(_status(r"429|5\d\d"), r"too many 5\d\d error responses"),
    UNREACHABLE: _any_of(
        r"\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ECONNRESET|E(SOCKET)?TIMEDOUT|E(NET|HOST)UNREACH)\b",
        r"error sending request for url|after connection broken by|Read timed out|All attempts to connect to",
        r"Could(n't| not) (resolve host|connect to server)|Timeout was reached|dial tcp",
    ),
}


def obstacle_in(output: str, code: int) -> Obstacle | None:
    """Return what on this machine made an installer fail, or None if the declarations may be at fault."""
    if code == 0:
        return None
    text = "\n".join(line for line in _COLOR.sub("", output).splitlines() if not _RETRY.search(line))
    if re.search(_OF_DECLARATIONS, text, re.MULTILINE):
        return None
    if program := _missing_program(text, code):
        return Obstacle(f"`{program}` is not installed.", "Install it, and check that its folder is on your `PATH`.")
    for obstacle, signs in _SIGNS.items():
        if re.search(signs, text, re.MULTILINE):
            return obstacle
    return None


def _missing_program(text: str, code: int) -> str | None:
    if module := _MISSING_MODULE.search(text):
        return module[1]
    found = _MISSING_PROGRAM.search(text)
    if found and code == _CANNOT_FIND_COMMAND:
        return found["command"] or found["interpreter"]
    return None
