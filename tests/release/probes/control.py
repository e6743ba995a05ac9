"""This probe writes to a session's control socket the bytes that a released client writes, and notes the answers."""

import json
import socket
from contextlib import chdir

from release.shapes import shape
from support.project import until
from support.standin import shell


class _Conversation:
    """A conversation holds each line that was sent, with the answers to it."""

    def __init__(self, folder):
        self._folder = folder
        self.answers = {}

    def exchange(self, line):
        with socket.socket(socket.AF_UNIX) as connection:
            # The whole path may be too long for the address of a socket.
            with chdir(self._folder):
                connection.connect("control.sock")
            connection.sendall(line.encode() + b"\n")
            with connection.makefile("rb") as answers:
                answer = answers.readline()
        assert answer.endswith(b"\n"), f"{line} got no whole line in answer: {answer}"
        return json.loads(answer)

    def ask(self, line):
        answer = self.exchange(line)
        if isinstance(answer["error"], str):
            answer["error"] = "(a message)"
        self.answers[line] = answer

    def ask_for_shape(self, line, commit=""):
        """Note only the shape of a value that differs from run to run."""
        answer = self.exchange(line.replace("COMMIT", commit))
        self.answers[line] = answer | {"value": shape({"value": answer["value"]})}


def describe(project, model):
    model.script("Lead", "Ready.")
    model.script("Work", shell("hold never"), "Done.")
    model.script("Ask", shell("git reset --hard"), "Done.")
    model.script("You are the auditor", "PASS")
    # This is how the terminal interface starts a session that stays open.
    running = project.start("preside", real=True)
    running.process.stdin.write(b'{"title": "Steered", "merge_window": "10ms"}\n')
    running.process.stdin.flush()
    talk = _Conversation(project.folder(running.session))

    _steer_a_command(talk, running)
    _decide_on_held_work(talk, running, project)
    _steer_agents(talk, running, project, model)
    _send_bad_requests(talk)
    talk.ask('{"type": "Cancel", "tasks": null}')
    talk.ask('{"type": "Close"}')
    running.finish()
    return {"answers": talk.answers, "effects": _effects(project, running.session)}


def _steer_a_command(talk, running):
    talk.ask('{"type": "Spawn", "table": {"id": "busy", "command": "touch busy; hold never"}}')
    running.prints("holding never")
    talk.ask_for_shape('{"type": "Status"}')
    talk.ask_for_shape('{"type": "Watch", "tasks": ["busy"]}')
    talk.ask_for_shape('{"type": "Peek", "task": "busy", "attempt": null}')
    talk.ask_for_shape(
        '{"type": "Shell", "task": "busy", "attempt": 1, "pipes": null, "command": null, "terminal": null}'
    )
    talk.ask('{"type": "Change", "flags": {"max_steps": "77"}}')
    talk.ask('{"type": "Cancel", "tasks": ["busy"]}')


def _decide_on_held_work(talk, running, project):
    for name in ("kept", "dropped", "rest"):
        table = json.dumps({"id": name, "command": f"touch {name}", "review": True})
        talk.ask(f'{{"type": "Spawn", "table": {table}, "on_tip": true, "lead": false, "goal": null}}')
        running.reach(name, "review")
    talk.ask('{"type": "Merge", "tasks": ["kept"], "attempt": 1}')
    talk.ask('{"type": "Discard", "tasks": ["dropped"]}')
    running.reach("kept", "merged")
    running.reach("dropped", "discarded")
    talk.ask('{"type": "Merge", "tasks": null, "attempt": null}')
    running.reach("rest", "merged")
    talk.ask_for_shape('{"type": "Sync", "commit": "COMMIT"}', project.commit({"later": "by the user\n"}))
    _wait_for_endings(project, running, 5)


def _steer_agents(talk, running, project, model):
    talk.ask('{"type": "Spawn", "table": {"id": "asker", "prompt": "Ask"}}')
    until(lambda: project.events(running.session, "approval_asked"), "the approval")
    talk.ask(
        '{"type": "Answer", "decided": {"type": "approval_decided", "approval": 1, "allowed": false, '
        '"by": "user someone", "reason": "Not today"}}'
    )
    _wait_for_endings(project, running, 6)
    talk.ask('{"type": "Reopen", "task": "asker", "text": "Once more"}')
    _wait_for_endings(project, running, 7)

    talk.ask('{"type": "Spawn", "table": {"id": "worker", "prompt": "Work"}}')
    until(lambda: model.seen("Work"), "the agent to start")
    talk.ask('{"type": "Send", "task": "worker", "text": "Hello", "interrupt": false}')
    talk.ask('{"type": "Halt", "task": "worker"}')
    running.reach("worker", "idle")
    talk.ask('{"type": "Compact", "task": "worker"}')

    talk.ask('{"type": "Spawn", "table": {"id": "lead", "prompt": "Lead"}, "lead": true}')
    _wait_for_endings(project, running, 8)
    talk.ask('{"type": "PinGoal", "goal": {"objective": "Reach it", "check": "hold never"}}')


def _wait_for_endings(project, running, count):
    """Wait until every task so far has ended. A task that is reopened ends twice."""
    until(lambda: len(project.events(running.session, "task_ended")) == count, f"{count} tasks to end")


def _send_bad_requests(talk):
    talk.ask("no JSON")
    talk.ask('{"type": "Unknown"}')
    talk.ask('{"type": "Cancel", "tasks": ["unknown"]}')
    talk.ask('{"type": "Change", "flags": {"check": "true"}}')
    talk.ask('{"type": "Halt", "task": "asker"}')


def _effects(project, session):
    """Return what the log shows of the requests whose answers say nothing."""

    def values(kind, field):
        return [record.get(field) for record in project.events(session, kind)]

    return {
        "max_steps": [settings["max_steps"] for settings in values("settings_changed", "settings")],
        "message was sent": "Hello" in values("message_sent", "text"),
        "denied because": values("approval_decided", "reason"),
        "compacted": values("compaction_requested", "task"),
        "goal": values("goal_pinned", "goal"),
        "stopped": len(values("session_stopped", "exit")),
    }
