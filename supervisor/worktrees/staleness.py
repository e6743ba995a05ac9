"""Deciding whether a tree may build on what the base's check left.

Build tools notice a source that is newer than its product. Many do not notice that a source is gone, that flags have
changed, or that a file which they were never told of has. A tree with such a change builds from nothing.
"""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.worktrees.build_inputs import HEADERS, BuildInputs

ABSENT = "000000"
PLAIN = "100644"
EXECUTABLE = "100755"

# By tool, the names of the files that say how to build, or with what. They are compared in lower case.
_BUILD_FILES = {
    "make": "makefile makefile.* gnumakefile *.mk *.mak *.make configure configure.* kbuild kconfig*",
    "cmake": "cmakelists.txt *.cmake cmake*presets.json conanfile.* conan.lock vcpkg*.json",
    "other C": "*.ninja *.gn *.gni *.gyp meson.build meson.options meson_options.txt sconstruct sconscript *.ld *.lds",
    "bazel": "build build.bazel *.bzl module.bazel* workspace workspace.bazel .bazelrc",
    "cargo": "cargo.toml cargo.lock build.rs rust-toolchain* config.toml",
    "node": "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml bun.lock* .npmrc .yarnrc*",
    "bundlers": "tsconfig*.json jsconfig*.json *.config.js *.config.?js *.config.ts *.config.?ts .babelrc* .swcrc",
    "python": "pyproject.toml setup.py setup.cfg uv.lock poetry.lock requirements*.txt",
    "go": "go.mod go.sum go.work",
    "java": "pom.xml *.gradle *.gradle.kts gradle*.properties *.versions.toml *.sbt build.xml",
    "other languages": "*.csproj *.fsproj *.props *.targets package.swift build.zig* mix.exs mix.lock *.cabal dune*",
    "scripts": "*.sh *.bash justfile taskfile.y*ml rakefile .tool-versions mise.toml .nvmrc .python-version",
    "git": ".gitattributes",
}
_BUILD_PATTERNS = " ".join(_BUILD_FILES.values()).split()


class ChangedFile(NamedTuple):
    """A path that differs between two commits, with its git mode in each."""

    path: str
    old_mode: str
    new_mode: str


def changed_files(repo: Repository, base: str, commit: str) -> list[ChangedFile]:
    """Return what differs from the base. A renamed file is one that is deleted and one that is added."""
    fields = repo.git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", base, commit).fields
    changes = []
    for info, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, *_ = info.removeprefix(":").split()
        changes.append(ChangedFile(path, old_mode, new_mode))
    return changes


def reason_to_build_cold(changes: Iterable[ChangedFile], inputs: BuildInputs, caches: Sequence[str]) -> str | None:
    """Return what makes the `caches` unsafe for the tree, as in "deletes a.c", or None if nothing does."""
    for change in changes:
        if reason := _reason_in(change, inputs, caches):
            return reason
    return None


def doubled_module(repo: Repository, commit: str, changes: Iterable[ChangedFile]) -> str | None:
    """Return a reason if a Rust module now has both `m.rs` and `m/mod.rs`. Only a clean build sees that error."""
    twins = []
    for change in changes:
        path = PurePosixPath(change.path)
        if change.old_mode == ABSENT and path.suffix == ".rs":
            twins.append(f"{path.parent}.rs" if path.name == "mod.rs" else f"{path.with_suffix('')}/mod.rs")
    if not twins:
        return None
    if found := sorted(set(twins).intersection(repo.paths(commit))):
        return f"adds a second file for the module of {found[0]}"
    return None


def _reason_in(change: ChangedFile, inputs: BuildInputs, caches: Sequence[str]) -> str | None:
    path = PurePosixPath(change.path)
    modes = {change.old_mode, change.new_mode}
    if change.new_mode == ABSENT:
        return f"deletes or renames {path}"
    if not modes <= {ABSENT, PLAIN, EXECUTABLE}:
        return f"changes the link or submodule {path}"
    if any(path.is_relative_to(cache) or PurePosixPath(cache).is_relative_to(path) for cache in caches):
        return f"tracks {path}, where a cache would be"
    if EXECUTABLE in modes or path.name in inputs.steering or _matches(path.name, _BUILD_PATTERNS):
        return f"changes {path}, which may say how to build"
    if path.suffix == ".json" and change.old_mode != ABSENT:
        return f"changes {path}, which `tsc --build` would not notice"
    is_included = path.name in inputs.included
    if change.old_mode == ABSENT:
        if is_included:
            return f"adds {path}, which may hide a header of that name"
    elif (is_included or _matches(path.name, HEADERS)) and path.name not in inputs.recorded:
        return f"changes {path}, and the build keeps no record of what includes it"
    return None


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)
