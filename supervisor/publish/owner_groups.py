"""Dividing changed files by their owners. All of it is pure.

Some files make no sense apart. One of them then follows the other, whoever owns it: the old name of a renamed file, a
lock file, and a file or a folder that is removed to make room. If it must follow several, their groups become one.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ramet.supervisor.delivery.groups import Groups
from ramet.supervisor.git.swap import folders_above
from ramet.supervisor.publish.codeowners import Owners

_LOCKS_BY_MANIFEST = {
    "package.json": "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb deno.lock",
    "pnpm-workspace.yaml": "pnpm-lock.yaml",
    "deno.json": "deno.lock",
    "pyproject.toml": "uv.lock poetry.lock pdm.lock pylock.toml pixi.lock",
    "pixi.toml": "pixi.lock",
    "Pipfile": "Pipfile.lock",
    "requirements.in": "requirements.txt",
    "Cargo.toml": "Cargo.lock",
    "go.mod": "go.sum go.work.sum",
    "go.work": "go.work.sum",
    "Gemfile": "Gemfile.lock",
    "composer.json": "composer.lock",
    "mix.exs": "mix.lock",
    "pubspec.yaml": "pubspec.lock",
    "Podfile": "Podfile.lock",
    "Package.swift": "Package.resolved",
    "build.gradle": "gradle.lockfile",
    "build.gradle.kts": "gradle.lockfile",
    "flake.nix": "flake.lock",
}


@dataclass(frozen=True, kw_only=True)
class OwnerGroup:
    """The files of one pull request."""

    owners: tuple[str, ...]  # sorted, and empty for the files that nobody owns
    paths: tuple[str, ...]
    followers: tuple[str, ...]  # those of the paths that others own, and that are here to stay with another file


def group_by_owners(
    changed: Sequence[str],
    owners_of: Callable[[str], Owners],
    *,
    renamed: Mapping[str, str],
    removed: Collection[str],
    existing: Collection[str],
) -> list[OwnerGroup]:
    """Return a group for each set of owners. `renamed` has the new paths by the old, and `existing` all files."""
    ties = [*renamed.items(), *_locks(changed, existing), *_in_the_way(changed, removed)]
    followers = {follower for follower, _ in ties}
    groups = Groups(sorted(changed))
    for follower, leader in ties:
        groups.join(follower, leader)
    owners = {path: owners_of(path) for path in changed}
    first_by_owners: dict[Owners, str] = {}
    for path in sorted(set(changed) - followers):
        groups.join(path, first_by_owners.setdefault(owners[path], path))

    found = []
    for paths in groups.all():
        leading = {owners[path] for path in paths if path not in followers}
        found.append(
            OwnerGroup(
                owners=tuple(sorted(frozenset().union(*leading))),
                paths=tuple(paths),
                followers=tuple(path for path in paths if owners[path] not in leading),
            )
        )
    return sorted(_one_for_each_set(found), key=lambda group: (not group.owners, group.owners))


def _one_for_each_set(groups: Sequence[OwnerGroup]) -> Iterator[OwnerGroup]:
    """Join the groups that have come to have the same owners, since a branch is named by those."""
    by_owners = defaultdict(list)
    for group in groups:
        by_owners[group.owners].append(group)
    for owners, same in by_owners.items():
        paths = sorted(path for group in same for path in group.paths)
        followers = sorted(path for group in same for path in group.followers)
        yield OwnerGroup(owners=owners, paths=tuple(paths), followers=tuple(followers))


def _locks(changed: Sequence[str], existing: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each changed lock file with each changed manifest to which it is the nearest, as in a workspace."""
    is_changed = set(changed)
    for manifest in changed:
        names = _LOCKS_BY_MANIFEST.get(posixpath.basename(manifest), "").split()
        for folder in reversed(["", *folders_above(manifest)]):
            paths = [posixpath.join(folder, name) for name in names]
            locks = [path for path in paths if path in existing or path in is_changed]
            if locks:
                yield from ((lock, manifest) for lock in locks if lock in is_changed)
                break


def _in_the_way(changed: Sequence[str], removed: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each removed file with the new one for which it makes room, where a file and a folder change places."""
    is_changed = set(changed)
    for path in changed:
        for folder in is_changed.intersection(folders_above(path)):
            yield (path, folder) if path in removed else (folder, path)
