"""The user's merge drivers: where they run, which attributes choose them, and what is said when they drop an edit."""

import pytest

from support.standin import WAIT, calls, shell, spawn, write

LINES = "".join(f"{number}\n" for number in range(1, 10))
LIST_DEPS = "echo Listing; ls deps > %P && cp %P %A"


def with_driver(project, name, command, files):
    project.git("config", f"merge.{name}.driver", command)
    project.commit({".gitattributes": f"list merge={name}\n", **files})


def in_turn(project, first, late, **settings):
    """Run two tasks from one base, so that `late` finishes after `first` has landed."""
    running = project.start_batch({"first": first, "late": late}, merge_window=0.01, **settings)
    running.reach("first", "merged")
    project.release("late")
    return running.finish()


def notices(project, done):
    texts = [event["text"] for event in project.events(done.json["session"], "noticed")]
    return [text for text in texts if "driver" in text]


def test_a_driver_runs_in_a_sandbox_on_the_merged_tree(project):
    with_driver(project, "deps", LIST_DEPS, {"deps/a": "", "list": "a\n"})
    project.write({"list": "an uncommitted edit\n"})
    before = project.fingerprint()
    tasks = {name: f"touch deps/{name}; ls deps > list" for name in "bc"}
    done = project.batch(tasks, base="HEAD", repairs=0)
    assert project.fingerprint() == before
    assert done.states == {"b": "merged", "c": "merged"}
    assert project.show(done.json["branch"], "list") == "a\nb\nc"
    assert project.files(done.json["branch"]) == {".gitattributes", "deps/a", "deps/b", "deps/c", "list"}
    [run] = project.events(done.json["session"], "check_started")
    assert "echo Listing; ls deps" in run["command"]


@pytest.mark.slow
def test_a_driver_gets_the_three_versions_as_they_are_stored(project):
    name = "a dir/it's $odd* %A"
    project.git("config", "merge.default", "a=b")
    project.git("config", "merge.a=b.driver", "{ cat %O %A %B; echo %P %L 100%%; } > out; cp out %A")
    project.git("config", "filter.rot.clean", "tr a-z n-za-m")
    project.git("config", "filter.rot.smudge", "tr a-z n-za-m")
    project.commit({".gitattributes": "*odd* filter=rot conflict-marker-size=9\n", name: "onfr\n"})
    done = in_turn(project, "echo bhef | tee a*/*", "hold late; echo gurvef | tee a*/*", repairs=0)
    assert project.show(done.json["branch"], name) == f"base\nours\ntheirs\n{name} 9 100%"


@pytest.mark.parametrize(
    ("command", "evidence"),
    [
        ("echo No can do; exit 1", "No can do"),
        pytest.param("echo '<<<<<<< ours' > %A", "leaves conflict markers", marks=pytest.mark.slow),
    ],
)
def test_a_driver_that_fails_is_a_conflict(project, command, evidence):
    with_driver(project, "broken", command, {"list": LINES})
    done = in_turn(project, "sed -i.log s/1/one/ list", "hold late; sed -i.log s/9/nine/ list", repairs=0)
    assert done.states == {"first": "merged", "late": "conflict"}
    assert done.tasks["late"]["cause"] == "conflict"
    assert evidence in done.tasks["late"]["reason"]


def test_an_edit_that_a_driver_throws_away_is_reported(project):
    with_driver(project, "ours", "true", {"list": "base\n"})
    done = in_turn(project, "echo first > list", "hold late; echo late > list; touch other")
    assert done.states == {"first": "merged", "late": "merged"}
    assert project.show(done.json["branch"], "list") == "first"
    assert notices(project, done) == ["A merge driver threw away what the task late changed in list."]


def test_a_task_whose_only_edit_is_thrown_away_is_not_merged(project):
    with_driver(project, "ours", "true", {"list": "base\n"})
    done = in_turn(project, "echo first > list", "hold late; echo late > list", repairs=0)
    assert done.code == 1
    assert done.states == {"first": "merged", "late": "conflict"}
    assert "throws away all that the task late changed in list" in done.tasks["late"]["reason"]
    assert project.show(done.tasks["late"]["ref"], "list") == "late"


@pytest.mark.slow
def test_in_a_repair_a_driver_takes_the_merged_work_for_ours(project, model):
    with_driver(project, "ours", "true", {"list": "base\n"})
    edits = calls(shell("hold late"), write("list", "late\n"), write("README.md", "late\n"))
    model.script("Edit", edits, "Done.", write("README.md", "both\n"), "Mended.")
    done = in_turn(project, "echo first | tee list README.md", {"prompt": "Edit"})
    assert done.states == {"first": "merged", "late": "merged"}
    assert project.show(done.json["branch"], "list") == "first"
    notice = "A merge driver threw away what the task late changed in list."
    assert notices(project, done) == [notice]
    assert notice in model.requests[2].news


@pytest.mark.slow
def test_a_sync_takes_the_users_commits_for_ours(project):
    with_driver(project, "ours", "true", {"list": "base\n"})
    done = project.batch({"a": "echo task > list; touch other"})
    project.commit({"list": "user\n"})
    assert project.ramet("sync").code == 0
    assert project.show(done.json["branch"], "list") == "user"
    assert notices(project, done) == ["A merge driver threw away what the merged tasks changed in list."]


@pytest.mark.slow
def test_a_driver_runs_in_a_sandbox_when_a_parent_takes_in_its_childs_work(project, model):
    with_driver(project, "deps", LIST_DEPS, {"deps/a": "", "list": "a\n"})
    before = project.fingerprint()
    model.script("Lead", calls(spawn("kid"), shell("touch deps/b; ls deps > list"), WAIT), "Done.")
    model.script("kid", shell("touch deps/c; ls deps > list"), "Done.")
    done = project.ramet("run", "Lead", "--json")
    assert project.fingerprint() == before
    assert done.code == 0
    assert project.show(done.json["branch"], "list") == "a\nb\nc"
