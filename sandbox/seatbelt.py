"""The macOS back end. It has no mounts and no PID namespace; docs/sandbox.md says what that weakens."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ramet.sandbox.policy import Access, Spec, shared_folders
from ramet.sandbox.sessions import BySession

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(deny default)

; The default does not cover these. The first would show the environment of any process, and so the supervisor's keys.
(deny process-info* file-link nvram*)

; Processes, and only this sandbox's own.
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))

; Reading is open, apart from the denials at the end.
(allow file-read*)
(allow file-map-executable)
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper"))
(allow file-write-data (subpath "/dev/fd"))

; New pseudo-terminals, not the user's.
(allow pseudo-tty)
(allow file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))

; User and group lookup, and the per-user folders that confstr() names.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))

; Process pools.
(allow ipc-posix-sem ipc-posix-shm)

; What runtimes ask about the machine. kern.procargs2, other processes' environments, is left out.
(allow sysctl-read
  (sysctl-name-prefix "hw.")
  (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.proc.pid.")
  (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups")
  (sysctl-name "kern.secure_kernel" "kern.sysv.semmns" "kern.usrstack64" "kern.version")
  (sysctl-name "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))

; /usr/bin/git and /usr/bin/python3 are Xcode shims, which read these preferences.
(allow user-preference-read (preference-domain "kCFPreferencesAnyApplication" "com.apple.dt.Xcode"))

; Unix sockets may be made, and used only in the writable folders.
(allow system-socket (socket-domain AF_UNIX))
"""
_TLS = '(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer"))'
_WHOLE_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.dnssd.service"))
"""
_LAST = """\
; What is typed in the user's terminals.
(deny file-read-data (require-all (regex #"^/dev/ttys[0-9]+$") (require-not (extension "com.apple.sandbox.pty"))))
; F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is open only for reading.
(deny system-fcntl (fcntl-command 80 110))
; Other processes, which would act on the child's behalf.
(deny mach-lookup (xpc-service-name-prefix ""))
(deny appleevent-send lsopen)
"""
# Bash 3.2 ignores $TMPDIR for a here-document. It tries /var/tmp and /tmp, which stay shut because other shells keep
# theirs there, and then uses the working folder.
_HERE_DOCUMENT = '(regex #"/sh-thd-[0-9]+$")'


class Seatbelt(BySession):
    """The back end that runs a process under sandbox-exec, with a profile made from its spec."""

    name = "Seatbelt"

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        text, parameters = profile(spec)
        definitions = [f"-D{name}={path}" for name, path in parameters.items()]
        return [PROGRAM, "-p", text, *definitions, "--", *spec.argv]

    def entry(self, spec: Spec) -> dict[str, object]:
        return {}


class _Paths:
    """The paths that a profile names. Each is a parameter and not text, so none can be read as a rule."""

    def __init__(self) -> None:
        self.parameters: dict[str, Path] = {}

    def under(self, path: Path) -> str:
        """Return the filter for `path` and all that lies in it."""
        return f"(subpath {self._parameter(path)})"

    def exactly(self, path: Path) -> str:
        """Return the filter for `path` alone."""
        return f"(literal {self._parameter(path)})"

    def _parameter(self, path: Path) -> str:
        name = f"PATH_{len(self.parameters)}"
        self.parameters[name] = path.resolve()
        return f'(param "{name}")'


def profile(spec: Spec) -> tuple[str, dict[str, Path]]:
    """Return the profile and its parameters. The last rule that matches decides, so denials follow what is allowed."""
    for mount in spec.mounts:
        if mount.source != mount.target:
            raise ValueError(f"Seatbelt cannot show {mount.source} at {mount.target}")
    paths = _Paths()
    rules = [
        _BASE,
        *_allow_writes(spec, paths),
        *_allow_network(spec),
        *_deny_hidden(spec, paths),
        *_deny_writes(spec, paths),
        _LAST,
    ]
    return "\n".join(rules), paths.parameters


def _writable(spec: Spec) -> list[Path]:
    return [mount.source for mount in spec.mounts if mount.access is Access.WRITE]


def _allow_writes(spec: Spec, paths: _Paths) -> Iterator[str]:
    for folder in map(paths.under, _writable(spec)):
        yield f"(allow file-write* file-link {folder})"
        yield f"(allow network-bind network-inbound (local unix-socket {folder}))"
        yield f"(allow network-outbound (remote unix-socket {folder}))"


def _allow_network(spec: Spec) -> Iterator[str]:
    for port in spec.ports:
        yield f'(allow network-outbound (remote ip "localhost:{port:d}"))'
    if spec.whole_network:
        yield _WHOLE_NETWORK
    if spec.whole_network or spec.ports:
        yield _TLS


def _deny_hidden(spec: Spec, paths: _Paths) -> Iterator[str]:
    """Shut each hidden folder, apart from the mounts in it. Metadata stays readable, or no path could reach those."""
    granted = {mount.source.resolve(): paths.under(mount.source) for mount in spec.mounts}
    cwd = spec.cwd.resolve()
    for path in sorted({*shared_folders(), *(path.resolve() for path in spec.hidden)}):
        hidden = paths.under(path)
        spared = [folder for source, folder in granted.items() if source.is_relative_to(path)]
        # Bun opens each folder above the one that it works in. That shows the names in them, and no file's content.
        on_the_way = [paths.exactly(parent) for parent in cwd.parents if parent.is_relative_to(path)]
        yield f"(deny file-read-data {_all_but(hidden, [*spared, *on_the_way])})"
        yield f"(deny file-read-xattr file-write* file-link file-clone {_all_but(hidden, spared)})"
    # One call clones a whole folder, with whatever is hidden in it.
    yield f"(deny file-clone {_all_but('(vnode-type DIRECTORY)', map(paths.under, _writable(spec)))})"


def _deny_writes(spec: Spec, paths: _Paths) -> Iterator[str]:
    # If a link took the place of a writable folder, the next profile would open whatever that leads to.
    for folder in _writable(spec):
        yield f"(deny file-write-unlink {paths.exactly(folder)})"
    for path in spec.frozen:
        yield f"(deny file-write* file-link {paths.under(path)})"
    if spec.read_only:
        yield f"(deny file-write* file-link {_all_but(paths.under(spec.read_only), [_HERE_DOCUMENT])})"


def _all_but(condition: str, exceptions: Iterable[str]) -> str:
    """Return the filter that matches where `condition` does and none of the exceptions do."""
    negated = [f"(require-not {exception})" for exception in exceptions]
    if not negated:
        return condition
    return f"(require-all {condition} {' '.join(negated)})"
