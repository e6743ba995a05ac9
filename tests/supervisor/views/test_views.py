"""The views that need nothing but a session's state, on sessions that are folded in memory."""

import io
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from ramet.supervisor.errors import Cause
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.views import markdown, rows, status, tables
from ramet.supervisor.views.applied import summarize_applied
from ramet.supervisor.views.junit import junit
from ramet.supervisor.views.summary import print_summary
from support.records import first_record


def added(name, **options):
    return e.TaskAdded(TaskSpec(id=name, command="true"), **options)


def session_of(names, *events):
    """Fold a session of command tasks, in which each event comes a second after the one before."""
    start = first_record(session="s1", title="A job", branch="ramet/s1", tasks=tuple(added(name) for name in names))
    return fold(Entry(seq=seq, time=float(seq), event=event) for seq, event in enumerate([start, *events], 1))


def starts(number, name):
    return e.AttemptStarted(number, name, "base", "base")


def finishes(number, result=None):
    return [e.WorkSaved(number, f"work{number}"), e.AttemptMoved(number, State.MERGING, result=result)]


def lands(number, name, line=e.ROOT):
    return [
        e.LineMoved(line, None, f"tip{number}", True, (number,)),
        e.AttemptMoved(number, State.MERGED),
        e.TaskEnded(name, State.MERGED),
    ]


def ends(number, name, state, reason):
    return [e.AttemptMoved(number, state, reason), e.TaskEnded(name, state, reason)]


def one_merged_and_one_rejected(result="Done."):
    return session_of(
        ["good", "bad"],
        starts(1, "good"),
        *finishes(1, result),
        *lands(1, "good"),
        e.BranchMoved(None, "tip1"),
        starts(2, "bad"),
        *finishes(2),
        *ends(2, "bad", State.REJECTED, "the check failed"),
        e.SessionStopped(1),
    )


def test_nothing_is_shown_as_running_without_a_supervisor():
    session = session_of(["a"], starts(1, "a"))
    task = session.tasks["a"]
    assert status.shown_state(task, live=True) is State.RUNNING
    assert status.shown_reason(session, task, live=True) is None
    assert status.shown_state(task, live=False) is State.PAUSED
    assert status.shown_reason(session, task, live=False).startswith("the supervisor died")
    assert status.status(session, live=False) == "crashed"


@pytest.mark.parametrize(("code", "word"), [(0, "succeeded"), (1, "incomplete"), (4, "paused"), (130, "interrupted")])
def test_the_exit_code_decides_a_stopped_sessions_status(code, word):
    assert status.status(session_of([], e.SessionStopped(code)), live=False) == word


def test_a_child_that_merged_into_a_failed_parent_is_said_to_be_outside_the_result():
    session = session_of(
        ["parent"],
        starts(1, "parent"),
        added("child", line=1),
        starts(2, "child"),
        *finishes(2),
        *lands(2, "child", line=1),
        *ends(1, "parent", State.FAILED, "it gave up"),
    )
    assert status.shown_reason(session, session.tasks["child"], live=False) == (
        "merged into refs/ramet/s1/lines/1, but not into the result, since that work of parent did not land"
    )


@pytest.mark.parametrize(
    ("state", "conflicts", "cause"),
    [
        (State.CONFLICT, ("x.py",), "a conflict in x.py"),
        (State.CONFLICT, (), "a conflict"),
        (State.REJECTED, (), "a failed check"),
    ],
)
def test_a_repaired_task_says_what_it_was_repaired_after(state, conflicts, cause):
    sent_back = e.AttemptMoved(1, state, again=Again.MERGE, conflicts=conflicts)
    session = session_of(["a"], starts(1, "a"), *finishes(1), sent_back, starts(2, "a"), *finishes(2), *lands(2, "a"))
    assert status.how_it_landed(session.tasks["a"]) == f"repaired after {cause}"


