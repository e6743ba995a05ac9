"""Recognising, at export, the secrets that were in a supervisor's environment, without having stored them."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ramet.supervisor.log.keys import SHORTEST_SECRET
from ramet.supervisor.log.patterns import SECRET_NAME
from ramet.supervisor.log.store import SessionFolder

_FILE = "fingerprints"
_WORD_START = re.compile(r"(?<![A-Za-z0-9])\S")


def secrets_in_environment(shortest: int) -> set[str]:
    """Return the values of at least this length whose variables are named like secrets."""
    secret_name = re.compile(f"{SECRET_NAME}|_key$", re.IGNORECASE)
    values = [value.strip() for name, value in os.environ.items() if secret_name.search(name)]
    # A path is where a secret is kept, and is not a secret itself.
    return {value for value in values if len(value) >= shortest and not os.path.exists(value)}


def remember_secrets(folder: SessionFolder) -> None:
    """Store the length and a hash of each secret in the environment, except short ones, which could be guessed."""
    lines = {f"{len(secret)} {_digest(folder, secret)}\n" for secret in secrets_in_environment(SHORTEST_SECRET)}
    with folder.private_file(_FILE) as file:
        file.writelines(lines - set(_lines(folder)))


class Remembered:
    """The secrets of which a session has stored the hashes. The search is slow, so it leaves out the `known`."""

    def __init__(self, folder: SessionFolder, known: Iterable[str] = ()) -> None:
        self._folder = folder
        known_digests = {_digest(folder, secret) for secret in known}
        self._digests: dict[int, set[str]] = defaultdict(set)  # by the length of the secret
        for line in _lines(folder):
            found = re.fullmatch(r"(?P<length>\d+) (?P<digest>\w+)\n", line)
            if found and found["digest"] not in known_digests:
                self._digests[int(found["length"])].add(found["digest"])

    def find(self, text: str) -> Iterator[str]:
        """Yield those that occur in `text` at the start of a word."""
        for length, digests in self._digests.items():
            for start in _WORD_START.finditer(text, 0, max(len(text) - length + 1, 0)):
                candidate = text[start.start() : start.start() + length]
                if _digest(self._folder, candidate) in digests:
                    yield candidate


def _lines(folder: SessionFolder) -> list[str]:
    path = folder.path / _FILE
    return path.read_text(errors="replace").splitlines(keepends=True) if path.exists() else []


def _digest(folder: SessionFolder, secret: str) -> str:
    return hashlib.blake2s(secret.encode(errors="replace"), key=folder.id.encode()[:32]).hexdigest()
