"""`resume --check` judges saved work under a corrected check."""

import itertools
import os
import signal
from collections import Counter

import pytest

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.replay import replay
from support.crashes import assert_nothing_runs
from support.github import GitHub
from support.project import Project, until
from support.runners import RUNNERS
from support.standin import WAIT, call, calls, shell, spawn, write

pytestmark = pytest.mark.any_worktree

NO_BAD = "! ls bad"
MISTYPED = "tset ! -e bad"
GOOD_AND_BAD = {"good": "echo once >> good", "bad": "touch bad"}
SHARDS = 4

slow = pytest.mark.slow


def recheck(project, check=NO_BAD, **options):
    return project.ramet("resume", "--check", check, "--json", **options)


def refs_of_attempts(project):
    return set(project.git("for-each-ref", "refs/ramet/*/attempts/*").splitlines())


def assert_branch_holds(project, done, files):
    branch = done.json["branch"]
    assert project.files(branch) == files, done
    assert project.git("rev-parse", branch) == done.json["commit"]
    merges = Counter(project.landings("--first-parent", branch))
    assert max(merges.values(), default=1) == 1


def without_a_model(project):
    for name in ("RAMET_MODEL", "RAMET_BASE_URL", "RAMET_API_KEY"):
        del project.env[name]


@slow
@pytest.mark.parametrize("first_check", [MISTYPED, "true", ""])
def test_only_the_good_work_ends_on_the_branch(project, first_check):
    first = project.batch(GOOD_AND_BAD, "--check", first_check)
    assert first.states == {"good": "merged", "bad": "merged"}
    saved = refs_of_attempts(project)
    checkout = project.fingerprint()
    done = recheck(project)
    assert done.code == 1
    assert done.states == {"good": "merged", "bad": "rejected"}
    assert done.json["verified"] is True
    assert_branch_holds(project, done, {"good"})
    assert len(project.events(done.json["session"], "attempt_started")) == 2
    assert saved < refs_of_attempts(project)
    assert project.git("rev-parse", done.tasks["bad"]["ref"]) == first.tasks["bad"]["commit"]
    assert project.fingerprint() == checkout
    assert project.ramet("apply").code == 0


@slow
def test_work_that_a_strict_check_rejected_lands_on_the_branch_as_it_was(project):
    tasks = GOOD_AND_BAD | {"after": {"command": "touch after", "needs": ["bad"]}}
    first = project.batch(tasks, check=NO_BAD)
    done = recheck(project, "true")
    assert done.states == {"good": "merged", "bad": "merged", "after": "skipped"}
    assert project.git("rev-parse", f"{done.json['commit']}^") == first.json["commit"]
    retried = project.ramet("resume", "--retry", "--json")
    assert retried.code == 0, retried
    assert_branch_holds(project, retried, {"good", "bad", "after"})


@slow
def test_a_second_typo_loses_nothing(project):
    first = project.batch(GOOD_AND_BAD, check="true")
    mistyped = recheck(project, MISTYPED)
    assert mistyped.code == 1
    assert mistyped.json["commit"] == first.json["commit"]
    assert project.git("rev-parse", first.json["branch"]) == first.json["commit"]
    assert "keeps its old check" in mistyped.err
    assert_branch_holds(project, recheck(project), {"good"})


@slow
@pytest.mark.parametrize("flags", [[], ["--pr-each"]])
def test_a_typo_changes_no_verdict_and_keeps_the_result(project, flags):
    GitHub(project)
    first = project.batch(GOOD_AND_BAD, *flags, check=NO_BAD)
    done = recheck(project, MISTYPED)
    assert done.code == 1
    assert done.states == {"good": "merged", "bad": "rejected"}
    assert "keeps its old check" in done.json["reason"]
    assert done.json["commit"] == first.json["commit"]
    assert project.ramet("resume", "--retry", "--json").states == done.states
    if not flags:
        assert project.ramet("apply").code == 0
        assert project.files("HEAD") == {"good"}


