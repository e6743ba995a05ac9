"""The user's repository. Nothing here touches its files, index or config."""

import os
import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.command import SETTINGS, Git
from ramet.supervisor.text import encodable

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Git's own threshold between storing a pack and storing its objects one by one.
_UNPACK_LIMIT = 100


@dataclass(frozen=True)
class Merged:
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...]
    clean: bool
    explanation: str  # git's own words on the conflicts


@dataclass(frozen=True)
class Identity:
    name: str
    email: str


class NoRepository(BadInput):
    pass


class Repository:
    in_place = False  # children work in `root` itself

    def __init__(self, inside: Path) -> None:
        found = Git(inside).locate()
        if found.code and "not a git repository (or any" in found.errors:
            raise NoRepository(f"{inside} is not in a git repository. Go to one, or run `git init` and commit.")
        if found.code or found.text.count("\n") != 1:
            Git(inside).version()
            raise BadInput(f"Cannot use the repository at {inside}: {found.errors.removeprefix('fatal: ')}")
        self.root, self.common = (Path(line).resolve() for line in found.text.split("\n"))
        self.git = Git(self.root)

    @cached_property
    def identity(self) -> Identity:
        """The user's, if git has one configured."""
        ident = self.git("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", check=False).text
        found = re.match(r"(.+) <(.*)>", ident)
        return Identity(found[1], found[2]) if found else Identity("Ramet", "ramet@localhost")

    @cached_property
    def config(self) -> dict[str, str]:
        """The user's own, without the settings that Ramet runs git with."""
        entries = (entry.partition("\n") for entry in self.git("config", "--list", "-z").fields[: -len(SETTINGS)])
        return {key: value if separator else "true" for key, separator, value in entries}

    def resolve(self, revision: str) -> str | None:
        found = self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", check=False)
        return None if found.code else found.text

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", "--verify", f"{commit}^{{tree}}").text

    def paths(self, commit: str) -> list[str]:
        """Its files, and its folders with a final slash."""
        entries = (entry.split("\t", 1) for entry in self.git("ls-tree", "-r", "-t", "-z", commit).fields)
        return [path + "/" * (" tree " in info) for info, path in entries]

    def current_branch(self) -> str | None:
        return self.git("symbolic-ref", "--quiet", "HEAD", check=False).text.removeprefix("refs/heads/") or None

    def refs(self, *prefixes: str) -> dict[str, str]:
        return dict(
            line.split()
            for line in self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text.splitlines()
        )

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.git("merge-base", "--is-ancestor", older, newer, check=False).code == 0

    def changed_files(self, old: str, new: str) -> list[str]:
        """Between two object ids. Several gates ask about the same pair."""
        return list(_changed_files(self.git, old, new))

    def merge(self, ours: str, theirs: str) -> Merged:
        answer = self.git("merge-tree", "--write-tree", "-z", "--name-only", "--messages", ours, theirs, check=False)
        if answer.code not in (0, 1) or not answer.fields:
            raise answer.error(f"git merge-tree failed: {answer.errors}")
        tree, *rest = [*answer.fields, ""]
        conflicts, messages = rest[: rest.index("")], rest[rest.index("") :]
        explanation = "".join(message for message in messages if re.match(r"CONFLICT \(.*\): ", message))
        return Merged(tree, tuple(conflicts), answer.code == 0, explanation)

    def with_files(self, tree: str, source: str, paths: Collection[str]) -> str:
        """`tree`, with these paths as they are in `source`: absent, if they are absent there."""
        wanted = {os.fsencode(path) for path in paths}
        listing = self.git("ls-tree", "-r", "-z", source).out.split(b"\0")
        removals = [b"0 %s\t%s" % (b"0" * len(tree), path) for path in wanted]
        return self._edit(tree, [*removals, *(entry for entry in listing if entry.partition(b"\t")[2] in wanted)])

    def with_new_file(self, tree: str, path: str, content: bytes) -> str:
        blob = self.git("hash-object", "-w", "--stdin", stdin=content).text
        return self._edit(tree, [os.fsencode(f"100644 {blob}\t{path}")])

    def _edit(self, tree: str, entries: list[bytes]) -> str:
        with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.git("-c", "core.sparseCheckout=false", "read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin=b"".join(entry + b"\0" for entry in entries), env=env)
            return self.git("write-tree", env=env).text

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        who = self.identity
        env = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", who.name), ("EMAIL", who.email))
        }
        links = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", *links, "-m", encodable(message), tree, env=env).text

    def set_refs(self, refs: dict[str, str]) -> None:
        self.git("update-ref", "--stdin", stdin="".join(f"update {ref} {new}\n" for ref, new in refs.items()).encode())

    def swap_ref(self, ref: str, old: str | None, new: str) -> None:
        """Fails unless `ref` is at `old`, or is absent if that is None."""
        self.git("update-ref", "-m", "ramet", ref, new, old or "")

    def checked_out_at(self, branch: str) -> str | None:
        # Git can trip over a worktree that goes away while it lists them.
        for last_try in (False, False, True):
            answer = self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}", check=last_try)
            if not answer.code:
                break
        return answer.text.strip("\n") or None

    def import_pack(self, pack: BinaryIO) -> None:
        """Take in objects from a child. `--strict` refuses broken links and paths such as `.git`."""
        pack.flush()
        objects = int.from_bytes(os.pread(pack.fileno(), 4, 8))
        if objects >= _UNPACK_LIMIT:
            self.git("index-pack", "--strict", "--stdin", stdin=pack)
        elif objects:
            self.git("unpack-objects", "--strict", "-q", stdin=pack)


@lru_cache(256)
def _changed_files(git: Git, old: str, new: str) -> tuple[str, ...]:
    return tuple(git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new).fields)
