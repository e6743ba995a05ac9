"""What a `pyproject.toml` says about dependencies, for uv, Poetry and pip alike."""

import re
from collections.abc import Iterator
from itertools import islice
from posixpath import join

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.documents import Table, at, items, pick, string, strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import package_name

_PROJECT_FIELDS = (
    "name",
    "version",
    "requires-python",
    "dependencies",
    "optional-dependencies",
    "dynamic",
    "scripts",
    "gui-scripts",
    "entry-points",
)
_POETRY_FIELDS = (
    "name",
    "version",
    "package-mode",
    "packages",
    "dependencies",
    "dev-dependencies",
    "group",
    "extras",
    "source",
    "scripts",
    "plugins",
    "requires-plugins",
    "build",
)
_MAX_GROUPS = 200
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@ ])", re.ASCII)
_FILE_REQUIREMENT = re.compile(r"@\s*(?:file:(?://)?)?(?:\$\{PROJECT_ROOT\}/|\{root:uri\}/|(?=\.))([^\s;#]+)")


def requirement_name(requirement: str) -> str | None:
    """Return the package that a requirement names, or None if it is only a path or an address."""
    found = _NAME.match(requirement)
    return package_name(found[1]) if found else None


def declared_part(manifest: Table) -> Table:
    """Return the tables that decide an install."""
    parts = {
        "project": pick(table(manifest, "project"), _PROJECT_FIELDS),
        "groups": at(manifest, "dependency-groups"),
        "build": at(manifest, "build-system"),
        "uv": at(manifest, "tool", "uv"),
        "poetry": pick(table(manifest, "tool", "poetry"), _POETRY_FIELDS),
        "setuptools": pick(table(manifest, "tool", "setuptools"), ("dynamic", "package-dir", "packages", "py-modules")),
        "hatch": at(manifest, "tool", "hatch", "metadata"),
    }
    return pick(parts, parts)


def extras(manifest: Table | None) -> dict[str, list[str]]:
    """Return the requirements of each extra."""
    declared = table(manifest, "tool", "poetry", "extras") | table(manifest, "project", "optional-dependencies")
    return {name: strings(declared, name) for name in declared}


def groups(manifest: Table | None) -> dict[str, list[str]]:
    """Return the requirements of each dependency group, with those of the groups that it includes."""
    declared = dict(islice(table(manifest, "dependency-groups").items(), _MAX_GROUPS))
    found = {}
    for name in declared:
        included = [name]
        for group in included:
            inner = {string(item, "include-group") for item in items(declared, group)}
            included += sorted(inner.intersection(declared).difference(included))
        found[name] = [requirement for group in included for requirement in strings(declared, group)]
    return found


def build_requirements(manifest: Table | None) -> list[str]:
    """Return the packages from a registry that an editable install of the project is built with."""
    required = strings(manifest, "build-system", "requires") or ["setuptools>=40.8.0"]
    required = [requirement for requirement in required if is_from_registry(requirement)]
    if string(manifest, "build-system", "build-backend").startswith("hatchling"):
        required.append("editables")  # Hatchling asks for it only once it runs
    return required


def is_from_registry(requirement: str) -> bool:
    """Return whether a requirement is a package's name, and no path or address."""
    is_path = re.search(r"[@/]|\.(whl|zip|tar|t?gz|bz2|xz)\b", requirement.partition(";")[0])
    return requirement_name(requirement) is not None and not is_path


def is_static(tree: Tree, package: str) -> bool:
    """Return whether a tool can learn a local package's version and dependencies without running its build."""
    manifest = tree.document(join(package, "pyproject.toml"))
    if table(manifest, "project"):
        return {"version", "dependencies", "optional-dependencies"}.isdisjoint(strings(manifest, "project", "dynamic"))
    return package.endswith(".whl")


def add_package(inputs: Inputs, tree: Tree, folder: str) -> list[str]:
    """Add the declarations of a package and of the local packages that it needs. Return all their paths."""
    folders = [folder]
    for current in folders:
        inputs.add_manifest(join(current, "pyproject.toml"), declared_part)
        manifest = tree.document(join(current, "pyproject.toml"))
        for name in _metadata_files(manifest):
            if path := paths.resolve(current, name):
                _add_metadata_file(inputs, tree, path)
        for name, is_editable in _local_dependencies(manifest):
            path = paths.resolve(current, name)
            if path is None:
                continue
            if not is_editable:
                inputs.add_copied(path)
            if path not in folders:
                folders.append(path)
    return folders


def _add_metadata_file(inputs: Inputs, tree: Tree, path: str) -> None:
    text = tree.text(path) if path.endswith("setup.cfg") else None
    if text is None:
        inputs.add_file(path)
        return
    # The other sections describe the package, or configure tools such as flake8.
    sections = [section.split() for section in re.split(r"(?m)^(?=\[)", text) if section.startswith("[options")]
    inputs.add_meaning(path, sections or None)


def _metadata_files(manifest: Table | None) -> list[str]:
    """Return the other files from which a build may take the package's dependencies."""
    dynamic = set(strings(manifest, "project", "dynamic")) - {"version", "readme", "description", "classifiers"}
    if table(manifest, "project") and not dynamic:
        return []
    setuptools = table(manifest, "tool", "setuptools", "dynamic")
    sources = [at(setuptools, "dependencies"), *table(setuptools, "optional-dependencies").values()]
    files = [name for source in sources for name in strings(source, "file")]
    files += strings(manifest, "tool", "hatch", "metadata", "hooks", "requirements_txt", "files")
    return ["setup.py", "setup.cfg", *files]


def _local_dependencies(manifest: Table | None) -> Iterator[tuple[str, bool]]:
    """Yield the path of each local dependency, and whether it is installed as editable."""
    poetry = table(manifest, "tool", "poetry")
    tables = [table(manifest, "tool", "uv", "sources"), table(poetry, "dependencies")]
    tables += [table(poetry, "dev-dependencies")]
    tables += [table(group, "dependencies") for group in table(poetry, "group").values()]
    for entries in tables:
        for name in entries:
            for source in items(entries, name):
                if path := string(source, "path"):
                    yield path, True in (at(source, "editable"), at(source, "develop"))
    lists = [strings(manifest, "project", "dependencies"), *extras(manifest).values(), *groups(manifest).values()]
    for requirement in (requirement for requirements in lists for requirement in requirements):
        if found := _FILE_REQUIREMENT.search(requirement):
            yield found[1], False
