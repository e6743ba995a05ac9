"""Giving a worktree its dependency folders and build folders, from the user's checkout or from layers.

A lent folder is an overlay where that can be, and otherwise a private copy. Besides its record of loans, a workspace's
folder has the `stamps` of its copies, and for a moment the copies that were `kept` from a spare tree.

Nothing runs in a tree while it is changed here, but a child may have left anything in it. So no link is followed.
"""

import os
from collections.abc import Collection
from pathlib import Path

from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import Mount
from ramet.supervisor.errors import DiskFull
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.copies import Adjust, FolderCopy, copy_file
from ramet.supervisor.worktrees.disk import open_way, remove, remove_tree
from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.loan_plan import VIEWS, LoanPlanner
from ramet.supervisor.worktrees.loans import LOANS_FILE, Loan, Loans, Way, name_for, parents_of
from ramet.supervisor.worktrees.relocation import Relocation


class Lending:
    """Puts the untracked paths of an environment into worktrees. Each `folder` is a workspace's."""

    def __init__(self, contents: Contents, backend: Backend) -> None:
        self._contents = contents
        self._backend = backend
        self._root = contents.repo.root
        self._planner = LoanPlanner(contents, backend)

    def sources(self, environment: Environment) -> dict[str, Path]:
        """Return where each lent path comes from, apart from the files that the setting `copy` names."""
        offers = self._planner.offers(environment)
        lent = [offer for offer in offers.values() if offer.way is not Way.ABSENT]
        return {offer.path: Path(offer.source) for offer in lent if offer.path not in self._contents.copies}

    def plan(self, commit: str, environment: Environment) -> Loans:
        """Return what a new worktree on `commit` is to be lent."""
        return self._planner.plan(commit, environment)

    def can_begin_with(self, held: str, loans: Loans) -> bool:
        """Return whether a worktree may begin with the files of the commit `held`.

        It may not if that has a file where a loan goes, since git would remove the loan on its way to the next commit.
        """
        if held == loans.commit:
            return True
        tracked = self._planner.tracked_files(held, (loan.top for loan in loans.loans))
        taken = tracked.union(parent for file in tracked for parent in parents_of(file))
        return all(loan.path not in taken and tracked.isdisjoint(parents_of(loan.path)) for loan in loans.loans)

    def reclaim(self, folder: Path, loans: Loans, spare: Path, used_since: int) -> bool:
        """Take all that was lent out of a spare tree, and keep in `folder` the copies that `loans` can use again.

        Return whether the tree is fit for those loans.
        """
        earlier = Loans.of(spare)
        if earlier is None:
            return False
        tree = spare / "tree"
        for loan in reversed(earlier.loans):
            stamps = spare / "stamps" / name_for(loan.path)
            if loan in loans.loans and stamps.exists() and _is_folder_in(tree, loan.path):
                kept = folder / "kept" / name_for(loan.path)
                kept.mkdir(parents=True)
                (kept / "used_since").write_text(str(used_since))
                stamps.rename(kept / "stamps")
                (tree / loan.path).rename(kept / "files")
        # Git is told to spare the excluded paths when it cleans, and the last task may have moved anything there.
        paths = {*self._contents.placed, *earlier.excluded, *loans.excluded}
        is_cleared = all(_remove_from(tree, path) for path in sorted(paths))
        return is_cleared and self.can_begin_with(earlier.commit, loans)

    def place(self, folder: Path, loans: Loans) -> None:
        """Make the copies and the mount points of a new worktree."""
        loans.write_to(folder)
        for loan in loans.loans:
            self._place(folder, loan)
        remove_tree(folder / "kept")
        os.utime(folder / LOANS_FILE)

    def mounts(self, folder: Path, environment: Environment) -> list[Mount]:
        """Return the copy-on-write mounts in the worktree."""
        mounted = [loan for loan in self._loans_of(folder).loans if loan.way is Way.MOUNT]
        if not mounted:
            return []
        # The user may have removed or moved a folder since the worktree was made.
        sources = self.sources(environment)
        mounts = []
        for loan in mounted:
            place = folder / "tree" / loan.path
            if loan.path in sources and os.path.realpath(place) == str(place) and os.path.isdir(place):
                mounts.append(Mount(sources[loan.path], self._root / loan.path, layer=folder / "layers" / loan.upper))
        return mounts

    def mounts_for_saving(self, folder: Path, *, has_mounts_in_tree: bool) -> list[Mount]:
        """Return the mounts, all outside the worktree, by which a worker tells a child's files from a layer's."""
        loans = self._loans_of(folder)
        open_paths = {loan.path for loan in loans.open}
        mounts = []
        for loan in loans.loans:
            if loan.path not in open_paths or not os.path.exists(loan.source):
                continue
            mounts.append(Mount(Path(loan.source), self._planner.original_of(loan)))
            upper = folder / "layers" / loan.upper / "upper"
            if loan.way is Way.MOUNT and not has_mounts_in_tree and upper.is_dir():
                mounts.append(Mount(Path(loan.source), VIEWS / loan.path, upper=upper))
        return list(dict.fromkeys(mounts))

    def remove_tracked(self, folder: Path, paths: Collection[str]) -> None:
        """Remove the tracked files from what is to become a layer. A file that a commit deletes must not come back."""
        for file in self._planner.tracked_files(self._loans_of(folder).commit, paths):
            _remove_from(folder / "tree", file)

    def _loans_of(self, folder: Path) -> Loans:
        if recorded := Loans.of(folder):
            return recorded
        # Release 0.1.0 kept no record. It mounted every dependency folder, and numbered their overlays.
        way = Way.MOUNT if self._backend.mounts else Way.COPY
        loans = [
            Loan(
                path=path,
                way=way,
                top=path,
                source=os.path.realpath(self._root / path),
                made_at=str(self._root),
                upper=str(number),
            )
            for number, path in enumerate(self._contents.dependencies)
        ]
        return Loans(commit="", loans=tuple(loans), excluded=(), has_overlays=self._backend.overlay)

    def _place(self, folder: Path, loan: Loan) -> None:
        tree = folder / "tree"
        if not _remove_from(tree, loan.path) or loan.way is Way.ABSENT:
            return
        target = tree / loan.path
        target.parent.mkdir(parents=True, exist_ok=True)
        if loan.way is Way.MOUNT:
            target.mkdir()
            return
        try:
            self._copy(folder, loan, target)
        except (OSError, DiskFull):
            remove(target)  # the disk may be full
            raise
        if not os.path.exists(loan.source):
            remove(target)  # the user has removed it meanwhile, so it may be only a part

    def _copy(self, folder: Path, loan: Loan, target: Path) -> None:
        source = Path(loan.source + loan.path.removeprefix(loan.top))
        adjust: Adjust = _leave_alone if self._backend.mounts else Relocation(loan, folder / "tree").adjust
        if os.path.islink(source) or not os.path.isdir(source):
            copy_file(str(source), str(target), adjust)
            return
        copy = FolderCopy(source, target, folder / "stamps" / name_for(loan.path), adjust)
        kept = folder / "kept" / name_for(loan.path)
        if (kept / "files").exists():
            (kept / "files").rename(target)
            copy.restore(kept / "stamps", int((kept / "used_since").read_text()))
        else:
            copy.make()


def _leave_alone(file: str) -> bool:
    return False


def _remove_from(tree: Path, path: str) -> bool:
    """Remove whatever is at a path. Return False, and do nothing, if a link or a file is on the way to it."""
    if not open_way(tree, path):
        return False
    remove(tree / path)
    return True


def _is_folder_in(tree: Path, path: str) -> bool:
    """Return whether there is a real folder at the path, and if so, allow it to be read and moved."""
    return open_way(tree, f"{path}/entry") and os.path.isdir(tree / path)
