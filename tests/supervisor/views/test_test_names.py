"""Known failures, flaky tests, failed tests and the queue in each view, on sessions that are folded in memory."""

import io
from xml.etree import ElementTree

import pytest
from rich.console import Console

from ramet.supervisor.client.results import session_summary
from ramet.supervisor.control.protocol import QueuedWork
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import State
from ramet.supervisor.merge.refusal import RERUN_LABEL
from ramet.supervisor.scheduling.decisions import write_off
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.views import markdown, queue, rows
from ramet.supervisor.views.junit import junit
from ramet.supervisor.views.summary import print_summary
from support.records import first_record

ODD_NAME = "test_old[@all `x` \x1b[31m]"


def session_of(timed_events):
    tasks = tuple(e.TaskAdded(TaskSpec(id=name, command="true")) for name in ("good", "bad"))
    start = first_record(tasks=tasks, settings=Settings(check="pytest"))
    started = [start, e.AttemptStarted(1, "good", "base", "base"), e.AttemptStarted(2, "bad", "base", "base")]
    started += [e.AttemptMoved(1, State.MERGING), e.AttemptMoved(2, State.MERGING)]
    timed = [*((0, event) for event in started), *timed_events]
    return fold(Entry(seq=seq, time=float(time), event=event) for seq, (time, event) in enumerate(timed, 1))


def on_a_partly_red_base(*, allowed):
    failed = tuple(e.FailedTest(name, "") for name in (ODD_NAME, "test_older"))
    events = [
        e.CheckStarted(1, "pytest", first_record().base, "tree", "merge"),
        e.CheckFinished(1, False, "", failed),
        e.FlakyTestsFound(("test_moody",)),
        e.LineMoved(e.ROOT, None, "tip", allowed, (1,), known_failures=(ODD_NAME, "test_older")),
        e.AttemptMoved(1, State.MERGED),
        e.TaskEnded("good", State.MERGED),
        e.AttemptMoved(2, State.REJECTED, "the check fails", failed_tests=("test_new",)),
        e.TaskEnded("bad", State.REJECTED, "the check fails"),
    ]
    if allowed:
        events.append(e.BranchMoved(None, "tip"))
    return session_of((1, event) for event in [*events, e.SessionStopped(1)])


def printed_summary(session):
    output = io.StringIO()
    print_summary(Console(file=output, width=200), session, None)
    return output.getvalue()


def test_the_json_and_the_python_api_name_the_tests():
    session = on_a_partly_red_base(allowed=True)
    summary = rows.summary(session)
    assert summary["known_failures"] == [ODD_NAME, "test_older"]
    assert summary["flaky"] == ["test_moody"]
    assert [row["failed_tests"] for row in summary["tasks"]] == [[], ["test_new"]]
    result = session_summary(session)
    assert result.known_failures == (ODD_NAME, "test_older")
    assert result.flaky == ("test_moody",)
    assert result.tasks[1].failed_tests == ("test_new",)


def test_a_pass_with_known_failures_is_never_called_simply_a_pass():
    session = on_a_partly_red_base(allowed=True)
    text = printed_summary(session)
    assert "The check passed on it, apart from 2 known failures." in text
    assert "test_older" in text
    assert "test_moody" in text
    assert "Failed tests: test_new" in text
    assert "\x1b" not in text


def test_a_line_that_is_red_only_for_known_tests_names_them_and_the_way_on():
    session = on_a_partly_red_base(allowed=False)
    reason = rows.summary(session)["reason"]
    assert "test_older" in reason
    assert "`ramet resume --known-failures allow --session s`" in reason
    text = printed_summary(session)
    assert "passed on it" not in text
    assert text.endswith("Next: ramet resume --known-failures allow --session s\n")


def rejected_for_many_tests():
    names = tuple(f"tests/test_cart.py::test_total[{number}]" for number in range(30))
    lines = ["the check fails:", "assert 11 == 12", f"Failed tests: {', '.join(names)}", f"pytest {' '.join(names)}"]
    reason = "\n".join(lines)
    events = [e.AttemptMoved(2, State.REJECTED, reason, failed_tests=names), e.TaskEnded("bad", State.REJECTED, reason)]
    return session_of((1, event) for event in events)


def test_the_summary_names_only_the_first_of_many_failed_tests():
    text = printed_summary(rejected_for_many_tests())
    assert "assert 11 == 12" in text
    assert "Failed tests: tests/test_cart.py::test_total[0]" in text
    assert "test_total[29]" not in text


def test_discarded_work_says_why_it_was_rejected_without_the_output():
    ended = write_off(rejected_for_many_tests().task("bad"), "discarded")
    assert ended.reason == "discarded after it ended as rejected: the check fails"


def test_names_are_code_in_markdown():
    session = on_a_partly_red_base(allowed=True)
    report = markdown.report(session, list(session.tasks.values()), [], 10_000)
    assert "is blamed: `` test_old[@all `x` " in report
    assert "one tree: `test_moody`" in report
    assert "Failed tests:\n\n```text\ntest_new\n```" in report


