"""The projects of tools that Ramet has no commands for, where a check would run on the user's old folders.

Maven and Gradle are not among them, since each of their builds resolves the versions that the tree declares.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join
from typing import NamedTuple

from ramet.supervisor.dependencies.documents import Table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup


class _Tool(NamedTuple):
    name: str
    manifest: str
    other_files: tuple[str, ...]  # patterns for the names of files beside the manifest
    folders: tuple[str, ...]  # where it may install to


_BUNDLES = ("vendor", "vendor/bundle", "vendor/gems", ".bundle", "bundle", "gems", ".gems")
_TOOLS = (
    _Tool("composer", "composer.json", ("composer.lock",), ("vendor",)),
    _Tool("bundler", "Gemfile", ("Gemfile.lock", "*.gemspec"), _BUNDLES),
    _Tool("bundler", "gems.rb", ("gems.locked", "*.gemspec"), _BUNDLES),
    _Tool("mix", "mix.exs", ("mix.lock",), ("deps",)),
    _Tool("cocoapods", "Podfile", ("Podfile.lock",), ("Pods",)),
)
_ONLY_DESCRIBING = ("description", "keywords", "homepage", "readme", "license", "authors", "support", "scripts")


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    for tool in _TOOLS:
        for folder in tree.folders_with(tool.manifest):
            if lent := [join(folder, name) for name in tool.folders if join(folder, name) in user.installed]:
                yield _inputs(tree, tool, folder).project_without_commands(lent)


def _inputs(tree: Tree, tool: _Tool, folder: str) -> Inputs:
    inputs = Inputs(tree, tool.name, folder)
    if tool.name == "composer":
        inputs.add_manifest(join(folder, tool.manifest), _declared_part)
    else:
        inputs.add_file(join(folder, tool.manifest))
    for path in tree.declarations:
        if dirname(path) == folder and any(fnmatchcase(basename(path), pattern) for pattern in tool.other_files):
            inputs.add_file(path)
    return inputs


def _declared_part(manifest: Table) -> Table:
    return {name: value for name, value in manifest.items() if name not in _ONLY_DESCRIBING}
