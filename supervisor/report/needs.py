"""What the page says about the things that need a person."""

from collections.abc import Mapping

from ramet.supervisor.log.events import LeftToPeople
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.report.model import Link, Need
from ramet.supervisor.report.room import Room
from ramet.supervisor.scheduling.attention import Item, Kind
from ramet.supervisor.text import argument, count
from ramet.supervisor.views import causes, questions, races, status

_ROOM = 4000
_MAX_NAMES = 8
_MAX_TESTS = 3
_LABELS = {
    Kind.APPROVAL: "Asks for approval",
    Kind.PLAN: "Has a plan",
    Kind.QUESTION: "Asks you",
    Kind.PAUSE: "Paused",
    Kind.STOP: "Unfinished",
    Kind.RACE: "Pick an attempt",
    Kind.REVIEW: "Ready for review",
    Kind.FAILURE: "Did not land",
    Kind.HALT: "Waits for a message",
}


def need(session: Session, item: Item, numbers: Mapping[Task, int], live: bool) -> Need:
    """Return what the item is about, and what to do about it."""
    return Need(
        label=_LABELS[item.kind],
        tasks=[Link(task.id, numbers.get(task)) for task in item.tasks[:_MAX_NAMES]],
        more_tasks=max(len(item.tasks) - _MAX_NAMES, 0),
        text=Room(_ROOM).fit(_text(session, item, live)),
        step=step(session, item, live),
    )


def left_to_people(session: Session, left: LeftToPeople, numbers: Mapping[Task, int]) -> Need:
    """Return the entry for an open pull request that Ramet can do no more for."""
    task = session.tasks.get(left.task or "")
    return Need(
        label="Left to you",
        tasks=[Link(task.id, numbers.get(task)) if task else Link(left.branch, None)],
        more_tasks=0,
        text=Room(_ROOM).fit(left.reason[0].upper() + left.reason[1:]),
        step="",
        pull_request=left.url,
    )


def _text(session: Session, item: Item, live: bool) -> str:
    task = item.task
    if item.approval:
        return item.approval.asked.line
    if item.question:
        return questions.with_options(item.question)
    if item.reasons:
        return "\n".join(item.reasons)
    if item.kind is Kind.RACE:
        return f"It has {count(len(races.offered(task)), 'attempt')} to pick from."
    if item.kind is not Kind.FAILURE:
        described = task.attempt.described if task.attempt else None
        return described.subject if described else ""
    if task.failed_tests:
        names = "\n".join(task.failed_tests[:_MAX_TESTS])
        first = f". The first {_MAX_TESTS} are" if len(task.failed_tests) > _MAX_TESTS else ""
        return f"It fails {count(len(task.failed_tests), 'test')}{first}:\n{names}"
    reason = status.shown_reason(session, task, live) or task.state.value
    return reason.partition("\n")[0].rstrip(":")


def step(session: Session, item: Item, live: bool) -> str:
    """Say what a person can do about the item. Commands stand between backticks."""
    flag = f"--session {session.id}"
    if item.approval:
        return f"Read it with `ramet approvals {flag}`, then run `ramet approve` or `ramet deny`."
    if item.question:
        then = "" if live else f", then `ramet resume {flag}`"
        return f"Run `{questions.command(session, item.question)}`{then}."
    if item.kind is Kind.STOP:
        return f"To go on, run `ramet resume {flag}`."
    if item.kind is Kind.HALT:
        return f"Run `ramet send {flag} {argument(item.task.id)} TEXT`."
    return causes.next_step(session, item.task, live) or ""
