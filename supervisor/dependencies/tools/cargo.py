"""The packages and workspaces of Cargo. An install only fills Cargo's cache, and the check then builds offline."""

from collections.abc import Iterator
from posixpath import join

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.documents import Table, pick, string, strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools.commands import fetch
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies")
_PACKAGE_FIELDS = ("name", "version", "links", "resolver", "workspace")
_CONFIG_FILES = (".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain")
# `--workspace` changes only what the manifests force it to.
_RELOCK = "cargo update --workspace --locked --offline 2>/dev/null || cargo update --workspace"


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    taken: set[str] = set()
    read: set[str] = set()  # a new crate that another depends on is fetched with that one
    for folder in tree.folders_with("Cargo.toml"):
        lock = join(folder, "Cargo.lock")
        is_locked = tree.has(lock) or user.has(lock)
        manifest = join(folder, "Cargo.toml")
        is_new = not user.base.has(manifest) and manifest not in read
        if folder in taken or not user.counts(folder, is_locked=is_locked, is_installed=False, is_new=is_new):
            continue
        workspace = table(tree.document(manifest), "workspace")
        patterns = strings(workspace, "members") + [f"!{path}/**" for path in strings(workspace, "exclude")]
        members = paths.members(folder, patterns, tree.folders_with("Cargo.toml"))
        taken.update(members)
        project = _project(tree, folder, members)
        read.update(project.files)
        yield project


def _project(tree: Tree, folder: str, members: list[str]) -> Project:
    inputs = Inputs(tree, "cargo", folder)
    inputs.add_lock("Cargo.lock")
    for parent in paths.with_parents(folder):
        for name in _CONFIG_FILES:
            inputs.add_config(join(parent, name))
    is_needed = False
    packages = [folder, *members]
    for package in packages:
        path = join(package, "Cargo.toml")
        inputs.add_manifest(path, _declared_part)
        for dependency in _dependencies(tree.document(path)):
            is_needed = True
            local = paths.resolve(package, string(dependency, "path"))
            if local is not None and local not in packages:
                packages.append(local)
    if inputs.is_locked:
        return inputs.project(steps=[fetch("cargo fetch --locked")] if is_needed else (), relock=fetch(_RELOCK))
    # Offline, the check can only use the versions that the install chose.
    return inputs.project(steps=[fetch("cargo fetch")] if is_needed else (), outputs=[join(folder, "Cargo.lock")])


def _declared_part(manifest: Table) -> Table:
    workspace = table(manifest, "workspace")
    parts = pick(manifest, (*_DEPENDENCIES, "target", "features", "patch", "replace"))
    parts["package"] = pick(table(manifest, "package"), _PACKAGE_FIELDS)
    parts["workspace"] = pick(workspace, ("members", "exclude", "resolver", "dependencies"))
    parts["shared"] = pick(table(workspace, "package"), _PACKAGE_FIELDS)
    return parts


def _dependencies(manifest: Table | None) -> Iterator[object]:
    owners = [manifest, table(manifest, "workspace"), *table(manifest, "target").values()]
    for owner in owners:
        for kind in _DEPENDENCIES:
            yield from table(owner, kind).values()
    for registry in table(manifest, "patch"):
        yield from table(manifest, "patch", registry).values()