@pytest.mark.parametrize(
    ("usage", "shown"),
    [
        (e.Usage(), ""),
        (e.Usage(500, cost_usd=0.0), ""),
        (e.Usage(500, cost_usd=1.5), "$1.50"),
        (e.Usage(9_000, 999), "9999 tok"),
        (e.Usage(10_000), "10k tok"),
        (e.Usage(1_000_000), "1.0M tok"),
    ],
)
def test_usage_is_shown_in_dollars_only_where_the_price_is_known(usage, shown):
    assert status.spent(usage) == shown


def test_the_summary_says_where_each_tasks_work_is():
    summary = rows.summary(one_merged_and_one_rejected())
    good, bad = summary["tasks"]
    assert summary["ok"] is False
    assert summary["verified"] is False
    assert summary["commit"] == "tip1"
    assert good["state"] == "merged"
    assert good["hint"] is None
    assert bad["ref"] == "refs/ramet/s1/attempts/2"
    assert bad["hint"] == (
        "To give it another go, run `ramet resume --retry --session s1`. "
        "To finish by hand: ramet apply --session s1, then git merge refs/ramet/s1/attempts/2"
    )


def test_junit_has_a_case_for_each_task_and_nothing_for_a_ci_server_to_act_on():
    suite = ElementTree.fromstring(junit(one_merged_and_one_rejected("\0\uffff [[ATTACHMENT|x]]"))).find("testsuite")
    good, bad = suite
    assert suite.get("tests") == "2"
    assert suite.get("failures") == "1"
    assert suite.get("errors") == "0"
    assert good.findtext("system-out") == "\\x00\ufffd [\\[ATTACHMENT|x]]"
    assert bad.find("failure").attrib == {"message": "rejected: the check failed", "type": "rejected"}


def test_junit_is_not_green_when_only_the_session_failed():
    suite = ElementTree.fromstring(junit(session_of(["a"], e.SessionStopped(4, "the disk is full")))).find("testsuite")
    assert suite.get("skipped") == "1"
    assert suite.find("testcase[@name='the session']/error").get("message") == "paused: the disk is full"


def test_markdown_keeps_a_tasks_text_inside_code():
    result = "```\n# Closes #1\n````"
    session = one_merged_and_one_rejected(result)
    tokens = MarkdownIt().parse(markdown.report(session, list(session.tasks.values()), [], 10_000))
    assert f"{result}\n" in [token.content for token in tokens if token.type == "fence"]


def test_markdown_puts_failures_first_and_leaves_out_whole_what_does_not_fit():
    session = one_merged_and_one_rejected("long " * 200)
    report = markdown.report(session, list(session.tasks.values()), ["Opening."], 600)
    assert len(report.encode()) <= 600
    assert "### `bad`: rejected" in report
    assert "### `good`" not in report
    assert report.endswith("The other 1 are left out, for length.\n")


def test_a_table_aligns_wide_characters_drops_empty_costs_and_cuts_its_last_column():
    table = tables.Table("TASK", "TIME", "COST", "NOTE")
    table.add_row("\u65e5\u672c\u8a9e", "1s", "", "a note that is too long")
    table.add_row("b", "", "", "")
    assert table.text(26).plain.split("\n") == [
        "TASK    TIME  NOTE",
        "\u65e5\u672c\u8a9e    1s  a note that\u2026",
        "b",
    ]


def test_a_summary_says_that_a_result_which_was_applied_earlier_is_in_the_branch():
    earlier = Applied(session="s1", commit="tip", target="main", files=())
    assert summarize_applied(earlier) == "The result is already in your branch main."
    now = Applied(session="s1", commit="tip", target="main", files=("a",))
    assert summarize_applied(now).startswith("Applied to your branch main: 1 file changed.")


def test_the_summary_gives_the_whole_reason_for_a_pause_once_on_a_narrow_terminal():
    reason = f"its model is not available: {'a long complaint ' * 20}. Run `az login`."
    events = [starts(1, "a"), starts(2, "b")]
    events += [e.AttemptMoved(number, State.PAUSED, reason, cause=Cause.SETUP) for number in (1, 2)]
    output = io.StringIO()
    print_summary(Console(file=output, width=60), session_of("ab", *events, e.SessionStopped(4)), None)
    assert output.getvalue().count(f"Paused, for a, b:\n  | {reason}\n") == 1
    assert output.getvalue().count("az login") == 1
