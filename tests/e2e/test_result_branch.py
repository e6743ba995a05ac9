"""What the user does to the result branch is used or refused, and never ignored."""

import pytest

from support.github import GitHub


def commit_on(project, branch, files):
    project.git("switch", "-q", branch)
    commit = project.commit(files)
    project.git("switch", "-q", "main")
    return commit


@pytest.mark.parametrize("stays_on_it", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_revert_on_the_result_branch_is_checked_and_used(project, stays_on_it):
    github = GitHub(project)
    done = project.batch({"a": "touch a", "b": "touch b"}, check="true")
    branch = done.json["branch"]
    project.git("switch", "-q", branch)
    merge = project.git("log", "--format=%H", "--merges", "--grep=^Ramet-Task: b$")
    project.git("revert", "--no-edit", "-m", "1", merge)
    if not stays_on_it:
        project.git("switch", "-q", "main")
    shown = project.ramet("diff", "--json")
    assert shown.json["files"] == ["a"]
    assert "not been checked" in shown.err

    pushed = project.ramet("pr", "--json").json["commit"]
    assert github.git("rev-parse", branch) == pushed
    assert project.files(pushed) == {"a"}
    assert project.events(done.json["session"], "line_moved")[-1]["green"] is True
    assert (project.git("rev-parse", branch) == pushed) != stays_on_it
    assert project.ramet("diff", "--json").json["files"] == ["a"]
    project.git("switch", "-q", "main")
    assert project.ramet("apply").code == 0
    assert project.git("rev-parse", "HEAD") == pushed


@pytest.mark.slow
def test_a_commit_that_fails_the_check_is_refused_until_it_is_mended(project):
    github = GitHub(project)
    done = project.batch({"a": "touch a"}, check="! grep bad mine")
    commit_on(project, done.json["branch"], {"mine": "bad"})
    for command in ("apply", "pr"):
        refused = project.ramet(command)
        assert refused.code == 1
        assert "the check fails" in refused.err
    assert project.files("HEAD") == set()
    assert github.branches == set()
    commit_on(project, done.json["branch"], {"mine": "good"})
    assert project.ramet("apply").code == 0
    assert project.show("HEAD", "mine") == "good"


@pytest.mark.parametrize("change", ["reset", pytest.param("rewritten", marks=pytest.mark.slow)])
def test_a_branch_that_was_reset_or_rewritten_is_refused_with_the_way_out(project, change):
    github = GitHub(project)
    done = project.batch({"a": "touch a"})
    project.git("branch", "-f", done.json["branch"], "main")
    if change == "rewritten":
        commit_on(project, done.json["branch"], {"other": ""})
    for command in ("diff", "pr", "apply"):
        refused = project.ramet(command)
        assert refused.code == 1
        assert "reset or rewritten" in refused.err
    assert github.branches == set()
    project.git(*refused.err.partition("session's result: git ")[2].partition(". ")[0].split())
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"a"}


@pytest.mark.slow
def test_a_deleted_branch_does_not_hold_up_the_result(project):
    done = project.batch({"a": "touch a"})
    project.git("branch", "-D", done.json["branch"])
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"a"}


@pytest.mark.slow
def test_a_branch_that_is_deleted_before_the_session_ends_is_made_again(project):
    branch = project.batch({"a": "touch a", "b": "touch b"}, "--limit=1").json["branch"]
    project.git("branch", "-D", branch)
    assert project.ramet("resume").code == 0
    assert project.files(branch) == {"a", "b"}


@pytest.mark.slow
def test_work_that_is_taken_out_after_a_dirty_apply_leaves_the_working_files(project):
    (project.root / "mine").write_text("mine")
    branch = project.batch({"a": "echo a > a; echo b > b"}, "--dirty", check="true").json["branch"]
    assert project.ramet("apply").code == 0
    side = str(project.top / "side")
    project.git("worktree", "add", "-q", side, branch)
    project.git("-C", side, "rm", "-q", "b")
    project.git("-C", side, "commit", "-qm", "Take b out")
    project.git("worktree", "remove", side)
    assert project.ramet("apply").code == 0
    assert [name for name in ("mine", "a", "b") if (project.root / name).exists()] == ["mine", "a"]


@pytest.mark.slow
def test_a_commit_before_a_resume_stays_on_the_branch_and_reaches_the_result(project):
    first = project.batch({"a": "touch a", "b": "touch b"}, "--limit=1")
    branch = first.json["branch"]
    mine = commit_on(project, branch, {"mine": ""})
    resumed = project.ramet("resume")
    assert resumed.code == 1
    assert "was not moved, because someone else has changed it. " in resumed.err
    assert project.git("rev-parse", branch) == mine
    assert "ramet sync" in project.ramet("diff").err
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"a", "b", "mine"}
    assert project.git("rev-parse", branch) == project.git("rev-parse", "HEAD")
    assert project.ramet("resume").code == 0


@pytest.mark.slow
def test_the_apply_flag_takes_a_commit_that_was_made_while_the_session_ran(project):
    running = project.start_batch({"a": "touch a", "b": "hold b"}, "--apply", "--branch=result", "--jobs=2")
    running.reach("a", "merged")
    commit_on(project, "result", {"mine": ""})
    project.release("b")
    assert running.finish().code == 0
    assert project.files("HEAD") == {"a", "mine"}


@pytest.mark.slow
def test_a_session_that_changed_nothing_leaves_no_branch_until_work_lands(project):
    done = project.batch({"idle": "true"})
    assert done.code == 0
    assert done.json["commit"] == project.git("rev-parse", "HEAD")
    assert project.ramet("resume").code == 0
    assert "Nothing to apply" in project.ramet("apply").out
    assert project.git("branch", "--list", "ramet/*") == ""

    project.commit({"mine": ""})
    assert project.ramet("sync").code == 0
    assert project.files(done.json["branch"]) == {"mine"}
