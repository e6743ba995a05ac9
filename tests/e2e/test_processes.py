"""Children end when they must, and only then."""

import os
import signal

import psutil
import pytest

from support.project import alive, marker, processes_with, until


def daemons(word):
    return f"touch partial; (setsid sleep {word} &); trap '' TERM; sleep {word} & hold never"


@pytest.mark.linux
def test_cancel_returns_when_the_whole_tree_is_dead_and_the_work_is_saved(project):
    word = marker()
    running = project.start_batch({"victim": daemons(word), "other": "hold other; touch other"})
    until(lambda: len(processes_with(word)) == 2)
    assert project.ramet("cancel", "victim").code == 0
    assert processes_with(word) == []
    assert project.ramet("ps", "--json").states == {"victim": "cancelled", "other": "running"}
    project.release("other")
    done = running.finish()
    assert done.code == 0
    assert done.states == {"victim": "cancelled", "other": "merged"}
    assert project.files(done.tasks["victim"]["commit"]) == {"partial"}


def test_cancel_all_reaches_queued_tasks_and_exits_1(project):
    running = project.start_batch({"a": "hold a", "b": "touch b"}, jobs=1)
    running.prints("holding a")
    assert project.ramet("cancel", "--all", "--json").json["cancelled"] == ["a", "b"]
    done = running.finish()
    assert done.code == 1
    assert done.states == {"a": "cancelled", "b": "cancelled"}


def test_a_task_can_be_cancelled_while_its_check_runs(project):
    tasks = {"slow": "touch slow", "late": "hold late; touch late"}
    running = project.start_batch(tasks, check="if [ -e slow ]; then hold never; fi", merge_window=0.01)
    until(lambda: len(project.events(running.session, "check_started")) == 2)
    assert project.ramet("cancel", "slow").code == 0
    project.release("late")
    done = running.finish()
    assert done.code == 0
    assert done.states == {"slow": "cancelled", "late": "merged"}
    assert project.files(done.json["branch"]) == {"late"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_all_work_then_exits(project, number):
    project.real = True
    running = project.start_batch({"a": "touch a; hold a", "b": "touch b; hold b", "c": "touch c"}, jobs=2)
    running.prints("holding a")
    running.prints("holding b")
    family = psutil.Process(running.process.pid).children(recursive=True)
    for _ in range(2):
        os.killpg(running.process.pid, number)  # as a terminal does
    done = running.finish()
    assert done.code == 128 + number, done
    assert done.json["ok"] is False, done
    assert done.states == {"a": "paused", "b": "paused", "c": "queued"}
    assert [project.files(done.tasks[name]["ref"]) for name in "ab"] == [{"a"}, {"b"}]
    until(lambda: not any(map(alive, family)))
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_holding_ctrl_c_down_does_not_stop_the_saving(project):
    project.real = True
    names = "abcdefghijkl"
    running = project.start_batch({name: f"touch {name}; hold {name}" for name in names})
    for name in names:
        running.prints(f"holding {name}")
    until(lambda: '"summary"' in running.out or os.killpg(running.process.pid, signal.SIGINT))
    done = running.finish()
    assert [row["ref"] and project.files(row["ref"]) for row in done.tasks.values()] == [{name} for name in names], done


@pytest.mark.linux
def test_no_child_outlives_a_killed_supervisor(project):
    word = marker()
    running = project.start_batch({"a": daemons(word), "b": daemons(word)})
    until(lambda: len(processes_with(word)) == 4)
    family = psutil.Process(running.process.pid).children(recursive=True)
    running.process.kill()
    running.finish()
    until(lambda: not any(map(alive, family)), "the children to die")
    after = project.ramet("ps", "--json")
    assert after.json["status"] == "crashed"
    assert after.states == {"a": "paused", "b": "paused"}
    assert project.ramet("wait").code == 1
    assert "is not running" in project.ramet("spawn", "--command", "true").err
    assert project.ramet("cancel", "a").code == 0
    rows = project.ramet("ps", "--json").tasks
    assert rows["a"]["state"] == "cancelled"
    assert rows["b"]["state"] == "paused"
    assert project.files(rows["a"]["ref"]) == {"partial"}


def test_a_child_that_crashes_or_hangs_takes_nothing_else_down(project):
    tasks = {
        "crash": "touch c; hold crash",
        "hang": {"command": "touch h; hold hang", "timeout": 4},
        "fine": "hold fine; touch f",
    }
    running = project.start_batch(tasks, restarts=0)
    running.prints("holding crash")
    psutil.Process(project.ramet("ps", "--json").tasks["crash"]["pid"]).kill()
    running.reach("crash", "failed")
    project.release("fine")
    done = running.finish()
    assert done.states == {"crash": "failed", "hang": "failed", "fine": "merged"}
    assert done.tasks["crash"]["reason"] == "its worker died"
    assert done.tasks["hang"]["reason"] == "timed out after 4s"
    assert [project.files(done.tasks[name]["ref"]) for name in ("crash", "hang")] == [{"c"}, {"h"}]


@pytest.mark.linux
def test_a_bad_frame_ends_that_child_only(project):
    garble = (
        'touch g; for fd in /proc/1/fd/*; do [ "${fd##*/}" -gt 5 ] && printf "\\377\\377\\377\\377" > $fd; '
        "done; hold never"
    )
    done = project.batch({"garble": garble, "fine": "touch fine"})
    assert done.states == {"garble": "failed", "fine": "merged"}
    assert project.files(done.tasks["garble"]["ref"]) == {"g"}
    assert "broke the protocol" in done.tasks["garble"]["reason"]


@pytest.mark.linux
def test_commands_neither_inherit_the_pipes_nor_can_kill_the_worker(project):
    done = project.batch({"a": "kill -9 $PPID; cat; ls /proc/self/fd"})
    assert done.states == {"a": "unchanged"}
    assert done.tasks["a"]["result"].split() == ["0", "1", "2", "3"]


@pytest.mark.linux
def test_a_daemon_that_keeps_the_output_open_does_not_hold_its_command(project):
    word = marker()
    done = project.batch({"a": f"setsid sleep {word} & setsid yes & touch a"})
    assert done.states == {"a": "merged"}
    assert processes_with(word) == []


def test_endless_output_is_bounded_and_can_be_cancelled(project):
    running = project.start_batch(
        {"flood": "echo first; head -c 50000000 /dev/zero | tr '\\0' x; echo last", "endless": "yes"}
    )
    running.reach("flood", "unchanged")
    assert project.ramet("cancel", "endless").code == 0
    result = running.finish().tasks["flood"]["result"]
    assert result[:6] == "first\n"
    assert result[-5:] == "last\n"
    assert len(result) < 40_000
    assert sum(path.stat().st_size for path in project.state.rglob("*")) < 6 << 20
    assert "bytes omitted" in project.ramet("logs", "flood").out


@pytest.mark.slow
def test_a_child_that_idles_lives(project):
    """Longer than Trio keeps an idle thread, whose end would kill a sandbox that it had started."""
    assert project.batch({"a": "sleep 15; touch a"}).states == {"a": "merged"}
