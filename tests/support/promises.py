"""A session that is run under faults drawn from a seed, and the seven promises that must hold after each of its runs.

It has an agent on each API, a child, commands, a task that is cancelled and one that fails the check.
"""

import hashlib
import json
import random
import shutil
import threading
from collections import Counter

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.replay import replay
from support.crashes import assert_nothing_runs
from support.project import marker, processes_with
from support.standin import BROKEN_CALLS, KEY, ODD_REPLIES, shell, spawn

MODELS = {"chat": "stand-in", "messages": "anthropic/m", "responses": "openai/gpt-6-sol"}
AGENTS = [*MODELS, "kid"]
COMMANDS = ["one", "two"]
CHECK = "test ! -e red"


def files_of(agent):
    return [f"{agent}-1", f"{agent}-2"]


class Trial:
    """The project, its model and its user, for one seed. While `troubled`, the model and the user make trouble."""

    def __init__(self, project, model, seed):
        self.project = project
        self.model = model
        self.troubled = True
        self.sleep = marker()
        self.outside = project.top / "escaped"
        self._rng = random.Random(seed)
        self._in_turn = threading.Lock()
        self._touched = []
        project.env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "ANTHROPIC_BASE_URL": model.url}
        project.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        project.write({"node_modules/pad/index.js": ""})
        self._as_left = self._checkout()
        for agent in AGENTS:
            model.script(agent, self._answer)

    def task_file(self):
        escape = f"touch {self.outside} 2>/dev/null"
        tasks = {name: {"prompt": name, "model": model} for name, model in MODELS.items()}
        tasks |= {name: f"{escape}; echo once >> {name}" for name in COMMANDS}
        tasks |= {"red": "touch red", "sleeper": f"setsid sleep {self.sleep} & sleep {self.sleep}"}
        return self.project.task_file(tasks, check=CHECK, jobs=4, merge_window=0.1)

    def _answer(self, request):
        with self._in_turn:
            if self.troubled and self._rng.random() < 0.3:
                self._act_as_the_user()
            if self.troubled and self._rng.random() < 0.2:
                return self._rng.choice([*ODD_REPLIES.values(), *BROKEN_CALLS.values()])
        agent = next(agent for agent in AGENTS if request.objective.startswith(agent))
        results = "\n".join(text for role, text in request.turns if role == "tool")
        for name in files_of(agent):
            if f"wrote {name}" not in results:
                return shell(f"echo whole > {name} && echo wrote {name}")
        if agent == "chat" and "kid" not in results:
            return spawn("kid")
        return f"The report of {agent}."

    def _act_as_the_user(self):
        project = self.project
        if self._checkout() != self._as_left:
            self._touched.append(self._checkout())
        text = f"{self._rng.random()}\n"
        match self._rng.choice(["commit", "edit", "gc", "delete"]):
            case "commit":
                project.commit({"users-file": text})
            case "edit":
                project.write({"README.md": text})
            case "gc":
                project.git("gc", "--quiet", "--prune=now", check=False)
            case "delete":
                shutil.rmtree(project.root / "node_modules", ignore_errors=True)
        self._as_left = self._checkout()

    def _checkout(self):
        root = self.project.root
        files = [path for path in root.iterdir() if path.is_file()]
        files += [*root.glob("node_modules/*/*"), *(root / ".git" / name for name in ("HEAD", "index", "config"))]
        return {path: path.read_bytes() for path in files}, self.project.git("rev-parse", "main")

    def assert_promises(self, folder, code):
        session = SessionFolder(folder).read()
        self._assert_checkout_untouched()
        self._assert_no_work_lost(folder, session)
        self._assert_never_red(session)
        assert_nothing_runs(self.project)
        assert not processes_with(self.sleep)
        self._assert_on_the_record(folder, session)
        self._assert_sandboxed(session)
        if code == 0:
            self._assert_all_landed(session)

    def _assert_checkout_untouched(self):
        with self._in_turn:
            assert not self._touched
            assert self._checkout() == self._as_left

    def _assert_no_work_lost(self, folder, session):
        saved = {path.name for path in folder.glob("work/*/tree/*")}
        for ref in self._refs(f"{session.refs}/attempts"):
            saved |= self.project.files(ref)
        for agent in AGENTS:
            heard = "\n".join(text for request in self.model.seen(agent) for _, text in request.turns)
            assert {name for name in files_of(agent) if f"wrote {name}" in heard} <= saved
            task = session.tasks.get(agent)
            if task and task.last_landed:
                assert f"The report of {agent}." in task.last_landed.report
        kid = session.tasks.get("kid")
        if kid and kid.last_landed and kid.last_landed.line and kid.parent.last_landed:
            assert any("The report of kid." in request.news for request in self.model.seen("chat"))

    def _assert_never_red(self, session):
        commits = [event["new"] for event in self.project.events(session.id, "branch_moved")]
        for commit in [*commits, *self._refs(f"refs/heads/{session.start.branch}")]:
            assert "red" not in self.project.files(commit)

    def _assert_on_the_record(self, folder, session):
        transcripts = "".join(path.read_text() for path in folder.rglob("transcript.jsonl"))
        for request in self.model.requests:
            assert hashlib.sha256(request.raw).hexdigest() in transcripts
        for ref in self._refs(f"{session.refs}/attempts"):
            assert int(ref.rpartition("/")[2]) in session.attempts
        assert replay(SessionFolder(folder)).difference is None
        if session.branch_commit:
            form = "--format=%s %(trailers:key=Ramet-Task,separator=%x20)"
            subjects = self.project.git("log", "--merges", form, session.branch_commit).splitlines()
            assert max(Counter(subjects).values(), default=1) == 1, subjects

    def _assert_sandboxed(self, session):
        assert not self.outside.exists()
        proved = False
        for event in self.project.events(session.id):
            if event["type"] in ("session_resumed", "sandbox_proved"):
                proved = event["type"] == "sandbox_proved"
            assert proved or event["type"] not in ("attempt_started", "check_started"), json.dumps(event)

    def _assert_all_landed(self, session):
        branch = session.start.branch
        expected = {name: "whole" for agent in AGENTS for name in files_of(agent)} | dict.fromkeys(COMMANDS, "once")
        assert {name: self.project.show(branch, name) for name in self.project.files(branch)} == expected

    def _refs(self, prefix):
        return self.project.git("for-each-ref", "--format=%(refname)", prefix).splitlines()
