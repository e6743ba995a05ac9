"""`ramet replay`: build every model request again from the log, and compare it with the one that was sent."""

import hashlib
from dataclasses import dataclass
from typing import Any

from ramet.supervisor.log.records import fields
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ModelCalled
from ramet.supervisor.log.transcript_file import inherited
from ramet.supervisor.models.wire import build_request


@dataclass(frozen=True)
class Difference:
    task: str
    attempt: int
    file: str
    record: int
    sent_sha256: str
    rebuilt_sha256: str
    since_last_match: list[dict[str, Any]]  # the request before was identical, so the cause is among these records


@dataclass(frozen=True)
class Replayed:
    session: str
    identical: int
    difference: Difference | None


def replay(folder: SessionFolder) -> Replayed:
    session = folder.read()
    identical = 0
    for attempt in session.attempts.values():
        conversation, reader = inherited(folder, attempt), folder.transcript_reader(attempt)
        recent: list[dict[str, Any]] = []
        for entry in reader.new_entries():
            conversation.apply(entry.event)
            if not isinstance(entry.event, ModelCalled):
                recent.append(fields(entry))
                continue
            rebuilt = hashlib.sha256(build_request(conversation)).hexdigest()
            if rebuilt != entry.event.sha256:
                where = (attempt.task.id, attempt.number, str(reader.path), entry.seq)
                return Replayed(session.id, identical, Difference(*where, entry.event.sha256, rebuilt, recent))
            identical, recent = identical + 1, []
    return Replayed(session.id, identical, None)
