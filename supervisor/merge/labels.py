"""Making a merge's conflict markers fit to be read: with the base between the two sides, and words for commit ids."""

import re

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge, write_blob
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.trees import with_replaced_blobs

# The label of the base is the one that git itself uses, and `markers.py` knows it.
_BASE_LABEL = b"base"
_OWN_LABEL = b"your work"
_OTHER_LABEL = b"merged work"
# Each file takes a git process. Beyond this many, files keep git's own markers.
_MAX_FILES = 200


def with_readable_markers(repo: Repository, own: str, other: str, merged: Merged) -> str:
    """Return the tree of `merged`, which merges `other` into an agent's `own` work, with better markers in it."""
    # In this style git finds a few more conflicts, so it is used only for files that conflict anyway.
    with_base = repo.merge(own, other, show_base=True)
    conflicts = set(merged.conflicts[:_MAX_FILES]) & set(with_base.conflicts)
    blobs = {change.path: change.new for change in repo.changes(own, with_base.tree) if change.new}
    blobs = {path: blob for path, blob in blobs.items() if path in conflicts}
    contents = read_blobs(repo.git, blobs.values(), whole_unless_huge)
    relabelled = {}
    for path, blob in blobs.items():
        text = contents[blob]
        if text and (readable := _relabelled(text, own, other)) != text:
            relabelled[path] = write_blob(repo.git, readable)
    return with_replaced_blobs(repo.git, merged.tree, relabelled) if relabelled else merged.tree


def _relabelled(text: bytes, own: str, other: str) -> bytes:
    """Put words in place of the labels. Markers of fewer than four signs are known for markers only by their ids."""
    opening = re.search(rb"(?m)^(<{4,}) " + own.encode(), text)
    if opening is None:
        return text
    size = len(opening[1])
    conflict = rb"(?ms)^(<{%d}) %s[^\r\n]*(.*?^\|{%d}) [^\r\n]*(.*?^>{%d}) %s[^\r\n]*"
    pattern = conflict % (size, own.encode(), size, size, other.encode())
    return re.sub(pattern, rb"\1 %s\2 %s\3 %s" % (_OWN_LABEL, _BASE_LABEL, _OTHER_LABEL), text)
