"""The Linux back end."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ramet.helpers import bundled_bubblewrap
from ramet.sandbox.backend import Load
from ramet.sandbox.policy import Access, Mount, Spec, shared_folders, within
from ramet.sandbox.sockets import host_sockets, landlock_covers_sockets

_ISOLATION = (
    "--unshare-all",
    "--unshare-user",
    "--new-session",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--as-pid-1",
)
_PAGE = os.sysconf("SC_PAGE_SIZE")
# Before Linux 5.14, a limit on processes counted all of the user's and not only the sandbox's.
_COUNTS_PER_SANDBOX = [*map(int, re.findall(r"\d+", os.uname().release)[:2])] >= [5, 14]


@dataclass(frozen=True)
class Bubblewrap:
    program: Path
    overlay: bool
    landlock: bool = False
    mounts: bool = True

    @property
    def name(self) -> str:
        return f"bubblewrap ({'bundled' if self.program == bundled_bubblewrap() else self.program})"

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        args: list[str | Path] = [self.program, *_ISOLATION, "--info-fd", str(info_fd)]
        args += ["--share-net"] * spec.whole_network
        args += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        shared = shared_folders()
        sockets = () if self.landlock else (path for path in host_sockets() if not within(path, spec.sockets))
        masks = _masks({*shared, *spec.hidden, *sockets}, spec.mounts)
        steps = [(mount.target, self._mount(mount)) for mount in spec.mounts]
        steps += [(path, ["--tmpfs", path] if path.is_dir() else ["--dev-bind", os.devnull, path]) for path in masks]
        for _, words in sorted(steps, key=lambda step: len(step[0].parts)):
            args += words
        for path in masks:
            # A write there should fail, not vanish. Programs do count on the temp folders being writable.
            if path.is_dir() and (path not in shared or path.name == "run"):
                args += ["--remount-ro", path]
        args += ["--remount-ro", spec.read_only] if spec.read_only else []
        return [*map(str, args), "--chdir", str(spec.cwd), "--", *spec.argv]

    def entry(self, spec: Spec) -> dict[str, object]:
        wanted: dict[str, object] = {"sockets": list(map(str, spec.sockets))} if self.landlock else {}
        return wanted | ({"tasks": spec.max_tasks} if spec.max_tasks and _COUNTS_PER_SANDBOX else {})

    def _mount(self, mount: Mount) -> list[str | Path]:
        if mount.layer and self.overlay:
            upper, work = mount.upper or mount.layer / "upper", mount.layer / "work"
            work.mkdir(parents=True, exist_ok=True)
            upper.mkdir(exist_ok=True)
            return ["--overlay-src", mount.source, "--overlay", upper, work, mount.target]
        if mount.upper:
            return ["--overlay-src", mount.source, "--overlay-src", mount.upper, "--tmp-overlay", mount.target]
        writable = "--dev-bind" if mount.source.is_relative_to("/dev") else "--bind"
        return [writable if mount.access is Access.WRITE else "--ro-bind", mount.source, mount.target]

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        # The kernel ends a PID namespace with its first process, and lets that one finish dying last.
        with suppress(psutil.NoSuchProcess):
            root.kill()
        return [root]

    def load(self, root: psutil.Process, *, exact: bool) -> Load:
        tasks = memory = 0
        inside = f"/proc/{root.pid}/root"
        with suppress(OSError):
            for pid in [name for name in os.listdir(f"{inside}/proc") if name.isdigit() and name != "1"]:
                with suppress(OSError, IndexError):
                    fields = Path(inside, "proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
                    tasks += int(fields[17])
                    memory += _share(Path(inside, "proc", pid), int(fields[21]) * _PAGE, exact=exact)
            # Files there are memory too.
            scratch = os.statvfs(f"{inside}/dev")
            memory += (scratch.f_blocks - scratch.f_bfree) * scratch.f_frsize if tasks else 0
        return Load(tasks, memory)


def _share(process: Path, resident: int, *, exact: bool) -> int:
    with suppress(PermissionError):
        if exact and (found := re.search(rb"Pss: +(\d+)", (process / "smaps_rollup").read_bytes())):
            return int(found[1]) << 10
    return resident


def _masks(hidden: set[Path], mounts: tuple[Mount, ...]) -> list[Path]:
    """Those that would be seen. A mask on any other would leave a file behind."""
    shows_host = {mount.target: mount.source == mount.target for mount in mounts}
    masks = []
    for path in sorted(hidden - shows_host.keys()):
        if next((shows_host[above] for above in path.parents if above in shows_host), True) and os.path.exists(path):
            masks.append(path)
            shows_host[path] = False
    return masks


def candidates() -> list[Bubblewrap]:
    """Each copy with overlay support, then each without. Ubuntu's AppArmor profile admits only the system's copy."""
    found = [bundled_bubblewrap(), shutil.which("bwrap"), shutil.which("/usr/bin/bwrap")]
    programs = dict.fromkeys(Path(program).resolve() for program in found if program)
    landlock = landlock_covers_sockets()
    return [Bubblewrap(program, overlay, landlock) for overlay in (True, False) for program in programs]


def fix_for(complaint: str) -> str:
    """The narrowest remedy for what bubblewrap printed."""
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
