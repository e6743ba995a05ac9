"""Updating the user's files, index and branch, wholly or not at all.

An update has a folder in the git directory, and holds git's own lock on the index from start to end.

1. The new files and the new index are prepared in that folder, and the old files are put under a ref.
2. The plan is written. Until then, the folder is only litter.
3. The files are swapped, and then the index, by renames alone.
4. A ref moves, and others with it. That is the one step at which the update happens.

After an error or a kill, an update whose ref has moved is only tidied up, and any other is taken back. The exception is
a user who has since edited one of the new files. The update is then finished, so that the edit keeps its foundation.
"""

import fcntl
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.checkout import UPDATES, checkout_key, git_folder
from ramet.supervisor.git.originals import Originals, restore_folders
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.staging import InTheWay, Staging, refused_by_git, stores_outside
from ramet.supervisor.git.swap import FOLDER, Change, Swap, folders_above, mark, remove_if_empty
from ramet.supervisor.text import listing

_WAIT_SECONDS = 60
_RETRY_SECONDS = 0.05


@dataclass(frozen=True)
class Move:
    """The move of a ref. None stands for a ref that does not exist."""

    ref: str
    old: str | None
    new: str | None

    @property
    def instruction(self) -> str:
        """The line that makes `git update-ref --stdin` do this."""
        if self.new is None:
            return f"delete {self.ref} {self.old}\n"
        return f"update {self.ref} {self.new} {self.old or ''}\n"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What an update is to do. The files go from the commit `old` to the commit or tree `new`."""

    old: str
    new: str
    moves: list[Move]  # the first of them shows whether the update has happened, so it must change its ref
    reason: str  # for the reflog
    backup_ref: str  # where `old` is kept
    scratch_index: str | None = None  # an index of `old`. Without one, the user's index changes as the files do
    index: tuple[str, str] | None = None  # beside a scratch index, the trees between which the user's index goes
    originals: Originals | None = None  # what the new files are to be exactly like
    must_write_all: bool = False  # refuse if git leaves a path out, as it does beyond a sparse checkout
    command: str = "ramet apply"

    @property
    def index_trees(self) -> tuple[str, str] | None:
        """The trees between which the user's index goes, or None if it stays as it is."""
        return self.index if self.scratch_index else (self.old, self.new)


@dataclass(frozen=True)
class _Plan:
    """All that is needed to finish an update or to take it back."""

    request: Request
    head: str | None
    changes: list[Change]
    removed_submodules: list[str]
    old_index: str | None  # the marks of the user's index
    new_index: str | None


class CutShort(RametError):
    """An update could be neither finished nor taken back, and is still pending."""


@contextmanager
def updating(repo: Repository) -> Iterator["Update"]:
    """Yield an update of the checkout, during which no other update runs and git cannot change the index."""
    with _exclusively(repo, _WAIT_SECONDS):
        _settle_all(repo)
        update = Update(repo, git_folder(repo))
        try:
            update.begin()
            yield update
        finally:
            # Whatever is left here, the next command removes.
            with suppress(OSError):
                update.end()


def settle(repo: Repository) -> list[str]:
    """Finish or take back an update of this checkout that was cut short. Return sentences that say what was done."""
    if not any((repo.common / UPDATES).glob("*/plan")):
        # No file has been touched, so an update that is still being prepared need not be waited for.
        with suppress(RametError), _exclusively(repo, 0):
            return _settle_all(repo)
        return []
    with _exclusively(repo, _WAIT_SECONDS):
        return _settle_all(repo)


def _settle_all(repo: Repository) -> list[str]:
    if not (repo.common / UPDATES).exists():
        return []
    own = git_folder(repo)
    reports = []
    for folder in list((repo.common / UPDATES).glob(f"{checkout_key(repo, own)}-*")):
        update = Update(repo, own, folder)
        if report := update.recover():
            reports.append(report)
        with suppress(OSError):
            update.end()
    with suppress(OSError):
        (repo.common / UPDATES).rmdir()
    return reports