@slow
def test_rejected_work_is_not_merged_onto_applied_work_that_now_fails(project):
    project.batch(GOOD_AND_BAD, check=NO_BAD)
    assert project.ramet("apply").code == 0
    done = recheck(project, "! ls good")
    assert done.states == {"good": "merged", "bad": "rejected"}
    assert done.json["verified"] is False


@slow
def test_the_summary_says_that_work_is_unjudged_until_it_is_judged(project):
    first = project.batch(GOOD_AND_BAD, check=MISTYPED)
    for done in (first, recheck(project, "tset again")):
        assert "the merged work is unjudged" in done.err
        assert "Next: ramet resume --check CMD" in done.err
    assert "the merged work is unjudged" not in recheck(project).err


@slow
def test_a_parents_line_does_not_bring_back_work_that_is_now_rejected(project, model):
    first_turn = [shell("hold work; touch mine"), "Done."]
    follow_up = [calls(spawn("Help"), WAIT), "Done."]
    model.script("Work", *first_turn, *follow_up, calls(spawn("Again"), WAIT), "Verified.")
    model.script("Help", write("help", ""), "Done.")
    model.script("Again", "Done.")
    running = project.start_batch({"first": "touch bad feature", "late": {"prompt": "Work"}}, check="true")
    running.reach("first", "merged")
    project.release("work")
    assert running.finish().code == 0
    assert project.ramet("send", "late", "More", "--reopen").code == 0
    assert recheck(project).states["first"] == "rejected"
    project.ramet("discard", "first")
    done = project.ramet("resume", "--retry", "--json")
    assert done.states["late"] == "merged", done
    assert_branch_holds(project, done, {"mine", "help"})


@slow
def test_no_task_brings_in_work_that_is_now_rejected(project):
    tasks = {
        "good": "touch good",
        "on-good": {"command": "touch on-good", "needs": ["good"]},
        "bad": {"command": "touch bad", "needs": ["on-good"]},
        "on-bad": {"command": "touch on-bad", "needs": ["bad"]},
        # The check passes on this one's files, although they hold a part of the rejected work.
        "held": {"command": "mv bad hidden", "needs": ["on-bad"], "review": True},
    }
    project.batch(tasks, check="true")
    done = recheck(project)
    assert done.states == {
        "good": "merged",
        "on-good": "merged",
        "bad": "rejected",
        "on-bad": "conflict",
        "held": "review",
    }
    assert "bad" in done.tasks["on-bad"]["reason"].splitlines()[0]
    assert project.ramet("merge", "held").code == 1
    assert_branch_holds(project, done, {"good", "on-good"})


@slow
def test_agents_are_not_called_until_a_retry(project, model):
    def mend_if_told(request):
        return shell("mv bad mended") if "was not merged" in request.news else "Mended."

    model.script("Good", write("good", ""), "Run the migration first.")
    model.script("Bad", write("bad", ""), "Done.", mend_if_told, "Mended.")
    model.script("You are the reviewer", "APPROVE")
    project.env["RAMET_OBSERVERS"] = "on"
    first = project.batch({"good": {"prompt": "Good"}, "bad": {"prompt": "Bad"}}, check=MISTYPED)
    assert first.states == {"good": "merged", "bad": "merged"}
    requests = len(model.requests)
    with_model = dict(project.env)
    without_a_model(project)
    done = recheck(project)
    assert done.states == {"good": "merged", "bad": "rejected"}, done
    assert done.tasks["good"]["result"] == "Run the migration first."
    assert len(model.requests) == requests
    assert "Run the migration first." in project.ramet("logs", "good").out
    assert "b/good" in project.ramet("diff", "good").out

    project.env = with_model
    retried = project.ramet("resume", "--retry", "--json")
    assert retried.code == 0, retried
    assert_branch_holds(project, retried, {"good", "mended"})
    assert replay(SessionFolder(project.folder(done.json["session"]))).difference is None
    assert project.ramet("export").code == 0


