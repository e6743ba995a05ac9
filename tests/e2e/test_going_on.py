"""`ramet batch FILE --session ID` and `--only`: a session goes on with its task file as that is now."""

import json
import shutil
import signal

import pytest

from support.github import GitHub
from support.standin import WAIT, call, spawn, write

pytestmark = pytest.mark.slow


def edit(project, tasks, **settings):
    """Write the one task file of a test, and return its path."""
    return str(shutil.move(project.task_file(tasks, **settings), project.top / "tasks.toml"))


def run(project, tasks, *flags, **settings):
    return project.ramet("batch", edit(project, tasks, **settings), "--json", *flags)


def fates(outcome):
    (revision,) = [line for line in outcome.lines if line["type"] == "revision"]
    return {task["id"]: task["fate"] for task in revision["tasks"]}


def runs(project, session):
    return sorted(record["task"] for record in project.events(session, "attempt_started"))


def test_only_new_and_changed_tasks_that_have_not_landed_run(project):
    tasks = {
        "landed": "echo once >> landed",
        "typo": "touch half; tuoch typo",
        "after": {"command": "cp typo after", "needs": ["typo"]},
        "gone": "exit 1",
    }
    first = run(project, tasks)
    session = first.json["session"]
    command = f"ramet batch {project.top / 'tasks.toml'} --session {session}"
    assert f"edit the file and run `{command}`" in first.err

    del tasks["gone"]
    tasks |= {"landed": "touch other", "typo": "touch typo", "new": {"command": "cp landed new", "needs": ["landed"]}}
    expected = {"landed": "landed_changed", "typo": "changed", "after": "unblocked", "new": "new", "gone": "removed"}
    log = project.events(session)
    assert fates(run(project, tasks, "--session", session, "--dry-run")) == expected
    refused = project.ramet("resume", "--retry")
    assert refused.code == 2
    assert f"{command} --retry" in refused.err
    assert project.events(session) == log

    done = run(project, tasks, "--session", session)
    assert done.code == 0, done
    assert fates(done) == expected
    assert done.lines[1]["type"] == "revision"
    assert done.states == {
        "landed": "merged",
        "typo": "merged",
        "after": "merged",
        "new": "merged",
        "gone": "discarded",
    }
    assert project.files(done.json["commit"]) == {"landed", "typo", "after", "new"}
    assert runs(project, session) == ["after", "gone", "landed", "new", "typo", "typo"]
    assert f"The earlier work of typo stays at {first.tasks['typo']['ref']}" in done.err
    assert project.files(first.tasks["typo"]["ref"]) == {"half"}
    assert [task["id"] for task in json.loads(project.ramet("export").out)["replaced"]] == ["typo"]


def test_only_tries_some_tasks_and_the_rest_run_later(project):
    tasks = {
        "base": "touch base",
        "rows": {"for_each": ["x", "y"], "command": "cp base {item}", "needs": ["base"]},
        "flaky": "type mended && touch flaky",
    }
    unknown = run(project, tasks, "--only", "rosw")
    assert unknown.code == 2
    assert 'Did you mean "rows"?' in unknown.err

    first = run(project, tasks, "--only", "rows:y")
    session = first.json["session"]
    assert first.code == 0, first
    assert first.states == {"base": "merged", "rows:y": "merged"}
    assert first.json["left_out"] == 2
    assert "--only left out 2 tasks" in first.err

    second = run(project, tasks, "--session", session, "--only", "flaky")
    assert second.code == 1, second
    assert fates(second)["rows:x"] == "left_out"

    project.program("mended", "")
    rest = run(project, tasks, "--session", session)
    assert rest.code == 1, rest
    assert fates(rest) == {"base": "landed", "rows:x": "new", "rows:y": "landed", "flaky": "not_landed"}
    assert "Add --retry" in rest.err
    assert "left_out" not in rest.json

    retried = run(project, tasks, "--session", session, "--retry")
    assert retried.code == 0, retried
    assert project.files(retried.json["commit"]) == {"base", "x", "y", "flaky"}


