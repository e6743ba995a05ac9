"""Storing the trees and commits that Ramet puts together itself."""

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ramet.supervisor.git.command import Git, GitError
from ramet.supervisor.git.loose import read_loose


def store(git: Git, kind: str, content: bytes) -> str:
    """Store an object as it is, and return its id. It is on disk when this returns."""
    # Only with paths does git take one object after another.
    with tempfile.NamedTemporaryFile(prefix="ramet-") as file:
        file.write(content)
        file.flush()
        command = ("hash-object", "-t", kind, "-w", "--literally", "--no-filters", "--stdin-paths")
        return git.ask(*command, request=os.fsencode(f"{file.name}\n"), ending=b"\n").text


def store_commit(git: Git, objects: Path, tree: str, parents: Sequence[str], *, person: str, message: str) -> str:
    """Store a commit that `person`, given as `Name <address>`, has written and committed now. Return its id."""
    tree, *parents = _confirmed_ids(git, objects, [("tree", tree), *(("commit", parent) for parent in parents)])
    now = time.time()
    signature = f"{person} {int(now)} {time.strftime('%z', time.localtime(now))}"
    headers = [f"tree {tree}", *(f"parent {parent}" for parent in dict.fromkeys(parents))]
    headers += [f"author {signature}", f"committer {signature}"]
    text = message.replace("\0", "").removesuffix("\n").encode(errors="replace")
    return store(git, "commit", os.fsencode("\n".join(headers)) + b"\n\n" + text + b"\n")


def _confirmed_ids(git: Git, objects: Path, wanted: Sequence[tuple[str, str]]) -> list[str]:
    """Return the id of each object, which is given by its kind and its name. Raise `GitError` if one is missing."""
    ids = {(kind, name): name for kind, name in wanted if read_loose(objects, kind.encode(), name) is not None}
    unknown = [one for one in wanted if one not in ids]
    if unknown:
        request = "".join(f"{name}\n" for _, name in unknown)
        rows = git("cat-file", "--batch-check", stdin=os.fsencode(request)).text.splitlines()
        for (kind, name), row in zip(unknown, rows, strict=True):
            ids[kind, name], found_kind, *_ = row.split()
            if found_kind != kind:
                raise GitError(f"git cannot find the {kind} {name}")
    return [ids[one] for one in wanted]
