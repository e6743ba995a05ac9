"""A job that loses its machine, and goes on in another clone."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import click
import psutil
import pytest

from ramet.supervisor.worktrees.disk import remove_tree
from support import crashes
from support.github import GitHub
from support.project import Project, until
from support.standin import shell, write

pytestmark = pytest.mark.slow

RUFF = Path(sys.executable).with_name("ruff")


def on_a_new_machine(project, remote, name):
    """A depth-1, detached clone with no git identity, and no stored sessions."""
    root = project.top / name
    project.git("clone", "-q", "--depth=1", f"file://{remote}", str(root))
    project.root, project.state = root, project.top / f"{name}-state"
    project.env["RAMET_HOME"] = str(project.state)
    project.git("checkout", "-q", "--detach")


def works_in(folder):
    """Return whether a process has its working folder there, as a git does that has outlived its supervisor."""
    folders = [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
    return any(cwd and Path(cwd).is_relative_to(folder) for cwd in folders)


def lose_the_machine(project):
    crashes.assert_nothing_runs(project)
    until(lambda: not works_in(project.root), "the supervisor's git to end")
    old, project.root = project.root, project.home
    for folder in (old, project.state):
        remove_tree(folder)


def test_a_job_of_real_ruff_findings_is_killed_half_way_and_finished_in_a_second_clone(project):
    source = Path(click.__file__).parent
    project.commit({f"click/{path.name}": path.read_bytes() for path in source.glob("*.py")})
    github, saved = GitHub(project), project.top / "checkpoint"
    shutil.copy(RUFF, project.bin)
    on_a_new_machine(project, github.path, "first")
    lint = "ruff check --no-cache --isolated --select COM812"
    found = subprocess.run(
        f"{lint} --output-format json", shell=True, cwd=project.root, env=project.env, capture_output=True
    ).stdout
    files = sorted({str(Path(row["filename"]).relative_to(project.root)) for row in json.loads(found)})
    assert len(files) >= 6
    project.write({"findings.json": found})
    task = {
        "for_each": {"file": "findings.json"},
        "group_by": "filename",
        "command": f"hold $(basename {{item}}); {lint} --fix {{item}}",
        "check": f"{lint} {{item.filename}}",
    }
    for name in files[: len(files) // 2]:
        project.release(Path(name).name)
    flags = ["--pr-each", "--checkpoint", str(saved), "--results=results.jsonl", "--junit=junit.xml"]
    running = project.start_batch({"lint": task}, *flags, check="python3 -B -c 'import click'")
    until(lambda: len(github.pulls) == len(files) // 2)
    running.process.kill()
    running.finish()
    lose_the_machine(project)

    on_a_new_machine(project, github.path, "second")
    for name in files:
        project.release(Path(name).name)
    done = project.ramet("resume", "--from", str(saved), "--json")
    assert done.code == 0, done
    results = [json.loads(line) for line in (project.root / "results.jsonl").read_text().splitlines()]
    assert sorted((row["id"], row["state"]) for row in results) == [(f"lint:{name}", "merged") for name in files]
    assert sum(len(row["item"]) for row in results) == len(json.loads(found))
    suite = ElementTree.parse(project.root / "junit.xml").find("testsuite")
    assert int(suite.get("tests")) == len(files)
    assert suite.get("failures") == "0"
    assert suite.get("errors") == "0"
    assert sorted(github.git("diff", "--name-only", "main", branch) for branch in github.branches) == files
    assert len(github.pulls) == len(files)
    assert project.ramet("diff", f"lint:{files[0]}").out.startswith(f"diff --git a/{files[0]}")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_running_agents_files_and_conversation_move_with_it(project, model, how):
    remote, saved = GitHub(project).path, project.top / "checkpoint"
    on_a_new_machine(project, remote, "first")
    model.script("Work", write("early", "kept"), shell("hold it"), shell("cp early late"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}, "b": "touch b"}, "--checkpoint", str(saved))
    running.reach("b", "merged")
    until(lambda: any(log.read_text().count("tool_started") == 2 for log in saved.glob("agents/*/*.jsonl")))
    # The session's log is copied last. Until it is, the checkpoint may not know that the agent has begun.
    logs = saved / "session.jsonl", project.folder(running.session) / "session.jsonl"
    until(lambda: logs[0].read_bytes() == logs[1].read_bytes(), "the checkpoint to catch up")
    os.kill(running.process.pid, how)
    running.finish()
    assert "has not finished" in project.batch({"c": "true"}, "--checkpoint", str(saved)).err
    lose_the_machine(project)

    on_a_new_machine(project, remote, "second")
    done = project.ramet("resume", "--from", str(saved), "--json")
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"early", "late", "b"}, done
    assert len(model.requests) == 4, done
    assert project.ramet("resume", "--from", str(saved)).code == project.ramet("replay").code == 0
    assert project.ramet("apply").code == 0
    assert (project.root / "late").read_text() == "kept"
    assert project.batch({"c": "true"}, "--checkpoint", str(saved)).code == 0


def test_a_clone_without_the_base_is_told_how_to_fetch_it(project):
    github, saved = GitHub(project), project.top / "checkpoint"
    assert project.batch({"a": "touch a", "b": "touch b"}, "--limit=1", "--checkpoint", str(saved)).code == 4
    project.commit({"later": ""})
    project.git("push", "-q", "origin", "main")
    on_a_new_machine(project, github.path, "second")
    assert project.ramet("resume", "--from", str(project.top)).code == 2
    fix = project.ramet("resume", "--from", str(saved)).err.split("Fetch it: git ")[1]
    project.git(*fix.split())
    assert project.files(project.ramet("resume", "--from", str(saved), "--json").json["branch"]) == {"a", "b"}


@pytest.mark.linux
@pytest.mark.exhaustive
@pytest.mark.parametrize("shard", range(3))
def test_a_checkpoint_from_any_moment_resumes_to_the_same_pull_requests(tmp_path, shard):
    for boundary in itertools.count(3 + shard, 3):
        (tmp_path / str(boundary)).mkdir()
        project = Project(tmp_path / str(boundary))
        project.init()
        github, saved = GitHub(project), project.top / "checkpoint"
        file = project.task_file({name: f"echo once >> {name}" for name in "abc"}, check="true", jobs=2)
        first = project.ramet("batch", file, "--pr-each", "--checkpoint", str(saved), die_at=(boundary, "after"))
        if first.code != -signal.SIGKILL:
            assert first.code == 0
            assert boundary > 25
            return
        lose_the_machine(project)
        on_a_new_machine(project, github.path, "second")
        done = project.ramet("resume", "--from", str(saved))
        assert done.code == 0, (boundary, done)
        changes = sorted(github.git("diff", "--numstat", "main", branch) for branch in github.branches)
        assert changes == [f"1\t0\t{name}" for name in "abc"], boundary
        assert len(github.pulls) == 3, boundary
