"""Letting programs rename a folder in an overlay, which the kernel refuses with EXDEV unless root mounted it.

A seccomp filter hands every rename to a thread here. That carries out those of folders, and lets the rest go on.
"""

import _thread
import ctypes
import errno
import itertools
import os
import stat

from ramet.ipc.lean import signal, suppress

# For each machine: its audit number, that of seccomp(2), and those of rename, renameat and renameat2.
_CALLS = {"x86_64": (0xC000003E, 317, (82, 264, 316)), "aarch64": (0xC00000B7, 277, (-1, 38, 276))}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_AT_FDCWD, _NOREPLACE = -100, 1
_libc = ctypes.CDLL(None, use_errno=True)


def watch_renames() -> None:
    """For this thread and all that it starts. Where the kernel will not, renaming a folder fails as it would have."""
    if os.uname().machine not in _CALLS:
        return
    audit, seccomp, numbers = _CALLS[os.uname().machine]
    program = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, 4, audit), (_LOAD, 0, 0, 0)]
    program += [(_JUMP_IF_EQUAL, 3 - index, 0, number) for index, number in enumerate(numbers)]
    program += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = (ctypes.c_uint64 * len(program))(*(op | yes << 16 | no << 24 | k << 32 for op, yes, no, k in program))
    header = (ctypes.c_uint64 * 2)(len(program), ctypes.addressof(code))
    # Started first, so that the filter does not apply to it.
    listeners: list[int] = []
    ready = _thread.allocate_lock()
    ready.acquire()
    _thread.start_new_thread(_serve, (ready, listeners, numbers))
    signal.siginterrupt(signal.SIGCHLD, False)
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        if (fd := _libc.syscall(*map(ctypes.c_long, (seccomp, _SET_FILTER, flags)), header)) >= 0:
            listeners.append(fd)
            break
    ready.release()


def _serve(ready: _thread.LockType, listeners: list[int], numbers: tuple[int, ...]) -> None:
    ready.acquire()
    signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
    notice, answer = (ctypes.c_int64 * 10)(), (ctypes.c_int64 * 3)()
    for listener in itertools.cycle(listeners):
        notice[:] = [0] * 10
        if _libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), notice) < 0:
            continue
        done = False
        with suppress(OSError, ValueError):
            done = _rename_folder(notice[1] & 0xFFFFFFFF, numbers.index(notice[2] & 0xFFFFFFFF), notice[4:10])
        answer[:] = [notice[0], 0, 0 if done else _CONTINUE << 32]
        _libc.ioctl(listener, ctypes.c_ulong(_SEND), answer)


def _rename_folder(pid: int, form: int, arguments: list[int]) -> bool:
    """False leaves it to the kernel, which then also gives the right error."""
    places = (_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]) if form == 0 else arguments[:4]
    flags = arguments[4] & 0xFFFFFFFF if form == 2 else 0
    old = _path(pid, places[0], places[1])
    if not stat.S_ISDIR(os.lstat(old).st_mode) or flags & ~_NOREPLACE:
        return False
    new = _path(pid, places[2], places[3])
    if os.path.lexists(new) and (flags or os.listdir(new)):
        return False
    if not _mount(old) == _mount(os.path.dirname(new)) == _mount(os.path.dirname(old)):
        return False
    _move(old, new)
    return True


def _path(pid: int, folder: int, address: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        name = os.pread(memory, 4096, address).partition(b"\0")[0].rstrip(b"/")
    finally:
        os.close(memory)
    folder = ctypes.c_int(folder).value
    start = "root" if name.startswith(b"/") else "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
    if not name:
        raise ValueError
    return f"/proc/{pid}/{start}/".encode() + name


def _mount(folder: bytes) -> bytes:
    """Not the device, which two mounts can share though nothing can be renamed from one to the other."""
    fd = os.open(folder, os.O_PATH)
    try:
        with open(f"/proc/self/fdinfo/{fd}", "rb") as facts:
            return next(line for line in facts if line.startswith(b"mnt_id:"))
    finally:
        os.close(fd)


def _move(old: bytes, new: bytes) -> None:
    """Piece by piece if need be. A folder that is mounted inside stays behind."""
    try:
        os.rename(old, new)
    except OSError as error:
        before = os.lstat(old)
        if error.errno != errno.EXDEV or not stat.S_ISDIR(before.st_mode):
            raise
        os.makedirs(new, exist_ok=True)
        for name in os.listdir(old):
            inner = old + b"/" + name
            if os.path.islink(inner) or not os.path.isdir(inner) or _mount(inner) == _mount(old):
                _move(inner, new + b"/" + name)
        os.chmod(new, stat.S_IMODE(before.st_mode))
        with suppress(OSError):
            os.rmdir(old)
