"""The setting `combine`: the files in which two insertions at one place are no conflict."""

import re

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge, write_blob
from ramet.supervisor.git.merging import ContentConflict, Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.trees import with_replaced_blobs
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.insertions import keep_both
from ramet.supervisor.settings.schema import Settings

_USUAL_NAME = re.compile(
    r"""
    (change[-_]?logs? | changes | history | news | release[-_]?notes | releases | whats[-_]?new
        | authors | contributors | credits | maintainers | thanks)
    ( ([-_.].*)? \.(md|markdown|mdx|rst|txt|adoc|asciidoc|org|rdoc|textile)  # a document, as CHANGELOG.de.md
    | ([-_][^.]*)? (\.[0-9]+)*  # or a file with no extension, as NEWS-1.2
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def keep_both_insertions(repo: Repository, settings: Settings, merged: Merged, first: str, second: str) -> Merged:
    """Resolve what `combine` can in a merge of two commits. The lines that `first` has inserted come first."""
    files = [file for file in merged.without_drivers if is_combined(settings, file.path)]
    blobs = [blob for file in files for blob in (file.base, *file.blobs.values()) if blob]
    contents = read_blobs(repo.git, blobs, whole_unless_huge)
    results = {}
    for file in files:
        text = _combined_text(repo, file, contents, first, second)
        if text is None:
            continue
        # A script may well be called `changelog` or `release-notes`.
        if settings.combine is None and text.startswith(b"#!"):
            continue
        results[file.path] = write_blob(repo.git, text)
    if not results:
        return merged
    return merged.resolved(results, with_replaced_blobs(repo.git, merged.tree, results))


def is_combined(settings: Settings, path: str) -> bool:
    """Return whether the setting `combine` covers this file."""
    if generated.matching_paths(settings.generated, [path]):
        return False
    if settings.combine is None:
        return _USUAL_NAME.fullmatch(path.rpartition("/")[2]) is not None
    return any(generated.matches(pattern, path) for pattern in settings.combine)


def _combined_text(
    repo: Repository, file: ContentConflict, contents: dict[str, bytes | None], first: str, second: str
) -> bytes | None:
    base = contents[file.base] if file.base else b""
    one = contents[file.blobs[first]]
    other = contents[file.blobs[second]]
    if base is None or one is None or other is None:
        return None
    return keep_both(repo.git, base, one, other)
