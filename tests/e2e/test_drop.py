"""`ramet drop` takes landed work out of the result."""

import subprocess

import pytest

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.replay import replay
from support.crashes import assert_nothing_runs
from support.deliveries import straight_line
from support.github import GitHub
from support.project import until
from support.standin import WAIT, calls, shell, spawn, write

pytestmark = [pytest.mark.any_worktree, pytest.mark.slow]

CHANGELOG = {"CHANGELOG.md": "# Changes\n\n- old\n"}
# `user` is of no use without `library`.
CHECK = "if test -e user && test ! -e library; then echo user is broken; exit 1; fi"


def with_entry(name):
    text = f"{{ head -2 CHANGELOG.md; echo '- {name}'; tail -n +3 CHANGELOG.md; }}"
    return f"touch {name}; {text} > new; mv new CHANGELOG.md"


def entries(project, commit):
    return sorted(project.show(commit, "CHANGELOG.md").splitlines()[2:])


def test_applied_work_is_dropped_once_and_the_next_apply_takes_it_out(project):
    project.commit(CHANGELOG)
    done = project.batch({name: with_entry(name) for name in "abc"}, check="true")
    branch = done.json["branch"]
    assert project.ramet("apply").code == 0

    dropped = project.ramet("drop", "b", "--json")
    assert dropped.code == 0, dropped
    assert dropped.states == {"b": "discarded"}
    assert 'You have applied the work of "b"' in dropped.err
    assert project.files(branch) == {"CHANGELOG.md", "a", "c"}
    assert entries(project, branch) == ["- a", "- c", "- old"]
    assert project.git("rev-parse", f"{branch}^") == done.json["commit"]
    assert project.git("log", "-1", "--format=%s", branch).startswith('Revert "')
    checked = project.events(done.json["session"], "check_started")[-1]
    assert checked["tree"] == project.git("rev-parse", f"{branch}^{{tree}}")

    again = project.ramet("drop", "b")
    assert again.code == 0, again
    assert 'The work of "b" was dropped already.' in again.err
    retried = project.ramet("resume", "--retry", "--json")
    assert retried.code == 0, retried
    assert retried.states == {"a": "merged", "b": "discarded", "c": "merged"}
    assert project.git("rev-parse", f"{branch}^") == done.json["commit"]
    assert project.ramet("apply").code == 0
    assert not (project.root / "b").exists()
    assert "b" in project.files(project.ramet("branch", "b").out.strip())


def test_a_straight_history_has_a_revert_only_of_the_dropped_work_that_it_had(project):
    project.commit(CHANGELOG)
    project.batch({name: with_entry(name) for name in "abc"}, history="tasks")
    assert project.ramet("drop", "a").code == 0
    assert project.ramet("apply").code == 0
    assert len(project.git("log", "--format=%s").splitlines()) == 4
    assert "a" not in project.git("log", "--format=", "--name-only").split()

    assert 'You have applied the work of "b"' in project.ramet("drop", "b").err
    assert project.ramet("apply").code == 0
    assert project.git("log", "-1", "--format=%s") == 'Revert "Update CHANGELOG.md and b"'
    assert project.git("show", "--format=", "--name-only").split() == ["CHANGELOG.md", "b"]
    assert entries(project, "HEAD") == ["- c", "- old"]

    assert project.ramet("drop", "c").code == 0
    assert project.ramet("apply", "--history", "single").code == 0
    assert project.git("log", "-1", "--format=%s") == 'Revert "Update CHANGELOG.md and c"'
    assert project.git("diff", "HEAD~4") == ""


