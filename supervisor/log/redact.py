"""Taking secrets out of an export."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ramet.supervisor.git.repository import OBJECT_ID
from ramet.supervisor.log.cut_secrets import CutSecrets
from ramet.supervisor.log.fingerprints import secrets_in_environment
from ramet.supervisor.log.patterns import secret_spans

MASK = "[redacted]"
SHORTEST = 8  # anything shorter is removed only where its name or shape gives it away
_PLAIN_WORDS = re.compile(r"[A-Za-z_. -]+")
_LINE_OF_A_KEY = re.compile(r"^[A-Za-z0-9+/]{40,}=*(?=\r?$)", re.MULTILINE)

_Span = tuple[int, int]
_Index = dict[str, dict[int, set[str]]]  # secrets by their first characters, and then by their length


def redact(
    document: Any, known: Iterable[str], find_known: Callable[[str], Iterable[str]], *, keep_lines: bool = False
) -> Any:
    """Return a JSON document with its secrets masked.

    Secrets are the `known` values, those that `find_known` finds in a text, and whatever has the name or the shape of
    one. A value that is recognised in one place is removed from all the others too, and so is what a cut has left
    of it. With `keep_lines`, each text keeps its number of lines.
    """
    texts = set(_texts(document))
    # A field that is nothing but an object id is one of the session's own commits.
    commits = {text for text in texts if OBJECT_ID.fullmatch(text)}
    secrets = set(known)
    plain_secrets = set()
    spans: dict[str, list[_Span]] = {}
    for text in texts:
        secrets.update(find_known(text))
        spans[text] = [(start, end) for start, end in secret_spans(text) if text[start:end] not in commits]
        for start, end in spans[text]:
            # A plain word that served as a password would take ordinary text with it.
            if _PLAIN_WORDS.fullmatch(text[start:end]):
                plain_secrets.add(text[start:end])
            else:
                secrets.add(text[start:end])
    # A hunk of a diff, or the end of an output, may hold only some lines of a key.
    secrets |= {line for secret in secrets for line in _LINE_OF_A_KEY.findall(secret)}

    index = _index(secrets)
    cut_secrets = CutSecrets(secret for secret in secrets | plain_secrets if len(secret) >= SHORTEST)
    masked = {}
    for text in texts:
        found = [*spans[text], *_occurrences(text, index), *cut_secrets.spans(text)]
        masked[text] = _mask(text, found, keep_lines)
    return _rewrite(document, masked)


def without_secrets(text: str) -> str:
    """Return a text that is about to be published, with its secrets masked."""
    return str(redact(text, secrets_in_environment(SHORTEST), lambda _: ()))


def _index(secrets: Iterable[str]) -> _Index:
    index: _Index = defaultdict(lambda: defaultdict(set))
    for secret in secrets:
        index[secret[:SHORTEST]][len(secret)].add(secret)
    return index


def _occurrences(text: str, index: _Index) -> Iterator[_Span]:
    """Yield the place of each secret in one pass over the text, however many secrets there are."""
    if not index:
        return
    for start in range(len(text) - SHORTEST + 1):
        if by_length := index.get(text[start : start + SHORTEST]):
            for length, secrets in by_length.items():
                if text[start : start + length] in secrets:
                    yield start, start + length


def _mask(text: str, spans: list[_Span], keep_lines: bool) -> str:
    """Return `text` with one mask for each group of spans that overlap."""
    pieces = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        if keep_lines:
            pieces.append("\n" * text.count("\n", max(start, position), end))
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
