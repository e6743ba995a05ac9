"""Batching, the search for culprits, flaky checks, and the promise that the branch is never red."""

import os
import random

import pytest

from support.project import marker, processes_with, until

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("SEED", "1"))


def check_runs(project, done):
    return len(project.events(done.json["session"], "check_started"))


@pytest.mark.parametrize(("bad", "most"), [(None, 4), (3, 16)])
def test_64_children_that_finish_together_share_check_runs(project, bad, most):
    tasks = {f"t{n}": f"touch {'bad' if n == bad else n}" for n in range(64)}
    done = project.batch(tasks, check="! ls bad", jobs=64, check_jobs=1, merge_window="1m")
    assert [name for name, state in done.states.items() if state != "merged"] == ([f"t{bad}"] if bad else [])
    assert check_runs(project, done) <= most


@pytest.mark.parametrize("seed", range(SEED, SEED + 4))
def test_every_commit_of_the_branch_is_green_and_all_work_is_merged_once_or_kept(project, seed):
    chance = random.Random(seed)
    project.commit({"one": "", "two": ""})
    check = "! ls bad-* && test $(ls | grep -c heavy-) -le 2"
    actions = {
        "plain": "true",
        "appends": "echo $RAMET_TASK >> {shared}",
        "bad": "touch bad-$RAMET_TASK",
        "heavy": "touch heavy-$RAMET_TASK",  # green alone, red in company
        "commits": "touch own-$RAMET_TASK; git add .; git commit -qm own",
        "dies": "touch mark-$RAMET_TASK; exit 1",
    }
    kinds = {f"t{n}": chance.choice([*actions, "appends", "heavy"]) for n in range(12)}
    tasks = {
        name: {
            "command": (
                f"sleep {chance.random() / 2:.2f}; "
                f"{actions[kind].format(shared=chance.choice(['one', 'two']))}; touch mark-{name}"
            ),
            "race": chance.choice([1, 1, 1, 2]),
        }
        for name, kind in kinds.items()
    }
    settings = {
        "jobs": chance.choice([2, 16]),
        "repairs": chance.choice([0, 2]),
        "merge_window": chance.choice([0.01, 1]),
    }
    done = project.batch(tasks, check=check, **settings)

    branch = done.json["branch"]
    for commit in project.git("reflog", "--format=%H", branch).split():
        files = project.files(commit)
        assert not [name for name in files if name.startswith("bad-")]
        assert sum(name.startswith("heavy-") for name in files) <= 2
    landings = project.landings("--first-parent", branch)
    lines = (project.show(branch, "one") + "\n" + project.show(branch, "two")).split()
    for name, row in done.tasks.items():
        merged = row["state"] == "merged"
        assert landings.count(name) == (f"mark-{name}" in project.files(branch)) == merged
        assert lines.count(name) == (merged and kinds[name] == "appends")
        assert f"mark-{name}" in project.files(row["ref"])
        assert merged or kinds[name] not in ("plain", "commits"), row
    assert sum(kinds[name] == "heavy" for name in kinds if done.states[name] == "merged") == min(
        2, list(kinds.values()).count("heavy")
    )
    assert done.code == (set(done.states.values()) != {"merged"})


def test_a_check_that_passes_on_its_second_run_is_reported_as_flaky(project):
    word = marker()
    # The first run on the child's work is held until the test has arranged for later ones to pass.
    check = f"test ! -e a || test -e {project.bin}/released-{word} || (hold {word}; false)"
    running = project.start_batch({"a": "touch a"}, check=check)
    until(lambda: processes_with(word))
    project.release(word)
    done = running.finish()
    assert done.code == 0
    runs = project.events(done.json["session"], "check_started")
    assert sum("a" in project.files(run["commit"]) for run in runs) == 2
    assert any("is flaky" in line.get("text", "") for line in done.lines)


def test_a_check_is_told_what_changed(project):
    check = 'echo "${RAMET_SINCE:-all}" $(cat "${RAMET_CHANGED_FILES:-/dev/null}")'
    done = project.batch({"a": "touch a 'b c'"}, check=check)
    outputs = [event["output"] for event in project.events(done.json["session"], "check_finished")]
    assert outputs == ["all\n", f"{project.git('rev-parse', 'HEAD')} a b c\n"]


def test_the_history_has_one_merge_for_each_task_and_keeps_its_own_commits(project):
    done = project.batch({"own": "touch a; git add a; git commit -qm 'My words'; touch b", "plain": "touch c"})
    form = "--format=%s|%(trailers:key=Ramet-Session,key=Ramet-Task,valueonly,separator=|)"
    merges = project.git("log", "--first-parent", form, f"main..{done.json['branch']}").splitlines()
    session = done.json["session"]
    assert sorted(merges) == [f'Merge "My words"|{session}|own', f'Merge "Run touch c"|{session}|plain']
    assert "My words" in project.git("log", "--format=%s", done.json["branch"])


def test_a_tasks_own_pass_of_a_subset_does_not_make_a_red_line_green(project):
    project.commit({"old": "broken"})
    check = '! grep broken $(cat "${RAMET_CHANGED_FILES:-/dev/null}" | grep . || ls)'
    done = project.batch({"a": {"command": "touch new", "check": check}}, check=check)
    assert done.code == 1
    assert done.states == {"a": "merged"}
    assert done.json["commit"] is None
