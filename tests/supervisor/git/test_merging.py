"""Merging two commits in the supervisor: no program of the user's runs, and the attributes are those of the commits."""

import os

import pytest

from ramet.supervisor.git.filters import unfiltered
from ramet.supervisor.git.repository import Repository

LINES = "".join(f"{number}\n" for number in range(1, 10))


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    return Repository(project.root)


def fork(project, base, ours, theirs):
    """Return two commits that each change `base`, and check out a commit that has none of the three."""
    start = project.git("rev-parse", "HEAD")
    common = project.commit(base)
    sides = []
    for files in (ours, theirs):
        project.git("checkout", "-q", "--detach", common)
        sides.append(project.commit(files))
    project.git("checkout", "-q", "--detach", start)
    return sides


@pytest.mark.parametrize("source", ["commits", "info", "attributesFile", "default"])
def test_a_file_with_a_driver_conflicts_and_the_driver_does_not_run(project, repo, source):
    base = {"file": LINES}
    if source == "commits":
        base[".gitattributes"] = "file merge=mine\n"
    ours, theirs = fork(project, base, {"file": f"0\n{LINES}"}, {"file": f"{LINES}10\n"})
    assert "merge.mine.driver" not in repo.config  # it is configured while the session runs
    project.git("config", "merge.mine.driver", f"touch {project.top}/ran")
    if source == "info":
        project.write({".git/info/attributes": "file merge=mine\n"})
    if source == "attributesFile":
        project.write({"personal": "file merge=mine\n"})
        project.git("config", "core.attributesFile", "personal")
    if source == "default":
        project.git("config", "merge.default", "mine")
        repo = Repository(project.root)
    merged = repo.merge(ours, theirs)
    assert not (project.top / "ran").exists()
    assert not merged.clean
    assert merged.conflicts == ("file",)


@pytest.mark.parametrize("name", ["deep/file", 'deep/a "b" [c]*\\\n\u00e9'])
def test_the_attributes_of_the_commits_count(project, repo, name):
    sides = fork(project, {name: "", "deep/.gitattributes": "* merge=union\n"}, {name: "a\n"}, {name: "b\n"})
    merged = repo.merge(*sides)
    assert merged.clean
    assert project.show(merged.tree, name) == "a\nb"


def test_the_attributes_of_the_checkout_do_not_count(project, repo):
    sides = fork(project, {"file": ""}, {"file": "a\n"}, {"file": "b\n"})
    project.commit({".gitattributes": "file merge=union\n"})
    assert repo.merge(*sides).conflicts == ("file",)


def test_renormalizing_mends_line_endings_and_runs_no_filter(project, repo):
    crlf = LINES.replace("\n", "\r\n")
    sides = fork(project, {"file": crlf}, {"file": LINES, ".gitattributes": "file text\n"}, {"file": f"{crlf}10\r\n"})
    project.git("config", "merge.renormalize", "true")
    project.git("config", "filter.spy.clean", f"touch {project.top}/ran; cat")
    project.git("config", "filter.spy.required", "true")
    project.write({".git/info/attributes": "file filter=spy\n"})
    merged = repo.merge(*sides)
    assert not (project.top / "ran").exists()
    assert merged.clean
    assert project.show(merged.tree, "file") == f"{LINES}10"


def test_a_skipped_filter_is_found_by_the_attributes_of_the_commits(project, repo):
    project.git("config", "filter.secret.clean", "cat")
    start = project.git("rev-parse", "HEAD")
    old = project.commit({".gitattributes": "*.key filter=secret\n"})
    new = project.commit({"a.key": "password", "notes": "plain"})
    project.git("checkout", "-q", "--detach", start)
    project.write({".gitattributes": "notes filter=secret\n"})
    assert unfiltered(repo, ["secret"], old, new) == ["a.key"]
