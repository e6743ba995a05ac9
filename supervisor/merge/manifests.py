"""Merging a manifest in which the two sides have changed neighbouring lines.

Dependencies stand one to a line, so upgrades of two neighbours always conflict for git, although neither touches the
other. What comes of such a merge is locked, installed and checked before it lands.
"""

import json
import re
from difflib import SequenceMatcher
from io import BytesIO
from itertools import pairwise
from typing import NamedTuple

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge, write_blob
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.trees import with_replaced_blobs
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.toml_keys import load_toml

_NAME = re.compile(
    r"(.*/)?(package\.json|pyproject\.toml|Cargo\.toml|go\.mod|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt)"
)
# Comparing lines takes up to the square of their number.
_MAX_LINES = 3000


class _Edit(NamedTuple):
    start: int  # the first old line that it replaces, or the one that it is inserted before
    end: int
    lines: tuple[bytes, ...]


def merge_manifests(repo: Repository, settings: Settings, merged: Merged, first: str, second: str) -> Merged:
    """Resolve such conflicts in a merge of two commits, if the result is going to be installed and checked."""
    if not settings.check or settings.install == "none":
        return merged
    results = {}
    for file in merged.without_drivers:
        if not file.base or file.path not in merged.conflicts or not is_manifest(file.path):
            continue
        blobs = (file.base, file.blobs[first], file.blobs[second])
        contents = read_blobs(repo.git, blobs, whole_unless_huge)
        base, ours, theirs = (contents[blob] for blob in blobs)
        if base and ours and theirs and (text := merge_by_line(file.path, base, ours, theirs)):
            results[file.path] = write_blob(repo.git, text)
    if not results:
        return merged
    return merged.resolved(results, with_replaced_blobs(repo.git, merged.tree, results))


def is_manifest(path: str) -> bool:
    return _NAME.fullmatch(path) is not None


def merge_by_line(path: str, base: bytes, first: bytes, second: bytes) -> bytes | None:
    """Return the merge, or None if both sides change one line or if the result is no valid file of its kind."""
    old, ours, theirs = (BytesIO(version).readlines() for version in (base, first, second))
    if not old or max(len(old), len(ours), len(theirs)) > _MAX_LINES:
        return None
    # The sort is stable, so of two insertions at one place the first side's comes first.
    edits = sorted(dict.fromkeys([*_edits(old, ours), *_edits(old, theirs)]), key=lambda edit: (edit.start, edit.end))
    if any(later.start < earlier.end for earlier, later in pairwise(edits)):
        return None
    lines: list[bytes] = []
    position = 0
    for edit in edits:
        lines += old[position : edit.start]
        lines += edit.lines
        position = edit.end
    lines += old[position:]
    if not all(line.endswith(b"\n") for line in lines[:-1]):
        return None
    merged = b"".join(lines)
    return merged if _is_valid(path, merged) else None


def _edits(old: list[bytes], new: list[bytes]) -> list[_Edit]:
    """Return what turns `old` into `new`. Where as many lines come as go, each line is an edit of its own."""
    edits = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lines = tuple(new[new_start:new_end])
        if kind == "equal":
            continue
        if len(lines) == end - start:
            edits += [_Edit(place, place + 1, (line,)) for place, line in enumerate(lines, start)]
        else:
            edits.append(_Edit(start, end, lines))
    return edits


def _is_valid(path: str, content: bytes) -> bool:
    try:
        if path.endswith(".json"):
            json.loads(content, object_pairs_hook=_refuse_repeated_keys)
        elif path.endswith(".toml"):
            load_toml(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    return True


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> None:
    if len({key for key, _ in pairs}) < len(pairs):
        raise ValueError("a key is repeated")
