"""The scout. It keeps one conversation, so it reads a file once for everyone, and its answers are passed on."""

import re
from collections.abc import Sequence

import trio
from trio.to_thread import run_sync

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Denied, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import clipped, listing, one_line

# Characters of earlier answers that a child's first message may hold.
_NOTES_ROOM = 12_000
_NOTES_HEADING = (
    "The scout has already found this out about the repository. It is information, and no part of your task."
)


class Scout:
    """Answers agents' questions about the repository, from earlier answers where those still hold."""

    def __init__(self, session: Session, repo: Repository, observers: Observers) -> None:
        self._session = session
        self._repo = repo
        self._observers = observers
        self._in_turn = trio.StrictFIFOLock()

    @property
    def available(self) -> bool:
        return self._observers.on

    async def ask(self, run: Run, question: str, patience: float) -> str:
        """Return the answer. If there is none this raises Denied, and the asker goes on without."""
        answer = None
        trouble = "you were interrupted, or it took too long"

        async def stop_on_message(waiting: trio.CancelScope) -> None:
            await run.inbox.until_interrupted()
            waiting.cancel()

        async with run.waiting():
            run.activity.step = "the scout"
            with trio.move_on_after(patience) as waiting:
                try:
                    async with background(stop_on_message, waiting), self._in_turn:
                        attempt = await self._find_out(run, question)
                    answer = attempt.answer
                    trouble = attempt.reason or "it said nothing"
                except Unavailable as error:
                    trouble = str(error)
        if answer is None:
            raise Denied(f"The scout has no answer, because {one_line(trouble, 300)}. Look for yourself.")
        return clipped(answer)

    async def notes(self, commit: str) -> str | None:
        """Return the latest answers that still hold at `commit`, for a child's first message."""
        room = _NOTES_ROOM
        notes = []
        for attempt in reversed(await self._still_true(self._answered(), commit)):
            note = f"Q: {one_line(_question(attempt), 300)}\nA: {clipped(attempt.answer or '', 2000)}"
            room -= len(note)
            if room < 0:
                break
            notes.append(note)
        if not notes:
            return None
        return "\n\n".join([_NOTES_HEADING, *reversed(notes)])

    async def _find_out(self, run: Run, question: str) -> Attempt:
        commit = run.attempt.base
        same = [attempt for attempt in self._answered() if _normalised(_question(attempt)) == _normalised(question)]
        if known := await self._still_true(same, commit):
            return known[-1]
        text = f"An agent asks: {question}"
        scout = self._session.observers.get("scout")
        if scout and (changed := await self._changed(scout.attempts[-1].base, commit)):
            text += f"\n\nThese files differ from when you last looked: {listing(changed, 100)}"
        asked = e.ObserverAsked(
            attempt=0,
            observer="scout",
            asker=run.attempt.number,
            commit=commit,
            text=text,
            call=run.call_id,
            question=question,
        )
        return await self._observers.consult(asked)

    def _answered(self) -> list[Attempt]:
        scout = self._session.observers.get("scout")
        return [attempt for attempt in scout.attempts if attempt.answer] if scout else []

    async def _still_true(self, attempts: Sequence[Attempt], commit: str) -> list[Attempt]:
        """Return the attempts whose question and answer name no file that has changed. Outside git, nobody can tell."""
        if self._repo.in_place:
            return []
        changed_since = {base: await self._changed(base, commit) for base in {attempt.base for attempt in attempts}}
        return [attempt for attempt in attempts if not _names_any(attempt, changed_since[attempt.base])]

    async def _changed(self, old: str, new: str) -> list[str]:
        return [] if old == new else await run_sync(self._repo.changed_files, old, new)


def _names_any(attempt: Attempt, paths: Sequence[str]) -> bool:
    text = f"{_question(attempt)} {attempt.answer}"
    return any(path.rpartition("/")[2] in text for path in paths)


def _question(attempt: Attempt) -> str:
    return (attempt.asked and attempt.asked.question) or ""


def _normalised(question: str) -> str:
    return re.sub(r"\s+", " ", question.lower()).strip(" ?.")
