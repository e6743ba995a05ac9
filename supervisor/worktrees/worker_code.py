"""The worker's code, as the sandbox gets it."""

import __future__

import marshal
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, find_spec
from pathlib import Path
from types import CodeType

from ramet.sandbox.interpreter import entry_source

BOOTSTRAP = "import sys; sys.path.append(sys.argv[2]); import entry, ramet.worker.loop as w; w.main(*sys.argv[1:])"
# The rest of a .pyc file's header (PEP 552) describes the source, and there is none beside these.
_HEADER = MAGIC_NUMBER + bytes(12)
# The modules that every worker imports as it starts, each after those that it needs.
_PRELOADED = {
    "ipc": ("lean", "messages", "frames", "file_sentence"),
    "worker": (
        "files", "clip", "process_table", "processes", "pipes", "shell", "git", "changes", "watch", "excluded",
        "open_loans", "submodules", "staging", "snapshot", "loop",
    ),
}  # fmt: skip


def compile_worker(folder: Path) -> None:
    """Compile the worker into `folder`, once for all children.

    The copy is out of reach of mounts over the repository, and of upgrades.
    """
    _write_module(folder / "entry.pyc", compile(entry_source(), "entry", "exec"))
    preloaded = [("__future__", _code_of(Path(__future__.__file__)))]
    for package, names in _PRELOADED.items():
        (folder / "ramet" / package).mkdir(parents=True, exist_ok=True)
        modules = {source.stem: _code_of(source) for source in _source_folder(package).glob("*.py")}
        for name, code in modules.items():
            _write_module(folder / "ramet" / package / f"{name}.pyc", code)
        preloaded.append((f"ramet.{package}", modules["__init__"]))
        preloaded += [(f"ramet.{package}.{name}", modules[name]) for name in names]
    with (folder / "ramet" / "preloaded").open("wb") as file:
        for data in map(marshal.dumps, preloaded):
            file.write(len(data).to_bytes(4) + data)
    loader = (_source_folder("worker") / "preload.py").read_text() + "\npreload(__path__[0])\n"
    _write_module(folder / "ramet" / "__init__.pyc", compile(loader, "ramet", "exec"))


def _source_folder(package: str) -> Path:
    spec = find_spec(f"ramet.{package}")
    assert spec and spec.origin
    return Path(spec.origin).parent


def _code_of(source: Path) -> CodeType:
    code = SourceFileLoader(source.stem, str(source)).get_code(source.stem)
    assert code
    return code


def _write_module(file: Path, code: CodeType) -> None:
    file.write_bytes(_HEADER + marshal.dumps(code))
