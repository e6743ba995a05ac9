"""Build step: copy the distribution's own bubblewrap into the wheel, with its licence and a pointer to its source."""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

UPSTREAM = "https://github.com/containers/bubblewrap"
PROGRAM = "usr/bin/bwrap"
NOTICES = ("usr/share/doc/bubblewrap/copyright", "usr/share/licenses/bubblewrap/COPYING")
# Debian's notice refers to a shared licence text instead of repeating it.
SHARED_LICENCES = ("/usr/share/common-licenses/LGPL-2.1", "/usr/share/licenses/spdx/LGPL-2.1-or-later.txt")


def bundle(destination: Path) -> None:
    """Copy bubblewrap into `destination`. If there is none, only warn, since the system's is tried at run time."""
    with tempfile.TemporaryDirectory() as scratch:
        installed = Path("/", PROGRAM).is_file()
        root = Path("/") if installed else _download(Path(scratch))
        if root is None:
            print("warning: found no bubblewrap to bundle; install the bubblewrap package", file=sys.stderr)
        else:
            _copy(root, destination)


def _download(scratch: Path) -> Path | None:
    """Unpack the distribution's package under `scratch`, and return that folder if it worked. No step needs root."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    own_lists = 'apt-get -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD"'
    unpack_deb = "dpkg-deb -x bubblewrap*.deb ."
    for script in (
        # Fresh lists come first: the system's may name a version from before overlay support or a security fix.
        f"{own_lists} update; {own_lists} download bubblewrap && {unpack_deb}",
        f"apt-get download bubblewrap && {unpack_deb}",
        'dnf download --arch "$(uname -m)" bubblewrap && rpm2cpio bubblewrap*.rpm | cpio -id',
    ):
        subprocess.run(["sh", "-c", script], cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if (scratch / PROGRAM).is_file():
            return scratch
    return None


def _copy(root: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    program = destination / "bwrap"
    program.unlink(missing_ok=True)
    shutil.copyfile(root / PROGRAM, program)
    program.chmod(0o755)

    texts = [*(root / notice for notice in NOTICES), *map(Path, SHARED_LICENCES)]
    licence = "\n".join(text.read_text(errors="replace") for text in texts if text.is_file())
    (destination / "LICENSE.bubblewrap").write_text(licence or f"LGPL-2.1-or-later: {UPSTREAM}/blob/main/COPYING\n")

    version = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    (destination / "SOURCE.bubblewrap").write_text(
        f"bwrap is {version or 'bubblewrap'}, copied unchanged from the bubblewrap package of {_distribution()}.\n"
        "Its complete source is that distribution's source package (`apt-get source bubblewrap`,\n"
        f"`dnf download --source bubblewrap`). Upstream releases: {UPSTREAM}/releases\n"
    )


def _distribution() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "the build machine"
