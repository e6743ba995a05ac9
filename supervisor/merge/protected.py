"""Files whose content runs outside any sandbox once it is merged: Ramet's settings, CI workflows and git hooks."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.schema import Settings

_ALWAYS = (
    ".ramet", ".worktreeinclude",
    ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".ci",
    ".forgejo/workflows", ".gitea/workflows", ".woodpecker*", ".drone.yml", ".travis.yml", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml",
    ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.y*ml", ".lefthook*",
)  # fmt: skip


def protected(repo: Repository, settings: Settings, paths: Iterable[str]) -> list[str]:
    """Case is ignored, as some file systems do. A link in the place of a protected file's folder counts too."""
    named = trust.scripts(repo.root, {"hooks": settings.hooks, "mcp_servers": settings.mcp_servers})
    patterns = [name.strip("/").lower() for name in (*_ALWAYS, *settings.protected, *named, *_hook_files(repo))]
    return [path for path in paths if any(_concerns(pattern, path.lower()) for pattern in patterns)]


def _concerns(pattern: str, path: str) -> bool:
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") or pattern.startswith(f"{path}/")


def _hook_files(repo: Repository) -> list[str]:
    """Those of the user's git hooks that lie among the repository's files, or are links to there."""
    folder = repo.root / os.path.expanduser(repo.config.get("core.hookspath", repo.common / "hooks"))
    places = (Path(os.path.realpath(place)) for place in (folder, *folder.glob("*")))
    return [str(place.relative_to(repo.root)) for place in places if repo.root in place.parents]