def test_a_drop_on_which_other_work_depends_says_why_and_changes_nothing(project):
    project.commit({"text": "one\n"})
    running = project.start_batch(
        {
            "library": "touch library",
            "first": "echo two > text",
            "needed": "touch needed",
            "needy": {"command": "touch needy", "needs": ["needed"]},
            "user": {"command": "touch user", "needs": ["slow"]},
            "second": {"command": "echo three > text", "needs": ["slow"]},
            "slow": "hold slow",
        },
        check=CHECK,
    )
    for name in ("library", "first"):
        running.reach(name, "merged")
    early = project.ramet("drop", "user")
    assert early.code == 1
    assert '"user" is queued, so it is not in the result yet' in early.err
    project.release("slow")
    done = running.finish()
    session = done.json["session"]
    reasons = {
        "needed": ('"needy" needs "needed"', "needed needy"),
        "first": ('the work of "second" builds on what "first" changed in text', "first second"),
        "library": ('the check fails without "library"', "library user"),
    }
    for name, (reason, names) in reasons.items():
        refused = project.ramet("drop", name)
        assert refused.code == 1, refused
        assert reason in refused.err
        assert f"ramet drop --session {session} {names}" in refused.err
    assert "changed nothing" in project.ramet("drop", "slow").err
    assert project.ramet("drop", "nobody").code == 2
    assert project.git("rev-parse", done.json["branch"]) == done.json["commit"]
    assert project.events(session)[-1]["exit"] == 0

    assert project.ramet("drop", "library", "user", "first", "second").code == 0
    assert project.files(done.json["branch"]) == {"text", "needed", "needy"}
    assert project.show(done.json["branch"], "text") == "one"


def test_work_that_passes_during_a_drop_waits_for_it_and_is_checked_again(project):
    # Only the tree of the drop is held in its check.
    check = 'test "$(ls | xargs)" != "README.md kept" || hold drop'
    tasks = {"unwanted": "touch unwanted", "kept": "hold kept; touch kept", "late": "hold late; touch late"}
    running = project.start_batch(tasks, check=check, check_jobs=2)
    running.reach("unwanted", "merged")
    project.release("kept")
    running.reach("kept", "merged")
    session = running.session
    started = len(project.events(session, "check_started"))
    dropping = project.start("drop", "unwanted")
    until(lambda: len(project.events(session, "check_started")) > started, "the drop's check")
    project.release("late")
    until(lambda: len(project.events(session, "check_finished")) > started, "the check of the late work")
    project.release("drop")
    assert dropping.finish().code == 0

    done = running.finish()
    assert done.code == 0, done
    branch = done.json["branch"]
    assert project.files(branch) == {"kept", "late"}
    assert project.git("log", "-1", "--format=%s", f"{branch}^").startswith("Revert ")
    assert project.events(session, "check_started")[-1]["tree"] == project.git("rev-parse", f"{branch}^{{tree}}")


def test_work_in_flight_is_told_of_a_drop_and_does_not_bring_it_back(project, model):
    project.commit({"shared": "1\n2\n3\n4\n5\n"})
    model.script("Extend", shell("hold extend; echo 6 >> shared"), "Done.")
    running = project.start_batch(
        {
            "unwanted": "touch unwanted; { echo 0; cat shared; } > new; mv new shared",
            "gate": "hold gate",
            "extend": {"prompt": "Extend", "needs": ["gate"]},
        },
        check="true",
    )
    running.reach("unwanted", "merged")
    project.release("gate")
    until(lambda: model.seen("Extend"), "the agent to begin")
    dropped = project.ramet("drop", "unwanted", "--json")
    assert dropped.code == 0, dropped
    assert project.files(f"ramet/{running.session}") == {"shared"}
    project.release("extend")

    done = running.finish()
    assert done.code == 0, done
    assert done.states == {"unwanted": "discarded", "gate": "unchanged", "extend": "merged"}
    assert project.files(done.json["branch"]) == {"shared"}
    assert project.show(done.json["branch"], "shared") == "1\n2\n3\n4\n5\n6"
    assert 'The user has dropped the work of "unwanted"' in model.seen("Extend")[-1].news
    notices = [event["text"] for event in project.events(done.json["session"], "noticed")]
    assert any("extend was begun on the work of unwanted" in notice for notice in notices)


