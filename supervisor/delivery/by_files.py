"""Cutting contents down to some of their files. The functions here block."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.files import Edits, edits_between
from ramet.supervisor.delivery.pieces import Piece, Revert
from ramet.supervisor.git.repository import NO_IDENTITY, Repository

# A later delivery knows a share of a piece by its commit, so that must come out the same each time.
_ALWAYS_THE_SAME = {
    "GIT_AUTHOR_NAME": NO_IDENTITY.name,
    "GIT_AUTHOR_EMAIL": NO_IDENTITY.email,
    "GIT_AUTHOR_DATE": "@0 +0000",
    "GIT_COMMITTER_NAME": NO_IDENTITY.name,
    "GIT_COMMITTER_EMAIL": NO_IDENTITY.email,
    "GIT_COMMITTER_DATE": "@0 +0000",
}


class Cutter:
    """Makes parts of the `whole`. The tree of a part is new, so it must pass the check before it is delivered."""

    def __init__(self, repo: Repository, whole: Contents) -> None:
        self._repo = repo
        self._whole = whole
        pieces = [*whole.pieces, *(piece for revert in whole.reverts for piece in revert.pieces)]
        edits = edits_between(repo, [(piece.before, piece.after) for piece in pieces])
        self._edits: dict[Piece, Edits] = dict(zip(pieces, edits, strict=True))

    def only(self, paths: Collection[str]) -> Contents:
        """Return the commit `onto` with these files as the whole has them, and each piece's share in that."""
        whole = self._whole
        tree = self._repo.with_files(whole.onto, whole.commit, paths)
        commit = self._repo.commit(tree, [whole.onto], "Some files of the result")
        # What a sync has changed in resolving a conflict is in no piece, so the last one answers for it.
        pieces = self._shares(whole.pieces, paths) or (self._share(whole.pieces[-1], {}),)
        reverts = [replace(revert, pieces=self._shares(revert.pieces, paths)) for revert in whole.reverts]
        # Other parts have yet to revert their own shares, so this one is not logged under the drop's commit.
        reverts = [replace(revert, commit=self._name_of_revert(revert)) for revert in reverts if revert.pieces]
        return Contents(onto=whole.onto, commit=commit, pieces=pieces, reverts=tuple(reverts), has_history=False)

    def _shares(self, pieces: Sequence[Piece], paths: Collection[str]) -> tuple[Piece, ...]:
        shares = []
        for piece in pieces:
            edits = self._edits[piece]
            kept = {path: edit for path, edit in edits.items() if path in paths}
            if kept:
                shares.append(piece if kept == edits else self._share(piece, kept))
        return tuple(shares)

    def _share(self, piece: Piece, edits: Edits) -> Piece:
        """Return a piece that makes only these of the piece's edits."""
        tree = self._repo.with_blobs(piece.before, {path: edit.new for path, edit in edits.items()})
        after = self._stable_commit(tree, f"A share of {piece.key}")
        work = after if piece.is_parents_own else piece.work
        return replace(piece, work=work, after=after, key=after, is_share=True)

    def _name_of_revert(self, revert: Revert) -> str:
        keys = " ".join(piece.key for piece in revert.pieces)
        return self._stable_commit(self._repo.tree(revert.commit), f"A revert of {keys}")

    def _stable_commit(self, tree: str, message: str) -> str:
        return self._repo.git("commit-tree", "--no-gpg-sign", tree, stdin=message.encode(), env=_ALWAYS_THE_SAME).text
