"""Running git: which errors it raises, and which environment it gets."""

import errno
import os

import pytest

from ramet.supervisor.errors import OutOfSpace
from ramet.supervisor.git.command import Answer, Git, GitDiskFull, GitError


@pytest.fixture
def git(tmp_path):
    git = Git(tmp_path)
    git("init", "--quiet")
    return git


@pytest.mark.linux
def test_a_full_disk_has_its_own_error_in_any_language(git, monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    monkeypatch.setenv("LANGUAGE", "de")
    tree = git("mktree", stdin=b"").text
    with pytest.raises(GitDiskFull, match="git archive failed") as caught:
        git("archive", "--output=/dev/full", tree)
    assert isinstance(caught.value, OutOfSpace)


def test_an_exhausted_quota_counts_as_a_full_disk():
    answer = Answer(128, b"", f"fatal: unable to write loose object file: {os.strerror(errno.EDQUOT)}")
    assert isinstance(answer.error("git add failed"), GitDiskFull)


def test_another_failure_is_not_a_full_disk(git):
    with pytest.raises(GitError) as caught:
        git("cat-file", "-p", "no-such-object")
    assert not isinstance(caught.value, OutOfSpace)
