"""Running Ramet as root and as an ordinary user, in a folder that the sandbox does not hide as it does /tmp."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ramet.sandbox.bubblewrap import candidates
from ramet.supervisor.worktrees.disk import remove_tree
from support.bubblewraps import chosen_program
from support.project import Project

NOBODY = 65534
ROOT = os.geteuid() == 0


def needs(program, *places):
    """Its path. Without it the test is skipped, unless all tools are meant to be there."""
    found = shutil.which(program, path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip)(f"needs {program}")
    return found


def has_overlay():
    return sys.platform == "linux" and not os.environ.get("NO_OVERLAY") and _bubblewrap_version() >= [0, 11]


def needs_overlay():
    if not has_overlay():
        pytest.skip("needs overlays, which came with bubblewrap 0.11")


@functools.cache
def _bubblewrap_version():
    version = subprocess.run([chosen_program(), "--version"], capture_output=True, text=True).stdout
    return [*map(int, version.split()[1].split(".")[:2])]


def as_nobody():
    """A command prefix. Root's Python may lie in root's home, so a mount namespace shows that part to others."""
    words = [candidates()[0].program, "--dev-bind", "/", "/", "--die-with-parent"]
    wanted = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), Path(__file__).resolve().parents[2]})
    closed = {path: [above for above in path.parents if not above.stat().st_mode & 0o001] for path in wanted}
    for folder in sorted({above[-1] for above in closed.values() if above}):
        words += ["--perms", "0755", "--tmpfs", folder]
    for path in filter(closed.get, wanted):
        words += ["--perms", "0755", "--dir", path, "--ro-bind", path, path]
    return [*map(str, words), "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class InTheOpen(Project):
    def __init__(self, who):
        if who == "root" and not ROOT:
            pytest.skip("needs root")
        super().__init__(Path(tempfile.mkdtemp(prefix="ramet-test-", dir="/var/lib" if ROOT else Path.home())))
        self._demoted = ROOT and who != "root"
        self.uid = NOBODY if self._demoted else os.geteuid()
        self.env["PATH"] = f"{self.bin}{os.pathsep}{os.defpath}"
        (self.home / ".gitconfig").write_text("[safe]\n\tdirectory = *\n")
        self.init()

    def start(self, *args, **options):
        if self._demoted:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.top], capture_output=True)
            options["through"] = as_nobody()
        return super().start(*args, **options)

    def close(self):
        super().close()
        remove_tree(self.top)
