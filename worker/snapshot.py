"""Turning everything that a child wrote into commits, and sending them as a pack."""

import binascii
import os
from contextlib import suppress

from ramet.ipc.messages import PackChunk, Saved, Snapshot
from ramet.worker.git import Git
from ramet.worker.link import Link
from ramet.worker.staging import copy_index, stage_all


def snapshot(git: Git, link: Link, request: Snapshot, inherited_refs: str) -> Saved:
    """`inherited_refs` is the file that lists the refs with which the private repository began."""
    scratch = git._replace(index_file=f"{git.index_file}-{os.urandom(6).hex()}")
    try:
        copy_index(git.index_file, scratch.index_file)
        submodules = stage_all(scratch, request.base)
        commit = _commit(git, scratch.text("write-tree"), request)
        extras = _extras(git, commit, inherited_refs)
        wanted = "\n".join([commit, *extras.values(), f"^{request.base}", ""])
        git.text(
            *("pack-objects", "--revs", "--local", "--stdout", "--quiet"),
            stdin=wanted.encode(),
            sink=lambda data: link.send(PackChunk(binascii.b2a_base64(data, newline=False).decode())),
        )
        if request.advance and not submodules:
            os.replace(scratch.index_file, git.index_file)
            git.text("update-ref", "--no-deref", "HEAD", commit)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch.index_file)
    refusal = f"it wrote inside the submodule {', '.join(submodules)}, which cannot be merged" if submodules else None
    return Saved(commit, extras, refusal)


def _commit(git: Git, tree: str, request: Snapshot) -> str:
    """The child's own commits are kept as history if they build on the base. If not, they become extras."""
    head = git.run("rev-parse", "--verify", "--quiet", "HEAD").out.decode().strip()
    if head != request.base and git.run("merge-base", "--is-ancestor", request.base, "HEAD").code:
        head = request.base
    if tree == git.text("rev-parse", f"{head}^{{tree}}"):
        return head
    return git.text("commit-tree", "--no-gpg-sign", "-p", head, tree, stdin=request.message.encode(errors="replace"))


def _extras(git: Git, commit: str, inherited_refs: str) -> dict[str, str]:
    """What exists only in the private repository and is no part of `commit`."""
    inherited = set(_lines(inherited_refs))
    found: dict[str, str] = {}
    for age, stash in enumerate(_reflog(git, "refs/stash")):
        found.setdefault(stash, f"stash@{{{age}}}")
    for line in git.text("for-each-ref", "--format=%(objectname) %(refname)").split("\n"):
        if line and line not in inherited:
            found.setdefault(*line.split(" ", 1))
    visited = set(_reflog(git, "HEAD")) - {line.split(" ", 1)[0] for line in inherited} - {commit}
    if visited:
        listed = "\n".join([*visited, *(f"^{tip}" for tip in [commit, *found]), ""])
        rows = [row.split() for row in git.text("rev-list", "--parents", "--stdin", stdin=listed.encode()).splitlines()]
        for tip in {row[0] for row in rows} - {parent for row in rows for parent in row[1:]}:
            found[tip] = f"abandoned commit {tip[:12]}"
    found.pop(commit, None)
    return {name: tip for tip, name in found.items()}


def _reflog(git: Git, ref: str) -> list[str]:
    """Newest first."""
    tips = [line.split(" ", 2)[1] for line in _lines(f"{git.folder}/logs/{ref}") if " " in line]
    return [tip for tip in reversed(tips) if tip.strip("0")]


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split("\n")
    except FileNotFoundError:
        return []
