"""The job that every program does: a lead starts children, and each reads a file, edits it and checks the edit.

The script keeps no state of a conversation. It tells who asks, and how far they are, from marks in the request.
"""

import re
import threading
from collections import Counter
from typing import NamedTuple

PROMPT = "Have subagents raise the limit in each module, one subagent for each."
OLD_LINE = "LIMIT = 10"
NEW_LINE = "LIMIT = 20"
CALLS_OF_A_CHILD = 5

_FILLER = "".join(f"def scale_{number}(value):\n    return value * {number}\n\n\n" for number in range(100))
_REMARK = "The limit is set once at the top of this module, so one line has to change, and the rest can stay. " * 4
_BRIEF = re.compile(rb"Raise the limit in module (\d+)\.")
_REPORT = re.compile(rb"Module (\d+) is done\.")
_CHILD_CALL = re.compile(rb"call_child_\d+_(\d+)")
_SPAWN_CALL = re.compile(rb"call_lead_spawn_(\d+)")


class Call(NamedTuple):
    """A call of a tool. Its arguments are a dict, or raw text for a tool that takes that."""

    name: str
    arguments: dict | str
    namespace: str = ""


class Reply(NamedTuple):
    text: str
    calls: dict  # each call under its id


def path_of(child):
    return f"modules/module_{child}.py"


def content_of(child, line):
    return f"{line}\n# This is module number {child}.\n{_FILLER}"


class Job:
    """The model's part in one run of one program, with a count of what it was asked."""

    def __init__(self, program, children):
        self.children = range(children)
        self.lead_calls = 0
        self.review_calls = 0
        self.child_calls = Counter()
        self.most_at_once = 0
        self.lead_heard_all = False
        self.faults = []
        self._program = program
        self._working = set()
        self._lock = threading.Lock()

    def answer(self, raw, tools):
        """Return the reply to the request with the body `raw`, which offers the tools with these names."""
        with self._lock:
            if "verdict" in tools:
                self.review_calls += 1
                return Reply(_REMARK, {"call_review": Call("verdict", {"approve": True, "reasons": ""})})
            brief = _BRIEF.search(raw)
            if brief and not _SPAWN_CALL.search(raw):
                return self._as_child(int(brief[1]), raw)
            return self._as_lead(raw)

    def check(self):
        """Fail unless every child made exactly its calls and saw its tools work, and the lead heard every report."""
        assert not self.faults, self.faults
        assert self.child_calls == dict.fromkeys(self.children, CALLS_OF_A_CHILD), self.child_calls
        assert self.lead_heard_all, "the lead did not get every report"

    def _as_child(self, child, raw):
        self.child_calls[child] += 1
        self._working.add(child)
        self.most_at_once = max(self.most_at_once, len(self._working))
        path = path_of(child)
        search = self._program.shell(f"grep -Hn LIMIT {path}")
        # Each call stands beside what its result must hold. The last search shows whether the edit worked.
        steps = [
            (self._program.read(path), f"This is module number {child}."),
            (search, f"{path}:1:{OLD_LINE}"),
            (self._program.edit(path, OLD_LINE, NEW_LINE), ""),
            (search, f"{path}:1:{NEW_LINE}"),
        ]
        done = len(set(_CHILD_CALL.findall(raw)))
        if done < len(steps):
            call, _ = steps[done]
            return Reply(_REMARK, {f"call_child_{child}_{done}": call})
        self.faults += [f"child {child} never saw {result!r}" for _, result in steps if result.encode() not in raw]
        self._working.remove(child)
        return Reply(f"Module {child} is done. {_REMARK}", {})

    def _as_lead(self, raw):
        self.lead_calls += 1
        started = len(set(_SPAWN_CALL.findall(raw)))
        reported = len(set(_REPORT.findall(raw)))
        if reported == len(self.children):
            self.lead_heard_all = True
            return Reply("Every limit is raised.", {})
        waiting = self.children[started:]
        if self._program.refuses_above:
            waiting = waiting[: self._program.refuses_above - (started - reported)]
        calls = {}
        for child in waiting:
            brief = f"Raise the limit in module {child}."
            calls[f"call_lead_spawn_{child}"] = self._program.spawn(f"module_{child}", brief)
        if self._program.wait:
            calls[f"call_lead_wait_{self.lead_calls}"] = self._program.wait
        return Reply("The subagents are at work.", calls)