@slow
def test_a_rejected_child_joins_the_result_after_its_parent(project, model):
    model.script("Lead", write("own", ""), spawn("kid"), WAIT, "Done.")
    model.script("kid", write("bad", ""), "Done.")
    project.env["RAMET_REPAIRS"] = "0"
    first = project.ramet("run", "Lead", "--check", NO_BAD, "--json")
    assert first.states == {"lead": "merged", "kid": "rejected"}
    done = recheck(project, "true")
    assert done.code == 0, done
    assert_branch_holds(project, done, {"own", "bad"})


@slow
def test_any_lane_of_a_rejected_race_can_land_and_only_one_does(project):
    race = {"command": "touch shy; [ $RAMET_ATTEMPT = 1 ] && touch bad; touch by-$RAMET_ATTEMPT", "race": 3}
    assert project.batch({"race": race}, check="! ls shy").states == {"race": "rejected"}
    done = recheck(project)
    assert done.code == 0, done
    assert project.files(done.json["branch"]) in ({"shy", "by-2"}, {"shy", "by-3"})


@slow
def test_work_that_the_reviewer_has_not_read_waits_for_it(project, model):
    model.script("Work", write("good", ""), "Done.")
    model.script("You are the reviewer", "APPROVE")
    project.env["RAMET_OBSERVERS"] = "on"
    first = project.batch({"a": {"prompt": "Work", "check": "command -v up"}}, repairs=0)
    assert first.states == {"a": "rejected"}
    project.program("up", "")
    requests = len(model.requests)
    done = recheck(project)
    assert done.code == 4, done
    assert "the reviewer has yet to read it" in done.tasks["a"]["reason"]
    assert len(model.requests) == requests
    assert project.ramet("resume").code == 0
    assert len(model.seen("You are the reviewer")) == 1


@slow
def test_work_stays_until_its_failed_follow_up_is_discarded(project, model):
    model.script("Work", write("bad", ""), "Done.", call("give_up", reason="No."))
    project.batch({"a": {"prompt": "Work"}}, check="true")
    assert project.ramet("send", "a", "More", "--reopen").code == 1
    done = recheck(project)
    assert done.states == {"a": "failed"}
    assert "the follow-up of a is unfinished or has failed" in done.err
    project.ramet("discard", "a")
    done = recheck(project)
    assert done.states == {"a": "rejected"}
    assert done.json["commit"] == project.git("rev-parse", "HEAD")
    assert project.git("branch", "--list", "ramet/*") == ""


@slow
@pytest.mark.parametrize("first_check", ["pytest -q", MISTYPED])
def test_known_failures_can_be_allowed_afterwards(project, first_check):
    runner = RUNNERS["pytest"]
    runner.prepare(project)
    base = project.commit(runner.tests("all", {"old": "false", "tidy": NO_BAD}))
    denied = project.batch(GOOD_AND_BAD, check=first_check, repairs=0)
    if first_check == MISTYPED:
        denied = recheck(project, runner.check)
    assert denied.states == {"good": "merged", "bad": "rejected"}
    assert denied.tasks["bad"]["failed_tests"] == [runner.name("all", "tidy")]
    assert denied.err.count("Failed tests: ") == 1
    assert denied.json["commit"] is None
    assert runner.name("all", "old") in denied.json["reason"]
    assert "Next: ramet resume --known-failures allow" in denied.err
    allowed = project.ramet("resume", "--known-failures", "allow", "--json")
    assert allowed.states == denied.states
    assert allowed.json["known_failures"] == [runner.name("all", "old")]
    assert "The check passed on it, apart from 1 known failure." in allowed.err
    assert_branch_holds(project, allowed, project.files(base) | {"good"})


