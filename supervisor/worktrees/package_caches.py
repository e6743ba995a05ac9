"""The package and compiler caches of a session's workspaces. Each `folder` is a workspace's.

A workspace gets each cache in one of four ways:

- As an overlay, over the user's cache and those of its layers. This is the way wherever it is open.
- As a union: a private folder of links and copies, in `caches`, which `cache_union.py` fills.
- As the user's own store, read-only. This costs nothing, and serves a build that has nothing to add.
- As an empty folder in its temp folder.

With mounts, a cache has one path in all of a session's workspaces, since compilers put that path into what they build.
A layer's `home` has a folder for each cache that was written to, under the cache's name.
"""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from ramet.sandbox import caches
from ramet.sandbox.aliases import host_mounts
from ramet.sandbox.backend import Backend
from ramet.sandbox.caches import CACHES, Cache
from ramet.sandbox.policy import CREDENTIALS, FIXED, Access, Mount, within
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import cache_union
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.cache_keeping import move_kept_parts
from ramet.supervisor.worktrees.cache_union import Source
from ramet.supervisor.worktrees.disk import remove, remove_tree
from ramet.supervisor.worktrees.layers import Environment

_TEMP_HOME = ".home"  # in the temp folder, for the caches that are not at the user's paths
# Whenever Go adds a module, it notes the state of its checksum database in GOPATH, outside the module cache.
_GO_SUMS = "go-sums"
_FILLED_MARK = "filled"  # its change time divides what a union began with from what the workspace wrote
# The kernel takes an overlay's folders in one string of 4,096 bytes, and bubblewrap adds to each path.
_MAX_LOWER_BYTES = 2800


class _Found(Struct, frozen=True, kw_only=True):
    """A cache as it is on this machine."""

    cache: Cache
    users: Path | None  # the user's own, if a workspace may get it
    hidden: frozenset[str]  # the paths in it that no sandbox may see
    is_overlaid: bool
    # The user has put it in the checkout, or has said in a setting what a child may do with it.
    is_left_alone: bool

    @property
    def stays_in_place(self) -> bool:
        """Whether a sandbox with mounts has it at the path of the user's."""
        return self.users is not None and (self.is_overlaid or self.cache.is_store)


