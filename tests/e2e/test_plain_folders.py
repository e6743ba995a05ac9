"""A folder outside git is worked on in place, which must not reach a repository inside it."""

import pytest

from ramet.supervisor.git import plain
from ramet.supervisor.session import origin
from ramet.supervisor.settings.schema import Settings


@pytest.fixture
def folder(project):
    (project.top / "plain").mkdir()
    return project.top / "plain"


def test_a_folder_that_holds_repositories_is_refused(project, folder):
    project.git("clone", "-q", ".", folder / "a/b/c/d/e/clone")
    project.git("clone", "-q", "--bare", ".", folder / "bare.git")
    project.git("worktree", "add", "-q", "--detach", folder / "linked")
    done = project.ramet("batch", project.task_file({"a": "rm linked/README.md"}), cwd=folder)
    assert done.code == 2, done
    assert "a/b/c/d/e/clone, bare.git, linked" in done.err
    assert f"cd {folder}/a/b/c/d/e/clone && ramet" in done.err
    assert (folder / "linked/README.md").exists()


def test_repositories_among_dependencies_or_behind_links_do_not_count(project, folder):
    project.git("clone", "-q", ".", folder / "node_modules/package")
    (folder / "link").symlink_to(project.root)
    (folder / "empty/.git").mkdir(parents=True)
    assert plain.PlainFolder(folder).find_repositories(["node_modules"]).found == []


def test_a_search_that_reaches_its_limit_says_so(project, folder, monkeypatch):
    monkeypatch.setenv("RAMET_HOME", str(project.state))
    monkeypatch.setattr(plain, "MAX_SEARCHED", 2)
    project.git("clone", "-q", ".", folder / "a/b/c/clone")
    notices = origin.find_origin(plain.PlainFolder(folder), Settings()).notices
    assert "Children can change any that lie beyond" in notices[-1]
