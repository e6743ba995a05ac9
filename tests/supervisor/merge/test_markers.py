"""Which lines are conflict markers, and what it costs to look for them."""

import os

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.markers import files_with_new_markers


@pytest.fixture
def marked(project, monkeypatch):
    """Commit files, and return those that are found to have new markers."""
    monkeypatch.setattr(os, "environ", project.env)
    repo = Repository(project.root)

    def commit(files):
        old = project.git("rev-parse", "HEAD")
        return files_with_new_markers(repo, old, project.commit(files))

    return commit


def conflict(size):
    return f"{'<' * size} HEAD\nmine\n{'=' * size}\ntheirs\n{'>' * size} topic\n"


def test_markers_of_the_size_that_the_attributes_give_are_found(project, marked):
    sizes = (1, 3, 32, 500)
    project.commit({".gitattributes": "".join(f"{size}-* conflict-marker-size={size}\n" for size in sizes)})
    files = {f"{size}-whole": conflict(size) for size in sizes}
    files |= {"32-end": f"theirs\r\n{'>' * 32} topic\r\n", "32-bare": "<" * 32}
    assert marked(files) == sorted(files)


def test_a_whole_conflict_is_found_whatever_the_attributes_say(marked):
    files = {str(size): conflict(size) for size in (4, 7, 8, 32)}
    assert marked(files) == sorted(files)


def test_underlines_prompts_quotations_and_old_markers_are_allowed(project, marked):
    project.commit({".gitattributes": "fixture conflict-marker-size=32\n", "fixture": conflict(32)})
    files = {
        "fixture": f"more\n{conflict(32)}",
        "title.rst": "".join(f"A long title\n{sign * 12}\n" for sign in "=<>"),
        "doctest.py": ">>> 1 + 1\n2\n",
        "mail": ">>>> quoted\n> again\n",
        "old.diff": "1c1\n< a\n---\n> b\n",
        "banner": ">>>>>>>>>>>> starting\n",
    }
    assert marked(files) == []


def test_a_copy_of_a_fixture_is_blamed_and_the_fixture_is_not(project, marked):
    project.commit({"fixture": conflict(7)})
    assert marked({"copy": conflict(7), "fixture": f"more\n{conflict(7)}"}) == ["copy"]


def test_a_large_file_is_read_in_pieces_that_neither_hide_nor_make_a_marker(marked):
    piece = 1 << 20
    files = {"across": "x" * (piece - 4) + "\n<<<<<<< ours\n", "inside": "x" * piece + "<<<<<<< x" * piece}
    assert marked(files) == ["across"]


def test_the_number_of_git_commands_does_not_grow_with_the_files_of_a_folder(project, marked):
    """Each command may read the whole folder, so commands that grow in number would make the work quadratic."""
    counts = []
    for size in (2, 450):
        trace = project.top / f"trace-{size}"
        project.env["GIT_TRACE"] = str(trace)
        files = {f"{size}/{number}": "" for number in range(size)}
        assert marked(files | {f"{size}/last": conflict(7)}) == [f"{size}/last"]
        counts.append(trace.read_text().count("built-in: git"))
    assert counts[0] == counts[1]
