"""Nothing happens off the record."""

import json

from support.project import marker, processes_with, until
from support.standin import shell


def test_the_state_of_an_ended_session_is_its_summary(project):
    done = project.batch({"a": "touch a", "b": "false", "c": "true"}, check="true")
    rows = project.ramet("ps", "--json").json["tasks"]
    assert [{key: row[key] for key in done.json["tasks"][0]} for row in rows] == done.json["tasks"]
    kinds = [event["type"] for event in project.events(done.json["session"])]
    assert kinds[:2] == ["session_started", "sandbox_proved"]
    assert kinds[-1] == "session_stopped"
    assert project.folder(done.json["session"]).stat().st_mode & 0o777 == 0o700


def test_a_model_call_and_a_tool_are_on_disk_before_they_happen(project, model):
    def last_record():
        (transcript,) = project.transcripts()
        return json.loads(transcript.read_text().splitlines()[-1])["type"]

    seen, word = [], marker()
    model.script("Work", lambda _: seen.append(last_record()) or shell(f"hold {word}"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}})
    until(lambda: processes_with(word))
    seen.append(last_record())
    project.release(word)
    assert running.finish().code == 0
    assert seen == ["model_called", "tool_started"]
