"""What each pull request of one `ramet pr` delivers, its branch, and how it says which part of the whole it is."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.delivery.by_tasks import TaskGroup, Tie
from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.publish import prose
from ramet.supervisor.publish.owner_groups import OwnerGroup
from ramet.supervisor.text import listing, without_references

_MAX_IN_BRANCH = 40
_MAX_IN_TITLE = 60
_MAX_NAMES = 5


@dataclass(frozen=True, kw_only=True)
class Part:
    """One pull request of a split. Its contents have passed the check alone."""

    branch: str
    contents: Contents
    label: str  # a few words that tell its title from the others
    holds: str  # Markdown that goes on from "It holds"


def branch_for(session: Session, names: Sequence[str]) -> str:
    """Return the branch for these tasks. It depends on nothing else, so that a later `ramet pr` finds it."""
    if not names:
        return session.start.branch
    return _named(session.start.branch, " ".join(names), names)


def branch_for_task(session: Session, task: Task) -> str:
    """Return the branch of a task's own work. It is that of `ramet pr ID`, unless the id stands for children too."""
    branch = branch_for(session, [task.id])
    return f"{branch}-own" if task.children else branch


def owners_prefix(session: Session, names: Sequence[str]) -> str:
    """Return what the branches begin with when these tasks are split by owners."""
    return f"{branch_for(session, names)}-owned-by"


def branch_for_owners(prefix: str, group: OwnerGroup) -> str:
    return _named(prefix, " ".join(_names_of_owners(group)) or "nobody", group.owners)


def part_of_tasks(session: Session, group: TaskGroup, contents: Contents) -> Part:
    """Return the part for a group. Its first task names the branch, which so stays the same if others join later."""
    ids = [task.id for task in group.tasks]
    holds = f"the work of {prose.names(ids, _MAX_NAMES)}"
    if any(child not in group.tasks and child.last_landed for task in group.tasks for child in task.children):
        holds += ", without that of the children that have parts of their own"
    if group.ties:
        holds += f". These stay together because {'; '.join(map(_as_markdown, group.ties[:_MAX_NAMES]))}"
    branch = branch_for_task(session, group.tasks[0])
    return Part(branch=branch, contents=contents, label=listing(ids, 2), holds=holds)


def part_of_owners(prefix: str, group: OwnerGroup, contents: Contents) -> Part:
    """Return the part for a group of files."""
    names = _names_of_owners(group)
    holds = f"the files that are owned by {prose.names(names, _MAX_NAMES) or 'nobody'}"
    if group.followers:
        followers = prose.names(group.followers, _MAX_NAMES)
        holds += f". What cannot be parted from those comes with them, as a lock file or an old name does: {followers}"
    branch = branch_for_owners(prefix, group)
    return Part(branch=branch, contents=contents, label=listing(names, 2) or "no owner", holds=holds)


def told_apart(titles: Sequence[str], parts: Sequence[Part], *, always: bool) -> list[str]:
    """Return the titles with each part's label, either `always` or where they are alike. No two are then the same."""
    labelled = []
    for title, part in zip(titles, parts, strict=True):
        label = without_references(prose.shortened(part.label, _MAX_IN_TITLE))
        labelled.append(f"{title} ({label})" if always or titles.count(title) > 1 else title)
    counts = Counter(labelled)
    return [f"{title}, part {number}" if counts[title] > 1 else title for number, title in enumerate(labelled, 1)]


def introduction(part: Part, number: int, total: int, whole_title: str) -> str:
    """Return the paragraph that opens the body."""
    whole = prose.line(whole_title, 2 * _MAX_IN_TITLE)
    which = f"part {number} of {total}" if total > 1 else "the only part"
    return f'This is {which} of "{whole}". It holds {part.holds}.'


def _names_of_owners(group: OwnerGroup) -> list[str]:
    """Return the owners without their @ or their domain, so that nobody is mentioned."""
    return [owner.removeprefix("@").partition("@")[0] for owner in group.owners]


def _as_markdown(tie: Tie) -> str:
    task = prose.names([tie.task.id], 1)
    other = prose.names([tie.other.id], 1)
    if tie.path is None:
        return f"{task} needs {other}"
    return f"{task} builds on what {other} changed in {prose.names([tie.path], 1)}"


def _named(prefix: str, words: str, identity: Sequence[str]) -> str:
    label = "-".join(re.findall(r"[A-Za-z0-9_]+", words))[:_MAX_IN_BRANCH].rstrip("-")
    digest = hashlib.sha256("\0".join(identity).encode(errors="replace")).hexdigest()[:8]
    return "-".join(filter(None, [prefix, label, digest]))
