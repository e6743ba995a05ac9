"""Running git: which errors it raises, and which environment it gets."""

import errno
import os
import signal

import pytest

from ramet.supervisor.errors import Cause, OutOfSpace, RametError, cause_of, is_shortage
from ramet.supervisor.git import command
from ramet.supervisor.git.command import Answer, Git, GitDiskFull, GitError
from ramet.supervisor.git.environment import REPOSITORY_VARIABLES, drop_repository_variables
from ramet.supervisor.git.repository import Repository
from support.project import marker, processes_with, until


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


def test_inherited_variables_neither_redirect_git_nor_leave_the_environment(git, tmp_path, monkeypatch):
    for name in REPOSITORY_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    before = dict(os.environ)
    repo = Repository(tmp_path)
    assert repo.common == tmp_path / ".git"
    printed = repo.git("-c", "alias.variables=!env", "variables").text
    assert "elsewhere" not in printed
    assert dict(os.environ) == before


def test_a_variable_that_the_call_gives_wins_over_the_inherited_one(git, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "inherited"))
    given = str(tmp_path / "given")
    assert git("rev-parse", "--git-path", "index", env={"GIT_INDEX_FILE": given}).text == given


def test_dropping_the_variables_leaves_all_others():
    environment = {"GIT_DIR": "a", "GIT_INDEX_FILE": "b", "GIT_SSH_COMMAND": "c"}
    drop_repository_variables(environment)
    assert environment == {"GIT_SSH_COMMAND": "c"}


def test_output_beyond_the_limit_is_an_error_but_can_be_streamed(git, monkeypatch):
    monkeypatch.setattr(command, "_MAX_OUTPUT", 1 << 20)
    blob = git("hash-object", "-w", "--stdin", stdin=b"x" * (2 << 20)).text
    with pytest.raises(GitError, match="git cat-file printed more than the limit of 1 MiB"):
        git("-c", "core.quotePath=false", "cat-file", "blob", blob)
    assert git.stream(lambda output: len(output.read()), "cat-file", "blob", blob) == 2 << 20
    assert git.stream(lambda output: output.read(3), "cat-file", "blob", blob) == b"xxx"


def test_only_the_end_of_long_errors_is_kept(git):
    answer = git("-c", "alias.noisy=!seq 100000 >&2; echo done", "noisy")
    assert answer.text == "done"
    assert answer.errors.endswith("\n100000")
    assert len(answer.errors) <= 64 << 10


def test_a_process_that_git_cannot_start_counts_as_a_shortage():
    answer = Answer(128, b"", f"fatal: unable to create thread: {os.strerror(errno.EAGAIN)}")
    assert is_shortage(answer.error("git index-pack failed"))


def test_a_command_that_hangs_is_ended_with_all_that_it_started(git, monkeypatch):
    monkeypatch.setattr(command, "_MAX_SECONDS", 0.3)
    sleep = marker()
    with pytest.raises(RametError, match=r"git hangs did not finish in") as caught:
        git("-c", f"alias.hangs=!sleep {sleep}; true", "hangs")
    assert not isinstance(caught.value, GitError), "those are tried again"
    assert cause_of(caught.value) is Cause.MACHINE
    until(lambda: not processes_with(sleep))


def test_a_repository_that_cannot_be_read_in_time_is_named(git, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_LOCATE_SECONDS", 0.3)
    (tmp_path / ".git/config").unlink()
    os.mkfifo(tmp_path / ".git/config")
    with pytest.raises(RametError, match="git rev-parse did not finish in"):
        Repository(tmp_path)


def test_a_pack_has_a_limit_of_its_own(git, monkeypatch):
    monkeypatch.setattr(command, "_MAX_PACK", 1 << 20)
    blob = git("hash-object", "-w", "--stdin", stdin=os.urandom(2 << 20)).text
    with pytest.raises(GitError, match="git pack-objects printed more than the limit of 1 MiB"):
        git("pack-objects", "--stdout", stdin=f"{blob}\n".encode())


def test_a_git_that_a_signal_has_killed_says_which(git):
    with pytest.raises(GitError, match=f"git dies failed: git was killed: {signal.strsignal(signal.SIGXFSZ)}"):
        git("-c", "alias.dies=!kill -XFSZ $PPID", "dies")
