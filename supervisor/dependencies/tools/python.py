"""Finding the Python projects of a tree, and which tool each one is for."""

from collections.abc import Iterator
from posixpath import join

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.documents import at, pick, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools import pip, poetry, pyproject, uv
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_MANIFESTS = ("pyproject.toml", "setup.py", "Pipfile")
_FIELDS_OF_PDM = ("dev-dependencies", "source", "resolution")
_LOCK_FILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"}
# Ramet has no commands for PDM and Pipenv, and pip would ignore their lock files.
_READERS = {"uv": uv.project, "poetry": poetry.project}


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    owners = _requirements_owners(tree)
    folders, in_base = _folders(tree), _folders(user.base)
    taken: set[str] = set()
    read: set[str] = set()  # a new package that another depends on is installed with that one
    of_other_tools: set[str] = set()
    # For each folder with an environment that pip fills, the subfolders whose requirements go into it too.
    for_pip: dict[str, list[str]] = {}
    for folder in sorted(folders):
        tool = None if folder in taken else _tool(tree, user, folder, has_requirements=folder in owners)
        if tool is None:
            continue
        home = _home(user, folder)
        if tool == "pip" and home != folder and home not in of_other_tools:
            if _may_share(user, home, folder):
                for_pip.setdefault(home, []).append(folder)
            continue
        is_locked = any(tree.has(join(folder, name)) for name in _LOCK_FILES.values())
        is_installed = user.environment(folder) is not None
        is_new = folder not in in_base and read.isdisjoint(join(folder, name) for name in _MANIFESTS)
        if not user.counts(folder, is_locked=is_locked, is_installed=is_installed, is_new=is_new):
            continue
        if tool == "pip":
            for_pip.setdefault(folder, [])
            continue
        if tool == "uv":
            taken.update(uv.members(tree, folder))
        project = _READERS[tool](tree, user, folder) if tool in _READERS else _of_other_tool(tree, user, tool, folder)
        of_other_tools.add(folder)
        read.update(project.files)
        yield project
    for home, subfolders in for_pip.items():
        # What a folder that is gone declared must be taken out.
        gone = [folder for folder in sorted(in_base - folders) if folder != home and _home(user, folder) == home]
        gone = [folder for folder in gone if _may_share(user, home, folder)]
        yield pip.project(tree, user, home, [*subfolders, *gone])


def _requirements_owners(tree: Tree) -> set[str]:
    return {owner for path in tree.declarations if (owner := names.requirements_owner(path)) is not None}


def _folders(tree: Tree) -> set[str]:
    """Return the folders that may hold a Python project."""
    return _requirements_owners(tree).union(*map(tree.folders_with, _MANIFESTS))


def _home(user: UserSetup, folder: str) -> str:
    """Return the nearest folder, from this one up, in which the user has an environment. Failing that, the root."""
    return next((parent for parent in paths.with_parents(folder) if user.environment(parent)), "")


def _may_share(user: UserSetup, home: str, folder: str) -> bool:
    """Return whether a subfolder's dependencies belong in the environment of `home`."""
    environment = user.environment(home)
    is_installed = environment is not None and folder in user.local_packages(environment)
    below_home = folder.removeprefix(home).lstrip("/")
    # Such a file lists what the tests need, while those deeper down are the tests' data.
    is_for_tests = below_home in ("test", "tests")
    return is_installed or is_for_tests or not names.is_sample(below_home)


def _of_other_tool(tree: Tree, user: UserSetup, tool: str, folder: str) -> Project:
    """Return a project of PDM or Pipenv. Its check finds the user's old packages even outside the checkout."""
    inputs = Inputs(tree, tool, folder)
    inputs.add_lock(_LOCK_FILES[tool])
    if tool == "pipenv":
        inputs.add_file(join(folder, "Pipfile"))
    else:
        path = join(folder, "pyproject.toml")
        inputs.add_config_part(path, pick(table(tree.document(path), "tool", "pdm"), _FIELDS_OF_PDM))
    if tree.has(join(folder, "pyproject.toml")) or tree.has(join(folder, "setup.py")):
        pyproject.add_package(inputs, tree, folder)
    for path in tree.declarations:
        if names.requirements_owner(path) == folder:
            inputs.add_file(path)
    environment = user.environment(folder)
    return inputs.project_without_commands([environment] if environment else [])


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
    if tree.has(join(folder, "Pipfile")) and not has_requirements:
        return "pipenv"
    if is_managed and not has_requirements:
        for tool, name in _LOCK_FILES.items():
            if user.has_untracked(join(folder, name)):
                return tool
        if is_for_poetry:
            return "poetry"
        if is_workspace or any(at(manifest, "tool", "uv", name) for name in ("sources", "index", "dev-dependencies")):
            return "uv"
    return "pip" if has_requirements or is_managed or tree.has(join(folder, "setup.py")) else None
