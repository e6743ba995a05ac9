"""An error of Ramet's own in one task ends that task, with its work saved, and no other."""

import pytest

from support.faults import breaking

pytestmark = pytest.mark.linux

TASKS = {"bad": "echo work > bad", "good": {"command": "touch good"}}


@pytest.mark.parametrize(
    "target",
    [
        "ramet.supervisor.gates.basic:BasicGates.no_new_markers",
        "ramet.supervisor.scheduling.saving:WorkSaver.remove_leftover",
        "ramet.supervisor.scheduling.overlaps:Overlaps.forget",
    ],
    ids=["gate", "clean-up", "closing"],
)
def test_an_error_after_the_work_fails_that_task_and_keeps_the_work(project, target):
    project.env["TEST_FAULTS"] = breaking(target, "RecursionError", task="bad")
    done = project.batch(TASKS, jobs=1)
    assert done.states == {"bad": "failed", "good": "merged"}
    assert done.code == 1
    assert "RecursionError" in done.tasks["bad"]["reason"]
    moves = project.events(done.json["session"], "attempt_moved")
    assert [move["cause"] for move in moves if move["state"] == "failed"] == ["internal"]
    assert project.show(done.tasks["bad"]["ref"], "bad") == "work"


def test_an_error_before_the_first_attempt_fails_that_task_and_can_be_retried(project):
    project.env["TEST_FAULTS"] = breaking("ramet.supervisor.scheduling.starts._first_start", "KeyError", task="bad")
    assert project.batch(TASKS).states == {"bad": "failed", "good": "merged"}
    del project.env["TEST_FAULTS"]
    assert project.ramet("resume", "--retry", "--json").states == {"bad": "merged", "good": "merged"}


def test_an_error_after_the_merge_is_only_a_notice(project):
    project.env["TEST_FAULTS"] = breaking("ramet.supervisor.extensions.hooks:Hooks.notify", "KeyError", task="bad")
    done = project.batch(TASKS, jobs=1)
    assert done.states == {"bad": "merged", "good": "merged"}
    assert "Running the hooks for bad failed" in done.err


def test_work_is_landed_again_after_git_has_failed_once(project):
    gate = "ramet.supervisor.gates.basic:BasicGates.no_new_markers"
    project.env["TEST_FAULTS"] = breaking(gate, "ramet.supervisor.git.command:GitError", times=1)
    assert project.batch({"a": "touch a"}).states == {"a": "merged"}
