"""An agent that repairs a conflict finds what a person would: a merge in progress, and what it needs to finish it."""

import os
import re
import signal

import pytest

from support.project import marker, matching, processes_with, until
from support.standin import WAIT, call, calls, shell, spawn, write

FIRST = "echo theirs > README.md; echo new > added"
MINE = calls(shell("hold late"), write("README.md", "mine\n"), write("own", "own\n"))
BOTH = "echo both > README.md"


def start_conflict(project, first=FIRST, **settings):
    running = project.start_batch({"first": first, "late": {"prompt": "Edit"}}, merge_window=0.01, **settings)
    running.reach("first", "merged")
    project.release("late")
    return running


def assert_both_landed(project, done):
    assert done.states == {"first": "merged", "late": "merged"}, done
    branch = done.json["branch"]
    assert project.show(branch, "README.md") == "both"
    assert {"added", "own"} <= project.files(branch)
    history = project.git("rev-list", branch).split()
    assert project.git("grep", "-l", "^<<<<<<<", *history, check=False) == ""


def test_git_shows_a_merge_in_progress(project, model):
    look = "git status; git status --short; git show HEAD:README.md MERGE_HEAD:README.md :1:README.md; git diff"
    model.script("Edit", MINE, "Done.", shell(f"{look}; {BOTH}"), "Mended.")
    assert_both_landed(project, start_conflict(project).finish())
    seen = model.requests[3].news
    assert "You have unmerged paths" in seen
    assert "UU README.md\nA  added\nmine\ntheirs\nhello\n" in seen
    assert "diff --cc README.md" in seen
    assert f'The task "first" changed README.md. Its command was: {FIRST}' in model.requests[2].news


def test_the_brief_alone_is_enough_to_mend_a_conflict_in_one_turn(project, model):
    def mend(request):
        conflict = re.search(r"(?s)<<<<<<< .*>>>>>>> [^\n]*", request.news)[0]
        return call("edit_file", path="list.py", old=conflict, new='    "plum",\n    "pear",')

    before = 'FRUIT = [\n    "apple",\n]\n'
    project.commit({"list.py": before})
    model.script("Offer pears", write("list.py", before.replace("]", '    "pear",\n]')), "Done.")
    mine = calls(shell("hold late"), write("list.py", before.replace("]", '    "plum",\n]')))
    model.script("Edit", mine, "Done.", mend, "Mended.")
    tasks = {"first": {"prompt": "Offer pears"}, "apart": "touch apart", "late": {"prompt": "Edit"}}
    running = project.start_batch(tasks, merge_window=0.01)
    running.reach("first", "merged")
    running.reach("apart", "merged")
    project.release("late")
    done = running.finish()
    assert done.code == 0, done
    assert project.show(done.json["branch"], "list.py") == 'FRUIT = [\n    "apple",\n    "plum",\n    "pear",\n]'
    brief = model.seen("Edit")[2].news
    assert 'The task "first" changed list.py. Its objective was: Offer pears' in brief
    assert "apart" not in brief


@pytest.mark.slow
@pytest.mark.parametrize(
    "mending",
    [
        f"{BOTH} && git add README.md",
        f"{BOTH} && git commit -a --no-edit",
        f"git checkout --theirs README.md && grep -x theirs README.md && git commit -am Theirs && {BOTH}",
        f"other=$(git rev-parse MERGE_HEAD) && git merge --abort && ! git merge $other && {BOTH}",
        f"other=$(git rev-parse MERGE_HEAD) && git merge --abort && git checkout $other && touch own && {BOTH}",
    ],
    ids=["staged", "committed", "theirs", "merged-again", "redone"],
)
def test_the_work_is_saved_however_the_agent_finishes_the_merge(project, model, mending):
    model.script("Edit", MINE, "Done.", shell(mending), "Mended.")
    assert_both_landed(project, start_conflict(project, repairs=1).finish())


@pytest.mark.slow
@pytest.mark.parametrize("afterwards", ["true", "git commit -am Mine", "git commit -a --amend -m Mine"])
def test_an_aborted_merge_reverts_nothing_and_is_made_again(project, model, afterwards):
    abort = shell(f"git merge --abort && ! test -e added && echo mine alone > README.md && {afterwards}")
    model.script("Edit", MINE, "Done.", abort, "Mended.", shell(f"git status --short; {BOTH}"), "Mended now.")
    assert_both_landed(project, start_conflict(project).finish())
    assert "aborted or reset before it was finished" in model.requests[4].news
    assert "<<<<<<< your work\nmine alone\n" in model.requests[4].news
    assert "UU README.md" in model.requests[5].news


@pytest.mark.slow
@pytest.mark.parametrize("botched", ["git commit -am Markers", "sed -i.log '/^[<=>]/d' README.md"])
def test_markers_that_are_left_come_back_as_a_merge_in_progress(project, model, botched):
    model.script("Edit", MINE, "Done.", shell(botched), "Mended.", shell(f"git status --short; {BOTH}"), "Mended now.")
    assert_both_landed(project, start_conflict(project).finish())
    assert "it leaves conflict markers in README.md" in model.requests[4].news
    assert "UU README.md" in model.requests[5].news


