"""The Linux back end, which runs bubblewrap.

The sandbox starts as a read-only view of the whole host. Masks then cover what must not be seen: an empty tmpfs for a
folder, and /dev/null for a file or a socket. The spec's mounts put back what the child needs. Masks and mounts can lie
inside each other, so they are applied from the shallowest path to the deepest.
"""

import os
import re
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ramet.helpers import bundled_bubblewrap
from ramet.sandbox.backend import Load
from ramet.sandbox.policy import Access, Mount, Spec, shared_folders, unseen_paths, within
from ramet.sandbox.sockets import HostSocket, host_sockets, landlock_covers_sockets

# The cgroup namespace is shared. In a new one, /proc/self/cgroup would no longer lead to the process's folder in
# /sys/fs/cgroup. Java then misreads its limits, and some versions throw an error that stops Gradle.
_ISOLATION = (
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--new-session",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--as-pid-1",
)
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_KERNEL_VERSION = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
# Before Linux 5.14, a limit on processes counted all of the user's and not only the sandbox's.
_COUNTS_PER_SANDBOX = _KERNEL_VERSION >= (5, 14)
# Positions in /proc/PID/stat, counted from the field after the command's name.
_THREADS_FIELD = 17
_RESIDENT_PAGES_FIELD = 21


@dataclass(frozen=True)
class Bubblewrap:
    """The back end for one copy of bubblewrap, with the features that it may use."""

    program: Path
    overlay: bool
    landlock: bool = False
    mounts: bool = True

    @property
    def name(self) -> str:
        copy = "bundled" if self.program == bundled_bubblewrap() else self.program
        return f"bubblewrap ({copy})"

    def sockets_to_mask(self, spec: Spec) -> list[HostSocket]:
        if self.landlock:
            return []
        return [found for found in host_sockets() if not within(found.path, spec.sockets)]

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        args: list[str | Path] = [self.program, *_ISOLATION, "--info-fd", str(info_fd)]
        if spec.setup_fd is not None:
            args += ["--block-fd", str(spec.setup_fd)]
        if not spec.whole_network:
            args.append("--unshare-net")
        args += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        args += self._file_system_args(spec)
        return [*map(str, args), "--chdir", str(spec.cwd), "--", *spec.argv]

    def entry(self, spec: Spec) -> dict[str, object]:
        steps: dict[str, object] = {}
        if self.landlock:
            steps["sockets"] = [str(path) for path in spec.sockets]
        if spec.max_tasks and _COUNTS_PER_SANDBOX:
            steps["tasks"] = spec.max_tasks
        return steps

    def _file_system_args(self, spec: Spec) -> list[str | Path]:
        shared = shared_folders()
        replaced = [mount.target for mount in spec.mounts if mount.source != mount.target]
        masks = _paths_to_mask(unseen_paths(spec.hidden, replaced), spec.mounts)

        steps = [(mount.target, self._mount_args(mount)) for mount in spec.mounts]
        steps += [(path, _mask_args(path)) for path in masks]
        args: list[str | Path] = []
        for _, step_args in sorted(steps, key=lambda step: len(step[0].parts)):
            args += step_args
        for path in masks:
            # A write there should fail, not vanish. Programs do count on the temp folders being writable.
            if path.is_dir() and (path not in shared or path.name == "run"):
                args += ["--remount-ro", path]
        if spec.read_only:
            args += ["--remount-ro", spec.read_only]
        return args

    def _mount_args(self, mount: Mount) -> list[str | Path]:
        if mount.layer and self.overlay:
            upper = mount.upper or mount.layer / "upper"
            work = mount.layer / "work"
            work.mkdir(parents=True, exist_ok=True)
            upper.mkdir(exist_ok=True)
            args: list[str | Path] = []
            for lower in (mount.source, *mount.above):
                args += ["--overlay-src", lower]
            return [*args, "--overlay", upper, work, mount.target]
        if mount.upper:
            return ["--overlay-src", mount.source, "--overlay-src", mount.upper, "--tmp-overlay", mount.target]
        if mount.access is not Access.WRITE:
            return ["--ro-bind", mount.source, mount.target]
        if mount.source.is_relative_to("/dev"):
            return ["--dev-bind", mount.source, mount.target]
        return ["--bind", mount.source, mount.target]

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        # The kernel ends a PID namespace with its first process, and lets that one finish dying last.
        with suppress(psutil.NoSuchProcess):
            root.kill()
        return [root]

    def load(self, root: psutil.Process, *, exact: bool) -> Load:
        tasks = memory = 0
        inside = f"/proc/{root.pid}/root"
        with suppress(OSError):
            pids = [name for name in os.listdir(f"{inside}/proc") if name.isdigit() and name != "1"]
            for pid in pids:
                process = Path(inside, "proc", pid)
                with suppress(OSError, IndexError):
                    fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                    tasks += int(fields[_THREADS_FIELD])
                    resident = int(fields[_RESIDENT_PAGES_FIELD]) * _PAGE_BYTES
                    memory += _proportional_memory(process, resident) if exact else resident
            if tasks:
                # Files in the sandbox's /dev are held in memory too.
                dev = os.statvfs(f"{inside}/dev")
                memory += (dev.f_blocks - dev.f_bfree) * dev.f_frsize
        return Load(tasks, memory)


