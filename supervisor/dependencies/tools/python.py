"""Finding the Python projects of a tree, and which tool each one is for."""

from collections.abc import Iterator
from posixpath import join

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools import uv
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    for folder in tree.folders_with("pyproject.toml"):
        is_installed = user.environment(folder) is not None
        if tree.has(join(folder, "uv.lock")) and user.counts(folder, is_locked=True, is_installed=is_installed):
            yield uv.project(tree, user, folder)
