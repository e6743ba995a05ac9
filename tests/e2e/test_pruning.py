"""The user's `git gc --prune=now` takes objects that have no ref yet."""

import shutil

import pytest

from support.project import until

# It stands before the real git, and acts once, in place of a command of the supervisor's.
WRAPPER = """#!/bin/sh
case "$*" in *"{command}"*) if mkdir {mark} 2>/dev/null; then {script}; exit; fi;; esac
exec {git} "$@"
"""
GIT = shutil.which("git")


def loose(project, content):
    """The file in which the repository would keep a blob."""
    (project.top / "blob").write_text(content)
    name = project.git("hash-object", project.top / "blob")
    return project.root / ".git/objects" / name[:2] / name[2:]


def intercept(project, command, script):
    project.program("git", WRAPPER.format(command=command, script=script, git=GIT, mark=project.top / "intercepted"))


@pytest.mark.parametrize("taken", ["all", "one file"])
def test_work_that_is_pruned_before_it_has_its_ref_is_saved_again(project, taken):
    project.git("config", "pack.usePathWalk", "true")  # with it, a recent git packs without the objects that are gone
    harm = f"{GIT} gc -q --prune=now" if taken == "all" else f"rm {loose(project, 'precious')}"
    intercept(project, "unpack-objects", f'{GIT} "$@"; {harm}')
    done = project.batch({"a": "printf precious > file; touch other"})
    assert (project.top / "intercepted").exists()
    assert done.states == {"a": "merged"}, done
    assert project.show(done.json["commit"], "file") == "precious"
    project.git("fsck", "--strict")


@pytest.mark.slow
def test_a_gc_that_read_the_refs_too_early_cannot_take_the_work_later(project):
    (project.root / ".git/gc.pid").write_text("1 elsewhere")
    done = project.batch({"a": "printf precious > file"})
    loose(project, "precious").unlink()
    assert project.show(done.json["commit"], "file") == "precious"


@pytest.mark.slow
def test_work_that_never_arrives_whole_keeps_its_worktree_and_leaves_no_broken_ref(project):
    intercept(
        project, "unpack-objects", f'{GIT} "$@"; rm {loose(project, "precious")}; rmdir {project.top}/intercepted'
    )
    done = project.batch({"a": "printf precious > file"})
    assert done.states == {"a": "failed"}, done
    kept = project.events(done.json["session"], "worktree_kept")[0]["path"]
    assert (project.top / kept / "file").read_text() == "precious"
    project.git("gc", "-q", "--prune=now")


def test_a_stack_under_check_outlasts_a_gc(project):
    running = project.start_batch({"a": "touch a"}, check="test ! -e a || hold check")
    until(lambda: len(project.events(running.session, "check_started")) == 2)
    project.git("gc", "-q", "--prune=now")
    project.release("check")
    done = running.finish()
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"a"}


def test_a_merge_that_is_pruned_before_it_has_its_ref_is_made_again(project):
    intercept(project, "-m Merge ", f'{GIT} "$@"; {GIT} gc -q --prune=now')
    done = project.batch({"a": "touch a"})
    assert (project.top / "intercepted").exists()
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"a"}
    project.git("fsck", "--strict")


@pytest.mark.slow
def test_a_stack_that_is_pruned_while_it_waits_for_more_work_fails_no_later_task(project):
    intercept(project, "-m Merge ", f'{GIT} "$@"; {GIT} gc -q --prune=now; touch {project.bin}/released-b')
    done = project.batch({"a": "touch a", "b": "hold b; touch b"}, check="true", merge_window=60)
    assert done.states == {"a": "merged", "b": "merged"}, done
    assert project.files(done.json["branch"]) == {"a", "b"}
    project.git("fsck", "--strict")


def test_a_clone_without_old_folders_takes_in_the_commits_that_the_user_has_pulled(project):
    project.git("config", "uploadpack.allowFilter", "true")
    upstream = project.root
    clone = project.top / "partial"
    project.git("clone", "-q", "--filter=tree:0", upstream.as_uri(), clone)
    project.commit({"deep/file": "its folder is never fetched"})
    project.commit({"deep/file": "new"})
    project.root = clone
    assert project.batch({"a": "touch a"}).code == 0
    project.git("pull", "-q")
    synced = project.ramet("sync")
    assert synced.code == 0, synced
    assert project.files(project.ramet("ps", "--json").json["commit"]) == {"a", "deep/file"}
