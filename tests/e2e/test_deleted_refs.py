"""The user deletes the session's refs, and perhaps prunes what they held."""

import signal

import pytest

from support.standin import WAIT, shell, spawn, write

pytestmark = pytest.mark.slow


def delete_refs(project, *, prune):
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/ramet").split():
        project.git("update-ref", "-d", ref)
    if prune:
        project.git("gc", "-q", "--prune=now")


def test_refs_are_made_again_and_every_task_goes_on(project):
    tasks = {"early": "touch early", "refused": "touch refused; exit 1", "late": "hold late; touch late"}
    running = project.start_batch(tasks)
    running.reach("early", "merged")
    running.reach("refused", "failed")
    delete_refs(project, prune=False)
    project.release("late")
    done = running.finish()
    assert done.states == {"early": "merged", "refused": "failed", "late": "merged"}, done
    assert project.files(done.json["branch"]) == {"early", "late"}
    assert project.files(done.tasks["refused"]["ref"]) == {"refused"}


def test_only_the_task_whose_work_was_pruned_fails_and_a_retry_does_it_again(project):
    tasks = {"early": "touch early", "held": {"command": "touch held", "review": True}, "late": "hold late; touch late"}
    running = project.start_batch(tasks)
    running.reach("early", "merged")
    running.reach("held", "review")
    delete_refs(project, prune=True)
    project.release("late")
    done = running.finish()
    assert done.states == {"early": "merged", "held": "failed", "late": "merged"}, done
    row = done.tasks["held"]
    assert "is lost" in row["reason"]
    assert row["ref"] is None
    assert row["cause"] == "machine"
    assert "git merge" not in row["hint"]
    assert "is lost" in project.ramet("diff", "held").err

    assert project.ramet("resume", "--retry", "--json").states["held"] == "review"
    assert project.ramet("merge", "held").code == 0
    assert project.files(done.json["branch"]) == {"early", "held", "late"}
    project.git("fsck", "--strict")


def test_held_work_that_is_pruned_after_the_session_stopped_is_not_said_to_be_saved(project):
    running = project.start_batch({"a": {"command": "touch a", "needs": ["b"]}, "b": "touch b"}, "--review")
    assert running.finish().code == 4
    delete_refs(project, prune=True)
    refused = project.ramet("merge", "b")
    assert refused.code == 1
    assert "fault" not in refused.err
    resumed = project.ramet("resume")
    assert resumed.code == 1
    assert "is lost" in resumed.out + resumed.err
    assert "is saved" not in resumed.out + resumed.err
    assert project.ramet("ps").code == 0
    assert project.ramet("gc", "--older-than", "0s", "--json").code == 0
    assert not list(project.state.glob("sessions/*/*/session.jsonl"))


def test_merged_work_that_no_branch_held_is_done_again(project, model):
    model.script("Work", write("a", "first"), "Done.", write("a", "second"), "Done again.")
    tasks = {"a": {"prompt": "Work"}, "mend": "hold mend; touch mended"}
    running = project.start_batch(tasks, check="test -e mended")
    running.reach("a", "merged")
    delete_refs(project, prune=True)
    project.release("mend")
    done = running.finish()
    assert done.states == {"a": "failed", "mend": "merged"}, done
    assert done.code == 1

    again = project.ramet("resume", "--retry", "--json")
    assert again.code == 0, again
    assert project.show(again.json["branch"], "a") == "second"


def test_a_parent_keeps_its_files_and_hears_that_a_childs_work_is_lost(project, model):
    steps = [write("own", "kept"), spawn("child"), shell("hold lead"), WAIT, "Done."]
    model.script("Lead", *steps)
    model.script("child", write("theirs", ""), "Done.")
    running = project.start_batch({"lead": {"prompt": "Lead"}})
    running.reach("child", "merged")
    delete_refs(project, prune=True)
    project.release("lead")
    done = running.finish()
    assert done.states == {"lead": "merged", "child": "failed"}, done
    assert done.code == 1
    assert project.show(done.json["branch"], "own") == "kept"
    assert "is lost" in str(model.requests[-1])


def test_commands_name_a_result_that_was_pruned_and_their_cure_works(project):
    done = project.batch({"a": "touch a"})
    project.git("branch", "-D", done.json["branch"])
    delete_refs(project, prune=True)
    cure = f"resume --retry --session {done.json['session']}"
    for command in ("diff", "diff a", "apply", "drop a", "pr --dry-run"):
        refused = project.ramet(*command.split())
        assert refused.code == 1, refused
        assert f"git has pruned it since. `ramet {cure}`" in refused.err
    assert project.ramet(*cure.split()).code == 0
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"a"}


def test_a_pruned_snapshot_of_the_users_files_is_named(project):
    project.write({"uncommitted": "edit"})
    assert project.batch({"a": "touch a"}, "--dirty", "--review", check="false").code == 4
    delete_refs(project, prune=True)
    resumed = project.ramet("resume")
    assert resumed.code == 1
    assert "Start a new session" in resumed.err
    assert project.ramet("ps").code == 0
    assert project.ramet("gc", "--older-than", "0s", "--force").code == 0
    assert not list(project.state.glob("sessions/*/*/session.jsonl"))


def test_one_retry_is_enough_for_work_that_was_pruned_after_the_session_stopped(project):
    assert project.batch({"a": "touch a"}, "--review").code == 4
    delete_refs(project, prune=True)
    assert project.ramet("resume", "--retry", "--json").states == {"a": "review"}
    assert project.ramet("merge", "a").code == 0


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_while_a_loss_is_logged_hides_nothing(project, when):
    assert project.batch({"a": "touch a"}, "--review").code == 4
    delete_refs(project, prune=True)
    assert project.ramet("resume", die_at=("work_lost", when)).code == -signal.SIGKILL
    resumed = project.ramet("resume", "--json")
    assert resumed.states == {"a": "failed"}
    assert "is lost" in resumed.tasks["a"]["reason"]
    assert project.ramet("resume", "--retry", "--json").states == {"a": "review"}
