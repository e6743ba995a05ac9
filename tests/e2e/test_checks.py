"""The check, and what it sees."""

import pytest

from support.project import marker, processes_with, until


def test_the_check_gates_each_merge(project):
    done = project.batch({"good": "touch good", "bad": "touch bad"}, "--check", "! ls bad")
    assert done.code == 1
    assert done.states == {"good": "merged", "bad": "rejected"}
    assert done.json["verified"]
    assert done.tasks["bad"]["reason"].endswith(":\nbad")
    assert project.files(done.json["branch"]) == {"good"}
    assert "bad" in project.files(done.tasks["bad"]["ref"])


def test_two_changes_that_pass_alone_do_not_both_land(project):
    project.commit({"lib.py": "def old(): pass\n"})
    tasks = {"rename": "echo 'def new(): pass' > lib.py", "call": "echo 'from lib import old' > use.py"}
    done = project.batch(tasks, check='for f in *.py; do python3 "$f" || exit; done')
    assert sorted(done.states.values()) == ["merged", "rejected"]


def test_a_red_base_blames_no_child_and_makes_no_branch(project):
    done = project.batch({"a": "touch a"}, check="echo the base is broken; false")
    assert done.code == 1
    assert done.states == {"a": "merged"}
    assert done.json["commit"] is None
    assert done.json["verified"] is False
    assert "already fails on the base" in done.err
    assert "| the base is broken" in done.err
    line = done.json["reason"].split()[-1]
    assert project.files(line) == {"a"}
    assert project.git("branch", "--list", "ramet/*") == ""
    assert project.ramet("apply").code == 1


@pytest.mark.slow
def test_a_sync_fails_until_it_makes_a_red_line_green(project):
    project.batch({"a": "touch a"}, check="ls mended")
    project.commit({"unrelated": ""})
    in_vain = project.ramet("sync", "--json")
    assert in_vain.code == 1
    assert in_vain.json["ok"] is False
    assert "the check fails on the result" in in_vain.err
    assert project.ramet("sync").code == 1
    project.commit({"mended": ""})
    assert project.ramet("sync").code == 0


@pytest.mark.slow
def test_ps_shows_what_is_under_check_and_what_waits(project):
    tasks = {"first": "touch first", "second": "hold second; touch second"}
    running = project.start_batch(tasks, check="if [ -e first ]; then hold check; fi", check_jobs=1, merge_window=0.1)
    running.reach("first", "merging")

    def queue():
        return project.ramet("ps", "--json").json["queue"]

    until(lambda: any(run["seconds_left"] is not None for run in queue()["runs"]), "a run after the base's")
    project.release("second")
    until(lambda: queue()["waiting"] == ["second"], "the second task to wait")
    assert queue()["under_check"] == ["first"]
    shown = project.ramet("ps").out
    assert "Running: 1 full run (" in shown
    assert "Under check: first\n  Waiting: second" in shown
    project.release("check")
    assert running.finish().code == 0
    assert queue() is None


def test_a_red_line_stays_green_once_it_is_mended(project):
    running = project.start_batch(
        {"mend": "touch mended", "break": "hold break; touch broken"}, check="ls mended && ! ls broken"
    )
    running.reach("mend", "merged")
    project.release("break")
    done = running.finish()
    assert done.states == {"mend": "merged", "break": "rejected"}
    assert project.git("reflog", "--format=%H", done.json["branch"]).split() == [done.json["commit"]]


def test_a_check_that_hangs_is_killed(project):
    word = marker()
    done = project.batch(
        {"a": "touch a"}, check=f"if [ -e a ]; then sleep {word}; fi", check_timeout=3, check_retries=0
    )
    assert done.states == {"a": "rejected"}
    assert "timed out" in done.tasks["a"]["reason"]
    assert "by timing out" in done.tasks["a"]["reason"].splitlines()[0]
    assert processes_with(word) == []


def test_what_a_check_writes_goes_nowhere(project):
    done = project.batch({"a": "touch a"}, check="test ! -e litter && touch litter")
    assert done.code == 0
    assert project.files(done.json["branch"]) == {"a"}


def test_dependency_folders_are_there_and_stay_out_of_commits(project):
    project.commit({"web/app.js": "", ".gitignore": ""})
    project.write({".venv/bin/tool": "#!/bin/sh\necho from the venv\n", "web/node_modules/pad/index.js": "pad"})
    (project.root / ".venv/bin/tool").chmod(0o755)
    before = project.fingerprint()
    uses_both = "tool && cat web/node_modules/pad/index.js"
    done = project.batch(
        {"a": f"{uses_both} && touch a; (echo junk > .venv/bin/tool) 2>/dev/null; true"}, check=uses_both
    )
    assert done.code == 0
    assert done.tasks["a"]["result"] == "from the venv\npad"
    assert project.files(done.json["branch"]) == {"web/app.js", "a"}
    assert project.fingerprint() == before


@pytest.mark.linux
def test_an_editable_install_leads_to_the_childs_code(project):
    project.commit({"src/shop/__init__.py": "PRICE = 1\n"})
    project.write({".venv/site/shop.pth": f"{project.root}/src\n"})
    check = "python3 -c \"import site; site.addsitedir('.venv/site'); import shop; assert shop.PRICE == 1\""
    done = project.batch({"break": "echo 'PRICE = 2' > src/shop/__init__.py", "fine": "touch fine"}, check=check)
    assert done.states == {"break": "rejected", "fine": "merged"}


def test_new_conflict_markers_never_land_and_old_ones_are_no_obstacle(project):
    project.commit({"fixture": "<<<<<<< ours\n=======\n>>>>>>> theirs\n"})
    done = project.batch({"new": "cp fixture copy", "old": "git mv fixture moved; echo more >> moved"})
    assert done.states == {"new": "conflict", "old": "merged"}
    assert "conflict markers in copy" in done.tasks["new"]["reason"]
