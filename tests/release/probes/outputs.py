"""This probe runs the commands, and describes the exit code and the JSON fields of each."""

import json
import os
import shutil
import signal

from release.shapes import shape, shapes_by_type
from support.github import GitHub
from support.project import until
from support.standin import WAIT, call, shell, spawn, write

QUICK = {"merge_window": "10ms", "repairs": 0, "check_retries": 0}


class _Notes(dict):
    """Notes hold what each command printed, under the words with which it was run."""

    def __init__(self, project):
        super().__init__()
        self._project = project

    def command(self, line, *unnamed_arguments):
        outcome = self._project.ramet(*line.split(), *unnamed_arguments, "--json")
        self[line] = {"exit": outcome.code, "fields": shape(*outcome.lines)}
        return outcome

    def session(self, name, outcome):
        self[name] = {
            "exit": outcome.code,
            "first line": outcome.lines[0]["type"],
            "last line": outcome.json["type"],
            "ok": outcome.json["ok"],
            "states": dict(sorted(outcome.states.items())),
            "lines": shapes_by_type(outcome.lines),
        }

    def status(self, name):
        report = self._project.ramet("ps", "--json")
        self[name] = {"status": report.json["status"], "states": report.states}


def describe_steering(project, model):
    """Describe a batch in which tasks end in every way, and the commands that look at it and steer it."""
    notes = _Notes(project)
    running = _start_a_busy_batch(project, model)
    notes.status("the running session")
    for line in ("ps", "sessions", "approvals", "diff busy", "diff", "send allowed Hello", "wait good", "wait failed"):
        notes.command(line)
    notes["shell"] = {"exit": project.ramet("shell", "busy", "-c", "exit 7").code}
    for line in ("approve allowed", "deny refused", "spawn --id added --command true", "merge held", "discard dropped"):
        notes.command(line)
    for line in ("cancel rival", "cancel good", "cancel unknown"):
        notes.command(line)
    project.release("busy")
    notes.session("batch", running.finish())
    notes.status("the ended session")
    notes.command("wait")
    notes["logs of a command"] = shapes_by_type(project.ramet("logs", "failed", "--json").lines)
    notes["logs of an agent"] = shapes_by_type(project.ramet("logs", "allowed", "--json").lines)
    results = (project.top / "results.jsonl").read_text().splitlines()
    notes["--results"] = shape(*map(json.loads, results))
    return notes


def _start_a_busy_batch(project, model):
    model.script("Ask", shell("git reset --hard"), "Done.")
    tasks = {
        "good": "echo good > shared",
        "nothing": "true",
        "failed": "echo failing; false",
        "skipped": {"command": "true", "needs": ["failed"]},
        "rejected": "touch bad",
        "flagged": "mkdir -p .github/workflows; touch .github/workflows/ci.yml",
        "held": {"command": "touch held", "review": True},
        "dropped": {"command": "touch dropped", "review": True},
        "busy": "echo busy > shared; hold busy",
        "rival": "echo rival > shared; hold never",
        "queued": {"command": "true", "needs": ["rival"]},
        "allowed": {"prompt": "Ask"},
        "refused": {"prompt": "Ask"},
    }
    flags = ("--wait-for-approval", "--results", str(project.top / "results.jsonl"))
    running = project.start_batch(tasks, *flags, check="test ! -e bad", **QUICK)
    at_rest = {
        "good": "merged",
        "nothing": "unchanged",
        "failed": "failed",
        "skipped": "skipped",
        "rejected": "rejected",
        "flagged": "merged",
        "held": "review",
        "dropped": "review",
        "allowed": "waiting",
        "refused": "waiting",
    }
    for task, state in at_rest.items():
        running.reach(task, state)
    running.prints("holding busy")
    running.prints("holding never")
    until(lambda: '"overlap"' in running.out, "the overlap to be reported")
    return running


def describe_delivery(project, model):
    """Describe a lead with a goal, and the commands that take its work."""
    notes = _Notes(project)
    GitHub(project)
    model.script("Lead", spawn("child"), WAIT, "Done.")
    model.script("child", write("made", "by the child\n"), "Done.")
    model.script("You are the auditor", "PASS")
    notes.session("goal OBJECTIVE", project.ramet("goal", "Lead", "--check", "test -e made", "--json"))
    for line in ("goal", "replay", "branch child", "send lead Again --reopen", "pr"):
        notes.command(line)
    project.commit({"later": "by the user\n"})
    for line in ("sync", "apply", "gc --dry-run"):
        notes.command(line)

    model.script("Look", call("read_file", path="README.md"), "It greets.")
    notes.session("run", project.ramet("run", "Look", "--json"))
    return notes


def describe_stops(project):
    """Describe each way in which a session stops before its work is done."""
    notes = _Notes(project)
    notes.session("batch --limit", project.batch({"a": "touch a", "b": "touch b"}, "--limit=1", **QUICK))
    notes.status("the paused session")
    notes.session("resume", project.ramet("resume", "--json"))
    notes.status("the resumed session")
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        running = project.start_batch({"a": "hold never"})
        running.prints("holding never")
        os.kill(running.process.pid, number)
        outcome = running.finish()
        if number != signal.SIGKILL:
            notes[number.name] = {"exit": outcome.code, "last line": outcome.json["type"]}
        notes.status(f"the session after {number.name}")
    return notes


def describe_setup(project):
    """Describe the commands that need no session, and the exit code of bad input."""
    notes = _Notes(project)
    for line in ("ps", "batch missing.toml", "batch --unknown", "unknown", "run Lead --jobs=0"):
        notes.command(line)
    plan = project.batch({"a": "true"}, "--dry-run")
    fields = shape(plan.json | {"settings": {}})  # the probe of settings has these
    notes["batch --dry-run"] = {"exit": plan.code, "fields": fields}

    project.commit({"Makefile": "test:\n\ttrue\n"})
    notes.command("init")
    notes.command("trust")
    notes.command("trust --revoke")

    skill = project.top / "skills/tidy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.\n")
    notes.command("skills import", str(project.top / "skills"))
    project.write({".ramet/skills/broken/SKILL.md": "---\nname: [\n---\n"})
    for line in ("skills", "skills list", "skills show tidy"):
        notes.command(line)

    # The doctor looks for other vendors' agents, and must not find any that the user installed.
    for program in ("git", "bash", "sh"):
        (project.bin / program).symlink_to(shutil.which(program))
    project.env["PATH"] = str(project.bin)
    notes.command("doctor")
    return notes
