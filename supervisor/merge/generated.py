"""Files that a command makes, such as lock files. They are made again, never merged as text."""

from collections.abc import Callable, Iterable, Sequence

from ramet.supervisor import globs
from ramet.supervisor.git.repository import Merged, Repository
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.settings.schema import Generated


def covered(rules: Iterable[Generated], paths: Iterable[str]) -> list[str]:
    """A pattern without a slash matches a name at any depth."""
    patterns = [pattern for rule in rules for pattern in rule.paths]
    return [
        path
        for path in paths
        if any(
            globs.matches(pattern.lstrip("/"), path if "/" in pattern else path.rpartition("/")[2])
            for pattern in patterns
        )
    ]


def stale(repo: Repository, rules: Sequence[Generated], attempt: Attempt, top: str) -> list[Generated]:
    """The rules whose files both the attempt and the line have changed since they parted."""
    if not rules:
        return []
    chain = [attempt] if attempt.task.spec.command else attempt.chain
    ours = {path for earlier in chain for path in repo.changed_files(earlier.base, earlier.tip)}
    theirs = repo.changed_files(chain[0].base, top)
    return [rule for rule in rules if covered([rule], ours) and covered([rule], theirs)]


def settle(repo: Repository, rules: Sequence[Generated], top: str) -> Callable[[Merged], Merged]:
    """A step that ends the conflicts in generated files, by taking the line's version until they are made again."""

    def settled(merged: Merged) -> Merged:
        paths = covered(rules, merged.conflicts)
        if not paths:
            return merged
        others = tuple(path for path in merged.conflicts if path not in paths)
        return Merged(repo.with_files(merged.tree, top, paths), others, not others, merged.explanation)

    return settled
