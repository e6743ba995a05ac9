"""Files whose content runs outside any sandbox once it is merged: Ramet's settings, CI workflows and git hooks."""

import glob
import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session

_FOR_CI = (
    ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".ci",
    ".forgejo/workflows", ".gitea/workflows", ".woodpecker*", ".drone.yml", ".travis.yml", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml",
)  # fmt: skip
_FOR_GIT = (".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.y*ml", ".lefthook*")


def protected(repo: Repository, session: Session, paths: Iterable[str]) -> list[str]:
    others = (".ramet", ".worktreeinclude", *_FOR_CI, *session.settings.protected)
    return _matching([*others, *_run_here(repo, session)], paths)


def armed_by_applying(repo: Repository, session: Session) -> list[str]:
    """Flagged files that would run on this machine, unasked, once they are in the checkout."""
    flagged = {path for attempt in session.attempts.values() if attempt.landed for path in attempt.flagged}
    return _matching(_run_here(repo, session), sorted(flagged))


def _run_here(repo: Repository, session: Session) -> list[str]:
    return [*_FOR_GIT, *map(glob.escape, [*session.start.scripts, *_hook_files(repo)])]


def _matching(names: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Case is ignored, as some file systems do. A link in the place of a protected file's folder counts too."""
    patterns = {os.path.normpath(name).strip("/").lower() for name in names}
    patterns |= {pattern.replace("**/", "") for pattern in patterns}
    return [path for path in paths if any(_concerns(pattern, path.lower()) for pattern in patterns)]


def _concerns(pattern: str, path: str) -> bool:
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") or pattern.startswith(f"{path}/")


def _hook_files(repo: Repository) -> list[str]:
    """Those of the user's git hooks that lie among the repository's files, or are links to there."""
    folder = repo.root / os.path.expanduser(repo.config.get("core.hookspath", repo.common / "hooks"))
    places = (Path(os.path.realpath(place)) for place in (folder, *folder.glob("*")))
    return [str(place.relative_to(repo.root)) for place in places if repo.root in place.parents]
