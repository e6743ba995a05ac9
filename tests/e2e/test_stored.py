"""Replay, export and gc."""

import json
import shutil
import zlib
from pathlib import Path

import jsonschema
import pytest

from support.crashes import assert_nothing_runs
from support.standin import KEY, WAIT, call, calls, shell, spawn, write

TOP = Path(__file__).parents[2]
SCHEMA = TOP / "docs/export.schema.json"


@pytest.fixture
def session(project, model):
    project.commit({"big": "a long line of text\n" * 1000})
    model.script("Lead", calls(spawn("one"), spawn("two"), WAIT), "Done.")
    for name in ("one", "two"):
        model.script(name, call("read_file", path="big"), write(name, f"{name}\n"), "Done.")
    return project.ramet("run", "Lead", "--json").json["session"]


def test_replay_verifies_every_request_offline_and_finds_the_first_that_differs(project, model, session):
    before = {path: path.read_bytes() for path in project.state.rglob("*") if path.is_file()}
    report = project.ramet("replay", "--json")
    assert report.code == 0
    assert report.json["identical"] == 8
    assert len(model.requests) == 8
    assert before == {path: path.read_bytes() for path in project.state.rglob("*") if path.is_file()}

    transcript = project.folder(session) / "agents/1/2/transcript.jsonl"
    bodies = [
        line.rpartition(b',"crc"')[0].replace(b"Wrote 4", b"Wrote 5") for line in transcript.read_bytes().splitlines()
    ]
    transcript.write_bytes(b"".join(b'%s,"crc":"%08x"}\n' % (body, zlib.crc32(body)) for body in bodies))
    report = project.ramet("replay")
    assert report.code == 1
    assert f"After 4 identical requests, one of one differs: {transcript}, record 11" in report.out
    assert "Wrote 5" in report.out


def test_what_is_stored_is_private_and_large_outputs_are_stored_once(project, session):
    stored = list(project.state.rglob("*"))
    assert [path for path in stored if path.stat().st_mode & 0o077] == []
    assert sum(b"1000\\ta long line" in path.read_bytes() for path in stored if path.is_file()) == 1


def test_a_log_grows_in_step_with_the_conversation(project, model):
    for name, steps in (("short", 10), ("long", 40)):
        model.script(name, *(call("read_file", path="x" * 100 + str(step)) for step in range(steps)), "Done.")
    done = project.batch({name: {"prompt": name} for name in ("short", "long")})
    short, long = (
        path.stat().st_size for path in sorted(project.folder(done.json["session"]).rglob("transcript.jsonl"))
    )
    assert long < 4.1 * short


def test_an_export_is_whole_deterministic_and_fits_the_published_schema(project, session):
    text = project.ramet("export").out
    assert text == project.ramet("export", "--json").out
    document = json.loads(text)
    assert project.ramet("export", "--schema").out == SCHEMA.read_text()
    jsonschema.validate(document, json.loads(SCHEMA.read_text()))
    assert [(task["id"], task["parent"]) for task in document["tasks"]] == [
        ("lead", None),
        ("one", "lead"),
        ("two", "lead"),
    ]
    (attempt,) = document["tasks"][1]["attempts"]
    assert attempt["patch"].endswith("+one\n")
    assert "1000\ta long line" in next(
        step["event"]["output"] for step in attempt["transcript"] if "output" in step["event"]
    )
    del document["events"][0]["event"]["base"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, json.loads(SCHEMA.read_text()))


def test_no_secret_is_in_a_redacted_export_and_no_key_in_the_log(project, model):
    in_title, in_output, in_child, from_environment = (
        "ghp_" + "a1" * 18,
        "hunter2-x9",
        "s3cr3t/p4ss",
        "correct horse battery staple",
    )
    project.env["DEPLOY_TOKEN"] = from_environment
    project.commit({"settings": f"DB_PASSWORD={in_output}\n{from_environment}\n{KEY}\n"})
    model.script("Lead", calls(shell("cat settings"), spawn("kid", f"Kid: {in_output}"), WAIT), "Plain words stay.")
    model.script("Kid", write("config", f'api_key = "{in_child}"\n'), "Done.")
    done = project.ramet("run", f"Lead with {in_title} and {KEY}", "--json")
    assert not any(KEY.encode() in path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    assert project.ramet("replay").code == 0

    del project.env["DEPLOY_TOKEN"]
    plain, redacted = project.ramet("export").out, project.ramet("export", "--redacted").out
    for secret in (in_title, in_output, in_child, from_environment):
        assert secret in plain
        assert secret not in redacted
    document = json.loads(redacted)
    jsonschema.validate(document, json.loads(SCHEMA.read_text()))
    assert document["commit"] == done.json["commit"]
    assert document["tasks"][0]["result"] == "Plain words stay."


@pytest.mark.parametrize("stored", sorted((TOP / "tests/sessions").glob("format-*")), ids=lambda path: path.name)
def test_a_stored_session_of_each_format_opens_whole(empty, stored):
    (folder,) = (path for path in stored.iterdir() if path.is_dir())
    shutil.copytree(folder, empty.state / "sessions/repository" / folder.name)
    which = ("--session", folder.name, "--json")
    assert empty.ramet("ps", *which).states == json.loads((stored / "states.json").read_text())
    assert empty.ramet("replay", *which).json["identical"] == sum(
        path.read_text().count('"model_called"') for path in folder.rglob("*.jsonl")
    )
    assert len(json.loads(empty.ramet("export", *which).out)["events"]) == len(
        (folder / "session.jsonl").read_text().splitlines()
    )


@pytest.mark.linux
@pytest.mark.slow
def test_gc_saves_every_leftover_worktree_and_drops_no_unmerged_work(project):
    landed = project.batch({"a": "touch a"}).json
    killed = []
    for name in ("one", "two"):
        running = project.start_batch({name: f"touch {name}; hold {name}"}, check="hold never")
        running.prints(f"holding {name}")
        running.process.kill()
        running.finish()
        killed.append(running.session)
    assert_nothing_runs(project)
    failed = project.batch({"f": "touch f; false"}).json
    live = project.start_batch({"live": "hold live"})
    live.prints("holding live")

    def collect(*flags):
        return {row["session"]: row for row in project.ramet("gc", "--json", *flags).json["sessions"]}

    trees = len(project.git("worktree", "list").splitlines())
    assert collect("--older-than", "0", "--force", "--dry-run")[killed[0]]["removed"]
    assert len(project.git("worktree", "list").splitlines()) == trees >= 4
    rows = collect()
    assert not any(row["removed"] for row in rows.values())
    assert all(rows[name]["worktrees"] and rows[name]["freed_bytes"] for name in killed)
    assert len(project.git("worktree", "list").splitlines()) == 2
    assert [project.files(f"refs/ramet/{name}/attempts/1") for name in killed] == [{"one"}, {"two"}]

    rows = collect("--older-than", "0")
    assert [name for name, row in rows.items() if row["removed"]] == [landed["session"]]
    assert "unmerged work" in rows[failed["session"]]["kept_because"]
    assert project.files(landed["branch"]) == {"a"}
    collect("--older-than", "0", "--force")
    assert {ref.split("/")[2] for ref in project.git("for-each-ref", "--format=%(refname)", "refs/ramet").split()} == {
        live.session
    }
    project.release("live")
    assert live.finish().code == 0
