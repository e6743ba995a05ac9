"""Sessions follow a repository that is renamed or moved, and stay with one that is copied."""

import shutil

import pytest

from support.crashes import assert_nothing_runs
from support.project import marker, processes_with, until
from support.standin import shell


def move(project, name):
    project.root = project.root.rename(project.top / name)


def listed(project, **options):
    return [row["session"] for row in project.ramet("sessions", "--json", **options).json["sessions"]]


def crash_with_unsaved_work(project, model):
    word = marker()
    model.script("Work", shell(f"echo unsaved > a; sleep {word}"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}})
    until(lambda: processes_with(word))
    running.process.kill()
    running.finish()
    assert_nothing_runs(project)
    return running.session


@pytest.mark.linux
def test_a_crashed_session_is_resumed_and_applied_in_the_new_place(project, model):
    session = crash_with_unsaved_work(project, model)
    old_root = project.root
    move(project, "renamed")
    assert listed(project) == [session]
    assert list(project.ramet("ps", "--json").tasks) == ["a"]
    assert len(project.git("worktree", "list").splitlines()) == 2

    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert str(project.root) in model.requests[-1].news
    assert "+unsaved" in project.ramet("diff").out
    assert project.ramet("apply").code == 0
    assert (project.root / "a").read_text() == "unsaved\n"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not old_root.exists()


@pytest.mark.linux
@pytest.mark.slow
def test_gc_saves_the_work_in_the_new_place(project, model):
    session = crash_with_unsaved_work(project, model)
    move(project, "renamed")
    assert project.ramet("gc", "--json").json["sessions"][0]["worktrees"] == 1
    assert project.show(f"refs/ramet/{session}/attempts/1", "a") == "unsaved"
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_a_copy_takes_no_session_and_a_second_move_is_followed(project):
    session = project.batch({"a": "touch a"}).json["session"]
    project.git("pack-refs", "--all")
    first_root = project.root
    copy = shutil.copytree(project.root, project.top / "copy")
    assert listed(project, cwd=copy) == []

    move(project, "second")
    project.git("clone", "-q", ".", str(first_root))
    assert listed(project) == [session]
    assert listed(project, cwd=copy) == []
    assert listed(project, cwd=first_root) == []

    move(project, "third")
    assert project.ramet("apply").code == 0
    assert (project.root / "a").exists()
