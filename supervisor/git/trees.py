"""Changing a few files of a tree without an index, so that the size of the repository does not matter."""

import os
from collections import defaultdict
from collections.abc import Mapping

from ramet.supervisor.git.command import Git


def with_replaced_blobs(git: Git, tree: str, blobs: Mapping[str, str]) -> str:
    """Return `tree` with another blob in each of these files, which it must have already. Their modes stay."""
    replacements = {}
    below: dict[str, dict[str, str]] = defaultdict(dict)
    for path, blob in blobs.items():
        name, is_folder, rest = path.partition("/")
        if is_folder:
            below[name][rest] = blob
        else:
            replacements[name] = blob
    entries = []
    for entry in git("ls-tree", "-z", "--full-tree", tree).fields:
        info, name = entry.split("\t", 1)
        mode, kind, old = info.split()
        if name in below:
            replacements[name] = with_replaced_blobs(git, old, below[name])
        entries.append(f"{mode} {kind} {replacements.get(name, old)}\t{name}\0")
    # A partial clone may lack some of the other entries.
    return git("mktree", "-z", "--missing", stdin=os.fsencode("".join(entries))).text
