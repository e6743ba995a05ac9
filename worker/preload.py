"""Loading the modules that every worker needs from one file.

Python takes as long to find and open a small module as to run it. In a sandbox this is the source of the package
`ramet` itself, so it comes before any import from there. Other modules are imported as usual, when they are needed.
"""

import gc
import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


def preload(folder: str) -> None:
    """Run the modules that the file `preloaded` holds, in its order. Each is marshalled, after its length."""
    # Nearly all that they make lasts as long as the worker, so it is never searched for garbage.
    gc.disable()
    with open(f"{folder}/preloaded", "rb") as file:
        # They are read one at a time, so that each takes the memory that the last one has given back.
        while size := int.from_bytes(file.read(4)):
            _run_module(folder, *marshal.loads(file.read(size)))
    gc.freeze()
    gc.enable()


def _run_module(folder: str, name: str, code: "CodeType") -> None:
    if name in sys.modules:
        return
    module = type(sys)(name)
    parent, _, own_name = name.rpartition(".")
    if parent == "ramet":
        module.__path__ = [f"{folder}/{own_name}"]
    sys.modules[name] = module
    exec(code, vars(module))
    if parent:
        setattr(sys.modules[parent], own_name, module)
