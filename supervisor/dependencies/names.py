"""The names of the files that declare dependencies, and of the folders in which they mean nothing."""

import posixpath
import re

MANIFESTS = frozenset({"package.json", "pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "go.mod", "go.work"})
LOCK_FILES = frozenset(
    {
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "uv.lock",
        "poetry.lock",
        "Cargo.lock",
        "go.sum",
        "go.work.sum",
    }
)
_SETTINGS = frozenset(
    {
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        "pnpm-workspace.yaml",
        ".pnpmfile.cjs",
        ".pnpmfile.mjs",
        "uv.toml",
        "poetry.toml",
        ".python-version",
    }
)
# Ramet has no commands for the tools that read these.
_OF_OTHER_TOOLS = frozenset(
    {
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
        "gradle.properties",
        "gradle-wrapper.properties",
        "libs.versions.toml",
        "Gemfile",
        "gems.rb",
        "gems.locked",
        "composer.json",
        "bunfig.toml",
        "Pipfile",
        "environment.yml",
        "environment.yaml",
        "conda-lock.yml",
        "pixi.toml",
        "pylock.toml",
        "deno.json",
        "deno.jsonc",
        "mix.exs",
        "rebar.config",
        "gleam.toml",
        "pubspec.yaml",
        "Podfile",
        "Cartfile",
        "Package.swift",
        "packages.config",
        "packages.lock.json",
        "Directory.Packages.props",
        "paket.dependencies",
        "build.sbt",
        "deps.edn",
        "project.clj",
        "stack.yaml",
        "package.yaml",
        "cabal.project",
        "cabal.project.freeze",
        "conanfile.txt",
        "conanfile.py",
        "vcpkg.json",
        "build.zig.zon",
        "Project.toml",
        "Manifest.toml",
        "DESCRIPTION",
        "cpanfile",
        "cpanfile.snapshot",
        "shard.yml",
        "elm.json",
        ".terraform.lock.hcl",
    }
)
_ENDINGS_OF_OTHER_TOOLS = (
    ".lock",
    ".lockb",
    ".lockfile",
    ".resolved",
    ".gemspec",
    ".csproj",
    ".fsproj",
    ".cabal",
    ".opam",
    ".rockspec",
    ".nimble",
)
_OF_VERSION_MANAGERS = frozenset(
    {
        ".nvmrc",
        ".node-version",
        ".python-version",
        ".ruby-version",
        ".java-version",
        ".go-version",
        ".sdkmanrc",
        ".tool-versions",
        "mise.toml",
        ".mise.toml",
    }
)
_NAMES = MANIFESTS | LOCK_FILES | _SETTINGS
_REQUIREMENTS = re.compile(r"(\w+[-_.])?requirements([-_.][\w.-]+)?\.txt")
_SAMPLE_FOLDER = re.compile(
    r"[._]*(fixtures?|test[-_]?fixtures|test[-_]?data|examples?|samples?|demos?|templates?|vendor(ed)?"
    r"|third[-_]?party|node_modules|site-packages|mocks|snapshots|tests?|docs?)_*",
    re.IGNORECASE,
)


def is_declaration(path: str) -> bool:
    """Return whether a file's name alone says that it declares dependencies."""
    name = path.rpartition("/")[2]
    return name in _NAMES or is_of_other_tool(name) or requirements_owner(path) is not None


def is_of_other_tool(name: str) -> bool:
    """Return whether a file's name is that of a manifest or a lock file of a tool that Ramet has no commands for."""
    return name not in _NAMES and (name in _OF_OTHER_TOOLS or name.endswith(_ENDINGS_OF_OTHER_TOOLS))


def lists_dependencies(path: str) -> bool:
    """Return whether a file is there mainly to list the dependencies of a tool that Ramet knows."""
    name = path.rpartition("/")[2]
    return name == "package.json" or name in LOCK_FILES or requirements_owner(path) is not None


def chooses_tool_versions(path: str) -> bool:
    """Return whether a file tells a version manager which Node, Python or the like a project runs on."""
    folder, name = posixpath.split(path)
    return name in _OF_VERSION_MANAGERS and not is_sample(folder)


def requirements_owner(path: str) -> str | None:
    """Return the folder of the project whose requirements file this is, or None if it is no such file."""
    if not path.endswith(".txt"):
        return None
    folder, name = posixpath.split(path)
    if posixpath.basename(folder) == "requirements":
        return posixpath.dirname(folder)
    return folder if _REQUIREMENTS.fullmatch(name) else None


def is_sample(folder: str) -> bool:
    """Return whether a folder holds test data, examples, documentation or other people's code."""
    return any(_SAMPLE_FOLDER.fullmatch(name) for name in folder.split("/"))
