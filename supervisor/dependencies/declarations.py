"""The projects that the commits of a session declare, and those of the user's checkout."""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.git_trees import GitTrees
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup
from ramet.supervisor.git.repository import Repository

_REMEMBERED = 1024

_Signature = list[tuple[int, int, int, int] | None]


class Declarations:
    """Reads what trees declare. Its methods block, and any thread may call them.

    `install` is that setting, and `installed` are the user's dependency folders. Commits are given by their ids.
    The same project has the same tool and folder in every tree.
    """

    def __init__(self, repo: Repository, base: str, install: str | None, installed: Sequence[str]) -> None:
        self._repo = repo
        self._base = base
        self._install = install
        self._installed = installed
        self._trees = GitTrees(repo, base)
        self._lock = threading.RLock()
        # The paths that any tree so far has referred to. It is replaced whole, so that `touched` needs no lock.
        self._consulted: frozenset[str] | None = None
        self._checkout: tuple[_Signature, tuple[Project, ...]] | None = None
        self._of_other_commit = lru_cache(_REMEMBERED)(self._read_commit)
        self._of_changes = lru_cache(_REMEMBERED)(self._read_changes)

    def of_commit(self, commit: str) -> tuple[Project, ...]:
        with self._lock:
            of_base = self._of_base
        return of_base if commit == self._base else self._of_other_commit(commit)

    def of_checkout(self) -> tuple[Project, ...]:
        """Return the projects of the user's working files, as they are now.

        An untracked lock file shows which tool the user has, but enters no key, since no commit could match it.
        A project whose install no worktree can use is left out, so that it is installed for the base too.
        """
        with self._lock:
            if not self._watched:
                return self._of_base
            signature = self._signature()
            if self._checkout is None or self._checkout[0] != signature:
                projects = self._find(self._trees.checkout(self._watched))
                self._checkout = signature, tuple(project for project in projects if project.is_lendable)
            return self._checkout[1]

    def touched(self, paths: Iterable[str]) -> bool:
        """Return whether a change to these paths could change a project, in any tree that has been read so far."""
        return any(map(self._matters, paths))

    def _matters(self, path: str) -> bool:
        consulted = self._consulted
        if consulted is None or names.is_declaration(path):
            return True
        return not consulted.isdisjoint(paths.with_parents(path))

    @cached_property
    def _user(self) -> UserSetup:
        return UserSetup(self._repo.root, self._installed, self._trees.base)

    @cached_property
    def _of_base(self) -> tuple[Project, ...]:
        return self._find(self._trees.base)

    @cached_property
    def _watched(self) -> dict[str, None]:
        """The files whose change in the checkout is looked for, in a fixed order."""
        return dict.fromkeys(path for project in self._of_base for path in project.files)

    def _find(self, tree: Tree) -> tuple[Project, ...]:
        from ramet.supervisor.dependencies.tools.table import find_projects

        projects = find_projects(tree, self._user, self._install)
        self._consulted = frozenset(tree.consulted).union(self._consulted or ())
        return projects

    def _read_commit(self, commit: str) -> tuple[Project, ...]:
        changes = {change.path: change.new for change in self._repo.changes(self._base, commit)}
        with self._lock:
            # A changed manifest may refer to a path that did not matter before, and that has changed too.
            while True:
                relevant = self._relevant(changes)
                projects = self._of_changes(relevant) if relevant else self._of_base
                if relevant == self._relevant(changes):
                    return projects

    def _relevant(self, changes: dict[str, str | None]) -> tuple[tuple[str, str | None], ...]:
        return tuple((path, blob) for path, blob in changes.items() if self._matters(path))

    def _read_changes(self, changes: tuple[tuple[str, str | None], ...]) -> tuple[Project, ...]:
        return self._find(self._trees.changed(dict(changes)))

    def _signature(self) -> _Signature:
        signature: _Signature = []
        for path in self._watched:
            try:
                found = os.lstat(self._repo.root / path)
            except OSError:
                signature.append(None)
            else:
                signature.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
        return signature
