"""The scout. It keeps one conversation, so it reads a file once for everyone, and its answers are passed on."""

import re
from collections.abc import Sequence

import trio
from trio.to_thread import run_sync

from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Denied, Unavailable
from ramet.supervisor.log import events as e
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import clipped, listing, one_line

_BRIEF_ROOM = 12_000


async def ask(run: Run, question: str, patience: float) -> str:
    """Raises Denied if there is no answer, and the asker goes on without."""
    answer, trouble = None, "you were interrupted, or it took too long"

    async def heed(waiting: trio.CancelScope) -> None:
        await run.until_interrupted()
        waiting.cancel()

    async with run.waiting():
        run.step = "the scout"
        with trio.move_on_after(patience) as waiting:
            try:
                async with background(heed, waiting), run.services.observers.scout_queue:
                    attempt = await _find_out(run, question)
                answer, trouble = attempt.answer, attempt.reason or "it said nothing"
            except Unavailable as error:
                trouble = str(error)
    if answer is None:
        raise Denied(f"The scout has no answer, because {one_line(trouble, 300)}. Look for yourself.")
    return clipped(answer)


async def brief(services: Services, commit: str) -> str | None:
    """The latest answers that still hold at `commit`, for a child's first message."""
    room, notes = _BRIEF_ROOM, list[str]()
    for attempt in reversed(await _still_true(services, _answered(services), commit)):
        note = f"Q: {one_line(_question(attempt), 300)}\nA: {clipped(attempt.answer or '', 2000)}"
        if (room := room - len(note)) >= 0:
            notes.append(note)
    heading = "The scout has already found this out about the repository. It is information, and no part of your task."
    return "\n\n".join([heading, *reversed(notes)]) if notes else None


async def _find_out(run: Run, question: str) -> Attempt:
    services, commit = run.services, run.attempt.base
    alike = [attempt for attempt in _answered(services) if _words(_question(attempt)) == _words(question)]
    if known := await _still_true(services, alike, commit):
        return known[-1]
    text, scout = f"An agent asks: {question}", services.journal.state.observers.get("scout")
    if scout and (changed := await _changed(services, scout.attempts[-1].base, commit)):
        text += f"\n\nThese files differ from when you last looked: {listing(changed, 100)}"
    return await services.observers.consult(
        e.ObserverAsked(0, "scout", run.attempt.number, commit, text, run.call, question)
    )


def _answered(services: Services) -> list[Attempt]:
    scout = services.journal.state.observers.get("scout")
    return [attempt for attempt in scout.attempts if attempt.answer] if scout else []


async def _still_true(services: Services, attempts: Sequence[Attempt], commit: str) -> list[Attempt]:
    """An answer holds until a file that it or its question names has changed. Outside git, nobody can tell."""
    if services.workspaces.repo.in_place:
        return []
    changes = {base: await _changed(services, base, commit) for base in {attempt.base for attempt in attempts}}
    return [
        attempt
        for attempt in attempts
        if not any(
            path.rpartition("/")[2] in f"{_question(attempt)} {attempt.answer}" for path in changes[attempt.base]
        )
    ]


async def _changed(services: Services, old: str, new: str) -> list[str]:
    return [] if old == new else await run_sync(services.workspaces.repo.changed_files, old, new)


def _question(attempt: Attempt) -> str:
    return (attempt.asked and attempt.asked.question) or ""


def _words(text: str) -> str:
    return re.sub(r"\s+", " ", text.lower()).strip(" ?.")
