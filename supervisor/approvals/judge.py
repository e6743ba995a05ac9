"""Deciding, before any of a bash line runs, whether it may.

Each stage of the line gets a finding, and so does each stage inside a wrapper such as `env` or `bash -c`. The first of
these that applies decides:

1. A deny rule matches the stage, or an ask rule does, or one of them might.
2. An allow rule matches the stage, or a wrapper around it.
3. The stage is dangerous, and the mode is not "never". The user is asked.
4. The mode is not "strict". The stage runs, since the sandbox contains it.
5. The stage is on the list of safe commands. It runs, and for any other stage the user is asked.
"""

import shlex
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.approvals.danger import danger_of, is_interpreter
from ramet.supervisor.approvals.rules import Match, resembles, starts_with
from ramet.supervisor.approvals.safe import changes_what_runs, is_safe
from ramet.supervisor.approvals.stages import Stage, find_stages
from ramet.supervisor.approvals.words import literal
from ramet.supervisor.approvals.wrappers import look_through

_MAX_WRAPPERS_DEEP = 12
_MAX_WRAPPERS = 500
_UNPARSED = "its syntax could not be parsed"


class Verdict(IntEnum):
    """Whether something may run. The strictest is the greatest."""

    ALLOW = 0
    ASK = 1
    DENY = 2


class Policy(Struct, frozen=True):
    """The user's approval mode and rules."""

    mode: Literal["on-request", "strict", "never"]
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    worktree: str = ""  # the absolute path of the worktree in which the command would run


class Finding(Struct, frozen=True):
    """The verdict on one stage or tool, with who gave it and why."""

    subject: str  # what a person is shown, and the key under which an "always" answer is saved
    verdict: Verdict
    by: str  # "rule", "sandbox", "safe list" or "policy"
    why: str


class _Wrapping(Struct, frozen=True):
    """What the wrappers around a stage mean for it."""

    subject: str | None = None  # set by a wrapper that changes what the stage does
    allow_rules: tuple[str, ...] = ()  # those that match a wrapper
    foreign: bool = False  # the stage names a package's program, and not the system's
    depth: int = 0


def judge_line(line: str, policy: Policy) -> list[Finding]:
    """Return one finding for each distinct stage of a bash line, and at least one."""
    findings: dict[str, Finding] = {}
    judge = _LineJudge(policy)
    for stage in find_stages(line):
        for finding in judge.findings(stage, _Wrapping()):
            if finding.subject not in findings or finding.verdict > findings[finding.subject].verdict:
                findings[finding.subject] = finding
    return list(findings.values()) or [Finding(line, Verdict.ALLOW, "safe list", "it runs no command")]


def judge_name(name: str, policy: Policy, *, danger: str | None) -> Finding:
    """Judge a tool other than the shell, as a command of one word."""
    stage = Stage((literal(name),))
    if restriction := _restriction(stage, name, policy):
        return restriction
    return _unrestricted_finding(name, policy, _matching_allow_rules(stage, policy), danger)


def covers(prefix: str, subject: str) -> bool:
    """Return whether the prefix, as an allow rule, matches a subject that is a plain literal command."""
    try:
        rule = shlex.split(prefix)
        words = shlex.split(subject)
    except ValueError:
        return False
    # Joining would put quotes around an operator or an expansion.
    is_plain = shlex.join(words) == subject
    return bool(rule) and is_plain and words[: len(rule)] == rule


