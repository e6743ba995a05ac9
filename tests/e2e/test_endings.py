"""How a task ends: giving up, `must_change`, causes, and that every report and verdict reaches someone."""

import pytest

from support.standin import WAIT, Refuse, call, calls, shell, spawn, verdict, write

pytestmark = pytest.mark.any_worktree

WORK = {"a": {"prompt": "Work"}}
REVIEWER = "You are the reviewer"


def give_up(reason="The schema is missing."):
    return call("give_up", reason=reason)


def causes(done):
    return {name: row["cause"] for name, row in done.tasks.items()}


def test_an_agent_that_gives_up_fails_with_its_work_saved_and_can_be_retried(project, model):
    model.script("Work", calls(write("half", ""), give_up(), write("after", "")), write("whole", ""), "Done.")
    done = project.batch(WORK)
    row = done.tasks["a"]
    assert done.code == 1
    assert row["state"] == "failed"
    assert row["cause"] == "blocked"
    assert "The schema is missing." in row["reason"]
    assert project.files(row["ref"]) == {"half"}
    assert project.files(done.json["commit"]) == set()
    assert len(model.requests) == 1
    assert "call give_up" in model.requests[0].raw.decode()

    command = row["hint"].split("`")[1]
    retried = project.ramet(*command.split()[1:], "--json")
    assert retried.code == 0
    assert causes(retried) == {"a": None}
    assert project.files(retried.json["branch"]) == {"half", "whole"}


@pytest.mark.parametrize(("arguments", "reason"), [({}, "It gave no reason."), ({"why": "No key."}, "No key.")])
def test_giving_up_counts_whatever_its_arguments(project, model, arguments, reason):
    model.script("Work", write("half", ""), call("give_up", **arguments), "I gave up.")
    row = project.batch(WORK).tasks["a"]
    assert row["cause"] == "blocked"
    assert row["reason"] == f"it gave up: {reason}"


def test_a_parent_hears_why_its_child_gave_up_and_the_session_is_incomplete(project, model):
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    model.script("kid", give_up())
    done = project.ramet("run", "Lead", "--json")
    assert done.code == 1
    assert "it gave up: The schema is missing." in model.seen("Lead")[1].news


def test_a_lead_that_gives_up_blocks_its_children(project, model):
    model.script("Lead", calls(spawn("done"), call("subagent_wait"), spawn("busy"), give_up()))
    model.script("done", write("f", ""), "Done.")
    model.script("busy", shell("hold never"))
    done = project.ramet("run", "Lead", "--json")
    assert done.states == {"lead": "failed", "done": "merged", "busy": "cancelled"}
    assert set(causes(done).values()) == {"blocked"}
    assert project.files(done.json["commit"]) == set()


def test_must_change_fails_only_the_tasks_that_should_have_changed_something(project, model):
    model.script("Look", shell("ls"), "Nothing to do.")
    tasks = {
        "command": "true",
        "agent": {"prompt": "Look"},
        "changes": "touch f",
        "excused": {"command": "true", "must_change": False},
        "reads": {"command": "true", "read_only": True},
    }
    done = project.batch(tasks, must_change=True)
    assert done.code == 1
    assert causes(done) == {"command": "command", "agent": "model", "changes": None, "excused": None, "reads": None}
    assert done.states["agent"] == "failed"
    assert done.states["excused"] == "unchanged"


def test_must_change_is_a_key_of_one_task_and_a_variable_too(project):
    done = project.batch({"a": {"command": "true", "must_change": True}, "b": "true"})
    assert done.states == {"a": "failed", "b": "unchanged"}
    project.env["RAMET_MUST_CHANGE"] = "1"
    assert project.batch({"a": "true"}).states == {"a": "failed"}


def test_must_change_is_refused_where_it_cannot_be_met_or_told(empty):
    assert "git repository" in empty.batch({"a": "true"}, "--must-change").err
    assert "git repository" in empty.batch({"a": {"command": "true", "must_change": True}}).err
    assert "could never meet" in empty.batch({"a": {"command": "true", "must_change": True, "read_only": True}}).err


def test_each_task_that_did_not_land_has_a_cause_and_a_next_step(project, model):
    model.script("Refused", Refuse(400))
    tasks = {
        "lands": "echo one > shared",
        "command": "false",
        "blocked": {"command": "true", "needs": ["command"]},
        "model": {"prompt": "Refused"},
        "limit": {"command": "hold never", "timeout": 0.2},
        "check": {"command": "touch f", "check": "false"},
        "conflict": "printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n' > marked",
        "hook": "touch vetoed",
    }
    done = project.batch(tasks, hooks=[{"on": "before_merge", "command": "! grep -q vetoed"}])
    assert causes(done) == {name: name for name in tasks} | {"lands": None}
    for name, row in done.tasks.items():
        assert ("ramet resume --retry" in (row["hint"] or "")) == (name != "lands")
        assert ("The session keeps its settings" in (row["hint"] or "")) == (name == "limit")
    assert causes(project.ramet("ps", "--json")) == causes(done)
    assert {line["id"]: line["cause"] for line in done.lines if line["type"] == "task"} == causes(done)
    assert causes(project.batch({"a": "true"}, setup="false")) == {"a": "setup"}


