"""What `resume` does with the step that was in flight, and with work that did not land."""

import contextlib
import os
import signal
import time

import psutil
import pytest

from support.crashes import assert_nothing_runs
from support.people import has_overlay
from support.project import marker, processes_with, until
from support.standin import WAIT, Refuse, calls, shell, spawn, write


def stop(project, running, number=signal.SIGKILL):
    os.kill(running.process.pid, number)
    done = running.finish()
    assert_nothing_runs(project)
    return done


def kill_worker(project, task):
    psutil.Process(project.ramet("ps", "--json").tasks[task]["pid"]).children()[0].kill()


@pytest.mark.linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_command_starts_again_from_a_clean_worktree_and_finished_tasks_stay_finished(project, number):
    running = project.start_batch(
        {"done": "echo once >> done", "cut": "echo once >> cut; hold cut", "queued": "touch q"}, jobs=1
    )
    running.reach("done", "merged")
    running.prints("holding cut")
    stop(project, running, number)
    project.release("cut")
    done = project.ramet("resume", "--json", "--jobs", "4")
    assert done.code == 0
    assert done.lines[0]["session"] == running.session
    assert set(done.states.values()) == {"merged"}
    assert [project.show(done.json["branch"], name) for name in ("done", "cut")] == ["once", "once"]
    assert [event["task"] for event in project.events(running.session, "attempt_started")].count("done") == 1
    assert project.show(f"refs/ramet/{running.session}/attempts/2", "cut") == "once"


@pytest.mark.linux
@pytest.mark.parametrize("death", ["supervisor", "worker"])
def test_an_agent_keeps_its_worktree_and_its_shell_command_is_not_repeated(project, model, death):
    word = marker()
    hidden = "echo ignored > x.log; echo stashed > s; git stash -qu"
    model.script(
        "Work", shell(f"{hidden}; echo once >> count; sleep {word}"), shell("git stash pop; cp x.log copy"), "Done."
    )
    running = project.start_batch({"a": {"prompt": "Work"}})
    until(lambda: processes_with(word))
    project.ramet("send", "a", "An unread message.")
    if death == "worker":
        kill_worker(project, "a")
        done = running.finish()
    else:
        stop(project, running)
        assert "ramet resume" in project.ramet("ps").out
        done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert {name: project.show(done.json["branch"], name) for name in ("count", "s", "copy")} == {
        "count": "once",
        "s": "stashed",
        "copy": "ignored",
    }
    assert len(model.requests) == 3
    assert "its outcome is unknown" in model.requests[1].news
    assert model.requests[1].news.endswith("An unread message.")


@pytest.mark.linux
@pytest.mark.parametrize("where", ["worktree", "temp"])
def test_nothing_is_mounted_through_a_symlink_that_the_child_left(project, model, where):
    word = marker()
    if where == "temp" and project.root.parts[1] != "tmp":
        pytest.skip("the repository is not mounted inside the child's temp folder")
    project.commit({"web/app.js": ""})
    project.write({"web/node_modules/pad.js": ""})
    swapped = "web" if where == "worktree" else f"/tmp/{project.root.parts[2]}"
    swap = f"touch new; mv {swapped} {swapped}-moved; ln -s $(basename {swapped})-moved {swapped}"
    model.script("Work", shell(f"{swap}; sleep {word}"), shell("ls web/node_modules"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}}, check="true")
    until(lambda: processes_with(word))
    stop(project, running)
    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert "new" in project.files(done.json["branch"])
    rebuilt = where == "temp"
    assert ("stopped and resumed" in model.requests[1].news) == rebuilt
    left_behind = project.env.get("RAMET_WORKTREES") == "overlay"
    is_a_copy = not has_overlay()  # it is then no mount, and moves with its folder
    assert ("pad.js" in model.requests[2].news) == (rebuilt or left_behind or is_a_copy)


@pytest.mark.linux
def test_a_worker_that_keeps_dying_is_restarted_a_bounded_number_of_times(project):
    word = marker()
    running = project.start_batch({"a": f"echo once >> count; sleep {word}"}, restarts=1)
    for attempt in (1, 2):
        until(lambda: len(project.events(running.session, "attempt_started")) == attempt and processes_with(word))  # noqa: B023
        kill_worker(project, "a")
    done = running.finish()
    assert done.states == {"a": "failed"}
    assert done.tasks["a"]["reason"] == "its worker died"
    assert project.show(done.tasks["a"]["ref"], "count") == "once"


