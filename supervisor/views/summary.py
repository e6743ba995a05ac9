"""What a person reads when a session ends."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from ramet.supervisor.errors import Cause
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.applied import WORKING_FILES, Applied
from ramet.supervisor.merge.refusal import TESTS_LABEL
from ramet.supervisor.models.gauges import gauges, tightest
from ramet.supervisor.text import about_dollars, argument, in_margin, listing, one_line, plain, span, tail
from ramet.supervisor.views import causes, evidence, permissions, pull_requests, races, revision, status, tables
from ramet.supervisor.views.applied import summarize_applied

_MAX_ROWS = 40
_MAX_DETAILS = 10


def print_summary(console: Console, session: Session, applied: Applied | None) -> None:
    """Print the tasks, what needs the user's attention, the totals and the command to run next."""
    tasks = list(tables.in_tree_order(session))
    _print_tasks(console, session, tasks)
    _print_warnings(console, tasks)
    if session.goal:
        _say(console, f"\n{describe_goal(session)}")
    _say(console, f"\n{_totals(session, tasks)}", "bold")
    for problem in status.problems(session):
        sentence = problem[0].upper() + problem[1:].rstrip(".") + "."
        _say(console, sentence, "yellow")
    if status.holds_unjudged_work(session):
        _say(console, _describe_unjudged(session), "yellow")
    if session.has_result and session.delivered:
        _say(console, f"The result is on {session.start.branch}. {_how_it_was_checked(session)}")
    for note in status.notes_on_tests(session):
        _say(console, note, "yellow")
    for left in pull_requests.left_to_people(session)[:_MAX_ROWS]:
        _say(console, pull_requests.describe(left), "yellow")
    if session.start.in_place:
        _say(console, f"The work is in {session.start.repository}.")
    if applied:
        _say(console, summarize_applied(applied))
    for note in revision.closing_notes(session):
        _say(console, note)
    _say(console, f"Next: {next_command(session, applied)}", "bold")


def _describe_unjudged(session: Session) -> str:
    return (
        "The check failed before any work, and no test explained that, so the merged work is unjudged. "
        f"`{status.correcting_the_check(session)}` judges it by a check that passes on the base."
    )


def _how_it_was_checked(session: Session) -> str:
    if not session.settings.check:
        return "No check was configured, so it is untested."
    return f"The check passed on it{status.apart_from_known_failures(session)}."


def describe_goal(session: Session) -> str:
    """Say whether the session's goal is met, and what its latest audit found."""
    assert session.goal
    verdict = "not met" if session.goal_open else "met"
    lines = [f"The goal is {verdict}: {one_line(session.goal.objective, 300)}"]
    if session.audit:
        lines.append(_quoted(tail(session.audit.reason, 30)))
        if session.audit.weakened:
            lines.append("These changes may weaken the tests. Read them:")
            lines.append(_quoted("\n".join(session.audit.weakened[:30])))
    return "\n".join(lines)


def next_command(session: Session, applied: Applied | None) -> str:
    """Return the command that the user most likely wants to run next."""
    session_flag = f"--session {session.id}"
    if applied and applied.target == WORKING_FILES:
        return "git diff"
    if applied:
        return f"git log --first-parent {session.start.base[:12]}.."
    for task in session.unfinished:
        if task.state is State.REVIEW:
            return _review_command(task, session_flag)
    if session.unfinished:
        flags = [*_budget_flags(session), *status.flags_for_installs(session.unfinished)]
        return " ".join([f"ramet resume {session_flag}", *flags])
    if session.has_result:
        return f"ramet apply {session_flag}"
    if status.holds_unjudged_work(session):
        return status.correcting_the_check(session)
    if session.merged_anything and status.red_only_for_known_failures(session):
        return status.allowing_known_failures(session)
    if session.settings.pr_each and session.known_failures and session.settings.known_failures == "deny":
        return status.allowing_known_failures(session)
    for task in session.tasks.values():
        if task.state in NOT_LANDED:
            return f"ramet logs {session_flag} {argument(task.id)}"
    if session.merged_anything:
        return f"ramet diff {session_flag}"
    return f"ramet ps {session_flag}"


def _budget_flags(session: Session) -> list[str]:
    """Return the flags that raise the budgets which hold back the session, or one of its tasks."""
    low = [gauge for gauge in gauges(session) if gauge.low]
    for task in session.unfinished:
        if task.cause is Cause.LIMIT and (gauge := tightest(session, task)):
            low.append(gauge)
    return list(dict.fromkeys(f"{gauge.flag} N" for gauge in low))


def _review_command(task: Task, session_flag: str) -> str:
    if task.planning:
        return f"ramet approve {session_flag}"
    if len(task.lanes) > 1:
        return f"ramet ps {session_flag}"
    return f"ramet diff {session_flag} {argument(task.id)}"


def _print_tasks(console: Console, session: Session, tasks: list[Task]) -> None:
    """Print the table of tasks, the lead's last reply, and the details of work that did not land."""
    shown = tasks
    if len(tasks) > _MAX_ROWS:
        shown = [task for task in tasks if task.state not in LANDED][:_MAX_ROWS]
    if shown:
        _say(console, "")
        _print_table(console, session, shown)
    if len(shown) < len(tasks):
        _say(console, f"`ramet ps` lists the other {len(tasks) - len(shown)}.", "dim")
    for task in tasks:
        if task.lead and task.report:
            _say(console, f"\n{_quoted(task.report)}")
    _print_remarks(console, tasks)
    details = [text for task in tasks if (text := _recovery_details(session, task))]
    for text in details[:_MAX_DETAILS]:
        _say(console, f"\n{text}")
    _print_pauses(console, session, tasks)


