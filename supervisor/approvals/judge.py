"""Deciding, before any of a bash line runs, whether it may."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from ramet.supervisor.approvals.danger import danger_of, is_interpreter
from ramet.supervisor.approvals.rules import Match, literal, resembles, starts_with
from ramet.supervisor.approvals.safe import is_safe, steers
from ramet.supervisor.approvals.stages import Stage, find_stages
from ramet.supervisor.approvals.wrappers import look_through

_MAX_WRAPPERS_DEEP = 12
_MAX_WRAPPERS = 500
_UNPARSED = "its syntax could not be parsed"


class Verdict(IntEnum):
    """The strictest is the greatest."""

    ALLOW = 0
    ASK = 1
    DENY = 2


@dataclass(frozen=True)
class Policy:
    mode: Literal["on-request", "strict", "never"]
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    worktree: str = ""  # its absolute path


@dataclass(frozen=True)
class Finding:
    subject: str  # what a person is shown, and the key under which an "always" answer is saved
    verdict: Verdict
    by: str  # "rule", "sandbox", "safe list" or "policy"
    why: str


@dataclass(frozen=True)
class _Place:
    """What the wrappers around a stage mean for it."""

    subject: str | None = None  # set by a wrapper that changes what the stage does
    allowed: tuple[str, ...] = ()  # the allow rules that match a wrapper
    foreign: bool = False
    depth: int = 0


def judge_line(line: str, policy: Policy) -> list[Finding]:
    """One finding for each distinct stage, and at least one."""
    findings: dict[str, Finding] = {}
    budget = iter(range(_MAX_WRAPPERS))
    for stage in find_stages(line):
        for finding in _judge(stage, policy, _Place(), budget):
            if finding.subject not in findings or finding.verdict > findings[finding.subject].verdict:
                findings[finding.subject] = finding
    return list(findings.values()) or [Finding(line, Verdict.ALLOW, "safe list", "it runs no command")]


def judge_name(name: str, policy: Policy, *, danger: str | None) -> Finding:
    """Judges a tool other than the shell, as a command of one word."""
    stage = Stage((literal(name),))
    return _restriction(stage, name, policy) or _default(name, policy, _allowing(stage, policy), danger)


def covers(prefix: str, subject: str) -> bool:
    """Whether the prefix, as an allow rule, matches a subject that is a plain literal command."""
    try:
        rule, words = shlex.split(prefix), shlex.split(subject)
    except ValueError:
        return False
    # Joining would put quotes around an operator or an expansion.
    return bool(rule) and shlex.join(words) == subject and words[: len(rule)] == rule


def _judge(stage: Stage, policy: Policy, place: _Place, budget: Iterator[int]) -> Iterator[Finding]:
    wrapped = look_through(stage)
    subject = place.subject or _subject(stage, wraps=wrapped is not None)
    if wrapped and (place.depth >= _MAX_WRAPPERS_DEEP or next(budget, None) is None):
        stage, wrapped = Stage(unparsed=subject), None
    danger, own = danger_of(stage, policy.worktree), _allowing(stage, policy)
    steered = policy.mode == "strict" and any(map(steers, stage.assignments))
    # A rule for a wrapper alone, such as "uv run", does not vouch for a dangerous command that it does not name.
    inherited = [rule for rule in place.allowed if not danger or stage.program in " ".join(shlex.split(rule)).split()]
    allowed = () if steered and not own else (*own, *inherited)
    if restriction := _restriction(stage, subject, policy):
        # Of two reasons to ask, the danger tells a person more.
        warn = danger and restriction.verdict is Verdict.ASK
        yield replace(restriction, why=f"{danger}, and {restriction.why}") if warn else restriction
    elif danger or not (wrapped and wrapped.transparent):
        safe = not place.foreign and is_safe(stage)
        yield _default(subject, policy, allowed, danger, safe=safe, parsed=stage.unparsed is None)
    if wrapped:
        inside = _Place(
            subject if wrapped.alters or danger else place.subject,
            (*own, *place.allowed),
            place.foreign or wrapped.foreign,
            place.depth + 1,
        )
        for inner in wrapped.stages:
            yield from _judge(inner, policy, inside, budget)


def _subject(stage: Stage, *, wraps: bool) -> str:
    """An interpreter does whatever its input says, so its subject is the pipeline up to it."""
    programs = stage.argv if wraps else stage.argv[:1]
    if not stage.upstream or not any(is_interpreter(word.basename or "") for word in programs):
        return stage.shown
    parts = ["; ".join(writer.shown for writer in part) for part in stage.upstream]
    return " | ".join([*parts, stage.shown])


def _allowing(stage: Stage, policy: Policy) -> tuple[str, ...]:
    steered = policy.mode == "strict" and any(map(steers, stage.assignments))
    # A rule may spell out the assignments itself.
    forms = [stage.assignments + stage.argv, *([] if steered else [stage.argv])]
    return tuple(rule for rule in policy.allow if any(starts_with(shlex.split(rule), form) for form in forms))


def _restriction(stage: Stage, subject: str, policy: Policy) -> Finding | None:
    """The finding of the strictest deny or ask rule that matches the stage, or that might."""
    doubt = None
    for key, verdict, rules in (("deny", Verdict.DENY, policy.deny), ("ask", Verdict.ASK, policy.ask)):
        for rule in rules:
            words, named = shlex.split(rule), f'the rule {key} = "{rule}"'
            match = Match.MAYBE if stage.unparsed is not None else resembles(words, stage.argv)
            if match is Match.YES or starts_with(words, stage.assignments + stage.argv):
                return Finding(subject, verdict, "rule", f"{named} matches it")
            if match is Match.MAYBE and not doubt and not stage.forks_itself:
                cause = "part of it is not known until it runs" if stage.unparsed is None else _UNPARSED
                doubt = Finding(subject, Verdict.ASK, "rule", f"{cause}, so {named} might match it")
    return doubt


def _default(
    subject: str,
    policy: Policy,
    allowed: tuple[str, ...],
    danger: str | None,
    *,
    safe: bool = False,
    parsed: bool = True,
) -> Finding:
    if allowed:
        return Finding(subject, Verdict.ALLOW, "rule", f'the rule allow = "{allowed[0]}" matches it')
    if danger and policy.mode != "never":
        return Finding(subject, Verdict.ASK, "policy", danger)
    if policy.mode != "strict":
        return Finding(subject, Verdict.ALLOW, "sandbox", "the sandbox contains it")
    if safe:
        return Finding(subject, Verdict.ALLOW, "safe list", "it only reads")
    return Finding(subject, Verdict.ASK, "policy", "it is not known to be safe" if parsed else _UNPARSED)