def test_of_two_resumes_at_once_one_is_refused(project):
    running = project.start_batch({"a": "hold a; touch a"})
    running.prints("holding a")
    stop(project, running, signal.SIGTERM)
    both = [project.start("resume", "--json") for _ in range(2)]
    loser = until(lambda: next((one for one in both if one.process.poll() is not None), None))
    assert loser.finish().code == 2
    assert "already running" in loser.finish().err
    project.release("a")
    assert sorted(one.finish().code for one in both) == [0, 2]


def test_a_torn_tail_is_set_aside_and_damage_is_named(project):
    done = project.batch({"a": "touch a"}, check="true")
    log = project.folder(done.json["session"]) / "session.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.index(b'"type":"work_saved"')] + b"\0" * 50)
    resumed = project.ramet("resume", "--json")
    assert resumed.code == 0
    assert resumed.states == {"a": "merged"}
    assert project.landings(done.json["branch"]) == ["a"]
    assert log.with_name("session.jsonl.torn").exists()

    damaged = whole.replace(b"sandbox_proved", b"sandbox_pruned")
    log.write_bytes(damaged)
    refused = project.ramet("resume")
    assert refused.code == 1
    assert f"{log}: record 2 is damaged" in refused.err
    assert log.read_bytes() == damaged


@pytest.mark.linux
def test_a_failed_log_write_stops_the_effect_and_resume_finishes(project):
    running = project.start_batch({"a": "touch a; hold a", "b": "touch b"}, jobs=1)
    running.prints("holding a")
    until(lambda: project.events(running.session, "branch_moved"))
    size = (project.folder(running.session) / "session.jsonl").stat().st_size
    psutil.Process(running.process.pid).rlimit(psutil.RLIMIT_FSIZE, (size + 10, -1))
    project.release("a")
    assert running.finish().code == 1
    assert project.files(f"ramet/{running.session}") == set()
    done = project.ramet("resume", "--json")
    assert done.code == 0
    assert project.files(done.json["branch"]) == {"a", "b"}
    assert len(project.events(running.session, "attempt_started")) == 2


@pytest.mark.slow
def test_time_spent_suspended_counts_against_no_timeout(project, model):
    word = marker()
    model.script("Work", shell(f"hold {word} && touch a", timeout=7), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}}, timeout=9)
    until(lambda: processes_with(word))
    family = [psutil.Process(running.process.pid), *psutil.Process(running.process.pid).children(recursive=True)]
    for act in (psutil.Process.suspend, lambda _: time.sleep(10 / len(family)), psutil.Process.resume):
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                act(process)
    project.release(word)
    assert running.finish().states == {"a": "merged"}


@pytest.mark.parametrize("outage", [Refuse(503, "down"), Refuse(429, "insufficient_quota")], ids=["down", "quota"])
def test_an_unavailable_provider_pauses_tasks(project, model, outage):
    model.script("Work", write("a", "first step"), outage)
    paused = project.batch({"a": {"prompt": "Work"}, "b": "touch b"}, model_retries=1)
    assert paused.code == 4
    assert paused.states == {"a": "paused", "b": "merged"}
    assert outage.message in paused.tasks["a"]["reason"]
    assert paused.err.splitlines()[-1].startswith("Next: ramet resume")
    model.script("Work", "Not asked again.", shell("cat a"), "Done.")
    done = project.ramet("resume", "--json")
    assert done.code == 0
    assert model.requests[-1].news == "first step"
    assert project.ramet("replay").code == 0


def test_retry_gives_what_did_not_land_another_go(project, model):
    model.script("Work", write("a", ""), Refuse(400, "bad day"))
    mended = f"test -e {project.bin}/released-mended"
    tasks = {
        "agent": {"prompt": "Work"},
        "flaky": f"touch f; {mended}",
        "after": {"command": "touch after", "needs": ["flaky"]},
        "red": "touch red",
    }
    first = project.batch(tasks, check=f"test ! -e red || {mended}")
    assert list(first.states.values()) == ["failed", "failed", "skipped", "rejected"]
    assert project.ramet("resume", "--json").states == first.states

    project.release("mended")
    model.script("Work", "Not asked again.", "Done.")
    done = project.ramet("resume", "--retry", "--json")
    assert done.code == 0
    assert project.files(done.json["branch"]) == {"a", "f", "after", "red"}
    assert "You were stopped, because the model call failed" in model.requests[-1].news


