"""Python runs this as it starts, if PYTHONPATH names this folder. `bubblewraps.py` says what for."""

import sys
from importlib.util import find_spec
from pathlib import Path

# The variable also reaches other Pythons, such as that of a hook.
if find_spec("ramet"):
    sys.path.append(str(Path(__file__).parents[2]))
    from support.bubblewraps import obey_variable

    sys.path.pop()
    obey_variable()
