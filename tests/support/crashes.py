"""A session to kill again and again, and what must be true of it afterwards.

It has a lead, children, a message, a conflict and a check. Its edits and commands would all show if they ran twice.
"""

import hashlib
import json
from collections import Counter
from itertools import pairwise

import psutil

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.replay import replay
from support.project import alive, until
from support.standin import WAIT, call, calls, shell, spawn, write

CHECK = 'test -z "$(sort list | uniq -d)"'
FILES = {"list": "top\n", "notes": "note\n"}
EXPECTED = {"list": "a\nb\ntop", "notes": "note, edited", "count": "once", "heard": "1"}
COMMANDS = {name: f"echo {name} >> tally; sleep 0.05; sort -o tally tally" for name in ("x", "y", "z")}


def script(model, project):
    def heard(request):
        return sum("Count your messages." in text for _, text in request.turns)

    def resolve_or_finish(request):
        return write("list", "a\nb\ntop\n") if "Resolve the conflicts" in request.news else "Done."

    def child_a(request):
        if request.step == 0:
            # So that it cannot finish before the message is sent.
            until(lambda: "Count your messages." in project.logs())
            return call("edit_file", path="list", old="top\n", new="a\ntop\n")
        return write("heard", str(heard(request))) if request.step == 1 else resolve_or_finish(request)

    def child_b(request):
        if request.step == 0:
            return calls(call("edit_file", path="list", old="top\n", new="b\ntop\n"), shell("echo once >> count"))
        if "outcome is unknown" in request.news:
            return shell("test -s count || echo once >> count")
        return resolve_or_finish(request)

    message = call("subagent_send_message", id="a", text="Count your messages.")
    edit = call("edit_file", path="notes", old="note", new="note, edited")
    model.script("Lead", calls(edit, spawn("b"), spawn("a"), message, WAIT), "Done.")
    model.script("a", child_a)
    model.script("b", child_b)


def answered(project):
    """The hashes of the requests whose replies are on record."""
    found = set()
    for path in project.transcripts():
        records = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
        for record, following in pairwise(records):
            if following["type"] == "model_replied":
                found.add(record["sha256"])
    return found


def assert_not_asked_again(requests, recorded):
    assert not recorded & {hashlib.sha256(request.raw).hexdigest() for request in requests}


def assert_nothing_runs(project):
    def sandboxes():
        everything = psutil.process_iter(["cmdline"])
        return [p for p in everything if str(project.state) in " ".join(p.info["cmdline"] or ()) and alive(p)]

    until(lambda: not sandboxes(), "the sandboxes to die")


def assert_finished_once(project, done, expected):
    assert done.code == 0, done
    branch = done.json["branch"]
    assert {name: project.show(branch, name) for name in project.files(branch)} == expected
    assert Counter(project.landings(branch)) == dict.fromkeys(done.tasks, 1)
    assert len(project.git("worktree", "list").splitlines()) == 1
    folder = project.folder(done.json["session"])
    assert not (folder / "work").exists()
    assert replay(SessionFolder(folder)).difference is None
    assert done.json["usage"]["output_tokens"] == 10 * len(answered(project))
