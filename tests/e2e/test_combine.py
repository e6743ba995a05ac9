"""Lines that several tasks add to a changelog are all kept, in each kind of merge."""

import pytest

from support.standin import WAIT, calls, shell, spawn


@pytest.mark.parametrize("number", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_tasks_that_each_add_a_line_land_in_one_batch_with_no_repair(project, number):
    project.commit({"CHANGELOG.md": "old\n"})
    tasks = {f"t{n}": f"echo {n} >> CHANGELOG.md" for n in range(number)}
    done = project.batch(tasks, check="true", merge_window="1m")
    assert done.code == 0, done
    old, *added = project.show(done.json["branch"], "CHANGELOG.md").split("\n")
    assert old == "old"
    assert sorted(map(int, added)) == list(range(number))
    assert len(project.events(done.json["session"], "attempt_started")) == number
    checks = project.events(done.json["session"], "check_started")
    assert len(checks) == 2  # on the base, and on all the work


def test_an_empty_list_turns_it_off(project):
    done = project.batch({name: f"echo {name} >> NEWS" for name in "ab"}, combine=[], repairs=0)
    assert sorted(done.states.values()) == ["conflict", "merged"]


@pytest.mark.slow
def test_a_repair_is_left_only_the_real_conflict(project, model):
    work = shell("hold late; echo late | tee NEWS README.md")
    model.script("Edit", work, "Done.", shell("echo both > README.md"), "Mended.")
    running = project.start_batch({"first": "echo first | tee NEWS README.md", "late": {"prompt": "Edit"}})
    running.reach("first", "merged")
    project.release("late")
    done = running.finish()
    assert done.code == 0, done
    assert project.show(done.json["branch"], "NEWS") == "first\nlate"
    assert "Resolve the conflicts in README.md. " in model.requests[2].news
    assert model.requests[2].news.count("<<<<<<<") == 1


@pytest.mark.slow
def test_a_parent_and_its_child_both_keep_their_lines(project, model):
    model.script("Lead", calls(spawn("kid"), shell("echo lead >> AUTHORS"), WAIT), "Done.")
    model.script("kid", shell("echo kid >> AUTHORS"), "Done.")
    done = project.ramet("run", "Lead", "--json")
    assert done.code == 0, done
    assert project.show(done.json["branch"], "AUTHORS") == "lead\nkid"


@pytest.mark.slow
def test_a_sync_keeps_the_users_lines_first(project):
    done = project.batch({"a": "echo task >> NEWS"})
    project.commit({"NEWS": "user\n"})
    assert project.ramet("sync").code == 0
    assert project.show(done.json["branch"], "NEWS") == "user\ntask"


@pytest.mark.slow
def test_apply_keeps_an_uncommitted_line(project):
    project.commit({"NEWS": ""})
    project.write({"NEWS": "old\n"})
    project.batch({"a": "echo task >> NEWS"}, "--dirty")
    project.write({"NEWS": "old\nuser\n"})
    assert project.ramet("apply").code == 0
    assert (project.root / "NEWS").read_text() == "old\nuser\ntask\n"
