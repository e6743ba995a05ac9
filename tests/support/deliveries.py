"""Looking at delivered history, and the keys and the remote with which signatures are tested."""

import os
import tempfile
from unittest import mock

from ramet.supervisor.client.preparing import prepare_delivery
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder


def deliver(project, session, receiver="HEAD", names=(), **shape):
    """Return the commit that `apply` or `pr` would hand to the receiver. No branch moves."""
    tempfile.gettempdir()  # Python remembers the first answer, which must not be this project's folder
    with mock.patch.dict(os.environ, project.env, clear=True):
        repo = Repository(project.root)
        folder = SessionFolder(project.folder(session))
        commit = repo.resolve(receiver) if receiver else None
        return prepare_delivery(repo, folder, names=names, shape=Shape(**shape), receiver=commit, say=print).commit


def commits(project, revisions):
    """The commits in a range, with the oldest first."""
    return project.git("rev-list", "--reverse", "--topo-order", revisions).split()


def tree(project, commit):
    return project.git("rev-parse", f"{commit}^{{tree}}")


def straight_line(project, revisions):
    """The task of each commit, or else its subject, and the files that it changes. There must be no merge."""
    rows = []
    for commit in commits(project, revisions):
        assert len(project.git("log", "-1", "--format=%P", commit).split()) == 1
        tasks = project.git("log", "-1", "--format=%(trailers:key=Ramet-Task,valueonly)", commit).split()
        files = project.git("diff-tree", "-r", "--name-only", "--no-commit-id", commit).split()
        rows.append((" ".join(tasks) or project.git("log", "-1", "--format=%s", commit), files))
    return rows


def assert_no_markers(project, revisions):
    found = project.git("grep", "-l", "-E", "^(<<<<<<<|>>>>>>>)", *commits(project, revisions), check=False)
    assert found == ""


def name_the_user(project):
    project.git("config", "user.name", "Una User")
    project.git("config", "user.email", "una@example.com")
