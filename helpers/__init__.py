"""Programs that ship inside the wheel."""

from pathlib import Path


def bundled_bubblewrap() -> Path | None:
    """Return the bubblewrap that the build copied in, if it found one."""
    program = Path(__file__).resolve().parent / "bin" / "bwrap"
    return program if program.is_file() else None


def entry_program() -> Path:
    """Return the path of the module whose `enter` every sandboxed Python calls first."""
    return Path(__file__).parent / "entry.py"
