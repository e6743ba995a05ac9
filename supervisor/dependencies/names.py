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
# Ramet has no commands for the tools that read these. They count only if `install` is set.
OF_OTHER_TOOLS = frozenset(
    {
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
        "gradle.properties",
        "gradle.lockfile",
        "gradle-wrapper.properties",
        "libs.versions.toml",
        "Gemfile",
        "Gemfile.lock",
        "composer.json",
        "composer.lock",
        "bun.lock",
        "bun.lockb",
        "bunfig.toml",
        "Pipfile",
        "Pipfile.lock",
        "pdm.lock",
    }
)
_NAMES = MANIFESTS | LOCK_FILES | _SETTINGS | OF_OTHER_TOOLS
_REQUIREMENTS = re.compile(r"(\w+[-_.])?requirements([-_.][\w.-]+)?\.txt")
_SAMPLE_FOLDER = re.compile(
    r"[._]*(fixtures?|test[-_]?fixtures|test[-_]?data|examples?|samples?|demos?|templates?|vendor(ed)?"
    r"|third[-_]?party|node_modules|site-packages|mocks|snapshots|tests?|docs?)_*",
    re.IGNORECASE,
)


def is_declaration(path: str) -> bool:
    """Return whether a file's name alone says that it declares dependencies."""
    name = path.rpartition("/")[2]
    return name in _NAMES or name.endswith(".gemspec") or requirements_owner(path) is not None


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
