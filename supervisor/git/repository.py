"""The user's repository. Nothing here touches its files, index or config."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.blobs import write_blob
from ramet.supervisor.git.command import SETTINGS, Git
from ramet.supervisor.git.differences import Change, changes_between
from ramet.supervisor.git.merging import Merged, merge_commits
from ramet.supervisor.git.objects import parents_of, trees_of
from ramet.supervisor.text import for_program

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Git's own threshold between storing a pack and storing its objects one by one.
_UNPACK_LIMIT = 100


class Identity(Struct, frozen=True):
    """The author of a commit."""

    name: str
    email: str


NO_IDENTITY = Identity("Ramet", "ramet@localhost")


class NoRepository(BadInput):
    """A folder is not in any git repository."""


class Repository:
    """The objects and refs of the user's repository. `root` is the checkout, and `common` the common git directory."""

    in_place = False  # whether children work in `root` itself

    def __init__(self, inside: Path) -> None:
        found = Git(inside).locate()
        # Git has one exit code for all fatal errors, so only its message tells this case from a broken repository.
        if found.code and "not a git repository (or any" in found.errors:
            raise NoRepository(f"{inside} is not in a git repository. Go to one, or run `git init` and commit.")
        if found.code or found.text.count("\n") != 1:
            Git(inside).version()  # a git that is too old gets an error of its own
            raise BadInput(f"Cannot use the repository at {inside}: {found.errors.removeprefix('fatal: ')}")
        root, common = found.text.split("\n")
        self.root = Path(root).resolve()
        self.common = Path(common).resolve()
        self.git = Git(self.root)

    @cached_property
    def objects(self) -> Path:
        """The folder in which git stores the objects."""
        return self.common / "objects"

    @cached_property
    def identity(self) -> Identity:
        """The user's identity if git has one configured, and otherwise Ramet's."""
        ident = self.git("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", check=False).text
        found = re.match(r"(.+) <(.*)>", ident)
        return Identity(found[1], found[2]) if found else NO_IDENTITY

    @cached_property
    def config(self) -> dict[str, str]:
        """The user's git configuration, without the settings that Ramet runs git with."""
        values = {}
        # Git lists the settings from the command line last.
        for entry in self.git("config", "--list", "-z").fields[: -len(SETTINGS)]:
            key, has_value, value = entry.partition("\n")
            values[key] = value if has_value else "true"
        return values

    def subfolder(self, folder: Path) -> str:
        """Return the path of a folder of the checkout from its root. It is empty for the root and any other place."""
        real = Path(os.path.realpath(folder))
        if self.root not in real.parents or real.is_relative_to(self.root / ".git"):
            return ""
        return str(real.relative_to(self.root))

    def resolve(self, revision: str) -> str | None:
        """Return the id of the commit that `revision` names, or None if it names none."""
        found = self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", check=False)
        return None if found.code else found.text

    def tree(self, commit: str) -> str:
        return trees_of(self.git, commit)[0]

    def parents(self, commit: str) -> tuple[str, ...]:
        """Return a commit's parents. The answer is cached, so `commit` must be an object id and not a ref."""
        return parents_of(self.git, commit)

    def paths(self, commit: str) -> list[str]:
        """Return the commit's files, and its folders with a final slash."""
        paths = []
        for entry in self.git("ls-tree", "-r", "-t", "-z", commit).fields:
            info, path = entry.split("\t", 1)
            paths.append(f"{path}/" if " tree " in info else path)
        return paths

    def current_branch(self) -> str | None:
        """Return the branch that is checked out, or None if HEAD is detached."""
        return self.git("symbolic-ref", "--quiet", "HEAD", check=False).text.removeprefix("refs/heads/") or None

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Return the object id of each ref under these prefixes, by the ref's full name."""
        listing = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text
        return dict(line.split() for line in listing.splitlines())

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.git("merge-base", "--is-ancestor", older, newer, check=False).code == 0

    def changed_files(self, old: str, new: str) -> list[str]:
        """Return the files that differ. The answer is cached, so `old` and `new` must be object ids and not refs."""
        return [change.path for change in self.changes(old, new)]

    def changes(self, old: str, new: str) -> tuple[Change, ...]:
        """Return what `changed_files` does, with the blobs."""
        return changes_between(self.git, old, new)

    def merge(self, ours: str, theirs: str, *, show_base: bool = False) -> Merged:
        """Merge two commits, given by their ids, into a tree. A file that needs a merge driver is a conflict.

        With `show_base`, each conflict has the common ancestor's lines between those of the two sides.
        """
        return merge_commits(self.git, self.common, self.config, ours, theirs, show_base=show_base)

    def with_files(self, tree: str, source: str, paths: Collection[str]) -> str:
        """Return `tree` with these paths as they are in `source`. A path that `source` lacks is removed."""
        wanted = {os.fsencode(path) for path in paths}
        listing = self.git("ls-tree", "-r", "-z", source).out.split(b"\0")
        # To `git update-index`, an entry with mode 0 means removal.
        removals = [b"0 %s\t%s" % (b"0" * len(tree), path) for path in wanted]
        additions = [entry for entry in listing if entry.partition(b"\t")[2] in wanted]
        return self._edit_tree(tree, removals + additions)

    def with_new_file(self, tree: str, path: str, content: bytes) -> str:
        """Return `tree` with an ordinary file of this content at `path`."""
        return self.with_blobs(tree, {path: ("100644", write_blob(self.git, content))})

    def with_blobs(self, tree: str, files: Mapping[str, tuple[str, str]]) -> str:
        """Return `tree` with these files, each given by its mode and its blob."""
        return self._edit_tree(tree, [os.fsencode(f"{mode} {blob}\t{path}") for path, (mode, blob) in files.items()])

    def _edit_tree(self, tree: str, entries: list[bytes]) -> str:
        with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.git("-c", "core.sparseCheckout=false", "read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin=b"".join(entry + b"\0" for entry in entries), env=env)
            return self.git("write-tree", env=env).text

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        """Create a commit in the user's name, and return its id. No ref moves."""
        env = {
            "GIT_AUTHOR_NAME": self.identity.name,
            "GIT_AUTHOR_EMAIL": self.identity.email,
            "GIT_COMMITTER_NAME": self.identity.name,
            "GIT_COMMITTER_EMAIL": self.identity.email,
        }
        parent_options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", *parent_options, "-m", for_program(message), tree, env=env).text

    def set_refs(self, refs: dict[str, str]) -> None:
        """Move all these refs in one transaction."""
        self.git("update-ref", "--stdin", stdin=_transaction(refs))

    def set_refs_unconfirmed(self, refs: dict[str, str]) -> None:
        """Do as `set_refs` does, for a caller who goes on to confirm that the commits have not been pruned."""
        self.git.ask("update-ref", "--stdin", request=_transaction(refs), ending=b"commit: ok\n")

    def swap_ref(self, ref: str, old: str | None, new: str) -> None:
        """Move `ref` to `new`, but fail unless it is at `old`. If `old` is None, the ref must not exist."""
        self.git("update-ref", "-m", "ramet", ref, new, old or "")

    def checked_out_at(self, branch: str) -> str | None:
        """Return the path of the worktree in which `branch` is checked out, if there is one."""
        # Git can trip over a worktree that goes away while it lists them.
        for last_try in (False, False, True):
            answer = self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}", check=last_try)
            if not answer.code:
                break
        return answer.text.strip("\n") or None

    def import_pack(self, pack: BinaryIO) -> None:
        """Take in objects from a child. `--strict` refuses broken links and paths such as `.git`."""
        pack.flush()
        # Bytes 8 to 11 of a pack hold the number of its objects.
        objects = int.from_bytes(os.pread(pack.fileno(), 4, 8))
        if objects >= _UNPACK_LIMIT:
            self.git("index-pack", "--strict", "--stdin", stdin=pack)
        elif objects:
            self.git("unpack-objects", "--strict", "-q", stdin=pack)


def _transaction(refs: Mapping[str, str]) -> bytes:
    """Return the commands for `git update-ref`. If they are cut short by a crash, git carries out none of them."""
    updates = "".join(f"update {ref} {new}\n" for ref, new in refs.items())
    return f"start\n{updates}commit\n".encode()
