"""Deciding what a worktree is lent, and whether by a mount or as a copy. Nothing here changes a file."""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import FIXED
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.disk import has_only_folders_above
from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.loans import Loan, Loans, OpenLoan, Way, lies_in_any, name_for, parents_of

VIEWS = FIXED / "lent"
_REMEMBERED_LISTINGS = 256


class LoanPlanner:
    """Turns an environment into the loans for a worktree on one commit."""

    def __init__(self, contents: Contents, backend: Backend) -> None:
        self._contents = contents
        self._backend = backend
        self._root = contents.repo.root
        self._tracked = lru_cache(_REMEMBERED_LISTINGS)(self._list_tracked)

    def plan(self, commit: str, environment: Environment) -> Loans:
        offers = self.offers(environment)
        for path in offers:
            if not {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
                raise TaskFailure(f"{path!r} cannot be lent, since it is no plain path inside the worktree")
        tracked = self.tracked_files(commit, offers)
        tracked_folders = {parent for file in tracked for parent in parents_of(file)}
        for_layer = [*environment.copied, *environment.omitted]
        around_others = {parent for path in [*offers, *for_layer] for parent in parents_of(path)}
        loans: list[Loan] = []
        for path, offer in sorted(offers.items()):
            if lies_in_any(path, tracked):
                continue
            if path in tracked_folders:
                loans += _untracked_parts(offer, tracked, tracked_folders)
            elif path not in around_others and path not in for_layer and self._can_mount(offer):
                loans.append(replace(offer, way=Way.MOUNT, upper=name_for(path)))
            else:
                loans.append(offer)
        never_work = {*self._contents.dependencies, *environment.copied}
        if environment.downloads:
            never_work.update(environment.omitted)
        # A new file beside tracked ones is a child's work, so of such a folder only the lent parts are excluded.
        present = [loan for loan in loans if loan.way is not Way.ABSENT]
        excluded = {*never_work, *(loan.path for loan in present)}
        closed = {*never_work, *self._contents.copies, *self._contents.submodules}
        return Loans(
            commit=commit,
            loans=tuple(loans),
            excluded=tuple(sorted(excluded.difference(self._contents.copies))),
            has_overlays=any(loan.way is Way.MOUNT for loan in loans),
            open=tuple(self._opened(loan) for loan in present if self._may_hold_work(loan.path, closed)),
        )

    def offers(self, environment: Environment) -> dict[str, Loan]:
        """Return what the checkout and the layers have for each path, as copies, whatever a commit may track there."""
        offers = {}
        for path in self._contents.placed:
            # The user may have removed it since the session began.
            if self._contents.is_at_hand(path):
                source = os.path.realpath(self._root / path)
                offers[path] = Loan(path=path, way=Way.COPY, top=path, source=source, made_at=str(self._root))
        for layer in environment.layers:
            offers = _outside(offers, layer.paths)
            for path in layer.paths:
                if _is_really_in(layer.tree, path):
                    source = str(layer.tree / path)
                    offers[path] = Loan(path=path, way=Way.COPY, top=path, source=source, made_at=layer.made_at)
                else:
                    offers[path] = Loan(path=path, way=Way.ABSENT, top=path)
        offers = _outside(offers, environment.omitted)
        return offers | {path: Loan(path=path, way=Way.ABSENT, top=path) for path in environment.omitted}

    def original_of(self, loan: Loan) -> Path:
        """Return where a sandbox has the source of an open loan."""
        return FIXED / "originals" / name_for(loan.top) if self._backend.mounts else Path(loan.source)

    def tracked_files(self, commit: str, paths: Iterable[str]) -> frozenset[str]:
        """Return the files and links of `commit` that are at these paths, beneath them, or on the way to them."""
        return self._tracked(commit, frozenset(paths))

    def _list_tracked(self, commit: str, paths: frozenset[str]) -> frozenset[str]:
        parents = {parent for path in paths for parent in parents_of(path)}
        kinds = self._list(commit, "-t", paths | parents)
        # A submodule on the way is a folder like any other.
        files = {path for path, kind in kinds.items() if kind == "blob" and path in parents}
        return frozenset(files.union(self._list(commit, "-r", paths.intersection(kinds))))

    def _list(self, commit: str, option: str, paths: Collection[str]) -> dict[str, str]:
        """Return the type of each entry that `git ls-tree` lists for these paths."""
        if not paths:
            return {}
        listing = self._contents.repo.git("--literal-pathspecs", "ls-tree", "-z", option, commit, "--", *paths)
        rows = (entry.partition("\t") for entry in listing.fields)
        return {path: info.split()[1] for info, _, path in rows}

    def _may_hold_work(self, path: str, closed: set[str]) -> bool:
        is_dependency = any(name in self._contents.dependency_names for name in path.split("/"))
        return not is_dependency and not lies_in_any(path, closed)

    def _opened(self, loan: Loan) -> OpenLoan:
        original = self.original_of(loan) / Path(loan.path).relative_to(loan.top)
        view = str(VIEWS) if loan.way is Way.MOUNT else ""
        return OpenLoan(path=loan.path, original=str(original), view=view)

    def _can_mount(self, offer: Loan) -> bool:
        return self._backend.overlay and offer.way is Way.COPY and _is_own_folder(offer.source)


def _outside(offers: dict[str, Loan], folders: Collection[str]) -> dict[str, Loan]:
    covered = set(folders)
    return {path: offer for path, offer in offers.items() if not lies_in_any(path, covered)}


def _is_really_in(tree: Path, path: str) -> bool:
    """Return whether a layer has a folder or a file there. A link in it could lead to any place of the machine."""
    return has_only_folders_above(tree, path) and os.path.exists(tree / path) and not os.path.islink(tree / path)


def _is_own_folder(folder: str) -> bool:
    """Return whether a folder and its entries belong to this user and group.

    A sandbox knows no other owner, so its overlays refuse every write to what another has, even if root started it.
    """
    try:
        with os.scandir(folder) as entries:
            statuses = [os.stat(folder), *(entry.stat(follow_symlinks=False) for entry in entries)]
    except OSError:
        return False
    return {(status.st_uid, status.st_gid) for status in statuses} == {(os.geteuid(), os.getegid())}


def _untracked_parts(offer: Loan, tracked: frozenset[str], tracked_folders: set[str]) -> Iterator[Loan]:
    """Yield a loan for each entry of a folder that would hide no tracked file."""
    if offer.way is Way.ABSENT or not os.path.isdir(offer.source):
        return
    for parent, folders, files in os.walk(offer.source):
        place = offer.top + parent.removeprefix(offer.source)
        for path in sorted(f"{place}/{name}" for name in [*folders, *files]):
            if path not in tracked and path not in tracked_folders:
                yield replace(offer, path=path)
        folders[:] = [name for name in folders if f"{place}/{name}" in tracked_folders]
