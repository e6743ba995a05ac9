"""The package and compiler caches that Ramet knows: where each tool keeps its own, and how it is laid out.

All paths in a `Cache` are relative to the cache's folder.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

EVERYTHING = ("*",)
_IS_MAC = sys.platform == "darwin"


@dataclass(frozen=True, kw_only=True)
class Cache:
    """One folder in which tools keep what they have downloaded or compiled."""

    name: str
    variable: str  # it tells the tools where the folder is
    usual_place: str  # in the home folder
    # Patterns of the only folders that enter a layer. They hold downloads, or what is keyed by its sources' content.
    # A build that a tool finds again by the project's path or version would stand in for another commit's.
    kept: tuple[str, ...] = EVERYTHING
    environments: tuple[str, ...] = ()  # these are what an install is run for, so they enter its layer and no other
    # Builds read their dependencies from a store, so a read-only one is worth more than an empty one.
    is_store: bool = False

    # The rest matters only where there is no overlay, and a workspace gets a folder of links and copies.
    parts: tuple[str, ...] = ()  # patterns of what it gets from the user's cache and from its layers
    install_parts: tuple[str, ...] = ()  # patterns of what only an install gets from the user's cache
    layer_parts: tuple[str, ...] = ()  # patterns of what it gets only from its layers
    beside: tuple[str, ...] = ()  # patterns of the user's settings and programs at the top of the folder
    immutable: str = ""  # a regular expression for the paths that no tool writes into, so that a link will do
    skipped: str = ""  # a regular expression for the paths to leave out
    manifests: tuple[str, ...] = ()  # a project uses the store if it has a file of such a name
    always_written: bool = False  # even an offline build writes to it

    def users_folder(self) -> Path | None:
        """Return the real path of the user's own cache, if there is one."""
        place = Path(os.environ.get(self.variable) or self._default_folder())
        if place.is_absolute() and os.path.isdir(place):
            return place.resolve()
        return None

    def _default_folder(self) -> Path:
        if self is GO_MODULES:
            return go_path() / "pkg" / "mod"
        if self is PNPM and _IS_MAC:
            return Path.home() / "Library" / "pnpm"
        return Path.home() / self.usual_place