def test_a_dropped_child_stays_out_of_its_leads_next_turn_and_out_of_a_recheck(project, model):
    project.commit(CHANGELOG)
    model.script(
        "Lead",
        calls(write("plan", "x"), spawn("a"), WAIT),
        calls(spawn("b"), WAIT),
        "Done.",
        shell("ls > seen"),
        "Done.",
    )
    for name in "ab":
        model.script(name, shell(with_entry(name)), "Done.")
    done = project.ramet("run", "Lead", "--check", "true", "--json")
    branch = done.json["branch"]

    # The entry of `b` was written beside that of `a`.
    assert project.ramet("drop", "a", "--json").states == {"a": "discarded"}
    assert entries(project, branch) == ["- b", "- old"]
    assert project.ramet("send", "--reopen", "lead", "Look around").code == 0
    assert any('dropped the work of "a"' in text for _, text in model.seen("Lead")[3].turns)
    assert project.show(branch, "seen").split() == ["CHANGELOG.md", "README.md", "b", "plan", "seen"]

    rechecked = project.ramet("resume", "--check", "test ! -e seen", "--json")
    assert rechecked.states == {"lead": "rejected", "a": "discarded", "b": "merged"}, rechecked
    assert project.files(branch) == {"CHANGELOG.md", "b", "plan"}
    family = project.ramet("drop", "lead", "--json")
    assert family.states == {"lead": "discarded", "b": "discarded"}, family
    assert project.git("diff", "HEAD", branch) == ""
    assert project.events(done.json["session"])[-1]["exit"] == 0


def test_a_recheck_judges_the_work_that_stays_and_not_the_dropped(project):
    done = project.batch({name: f"touch {name}" for name in ("good", "bad", "gone")}, check="true")
    assert project.ramet("drop", "gone").code == 0
    rechecked = project.ramet("resume", "--check", "test ! -e bad", "--json")
    assert rechecked.states == {"good": "merged", "bad": "rejected", "gone": "discarded"}, rechecked
    assert project.files(done.json["branch"]) == {"good"}


def test_a_drop_survives_a_kill_before_and_after_each_of_its_records(project):
    done = project.batch({name: f"touch {name}" for name in "abcde"}, check="true")
    branch = done.json["branch"]
    too_early = [("drop_asked", "before"), ("drop_asked", "after"), ("work_dropped", "before")]
    for moment in too_early:
        assert project.ramet("drop", "a", die_at=moment).code < 0
    resumed = project.ramet("resume", "--json")
    assert resumed.code == 0, resumed
    assert set(resumed.states.values()) == {"merged"}
    assert project.git("rev-parse", branch) == done.json["commit"]

    left = set("abcde")
    too_late = [("work_dropped", "after"), ("branch_moved", "before"), ("choice_passed", "before")]
    for name, moment in zip("abcd", [*too_late, ("choice_passed", "after")], strict=True):
        assert project.ramet("drop", name, die_at=moment).code < 0
        again = project.ramet("drop", name, "--json")
        assert again.code == 0, again
        assert again.states == {name: "discarded"}
        left.remove(name)
        assert project.files(branch) == left
    assert project.git("rev-list", "--count", f"{done.json['commit']}..{branch}") == "4"
    assert project.events(done.json["session"])[-1]["exit"] == 0
    assert_nothing_runs(project)
    assert replay(SessionFolder(project.folder(done.json["session"]))).difference is None


def test_a_task_that_was_dropped_and_done_again_replaces_its_delivered_work(project, model):
    project.commit(CHANGELOG)
    model.script("Add", shell(f"hold add; {with_entry('old-way')}"), "Done.", shell(with_entry("new-way")), "Done.")
    running = project.start_batch({"add": {"prompt": "Add"}, "other": with_entry("other")}, history="tasks")
    running.reach("other", "merged")
    project.release("add")
    running.finish()
    assert project.ramet("apply", "add").code == 0
    assert project.ramet("drop", "add").code == 0
    assert project.ramet("send", "--reopen", "add", "Do it the new way").code == 0

    applied = project.ramet("apply", "add")
    assert applied.code == 0, applied
    assert project.files("HEAD") == {"CHANGELOG.md", "new-way"}
    assert entries(project, "HEAD") == ["- new-way", "- old"]
    assert project.git("log", "-1", "--format=%s", "HEAD^").startswith('Revert "')
    before = project.git("rev-parse", "HEAD")
    assert project.ramet("apply").code == 0
    assert straight_line(project, f"{before}..HEAD") == [("other", ["CHANGELOG.md", "other"])]


