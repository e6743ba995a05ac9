"""Keeping the lines that both sides insert at one place."""

import os
import random

import pytest

from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.combining import keep_both_insertions
from ramet.supervisor.merge.insertions import keep_both
from ramet.supervisor.settings.schema import Generated, Settings

OLD = "Changes\n=======\n\n1\n2\n3\n4\n"


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    return Repository(project.root)


def merge(project, repo, base, ours, theirs, **settings):
    common = project.commit({"other": "", **base})
    first = project.commit(ours)
    project.git("checkout", "-q", "--detach", common)
    second = project.commit(theirs)
    return keep_both_insertions(repo, Settings(**settings), repo.merge(first, second), first, second)


@pytest.mark.parametrize(
    ("base", "first", "second", "result"),
    [
        ("x\n", "a\nx\n", "b\nx\n", "a\nb\nx\n"),
        ("x\n", "x\nFix:\na\n\n", "x\nFix:\nb\n\n", "x\nFix:\na\n\nFix:\nb\n\n"),
        ("Fix:\nx\n", "Fix:\na\nFix:\nx\n", "Fix:\nb\nFix:\nx\n", "Fix:\na\nFix:\nb\nFix:\nx\n"),
        ("x\n", "x\na\nb\nc\n", "x\nb\n", "x\na\nb\nc\n"),
        ("x\n", "x\nb\n", "x\na\nb\n", "x\na\nb\n"),
        ("x\n", "x\nab\n", "x\nb\n", "x\nab\nb\n"),
        ("x\r\n", "x\r\na\r\n", "x\r\nb\r\n", "x\r\na\r\nb\r\n"),
        ("x", "x\na", "x\nb", "x\na\nb"),
        ("x", "x\r\na", "x\r\nb\r\n", "x\r\na\r\nb\r\n"),
        ("x\n", "x\na", "x\nb\n", "x\na\nb"),
        ("", "a\n", "b\n", "a\nb\n"),
        ("", "a", "b", "a\nb"),
        ("", "# Log\n\nFix:\na\n", "# Log\n\nFix:\nb\n", "# Log\n\nFix:\na\nFix:\nb\n"),
        (OLD, f"a\n{OLD}c\n", f"b\n{OLD}d\n", f"a\nb\n{OLD}c\nd\n"),
        (OLD, f"{OLD}a\n".replace("1", "one"), f"{OLD}=======\n", f"{OLD}a\n=======\n".replace("1", "one")),
        ("1\r\n2\r\n3", "0\r\n1\r\n2\r\n3\r\na", "1\r\n2\r\n3\r\nb", "0\r\n1\r\n2\r\n3\r\na\r\nb"),
        ("x\n", "a\n", "b\n", None),
        ("x\n", "x\na\n", "y\nb\n", None),
        ("x\n", "x\na\n", "", None),
        ("x", "xa\n", "xb\n", None),
        ("=======\n", "a\n", "b\n", None),
        (OLD, f"a\n{OLD}".replace("4", "four"), f"b\n{OLD}".replace("4", "IV"), None),
        ("\0\n", "\0\na\n", "\0\nb\n", None),
    ],
)
def test_both_insertions_are_kept_and_any_other_conflict_stays(tmp_path, base, first, second, result):
    merged = keep_both(Git(tmp_path), base.encode(), first.encode(), second.encode())
    assert merged == (result and result.encode())


@pytest.mark.parametrize("seed", range(10))
def test_entries_that_share_lines_stay_whole_however_many_are_merged(tmp_path, seed):
    rng = random.Random(seed)

    def entry(name):
        heading = rng.choice(["Added", "Fixed"])
        thanks = rng.choice(["", "  Thanks!\n"])
        return f"### {heading}\n\n- {name}\n{thanks}\n"

    old = entry("old") + entry("older")
    entries = [entry(f"number {number}") for number in range(8)]
    base = merged = f"# Log\n\n{old}".encode()
    for new in entries:
        merged = keep_both(Git(tmp_path), base, merged, f"# Log\n\n{new}{old}".encode())
    text = merged.decode()
    assert len(text) == len(base) + len("".join(entries))
    assert text.endswith(old)
    assert all(new in text for new in entries)


def test_by_default_changelogs_and_lists_of_authors_are_combined_and_source_files_are_not(project, repo):
    usual = ["CHANGELOG.md", "a/b/ChangeLog", "a/changes.rst", "NEWS-1.2", "HISTORY.de.txt", "AUTHORS", "Contributors"]
    others = ["history.py", "a/changes.rs", "news_test.go", "newsletter.md", "authors.json", "notes.md"]
    versions = [
        dict.fromkeys(usual + others, text) | {"bin/changelog": f"#!/bin/sh\n{text}"} for text in ("", "a\n", "b\n")
    ]
    merged = merge(project, repo, *versions)
    assert set(merged.conflicts) == {*others, "bin/changelog"}
    assert {project.show(merged.tree, name) for name in usual} == {"a\nb"}
    assert project.files(merged.tree) == project.files("HEAD")


@pytest.mark.parametrize(
    ("settings", "attributes", "conflicts"),
    [
        ({"combine": ()}, "", ("NEWS", "deep/a.list")),
        ({"combine": ("*.list",)}, "", ("NEWS",)),
        ({"combine": ("*",)}, "* conflict-marker-size=20", ()),
        ({"combine": ("*",), "generated": (Generated(("NEWS",), "true"),)}, "", ("NEWS",)),
        ({"combine": ("*",)}, "NEWS merge=mine", ("NEWS",)),
        ({"combine": ("*",)}, "NEWS -merge", ("NEWS",)),
    ],
)
def test_the_setting_replaces_the_default_and_yields_to_other_rules(project, repo, settings, attributes, conflicts):
    project.git("config", "merge.mine.driver", "true")
    ours, theirs = (dict.fromkeys(["NEWS", "deep/a.list"], text) for text in ("a\n", "b\n"))
    merged = merge(project, repo, {".gitattributes": attributes}, ours, theirs, **settings)
    assert merged.conflicts == conflicts
    assert merged.clean == (not conflicts)


def test_two_sides_that_have_each_combined_the_same_entries_can_be_combined(project, repo):
    def adding(line, parent):
        project.git("checkout", "-q", "--detach", parent)
        return project.commit({"NEWS": f"{project.show(parent, 'NEWS')}\n{line}\n"})

    def combined(first, second):
        return keep_both_insertions(repo, Settings(), repo.merge(first, second), first, second)

    base = project.commit({"NEWS": "old\n"})
    earlier = [adding(line, base) for line in "ab"]
    sides = [adding(line, repo.commit(combined(*earlier).tree, earlier, f"Before {line}")) for line in "cd"]
    assert project.show(combined(*sides).tree, "NEWS") == "old\na\nb\nc\nd"


def test_a_combined_merge_takes_few_git_processes(project, repo):
    assert repo.config
    trace = project.top / "trace"
    common = project.commit({"NEWS": "old\n"})
    first = project.commit({"NEWS": "a\nold\n"})
    project.git("checkout", "-q", "--detach", common)
    second = project.commit({"NEWS": "b\nold\n"})
    project.env["GIT_TRACE"] = str(trace)
    assert keep_both_insertions(repo, Settings(), repo.merge(first, second), first, second).clean
    assert 0 < trace.read_text().count("built-in: git") <= 7