@pytest.mark.slow
def test_conflicts_that_have_no_markers_are_unmerged_too(project, model):
    project.commit({"gone": "base\n", "image": b"\0base", "NEWS": "old\n", "tracked.log": "base\n"})
    edits = "echo mine | tee -a gone image NEWS tracked.log"
    mending = "git status --short; git checkout --theirs image; git rm -q gone; rm RAMET_CONFLICTS"
    model.script("Edit", shell(f"hold late; {edits}"), "Done.", shell(f"{mending}; echo both > tracked.log"), "Mended.")
    done = start_conflict(project, "rm gone; echo theirs | tee -a image NEWS tracked.log").finish()
    assert done.code == 0, done
    assert "M  NEWS\nA  RAMET_CONFLICTS\nUD gone\nUU image\nUU tracked.log" in model.requests[3].news
    assert project.files(done.json["branch"]) == {"image", "NEWS", "tracked.log"}
    assert project.show(done.json["branch"], "image") == "\0basetheirs"
    assert project.show(done.json["branch"], "tracked.log") == "both"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill", "terminate", "kill and lose the worktree"])
def test_the_merge_is_still_in_progress_after_a_resume(project, model, how):
    word = marker()
    waits = shell(f"touch meanwhile; hold {word}")
    model.script("Edit", MINE, "Done.", waits, shell(f"git status --short; {BOTH}"), "Mended.")
    running = start_conflict(project)
    until(lambda: processes_with(word))
    if how == "terminate":
        os.kill(running.process.pid, signal.SIGTERM)
    else:
        running.process.kill()
    running.finish()
    until(lambda: not processes_with(word))
    if "lose" in how:
        for mark in matching(project.folder(running.session), "work/*/filled"):
            mark.unlink()
    project.release(word)
    done = project.ramet("resume", "--json")
    assert_both_landed(project, done)
    assert "UU README.md" in model.requests[-1].news
    assert ("meanwhile" in project.files(done.json["branch"])) == ("lose" not in how)


@pytest.mark.slow
@pytest.mark.parametrize("first_try", ["true", "touch meanwhile"])
def test_an_unfinished_merge_is_carried_on_when_the_line_has_moved(project, model, first_try):
    model.script("Edit", MINE, "Done.", shell(first_try), "No idea.", shell(f"git status --short; {BOTH}"), "Mended.")
    session = start_conflict(project, repairs=1).finish().json["session"]
    project.commit({"by-the-user": ""})
    project.ramet("sync")
    done = project.ramet("resume", "--retry", "--json", "--session", session)
    branch = done.json["branch"]
    assert done.states["late"] == "merged"
    assert {"added", "own", "by-the-user"} <= project.files(branch)
    assert ("meanwhile" in project.files(branch)) == (first_try != "true")
    assert project.git("grep", "-l", "^<<<<<<<", *project.git("rev-list", branch).split(), check=False) == ""
    assert model.requests[4].news.count("<<<<<<<") == 1
    assert 'The task "first" changed README.md' in model.requests[4].news
    assert "UU README.md" in model.requests[5].news


@pytest.mark.slow
def test_an_agent_can_fan_out_from_the_middle_of_its_merge(project, model):
    fan_out = calls(shell(BOTH), spawn("kid"), WAIT)
    model.script("Edit", MINE, "Done.", fan_out, shell("git status"), "Mended.")
    model.script("kid", shell("cat added README.md > seen"), "Done.")
    done = start_conflict(project).finish()
    assert done.code == 0, done
    assert project.show(done.json["branch"], "seen") == "new\nboth"
    assert "nothing to commit, working tree clean" in model.seen("Edit")[-1].news
    assert "merging" not in model.seen("Edit")[-1].news


@pytest.mark.slow
def test_the_other_sides_files_do_not_count_as_overlaps(project, model):
    word = marker()
    model.script("Edit", MINE, "Done.", shell("true"), shell(f"hold {word}; {BOTH}"), "Mended.")
    beside = {"command": f"echo x | tee added own; hold {word}; rm added own; git checkout -q .", "needs": ["first"]}
    tasks = {"first": FIRST, "late": {"prompt": "Edit"}, "beside": beside}
    running = project.start_batch(tasks, merge_window=0.01)
    running.prints(f"holding {word}")
    project.release("late")
    until(lambda: len(processes_with(word)) >= 2)
    until(lambda: project.events(running.session, "overlap_found"))
    project.release(word)
    assert running.finish().code == 0
    overlaps = project.events(running.session, "overlap_found")
    assert "own" in {path for overlap in overlaps for path in overlap["paths"]}
    assert "added" not in {path for overlap in overlaps for path in overlap["paths"]}


@pytest.mark.slow
def test_a_conflict_outside_the_sparse_patterns_is_written_out(project, model):
    project.commit({"in/file": "", "out/file": "base\n", "out/other": "kept\n"})
    project.git("sparse-checkout", "set", "in")
    mine = shell("hold late; mkdir out; echo mine > out/file")
    model.script("Edit", mine, "Done.", shell("cat out/file; echo both > out/file"), "Mended.")
    done = start_conflict(project, "mkdir out; echo theirs > out/file").finish()
    assert done.code == 0, done
    assert "<<<<<<< your work" in model.requests[3].news
    assert project.show(done.json["branch"], "out/file") == "both"
    assert project.show(done.json["branch"], "out/other") == "kept"