def test_work_that_the_user_has_squashed_is_not_delivered_again_and_a_drop_says_that_it_stays(project):
    project.commit(CHANGELOG)
    running = project.start_batch({"a": with_entry("a"), "b": f"hold b; {with_entry('b')}"}, history="tasks")
    running.reach("a", "merged")
    project.release("b")
    running.finish()
    squashed = project.commit({"b": "", "CHANGELOG.md": "# Changes\n\n- b\n- old\n"})
    assert project.ramet("apply").code == 0
    assert straight_line(project, f"{squashed}..HEAD") == [("a", ["CHANGELOG.md", "a"])]

    dropped = project.ramet("drop", "b")
    assert dropped.code == 0, dropped
    assert 'What "b" changed in CHANGELOG.md, b stays, since your own commits make the same change' in dropped.err
    assert "takes it out" not in dropped.err
    assert "stays" not in project.ramet("drop", "a").err


def test_an_edit_is_dropped_from_a_file_that_other_work_has_renamed(project):
    project.commit({"old": "".join(f"{number}\n" for number in range(30))})
    done = project.batch({"edit": "echo last >> old", "move": "mv old new"})
    dropped = project.ramet("drop", "edit")
    assert dropped.code == 0, dropped
    assert "stays" not in dropped.err
    assert project.show(done.json["branch"], "new") == project.show("HEAD", "old")


def test_a_result_whose_work_was_all_dropped_adds_no_commits_but_takes_out_what_was_delivered(project):
    github = GitHub(project)
    head = project.git("rev-parse", "HEAD")
    branch = project.batch({"a": "touch a"}).json["branch"]
    assert project.ramet("apply", "--uncommitted").code == 0
    assert project.ramet("pr").code == 0
    project.write({"README.md": "my own edit\n"})
    assert project.ramet("drop", "a").code == 0

    assert project.ramet("apply").code == 0
    assert project.git("status", "--porcelain") == "M README.md"
    assert "Nothing to apply" in project.ramet("apply").out
    assert project.git("rev-parse", "HEAD") == head

    assert "Pushed" in project.ramet("pr").err
    assert github.git("diff", "main", branch) == ""
    assert len(github.pulls) == 1


@pytest.mark.parametrize("verb", ["drop", "apply"])
def test_tasks_that_only_conflicted_by_adding_neighbouring_lines_can_be_parted(project, verb):
    project.commit({"imports.py": "import os\n"})
    tasks = {"first": "echo import re >> imports.py", "late": "hold late; echo import sys >> imports.py"}
    running = project.start_batch(tasks, check="python3 imports.py", merge_window=0.01)
    running.reach("first", "merged")
    project.release("late")
    assert running.finish().code == 0
    assert project.ramet("diff").out.endswith("+import re\n+import sys\n")

    done = project.ramet("drop", "first") if verb == "drop" else project.ramet("apply", "late", "--history=tasks")
    assert done.code == 0, done
    if verb == "drop":
        assert project.ramet("apply", "--history=tasks").code == 0
    assert project.show("HEAD", "imports.py") == "import os\nimport sys"
    assert project.git("log", "-1", "--format=%(trailers:key=Ramet-Task,valueonly)").strip() == "late"


def test_a_log_of_both_streams_has_the_outcome_before_the_next_step(project):
    project.batch({"a": "touch a", "b": "touch b"})
    lines = project.ramet("drop", "a", stderr=subprocess.STDOUT).out.splitlines()
    assert lines[-2].startswith("a: discarded")
    assert lines[-1].startswith("Next: ")
