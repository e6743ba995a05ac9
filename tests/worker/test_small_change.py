"""A commit that is made in memory is the one that git would make."""

import os
import subprocess

import pytest

from ramet.ipc.file_sentence import MARK
from ramet.ipc.messages import Layout
from ramet.worker.git import GitResult
from ramet.worker.small_change import commit_small_change

FILES = {"a/one": "1\n", "a/b/two": "2\n", "a.txt": "3\n", "a-b/three": "4\n", "z": "5\n"}


class ProjectGit:
    """Runs git as the worker does, but without its hold on this process's signals."""

    def __init__(self, project):
        self.folder = str(project.root / ".git")
        self.commands = []
        self._env = project.env

    def run(self, *args, stdin=b""):
        self.commands.append(args[0])
        done = subprocess.run(["git", *args], input=stdin, env=self._env, capture_output=True)
        return GitResult(done.returncode, done.stdout, done.stderr.decode())


@pytest.fixture
def git(project, monkeypatch):
    project.commit(FILES)
    project.write({".git/info/attributes": ""})
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(os, "environ", project.env)
    return ProjectGit(project)


def commit_after(project, git, command):
    layout = Layout(**dict.fromkeys(Layout._fields))._replace(
        identity="Zoë <zoe@example.com>", plain_config=(project.root / ".git/config").read_text()
    )
    subprocess.run(["bash", "-ec", command], env=project.env, check=True)
    paths = project.git("ls-files", "-z", "--cached", "--others").split("\0")[:-1]
    paths = [path for path in paths if not path.startswith(".git")]
    return commit_small_change(git, layout, project.git("rev-parse", "HEAD"), paths, f"{MARK}\n\nBody\n")


@pytest.mark.parametrize(
    ("command", "subject"),
    [
        ("echo more >> a/b/two", "Update a/b/two"),
        ("mkdir -p a0/c; touch a0/c/d a0.x; seq 9000 > a+b", "Add a+b, a0.x and a0/c/d"),
        ("touch 'é ü' ./-dash", "Add 2 files"),
        ("rm a/b/two", "Remove a/b/two"),
        ("rm -r a", "Remove a/b/two and a/one"),
        ("chmod +x z; rm a.txt; ln -s nowhere a.txt", "Update a.txt and z"),
    ],
)
def test_it_has_the_tree_that_git_would_write_and_takes_one_process(project, git, command, subject):
    packed = commit_after(project, git, command)
    assert git.commands == ["cat-file"]
    assert git.run("unpack-objects", "--strict", stdin=packed.pack).code == 0
    project.git("fsck", "--strict", packed.commit)
    project.git("add", "--all")
    expected = [project.git("write-tree"), project.git("rev-parse", "HEAD"), "Zoë", "Zoë", subject, "Body"]
    assert project.git("log", "-1", "--format=%T%n%P%n%an%n%cn%n%s%n%b", packed.commit).splitlines() == expected


def test_files_that_were_only_touched_make_no_commit(project, git):
    assert commit_after(project, git, "touch z a/one") == (project.git("rev-parse", "HEAD"), b"")


def test_attributes_that_convert_nothing_do_not_stand_in_the_way(project, git):
    project.commit({".gitattributes": "* text=auto\n"})
    assert commit_after(project, git, "echo new > a/new").pack


@pytest.mark.parametrize(
    "command",
    [
        "rm z; mkdir z; touch z/inner",
        "rm -r a; touch a",
        "mv a/b moved; ln -s ../moved a/b",
        "mkdir a/.GIT; touch a/git~1",
        "touch $'new\\nline'",
        "echo '* ident' > a/.gitattributes; echo '$Id: 1 $' > a/b/two",
        "echo '* ident' > .git/info/attributes; echo '$Id: 1 $' > z",
        "git config user.name Other",
    ],
)
def test_anything_unusual_is_left_to_git(project, git, command):
    assert commit_after(project, git, command) is None


def test_line_endings_that_git_would_convert_are_left_to_it(project, git):
    project.git("config", "core.autocrlf", "input")
    assert commit_after(project, git, "printf 'x\\r\\n' > z") is None
