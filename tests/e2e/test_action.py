"""The shell steps of action.yml, with real Ramet and git."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from ramet.supervisor.log.store import SessionFolder
from support import crashes
from support.actions import ACTION, TOP, Job
from support.github import GitHub
from support.nights import Nights
from support.project import matching, until
from support.standin import shell, write

pytestmark = [pytest.mark.linux, pytest.mark.any_worktree]


def move_to_a_new_runner(project, remote, name):
    root = project.top / name
    project.git("clone", "-q", "--depth=1", f"file://{remote}", str(root))
    project.root, project.state = root, project.top / f"{name}-state"
    project.env["RAMET_HOME"] = str(project.state)


def uploaded_states(use):
    lines = Path(use.outputs["reports-url"], "results.jsonl").read_text().splitlines()
    return {row["id"]: row["state"] for row in map(json.loads, lines)}


def checkpoint_holds(job, text):
    return any(text in log.read_text() for log in matching(job.temp, "ramet/*/checkpoint/**/*.jsonl"))


def test_no_script_holds_an_expression():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)


def test_the_manual_lists_each_input_and_output():
    manual = (TOP / "docs/ci.md").read_text()
    for name in [*ACTION["inputs"], *ACTION["outputs"]]:
        assert f"\n| `{name}` |" in manual


@pytest.mark.slow
def test_a_job_is_killed_then_cancelled_then_finished_each_time_in_a_fresh_clone(project):
    tasks = '[[task]]\nid = "a"\ncommand = "touch a; echo kept > a.log"\nartifacts = ["a.log"]\n'
    tasks += '[[task]]\nid = "b"\ncommand = "hold b; touch b"\n'
    project.commit({".ramet/workflows/lint.toml": tasks})
    github = GitHub(project)
    (project.bin / "gh").rename(project.bin / "gh-pr")
    project.program("gh", '#!/bin/sh\n[ "$1" = auth ] || exec gh-pr "$@"\necho "gh $*" >> "$HOME/calls"\n')
    project.env["GH_TOKEN"] = "not-a-real-token"
    inputs = {"tasks": "lint", "args": "--pr-each \\\n  --check 'test -f README.md'\n", "upload-artifacts": "true"}

    def kill(step):
        until(lambda: github.pulls and checkpoint_holds(job, '"state":"merged"'), "the first pull request")
        (timeout,) = psutil.Process(step.pid).children()
        (ramet,) = timeout.children()
        ramet.kill()

    move_to_a_new_runner(project, github.path, "first")
    job = Job(project)
    killed = job.use(inputs, kill)
    assert killed.code == 128 + signal.SIGKILL, killed
    assert killed.outputs["session"] in Path(killed.outputs["reports-url"], "report.html").read_text()
    assert "gh auth setup-git" in job.calls
    crashes.assert_nothing_runs(project)

    def cancel(step):
        until(lambda: checkpoint_holds(job, "session_moved"), "the session to be resumed")
        os.kill(step.pid, signal.SIGINT)

    move_to_a_new_runner(project, github.path, "second")
    job = Job(project, attempt=2)
    cancelled = job.use(inputs, cancel)
    assert cancelled.code == 130, cancelled
    assert cancelled.outputs["status"] == "interrupted"

    move_to_a_new_runner(project, github.path, "third")
    project.release("b")
    finished = Job(project, attempt=3).use(inputs)
    assert finished.code == 0, finished
    assert finished.outputs["session"] == killed.outputs["session"]
    assert finished.outputs["status"] == "succeeded"
    assert finished.outputs["branch"] == ""
    assert uploaded_states(finished) == {"a": "merged", "b": "merged"}
    assert Path(finished.outputs["reports-url"], "junit.xml").is_file()
    assert Path(finished.outputs["reports-url"], "artifacts/a/a.log").read_text() == "kept\n"
    assert len(github.pulls) == 2
    assert "a: running" not in cancelled.log + finished.log
    assert project.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_two_uses_keep_apart_and_a_re_run_repeats_only_the_one_that_failed(project, model):
    objective = '--help "$(touch expanded)" `touch expanded`; it\'s\ntwo lines'
    project.commit({"sub dir/-$tasks *.toml": '[[task]]\nid = "a"\ncommand = "exit 1"\n'})
    remote = GitHub(project).path
    model.script(objective, write("made", "by the lead"), "Done.")
    first_inputs = {"objective": objective, "args": "--branch 'a$(b)'"}
    second_inputs = {"tasks": "-$tasks *.toml", "working-directory": "sub dir"}

    job = Job(project)
    first = job.use(first_inputs)
    second = job.use(second_inputs)
    assert first.code == 0, first
    assert first.outputs["branch"] == "a$(b)"
    assert project.show(first.outputs["commit"], "made") == "by the lead"
    assert not (project.root / "expanded").exists()
    (lead,) = SessionFolder(project.folder(first.outputs["session"])).read().tasks.values()
    assert lead.spec.prompt.strip() == objective
    assert second.code == 1, second
    assert uploaded_states(second) == {"a": "failed"}
    (install,) = (call for call in job.calls if call.startswith("pip"))
    assert install.endswith(f" {TOP}")
    added_to_path = (job.temp / "path").read_text().splitlines()[0]
    assert os.listdir(added_to_path) == ["ramet"]

    requests = len(model.requests)
    move_to_a_new_runner(project, remote, "second")
    job = Job(project, attempt=2)
    first_again = job.use(first_inputs)
    second_again = job.use(second_inputs)
    assert first_again.code == 0, first_again
    assert project.git("rev-parse", first_again.outputs["branch"]) == first.outputs["commit"]
    assert uploaded_states(first_again) == uploaded_states(first)
    assert len(model.requests) == requests
    assert second_again.outputs["session"] == second.outputs["session"]
    assert "a: running" in second_again.log


@pytest.mark.slow
def test_each_night_starts_afresh_and_a_cancelled_one_is_re_run_in_a_shallow_clone(project, model):
    def agent(request):
        if "Resolve" in request.news:
            return shell("echo both > a")
        if b"echo both" in request.raw:
            return "Resolved." if b"hold a" in request.raw else shell("hold a")
        return "Done." if request.turns[-1][0] == "tool" else write("a", "ours\n")

    def cancel(step):
        until(lambda: checkpoint_holds(job, "hold a"), "the agent to have resolved the conflict")
        os.kill(step.pid, signal.SIGINT)

    tasks = '[[task]]\nid = "a"\nprompt = "Write a"\n[[task]]\nid = "b"\ncommand = "touch b"\n'
    project.commit({".ramet/workflows/lint.toml": tasks})
    model.script("Write a", agent)
    nights = Nights(project, model)
    github = nights.github
    inputs = {"tasks": "lint", "args": "--pr-each --pr-update --max-open-prs 1", "allow-held-back": "true"}

    move_to_a_new_runner(project, github.path, "first")
    first = Job(project, run=1).use(inputs)
    assert first.code == 0, first
    assert "a pull request for each" in first.log
    assert "A limit leaves 1 of 2 tasks" in first.log
    (branch,) = set(github.branches) - {"main"}

    nights.push("main", {"a": "theirs\n"})
    move_to_a_new_runner(project, github.path, "second")
    job = Job(project, run=2)
    cancelled = job.use(inputs, cancel)
    assert cancelled.code == 130, cancelled
    assert cancelled.outputs["session"] != first.outputs["session"]

    project.release("a")
    move_to_a_new_runner(project, github.path, "re-run")
    re_run = Job(project, run=2, attempt=2).use(inputs)
    assert re_run.code == 0, re_run
    assert re_run.outputs["session"] == cancelled.outputs["session"]
    assert github.git("show", f"{branch}:a") == "both"
    assert len(github.pulls) == 1


@pytest.mark.slow
def test_the_time_limit_stops_ramet_with_sigterm(project):
    use = Job(project).use({"tasks": project.task_file({"a": "hold a"}), "timeout-minutes": "0.03"})
    assert use.code == 143, use


@pytest.mark.slow
def test_tasks_that_a_limit_holds_back_hide_no_failure(project):
    tasks = project.task_file({"a": "exit 1", "b": "touch b"})
    use = Job(project).use({"tasks": tasks, "args": "--limit 1", "allow-held-back": "true"})
    assert use.code == 4, use
    assert use.outputs["status"] == "paused"


def test_each_job_cell_and_use_has_an_id_of_its_own_in_every_attempt(project):
    def ids(attempt):
        found = []
        for name, matrix in (("lint", None), ("types", None), ("lint", {"part": "a"}), ("lint", {"part": "b"})):
            job = Job(project, attempt, matrix, name)
            for tasks in ("one", "one", "two"):
                found.append(job.use({"tasks": tasks}, only=["plan"]).values["steps.plan.outputs.id"])
        return found

    first = ids(attempt=1)
    assert len(set(first)) == 12
    assert ids(attempt=2) == first


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"tasks": ""}, "Give the input tasks or the input objective."),
        ({"objective": "Work"}, "Give one of them."),
        ({"timeout-minutes": "2h"}, "timeout-minutes must be a number above 0"),
        ({"timeout-minutes": "0"}, "timeout-minutes must be a number above 0"),
        ({"name": "../up"}, "The input name must be"),
        ({"name": "a\nb=c"}, "The input name must be"),
        ({"name": "n" * 65}, "The input name must be 1 to 64"),
        ({"set-up-sandbox": "yes"}, "must be true or false"),
        ({"allow-held-back": "yes"}, "allow-held-back must be true or false"),
        ({"args": "--check 'open"}, "No closing quotation"),
        ({"upload-artifacts": "dist"}, "must be true or false"),
        ({"upload-artifacts": "true", "args": "--artifacts out"}, "The action sets --artifacts itself."),
        ({"args": "--model "}, "'--model' requires an argument"),
        ({"args": "--junit=mine.xml"}, "The action sets --junit itself."),
        ({"working-directory": "nowhere"}, "cannot go to nowhere"),
    ],
)
def test_a_bad_input_is_explained_and_starts_nothing(project, inputs, message):
    use = Job(project).use({"tasks": "lint"} | inputs)
    assert use.code == 2, use
    assert message in use.log
    assert use.outputs["session"] == ""


INSTALL = ["sudo apt-get update", "sudo apt-get install -y bubblewrap"]
PROFILE = [
    "sudo apt-get install -y apparmor-profiles",
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/",
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict",
]


@pytest.mark.parametrize(
    ("wanted", "bwrap", "sysctl", "calls"),
    [
        pytest.param("true", "exit 127", "echo 1", INSTALL + PROFILE, id="Ubuntu 24.04"),
        pytest.param("true", "exit 127", "exit 255", INSTALL, id="Ubuntu 22.04"),
        pytest.param("true", "exit 0", "echo 1", [], id="bubblewrap works"),
        pytest.param("false", "exit 127", "echo 1", [], id="not wanted"),
    ],
)
def test_sudo_is_asked_only_for_what_the_sandbox_lacks(project, wanted, bwrap, sysctl, calls):
    project.program("bwrap", f"#!/bin/sh\n{bwrap}\n")
    project.program("sysctl", f"#!/bin/sh\n{sysctl}\n")
    job = Job(project)
    use = job.use({"set-up-sandbox": wanted}, only=["sandbox"])
    assert use.code == 0, use
    assert job.calls == calls