def _print_pauses(console: Console, session: Session, tasks: list[Task]) -> None:
    """Print each reason for a pause once and whole. It ends with the cure, for which the table has no room.

    A spent budget is left out, since the summary's last lines give its cure.
    """
    paused = defaultdict(list)
    for task in tasks:
        if task.state is not State.PAUSED or task.cause in (None, Cause.LIMIT):
            continue
        if task.reason and not _recovery_details(session, task):
            paused[task.reason].append(task.id)
    for reason, names in list(paused.items())[:_MAX_DETAILS]:
        _say(console, f"\nPaused, for {listing(names)}:\n{_quoted(reason)}", "yellow")


def _print_table(console: Console, session: Session, tasks: list[Task]) -> None:
    table = tables.Table("TASK", "STATE", "TIME", "COST", "NOTE")
    for task in tasks:
        seconds = task.seconds(session.updated)
        first_line = status.with_round(task, _note(session, task)).split("\n")[0].rstrip(":")
        table.add_row(
            tables.name_cell(task),
            tables.state_cell(status.shown_state(task, live=False)),
            "" if seconds is None else span(seconds),
            status.spent(task.usage),
            Text(one_line(first_line, 200)),
        )
    for observer in session.observers.values():
        table.add_row(Text(observer.id, "dim"), "", "", status.spent(observer.usage), status.observer_note(observer))
    tables.show(console, table)


def _note(session: Session, task: Task) -> str:
    """Return what explains the task's state, or else its result."""
    if reason := status.shown_reason(session, task, live=False):
        return reason
    how_it_landed = status.how_it_landed(task)
    # The lead's result is printed whole, below the table.
    if task.lead or not task.report:
        return how_it_landed or ""
    if task.spec.command:
        return how_it_landed or tail(task.report, 1)
    report = task.report
    # The note follows the number of the last round, and the task's report begins with the first.
    if task.spec.until and task.attempt and task.attempt.report:
        report = task.attempt.report
    if how_it_landed:
        return f"{how_it_landed}; {report}"
    return report


def _recovery_details(session: Session, task: Task) -> str | None:
    """Describe the task's work that the user may want to recover, if there is any."""
    attempt = task.attempt
    if attempt is None or (task.state in LANDED and not attempt.left_aside):
        return None
    lines = []
    tests = status.failed_tests(task)
    if task.state in NOT_LANDED or attempt.kept or causes.cause(session, task) is Cause.DEPENDENCIES:
        reason = status.shown_reason(session, task, live=False) or ""
        first_line, *other_lines = reason.split("\n")
        shown = evidence.shortened(other_lines, tests)
        lines += [first_line, *shown]
        was_cut = len(shown) < len(other_lines)
        if was_cut and not tests:
            lines.append(f"`ramet logs --session {session.id} {argument(task.id)}` has more of this output.")
    lines += races.describe_offer(session, task)
    if tests and not any(line.startswith(TESTS_LABEL) for line in lines):
        lines.append(TESTS_LABEL + status.name_tests(tests))
    if task.state not in (*LANDED, State.PAUSED) and attempt.commit and not task.finished_round:
        lines.append(f"Its work is saved at {session.attempt_ref(attempt)}.")
    if lines and (next_step := causes.next_step(session, task, live=False)):
        lines.append(next_step)
    for commit, description in list(attempt.left_aside.items())[:5]:
        lines.append(f"Its {description} is saved at {session.extra_ref(attempt, commit)}.")
    if not lines:
        return None
    return f"{task.id}:\n" + _quoted("\n".join(lines))


def _print_warnings(console: Console, tasks: list[Task]) -> None:
    """Print each denial and each flag once, however many tasks it concerns, and then the artifacts that are missing.

    No flag is left out.
    """
    denied = defaultdict(list)
    flagged = defaultdict(list)
    for task in tasks:
        for text in permissions.denied(task):
            denied[text].append(task.id)
        if paths := permissions.flagged(task):
            flagged[permissions.flag_warning(paths)].append(task.id)
    for text, names in list(denied.items())[:_MAX_DETAILS]:
        _say(console, f"\nDenied, for {listing(names)}:\n{_quoted(text)}", "yellow")
    for text, names in flagged.items():
        _say(console, f"\nFlagged, for {listing(names)}:\n{_quoted(text)}", "yellow")
    left_out = {task.id: kept.left_out for task in tasks if (kept := task.artifacts) and kept.left_out}
    for name, reasons in list(left_out.items())[:_MAX_DETAILS]:
        text = "\n".join(reasons)
        _say(console, f"\nNot all artifacts of {name} were kept:\n{_quoted(text)}", "yellow")


def _print_remarks(console: Console, tasks: list[Task]) -> None:
    """Print what the reviewer added when it approved work."""
    remarks = {task.id: task.attempt.remarks for task in tasks if task.attempt and task.attempt.remarks}
    for name, text in list(remarks.items())[:_MAX_DETAILS]:
        _say(console, f"\nThe reviewer's remarks on {name}:\n{_quoted(text)}")
    if len(remarks) > _MAX_DETAILS:
        _say(console, f"`ramet ps --json` has its remarks on {len(remarks) - _MAX_DETAILS} more.", "dim")


def _totals(session: Session, tasks: list[Task]) -> str:
    tally = tables.tally(status.shown_state(task, live=False) for task in tasks)
    text = f"{tally} in {span(session.updated - session.started)}"
    used = session.usage
    if used.input_tokens:
        text += f", {used.input_tokens:,} tokens in and {used.output_tokens:,} out"
    if used.cost_usd:
        text += f", {about_dollars(used.cost_usd)}"
    return f"{text}."


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(plain(text), style), soft_wrap=True)


def _quoted(text: str) -> str:
    return in_margin(text.strip())
