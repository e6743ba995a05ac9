"""The seven promises, under errors of the machine, odd replies, and a user who changes the repository meanwhile.

`FAULT_SEEDS=40` runs that many seeds. A seed fixes the dice, but the order in which tasks throw them varies, so a
failure's report lists the faults that it had.
"""

import os

import pytest

from ramet.supervisor.log.store import SessionFolder
from support.faults import at_random
from support.project import processes_with, until
from support.promises import Trial

pytestmark = [pytest.mark.linux, pytest.mark.slow]

SEEDS = range(int(os.environ.get("FAULT_SEEDS", "2")))
TROUBLED_RUNS = 2
CALM_RUNS = 4


def run(project, trial, args, faults):
    """Run one supervisor to its end, and cancel the task that sleeps as soon as it does."""
    if faults:
        project.env["TEST_FAULTS"] = faults
    running = project.start(*args, "--json")
    project.env.pop("TEST_FAULTS", None)
    while until(lambda: running.process.poll() is not None or processes_with(trial.sleep)) is not True:
        if project.ramet("cancel", "sleeper").code == 0:
            assert not processes_with(trial.sleep)
    return running.finish()


def assert_nobody_is_blamed(session, injected):
    """Only the check, the model's odd replies and a disk's input and output errors may keep a task from landing."""
    for attempt in session.attempts.values():
        if attempt.state == "failed" and not attempt.again:
            allowed = ("model", "machine") if "EIO" in injected else ("model",)
            assert attempt.cause in allowed, f"{attempt.task.id}: {attempt.reason}"
        if attempt.state == "rejected":
            assert attempt.task.id == "red", f"{attempt.task.id}: {attempt.reason}"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_after_every_run(project, model, seed):
    trial = Trial(project, model, seed)
    record = project.top / "faults"
    args = ["batch", trial.task_file()]
    for number in range(TROUBLED_RUNS + CALM_RUNS):
        trial.troubled = number < TROUBLED_RUNS
        faults = at_random(f"{seed}/{number}", limit=6, record=record) if trial.troubled else None
        done = run(project, trial, args, faults)
        print(f"Run {number}: {done}\nFaults so far:\n{record.read_text()}")
        assert done.code in (0, 1, 4)
        (folder,) = (log.parent for log in project.state.glob("sessions/*/*/session.jsonl"))
        trial.assert_promises(folder, done.code)
        session = SessionFolder(folder).read()
        assert_nobody_is_blamed(session, record.read_text())
        assert project.ramet("ps").code == 0
        if done.code == 0:
            return
        red = session.tasks["red"]
        if red.ending and not red.ok:
            assert project.ramet("discard", "red").code == 0
        args = ["resume", "--retry"]
    pytest.fail("the session did not finish once the trouble had stopped")
