"""Files that a command makes, such as lock files. They are made again, never merged as text."""

from collections.abc import Callable, Iterable, Sequence

from ramet.supervisor import globs
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.settings.schema import Generated


def matching_paths(rules: Iterable[Generated], paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that one of the rules generates."""
    patterns = [pattern for rule in rules for pattern in rule.paths]
    return [path for path in paths if any(matches(pattern, path) for pattern in patterns)]


def matches(pattern: str, path: str) -> bool:
    """Return whether a pattern of the settings `generated` or `combine` matches `path`."""
    if "/" in pattern:
        return globs.matches(pattern.lstrip("/"), path)
    # A pattern without a slash matches a name at any depth.
    name = path.rpartition("/")[2]
    return globs.matches(pattern, name)


def stale_rules(repo: Repository, rules: Sequence[Generated], attempt: Attempt, top: str) -> list[Generated]:
    """Return the rules whose files both the attempt and the line have changed since they parted."""
    if not rules:
        return []
    # A command runs afresh in each attempt, while an agent carries its earlier work on.
    chain = [attempt] if attempt.task.spec.command else attempt.chain
    changed_by_task = {path for earlier in chain for path in repo.changed_files(earlier.base, earlier.tip)}
    changed_on_line = repo.changed_files(chain[0].base, top)
    return [
        rule for rule in rules if matching_paths([rule], changed_by_task) and matching_paths([rule], changed_on_line)
    ]


def conflict_resolver(repo: Repository, rules: Sequence[Generated], top: str) -> Callable[[Merged], Merged]:
    """Return a function that resolves a merge's conflicts in generated files.

    It takes the version in `top`, which stands in until the files are made again.
    """

    def resolve(merged: Merged) -> Merged:
        paths = matching_paths(rules, merged.conflicts)
        if not paths:
            return merged
        return merged.resolved(paths, repo.with_files(merged.tree, top, paths))

    return resolve
