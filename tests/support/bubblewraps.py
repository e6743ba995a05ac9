"""Making Ramet run another bubblewrap than the one that it would choose, such as one that has no overlay.

Ramet has no setting for that. The variable TEST_BUBBLEWRAP names the program, and `obey_variable` makes a process heed
it: pytest's own, a fork, or the installed command, which gets here through `startup/sitecustomize.py`.
"""

import dataclasses
import os
import shlex
from pathlib import Path

from ramet.sandbox import bubblewrap

_usual_candidates = bubblewrap.candidates
# It answers as bubblewrap 0.9.0 does, which Ubuntu 24.04 has.
_WITHOUT_OVERLAY = """#!/bin/sh
for word; do
    case $word in
        --) break ;;
        --version) echo "bubblewrap 0.9.0"; exit ;;
        --overlay-src | --overlay | --tmp-overlay | --ro-overlay) echo "bwrap: Unknown option $word" >&2; exit 1 ;;
    esac
done
exec {program} "$@"
"""


def obey_variable():
    bubblewrap.candidates = _candidates


def _candidates():
    program = os.environ.get("TEST_BUBBLEWRAP")
    if not program:
        return _usual_candidates()
    return list(dict.fromkeys(dataclasses.replace(usual, program=Path(program)) for usual in _usual_candidates()))


def chosen_program():
    """The bubblewrap that BUBBLEWRAP names, or else the one that Ramet would try first."""
    return os.environ.get("BUBBLEWRAP") or str(_usual_candidates()[0].program)


def variables_for(program):
    """The variables with which a `ramet` command runs this bubblewrap and no other."""
    return {"TEST_BUBBLEWRAP": str(program), "PYTHONPATH": str(Path(__file__).with_name("startup"))}


def wrapper_without_overlay():
    """The text of a program that is bubblewrap, less the options that came with 0.11."""
    return _WITHOUT_OVERLAY.format(program=shlex.quote(chosen_program()))
