"""`ramet pr` and `--pr-each`, against a bare remote."""

import pytest

from support.github import GitHub

pytestmark = [pytest.mark.any_worktree, pytest.mark.slow]


@pytest.fixture
def github(project):
    return GitHub(project)


def test_pr_pushes_the_result_and_opens_one_pull_request(project, github):
    project.env["DEPLOY_TOKEN"] = "hunter2-hunter2"
    done = project.batch({"a": "touch a; echo hunter2-hunter2 Fixes '#1'", "b": "exit 3"}, "--check=true")
    config = (project.root / ".git/config").read_bytes()
    github.limit_next("pr create", seconds=1)
    opening = project.ramet("pr", "--draft", "--json")
    assert "GitHub's rate limit was reached" in opening.err
    first, again = opening.json, project.ramet("pr", "--json").json
    (pull,) = github.pulls
    assert github.git("rev-parse", done.json["branch"]) == done.json["commit"]
    assert pull["head"] == done.json["branch"]
    assert pull["base"] == "main"
    assert pull["draft"] is True
    assert first["created"] is True
    assert again["created"] is False
    assert again["url"] == pull["url"]
    assert all(part in pull["body"] for part in ("1 merged, 1 failed", "`true` passed", "exit code 3"))
    assert "hunter2" not in pull["body"] + pull["title"]
    assert (project.root / ".git/config").read_bytes() == config


@pytest.mark.parametrize(
    ("command", "flags", "code", "complaint"),
    [
        ("touch a", ["--dirty"], 2, "uncommitted"),
        ("touch a", ["--check=false"], 1, "no result on which the check passed"),
        ("mkdir -p .github/workflows; touch .github/workflows/w.yml", [], 1, "--allow-flagged"),
        ("true", [], 0, "changes nothing"),
    ],
)
def test_what_must_not_be_pushed_is_not(project, github, command, flags, code, complaint):
    project.write({"private": ""})
    project.batch({"a": command}, *flags)
    done = project.ramet("pr")
    assert done.code == code, done
    assert complaint in done.err, done
    assert github.branches == set(), done


def test_each_task_is_checked_alone_and_a_rerun_skips_those_that_are_open(project, github):
    tasks = {"a": "echo a > f", "b": "echo b > f", "bad": "touch bad", "idle": "true", "slow": "hold slow; touch slow"}
    running = project.start_batch(tasks, "--pr-each", "--check=test ! -e bad")
    running.reach("a", "merged")
    assert running.process.poll() is None
    assert "Add f" in [pull["title"] for pull in github.pulls]
    project.release("slow")
    done = running.finish()
    assert done.states == {"a": "merged", "b": "merged", "bad": "rejected", "idle": "unchanged", "slow": "merged"}
    assert [github.git("show", f"{done.tasks[name]['branch']}:f") for name in "ab"] == ["a", "b"]
    assert {row.get("pull_request") for row in done.json["tasks"]} == {None, *(pull["url"] for pull in github.pulls)}

    again = project.batch(tasks | {"bad": "touch good"}, "--pr-each")
    assert again.code == 0
    assert again.states["a"] == "skipped"
    assert again.states["bad"] == "merged"
    assert len(github.pulls) == 4

    (project.top / "pulls").unlink()
    before = github.git("rev-parse", done.tasks["a"]["branch"])
    assert project.batch({"a": "echo new > f"}, "--pr-each").tasks["a"]["branch"] == done.tasks["a"]["branch"] + ".2"
    assert github.git("rev-parse", done.tasks["a"]["branch"]) == before
    assert project.batch({"a": "echo new > f"}, "--pr-each").states == {"a": "skipped"}


def test_a_failed_push_pauses_and_a_changed_workflow_waits_for_review(project, github):
    hook = github.hook("exit 1")
    done = project.batch({"a": "touch a", "ci": "mkdir .ci; touch .ci/run"}, "--pr-each")
    assert done.code == 4
    assert done.states == {"a": "paused", "ci": "review"}
    assert "could not be opened" in done.err
    hook.unlink()
    assert project.ramet("resume", "--json").states == {"a": "merged", "ci": "review"}
    assert project.ramet("merge", "ci").code == 0
    assert len(github.pulls) == 2


def test_only_one_attempt_of_a_race_gets_a_pull_request(project, github):
    done = project.batch({"a": {"command": "echo $RAMET_ATTEMPT > f", "race": 3}}, "--pr-each")
    assert done.code == 0
    assert len(github.pulls) == 1
    assert len(github.branches) == 1


def test_pr_each_is_refused_before_anything_runs_if_it_cannot_work(project):
    assert "no remote" in project.batch({"a": "true"}, "--pr-each").err
    assert "read_only" in project.batch({"a": "true", "b": {"command": "true", "needs": ["a"]}}, "--pr-each").err


def test_a_request_that_another_session_opened_meanwhile_is_not_opened_again(project, github):
    project.git("push", "-q", "origin", "main:release")
    task = {"a": 'touch a; test -n "$WANTED" || hold first'}
    running = project.start_batch(task, "--pr-each")
    running.prints("holding first")
    assert project.batch(task, "--pr-each", "--base=origin/release", env=["WANTED=1"]).code == 0
    project.release("first")
    done = running.finish()
    assert done.code == 0
    assert done.states == {"a": "skipped"}
    assert [pull["base"] for pull in github.pulls] == ["release"]
    project.git("fetch", "-q")
    project.commit({"private": ""})
    assert "unpushed commits" in project.batch(task, "--pr-each").err


def test_sync_is_refused_with_pr_each_and_the_session_stays_as_it_ended(project, github):
    session = project.batch({"a": "touch a"}, "--pr-each").json["session"]
    records = project.events(session)
    project.commit({"mine": ""})
    refused = project.ramet("sync")
    assert refused.code == 2
    assert "--pr-each" in refused.err
    assert project.events(session) == records
