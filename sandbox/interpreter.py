"""Reaching Ramet's own Python from inside a sandbox."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ramet.helpers import entry_program
from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import FIXED, Mount, unseen_paths, within


@dataclass(frozen=True)
class Interpreter:
    """The command that starts Python in a sandbox, and the mounts that it needs there."""

    argv: tuple[str, ...]
    mounts: tuple[Mount, ...]


def real_program() -> Path:
    """Return the interpreter behind any virtualenv."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def entry_source() -> str:
    """Return the Python source that a sandbox's first process must run before all else."""
    return f"{entry_program().read_text()}\nenter()\n"


def interpreter(backend: Backend, hidden: Iterable[Path] = (), replaced: Iterable[Path] = ()) -> Interpreter:
    """Return the real interpreter, isolated from the environment and from site packages.

    `hidden` folders are masked in the sandbox, and `replaced` ones have a worktree mounted over them.
    """
    program = real_program()
    prefix = Path(sys.base_prefix).resolve()
    mounts: tuple[Mount, ...] = ()
    if backend.mounts and within(prefix, replaced) and program.is_relative_to(prefix):
        mounts = (Mount(prefix, FIXED / "python"),)
        program = FIXED / "python" / program.relative_to(prefix)
    elif within(prefix, unseen_paths(hidden, replaced)):
        mounts = (Mount(prefix, prefix),)
    return Interpreter((str(program), "-I", "-S", "-B", "-X", "utf8"), mounts)
