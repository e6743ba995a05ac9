"""Quoting conflicts to an agent: exactly, and within bounds."""

import os

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.hunks import shown_hunks


@pytest.fixture
def quote(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    base = project.git("rev-parse", "HEAD")
    return lambda files: shown_hunks(Repository(project.root), base, project.commit(files), list(files))


def conflict(mine):
    return f"<<<<<<< your work\n{mine}\n||||||| base\n=======\ntheirs\n>>>>>>> merged work"


def test_a_hunk_has_its_place_and_three_lines_around_it_in_a_fence_that_it_cannot_close(quote):
    text = f"1\n2\n3\n4\n{conflict('```')}\n5\n6\n7\n8\n".replace("\n", "\r\n")
    assert quote({"f": text}) == [f"f, lines 2 to 13:\n````\n2\n3\n4\n{conflict('```')}\n5\n6\n7\n````"]


def test_a_long_conflict_is_named_and_many_are_cut_off(quote):
    paragraphs = quote({"long": conflict("x" * 5000), "many": f"{conflict('mine')}\n" * 500})
    assert "too long to quote" in paragraphs[0]
    assert "more conflicts than fit here" in paragraphs[-1]
    assert 10_000 < len("".join(paragraphs)) < 12_100