class PackageCaches:
    """Shows each workspace the user's caches with those of its layers, and keeps its writes to itself."""

    def __init__(
        self,
        backend: Backend,
        session: SessionFolder,
        settings: Settings,
        repo: Repository,
        access_policy: AccessPolicy,
    ) -> None:
        self._backend = backend
        self._empty = session.shared / "empty"
        avoid = [repo.root, session.path, *access_policy.resolve([*settings.writable, *settings.hidden])]
        self._found = list(_find_caches(backend, avoid, access_policy.hidden))
        # Under Seatbelt a private store has a new path in each workspace, which would make every build a cold one.
        can_download = settings.no_sandbox or (backend.mounts and bool(settings.network))
        read_only = [found.cache for found in self._found if found.stays_in_place and not found.is_overlaid]
        self._written_stores = _used_by(repo, [cache for cache in read_only if cache.always_written or can_download])
        self._go_sums = _find_go_sums(avoid) if backend.mounts and can_download else None

    @property
    def users_folders(self) -> list[Path]:
        """The user's caches, at whose paths a sandbox may have what a child or a layer put there."""
        return [found.users for found in self._found if found.users]

    def place(self, folder: Path, environment: Environment) -> None:
        """Prepare the caches of a new workspace. This blocks."""
        unions = folder / "caches"
        try:
            if self._go_sums:
                (unions / _GO_SUMS).mkdir(parents=True)
            for found in self._found:
                if self._needs_union(found, environment):
                    self._make_union(unions / found.cache.name, found, environment)
            if unions.exists():
                (unions / _FILLED_MARK).touch()
        except OSError:
            # The workspace then has the user's stores alone, and its other caches start empty.
            remove_tree(unions)

    def mounts(self, folder: Path, temp: Path, environment: Environment) -> list[Mount]:
        """Return the mounts of the caches. The sandbox has its temp folder at `temp`."""
        mounts = []
        for found in self._found:
            if union := _union(found, folder):
                mounts.append(Mount(union, self._seen_at(found, folder, temp), Access.WRITE))
                mounts += self._mounts_behind_links(found, environment)
            elif found.is_overlaid:
                lower = _layers_of(found.cache, environment)
                if found.users:
                    # The user may have removed it since the session began.
                    if not os.path.isdir(found.users):
                        continue
                    lower.insert(0, found.users)
                if lower:
                    target = self._seen_at(found, folder, temp)
                    mounts.append(Mount(lower[0], target, layer=_overlay(found, folder), above=tuple(lower[1:])))
        sums = folder / "caches" / _GO_SUMS
        if self._go_sums and os.path.isdir(self._go_sums) and sums.exists():
            mounts.append(Mount(sums, self._go_sums, Access.WRITE))
        return mounts

    def variables(self, folder: Path, temp: Path, environment: Environment) -> dict[str, str]:
        """Return the variables that tell each tool where its cache is."""
        env = {found.cache.variable: str(self._seen_at(found, folder, temp)) for found in self._found}
        env |= caches.variables_within(Path(env[caches.GENERAL.variable]))
        if environment.downloads or not os.path.isdir(caches.go_path()):
            env["GOPATH"] = str(temp / _TEMP_HOME / "go")
        return env

    def move_into_layer(self, folder: Path, layer: Path) -> None:
        """Move what a stopped workspace wrote to its caches to the `home` of the unfinished `layer`. This blocks."""
        is_install = Environment.of(folder).downloads
        for found in self._found:
            if found.is_left_alone:
                continue
            target = layer / "home" / found.cache.name
            try:
                move_kept_parts(found.cache, _written_by(found, folder), target, is_install=is_install)
                for path in self._guarded_paths(found):
                    _clear_way(target, path)
            except OSError:
                remove_tree(target)

    def _seen_at(self, found: _Found, folder: Path, temp: Path) -> Path:
        """Return the path at which the workspace's sandbox has a cache."""
        if not self._backend.mounts and (union := _union(found, folder)):
            return union
        if found.users and found.stays_in_place and os.path.isdir(found.users):
            return found.users
        return temp.joinpath(_TEMP_HOME, found.cache.usual_place)

    def _needs_union(self, found: _Found, environment: Environment) -> bool:
        if found.is_left_alone:
            return False
        layers = _layers_of(found.cache, environment)
        if found.is_overlaid:
            return sum(len(bytes(layer)) for layer in layers) > _MAX_LOWER_BYTES
        if layers and found.cache.parts:
            return True
        if not found.users:
            return False
        if found.cache.is_store:
            return self._adds_to(found.cache, environment)
        tops = {part.partition("/")[0] for part in _users_parts(found.cache, environment)}
        return any(os.path.isdir(found.users / top) for top in tops)

    def _adds_to(self, store: Cache, environment: Environment) -> bool:
        return environment.downloads or store in self._written_stores

    def _make_union(self, union: Path, found: _Found, environment: Environment) -> None:
        union.mkdir(parents=True)
        sources = self._layer_sources(found, environment)
        if users := self._users_source(found, environment):
            sources.append(users)
            cache_union.add_users_settings(union, found.cache, users)
        cache_union.fill(union, found.cache, sources)

    def _layer_sources(self, found: _Found, environment: Environment) -> list[Source]:
        """Return the layers' folders of a cache, the highest first."""
        cache = found.cache
        parts = cache.parts + cache.layer_parts
        return [
            Source(folder=layer, seen_at=self._behind_links(layer, f"{cache.name}-{number}"), parts=parts)
            for number, layer in enumerate(reversed(_layers_of(cache, environment)))
        ]

    def _users_source(self, found: _Found, environment: Environment) -> Source | None:
        cache = found.cache
        if not found.users or not os.path.isdir(found.users):
            return None
        return Source(
            folder=found.users,
            seen_at=self._behind_links(found.users, cache.name),
            parts=_users_parts(cache, environment),
            hidden=found.hidden,
            links_whole_folders=cache.is_store and not self._adds_to(cache, environment),
        )

    def _behind_links(self, source: Path, name: str) -> Path:
        """Return where a sandbox has a folder that a union's links lead to."""
        return FIXED / "caches" / name if self._backend.mounts else source

    def _mounts_behind_links(self, found: _Found, environment: Environment) -> list[Mount]:
        mounts = [Mount(source.folder, source.seen_at) for source in self._layer_sources(found, environment)]
        users = self._users_source(found, environment)
        if not users:
            return mounts
        mounts.append(Mount(users.folder, users.seen_at))
        if self._backend.mounts:
            # The back end hides these at the user's paths, and does not know of this second path.
            for path in found.hidden:
                if not found.hidden.isdisjoint(map(str, Path(path).parents)):
                    continue
                if os.path.isdir(users.folder / path):
                    mounts.append(Mount(self._empty, users.seen_at / path))
                elif os.path.exists(users.folder / path):
                    mounts.append(Mount(Path(os.devnull), users.seen_at / path, Access.WRITE))
        return mounts

    def _guarded_paths(self, found: _Found) -> set[str]:
        """Return the paths in a cache at which credentials may lie, or something may be mounted."""
        usual = Path(found.cache.usual_place)
        guarded = {*found.hidden, *_paths_within(usual, map(Path, CREDENTIALS))}
        if found.users:
            guarded |= _paths_within(found.users, self.users_folders)
        return guarded


