"""What `ramet diff` shows for a task that had several rounds, and for work that has only reached a lead."""

import pytest

from support.standin import WAIT, calls, shell, spawn, write

pytestmark = pytest.mark.slow


def changed_lines(patch):
    return [line for line in patch.splitlines() if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]


def test_a_diff_holds_every_round_and_nothing_that_others_did_between_them(project, model):
    project.commit({"list": "top\n"})
    rounds = [shell("echo first >> list; echo 1 > own"), "Done.", shell("echo second >> list"), "Done.", "Yes."]
    model.script("Work", *rounds)
    tasks = {"agent": {"prompt": "Work"}, "other": {"command": "echo other | tee -a list other", "needs": ["agent"]}}
    assert project.batch(tasks).code == 0
    assert project.ramet("send", "agent", "Add a line.", "--reopen").code == 0
    shown = project.ramet("diff", "agent", "--json").json
    assert changed_lines(shown["patch"]) == ["+first", "+second", "+1"]
    assert shown["files"] == ["list", "own"]

    assert project.ramet("send", "agent", "Is that all?", "--reopen").code == 0
    assert changed_lines(project.ramet("diff", "agent").out) == ["+first", "+second", "+1"]
    assert project.ramet("branch", "agent", "kept").code == 0
    assert project.show("kept", "list") == "top\nfirst\nother\nsecond"


def test_work_that_has_only_reached_the_lead_is_shown_as_that(project, model):
    model.script("Lead", calls(spawn("quick"), spawn("slow"), WAIT), "Done.")
    model.script("quick", write("quick", "1\n"), "Done.")
    model.script("slow", shell("hold slow"), "Done.")
    running = project.start("run", "Lead", "--json")
    running.reach("quick", "merged")
    row = project.ramet("ps", "--json").tasks["quick"]
    assert row["state"] == "merged"
    assert row["only_in"] == "lead"
    assert "only into lead" in project.ramet("ps").out
    for command in (["diff"], ["apply"], ["pr", "--dry-run"]):
        told = project.ramet(*command)
        assert "The work of quick has reached only lead" in told.out + told.err, told
        assert "already in your" not in told.out

    project.release("slow")
    assert running.finish().tasks["quick"]["only_in"] is None
    assert project.ramet("diff").err == ""
