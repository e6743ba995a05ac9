"""A machine that is short of something makes tasks wait or pause, and fails none."""

import secrets

import pytest

from support import people
from support.faults import breaking
from support.standin import write

pytestmark = pytest.mark.linux

LAY_OUT = "ramet.supervisor.worktrees.local:LocalWorkspace._lay_out"
GATE = "ramet.supervisor.gates.basic:BasicGates.no_new_markers"


@pytest.mark.parametrize(
    ("target", "error"), [(LAY_OUT, "EMFILE"), (LAY_OUT, "MemoryError"), (GATE, "EAGAIN"), (GATE, "ENOMEM")]
)
def test_a_shortage_that_passes_is_waited_out(project, target, error):
    project.env["TEST_FAULTS"] = breaking(target, error, times=1)
    done = project.batch({"a": "touch a", "b": "touch b"})
    assert done.states == {"a": "merged", "b": "merged"}
    assert done.code == 0


@pytest.mark.parametrize("target", [pytest.param(LAY_OUT, marks=pytest.mark.slow), GATE])
def test_a_shortage_that_stays_pauses_the_session_with_its_cause_and_cure(project, model, target):
    model.script("Work", write("a", "work"), "Done.")
    project.env["TEST_FAULTS"] = breaking(target, "EAGAIN")
    paused = project.batch({"a": {"prompt": "Work"}})
    assert paused.code == 4, paused
    stalled = project.events(paused.json["session"], "attempt_stalled")[-1]
    assert stalled["cause"] == "machine"
    assert "short of processes" in stalled["reason"]
    assert "ulimit -u" in paused.err
    del project.env["TEST_FAULTS"]
    done = project.ramet("resume", "--json")
    assert done.code == 0
    assert project.files(done.json["branch"]) == {"a"}
    assert len(model.requests) == 2


@pytest.mark.slow
def test_a_sandbox_that_does_not_start_fails_no_task(project):
    running = project.start_batch({"first": "hold first", "a": "touch a"}, jobs=1)
    running.prints("holding first")
    # Every worker is started from this folder.
    shared = project.folder(running.session) / "work" / "shared"
    shared.rename(shared.with_name("elsewhere"))
    project.release("first")
    paused = running.finish()
    assert paused.code == 4, paused
    assert "A sandbox did not start" in paused.tasks["a"]["reason"]
    assert project.ramet("resume", "--json").states == {"first": "unchanged", "a": "merged"}


def test_a_command_that_only_speaks_of_a_shortage_fails(project):
    done = project.batch({"a": "echo 'Too many open files'; false"})
    assert done.states == {"a": "failed"}


@pytest.mark.slow
@pytest.mark.skipif(not people.ROOT, reason="needs a user who runs nothing else")
def test_tasks_queue_under_a_low_limit_on_processes(monkeypatch):
    monkeypatch.setattr(people, "NOBODY", 100_000 + secrets.randbelow(1_000_000))
    as_user = people.as_nobody()
    monkeypatch.setattr(people, "as_nobody", lambda: [*as_user, "prlimit", "--nproc=40"])
    project = people.InTheOpen("user")
    try:
        tasks = {f"t{n}": f"sleep 0.5 | sleep 0.5 | sleep 0.5; touch t{n}" for n in range(12)}
        done = project.batch(tasks, jobs=12, check="true | true")
        assert set(done.states.values()) == {"merged"}, done
        assert done.code == 0
    finally:
        project.close()


@pytest.mark.slow
def test_tasks_queue_when_inodes_are_few(project):
    """The state is on a small file system, in namespaces of the test's own."""
    tasks = {f"t{n}": f"touch $TMPDIR/{{1..100}} && sleep 0.5 && touch t{n}" for n in range(8)}
    script = """
        mkdir "$RAMET_HOME"; mount -t tmpfs -o size=2g,nr_inodes=500 none "$RAMET_HOME" || exit 77
        "$0" batch "$1" --json
    """
    done = project.ramet(project.task_file(tasks, jobs=8), through=["unshare", "-rm", "bash", "-c", script])
    if done.code == 77 or done.err.startswith("unshare:"):
        pytest.skip("only bubblewrap may make user namespaces here")
    assert set(done.states.values()) == {"merged"}, done
    assert done.code == 0
