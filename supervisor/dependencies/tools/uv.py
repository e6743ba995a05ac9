"""A project or workspace of uv."""

import re
import shlex
from posixpath import join

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.documents import Table, at, items, pick, string, strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tools import optional, pyproject
from ramet.supervisor.dependencies.tools.commands import BACKENDS, build, offline_first
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

# The entries of `[tool.uv]` that declare dependencies. All others configure uv.
_DECLARING = re.compile(r"sources|workspace|conflicts|package|default-groups|dependency-.*|.*-dependencies")


def members(tree: Tree, folder: str) -> list[str]:
    """Return the folders of a workspace's other packages."""
    workspace = table(tree.document(join(folder, "pyproject.toml")), "tool", "uv", "workspace")
    patterns = strings(workspace, "members") + [f"!{pattern}" for pattern in strings(workspace, "exclude")]
    return paths.members(folder, patterns, tree.folders_with("pyproject.toml"))


def project(tree: Tree, user: UserSetup, folder: str) -> Project:
    inputs = Inputs(tree, "uv", folder)
    inputs.add_lock("uv.lock")
    inputs.add_config(join(folder, "uv.toml"))
    inputs.add_config(join(folder, ".python-version"))
    path = join(folder, "pyproject.toml")
    settings = table(tree.document(path), "tool", "uv")
    inputs.add_config_part(path, pick(settings, [name for name in settings if not _DECLARING.fullmatch(name)]))
    workspace = [folder, *members(tree, folder)]
    packages = sorted({local for member in workspace for local in pyproject.add_package(inputs, tree, member)})
    manifests = [tree.document(join(package, "pyproject.toml")) for package in packages]

    environment = user.uv_environment(folder) or user.environment(folder) or join(folder, ".venv")
    is_installed = environment in user.installed
    options = _selection(tree, user.base, workspace, user.packages(environment) if is_installed else None)
    if len(workspace) > 1:
        options.insert(0, "--all-packages")
    place = shlex.quote(paths.relative(environment, folder))
    # The environment is moved away from the cache later, so it may hold no link into that.
    sync = f"UV_PROJECT_ENVIRONMENT={place} uv sync {shlex.join(['--link-mode=copy', *options])}"
    # Only newer versions of uv have the second option.
    others_only = "--no-install-workspace" if len(packages) == len(workspace) else "--no-install-local"

    # To resolve, and to see whether the lock file is stale, uv builds each package that has dynamic metadata.
    # A workspace's root need not be a package.
    built = [package for package in packages if package != folder or table(tree.document(path), "project")]
    resolves_safely = all(pyproject.is_static(tree, package) for package in built)
    download = f"{sync} {others_only}"
    if inputs.is_locked:
        download += " --locked" if resolves_safely else " --frozen"
    finish = f"{sync} --locked"
    if backends := sorted({name for manifest in manifests for name in _build_requirements(manifest)}):
        # With the build backends in the cache, the last step needs no login.
        warm = f"uv pip install --quiet --target {BACKENDS} {shlex.join(backends)}"
        download = f"{warm} 2>/dev/null; {download}"
        finish = offline_first(finish, "--offline")
    return inputs.project(
        steps=[Step(download, gets_credentials=inputs.is_locked or resolves_safely), build(finish)],
        relock=Step("uv lock", gets_credentials=resolves_safely),
        outputs=[environment],
        starts_from_checkout=is_installed,  # uv then keeps the user's interpreter, if that fits
    )


def _build_requirements(manifest: Table | None) -> list[str]:
    is_package = at(manifest, "build-system") is not None or at(manifest, "tool", "uv", "package") is True
    is_built_in = string(manifest, "build-system", "build-backend") == "uv_build"
    return pyproject.build_requirements(manifest) if is_package and not is_built_in else []


def _selection(tree: Tree, base: Tree, workspace: list[str], installed: frozenset[str] | None) -> list[str]:
    """Return the options that select extras and groups. Of those that conflict, the first one is taken."""
    chosen: list[tuple[str, str]] = []
    for member in workspace:
        path = join(member, "pyproject.toml")
        for kind, lists in (("group", pyproject.groups), ("extra", pyproject.extras)):
            names = optional.choose(lists(tree.document(path)), lists(base.document(path)), installed)
            chosen += [(kind, name) for name in names if pyproject.requirement_name(name)]
    chosen = list(dict.fromkeys(chosen))
    for conflict in items(tree.document(join(workspace[0], "pyproject.toml")), "tool", "uv", "conflicts"):
        rivals = {(kind, string(entry, kind)) for entry in items(conflict) for kind in ("extra", "group")}
        losers = [choice for choice in chosen if choice in rivals][1:]
        chosen = [choice for choice in chosen if choice not in losers]
    return [f"--{kind}={name}" for kind, name in chosen]
