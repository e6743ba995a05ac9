"""Files that act outside any sandbox once merged: Ramet's settings, CI workflows, git hooks and other tools' files."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache
from pathlib import Path

from ramet.supervisor.extensions.roles.library import linked_role_paths
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.imported_files import imported_files
from ramet.supervisor.merge.steering_files import run_unasked, steering

_RAMET_FILES = (".ramet", ".worktreeinclude")
_CI_FILES = (
    ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".ci",
    ".forgejo/workflows", ".gitea/workflows", ".woodpecker*", ".drone.yml", ".travis.yml", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml",
)  # fmt: skip
_GIT_HOOK_FILES = (".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.y*ml", ".lefthook*")
_NOTHING = "(?!)"  # an expression that never matches


def protected_paths(repo: Repository, session: Session, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that are protected."""
    patterns = [*_RAMET_FILES, *_CI_FILES, *session.settings.protected, *_local_hook_patterns(repo, session)]
    patterns += map(glob.escape, linked_role_paths(repo.root))
    changed = list(paths)
    protected = {*matching_paths(patterns, changed), *steering(repo.root, changed)}
    if changed:
        imported = {path.lower() for path in imported_files(repo)}
        protected.update(path for path in changed if path.lower() in imported)
    return [path for path in changed if path in protected]


def hooks_in_result(repo: Repository, session: Session) -> list[str]:
    """Return the flagged files of merged work that would run on this machine, unasked, once they are applied."""
    flagged = {path for attempt in session.attempts.values() if attempt.landed for path in attempt.flagged}
    return sorted({*matching_paths(_local_hook_patterns(repo, session), flagged), *run_unasked(repo.root, flagged)})


def matching_paths(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that match a pattern, lie in a folder that does, or take the place of a folder above one.

    Case is ignored, as some file systems do. A `*` matches slashes too.
    """
    matching, above = _compiled(frozenset(patterns))
    # A link in the place of a protected file's folder would supply that file.
    return [path for path in paths if matching.match(path.lower()) or path.lower() in above]


# The work of every task is held against the same patterns.
@lru_cache(16)
def _compiled(patterns: frozenset[str]) -> tuple[re.Pattern[str], frozenset[str]]:
    """Return one expression for the patterns and for all that lies in them, and the folders above the patterns."""
    normalized = {os.path.normpath(pattern).strip("/").lower() for pattern in patterns}
    # `**/` also stands for no folder at all.
    normalized |= {pattern.replace("**/", "") for pattern in normalized}
    expressions = [translate(whole) for pattern in normalized for whole in (pattern, f"{pattern}/*")]
    above = {pattern[:end] for pattern in normalized for end, sign in enumerate(pattern) if sign == "/"}
    return re.compile("|".join(expressions) or _NOTHING), frozenset(above)


def _local_hook_patterns(repo: Repository, session: Session) -> list[str]:
    """Return patterns for the files that run on this machine: git's hooks, and the scripts that the settings name."""
    paths = [*session.start.scripts, *_git_hook_paths(repo)]
    return [*_GIT_HOOK_FILES, *map(glob.escape, paths)]


def _git_hook_paths(repo: Repository) -> list[str]:
    """Return those of the user's git hooks that lie among the repository's files, or are links to there."""
    configured = repo.config.get("core.hookspath", repo.common / "hooks")
    folder = Path(os.path.realpath(repo.root / os.path.expanduser(configured)))
    targets = [str(folder)]
    with suppress(OSError), os.scandir(folder) as hooks:
        targets += [os.path.realpath(hook) if hook.is_symlink() else hook.path for hook in hooks]
    inside = os.path.join(repo.root, "")
    return [target.removeprefix(inside) for target in targets if target.startswith(inside)]
