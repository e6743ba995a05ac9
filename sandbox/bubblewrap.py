"""The Linux back end."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ramet.helpers import bundled_bubblewrap
from ramet.sandbox.policy import Access, Mount, Spec, shared_folders, within

_ISOLATION = (
    "--unshare-all",
    "--unshare-user",
    "--new-session",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--as-pid-1",
)


@dataclass(frozen=True)
class Bubblewrap:
    program: Path
    overlay: bool
    mounts: bool = True

    @property
    def name(self) -> str:
        return f"bubblewrap ({'bundled' if self.program == bundled_bubblewrap() else self.program})"

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        args: list[str | Path] = [self.program, *_ISOLATION, "--info-fd", str(info_fd)]
        args += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        targets = [mount.target for mount in spec.mounts]
        shared = shared_folders()
        hidden: list[Path] = []
        for path in sorted({*shared, *spec.hidden}):
            # What a mount or another hidden folder covers needs no mask, and one would leave a file behind.
            if not within(path, [*targets, *hidden]) and os.path.exists(path):
                hidden.append(path)
        for path in hidden:
            args += ["--tmpfs", path] if path.is_dir() else ["--dev-bind", os.devnull, path]
        for mount in sorted(spec.mounts, key=lambda mount: len(mount.target.parts)):
            args += self._mount(mount)
        for path in hidden:
            # A write there should fail, not vanish. Programs do count on the temp folders being writable.
            if path.is_dir() and (path not in shared or path.name == "run"):
                args += ["--remount-ro", path]
        return [*map(str, args), "--chdir", str(spec.cwd), "--", *spec.argv]

    def _mount(self, mount: Mount) -> list[str | Path]:
        if mount.layer and self.overlay:
            upper, work = mount.layer / "upper", mount.layer / "work"
            upper.mkdir(parents=True, exist_ok=True)
            work.mkdir(exist_ok=True)
            return ["--overlay-src", mount.source, "--overlay", upper, work, mount.target]
        return ["--bind" if mount.access is Access.WRITE else "--ro-bind", mount.source, mount.target]

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        # The kernel ends a PID namespace with its first process, and lets that one finish dying last.
        with suppress(psutil.NoSuchProcess):
            root.kill()
        return [root]


def candidates() -> list[Bubblewrap]:
    """Each copy with overlay support, then each without. Ubuntu's AppArmor profile admits only the system's copy."""
    found = [bundled_bubblewrap(), shutil.which("bwrap"), shutil.which("/usr/bin/bwrap")]
    programs = dict.fromkeys(Path(program).resolve() for program in found if program)
    return [Bubblewrap(program, overlay) for overlay in (True, False) for program in programs]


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