def _proportional_memory(process: Path, resident: int) -> int:
    """Return a process's bytes with shared pages divided among their users, or `resident` if that cannot be read."""
    with suppress(PermissionError):
        if kibibytes := re.search(rb"Pss: +(\d+)", (process / "smaps_rollup").read_bytes()):
            return int(kibibytes[1]) * 1024
    return resident


def _mask_args(path: Path) -> list[str | Path]:
    if path.is_dir():
        return ["--tmpfs", path]
    return ["--dev-bind", os.devnull, path]


def _paths_to_mask(hidden: set[Path], mounts: tuple[Mount, ...]) -> list[Path]:
    """Return the hidden paths that would otherwise be seen. A mask on any other would leave a file behind."""
    shows_host = {mount.target.parts: mount.source == mount.target for mount in mounts}
    masks = []
    for path in sorted(hidden - {mount.target for mount in mounts}):
        # The nearest mount or mask above a path decides whether the host's file is seen there.
        parents = (path.parts[:depth] for depth in range(len(path.parts) - 1, 0, -1))
        nearest = next((parent for parent in parents if parent in shows_host), None)
        visible = nearest is None or shows_host[nearest]
        if visible and os.path.exists(path):
            masked = _closed_folder_above(path) or path
            masks.append(masked)
            shows_host[masked.parts] = False
    return masks


def _closed_folder_above(path: Path) -> Path | None:
    """Return the highest folder above `path` that root can enter here, but not in the sandbox's user namespace.

    There, root has no privilege over other users' files. Nothing can be mounted inside such a folder, so it is masked
    whole.
    """
    if os.geteuid() != 0:
        return None
    groups = {os.getegid(), *os.getgroups()}
    for folder in reversed(path.parents):
        with suppress(OSError):
            status = folder.stat()
            may_enter = stat.S_IXGRP if status.st_gid in groups else stat.S_IXOTH
            if status.st_uid != 0 and not status.st_mode & may_enter:
                return folder
    return None


def candidates() -> list[Bubblewrap]:
    """Return the back ends to try: each copy of bubblewrap with overlays, then each without.

    The system's copy is among them because Ubuntu's AppArmor profile admits no other.
    """
    found = [bundled_bubblewrap(), shutil.which("bwrap"), shutil.which("/usr/bin/bwrap")]
    programs = dict.fromkeys(Path(program).resolve() for program in found if program)
    landlock = landlock_covers_sockets()
    return [Bubblewrap(program, overlay, landlock) for overlay in (True, False) for program in programs]


def fix_for(complaint: str) -> str:
    """Return the narrowest remedy for what bubblewrap printed."""
    if "uid map" in complaint or "RTM_NEWADDR" in complaint:
        return (
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Admit bubblewrap alone:\n"
            "  sudo apt-get install bubblewrap apparmor-profiles\n"
            "  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
        )
    if "mount proc" in complaint:
        return "This container masks parts of /proc. Start it with --security-opt systempaths=unconfined."
    if "namespace" in complaint or "Failed to make / slave" in complaint:
        return (
            "User namespaces are not allowed here. On a host: sudo sysctl user.max_user_namespaces=15000 (and "
            "kernel.unprivileged_userns_clone=1 where it exists). In Docker: --security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined."
        )
    return "Install your distribution's bubblewrap package, for example: sudo apt-get install bubblewrap"
