"""Deciding what a task's pull requests need. The functions here are pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.publish.github_records import FailedCheck, PullRequest, Remark
from ramet.supervisor.publish.marks import Mark, latest_version, mark_in, marks_of, remark_key
from ramet.supervisor.text import count, listing, one_line

# A check that no change can mend would otherwise cost a repair and a push in every run.
MAX_CHECK_REPAIRS = 3


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All that is known of an open pull request."""

    pull: PullRequest
    remarks: Sequence[Remark]
    failed_checks: Sequence[FailedCheck]
    conflicts: bool
    is_behind: bool  # its base has commits that it lacks


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What is to be done about an open pull request, and what only a person can do."""

    conflicts: bool = False
    failed_checks: Sequence[FailedCheck] = ()
    remarks: Sequence[Remark] = ()
    task_changed: bool = False
    for_a_person: Sequence[str] = ()

    @property
    def is_work(self) -> bool:
        return self.conflicts or self.task_changed or bool(self.failed_checks or self.remarks)


def needs_of(found: Findings, version: str, *, is_command: bool) -> Needs:
    """Return what the pull request needs. `version` is that of its task now."""
    marks = marks_of(found.pull, found.remarks)
    for_a_person = []
    task_changed = latest_version(marks) not in (None, version)

    remarks = _unread(found.remarks, marks)
    if remarks and is_command:
        for_a_person.append(f"it has {count(len(remarks), 'review comment')}, which a command cannot act on")
        remarks = []

    if any(mark.empty_at == found.pull.head for mark in marks):
        for_a_person.append("nothing is left of its change, so it can be closed")
        return Needs(remarks=remarks, task_changed=task_changed, for_a_person=for_a_person)

    failed_checks = found.failed_checks
    if failed_checks and (why_not := _why_checks_stay(found, marks, is_command=is_command)):
        names = listing([one_line(check.name, 80) for check in failed_checks], 3)
        for_a_person.append(f"its checks fail ({names}), and {why_not}")
        failed_checks = ()
    return Needs(
        conflicts=found.conflicts,
        failed_checks=failed_checks,
        remarks=remarks,
        task_changed=task_changed,
        for_a_person=for_a_person,
    )


def is_for_the_agent(remark: Remark) -> bool:
    """Return whether a remark may be shown to an agent. Nothing that a stranger wrote may."""
    return remark.may_write and bool(remark.body.strip()) and mark_in(remark.body) is None


def _unread(remarks: Sequence[Remark], marks: Sequence[Mark]) -> list[Remark]:
    read = {key for mark in marks for key in mark.remarks}
    wanted = (remark for remark in remarks if is_for_the_agent(remark) and not remark.settled and not remark.approves)
    return [remark for remark in wanted if remark_key(remark) not in read]


def _why_checks_stay(found: Findings, marks: Sequence[Mark], *, is_command: bool) -> str | None:
    """Return why the failed checks are not worth another attempt, if they are not."""
    if is_command and not found.is_behind:
        return "its command would only do the same again"
    if not found.is_behind and any(mark.checks_of == found.pull.head for mark in marks):
        return "its agent found nothing to change"
    repairs = 0
    for mark in marks:
        if mark.remarks:
            repairs = 0  # a person has given advice since
        elif mark.checks_of:
            repairs += 1
    if repairs >= MAX_CHECK_REPAIRS:
        return f"{repairs} repairs have not mended them"
    return None