def test_a_paused_task_has_a_cause(project, model):
    model.script("Work", shell("true"), "Done.")
    done = project.batch(WORK, "--max-calls=1")
    assert done.states == {"a": "paused"}
    assert causes(done) == {"a": "limit"}
    assert "--retry" not in done.tasks["a"]["hint"]
    assert causes(project.batch({"a": "true", "b": "true"}, "--limit=1")) == {"a": None, "b": "limit"}


def test_the_summary_gives_the_cure_for_a_spent_budget_once(project, model):
    model.script("Work", shell("true"), "Done.")
    done = project.ramet("batch", project.task_file(WORK), "--max-task-tokens=1")
    assert "Paused, for" not in done.out
    assert done.out.endswith(" --max-task-tokens N\n")

    resumed = project.ramet("resume", "--max-task-tokens=100000")
    assert resumed.code == 0
    assert "Add --reopen" in project.ramet("send", "a", "Go on").err


def test_resume_says_that_it_does_not_take_up_an_edited_settings_file(project):
    project.write({".ramet/config.toml": 'setup = "false"'})
    assert project.batch({"a": "true"}).code == 1
    assert "was edited" not in project.ramet("resume").err

    project.write({".ramet/config.toml": 'setup = "true"'})
    retried = project.ramet("resume", "--retry")
    assert retried.code == 1
    assert ".ramet/config.toml was edited after the session began" in retried.err


def test_the_first_report_stands_beside_the_repairs_for_the_parent_and_the_summary(project, model):
    project.commit({"check.sh": "! grep -qs draft f"})
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    model.script("kid", write("f", "draft"), "Run the migration first.", write("f", "final"), "Fixed.")
    done = project.ramet("run", "Lead", "--check", "sh check.sh", "--json")
    assert done.code == 0
    for text in (done.tasks["kid"]["result"], model.seen("Lead")[1].news):
        assert text.index("Run the migration first.") < text.index("Fixed.")


def test_the_printed_summary_shows_the_first_report_of_repaired_work(project, model):
    project.commit({"check.sh": "! grep -qs draft f"})
    model.script("Work", write("f", "draft"), "Migrate first.", write("f", "final"), "Fixed.")
    done = project.ramet("batch", project.task_file(WORK), "--check", "sh check.sh")
    assert "repaired after a failed check; Migrate first." in done.out


def test_remarks_beside_an_approval_reach_the_parent_and_the_summary(project, model):
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    model.script("kid", write("f", ""), "Done.")
    model.script(REVIEWER, verdict(True, "The cache is never emptied."))
    done = project.ramet("run", "Lead", "--observers=on", "--json")
    assert done.code == 0
    assert done.tasks["kid"]["remarks"] == "The cache is never emptied."
    assert "The cache is never emptied." in model.seen("Lead")[1].news
    assert "The cache is never emptied." in done.err


@pytest.mark.parametrize("reply", ["One thing is wrong.\nREVISE\nf is empty.", "APPROVE\nOr rather not.", Refuse(400)])
def test_without_a_verdict_the_work_waits_for_the_user(project, model, reply):
    model.script("Work", write("f", ""), "Done.")
    model.script(REVIEWER, reply)
    done = project.batch(WORK, "--observers=on")
    assert done.code == 4
    assert done.states == {"a": "review"}
    assert "the reviewer gave no verdict" in done.tasks["a"]["reason"]
    assert len(model.seen(REVIEWER)) == 2
    assert project.ramet("merge", "a", "--json").states == {"a": "merged"}


def test_a_reviewer_that_forgot_the_tool_is_asked_again(project, model):
    model.script("Work", write("f", ""), "Done.")
    model.script(REVIEWER, lambda request: verdict(True) if "gave no verdict" in request.news else "Looks fine.")
    assert project.batch(WORK, "--observers=on").states == {"a": "merged"}


def test_work_waits_for_a_reviewer_that_has_no_budget_left(project, model):
    model.script("Work", write("f", ""), "Done.")
    model.script(REVIEWER, verdict(True))
    done = project.batch(WORK, "--observers=on", "--max-calls=2")
    assert done.code == 4
    assert causes(done) == {"a": "limit"}
    assert "budget" in done.tasks["a"]["reason"]
    assert project.ramet("resume", "--max-calls=3", "--json").states == {"a": "merged"}