def test_a_changed_agent_begins_a_new_conversation_without_its_old_children(project, model):
    model.script("Old", spawn("child", "Help"), WAIT, call("give_up", reason="It makes no sense."))
    model.script("Help", write("helped", "1\n"), "Done.")
    model.script("New", spawn("child", "Assist"), WAIT, "Done.")
    model.script("Assist", write("assisted", "1\n"), "Done.")
    session = run(project, {"agent": {"prompt": "Old"}}).json["session"]
    done = run(project, {"agent": {"prompt": "New"}}, "--session", session)
    assert done.states == {"agent": "merged", "child": "merged"}, done
    assert project.files(done.json["commit"]) == {"assisted"}
    assert "Old" not in str(model.seen("New")[0].turns)
    assert project.ramet("replay").code == 0


def test_changed_settings_are_taken_or_refused(project):
    tasks = {"good": "touch good", "bad": "touch bad"}
    session = run(project, tasks, "--jobs=1", check="! ls good", jobs=2, repairs=0).json["session"]
    refused = run(project, tasks, "--session", session, check="! ls good", jobs=2, repairs=1)
    assert refused.code == 2
    assert '"repairs"' in refused.err

    tasks["new"] = "touch new"
    for _ in range(2):
        useless = run(project, tasks, "--session", session, check="false", jobs=2, repairs=0)
        assert "the session keeps its old check" in useless.json["reason"], useless
        assert useless.states["new"] == "queued"

    done = run(project, tasks, "--session", session, check="! ls bad", jobs=2, repairs=0)
    assert done.lines[1]["settings"] == ["check"]
    assert done.states == {"good": "merged", "bad": "rejected", "new": "merged"}, done
    assert project.files(done.json["commit"]) == {"good", "new"}
    assert runs(project, session) == ["bad", "good", "new"]


def test_a_checked_in_file_needs_trust_to_go_on_too(project):
    project.commit({"tasks.toml": '[[task]]\ncommand = "true"\n'})
    session = project.ramet("batch", "tasks.toml", "--json").json["session"]
    project.commit({"tasks.toml": 'apply = true\n[[task]]\ncommand = "touch a"\n'})
    refused = project.ramet("batch", "tasks.toml", "--session", session)
    assert refused.code == 2
    assert "ramet trust" in refused.err


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_at_the_revision_loses_nothing_and_runs_nothing_twice(project, moment):
    tasks = {"landed": "echo once >> landed", "changed": "touch half; hold changed", "same": "hold same; touch same"}
    running = project.start("batch", edit(project, tasks), "--json")
    session = running.session
    running.reach("landed", "merged")
    running.prints("holding changed")
    tasks["changed"] = "touch whole"
    command = ("batch", edit(project, tasks), "--session", session, "--json")
    assert "is running" in project.ramet(*command).err
    running.process.kill()
    running.finish()
    project.release("same")

    assert project.ramet(*command, die_at=("session_resumed", moment)).code == -signal.SIGKILL
    done = project.ramet("resume", "--json") if moment == "after" else project.ramet(*command)
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"landed", "whole", "same"}
    assert project.show(done.json["commit"], "landed") == "once"
    old = next(record for record in project.events(session, "attempt_started") if record["task"] == "changed")
    assert project.files(f"refs/ramet/{session}/attempts/{old['attempt']}") == {"half"}
    assert not list(project.folder(session).glob("work/*/filled"))


def test_resume_notices_a_changed_data_file_and_retries_what_has_not_changed(project):
    rows = project.top / "rows.txt"
    rows.write_text("a\n")
    run(project, {"row": {"for_each": {"file": "rows.txt"}, "command": "test {item} = b"}})
    assert "has changed" not in project.ramet("resume", "--retry").err
    rows.write_text("a\nb\n")
    noticed = project.ramet("resume", "--retry")
    assert noticed.code == 1
    assert "or a file that it names, has changed" in noticed.err
    rows.write_text("b\n")
    assert project.ramet("resume", "--retry").code == 2


def test_with_pr_each_only_the_mended_task_gets_another_pull_request(project):
    github = GitHub(project)
    session = run(project, {"a": "touch a", "b": "exit 1"}, "--pr-each").json["session"]
    done = run(project, {"a": "touch other", "b": "touch b"}, "--pr-each", "--session", session)
    assert done.code == 0, done
    assert [github.git("diff", "--name-only", "main", pull["head"]) for pull in github.pulls] == ["a", "b"]