@slow
def test_a_goal_stays_met_without_another_audit(project, model):
    model.script("Lead", write("own", ""), "Done.")
    model.script("You are the auditor", "PASS")
    project.env["RAMET_CHECK"] = MISTYPED
    assert project.ramet("goal", "Lead", "--check", "ls own").code == 1
    requests = len(model.requests)
    done = recheck(project, "test -e README.md && ! ls own")
    assert done.json["goal"]["met"] is False
    done = recheck(project)
    assert done.code == 0, done
    assert done.json["goal"]["met"] is True
    assert len(model.requests) == requests


@slow
def test_unfinished_tasks_wait_for_a_plain_resume(project):
    running = project.start_batch(GOOD_AND_BAD | {"late": "hold late; touch late"}, check=MISTYPED, merge_window=0.1)
    for name in GOOD_AND_BAD:
        running.reach(name, "merged")
    until(lambda: len(project.events(running.session, "task_ended")) == len(GOOD_AND_BAD), "their ends to be logged")
    running.prints("holding late")
    os.kill(running.process.pid, signal.SIGKILL)
    running.finish()
    assert_nothing_runs(project)
    done = recheck(project)
    assert done.code == 4, done
    assert done.states == {"good": "merged", "bad": "rejected", "late": "paused"}
    assert "`ramet resume` goes on" in done.json["reason"]
    project.release("late")
    assert_branch_holds(project, project.ramet("resume", "--json"), {"good", "late"})


@slow
def test_applied_work_stays_and_only_later_work_is_taken_back(project):
    held = {name: {"command": f"touch {name}", "review": True} for name in ("good", "bad")}
    project.batch({"applied": "touch applied", **held}, check="true")
    assert project.ramet("apply").code == 0
    applied = project.git("rev-parse", "HEAD")
    assert project.ramet("merge", "--all").code == 0
    done = recheck(project)
    assert done.states == {"applied": "merged", "good": "merged", "bad": "rejected"}
    assert "The work of applied stays merged" in done.err
    assert project.git("rev-parse", f"{done.json['commit']}^") == applied
    assert_branch_holds(project, done, {"applied", "good"})


@slow
@pytest.mark.parametrize("synced", [False, True])
def test_the_users_commits_on_the_branch_stay_there(project, synced):
    branch = project.batch(GOOD_AND_BAD, check="true").json["branch"]
    project.git("checkout", "-q", branch)
    mine = project.commit({"mine": ""})
    project.git("checkout", "-q", "main")
    if synced:
        assert project.ramet("sync", branch).code == 0
    before = project.git("rev-parse", branch)
    done = recheck(project)
    assert done.code == 1
    assert done.json["verified"] is False
    assert "stays merged" in done.err
    assert project.git("rev-parse", branch) == before
    assert mine in project.git("rev-list", branch)


@slow
def test_work_is_judged_on_top_of_what_the_user_has_synced(project):
    project.batch(GOOD_AND_BAD, check=MISTYPED)
    project.commit({"check.sh": NO_BAD})
    project.ramet("sync")
    done = recheck(project, "sh check.sh")
    assert done.states == {"good": "merged", "bad": "rejected", "sync": "merged"}
    assert_branch_holds(project, done, {"good", "check.sh"})
    assert project.ramet("apply").code == 0


@slow
def test_each_pull_request_is_judged_again_and_none_is_opened_twice(project):
    github = GitHub(project)
    first = project.batch(GOOD_AND_BAD | {"shy": "touch shy"}, "--pr-each", check="! ls shy")
    assert first.states == {"good": "merged", "bad": "merged", "shy": "rejected"}
    (project.top / "pulls").write_text("")  # a person has merged or closed them
    done = recheck(project)
    assert done.states == {"good": "merged", "bad": "rejected", "shy": "merged"}, done
    assert first.tasks["bad"]["pull_request"] in done.tasks["bad"]["reason"]
    assert [pull["title"] for pull in github.pulls] == ["Run touch shy"]


