"""This module compares what a release offered with what the product offers. Additions are allowed."""

import json
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")
RELEASES = sorted(folder.name for folder in RECORDED.glob("*"))

# In recorded data, this stands for a field that must be there and may hold anything.
ANYTHING = "(anything)"


def losses(released, current, path=""):
    """Return a sentence for each thing in `released` that `current` lacks or has changed.

    An object may gain keys at any depth. A list must keep its length and its order.
    """
    if released == ANYTHING:
        return []
    found = []
    if isinstance(released, dict) and isinstance(current, dict):
        for key, value in released.items():
            if key in current:
                found += losses(value, current[key], f"{path}/{key}")
            else:
                found.append(f"{path}/{key} is gone")
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, value in enumerate(released):
            found += losses(value, current[index], f"{path}/{index}")
    elif released != current or isinstance(released, bool) != isinstance(current, bool):
        found.append(f"{path} was {released!r} and is {current!r}")
    return found


def assert_nothing_is_lost(part, current):
    """Compare `current` with the file that each release recorded for this part of the surface."""
    files = sorted(RECORDED.glob(f"*/{part}.json"))
    assert files, f"No release has recorded {part}.json. Run tests/release/record.py."
    found = []
    for file in files:
        found += losses(json.loads(file.read_text()), current, file.parent.name)
    assert not found, "\n".join(found)