def _find_caches(backend: Backend, avoid: list[Path], hidden: tuple[Path, ...]) -> Iterator[_Found]:
    # The kernel refuses to layer a folder that has a mount point in it.
    mount_points = [mount.point for mount in host_mounts()] if backend.overlay else []
    for cache in CACHES:
        users = cache.users_folder()
        is_left_alone = False
        if users and (within(users, [*avoid, *hidden]) or _paths_within(users, avoid)):
            is_left_alone = cache.is_store
            if not cache.is_store:
                users = None
        holds_mount_point = bool(users and _paths_within(users, mount_points))
        yield _Found(
            cache=cache,
            users=users,
            hidden=frozenset(_paths_within(users, hidden) if users else ()),
            is_overlaid=backend.overlay and not is_left_alone and not holds_mount_point,
            is_left_alone=is_left_alone,
        )


def _find_go_sums(avoid: list[Path]) -> Path | None:
    """Return the user's folder for the state of Go's checksum database, if a private one may be mounted there."""
    folder = caches.go_path() / "pkg" / "sumdb"
    if os.path.isdir(folder) and not within(folder.resolve(), avoid):
        return folder.resolve()
    return None


def _used_by(repo: Repository, stores: list[Cache]) -> set[Cache]:
    """Return the stores for which the user's checkout has a manifest."""
    patterns = [pattern for store in stores for pattern in store.manifests]
    if not patterns:
        return set()
    if repo.in_place:
        names = set(os.listdir(repo.root))
    else:
        listed = repo.git("ls-files", "-z", "--", *(f":(glob)**/{pattern}" for pattern in patterns))
        names = {os.path.basename(path) for path in listed.fields}
    return {
        store for store in stores if any(fnmatchcase(name, pattern) for name in names for pattern in store.manifests)
    }


def _paths_within(folder: Path, paths: Iterable[Path]) -> set[str]:
    """Return those of `paths` that lie inside `folder`, relative to it."""
    return {str(path.relative_to(folder)) for path in paths if folder in path.parents}


def _users_parts(cache: Cache, environment: Environment) -> tuple[str, ...]:
    return cache.parts + cache.install_parts if environment.downloads else cache.parts


def _layers_of(cache: Cache, environment: Environment) -> list[Path]:
    """Return the folders of the layers that have something of this cache, the lowest first."""
    folders = dict.fromkeys(layer.home / cache.name for layer in environment.layers)
    return [folder for folder in folders if os.path.isdir(folder)]


def _union(found: _Found, folder: Path) -> Path | None:
    union = f"{folder}/caches/{found.cache.name}"
    return Path(union) if os.path.isdir(union) else None


def _overlay(found: _Found, folder: Path) -> Path:
    return folder / "layers" / f"cache-{found.cache.name}"


def _written_by(found: _Found, folder: Path) -> Path:
    """Return the folder that has what a stopped workspace wrote to a cache, and no more."""
    if union := _union(found, folder):
        cache_union.remove_unwritten(union, (union.parent / _FILLED_MARK).stat().st_ctime_ns)
        return union
    upper = _overlay(found, folder) / "upper"
    if upper.exists():
        return upper
    return folder / "tmp" / _TEMP_HOME / found.cache.usual_place


def _clear_way(folder: Path, path: str) -> None:
    """Remove `path` from a layer's `folder`, with any link or file that stands for a folder on the way to it."""
    *parents, name = path.split("/")
    for parent in parents:
        folder /= parent
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            return
    remove(folder / name)
