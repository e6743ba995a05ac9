"""The worker's code, as the sandbox gets it."""

import marshal
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, find_spec
from pathlib import Path

from ramet.sandbox.interpreter import entry_source

BOOTSTRAP = "import sys; sys.path.append(sys.argv[2]); import entry, ramet.worker.loop as w; w.main(*sys.argv[1:])"
# The rest of a .pyc file's header (PEP 552) describes the source, and there is none beside these.
_HEADER = MAGIC_NUMBER + bytes(12)


def compile_worker(folder: Path) -> None:
    """Compile the worker into `folder`, once for all children.

    The copy is out of reach of mounts over the repository, and of upgrades.
    """
    (folder / "entry.pyc").write_bytes(_HEADER + marshal.dumps(compile(entry_source(), "entry", "exec")))
    for package in ("ipc", "worker"):
        spec = find_spec(f"ramet.{package}")
        assert spec and spec.origin
        (folder / "ramet" / package).mkdir(parents=True, exist_ok=True)
        for source in Path(spec.origin).parent.glob("*.py"):
            code = SourceFileLoader(source.stem, str(source)).get_code(source.stem)
            (folder / "ramet" / package / f"{source.stem}.pyc").write_bytes(_HEADER + marshal.dumps(code))
