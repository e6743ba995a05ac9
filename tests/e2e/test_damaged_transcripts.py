"""Whatever is wrong with one agent's transcript ends that task alone."""

import json
import shutil
from contextlib import closing

import pytest

from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.records import Reader
from ramet.supervisor.log.writer import Writer
from support.crashes import assert_nothing_runs
from support.project import marker, processes_with, until
from support.standin import shell, write

pytestmark = pytest.mark.linux


def flip_a_bit(transcript):
    data = bytearray(transcript.read_bytes())
    data[data.index(b"model_replied")] ^= 1
    transcript.write_bytes(data)


def remove_a_blob(transcript):
    blobs = (transcript.parents[2] / "blobs").iterdir()
    next(blob for blob in blobs if b"x" * 5000 in blob.read_bytes()).unlink()


def remove_the_file(transcript):
    shutil.rmtree(transcript.parent)


def write_an_illegal_record(transcript):
    transcript.unlink()
    with closing(Writer(Reader(transcript, t.Step, Blobs(transcript.parent)))) as writer:
        writer.append(t.ModelCalled("0" * 64))


SLOWER = [
    pytest.param(one, marks=pytest.mark.slow) for one in (remove_a_blob, remove_the_file, write_an_illegal_record)
]


@pytest.mark.parametrize("damage", [flip_a_bit, *SLOWER])
def test_the_siblings_go_on_and_the_task_can_be_retried(project, model, damage):
    words = {"bad": marker(), "good": marker()}
    model.script("bad", write("first", "x" * 5000), shell(f"sleep {words['bad']}"), "Done.")
    model.script("good", shell(f"touch good; sleep {words['good']}"), "Done.")
    running = project.start_batch({name: {"prompt": name} for name in words})
    until(lambda: all(map(processes_with, words.values())))
    running.process.kill()
    running.finish()
    assert_nothing_runs(project)
    started = {event["task"]: event["attempt"] for event in project.events(running.session, "attempt_started")}
    damage(project.folder(running.session) / "agents" / str(started["bad"]) / "transcript.jsonl")

    resumed = project.ramet("resume", "--json", "--checkpoint", str(project.top / "copy"))
    assert resumed.states == {"bad": "failed", "good": "merged"}, resumed
    assert resumed.tasks["bad"]["cause"] == "machine"
    assert "resume --retry" in resumed.tasks["bad"]["reason"]
    assert project.files(resumed.tasks["bad"]["ref"]) == {"first"}
    assert "is behind" not in resumed.err
    assert project.ramet("logs", "good").code == 0
    exported = json.loads(project.ramet("export").out)
    assert [task["id"] for task in exported["tasks"]] == ["bad", "good"]
    assert project.ramet("gc").code == 0

    model.script("bad", write("second", ""), "Done.")
    done = project.ramet("resume", "--retry", "--json")
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"first", "second", "good"}
