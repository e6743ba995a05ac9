"""Finding what is left of a secret where a text was shortened, which neither its value nor its shape matches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

# The marks that Ramet leaves at a cut. The text goes on only after a note of what was omitted.
_CUT = re.compile(r"\n\[(?:\.\.\. \d+ \w+ omitted[^\n]{0,500}\.\.\.\]\n|[\d,]+ more characters are left out\])|\.{3,}")
_SHORTEST_PIECE = 4
# These bound the work, whatever a child has printed.
_LONGEST_SECRET = 5000
_MAX_PLACES = 100


class CutSecrets:
    """Knows where each few characters stand in the secrets, so that a cut costs one look-up."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._places: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for secret in sorted(secrets):
            if len(secret) > _LONGEST_SECRET:
                continue
            for offset in range(len(secret) - _SHORTEST_PIECE + 1):
                places = self._places[secret[offset : offset + _SHORTEST_PIECE]]
                if len(places) < _MAX_PLACES:
                    places.append((secret, offset))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the place of each start of a secret that leads up to a cut, and of each end that follows one."""
        if not self._places:
            return
        for cut in _CUT.finditer(text):
            before = text[max(cut.start() - _SHORTEST_PIECE, 0) : cut.start()]
            for secret, offset in self._places.get(before, ()):
                piece = secret[: offset + _SHORTEST_PIECE]
                if text.endswith(piece, 0, cut.start()):
                    yield cut.start() - len(piece), cut.start()
            after = text[cut.end() : cut.end() + _SHORTEST_PIECE]
            for secret, offset in self._places.get(after, ()):
                piece = secret[offset:]
                if text.startswith(piece, cut.end()):
                    yield cut.end(), cut.end() + len(piece)
