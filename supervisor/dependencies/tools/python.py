"""Finding the Python projects of a tree, and which tool each one is for."""

from collections.abc import Iterator
from posixpath import join

from ramet.supervisor.dependencies import names
from ramet.supervisor.dependencies.documents import at, table
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools import pip, poetry, uv
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

# Ramet has no commands for PDM and Pipenv, and pip would ignore their lock files.
_LOCK_FILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"}
_READERS = {"uv": uv.project, "poetry": poetry.project, "pip": pip.project}


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    owners = {names.requirements_owner(path) for path in tree.declarations}
    folders = {*tree.folders_with("pyproject.toml"), *tree.folders_with("setup.py")}
    taken: set[str] = set()
    for folder in sorted(folders.union(owner for owner in owners if owner is not None)):
        is_locked = any(tree.has(join(folder, name)) for name in _LOCK_FILES.values())
        is_installed = user.environment(folder) is not None
        if folder in taken or not user.counts(folder, is_locked=is_locked, is_installed=is_installed):
            continue
        tool = _tool(tree, user, folder, has_requirements=folder in owners)
        if tool == "uv":
            taken.update(uv.members(tree, folder))
        if tool in _READERS:
            yield _READERS[tool](tree, user, folder)


def _tool(tree: Tree, user: UserSetup, folder: str, *, has_requirements: bool) -> str | None:
    path = join(folder, "pyproject.toml")
    manifest = tree.document(path)
    is_broken = manifest is None and tree.has(path)
    is_for_poetry = bool(table(manifest, "tool", "poetry"))
    is_workspace = at(manifest, "tool", "uv", "workspace") is not None
    declares = any(table(manifest, name) for name in ("project", "dependency-groups", "build-system"))
    # `uv run` leaves a lock file even where the manifest only configures other tools.
    is_managed = is_broken or is_for_poetry or is_workspace or declares
    for tool, name in _LOCK_FILES.items():
        if tree.has(join(folder, name)) and (is_managed or tool not in _READERS):
            return tool
    if is_managed and not has_requirements:
        for tool, name in _LOCK_FILES.items():
            if user.has_untracked(join(folder, name)):
                return tool
        if is_for_poetry:
            return "poetry"
        if is_workspace or any(at(manifest, "tool", "uv", name) for name in ("sources", "index", "dev-dependencies")):
            return "uv"
    return "pip" if has_requirements or is_managed or tree.has(join(folder, "setup.py")) else None
