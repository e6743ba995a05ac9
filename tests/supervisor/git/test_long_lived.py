"""The git processes that answer many requests, and what is asked of them."""

import re
from collections import Counter

import psutil
import pytest

from ramet.supervisor.git import command, long_lived
from ramet.supervisor.git.command import GitError, GitTimeout, TooMuchOutput
from ramet.supervisor.git.differences import Change
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.worktrees.pruning import confirm_whole
from support.project import alive, marker, processes_with, until


@pytest.fixture
def repo(project):
    repo = Repository(project.root)
    with repo.git.keeping_processes():
        yield repo


def waiting(name):
    """Return this process's children that run the git command."""
    return [child for child in psutil.Process().children() if alive(child) and name in child.cmdline()]


def test_one_process_serves_many_transactions_and_ends_with_the_block(project):
    repo = Repository(project.root)
    head = project.git("rev-parse", "HEAD")
    with repo.git.keeping_processes():
        repo.set_refs_unconfirmed({"refs/ramet/a": head})
        [process] = waiting("update-ref")
        project.git("pack-refs", "--all")
        project.git("update-ref", "-d", "refs/ramet/a")
        repo.set_refs_unconfirmed({"refs/ramet/a": head, "refs/ramet/b": head})
        assert waiting("update-ref") == [process]
    assert not process.is_running()
    assert repo.refs("refs/ramet") == {"refs/ramet/a": head, "refs/ramet/b": head}


def test_a_transaction_that_fails_sets_no_ref_and_spoils_no_later_one(project, repo):
    head = project.git("rev-parse", "HEAD")
    with pytest.raises(GitError, match=r"git update-ref failed: .*nonexistent object"):
        repo.set_refs_unconfirmed({"refs/ramet/a": head, "refs/ramet/b": "1" * 40})
    repo.set_refs_unconfirmed({"refs/ramet/c": head})
    assert repo.refs("refs/ramet") == {"refs/ramet/c": head}


def test_a_process_is_replaced_when_it_has_died_or_has_served_long(project, repo, monkeypatch):
    monkeypatch.setattr(long_lived, "_MAX_REQUESTS", 2)
    head = project.git("rev-parse", "HEAD")
    repo.set_refs_unconfirmed({"refs/ramet/a": head})
    [process] = waiting("update-ref")
    process.kill()
    until(lambda: not alive(process))
    repo.set_refs_unconfirmed({"refs/ramet/b": head})
    repo.set_refs_unconfirmed({"refs/ramet/c": head})
    assert len(repo.refs("refs/ramet")) == 3
    assert waiting("update-ref") == []


def test_a_request_is_bounded_in_time_and_in_output(repo, monkeypatch):
    monkeypatch.setattr(command, "_MAX_OUTPUT", 1 << 20)
    with pytest.raises(TooMuchOutput):
        repo.git.ask("-c", "alias.endless=!yes", "endless", request=b"\n", ending=b"never")
    monkeypatch.setattr(command, "_MAX_SECONDS", 0.3)
    sleep = marker()
    with pytest.raises(GitTimeout):
        repo.git.ask("-c", f"alias.hangs=!sleep {sleep}; true", "hangs", request=b"\n", ending=b"never")
    until(lambda: not processes_with(sleep))


def test_a_commit_and_its_tree_differ_alike_from_its_parent(project, repo):
    old = project.commit({"was-file": "1", "was-folder/a": "2", "deep/er/edited": "3"})
    project.git("rm", "-qr", "was-file", "was-folder")
    new = project.commit({"was-file/b": "4", "was-folder": "5", "deep/er/edited": "6", "odd\nname\n": ""})
    changes = repo.changes(old, new)
    assert changes == repo.changes(old, repo.tree(new))
    expected = {"was-file", "was-file/b", "was-folder", "was-folder/a", "deep/er/edited", "odd\nname\n"}
    assert {change.path for change in changes} == expected
    assert Change("was-file", project.git("rev-parse", f"{old}:was-file"), None) in changes
    assert repo.changes(new, repo.commit(repo.tree(new), [new], "Nothing")) == ()
    assert len(waiting("diff-tree")) == 1


@pytest.mark.parametrize("part", ["", "^{tree}", ":deep", ":deep/er", ":deep/er/file"])
def test_any_part_of_new_work_that_is_pruned_is_missed_although_git_remembers_it(project, repo, part):
    base = project.git("rev-parse", "HEAD")
    commit = project.commit({"deep/er/file": "precious"})
    repo.set_refs_unconfirmed({"refs/ramet/a": commit})
    confirm_whole(repo, [commit], base)
    name = project.git("rev-parse", commit + part)
    (repo.objects / name[:2] / name[2:]).unlink()
    with pytest.raises(GitError):
        confirm_whole(repo, [commit], base)


@pytest.mark.slow
def test_a_session_verifies_each_task_and_compares_them_all_with_one_process(project):
    trace = project.top / "trace"
    project.env["GIT_TRACE"] = str(trace)
    done = project.batch({f"t{number}": f"echo {number} > {number}.txt" for number in range(4)}, jobs=1)
    assert done.code == 0, done
    started = Counter(re.findall(r"built-in: git (\S+)", trace.read_text()))
    assert started["unpack-objects"] == 4
    assert started["diff-tree"] == 1