@slow
def test_pull_requests_that_a_typo_and_then_an_old_failure_kept_back_are_opened(project):
    runner = RUNNERS["pytest"]
    runner.prepare(project)
    project.commit(runner.tests("all", {"old": "false", "tidy": NO_BAD}))
    github = GitHub(project)
    assert project.batch(GOOD_AND_BAD, "--pr-each", check=MISTYPED).states == {"good": "failed", "bad": "failed"}
    denied = recheck(project, runner.check)
    assert denied.states == {"good": "failed", "bad": "rejected"}
    assert "Next: ramet resume --known-failures allow" in denied.err
    allowed = project.ramet("resume", "--known-failures", "allow", "--json")
    assert allowed.states == {"good": "merged", "bad": "rejected"}
    assert allowed.json["known_failures"] == [runner.name("all", "old")]
    (pull,) = github.pulls
    assert f"apart from 1 known failure that the base has too: `{runner.name('all', 'old')}`." in pull["body"]


@slow
@pytest.mark.linux
def test_held_work_can_be_merged_while_the_work_below_it_is_still_requeued(project):
    held = {"command": "touch held", "needs": ["good"], "review": True}
    session = project.batch(GOOD_AND_BAD | {"held": held}, check="true", jobs=1, merge_window=0.01).json["session"]
    running = project.start("resume", "--check", f"{NO_BAD} && if ls good; then hold check; fi", "--json")
    until(lambda: project.events(session, "work_requeued"), "the work to be requeued")
    os.kill(running.process.pid, signal.SIGKILL)
    running.finish()
    assert_nothing_runs(project)
    project.release("check")
    # It must not wait for ever. Whether it lands depends on whether it started before `bad` was merged.
    assert project.ramet("merge", "held", "--json").states["held"] in ("merged", "conflict")
    assert "bad" not in project.files(project.ramet("resume", "--json").json["branch"])


@slow
def test_a_plain_folder_is_checked_again(empty):
    assert empty.batch({"a": "echo once >> a"}, check=MISTYPED).code == 1
    assert recheck(empty).code == 0
    assert (empty.root / "a").read_text() == "once\n"


@pytest.mark.parametrize(
    ("flags", "complaint"), [(["--check", ""], "--check is empty"), (["--check", "true", "--retry"], "--retry")]
)
def test_what_cannot_be_meant_is_refused(project, flags, complaint):
    project.batch({"a": "true"})
    done = project.ramet("resume", *flags)
    assert done.code == 2
    assert complaint in done.err


@pytest.mark.exhaustive
@pytest.mark.linux
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_kill_at_any_record_changes_nothing(tmp_path, shard):
    tasks = {
        "good": "echo once >> good",
        "bad": {"command": "touch bad", "needs": ["good"]},
        "on-bad": {"command": "touch on-bad", "needs": ["bad"]},
        "shy": "touch shy",
    }
    for boundary in itertools.count(1 + shard, SHARDS):
        (tmp_path / str(boundary)).mkdir()
        project = Project(tmp_path / str(boundary))
        project.init()
        session = project.batch(tasks, check="! ls shy", repairs=0, merge_window=0.1).json["session"]
        saved = refs_of_attempts(project)
        # Between two records lie the effects of the first, so the kills take turns at coming before and after them.
        die_at = (boundary, "after") if boundary // SHARDS % 2 == shard % 2 else (boundary + 1, "before")
        print(f"killed at {die_at}")
        done = first = recheck(project, die_at=die_at)
        if first.code == -signal.SIGKILL:
            assert_nothing_runs(project)
            done = project.ramet("resume", "--json")
        assert done.states == {"good": "merged", "bad": "rejected", "on-bad": "conflict", "shy": "merged"}, done
        assert_branch_holds(project, done, {"good", "shy"})
        assert project.show(done.json["branch"], "good") == "once"
        assert len(project.events(session, "attempt_started")) == len(tasks)
        assert len(project.events(session, "work_requeued")) == 1
        assert saved < refs_of_attempts(project)
        if done is first:
            assert boundary > 15
            return