GENERAL = Cache(
    name="general",
    variable="XDG_CACHE_HOME",
    usual_place=".cache",
    kept=(
        "go-build",
        "ccache",
        "sccache",
        "pip/http*",
        "pypoetry/artifacts",
        "pypoetry/cache",
        # An archive may be a build of the project, but only the folders `path` and `editable` would lead uv to it.
        "uv/archive-v*",
        "uv/files-v*",
        "uv/git-v*",
        "uv/simple-v*",
        *(f"uv/{kind}-v*/{origin}" for kind in ("wheels", "sdists") for origin in ("pypi", "index", "url", "git")),
        "yarn/v*",
        "pnpm/metadata*",
        "node/corepack",
        "node-gyp",
        "ms-playwright",
        "Cypress",
        "puppeteer",
        "electron",
        "prisma",
        "deno/npm",
        "deno/remote",
        "composer/files",
        "composer/repo",
        "coursier/v1",
    ),
    environments=("pypoetry/virtualenvs",),
    # These hold installed programs, which an offline workspace could not get again.
    parts=("node/corepack", "node-gyp", "ms-playwright", "Cypress", "pypoetry/virtualenvs"),
    install_parts=("pip/http*", "yarn/v*"),
    layer_parts=EVERYTHING,
    skipped="uv",  # it would put the links themselves into a virtualenv
    immutable=(
        r"go-build/../.*-d|ccache/././.{20,}|pip/http[^/]*(/.){5}/.*"
        r"|yarn/v\d+/npm-.*|node/corepack/(v\d+/)?+[^/]+/.*"
        r"|(node-gyp|ms-playwright|Cypress|pypoetry/virtualenvs)/[^.].*"
    ),
)
GO_MODULES = Cache(
    name="go",
    variable="GOMODCACHE",
    usual_place="go/pkg/mod",
    is_store=True,
    parts=EVERYTHING,
    immutable=r"(?!cache/).*@.*|cache/download/.*/@v/.*\.(zip|ziphash|mod|info)",
    skipped=r"cache/vcs|cache/download/.*\.lock",
    manifests=("go.mod",),
)
MAVEN = Cache(
    name="maven",
    variable="MAVEN_USER_HOME",  # only the wrapper reads it, so Maven itself is told in MAVEN_OPTS
    usual_place=".m2",
    kept=("repository", "wrapper"),
    is_store=True,
    parts=("repository", "wrapper"),
    beside=("*.xml",),
    # `mvn install` writes over the files of a snapshot.
    immutable=r"repository/(?!.*-SNAPSHOT/|.*/maven-metadata).*\.(jar|pom|sha1|zip|war|gz|exe)|wrapper/dists/.*/.*/.*",
    manifests=("pom.xml",),
    always_written=True,
)
PNPM = Cache(
    name="pnpm",
    variable="PNPM_HOME",
    usual_place=".local/share/pnpm",
    kept=("store",),
    is_store=True,
    # The store has no `parts`, since pnpm would put the links themselves into node_modules.
    beside=EVERYTHING,
    manifests=("pnpm-lock.yaml",),
)
NUGET = Cache(
    name="nuget",
    variable="NUGET_PACKAGES",
    usual_place=".nuget/packages",
    is_store=True,
    parts=EVERYTHING,
    immutable=r".*/.*",
    manifests=("*.csproj", "*.fsproj"),
)
CACHES = (
    GENERAL,
    GO_MODULES,
    MAVEN,
    PNPM,
    Cache(
        name="npm",
        variable="npm_config_cache",
        usual_place=".npm",
        kept=("_cacache",),
        # A layer's index may name content that only the user's cache has, which is too large to link for each check.
        install_parts=("_cacache/content-v2", "_cacache/index-v5"),
        immutable=r"_cacache/content-v2/.*/../../.*",
    ),
    Cache(
        name="cargo",
        variable="CARGO_HOME",
        usual_place=".cargo",
        kept=("registry", "git"),
        is_store=True,
        parts=("registry", "git"),
        beside=("bin", "config", "config.toml", "env"),
        immutable=r"registry/(src|cache)/.*/.*|git/checkouts/.*/.*|(git/db|registry/index)/.*/objects/(pack|..)/.*",
        manifests=("Cargo.toml",),
    ),
    Cache(
        name="gradle",
        variable="GRADLE_USER_HOME",
        usual_place=".gradle",
        kept=("caches/modules-2", "caches/build-cache-*", "caches/*/generated-gradle-jars", "jdks", "wrapper"),
        is_store=True,
        parts=("caches/modules-2", "jdks", "wrapper"),
        beside=("init.d", "init.gradle", "init.gradle.kts"),
        immutable=r"caches/modules-2/files-[^/]*(/[^/]*){4}|wrapper/dists/.*/.*/.*|jdks/.*",
        skipped=r".*\.(lock|lck)",
        manifests=("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
        always_written=True,
    ),
    Cache(
        name="yarn",
        variable="YARN_GLOBAL_FOLDER",
        usual_place=".yarn/berry",
        kept=("cache", "metadata"),
        is_store=True,
        parts=("cache",),
        immutable=r"cache/.*\.zip",
        manifests=("yarn.lock",),
    ),
    Cache(
        name="bun",
        variable="BUN_INSTALL_CACHE_DIR",
        usual_place=".bun/install/cache",
        is_store=True,
        manifests=("bun.lock", "bun.lockb"),
    ),
    NUGET,
)


def go_path() -> Path:
    """Return the first folder of the user's GOPATH, which is the one that Go writes to."""
    return Path(os.environ.get("GOPATH", "").partition(os.pathsep)[0] or Path.home() / "go")


def variables_within(general: Path) -> dict[str, str]:
    """Return the variables for the tools that would not find the `general` cache by XDG_CACHE_HOME."""
    folders = {"GOCACHE": "go-build"}
    if _IS_MAC:
        # They would write to ~/Library/Caches, which is read-only.
        folders |= {"PIP_CACHE_DIR": "pip", "POETRY_CACHE_DIR": "pypoetry"}
    if _IS_MAC or os.path.isdir(Path.home() / ".ccache"):
        folders["CCACHE_DIR"] = "ccache"
    return {variable: str(general / folder) for variable, folder in folders.items()}
