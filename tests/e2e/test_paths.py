"""The key `paths` keeps a task, and its children, inside its files."""

import pytest

from support.standin import WAIT, calls, shell, spawn, write

pytestmark = pytest.mark.slow


def test_every_kind_of_change_outside_is_refused(project):
    project.commit({"src/a": "a\n", "other/b": "b\n"})
    strays = {
        "touch new src/new": "new",
        "rm other/b": "other/b",
        "chmod +x other/b": "other/b",
        "mv other/b src/b": "other/b",
        "mv src/a other/a": "other/a",
    }
    tasks = {command: {"command": command, "paths": ["src"]} for command in [*strays, "touch src/.inside"]}
    done = project.batch(tasks)
    assert project.files(done.json["branch"]) == {"src/a", "src/.inside", "other/b"}
    for command, path in strays.items():
        assert done.tasks[command]["state"] == "rejected"
        assert done.tasks[command]["cause"] == "scope"
        assert done.tasks[command]["reason"].startswith(f"it changes {path}, outside its paths")


def test_an_agent_and_its_child_are_told_and_get_a_repair(project, model):
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    writes = calls(write("src/a", "a\n"), write("docs/b", "b\n"))
    model.script("kid", writes, "Done.", shell("rm docs/b"), "Mended.")
    done = project.batch({"lead": {"prompt": "Lead", "paths": "src/"}})
    assert done.states == {"lead": "merged", "kid": "merged"}, done
    assert "repaired after changes outside its paths" in project.ramet("ps").out
    assert project.files(done.json["branch"]) == {"src/a"}
    assert "what is in these folders: src/." in model.seen("Lead")[0].objective
    told, warned, refused, _ = model.seen("kid")
    assert "what is in these folders: src/." in told.objective
    assert "docs/b is outside your paths" in warned.news
    assert "src/a is outside" not in warned.news
    assert "it changes docs/b, outside its paths" in refused.news