class _LineJudge:
    """Judges the stages of one line, and bounds the number of wrappers that it looks through."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._wrappers_left = _MAX_WRAPPERS

    def findings(self, stage: Stage, wrapping: _Wrapping) -> Iterator[Finding]:
        """Yield the findings for a stage and, if it is a wrapper, for all that it runs."""
        policy = self._policy
        wrapped = look_through(stage)
        subject = wrapping.subject or _subject(stage, is_wrapper=wrapped is not None)
        if wrapped and not self._may_enter_wrapper(wrapping):
            stage = Stage(unparsed=subject)
            wrapped = None
        danger = danger_of(stage, policy.worktree)
        own_rules = _matching_allow_rules(stage, policy)

        if restriction := _restriction(stage, subject, policy):
            yield _with_danger(restriction, danger)
        elif danger or not (wrapped and wrapped.transparent):
            allow_rules = own_rules or _inherited_allow_rules(stage, policy, wrapping, danger)
            safe = not wrapping.foreign and is_safe(stage)
            yield _unrestricted_finding(subject, policy, allow_rules, danger, safe=safe, parsed=stage.unparsed is None)

        if wrapped:
            inside = _Wrapping(
                subject=subject if wrapped.alters or danger else wrapping.subject,
                allow_rules=own_rules + wrapping.allow_rules,
                foreign=wrapping.foreign or wrapped.foreign,
                depth=wrapping.depth + 1,
            )
            for inner in wrapped.stages:
                yield from self.findings(inner, inside)

    def _may_enter_wrapper(self, wrapping: _Wrapping) -> bool:
        if wrapping.depth >= _MAX_WRAPPERS_DEEP or not self._wrappers_left:
            return False
        self._wrappers_left -= 1
        return True


def _subject(stage: Stage, *, is_wrapper: bool) -> str:
    """Return what a person is shown. An interpreter does what its input says, so it is shown with its pipeline."""
    programs = stage.argv if is_wrapper else stage.argv[:1]
    if not stage.upstream or not any(is_interpreter(word.basename or "") for word in programs):
        return stage.shown
    parts = ["; ".join(writer.shown for writer in part) for part in stage.upstream]
    return " | ".join([*parts, stage.shown])


def _has_suspect_assignment(stage: Stage, policy: Policy) -> bool:
    """Return whether the stage sets a variable, such as PATH, that makes strict mode distrust the program's name."""
    return policy.mode == "strict" and any(changes_what_runs(word) for word in stage.assignments)


def _matching_allow_rules(stage: Stage, policy: Policy) -> tuple[str, ...]:
    # A rule may spell out the assignments itself.
    forms = [stage.assignments + stage.argv]
    if not _has_suspect_assignment(stage, policy):
        forms.append(stage.argv)
    return tuple(rule for rule in policy.allow if any(starts_with(shlex.split(rule), form) for form in forms))


def _inherited_allow_rules(stage: Stage, policy: Policy, wrapping: _Wrapping, danger: str | None) -> tuple[str, ...]:
    """Return the rules that allow a wrapper around the stage, and that hold for the stage too."""
    if _has_suspect_assignment(stage, policy):
        return ()
    if not danger:
        return wrapping.allow_rules
    # A rule for a wrapper alone, such as "uv run", does not vouch for a dangerous command that it does not name.
    return tuple(rule for rule in wrapping.allow_rules if stage.program in " ".join(shlex.split(rule)).split())


def _restriction(stage: Stage, subject: str, policy: Policy) -> Finding | None:
    """Return the finding of the strictest deny or ask rule that matches the stage, or else of one that might."""
    doubt = None
    for key, verdict, rules in (("deny", Verdict.DENY, policy.deny), ("ask", Verdict.ASK, policy.ask)):
        for rule in rules:
            words = shlex.split(rule)
            named = f'the rule {key} = "{rule}"'
            match = Match.MAYBE if stage.unparsed is not None else resembles(words, stage.argv)
            if match is Match.YES or starts_with(words, stage.assignments + stage.argv):
                return Finding(subject, verdict, "rule", f"{named} matches it")
            if match is Match.MAYBE and not doubt and not stage.forks_itself:
                cause = "part of it is not known until it runs" if stage.unparsed is None else _UNPARSED
                doubt = Finding(subject, Verdict.ASK, "rule", f"{cause}, so {named} might match it")
    return doubt


def _with_danger(restriction: Finding, danger: str | None) -> Finding:
    """Put the danger first among the reasons to ask, since it tells a person more than the rule does."""
    if danger and restriction.verdict is Verdict.ASK:
        return replace(restriction, why=f"{danger}, and {restriction.why}")
    return restriction


def _unrestricted_finding(
    subject: str,
    policy: Policy,
    allow_rules: tuple[str, ...],
    danger: str | None,
    *,
    safe: bool = False,
    parsed: bool = True,
) -> Finding:
    """Return the finding for something that no deny or ask rule matches."""
    if allow_rules:
        return Finding(subject, Verdict.ALLOW, "rule", f'the rule allow = "{allow_rules[0]}" matches it')
    if danger and policy.mode != "never":
        return Finding(subject, Verdict.ASK, "policy", danger)
    if policy.mode != "strict":
        return Finding(subject, Verdict.ALLOW, "sandbox", "the sandbox contains it")
    if safe:
        return Finding(subject, Verdict.ALLOW, "safe list", "it only reads")
    return Finding(subject, Verdict.ASK, "policy", "it is not known to be safe" if parsed else _UNPARSED)
