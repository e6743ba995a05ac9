"""Merging three versions of a text in which the two sides have inserted lines at the same place.

Git's own union merge will not do. It keeps only once the lines that two insertions begin or end with, which tears
entries of several lines apart, and it hides every other conflict too.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from ramet.supervisor.git.command import Git

_LEADING_SIGNS = re.compile(rb"^[<|=>]+", re.MULTILINE)
_USUAL_MARKER_SIZE = 7
# Where two commits have several common ancestors, git merges those into a base, and leaves such markers in it.
_MADE_UP_BASE = b"<<<<<<< Temporary merge branch"
_MADE_UP_MARKER = re.compile(rb"[<|=>]{9,}( .*)?\r?\n")
# The exit code of `git merge-file` counts the conflicts up to this number. A higher one is an error.
_MOST_CONFLICTS = 127


class _Insertion(NamedTuple):
    place: int  # the number of old lines before it
    lines: list[bytes]


def keep_both(git: Git, base: bytes, first: bytes, second: bytes) -> bytes | None:
    """Return the merge, with the insertions of `first` before those of `second`. Any other conflict gives None."""
    versions = (base, first, second)
    if any(b"\0" in version for version in versions):
        return None
    # Without this, a line that is added after an unfinished last line would count as a change to that line.
    ending = b"\r\n" if any(b"\r\n" in version for version in versions) else b"\n"
    old, ours, theirs = (_lines(_finished(version, ending)) for version in versions)
    if not old:
        old = _shared_title(ours, theirs)
    elif _MADE_UP_BASE in base:
        old = _in_place_of_made_up_base(old, ours, theirs)
    merged = _merge_lone_insertions(old, ours, theirs) or _merge_by_git(git, old, ours, theirs)
    if merged is None:
        return None
    if _stays_unfinished(base, first, second):
        return merged.removesuffix(b"\n").removesuffix(b"\r")
    return merged


def without_lines_that_are_gone(base: bytes, work: bytes, other: bytes) -> tuple[bytes, bytes] | None:
    """Return `base` and `work` without the lines of `base` that `other` lacks, or None unless `work` only inserts.

    An entry that was added beside another can then be merged into a text that does not have that other one.
    """
    old = _lines(base)
    new = _lines(work)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    if any(kind not in ("equal", "insert") for kind, *_ in steps):
        return None
    shared = SequenceMatcher(None, old, _lines(other), autojunk=False).get_matching_blocks()
    kept = {index for block in shared for index in range(block.a, block.a + block.size)}
    trimmed = []
    for _, old_start, old_end, new_start, new_end in steps:
        if old_start == old_end:
            trimmed += new[new_start:new_end]
        else:
            trimmed += [old[index] for index in range(old_start, old_end) if index in kept]
    return b"".join(old[index] for index in sorted(kept)), b"".join(trimmed)


def with_the_same_removed(base: bytes, work: bytes, other: bytes) -> tuple[bytes, bytes] | None:
    """Return `other`, and `other` without the lines that `work` removes from `base`, whatever stands beside them.

    Return None unless `work` only removes lines, and `other` has each stretch of them exactly once.
    """
    old = _lines(base)
    text = b"\n" + other
    for kind, start, end, *_ in SequenceMatcher(None, old, _lines(work), autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        removed = b"\n" + b"".join(old[start:end])
        if kind != "delete" or not removed.endswith(b"\n") or text.count(removed) != 1:
            return None
        text = text.replace(removed, b"\n")
    return other, text[1:]


def _lines(text: bytes) -> list[bytes]:
    """Return the lines with their endings. As in git, only a line feed ends one."""
    return BytesIO(text).readlines()


def _is_unfinished(text: bytes) -> bool:
    return bool(text) and not text.endswith(b"\n")


def _finished(text: bytes, ending: bytes) -> bytes:
    return text + ending if _is_unfinished(text) else text


def _stays_unfinished(base: bytes, first: bytes, second: bytes) -> bool:
    """Return whether the merge has no last newline. As with any change, the side that differs from the base wins."""
    if _is_unfinished(first) == _is_unfinished(base):
        return _is_unfinished(second)
    return _is_unfinished(first)


def _shared_title(first: Sequence[bytes], second: Sequence[bytes]) -> list[bytes]:
    """Return the whole paragraphs with which both sides begin a new file. They belong to neither side's entry."""
    shared = list(first[: _length_of_shared_start(first, second)])
    while shared and shared[-1].strip():
        shared.pop()
    return shared


def _in_place_of_made_up_base(old: list[bytes], first: list[bytes], second: list[bytes]) -> list[bytes]:
    """Return the lines with which both sides begin and end, if these hold all of a base that has conflict markers.

    That is so when both sides have combined the same earlier entries, each in a merge of its own.
    """
    start = _length_of_shared_start(first, second)
    end = _length_of_shared_start(first[start:][::-1], second[start:][::-1])
    shared = first[:start] + first[len(first) - end :]
    lost = Counter(old) - Counter(shared)
    if all(_MADE_UP_MARKER.fullmatch(line) for line in lost):
        return shared
    return old


def _length_of_shared_start(first: Sequence[bytes], second: Sequence[bytes]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


def _merge_lone_insertions(old: list[bytes], first: list[bytes], second: list[bytes]) -> bytes | None:
    """Merge the usual case, in which each side has done nothing but insert at one place. It needs no git process."""
    one = _lone_insertion(old, first)
    other = _lone_insertion(old, second)
    if one is None or other is None or one.place != other.place:
        return None
    both = _joined(b"".join(one.lines), b"".join(other.lines))
    return b"".join([*old[: one.place], both, *old[one.place :]])


def _lone_insertion(old: list[bytes], new: list[bytes]) -> _Insertion | None:
    place = _length_of_shared_start(old, new)
    end = place + len(new) - len(old)
    if end < place or new[end:] != old[place:]:
        return None
    return _Insertion(place, new[place:end])


def _merge_by_git(git: Git, old: list[bytes], first: list[bytes], second: list[bytes]) -> bytes | None:
    """Have git merge the texts, and resolve its conflicts if none of them has a line of the base."""
    texts = {"first": b"".join(first), "base": b"".join(old), "second": b"".join(second)}
    # The markers are longer than anything like them in the texts, such as the underline of a heading.
    lookalikes = [len(signs) for text in texts.values() for signs in _LEADING_SIGNS.findall(text)]
    size = max([_USUAL_MARKER_SIZE, *lookalikes]) + 1
    with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
        for name, text in texts.items():
            Path(scratch, name).write_bytes(text)
        files = [str(Path(scratch, name)) for name in texts]
        answer = git("merge-file", "--stdout", "--diff3", f"--marker-size={size}", *files, check=False)
    if not 0 <= answer.code <= _MOST_CONFLICTS:
        raise answer.error(f"git merge-file failed: {answer.errors}")

    # Each conflict adds four parts: the first side, the base, the second side, and the text up to the next one.
    parts = re.split(rb"(?m)^[<|=>]{%d}.*\n" % size, answer.out)
    merged = [parts[0]]
    for start in range(1, len(parts), 4):
        one, replaced, other, after = parts[start : start + 4]
        if replaced:
            return None
        merged += [_joined(one, other), after]
    return b"".join(merged)


def _joined(first: bytes, second: bytes) -> bytes:
    """Return two insertions, one after the other. One that the other holds whole is not repeated."""
    if b"\n" + second in b"\n" + first:
        return first
    if b"\n" + first in b"\n" + second:
        return second
    return first + second
