"""A locale whose encoding lacks some of the user's characters."""

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.slow]


def test_an_arrow_in_a_task_reaches_its_command_and_its_commit(project):
    # This is ASCII, which lacks the arrow as ISO-8859-1 does, and which every machine has.
    project.env |= {"LANG": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    project.real = True
    done = project.batch({"a": "echo → > a"}, check="test → = →")
    assert done.states == {"a": "merged"}, done
    assert project.show(done.json["commit"], "a") == "→"
    assert "→" in project.git("log", "-1", "--format=%B", done.json["commit"])