def test_a_follow_up_reopens_a_child_whose_lead_has_landed(project, model):
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    model.script("kid", write("one", ""), "Done.", shell("cp one two"), "Done again.")
    first = project.ramet("run", "Lead", "--json")
    assert project.ramet("send", "kid", "One more.").code == 1
    again = project.ramet("send", "kid", "One more.", "--reopen", "--json")
    assert again.code == 0
    assert again.tasks["kid"]["result"] == "Done again."
    assert project.files(first.json["branch"]) == {"one", "two"}
    assert model.seen("kid")[2].news.endswith("One more.")
    assert ("assistant", "Done.") in model.seen("kid")[2].turns


def test_in_a_session_resumed_with_retry_a_plain_send_reopens(project, model):
    model.script("Work", shell("true"), "Nothing yet.", write("late", ""), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}, "keep": "hold keep"})
    running.reach("a", "unchanged")
    until(lambda: project.events(running.session, "task_ended"))
    stop(project, running, signal.SIGINT)
    resumed = project.start("resume", "--retry", "--json")
    resumed.reach("keep", "running")
    assert project.ramet("send", "a", "Now do it.").code == 0
    resumed.reach("a", "merged")
    project.release("keep")
    assert project.files(resumed.finish().json["branch"]) == {"late"}


@pytest.mark.linux
@pytest.mark.parametrize("victim", ["command", "check"])
@pytest.mark.slow
def test_a_full_disk_blames_nobody(project, victim):
    """The state is on a small file system, in namespaces of the test's own. Room is made between the two runs."""
    fill = "head -c 6000000 /dev/zero > $TMPDIR/big"
    tasks = {"a": f"touch a; {fill if victim == 'command' else 'true'}", "b": {"command": "touch b", "needs": ["a"]}}
    file = project.task_file(tasks, check=f"test ! -e a || {fill}" if victim == "check" else "true")
    script = """
        mkdir "$RAMET_HOME"; mount -t tmpfs -o size=24m none "$RAMET_HOME" || exit 77
        head -c 21000000 /dev/zero > "$RAMET_HOME/ballast"
        "$0" batch "$1" --json | tail -n 1; echo "${PIPESTATUS[0]}"
        rm "$RAMET_HOME/ballast"; "$0" resume --json | tail -n 1
    """
    outcome = project.ramet(file, through=["unshare", "-rm", "bash", "-c", script])
    if outcome.code == 77 or outcome.err.startswith("unshare:"):
        pytest.skip("only bubblewrap may make user namespaces here")
    paused, code, done = outcome.lines
    assert code == 4, outcome
    # The command is queued to run again if the log meets the full disk before the command does.
    assert [row["state"] for row in paused["tasks"]] in (["paused", "queued"], ["queued", "queued"]), outcome
    assert done["ok"] is True, outcome
    assert project.files(done["branch"]) == {"a", "b"}, outcome


@pytest.mark.linux
@pytest.mark.slow
@pytest.mark.parametrize("folder", ["build", "$TMPDIR"])
def test_files_that_are_never_saved_make_room_for_those_that_are(project, folder):
    project.commit({"build/tracked": "old"})
    project.commit({".gitignore": "build/\n"})
    fill = f"for n in $(seq 3000); do true > {folder}/$n || break; done"
    file = project.task_file({"a": f"echo work > a; echo new > build/tracked; {fill}"})
    script = """
        mkdir "$RAMET_HOME"; mount -t tmpfs -o nr_inodes=1500 none "$RAMET_HOME" || exit 77
        "$0" batch "$1" --json | tail -n 1
    """
    outcome = project.ramet(file, through=["unshare", "-rm", "bash", "-c", script])
    if outcome.code == 77 or outcome.err.startswith("unshare:"):
        pytest.skip("only bubblewrap may make user namespaces here")
    assert outcome.json["ok"] is True, outcome
    assert project.show(outcome.json["branch"], "a") == "work"
    assert project.show(outcome.json["branch"], "build/tracked") == "new"