@contextmanager
def _exclusively(repo: Repository, patience: float) -> Iterator[None]:
    """Lock the git directory itself. That needs no room on the disk, and ends with the process."""
    descriptor = os.open(repo.common, os.O_RDONLY)
    try:
        _wait_for_lock(descriptor, patience)
        yield
    finally:
        os.close(descriptor)


def _wait_for_lock(descriptor: int, patience: float) -> None:
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if time.monotonic() >= deadline:
            raise RametError("Another `ramet apply` is at work in this repository. Try again when it has ended.")
        time.sleep(_RETRY_SECONDS)


class Update:
    """One update of the checkout whose git directory is `own`. With a `folder`, it is one that was cut short."""

    def __init__(self, repo: Repository, own: Path, folder: Path | None = None) -> None:
        self._repo = repo
        self._own = own
        self._folder = folder or repo.common / UPDATES / f"{checkout_key(repo, own)}-{secrets.token_hex(4)}"
        self._index = own / "index"
        self._index_lock = own / "index.lock"
        self._old_index = self._folder / "index.old"
        self._new_index = self._folder / "index.new"
        self._plan_file = self._folder / "plan"
        self._command = self._folder / "command"  # it exists for as long as the update may still be finished
        self._token = f"ramet apply {self._folder.name}\n".encode()
        self._is_pending = False  # whether the checkout may be between the two states

    def begin(self) -> None:
        """Make the update's folder, and lock the index. The lock's content says whose it is."""
        self._folder.mkdir(parents=True)
        token_file = self._folder / "lock"
        token_file.write_bytes(self._token)
        try:
            _link_or_copy(token_file, self._index_lock)
        except FileExistsError:
            raise InTheWay(
                f"Nothing was changed: {self._index_lock} exists, so git is at work in this checkout. "
                "Try again when it has ended. If no git is running, remove that file."
            ) from None

    def carry_out(self, request: Request) -> None:
        """Make the whole update. If this raises anything but `CutShort`, the checkout is as it was."""
        plan = self._prepare(request)
        self._is_pending = True
        try:
            self._change_checkout(plan)
        except BaseException:
            self._take_back_or_raise(plan)
            raise
        try:
            self._move_refs(request)
        except BaseException:
            with self._reporting_failure(plan):
                has_moved = self._has_moved(request)
            if not has_moved:
                self._take_back_or_raise(plan)
                raise
        self._tidy(plan)

    def recover(self) -> str | None:
        """Finish the update or take it back, and say which. Return None if it had not touched the checkout."""
        if not self._plan_file.exists():
            return None
        plan = _decode(self._plan_file.read_bytes())
        cut_short = f"An earlier `{plan.request.command}` was cut short."
        with self._reporting_failure(plan):
            if self._has_moved(plan.request) or self._finish_if_built_on(plan):
                self._tidy(plan)
                return f"{cut_short} It has now been finished."
            kept = self._take_back(plan, self._committed_since(plan))
        report = f"{cut_short} It has now been taken back"
        return f"{report}, {_describe_kept(plan, kept)}" if kept else f"{report}, so it has changed nothing."

    def end(self) -> None:
        """Unlock the index and remove the update's folder, unless that is still needed to mend the checkout."""
        if self._is_pending:
            return
        try:
            self._plan_file.unlink(missing_ok=True)
        finally:
            if self._holds_index_lock():
                self._index_lock.unlink()
        for store in stores_outside(self._repo.root, self._folder):
            shutil.rmtree(store)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.parent.rmdir()

    # Going forward

    def _prepare(self, request: Request) -> _Plan:
        if request.index_trees:
            with suppress(FileNotFoundError):
                # The copy keeps the index's modification time, by which git spots quick edits.
                shutil.copy2(self._index, self._new_index)
        if request.index:
            self._prepare_index_alone(*request.index)
        index_of_files = Path(request.scratch_index or self._new_index)
        staging = Staging(self._repo, self._own, self._folder, index_of_files)
        changes, removed_submodules = staging.prepare(request.old, request.new, request.originals)
        if request.must_write_all:
            self._require_all_written(request, changes)
        old_index = new_index = None
        if request.index_trees:
            old_index = mark(self._index)
            new_index = mark(self._new_index)
        if old_index:
            shutil.copy2(self._index, self._old_index)
        self._repo.set_refs({request.backup_ref: request.old})
        self._command.write_bytes(os.fsencode("".join(move.instruction for move in request.moves)))
        plan = _Plan(
            request=request,
            head=self._repo.resolve("HEAD"),
            changes=changes,
            removed_submodules=removed_submodules,
            old_index=old_index,
            new_index=new_index,
        )
        draft = self._folder / "draft"
        with draft.open("w") as file:
            json.dump(asdict(plan), file)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(self._plan_file)
        return plan

    def _prepare_index_alone(self, old: str, new: str) -> None:
        env = {"GIT_INDEX_FILE": str(self._new_index)}
        answer = self._repo.git("read-tree", "-m", "-i", old, new, env=env, check=False)
        if answer.code:
            raise refused_by_git(answer.errors)

    def _require_all_written(self, request: Request, changes: list[Change]) -> None:
        written = {change.path for change in changes if {change.old, change.new} - {None, FOLDER}}
        left_out = [path for path in self._repo.changed_files(request.old, request.new) if path not in written]
        if left_out:
            raise InTheWay(
                f"Nothing was changed: your working files cannot hold the change to {listing(left_out)}, which is a "
                "submodule or lies outside your sparse checkout. Only a commit can hold that."
            )

    def _change_checkout(self, plan: _Plan) -> None:
        Swap(self._repo.root, plan.changes).make()
        if plan.new_index and self._new_index.exists():
            self._new_index.rename(self._index)

    def _move_refs(self, request: Request) -> None:
        # Git outlives a kill of this process. It inherits the lock with its input, so that it can be waited for.
        with self._command.open("r+b") as command:
            fcntl.flock(command, fcntl.LOCK_EX)
            self._repo.git("update-ref", "-m", request.reason, "--stdin", stdin=command)

    def _has_moved(self, request: Request) -> bool:
        with suppress(FileNotFoundError), self._command.open("r+b") as command:
            _wait_for_lock(command.fileno(), _WAIT_SECONDS)
        move = request.moves[0]
        if move.new is None:
            return self._repo.resolve(move.ref) is None
        # The user may have committed since, on whichever of the two commits the ref was at.
        if move.old and self._repo.is_ancestor(move.new, move.old):
            return not self._repo.is_ancestor(move.old, move.ref)
        return self._repo.is_ancestor(move.new, move.ref)

    def _finish_if_built_on(self, plan: _Plan) -> bool:
        """Finish the update if the user has edited a new file and has not used git since. Return whether it was."""
        if not self._command.exists() or not self._holds_index_lock() or self._repo.resolve("HEAD") != plan.head:
            return False
        if not Swap(self._repo.root, plan.changes).has_edited_new_file():
            return False
        with suppress(OSError, RametError):
            self._change_checkout(plan)
            self._move_refs(plan.request)
        return self._has_moved(plan.request)

    def _tidy(self, plan: _Plan) -> None:
        """Do what git does after a fast-forward. The update has happened, so nothing here can fail it."""
        self._is_pending = False
        root = self._repo.root
        for submodule in plan.removed_submodules:
            for folder in (submodule, *reversed(folders_above(submodule))):
                remove_if_empty(root, folder)
        originals = plan.request.originals or Originals()
        Swap(root, plan.changes).remove_empty_folders(spared=originals.folder_modes)
        restore_folders(root, originals, [change.path for change in plan.changes if change.new == FOLDER])
        with suppress(OSError, RametError):
            if plan.head and plan.new_index and self._holds_index_lock():
                self._repo.git("update-ref", "ORIG_HEAD", plan.head, check=False)
                # A rename changes a time that the index records.
                shutil.copy2(self._index, self._new_index)
                self._repo.git("update-index", "-q", "--refresh", env={"GIT_INDEX_FILE": str(self._new_index)})
                self._new_index.rename(self._index)

    # Going back

    def _take_back_or_raise(self, plan: _Plan) -> None:
        with self._reporting_failure(plan):
            kept = self._take_back(plan, set())
        if kept:
            raise CutShort(f"`{plan.request.command}` failed and was taken back, {_describe_kept(plan, kept)}")

    def _take_back(self, plan: _Plan, committed: set[str]) -> list[str]:
        """Restore the files and the index, apart from the `committed` paths. Return the paths that were not."""
        self._command.unlink(missing_ok=True)
        kept = Swap(self._repo.root, plan.changes).take_back(committed)
        if plan.new_index and not self._new_index.exists():
            self._restore_index(plan)
        self._is_pending = False
        return kept

    def _restore_index(self, plan: _Plan) -> None:
        present = mark(self._index)
        if present == plan.old_index:
            return
        if present != plan.new_index or not self._holds_index_lock():
            self._unstage(plan)
        elif plan.old_index:
            self._old_index.rename(self._index)
        else:
            self._index.unlink()

    def _unstage(self, plan: _Plan) -> None:
        """Take the update out of an index that git has been free to change, and keep what the user has staged."""
        git = self._repo.git
        listing_against = ("diff-index", "--cached", "-z", "--name-only", "--no-renames")
        assert plan.request.index_trees
        old, new = plan.request.index_trees
        paths = set(self._repo.changed_files(old, new))
        paths -= set(git(*listing_against, new).fields)
        paths &= set(git(*listing_against, new, env={"GIT_INDEX_FILE": str(self._old_index)}).fields)
        if self._holds_index_lock():
            self._index_lock.unlink()
        if paths:
            names = b"".join(os.fsencode(path) + b"\0" for path in paths)
            git("--literal-pathspecs", "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=names)

    def _committed_since(self, plan: _Plan) -> set[str]:
        """Return the paths that the user's commits, or their switch to another branch, have changed since."""
        head = self._repo.resolve("HEAD")
        if not head or not plan.head:
            return set()
        return set(self._repo.changed_files(plan.head, head))

    # Both ways

    def _holds_index_lock(self) -> bool:
        try:
            return self._index_lock.read_bytes() == self._token
        except FileNotFoundError:
            return False

    @contextmanager
    def _reporting_failure(self, plan: _Plan) -> Iterator[None]:
        try:
            yield
        except (OSError, RametError) as error:
            raise CutShort(
                f"`{plan.request.command}` was cut short, and your checkout could not be restored yet: {error}. "
                "Deal with that, and the next `ramet` command restores it. "
                f"Your files are also under {plan.request.backup_ref}."
            ) from error


def _link_or_copy(source: Path, target: Path) -> None:
    """Create `target`, which must not exist. A link makes it appear whole, but not every disk has links."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        with target.open("xb", buffering=0) as file:
            try:
                file.write(source.read_bytes())
            except OSError:
                target.unlink()
                raise


def _decode(data: bytes) -> _Plan:
    # The standard library's JSON keeps file names that are not UTF-8.
    fields = json.loads(data)
    request = fields["request"]
    request["moves"] = [Move(**move) for move in request["moves"]]
    if request["originals"]:
        request["originals"] = Originals(**request["originals"])
    fields["request"] = Request(**request)
    fields["changes"] = [Change(**change) for change in fields["changes"]]
    return _Plan(**fields)


def _describe_kept(plan: _Plan, kept: list[str]) -> str:
    return (
        f"except in {listing(kept)}, which you have changed since. "
        f"What was there before is under {plan.request.backup_ref}."
    )
