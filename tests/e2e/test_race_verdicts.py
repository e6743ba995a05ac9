"""The attempts of a race are offered with the check's verdict on each."""

import signal

import pytest

RACE = {"r": {"command": "touch by-$RAMET_ATTEMPT", "race": 2}}
CHECK = "if test -e by-1; then echo The first is broken; false; fi"


def test_each_attempt_is_offered_with_its_verdict(project):
    done = project.batch(RACE, review=True, check=CHECK, check_retries=0)
    assert done.code == 4
    for attempts in (done.tasks["r"]["offered"], project.ramet("ps", "--json").tasks["r"]["attempts"]):
        verdicts = {row["attempt"]: (row["state"], row["check"], row["check_output"]) for row in attempts}
        assert verdicts == {1: ("review", "failed", "The first is broken"), 2: ("review", "passed", None)}
    assert "Attempt 1: check failed: The first is broken" in done.err
    assert "Attempt 2: check passed" in done.err
    lanes = [line for line in project.ramet("ps").out.splitlines() if "  attempt " in line]
    assert "check failed" in lanes[0]
    assert "check passed" in lanes[1]


@pytest.mark.slow
def test_a_failing_attempt_can_be_picked_but_does_not_land_red(project):
    project.batch(RACE, review=True, check=CHECK, repairs=0)
    project.ramet("merge", "r", "--attempt", "1")
    attempts = project.ramet("ps", "--json").tasks["r"]["attempts"]
    assert {row["attempt"]: row["state"] for row in attempts} == {1: "rejected", 2: "review"}
    assert project.ramet("merge", "r", "--attempt", "2").code == 0
    assert project.files(project.ramet("ps", "--json").json["branch"]) == {"by-2"}


@pytest.mark.slow
def test_only_a_held_race_costs_extra_checks(project):
    tasks = {"held": {"command": "touch held", "review": True}, "free": {"command": "touch free", "race": 2}}
    done = project.batch(tasks, check="true")
    assert done.states == {"held": "review", "free": "merged"}
    assert all(check.get("purpose") != "task" for check in project.events(done.json["session"], "check_started"))
    assert "offered" not in done.tasks["held"]


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_a_verdict_still_offers_each_attempt_with_its_own(project, when):
    tasks = project.task_file(RACE, review=True, check=CHECK, check_retries=0)
    assert project.ramet("batch", tasks, die_at=("work_checked", when)).code == -signal.SIGKILL
    done = project.ramet("resume", "--json")
    assert {row["attempt"]: row["check"] for row in done.tasks["r"]["offered"]} == {1: "failed", 2: "passed"}
