"""Taking secrets out of an export."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ramet.supervisor.git.repository import OBJECT_ID
from ramet.supervisor.log.fingerprints import secrets_in_environment
from ramet.supervisor.log.patterns import secret_spans

MASK = "[redacted]"
SHORTEST = 8  # anything shorter is removed only where its name or shape gives it away
_PLAIN_WORDS = re.compile(r"[A-Za-z_. -]+")


def redact(document: Any, known: Iterable[str], find_known: Callable[[str], Iterable[str]]) -> Any:
    """A value that is recognised as a secret in one place is removed from all the others too."""
    texts = set(_texts(document))
    # A field that is nothing but an object id is one of the session's own commits.
    commits = set(filter(OBJECT_ID.fullmatch, texts))
    spans = {text: [span for span in secret_spans(text) if text[slice(*span)] not in commits] for text in texts}

    secrets = {*known, *(secret for text in texts for secret in find_known(text))}
    recognised = (text[slice(*span)] for text in texts for span in spans[text])
    # A plain word that served as a password would take ordinary text with it.
    secrets.update(secret for secret in recognised if not _PLAIN_WORDS.fullmatch(secret))
    by_start: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for secret in secrets:
        by_start[secret[:SHORTEST]][len(secret)].add(secret)
    return _rewrite(document, {text: _mask(text, [*spans[text], *_occurrences(text, by_start)]) for text in texts})


def without_secrets(text: str) -> str:
    """For what is published."""
    return str(redact(text, secrets_in_environment(SHORTEST), lambda _: ()))


def _occurrences(text: str, by_start: Mapping[str, Mapping[int, set[str]]]) -> Iterator[tuple[int, int]]:
    """One pass over the text, however many secrets there are."""
    for start in range(len(text) - SHORTEST + 1 if by_start else 0):
        if candidates := by_start.get(text[start : start + SHORTEST]):
            yield from (
                (start, start + size) for size, same in candidates.items() if text[start : start + size] in same
            )


def _mask(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _rewrite(value: Any, masked: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {masked[key]: _rewrite(item, masked) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rewrite(item, masked) for item in value]
    return masked[value] if isinstance(value, str) else value
