"""What an agent is told about the conflicts that it must resolve. It is meant to be enough for one turn."""

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.drafts import Draft
from ramet.supervisor.merge.hunks import shown_hunks
from ramet.supervisor.merge.markers import NOTE_FILE
from ramet.supervisor.merge.other_side import describe_other_side
from ramet.supervisor.text import listing

_HOW_TO_READ = (
    "Each conflict has your lines first, then the base from which both sides began, then the merged lines. These are "
    "quoted exactly as the files now stand:"
)
_HOW_TO_FINISH = (
    "Replace each conflict, with all four of its marker lines, by text that keeps the intent of both sides. Do not "
    "undo what the others did. Verify the result, then finish again. You need not stage or commit. Do not abort, reset "
    "or stash the merge, or it must be made again."
)


def describe_conflicts(repo: Repository, session: Session, task: Task, draft: Draft, paths: tuple[str, ...]) -> str:
    """Return the state of the merge, whose changes are on its other side, its hunks, and how to finish it.

    `paths` are the files that git found in conflict, which may include some that it could not mark.
    """
    files = list(dict.fromkeys([*paths, *draft.marked]))
    opening = (
        f"Resolve the conflicts in {listing(files, 50)}. A git merge is in progress: HEAD (--ours) is your work, and "
        "MERGE_HEAD (--theirs) is the merged work."
    )
    paragraphs = [opening]
    if others := describe_other_side(repo, session, task, draft.ours, draft.theirs, files):
        paragraphs.append("\n".join(["These changes on the other side are done, and must go on working:", *others]))
    if hunks := shown_hunks(repo, draft.theirs, draft.commit, draft.marked):
        paragraphs += [_HOW_TO_READ, *hunks]
    if NOTE_FILE in draft.marked:
        paragraphs.append(
            f"{NOTE_FILE} only describes conflicts that have no markers. Delete it once they are resolved."
        )
    paragraphs.append(_HOW_TO_FINISH)
    return "\n\n".join(paragraphs)
