"""The worker's code, as the sandbox gets it."""

import importlib.util
import py_compile
from pathlib import Path

BOOTSTRAP = "import sys; sys.path.append(sys.argv[1]); from ramet.worker.loop import main; main(*sys.argv[2:])"


def compile_worker(folder: Path) -> None:
    """Compile once for all children. The copy is out of reach of mounts over the repository, and of upgrades."""
    for package in ("ipc", "worker"):
        spec = importlib.util.find_spec(f"ramet.{package}")
        assert spec and spec.origin
        for source in Path(spec.origin).parent.glob("*.py"):
            py_compile.compile(str(source), str(folder / "ramet" / package / f"{source.stem}.pyc"), doraise=True)
