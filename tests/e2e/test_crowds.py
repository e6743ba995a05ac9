"""Overlays from end to end, `ramet shell`, and what holds a crowd of children back."""

import os
import pty
import shutil
import subprocess

import pytest

from ramet.supervisor.worktrees.headroom import free_memory
from support.people import needs_overlay
from support.project import RAMET, until
from support.standin import WAIT, shell, spawn

pytestmark = [pytest.mark.linux, pytest.mark.slow]


@pytest.mark.parametrize("mode", ["checkout", "overlay"])
def test_diff_and_shell_work_on_a_live_child(project, mode):
    needs_overlay()
    project.commit({"src/old": "x\n"})
    running = project.start_batch({"a": "git mv src lib; echo 1 > first; hold a"}, worktrees=mode)
    running.prints("holding a")
    assert project.ramet("diff", "a", "--json").json["files"] == ["first", "lib/old", "src/old"]
    ran = project.ramet("shell", "a", "-c", f"cat first; touch second {project.bin}/outside 2>/dev/null; exit 7")
    assert ran.code == 7
    assert ran.out == "1\n"
    assert not (project.bin / "outside").exists()

    ours, theirs = pty.openpty()
    typing = subprocess.Popen([RAMET, "shell", "a"], cwd=project.root, env=project.env, stdin=theirs, stdout=theirs)
    os.read(ours, 100)
    os.write(ours, b"test -t 0 && touch third; sleep 1000 & exit 3\n")
    assert typing.wait(60) == 3
    os.close(ours)
    os.close(theirs)
    project.release("a")
    done = running.finish()
    assert project.files(done.json["commit"]) == {"lib/old", "first", "second", "third"}
    assert len(project.events(running.session, "shell_opened")) == 2


def test_overlays_hold_only_changes_on_any_base_and_survive_a_crash(project, model):
    needs_overlay()
    project.commit({f"many/{number}": f"{number}\n" for number in range(1000)})
    model.script("Lead", shell("echo lead > many/1"), spawn("child"), WAIT, shell("cat many/[12] > both"), "Done.")
    model.script(
        "child", shell("echo child > many/2; rm many/3; touch x.log"), shell("hold child"), shell("ls x.log"), "Done."
    )
    running = project.start("run", "Lead", "--json", "--check", "test -e many/999")
    until(lambda: len(model.seen("child")) == 2)
    trees = project.folder(running.session) / "work"
    assert sorted(os.listdir(trees / "2/tree/many")) == ["1", "2", "3"]
    running.process.kill()
    running.finish()
    project.release("child")
    refused = project.ramet("resume", "--no-sandbox")
    assert refused.code == 2
    assert "overlay" in refused.err
    project.git("commit", "--amend", "--message", "Moved meanwhile")
    done = project.ramet("resume", "--json")
    assert not any(event.get("extras") for event in project.events(running.session, "work_saved"))
    assert done.code == 0, done
    assert project.show(done.json["commit"], "both") == "lead\nchild", done
    assert model.seen("child")[-1].news == "x.log\n"
    assert len(project.files(done.json["commit"])) == 1000
    assert not trees.exists()


def test_a_folder_of_a_dependency_can_be_renamed(project):
    needs_overlay()
    project.write({"node_modules/old/inner/x": "kept"})
    rename = 'python3 -c \'import os; os.rename("node_modules/old", "node_modules/new")\''
    assert (
        project.batch({"a": f"{rename}; ls node_modules; cat node_modules/*/*/x"}).tasks["a"]["result"] == "new\nkept"
    )


@pytest.mark.parametrize("mode", ["checkout", "overlay"])
def test_a_folder_can_be_moved_to_and_from_temp(project, mode):
    needs_overlay()
    project.commit({"src/a": "x"})
    project.write({"node_modules/x": ""})
    done = project.batch({"a": "mv src /tmp/aside && mv /tmp/aside lib"}, worktrees=mode)
    assert project.files(done.json["commit"]) == {"lib/a"}


def test_an_agent_that_waits_for_a_place_can_be_interrupted(project, model):
    model.script("Work", shell("hold all"), "Done.")
    running = project.start_batch({name: {"prompt": "Work"} for name in "ab"}, max_commands=1)

    def waiting():
        rows = project.ramet("ps", "--json").json["tasks"]
        steps = {(row["waiting_on"] or "").split(" (")[0]: row["id"] for row in rows}
        return "shell: hold all" in steps and steps.get("a place for its command")

    until(lambda: len(model.requests) == 2)
    task = until(waiting)
    project.ramet("send", task, "Stop", "--interrupt")
    assert project.ramet("wait", task).code == 0
    project.release("all")
    assert running.finish().code == 0


def test_gc_removes_a_base_that_no_worktree_needs(project):
    session = project.batch({"a": "true"}).json["session"]
    (project.folder(session) / "work/shared/base/tree").mkdir(parents=True)
    assert project.ramet("gc").code == 0
    assert not (project.folder(session) / "work").exists()


def test_commands_wait_for_a_place_and_queued_tasks_have_no_folder(project, model):
    model.script("Work", shell("hold all"), "Done.")
    running = project.start_batch({name: {"prompt": "Work"} for name in "abcd"}, jobs=3, max_commands=1)

    def steps():
        return sorted(row["waiting_on"].split(" (")[0] for row in project.ramet("ps", "--json").json["tasks"])

    until(lambda: len(model.requests) == 3)
    until(lambda: steps() == ["a free slot", *["a place for its command"] * 2, "shell: hold all"])
    assert len(list((project.folder(running.session) / "work").glob("[0-9]*"))) == 3
    project.release("all")
    assert running.finish().code == 0


def test_with_few_descriptors_children_queue_instead_of_failing(project):
    few = [shutil.which("bash"), "-c", 'ulimit -n 160; exec "$@"', "bash"]
    file = project.task_file({f"t{number}": "hold all" for number in range(40)}, jobs=40)
    running = project.start("batch", file, "--json", through=few)
    running.prints("holding all")
    until(lambda: "file descriptors" in project.ramet("ps").out)
    project.release("all")
    assert running.finish().code == 0


def test_a_containers_limit_counts_as_the_machines_memory(tmp_path):
    for name, text in {
        "memory.max": "1000",
        "memory.current": "900",
        "memory.stat": "anon 850\ninactive_file 50\n",
    }.items():
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == 150
    (tmp_path / "memory.max").write_text("max")
    assert free_memory(tmp_path) > 1000
