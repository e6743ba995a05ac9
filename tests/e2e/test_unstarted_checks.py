"""A check that the machine could not run has no verdict, and blames no task."""

import pytest

from support.faults import breaking

START = "ramet.supervisor.merge.checks:Checks._create_workspace"
MERGE = "ramet.supervisor.git.repository:Repository.merge"
RUN_ONCE = "ramet.supervisor.merge.checks:Checks.run_once"


def verdicts(project, done):
    return [event["passed"] for event in project.events(done.json["session"], "check_finished")]


@pytest.mark.parametrize("error", ["EAGAIN", pytest.param("EIO", marks=pytest.mark.slow)])
def test_a_tasks_own_check_that_could_not_start_is_run_again(project, error):
    project.env["TEST_FAULTS"] = breaking(START, error, times=1)
    done = project.batch({"a": {"command": "touch a", "check": "true"}}, check_retries=0)
    assert done.states == {"a": "merged"}
    assert verdicts(project, done) == [True]


def test_a_base_whose_check_could_not_start_is_not_taken_for_red(project):
    project.env["TEST_FAULTS"] = breaking(START, "EMFILE", times=1)
    done = project.batch({"bad": "touch bad"}, check="! ls bad", check_retries=0)
    assert done.states == {"bad": "rejected"}
    assert verdicts(project, done) == [True, False, True]  # the last shows that the tip still passes


@pytest.mark.parametrize("target", [MERGE, pytest.param(RUN_ONCE, marks=pytest.mark.slow)])
def test_a_shortage_in_the_queue_is_waited_out(project, target):
    project.env["TEST_FAULTS"] = breaking(target, "EAGAIN", times=1)
    done = project.batch({"a": "touch a", "b": "touch b"}, check="true")
    assert done.code == 0
    assert done.states == {"a": "merged", "b": "merged"}


@pytest.mark.slow
def test_a_fault_in_merging_one_task_fails_only_that_task(project):
    project.env["TEST_FAULTS"] = breaking(MERGE, "ValueError", times=1)
    done = project.batch({"a": "touch a", "b": "touch b"})
    assert sorted(done.states.values()) == ["failed", "merged"]


@pytest.mark.slow
def test_a_check_that_never_starts_pauses_the_session(project):
    project.env["TEST_FAULTS"] = breaking(START, "EAGAIN")
    paused = project.batch({"a": "touch a"}, check="true")
    assert paused.code == 4
    assert "short of processes" in paused.err
    assert verdicts(project, paused) == []
    del project.env["TEST_FAULTS"]
    assert project.ramet("resume", "--json").states == {"a": "merged"}
