"""The macOS back end. It has no mounts and no PID namespace; docs/sandbox.md says what that weakens."""

from pathlib import Path

from ramet.sandbox.policy import Access, Spec, shared_folders
from ramet.sandbox.sessions import BySession

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(deny default)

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

; /usr/bin/git and /usr/bin/python3 are Xcode shims, which keep a lookup cache.
(allow user-preference-read (preference-domain "kCFPreferencesAnyApplication" "com.apple.dt.Xcode"))
(allow file-write* (regex {xcrun}))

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
_XCRUN_CACHE = '#"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"'


class Seatbelt(BySession):
    """The back end that runs a process under sandbox-exec, with a profile made from its spec."""

    name = "Seatbelt"

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        text, parameters = profile(spec)
        definitions = [f"-D{name}={path}" for name, path in parameters.items()]
        return [PROGRAM, "-p", text, *definitions, "--", *spec.argv]

    def entry(self, spec: Spec) -> dict[str, object]:
        return {}


def profile(spec: Spec) -> tuple[str, dict[str, Path]]:
    """Return the profile and its parameters. No path is written into the text, so none can be read as a rule."""
    parameters: dict[str, Path] = {}

    def subpath(kind: str, path: Path) -> str:
        name = f"{kind}_{len(parameters)}"
        parameters[name] = path.resolve()
        return f'(subpath (param "{name}"))'

    rules = [_BASE.format(xcrun=_XCRUN_CACHE)]
    granted: dict[Path, str] = {}
    for mount in spec.mounts:
        if mount.source != mount.target:
            raise ValueError(f"Seatbelt cannot show {mount.source} at {mount.target}")
        folder = subpath(mount.access.name, mount.source)
        granted[mount.source.resolve()] = folder
        if mount.access is Access.WRITE:
            rules.append(f"(allow file-write* {folder})")
            rules.append(f"(allow network-bind network-inbound (local unix-socket {folder}))")
            rules.append(f"(allow network-outbound (remote unix-socket {folder}))")
    rules += [f'(allow network-outbound (remote ip "localhost:{port:d}"))' for port in spec.ports]
    if spec.whole_network:
        rules.append(_WHOLE_NETWORK)
    if spec.whole_network or spec.ports:
        rules.append(_TLS)

    rules.append("\n; The last rule that matches decides, so denials come last.")
    for path in sorted({*shared_folders(), *(path.resolve() for path in spec.hidden)}):
        spared = [folder for source, folder in granted.items() if source.is_relative_to(path)]
        spared.append(f"(regex {_XCRUN_CACHE})")
        conditions = [subpath("HIDDEN", path), *(f"(require-not {exception})" for exception in spared)]
        # Metadata stays readable, or no path through a hidden folder to a spared one could be resolved.
        rules.append(f"(deny file-read-data file-read-xattr file-write* (require-all {' '.join(conditions)}))")
    rules += [f"(deny file-write* {subpath('FROZEN', path)})" for path in (*spec.frozen, spec.read_only) if path]
    rules.append("(deny appleevent-send lsopen)")
    return "\n".join(rules) + "\n", parameters
