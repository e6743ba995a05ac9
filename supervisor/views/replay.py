"""`ramet replay`: build every model request again from the log, and compare it with the one that was sent."""

import hashlib
from dataclasses import dataclass
from typing import Any

from ramet.supervisor.log.records import fields
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ModelCalled
from ramet.supervisor.log.transcript_file import fold_steps, inherited
from ramet.supervisor.models.wire import build_request


@dataclass(frozen=True)
class Difference:
    """A model request that could not be built again as it was sent."""

    task: str
    attempt: int
    file: str
    record: int
    sent_sha256: str
    rebuilt_sha256: str
    since_last_match: list[dict[str, Any]]  # the request before was identical, so the cause is among these records


@dataclass(frozen=True)
class Replayed:
    """The outcome of a replay: how many requests were identical, and the first that was not."""

    session: str
    identical: int
    difference: Difference | None


def replay(folder: SessionFolder) -> Replayed:
    """Compare the session's model requests, and stop at the first that differs."""
    session = folder.read()
    identical = 0
    for attempt in session.attempts.values():
        conversation = inherited(folder, attempt)
        reader = folder.transcript_reader(attempt)
        recent: list[dict[str, Any]] = []
        for entry in fold_steps(reader, conversation):
            if not isinstance(entry.event, ModelCalled):
                recent.append(fields(entry))
                continue
            rebuilt = hashlib.sha256(build_request(conversation)).hexdigest()
            if rebuilt != entry.event.sha256:
                difference = Difference(
                    task=attempt.task.id,
                    attempt=attempt.number,
                    file=str(reader.path),
                    record=entry.seq,
                    sent_sha256=entry.event.sha256,
                    rebuilt_sha256=rebuilt,
                    since_last_match=recent,
                )
                return Replayed(session.id, identical, difference)
            identical += 1
            recent = []
    return Replayed(session.id, identical, None)
