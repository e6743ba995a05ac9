"""The list of gates that stands before every merge. Each looks at one attempt's work alone."""

import os
from collections.abc import Awaitable, Callable

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Attempt
from ramet.supervisor.log.states import State
from ramet.supervisor.merge.verdict import Refusal
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import listing

Gate = Callable[[Services, Attempt], Awaitable[Refusal | None]]

_PATHS_PER_CALL = 200


async def no_new_markers(services: Services, attempt: Attempt) -> Refusal | None:
    if marked := await run_sync(files_with_new_markers, services.site.repo, attempt.start, attempt.tip):
        return Refusal(State.CONFLICT, f"it leaves conflict markers in {listing(marked)}")
    return None


GATES: tuple[Gate, ...] = (no_new_markers,)


def files_with_new_markers(repo: Repository, old: str, new: str) -> list[str]:
    """Markers that were there before, as in test fixtures, are no obstacle, even if their file has moved."""
    changed = repo.changed_files(old, new)
    after = _markers(repo, new, changed)
    before = {line for _, line in _markers(repo, old, changed)} if after else set()
    return sorted({path for path, line in after if line not in before})


def _markers(repo: Repository, commit: str, paths: list[str]) -> list[tuple[str, bytes]]:
    # A line of equals signs alone is too common, as an underline, to count.
    grep = (
        "--literal-pathspecs",
        "grep",
        "-z",
        "-I",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "-E",
        "^(<{7}|>{7})( |\r?$)",
    )
    found = []
    for first in range(0, len(paths), _PATHS_PER_CALL):
        answer = repo.git(*grep, commit, "--", *paths[first : first + _PATHS_PER_CALL], check=False)
        for row in answer.out.split(b"\n"):
            path, separator, line = row.partition(b"\0")
            if separator:
                found.append((os.fsdecode(path).removeprefix(f"{commit}:"), line.rstrip()))
    return found
