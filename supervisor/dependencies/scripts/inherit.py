"""Make a virtual environment in the given folder that also has the packages and the commands of this Python.

`--system-site-packages` would miss those of an active environment. And a command such as `pytest` would go on running
this Python, which does not see what is installed in the new one.
"""

from __future__ import annotations

import os
import re
import site
import subprocess
import sys
import venv
from importlib import metadata, util
from pathlib import Path

LAUNCHER = """#!/bin/sh
'''exec' "${{0%/*}}/python" "$0" "$@"
'''
import sys
from {module} import {name}
sys.exit({function}())
"""
ENTRY_POINT = re.compile(r"(?P<module>[\w.]+)\s*:\s*(?P<function>(?P<name>\w+)[\w.]*)")


def package_folders() -> list[str]:
    folders = site.getsitepackages()
    if sys.prefix == sys.base_prefix:
        folders.insert(0, site.getusersitepackages())
    return [folder for folder in folders if os.path.isdir(folder)]


def add_commands(programs: Path, folders: list[str]) -> None:
    for package in metadata.distributions(path=folders):
        for entry in package.entry_points:
            target = ENTRY_POINT.match(entry.value)
            program = programs / os.path.basename(entry.name)
            if entry.group == "console_scripts" and target and not program.exists():
                program.write_text(LAUNCHER.format(**target.groupdict()))
                program.chmod(0o755)


def main(environment: Path) -> None:
    venv.create(environment, symlinks=True, with_pip=util.find_spec("pip") is None)
    ask = [str(environment / "bin/python"), "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    own_packages = Path(subprocess.check_output(ask, text=True).rstrip("\n"))
    folders = package_folders()
    # These files are read in the order of their names, and the project's own editable install must come first.
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in folders]
    (own_packages / "~inherited.pth").write_text("".join(lines))
    add_commands(environment / "bin", folders)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
