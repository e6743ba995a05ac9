"""Gathering what the page says about a session: its verdict, its cost, and the parts that other modules make."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.report import artifacts, tones
from ramet.supervisor.report.changes import ChangeReader
from ramet.supervisor.report.checks import check_entries
from ramet.supervisor.report.model import Cost, Fact, Link, Page, Share, TaskEntry, Verdict
from ramet.supervisor.report.needs import left_to_people, need
from ramet.supervisor.report.room import Room
from ramet.supervisor.report.tasks import TaskEntries
from ramet.supervisor.report.timeline import timeline
from ramet.supervisor.scheduling.attention import Item, items_of
from ramet.supervisor.text import about_dollars, count, span
from ramet.supervisor.views import findings, permissions, pull_requests, status, summary, tables
from ramet.supervisor.views.applied import describe_applied

_MAX_TASKS = 5000
_MAX_NEEDS = 20
_MAX_SHARES = 10
_FACT_ROOM = 8000


def contents(session: Session, reader: ChangeReader, *, live: bool, applied: Applied | None, portion: float) -> Page:
    """Return all that the page shows, with this portion of the usual room for the tasks. This blocks."""
    now = time.time() if live else session.updated
    items = items_of(session, live)
    by_urgency = _by_urgency(session, items)[:_MAX_TASKS]
    kept = set(by_urgency)
    in_order = [task for task in tables.in_tree_order(session) if task in kept]
    numbers = {task: number for number, task in enumerate(in_order, 1)}
    describer = TaskEntries(session, numbers=numbers, items=items, reader=reader, live=live, now=now, portion=portion)
    entries = [describer.entry(task) for task in by_urgency]
    states = Counter(entry.state for entry in entries)
    pulls = [left_to_people(session, left, numbers) for left in pull_requests.left_to_people(session)]
    return Page(
        session=session.id,
        title=session.start.title,
        began=f"{datetime.fromtimestamp(session.started, UTC):%Y-%m-%d %H:%M} UTC",
        verdict=_verdict(session, live, applied, now),
        needs=[*(need(session, item, numbers, live) for item in items[:_MAX_NEEDS]), *pulls],
        need_count=len(items) + len(pulls),
        timeline=timeline(session, numbers, live, now),
        checks=check_entries(session, live),
        check_count=len(session.checks),
        cost=_cost(session, numbers),
        tasks=entries,
        states=[(state.value, states[state]) for state in State if states[state]],
        cuts=_cuts(session, entries),
    )


def _by_urgency(session: Session, items: Sequence[Item]) -> list[Task]:
    """Return the tasks that need a person, then the others that have not succeeded, then the rest."""
    needy = {task for item in items for task in item.tasks}
    return sorted(tables.in_tree_order(session), key=lambda task: (task not in needy, task.ok))


def _verdict(session: Session, live: bool, applied: Applied | None, now: float) -> Verdict:
    word = status.status(session, live)
    tally = tables.tally(status.shown_state(task, live) for task in session.tasks.values())
    sentences = [f"{tally.capitalize()} in {span(max(now - session.started, 0))}."]
    if spent := status.spent(session.usage):
        sentences.append(f"Cost: {spent}.")
    if session.stop:
        sentences.append(f"Exit code {session.stop.exit:d}.")
    elif live:
        sentences.append("This page does not update itself.")
    facts = _facts(session, applied)
    return Verdict(
        word=word,
        tone=tones.of_status(word),
        summary=" ".join(sentences),
        facts=[Fact(fact.label, Room(_FACT_ROOM).fit(fact.text), fact.is_wrong) for fact in facts],
        next_command="" if live else summary.next_command(session, applied),
    )


def _facts(session: Session, applied: Applied | None) -> list[Fact]:
    """Return what is wrong with the session as a whole, and where its result is."""
    facts = [Fact("Problem", problem, is_wrong=True) for problem in status.problems(session)]
    if session.goal:
        facts.append(
            Fact("Goal not met" if session.goal_open else "Goal met", session.goal.objective, session.goal_open)
        )
    if session.goal and session.audit:
        facts.append(Fact("Audit", session.audit.reason))
        if session.audit.weakened:
            facts.append(Fact("Weakened tests", "\n".join(session.audit.weakened), is_wrong=True))
    flagged = {path for task in session.tasks.values() for path in permissions.flagged(task)}
    if flagged:
        warning = "These files can act outside any sandbox, so read them first: " + ", ".join(sorted(flagged))
        facts.append(Fact("Flagged", warning, is_wrong=True))
    if session.start.in_place:
        facts.append(Fact("Result", f"The work is in {session.start.repository}. Outside git, tasks have no diffs."))
    elif session.has_result and session.delivered:
        facts.append(Fact("Result", session.start.branch))
    facts += [Fact("Check", verdict.label, verdict.is_wrong) for verdict in findings.verdicts_on_result(session)]
    if note := status.only_with_parents(session):
        facts.append(Fact("Not here yet", note))
    facts += [Fact("Tests", note) for note in status.notes_on_tests(session)]
    facts += artifacts.of_session(session)
    if applied:
        facts.append(Fact("Applied", describe_applied(applied)))
    return facts


def _cost(session: Session, numbers: Mapping[Task, int]) -> Cost:
    used = session.usage
    if not used.tokens and not used.cost_usd:
        return Cost([], [])
    totals = [
        Fact("Total", "price not known" if used.cost_usd is None else about_dollars(used.cost_usd)),
        Fact("Tokens in", f"{used.input_tokens:,}"),
        Fact("Of those, cached", f"{used.cache_read_tokens:,}"),
        Fact("Tokens out", f"{used.output_tokens:,}"),
        Fact("Model calls", f"{session.calls:,}"),
    ]

    def weight(usage: e.Usage) -> float:
        return (usage.cost_usd or 0) if used.cost_usd else usage.tokens

    spenders = [task for task in (*session.tasks.values(), *session.observers.values()) if weight(task.usage)]
    dearest = sorted(spenders, key=lambda task: weight(task.usage), reverse=True)[:_MAX_SHARES]
    shares = []
    for task in dearest:
        percent = round(weight(task.usage) / weight(dearest[0].usage) * 100, 1)
        shares.append(Share(Link(task.id, numbers.get(task)), status.spent(task.usage), percent))
    return Cost(totals, shares)


def _cuts(session: Session, entries: Sequence[TaskEntry]) -> list[str]:
    """Say what the page leaves out."""
    cuts = []
    if left_out := len(session.tasks) - len(entries):
        cuts.append(f"The table leaves out {count(left_out, 'task')}. `ramet ps --session {session.id}` lists all.")
    if shortened := sum(entry.is_cut for entry in entries):
        cuts.append(f"Part of the text or the diff is left out for {count(shortened, 'task')}. Each says so.")
    return cuts
