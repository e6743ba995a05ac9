"""Making a copied virtual environment or `node_modules` work at another path than the one that it was installed at.

Without mounts, a worktree cannot appear at the repository's path. Scripts that still named that path would run the
user's own environment, install into it, and import the user's code in place of the child's.
"""

import os
import re
import shlex
import stat
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.worktrees.loans import Loan

_MAX_BYTES = 1 << 20
_MAX_SHEBANG_BYTES = 127
# The files in which installers write absolute paths, by their path from the lent folder.
_IN_VIRTUAL_ENVIRONMENT = re.compile(
    r"/(pyvenv\.cfg|bin/[^/]+"
    r"|lib(64)?/[^/]+/site-packages/([^/]+\.pth|[^/]+\.egg-link|_[^/]*\.py|[^/]+\.dist-info/direct_url\.json))"
)
_IN_NODE_MODULES = re.compile(r".*/\.bin/[^/]+|/\.modules\.yaml|/\.pnpm-workspace-state[^/]*\.json")
# These name the interpreter that an environment was made from. If that lies in the checkout, no worktree has it.
_NAMES_INTERPRETER = re.compile(r"/(pyvenv\.cfg|bin/(python|pypy)[0-9.]*t?)")
_OWN_PATH = re.compile(rb"""VIRTUAL_ENV=(?:'(/[^']*)'|"(/[^"]*)"|(/\S*))""")
_START_OF_PATH = rb"(?<![\w.-])"
_END_OF_PATH = rb"""(?=[/\s'":;,)]|\Z)"""


class Relocation:
    """Rewrites the paths in the copy of one loan, which is in the worktree at `tree`."""

    def __init__(self, loan: Loan, tree: Path) -> None:
        self._folder = str(tree / loan.top)
        self._is_virtual_environment = os.path.isfile(f"{loan.source}/pyvenv.cfg")
        # The user's folder may be a link, and may have been installed through one.
        own_paths = [f"{loan.made_at}/{loan.top}", loan.source]
        roots = [loan.made_at]
        if self._is_virtual_environment and (alias := _path_at_installation(loan.source)):
            own_paths.append(alias)
            if os.path.realpath(root := alias.removesuffix(f"/{loan.top}")) == loan.made_at:
                roots.append(root)
        self._own_moves = {os.fsencode(path): os.fsencode(self._folder) for path in own_paths}
        self._all_moves = {os.fsencode(root): bytes(tree) for root in roots} | self._own_moves

    def adjust(self, file: str) -> bool:
        """Rewrite a file or a link of the copy if it names the old place, and return whether it did."""
        name = file.removeprefix(self._folder)
        moves = self._all_moves
        if self._is_virtual_environment and _NAMES_INTERPRETER.fullmatch(name):
            moves = self._own_moves
        status = os.lstat(file)
        if stat.S_ISLNK(status.st_mode):
            return _move_link(file, moves)
        candidates = _IN_VIRTUAL_ENVIRONMENT if self._is_virtual_environment else _IN_NODE_MODULES
        if not candidates.fullmatch(name) or not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            return False
        old = Path(file).read_bytes()
        new = _moved(old, moves)
        if new == old or b"\0" in old:
            return False
        if self._is_virtual_environment and name.startswith("/bin/"):
            new = _quote_folder(new, self._folder)
        # It may be read-only, or be a hard link to another file of the copy.
        os.unlink(file)
        Path(file).write_bytes(new)
        os.chmod(file, stat.S_IMODE(status.st_mode))
        # Python trusts a cached module for as long as its source has the same time and size.
        if not name.endswith(".py"):
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        return True


def _path_at_installation(environment: str) -> str | None:
    """Return the path by which a virtual environment's scripts know it."""
    script = Path(environment, "bin", "activate")
    with suppress(OSError):
        if script.is_file() and (found := _OWN_PATH.search(script.read_bytes())):
            return os.fsdecode(found[1] or found[2] or found[3])
    return None


def _moved(text: bytes, moves: dict[bytes, bytes]) -> bytes:
    """Replace each old path where it is a whole path or the start of one. The longest that fits counts."""
    old_paths = b"|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
    return re.sub(b"%b(?:%b)%b" % (_START_OF_PATH, old_paths, _END_OF_PATH), lambda found: moves[found[0]], text)


def _move_link(link: str, moves: dict[bytes, bytes]) -> bool:
    old = os.readlink(os.fsencode(link))
    if not old.startswith(b"/"):
        return False
    new = _moved(old, moves)
    if new == old:
        return False
    os.unlink(link)
    os.symlink(new, link)
    return True


def _quote_folder(script: bytes, folder: str) -> bytes:
    """Mend the places where a script names its environment without quotes, if the new path needs them."""
    plain = os.fsencode(folder)
    quoted = os.fsencode(shlex.quote(folder))
    for before in (b"VIRTUAL_ENV=", b"VIRTUAL_ENV ", b"'''exec' "):
        script = script.replace(before + plain, before + quoted)
    shebang, _, rest = script.partition(b"\n")
    if not shebang.startswith(b"#!" + plain) or (plain == quoted and len(shebang) <= _MAX_SHEBANG_BYTES):
        return script
    # The kernel cannot run such a line. As pip does then, this writes a command for sh that is a string to Python.
    command = quoted + shebang.removeprefix(b"#!" + plain)
    return b"#!/bin/sh\n'''exec' " + command + b' "$0" "$@"\n' + b"' '''\n" + rest
