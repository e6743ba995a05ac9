"""Letting programs rename a folder in an overlay, which the kernel refuses with EXDEV unless root mounted it.

A seccomp filter hands every rename to a thread here. That carries out those of folders, and lets the rest go on.
"""

import _thread
import ctypes
import errno
import os
import stat
import sys

from ramet.ipc.lean import signal, suppress

# For each machine: its audit number, that of seccomp(2), and those of rename, renameat and renameat2.
_CALLS = {"x86_64": (0xC000003E, 317, (82, 264, 316)), "aarch64": (0xC00000B7, 277, (-1, 38, 276))}
_RENAME = 0  # the position of each call among those three
_RENAMEAT2 = 2

# From <linux/filter.h>.
_LOAD = 0x20
_JUMP_IF_EQUAL = 0x15
_RETURN = 0x06

# From <linux/seccomp.h>.
_CALL_NUMBER_OFFSET = 0
_ARCHITECTURE_OFFSET = 4
_ALLOW = 0x7FFF0000
_NOTIFY = 0x7FC00000
_SET_FILTER = 1
_NEW_LISTENER = 1 << 3
_WAIT_KILLABLE = 1 << 5
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_CONTINUE = 1

_AT_FDCWD = -100
_NOREPLACE = 1
_LOW_32_BITS = 0xFFFFFFFF
_libc = ctypes.CDLL(None, use_errno=True)


def watch_renames() -> None:
    """Take over the renames of this thread and of all that it starts.

    Where the kernel will not allow that, renaming a folder fails as it would have.
    """
    if os.uname().machine not in _CALLS:
        return
    audit, seccomp, numbers = _CALLS[os.uname().machine]
    program = _filter_program(audit, numbers)
    code = (ctypes.c_uint64 * len(program))(*program)
    header = (ctypes.c_uint64 * 2)(len(program), ctypes.addressof(code))  # struct sock_fprog
    # The thread is started first, so that the filter does not apply to it.
    listeners: list[int] = []
    ready = _thread.allocate_lock()
    ready.acquire()
    _thread.start_new_thread(_serve, (ready, listeners, numbers))
    signal.siginterrupt(signal.SIGCHLD, False)
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        fd = _libc.syscall(ctypes.c_long(seccomp), ctypes.c_long(_SET_FILTER), ctypes.c_long(flags), header)
        if fd >= 0:
            listeners.append(fd)
            break
    ready.release()


def _filter_program(audit: int, numbers: tuple[int, ...]) -> list[int]:
    """Return the BPF program that reports the three rename calls, and allows every other."""
    rename, renameat, renameat2 = numbers
    return [
        _instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _instruction(_JUMP_IF_EQUAL, audit, skip_if_false=4),
        _instruction(_LOAD, _CALL_NUMBER_OFFSET),
        _instruction(_JUMP_IF_EQUAL, rename, skip_if_true=3),
        _instruction(_JUMP_IF_EQUAL, renameat, skip_if_true=2),
        _instruction(_JUMP_IF_EQUAL, renameat2, skip_if_true=1),
        _instruction(_RETURN, _ALLOW),
        _instruction(_RETURN, _NOTIFY),
    ]


def _instruction(operation: int, operand: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> int:
    """Return a `struct sock_filter` as one little-endian word."""
    return operation | skip_if_true << 16 | skip_if_false << 24 | operand << 32


def _serve(ready: _thread.LockType, listeners: list[int], numbers: tuple[int, ...]) -> None:
    ready.acquire()
    if not listeners:
        return
    listener = listeners[0]
    signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
    notice = (ctypes.c_int64 * 10)()  # struct seccomp_notif
    answer = (ctypes.c_int64 * 3)()  # struct seccomp_notif_resp
    while True:
        notice[:] = [0] * 10
        if _libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), notice) < 0:
            continue
        pid = notice[1] & _LOW_32_BITS
        call_number = notice[2] & _LOW_32_BITS
        done = False
        with suppress(OSError, ValueError):
            done = _rename_folder(pid, numbers.index(call_number), arguments=notice[4:10])
        answer[:] = [notice[0], 0, 0 if done else _CONTINUE << 32]
        _libc.ioctl(listener, ctypes.c_ulong(_SEND), answer)


def _rename_folder(pid: int, call: int, arguments: list[int]) -> bool:
    """Carry out the rename of a folder. Return False to leave it to the kernel, which also gives the right error."""
    if call == _RENAME:
        arguments = [_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]]
    old_folder, old_address, new_folder, new_address = arguments[:4]
    flags = arguments[4] & _LOW_32_BITS if call == _RENAMEAT2 else 0
    old = _read_path(pid, old_folder, old_address)
    if not stat.S_ISDIR(os.lstat(old).st_mode) or flags & ~_NOREPLACE:
        return False
    new = _read_path(pid, new_folder, new_address)
    if os.path.lexists(new) and (flags or os.listdir(new)):
        return False
    if not _mount_id(old) == _mount_id(os.path.dirname(new)) == _mount_id(os.path.dirname(old)):
        return False
    _move(old, new)
    return True


def _read_path(pid: int, folder: int, address: int) -> bytes:
    """Return a path that leads to what the process `pid` means by the name at `address`, relative to `folder`."""
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        name = os.pread(memory, 4096, address).partition(b"\0")[0].rstrip(b"/")
    finally:
        os.close(memory)
    if not name:
        raise ValueError("the path is empty")
    folder = ctypes.c_int(folder).value
    if name.startswith(b"/"):
        start = "root"
    elif folder == _AT_FDCWD:
        start = "cwd"
    else:
        start = f"fd/{folder}"
    return f"/proc/{pid}/{start}/".encode() + name


def _mount_id(folder: bytes) -> bytes:
    """Identify the mount of `folder`. The device will not do: two mounts can share one, and no rename crosses them."""
    if sys.platform != "linux":
        raise OSError("Only Linux has overlays")
    fd = os.open(folder, os.O_PATH)
    try:
        with open(f"/proc/self/fdinfo/{fd}", "rb") as facts:
            return next(line for line in facts if line.startswith(b"mnt_id:"))
    finally:
        os.close(fd)


def _move(old: bytes, new: bytes) -> None:
    """Move `old` to `new`, piece by piece if need be. A folder that is mounted inside stays behind."""
    pending = [(old, new)]
    emptied = []
    while pending:
        source, target = pending.pop()
        try:
            os.rename(source, target)
        except OSError as error:
            mode = os.lstat(source).st_mode
            if error.errno != errno.EXDEV or not stat.S_ISDIR(mode):
                raise
            os.makedirs(target, exist_ok=True)
            emptied.append((source, target, mode))
            for name in os.listdir(source):
                inner = source + b"/" + name
                if os.path.islink(inner) or not os.path.isdir(inner) or _mount_id(inner) == _mount_id(source):
                    pending.append((inner, target + b"/" + name))
    for source, target, mode in reversed(emptied):
        os.chmod(target, stat.S_IMODE(mode))
        with suppress(OSError):
            os.rmdir(source)
