"""The trees and commits that Ramet puts together are those that git would make."""

import os
import random
import subprocess

import pytest

from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.disjoint import merge_if_disjoint
from ramet.supervisor.git.repository import Repository

# As a folder, `a` is sorted after the next two, and as a file before them.
NAMES = ("a", "a-b", "a.c", "a0", "b c")
MODES = ("100644", "100644", "100755", "120000")


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    repo = Repository(project.root)
    with repo.git.keeping_processes():
        yield repo


def disjoint(repo, ours, theirs):
    return merge_if_disjoint(repo.git, repo.objects, ours, theirs)


def edited(chance, files, count):
    """Return the files after some additions, edits, removals, and moves of files or whole folders."""
    files = dict(files)
    for _ in range(count):
        new = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
        old = chance.choice(sorted(files) or [new])
        action = chance.choice(["add", "add", "add", "edit", "remove", "move", "move folder"])
        if action == "move folder":
            old = os.path.dirname(old) or old
        moved = {path.removeprefix(old): files[path] for path in files if f"{path}/".startswith(f"{old}/")}
        if action != "add":
            files = {path: file for path, file in files.items() if not f"{path}/".startswith(f"{old}/")}
        if action in ("add", "edit"):
            new = old if action == "edit" else new
            moved = {"": (chance.choice(MODES), str(chance.randrange(40)))}
        if action != "remove":
            apart = [path for path in files if not f"{path}/".startswith(f"{new}/") and not new.startswith(f"{path}/")]
            files = {path: files[path] for path in apart} | {new + rest: file for rest, file in moved.items()}
    return files


def import_forks(project, chance, count):
    """Make `count` bases with two sides each, as the branches `N-base`, `N-ours` and `N-theirs`."""
    lines = []
    for number in range(count):
        base = edited(chance, {}, 14)
        sides = {"base": base, "ours": edited(chance, base, 2), "theirs": edited(chance, base, 2)}
        for side, files in sides.items():
            lines += [f"commit refs/heads/{number}-{side}", "committer T <t@t> 0 +0000", f"data {len(side)}", side]
            if side != "base":
                lines += [f"from refs/heads/{number}-base", "deleteall"]
            for path, (mode, text) in files.items():
                lines += [f"M {mode} inline {path}", f"data {len(text)}", text]
    command = ["git", "-c", "fastimport.unpackLimit=1000000", "fast-import", "--quiet"]
    subprocess.run(command, cwd=project.root, input="\n".join([*lines, ""]).encode(), check=True)


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_random_sides_are_merged_as_git_merges_them_or_are_left_to_it(empty, monkeypatch, hash_name):
    count = 60
    empty.init(f"--object-format={hash_name}")
    monkeypatch.setattr(os, "environ", empty.env)
    import_forks(empty, random.Random(hash_name), count)
    repo = Repository(empty.root)
    refs = repo.refs("refs/heads")
    merged = 0
    with repo.git.keeping_processes():
        for number in range(count):
            sides = [refs[f"refs/heads/{number}-{side}"] for side in ("ours", "theirs")]
            if tree := disjoint(repo, *sides):
                assert tree == repo.git("merge-tree", "--write-tree", *sides).text
                merged += 1
    assert count / 5 < merged < count * 4 / 5


def test_a_line_takes_work_from_any_of_its_tips_but_not_twice(project, repo):
    def work(base, name):
        return repo.commit(repo.with_new_file(repo.tree(base), name, b""), [base], name)

    base = project.git("rev-parse", "HEAD")
    project.git("gc", "-q")
    first = work(base, "first")
    early = repo.commit(disjoint(repo, base, first), [base, first], "Merge")
    second = work(base, "second")
    late = repo.commit(disjoint(repo, early, second), [early, second], "Merge")
    assert project.files(disjoint(repo, late, work(early, "third"))) == {"first", "second", "third"}

    reverted = repo.commit(repo.tree(base), [late], "Revert")
    assert disjoint(repo, reverted, first) is None
    assert repo.merge(reverted, first).tree == repo.tree(base)
    assert disjoint(repo, early, work(late, "ahead")) is None


def test_work_that_may_lie_beneath_a_packed_commit_is_left_to_git(project, repo):
    base = project.git("rev-parse", "HEAD")
    work = project.commit({"work": ""})
    reverted = repo.commit(repo.tree(base), [work], "Revert")
    top = repo.commit(repo.tree(base), [base, reverted], "Merge")
    repo.git("pack-objects", "-q", str(repo.objects / "pack/pack"), stdin=f"{reverted}\n".encode())
    project.git("prune-packed")
    assert repo.merge(top, work).tree == repo.tree(base)


@pytest.mark.parametrize("message", ["Subject", "Caf\u00e9\n\nA body.\n", "Blank lines\n\n"])
def test_a_commit_is_the_one_that_git_would_write(project, repo, message):
    project.git("config", "user.name", "Ren\u00e9e")
    project.git("config", "user.email", "renee@example.com")
    head = project.git("rev-parse", "HEAD")
    commit = repo.commit("HEAD^{tree}", [head, head], message)
    date = project.git("show", "--no-patch", "--date=raw", "--format=%cd", commit)
    env = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    assert commit == repo.git("commit-tree", "-p", head, "-m", message, "HEAD^{tree}", env=env).text


def test_no_commit_is_made_of_what_is_missing_or_of_the_wrong_kind(project, repo):
    head = project.git("rev-parse", "HEAD")
    tree = repo.tree(head)
    for bad_tree, parent in [("1" * 40, head), (tree, "1" * 40), (head, head), (tree, tree)]:
        with pytest.raises(GitError, match="git cannot find"):
            repo.commit(bad_tree, [parent], "Broken")