def test_junit_has_the_names_and_still_counts_only_tasks():
    suite = ElementTree.fromstring(junit(on_a_partly_red_base(allowed=True))).find("testsuite")
    properties = [(found.get("name"), found.get("value")) for found in suite.findall("properties/property")]
    assert properties[1:] == [("known_failure", "test_older"), ("flaky", "test_moody")]
    assert suite.get("tests") == "2"
    assert suite.find("testcase/failure").text.endswith("Failed tests:\ntest_new")


def run(number, purpose="merge", **fields):
    return e.CheckStarted(number, "pytest", "commit", "tree", purpose, **fields)


def test_the_time_left_follows_from_the_last_full_run_alone():
    session = session_of(
        [
            (0, run(1)),
            (600, e.CheckFinished(1, True, "")),
            (600, run(2, "subset")),
            (605, e.CheckFinished(2, False, "")),
            (605, run(3)),
            (606, e.CheckCancelled(3)),
            (610, run(4, stacking=e.Stacking(e.ROOT, "base", (1,)))),
            (610, run(5, "subset", only=("test_new",))),
            (610, run(6, "task")),
        ]
    )
    work = QueuedWork(under_check=("good",), suspects=("bad",))
    row = queue.row(session, work, now=710)
    assert row["seconds_left"] == 500
    assert [(one["kind"], one["tasks"], one["tests"]) for one in row["runs"]] == [
        ("full", ["good"], []),
        ("subset", [], ["test_new"]),
    ]
    assert queue.describe(row) == [
        "Running: 1 full run (about 8m20s left), 1 run of failed tests only",
        "Under check: good",
        "Suspects: bad",
    ]
    overdue = queue.in_brief(queue.row(session, work, now=2000))
    assert overdue.startswith("Queue: 1 under check, 1 suspect; 1 full run (longer than the last, which took 10m00s)")


def test_no_time_is_promised_before_a_full_run_has_finished():
    assert queue.describe(queue.row(session_of([(0, run(1))]), QueuedWork(), now=5)) == ["Running: 1 full run"]
    assert queue.in_brief(queue.row(session_of([]), QueuedWork(), now=5)) is None


def test_a_run_on_the_base_is_called_that():
    base = session_of([]).start.base
    session = session_of([(0, e.CheckStarted(1, "pytest", base, "tree", "merge")), (0, run(2))])
    row = queue.row(session, QueuedWork(), now=5)
    assert [one["on_base"] for one in row["runs"]] == [True, False]
    assert queue.describe(row) == ["Running: the check of the base, 1 full run"]


@pytest.mark.parametrize(("tests", "is_shown"), [(2, True), (200, False)])
def test_the_summary_shows_a_rerun_of_several_lines_whole_or_not_at_all(tests, is_shown):
    names = tuple(f"test_{number}" for number in range(tests))
    reason = f"the check fails:\nits output\n{RERUN_LABEL}make &&\nctest {' '.join(names)}"
    events = [e.AttemptMoved(2, State.REJECTED, reason, failed_tests=names), e.TaskEnded("bad", State.REJECTED, reason)]
    printed = printed_summary(session_of((1, event) for event in events))
    assert "its output" in printed
    assert ("make &&" in printed) == is_shown
    assert ("ctest test_0" in printed) == is_shown


def summary_of_refusal(lines, tests=()):
    reason = "\n".join(["the check fails:", *lines])
    events = [e.AttemptMoved(2, State.REJECTED, reason, failed_tests=tests), e.TaskEnded("bad", State.REJECTED, reason)]
    return printed_summary(session_of((1, event) for event in events))


def test_the_summary_shows_both_ends_of_the_first_failed_test_under_its_name():
    first = ["--- TestA", f"got {'x' * 900}", *(f"noise {number}" for number in range(40)), "at a_test.go:5"]
    printed = summary_of_refusal([*first, "--- TestB", "another", "Failed tests: TestA, TestB"], ("TestA", "TestB"))
    assert "| --- TestA\n  | got xxx" in printed
    assert "| at a_test.go:5\n  | Failed tests: TestA, TestB\n" in printed
    assert "noise 20" not in printed


def test_the_summary_shows_every_failed_test_that_fits():
    printed = summary_of_refusal(["--- TestA", "one", "--- TestB", "two"], ("TestA", "TestB"))
    assert "| --- TestA\n  | one\n  | --- TestB\n  | two\n" in printed


@pytest.mark.parametrize(("lines", "is_cut"), [(20, False), (21, True)])
def test_the_summary_says_where_the_rest_of_an_output_is(lines, is_cut):
    printed = summary_of_refusal([f"line {number}" for number in range(lines)])
    assert ("line 0" not in printed) == is_cut
    assert ("`ramet logs --session s bad` has more" in printed) == is_cut


def test_a_long_stack_does_not_push_its_error_out_of_the_summary():
    frames = [f"\tfrom bundler.rb:{number}:in `setup'" for number in range(40)]
    printed = summary_of_refusal(["Could not find gem 'rack'", *frames])
    assert "Could not find gem 'rack'" in printed
    assert "bundler.rb:0:" in printed
    assert "bundler.rb:39:" not in printed
