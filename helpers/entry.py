"""The first steps of a sandbox's first process: what can only be done from inside, before any command runs.

The launcher says which are wanted in `RAMET_ENTRY`, marshalled, since `json` is slow to import.
"""

import marshal
import os
import sys

# From linux/landlock.h. The system call numbers are the same on every architecture.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_REFER = 1 << 13
_RESOLVE_UNIX = 1 << 16
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
# From linux/prctl.h.
_PR_SET_CHILD_SUBREAPER = 36


def enter() -> None:
    """Take the steps that the launcher asked for."""
    wanted = marshal.loads(bytes.fromhex(os.environ.pop("RAMET_ENTRY")))
    if "handover" in wanted:
        _hand_over(wanted["handover"], wanted["ports"])
    if "sockets" in wanted:
        _refuse_host_sockets(wanted["sockets"])
    if "tasks" in wanted:
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        limit = wanted["tasks"] if hard == resource.RLIM_INFINITY else min(wanted["tasks"], hard)
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
    if wanted.get("adopt"):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _hand_over(fd: int, ports: list[int]) -> None:
    """Listen on the private loopback, and give the sockets to the supervisor, which accepts on them from outside."""
    import _socket

    handover = _socket.socket(fileno=fd)
    for port in ports:
        for family, host in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                listener = _socket.socket(family)
                listener.bind((host, port))
            except OSError:
                if family == _socket.AF_INET:
                    raise
                continue
            listener.listen(512)
            rights = listener.fileno().to_bytes(4, sys.byteorder)
            handover.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
            listener.close()
    handover.close()


def _refuse_host_sockets(spared: list[str]) -> None:
    """Have Landlock refuse every Unix socket made outside the sandbox, even later, except under the `spared` paths."""
    # The Python half of `ctypes` would add a fifth to a worker's start.
    import _ctypes

    class Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
        _type_ = "l"

    class Function(_ctypes.CFuncPtr):
        _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO
        _restype_ = Long

    libc = _ctypes.dlopen(None)  # type: ignore[arg-type]
    function = Function(_ctypes.dlsym(libc, "syscall"))

    def syscall(*arguments: int | bytes) -> int:
        result: int = function(*(Long(value) if isinstance(value, int) else value for value in arguments))
        if result < 0:
            raise OSError(_ctypes.get_errno(), "Landlock could not be set up")
        return result

    def pack_u64(*numbers: int) -> bytes:
        return b"".join(number.to_bytes(8, sys.byteorder) for number in numbers)

    attributes = pack_u64(_RESOLVE_UNIX | _REFER, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    # Any ruleset forbids moving a file to another folder, unless it says otherwise.
    for path, access in [("/", _REFER), *((path, _RESOLVE_UNIX) for path in spared)]:
        beneath = _open_as_place(path)
        syscall(_ADD_RULE, ruleset, 1, pack_u64(access) + beneath.to_bytes(4, sys.byteorder), 0)
        os.close(beneath)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _open_as_place(path: str) -> int:
    """Return a descriptor that only names `path`, and so needs no right to read it."""
    if sys.platform != "linux":
        raise OSError("Only Linux has Landlock")
    return os.open(path, os.O_PATH)
