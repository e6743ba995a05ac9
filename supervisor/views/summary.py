"""What a person reads when a session ends."""

from collections import defaultdict
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.apply import Applied
from ramet.supervisor.models.budget import gauges
from ramet.supervisor.text import argument, count, dollars, in_margin, listing, one_line, plain, span, tail
from ramet.supervisor.views import consent, status, tables

_MAX_ROWS = 40
_MAX_DETAILS = 10


def print_summary(console: Console, session: Session, applied: Applied | None) -> None:
    def say(text: str = "", style: str = "") -> None:
        console.print(Text(plain(text), style), soft_wrap=True)

    tasks = list(tables.in_tree_order(session))
    shown = tasks if len(tasks) <= _MAX_ROWS else [task for task in tasks if task.state not in LANDED][:_MAX_ROWS]
    if shown:
        say()
        _print_table(console, session, shown)
    if len(shown) < len(tasks):
        say(f"`ramet ps` lists the other {len(tasks) - len(shown)}.", "dim")
    for task in tasks:
        if task.lead and task.attempt and task.attempt.result:
            say(f"\n{_quoted(task.attempt.result)}")
    for details in list(filter(None, (_details(session, task) for task in tasks)))[:_MAX_DETAILS]:
        say(f"\n{details}")

    _print_warnings(say, tasks)

    if session.goal:
        say(f"\n{describe_goal(session)}")
    used = session.usage
    tokens = f", {used.input_tokens:,} tokens in and {used.output_tokens:,} out" if used.input_tokens else ""
    tokens += f", about {dollars(used.cost_usd)}" if used.cost_usd else ""
    say(
        f"\n{tables.tally(status.shown_state(task, False) for task in tasks)} in "
        f"{span(session.updated - session.started)}{tokens}.",
        "bold",
    )
    for problem in status.problems(session):
        say(problem[0].upper() + problem[1:].rstrip(".") + ".", "yellow")
    if session.has_result and session.delivered:
        checked = "The check passed on it." if session.settings.check else "No check was configured, so it is untested."
        say(f"The result is on {session.start.branch}. {checked}")
    if session.start.in_place:
        say(f"The work is in {session.start.repository}.")
    if applied:
        say(describe_applied(applied))
    say(f"Next: {next_command(session, applied)}", "bold")


def _print_warnings(say: Callable[[str, str], None], tasks: list[Task]) -> None:
    """Each once, however many tasks it concerns. No flag is left out."""
    denied, flagged = defaultdict(list), defaultdict(list)
    for task in tasks:
        for text in consent.denied(task):
            denied[text].append(task.id)
        if paths := consent.flagged(task):
            flagged[consent.flag_warning(paths)].append(task.id)
    for label, warnings in (("Denied", list(denied.items())[:_MAX_DETAILS]), ("Flagged", list(flagged.items()))):
        for text, names in warnings:
            say(f"\n{label}, for {listing(names)}:\n{_quoted(text)}", "yellow")


def describe_goal(session: Session) -> str:
    assert session.goal
    lines = [f"The goal is {'not met' if session.goal_open else 'met'}: {one_line(session.goal.objective, 300)}"]
    if session.audit:
        lines.append(_quoted(tail(session.audit.reason, 30)))
        if session.audit.weakened:
            lines += ["These changes may weaken the tests. Read them:", _quoted("\n".join(session.audit.weakened[:30]))]
    return "\n".join(lines)


def describe_applied(applied: Applied) -> str:
    if not applied.files:
        return f"Nothing to apply: all that session {applied.session} has merged is in your {_place(applied)}."
    return f"Applied to your {_place(applied)}: {count(len(applied.files), 'file')} changed."


def next_command(session: Session, applied: Applied | None) -> str:
    which = f"--session {session.id}"
    if applied:
        return "git diff" if session.start.dirty else f"git log --first-parent {session.start.base[:12]}.."
    if held := next((task for task in session.unfinished if task.state is State.REVIEW), None):
        if held.planning:
            return f"ramet approve {which}"
        return f"ramet ps {which}" if len(held.lanes) > 1 else f"ramet diff {which} {argument(held.id)}"
    if session.unfinished:
        return " ".join([f"ramet resume {which}", *(f"{gauge.flag} N" for gauge in gauges(session) if gauge.low)])
    if session.has_result:
        return f"ramet apply {which}"
    if trouble := next((task for task in session.tasks.values() if task.state in NOT_LANDED), None):
        return f"ramet logs {which} {argument(trouble.id)}"
    return f"ramet diff {which}" if session.merged_anything else f"ramet ps {which}"


def _place(applied: Applied) -> str:
    return applied.target if applied.target in ("working files", "HEAD") else f"branch {applied.target}"


def _print_table(console: Console, session: Session, tasks: list[Task]) -> None:
    table = tables.Table("TASK", "STATE", "TIME", "COST", "NOTE")
    for task in tasks:
        seconds = task.seconds(session.updated)
        result = task.attempt.result if task.attempt and not task.lead else None
        note = (
            status.shown_reason(session, task, False)
            or status.story(task)
            or (tail(result, 1) if result and task.spec.command else result)
            or ""
        )
        time = span(seconds) if seconds is not None else ""
        table.add_row(
            tables.name_cell(task),
            tables.state_cell(status.shown_state(task, False)),
            time,
            status.spent(task.usage),
            Text(one_line(note.split("\n")[0].rstrip(":"), 200)),
        )
    for observer in session.observers.values():
        table.add_row(Text(observer.id, "dim"), "", "", status.spent(observer.usage), status.observer_note(observer))
    tables.show(console, table)


def _details(session: Session, task: Task) -> str | None:
    """For work that the user may want to recover."""
    attempt = task.attempt
    if attempt is None or (task.state in LANDED and not attempt.extras):
        return None
    lines = []
    reason = status.shown_reason(session, task, False) or ""
    if task.state in NOT_LANDED or attempt.kept:
        lines.append(reason.split("\n")[0])
        lines += reason.split("\n")[1:][-12:]
    if task.state not in (*LANDED, State.PAUSED) and attempt.commit:
        lines += filter(None, [f"Its work is saved at {session.attempt_ref(attempt)}.", status.hint(session, task)])
    lines += [
        f"Its {name} is saved at {session.extra_ref(attempt, tip)}." for tip, name in list(attempt.extras.items())[:5]
    ]
    return f"{task.id}:\n{_quoted(chr(10).join(lines))}" if lines else None


def _quoted(text: str) -> str:
    return in_margin(text.strip())
