"""Choosing which of a Python project's extras, groups or requirements files to install.

To install them all would be slow, may be impossible, and would hide a dependency that is declared in the wrong place.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from ramet.supervisor.dependencies.tools.pyproject import requirement_name

_FOR_CHECKS = re.compile(r"dev(el(op(ment)?)?)?|test(s|ing)?|lint(ing)?|typ(es|ing)|checks?|qa|ci|local", re.IGNORECASE)

Lists = Mapping[str, Sequence[str]]


def is_for_checks(name: str) -> bool:
    """Return whether a name such as `dev` or `requirements-test.txt` promises the tools that a check runs."""
    return any(_FOR_CHECKS.fullmatch(word) for word in re.split(r"[-_./]", name))


def choose(declared: Lists, in_base: Lists, installed: Collection[str] | None) -> list[str]:
    """Return the names of the lists of requirements that a check may need.

    Those are the ones that the user has `installed`, and the ones that are new since the base. If the user has no
    environment, or a list names no package to look for, its name decides.
    """
    chosen = []
    for name in declared:
        # A requirement with a marker may not be meant for this machine.
        needed = {requirement_name(line) for line in in_base.get(name, ()) if ";" not in line} - {None}
        if name not in in_base:
            is_chosen = True
        elif installed is None or not needed:
            is_chosen = is_for_checks(name)
        else:
            present = needed.intersection(installed)
            # A user's environment is often a little behind.
            is_chosen = present == needed or (is_for_checks(name) and bool(present))
        if is_chosen:
            chosen.append(name)
    return chosen
