"""Preparing an update of the checkout, without touching the checkout.

Git does the work, with a copy of the index and an empty folder in place of the checkout. It writes there just the files
that it would have written to the checkout, with the user's filters, line endings and sparse patterns.
"""

import errno
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.originals import Originals, restore_files
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.swap import FOLDER, Change, files_beneath, folders_above, is_folder, mark, mark_in
from ramet.supervisor.text import listing

STORE_PREFIX = ".ramet-apply-"
_READ_TREE = ("read-tree", "-m", "-u", "--no-recurse-submodules")
_SUBMODULE_MODE = "160000"
# A filter may name its program or its files relative to the checkout, so it still runs there.
_IN_THE_CHECKOUT = 'cd "$RAMET_CHECKOUT" && export GIT_WORK_TREE="$RAMET_CHECKOUT" || exit; '


class InTheWay(RametError):
    """The update would overwrite something of the user's."""


def refused_by_git(errors: str) -> InTheWay:
    """Return the error for an update that `git read-tree` would not make."""
    return InTheWay(
        f"Nothing was changed. Git says:\n{errors}\n"
        "If that is about a change of yours, commit it, stash it or move it away. Then run the command again."
    )


class Staging:
    """Prepares, in `folder`, the update of a checkout from one tree to another. `index` is a copy, and is updated."""

    def __init__(self, repo: Repository, git_folder: Path, folder: Path, index: Path) -> None:
        self._repo = repo
        self._root = repo.root
        self._git_folder = git_folder
        self._folder = folder
        self._files = folder / "files"
        self._env = {"GIT_INDEX_FILE": str(index)}
        self._stores: dict[Path, Path] = {}

    def prepare(self, old: str, new: str, originals: Originals | None) -> tuple[list[Change], list[str]]:
        """Return the changes, with their new files in their slots, and the submodules that the update removes.

        With `originals`, the new files are made exactly like those.
        """
        paths = self._repo.changed_files(old, new)
        # The marks are taken before git looks for the user's edits, so that an edit at any later time is noticed.
        marks = {path: mark_in(self._root, path) for path in paths}
        self._refuse_if_edited(old, new)
        before = self._entries()
        self._write_files(old, new, paths)
        after = self._entries()
        if originals:
            self._forget_sizes(restore_files(self._repo, originals, self._files), after)

        # The user may have staged the very change already, and the file is then left alone.
        changed = {path for path in paths if before.get(path) != after.get(path)}
        old_files = {path: marks[path] for path in changed if _is_file(before.get(path)) and marks[path]}
        new_files = {str(file.relative_to(self._files)) for file in files_beneath(self._files)}
        # Git also fills in files that the sparse patterns have come to include.
        new_files = {path for path in new_files if path in changed or not mark_in(self._root, path)}
        new_submodules = {path for path in changed if _is_submodule(after.get(path)) and is_folder(self._files / path)}
        wanted_folders = new_submodules.union(*map(folders_above, new_files | new_submodules))
        new_folders = {path for path in wanted_folders if mark_in(self._root, path) != FOLDER}
        old_files = {path: old_mark for path, old_mark in old_files.items() if old_mark != FOLDER}
        self._refuse_to_overwrite(new_files | new_folders, old_files)

        changes = []
        for number, path in enumerate(sorted({*old_files, *new_files, *new_folders})):
            slot = self._store_for(path) / str(number)
            old_mark = old_files.get(path)
            new_mark = FOLDER if path in new_folders else None
            if path in new_files:
                shutil.move(self._files / path, slot)
                new_mark = mark(slot)
                if mark_in(self._root, path) == FOLDER:
                    old_mark = FOLDER
            changes.append(Change(path=path, old=old_mark, new=new_mark, slot=os.path.relpath(slot, self._root)))
        removed_submodules = [path for path in changed if _is_submodule(before.get(path)) and path not in after]
        return changes, sorted(removed_submodules)

    def _refuse_if_edited(self, old: str, new: str) -> None:
        git = self._repo.git
        git("update-index", "-q", "--refresh", env=self._env)
        answer = git(*_READ_TREE, "--dry-run", old, new, env=self._env, check=False)
        if answer.code:
            raise refused_by_git(answer.errors)

    def _forget_sizes(self, paths: Collection[str], entries: dict[str, str]) -> None:
        """Make git read these files again. It takes a file whose size is not the one in the index to be edited."""
        if paths:
            rows = b"".join(os.fsencode(f"{entries[path]}\t{path}\0") for path in paths)
            self._repo.git("update-index", "-z", "--index-info", stdin=rows, env=self._env)

    def _entries(self) -> dict[str, str]:
        """Return the mode and the object of each path in the index."""
        rows = (row.split("\t", 1) for row in self._repo.git("ls-files", "-z", "--stage", env=self._env).fields)
        return {path: entry for entry, path in rows}

    def _write_files(self, old: str, new: str, paths: Collection[str]) -> None:
        self._files.mkdir()
        borrowed = self._borrow_attributes(paths)
        filters = []
        for key, command in self._repo.config.items():
            if key.startswith("filter.") and key.endswith((".smudge", ".process", ".clean")) and command:
                filters += ["-c", f"{key}={_IN_THE_CHECKOUT}{command}"]
        places = {"GIT_DIR": self._git_folder, "GIT_WORK_TREE": self._files, "RAMET_CHECKOUT": self._root}
        env = self._env | {name: str(place) for name, place in places.items()}
        answer = self._repo.git(*filters, *_READ_TREE, old, new, env=env, check=False)
        if answer.code:
            raise answer.error(f"git could not write the new files: {answer.errors}")
        for file in borrowed:
            file.unlink(missing_ok=True)

    def _borrow_attributes(self, paths: Collection[str]) -> list[Path]:
        """Copy the attribute files that govern `paths`, since git reads those that are not tracked from the disk."""
        folders = {"."}.union(*map(folders_above, paths))
        copies = []
        for folder in folders:
            path = os.path.normpath(f"{folder}/.gitattributes")
            if path not in paths and folder not in paths and (self._root / path).is_file():
                (self._files / folder).mkdir(parents=True, exist_ok=True)
                copies.append(shutil.copyfile(self._root / path, self._files / path))
        return copies

    def _refuse_to_overwrite(self, new_paths: Collection[str], old_files: Collection[str]) -> None:
        """Raise if a new path would replace an ignored file, which `read-tree` would do without a word."""
        found = []
        for path in sorted(new_paths):
            present = None if path in old_files else mark_in(self._root, path)
            if present == FOLDER:
                found += [str(file.relative_to(self._root)) for file in files_beneath(self._root / path)]
            elif present:
                found.append(path)
        obstacles = [path for path in found if path not in old_files and not self._is_alias(path, old_files)]
        if obstacles:
            raise InTheWay(f"Nothing was changed: it would overwrite {listing(obstacles)}. Move that away first.")

    def _is_alias(self, path: str, others: Collection[str]) -> bool:
        """Return whether the path is one of `others` in another case, on a disk that ignores case."""
        status = (self._root / path).lstat()
        namesakes = (other for other in others if other.casefold() == path.casefold())
        return any(os.path.samestat(status, (self._root / other).lstat()) for other in namesakes)

    def _store_for(self, path: str) -> Path:
        """Return a folder from which a file can be renamed to `path`. That is one on the same mount."""
        store = self._folder
        for folder in (self._root, *(self._root / folder for folder in folders_above(path))):
            if not is_folder(folder):
                break
            if folder not in self._stores:
                self._stores[folder] = self._choose_store(folder, store)
            store = self._stores[folder]
        return store

    def _choose_store(self, folder: Path, outer: Path) -> Path:
        name = STORE_PREFIX + self._folder.name
        if _on_one_mount(outer, folder, name):
            return outer
        # The note comes first, so that a store is always found again and removed.
        store = folder / name
        (self._folder / f"store-{len(self._stores)}").write_bytes(os.fsencode(os.path.relpath(store, self._root)))
        store.mkdir()
        (store / ".gitignore").write_text("*\n")
        return store


def stores_outside(root: Path, folder: Path) -> list[Path]:
    """Return the stores that the preparation in `folder` has made in the checkout."""
    noted = [root / os.fsdecode(note.read_bytes()) for note in folder.glob("store-*")]
    return [store for store in noted if store.name == STORE_PREFIX + folder.name and is_folder(store)]


def _on_one_mount(one: Path, other: Path, unused_name: str) -> bool:
    # Two mounts of one disk have the same device number, but Linux compares mounts before it looks for the file.
    try:
        os.rename(one / f"{unused_name}-probe", other / f"{unused_name}-probe")
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
    return one.stat().st_dev == other.stat().st_dev


def _is_submodule(entry: str | None) -> bool:
    return entry is not None and entry.startswith(_SUBMODULE_MODE)


def _is_file(entry: str | None) -> bool:
    return entry is not None and not _is_submodule(entry)
