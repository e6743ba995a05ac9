"""Deciding what a task's pull requests need. The functions here are pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.publish.github_records import FailedCheck, PullRequest, Remark
from ramet.supervisor.publish.marks import Mark, latest_version, mark_in, marks_of, remark_key
from ramet.supervisor.text import count, listing, one_line

# A check that no change can mend would otherwise cost a repair and a push in every run.
MAX_CHECK_REPAIRS = 3
# An update that is beyond the agent would otherwise be paid for each time that the base moves.
MAX_FAILED_UPDATES = 3
ONLY_OTHERS_LEFT = "its command changes nothing any more, and only what others have pushed may be left"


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


def needs_of(found: Findings, version: str, *, is_command: bool, has_until: bool = False) -> Needs:
    """Return what the pull request needs. `version` is that of its task now."""
    marks = marks_of(found.pull, found.remarks)
    for_a_person = []
    task_changed = latest_version(marks) not in (None, version)

    remarks = _unread([remark for remark in found.remarks if remark.may_write], marks)
    if remarks and is_command:
        for_a_person.append(f"it has {count(len(remarks), 'review comment')}, which a command cannot act on")
        remarks = []

    if unverified := _unread([remark for remark in found.remarks if remark.access_unknown], marks):
        for_a_person.append(_about_unverified(unverified))

    if empty := empty_mark(found.pull, marks):
        if is_command and empty.commit != found.pull.head:
            for_a_person.append(f"{ONLY_OTHERS_LEFT}, so it can be closed unless that is still wanted")
        else:
            for_a_person.append("nothing is left of its change, so it can be closed")
        return Needs(remarks=remarks, task_changed=task_changed, for_a_person=for_a_person)

    if has_until and found.pull.draft:
        for_a_person.append("it is still a draft, so its `until` command may not have passed")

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


def empty_mark(pull: PullRequest, marks: Sequence[Mark]) -> Mark | None:
    """Return the mark which says that nothing is left of the task's change, if that holds for the last commit."""
    return next((mark for mark in marks if mark.empty_at == pull.head), None)


def why_not_again(failures: Sequence[Mark], base: str) -> str | None:
    """Return why an update is not worth another try, if it is not. `failures` are the marks of its earlier tries."""
    if len(failures) >= MAX_FAILED_UPDATES:
        return f"its agent has failed {len(failures)} times to update it. A review comment makes it try again"
    if any(mark.failed_on == base for mark in failures):
        return "its agent has failed to update it, and nothing has changed since. A review comment makes it try again"
    return None


def is_for_the_agent(remark: Remark) -> bool:
    """Return whether a remark may be shown to an agent. Nothing that a stranger wrote may."""
    return remark.may_write and _is_a_persons_text(remark)


def _is_a_persons_text(remark: Remark) -> bool:
    return bool(remark.body.strip()) and mark_in(remark.body) is None


def _unread(remarks: Sequence[Remark], marks: Sequence[Mark]) -> list[Remark]:
    read = {key for mark in marks for key in mark.remarks}
    standing = (remark for remark in remarks if not remark.settled and not remark.approves)
    return [remark for remark in standing if _is_a_persons_text(remark) and remark_key(remark) not in read]


def _about_unverified(remarks: Sequence[Remark]) -> str:
    authors = listing(sorted({one_line(remark.author, 60) for remark in remarks}), 3)
    return (
        f"Ramet left out {count(len(remarks), 'comment')} by {authors}, since its token may not ask who has write "
        "access. Use a token that may push to that repository, or put what is asked for into the task"
    )


def _why_checks_stay(found: Findings, marks: Sequence[Mark], *, is_command: bool) -> str | None:
    """Return why the failed checks are not worth another attempt, if they are not."""
    if is_command and not found.is_behind:
        return "its command would only do the same again"
    if not found.is_behind and any(mark.checks_of == found.pull.head for mark in marks):
        return "its agent found nothing to change"
    repairs = 0
    version = None
    for mark in marks:
        is_another_task = version is not None and mark.version not in (None, version)
        version = mark.version or version
        if mark.remarks or is_another_task:
            repairs = 0  # a person has given advice since
        elif mark.checks_of:
            repairs += 1
    if repairs >= MAX_CHECK_REPAIRS:
        return f"it has had {repairs} repairs already"
    return None
