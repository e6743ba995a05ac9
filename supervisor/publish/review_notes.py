"""What the reviewer of a pull request should look at, as a short list."""

import re
from collections.abc import Callable, Iterable, Sequence

from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.messages.one_task import latest_description
from ramet.supervisor.publish import prose
from ramet.supervisor.text import count
from ramet.supervisor.views import status, tables

_MAX_OF_A_KIND = 4
_ROOM_FOR_A_KIND = 900
_MAX_PATHS = 10
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
# Not every agent puts what it leaves to a person into its notes. These words choose such sentences from its report.
_LEFT_TO_A_PERSON = re.compile(
    r"(?i)\b(?:you|someone|somebody|a (?:human|person|maintainer)|an? (?:admin|operator)\w*)"
    r"(?:'ll| will| still| also| may| might)* (?:must|should|needs?|ha(?:ve|s) to|want to)\b"
    r"|\b(?:must|needs? to|ha(?:s|ve) to|should) (?:still |also )?be "
    r"(?:run|set|added|applied|rotated|updated|created)\b"
    r"|\b(?:before|after|when) (?:you )?(?:merg|deploy|releas|ship|upgrad)\w*"
    r"|\b(?:manual(?:ly)?|by hand|please|remember to|don't forget|make sure|be sure to|still needs?|TODO)\b"
    r"|\b(?:action (?:required|needed)|next steps?|follow-ups?|breaking change)\b"
    r"|\b(?:untested|not (?:been )?(?:tested|verified))\b"
    r"|\b(?:could ?not|couldn't|unable to|did ?not|didn't) (?:run|test|verify|check)\b"
)
_COURTESY = re.compile(r"(?i)\blet me know\b|\bfeel free\b|\bif you (?:want|need|like|would like)\b")

Clean = Callable[[str], str]  # takes out of a text what must not be published


def about_files(flagged: Sequence[str], weakened: Sequence[str]) -> list[str]:
    """Return the items on protected files, and on changes that may weaken the check."""
    items = []
    if flagged:
        items.append(f"These files can act outside any sandbox, so read them first: {prose.names(flagged, _MAX_PATHS)}")
    if weakened:
        items.append(f"Tests may have been weakened: {prose.names(weakened, 5)}")
    return items


def about_work(attempts: Sequence[Attempt], clean: Clean) -> list[str]:
    """Return the items on what was said about these landed attempts, and on the conflicts in them."""
    latest = {attempt.task: attempt for attempt in attempts}
    notes = []
    for task, attempt in latest.items():
        if described := latest_description(attempt):
            notes.append((task, described.review))
    left = [(attempt.task, _left_to_a_person(attempt)) for attempt in attempts]
    remarks = [(attempt.task, attempt.remarks or "") for attempt in attempts]

    items = _said("Note from {}", notes, clean) + _said("Reported by {}", left, clean)
    rounds = [earlier for attempt in attempts for earlier in attempt.since_last_landing]
    if conflicts := sorted({path for attempt in rounds for path in attempt.conflicts}):
        items.append(f"Conflicts were resolved in {prose.names(conflicts, _MAX_PATHS)}.")
    return items + _said("The reviewing agent on {}", remarks, clean)


def about_missing(tasks: Sequence[Task], clean: Clean) -> list[str]:
    """Return the items on those of the tasks whose work is wanted and is not there."""
    missing = [task for task in tasks if not task.ok and not task.interactive]
    if not missing:
        return []
    tally = tables.tally(status.shown_state(task, live=not task.ending) for task in tasks)
    reasons = [(task, _why_missing(task)) for task in missing]
    details = _said("{}", reasons, clean, room=_ROOM_FOR_A_KIND // 2)
    heading = f"This lacks the work of {count(len(missing), 'task')} ({tally}):"
    return ["\n  - ".join([heading, *details])]


def _why_missing(task: Task) -> str:
    # The lines after the first are some program's output, and a colon leads into them.
    first_line = (task.reason or "").strip().partition("\n")[0]
    return first_line.removesuffix(":") or str(task.state)


def _said(label: str, texts: Iterable[tuple[Task, str]], clean: Clean, room: int = _ROOM_FOR_A_KIND) -> list[str]:
    """Return an item for each of the first few texts. Tasks that say the same share one."""
    speakers: dict[str, dict[str, None]] = {}
    for task, text in texts:
        if text.strip():
            speakers.setdefault(text.strip(), {})[task.id] = None
    shown = list(speakers)[:_MAX_OF_A_KIND]
    items = []
    for text in shown:
        who = prose.names(list(speakers[text]), 2)
        words = " ".join(map(prose.without_bullet, prose.blocks(clean(text))))
        if words:
            items.append(f"{label.format(who)}: {prose.line(words, room // len(shown))}")
    if others := {name for text in list(speakers)[_MAX_OF_A_KIND:] for name in speakers[text]}:
        items.append(f"{label.format(count(len(others), 'more task'))}: left out, for length.")
    return items


def _left_to_a_person(attempt: Attempt) -> str:
    """Return the sentences of an agent's report that ask something of a person."""
    spec = attempt.task.spec
    if spec.command or spec.output_schema is not None:
        return ""
    chosen = []
    is_in_list = False  # of steps, under a line that asks for them
    for block in prose.blocks(attempt.report or ""):
        text = prose.without_bullet(block)
        if is_in_list and text != block:
            chosen.append(text if text.endswith(".") else f"{text}.")
            continue
        asking = [sentence for sentence in _SENTENCE_END.split(text) if _asks_something(sentence)]
        is_in_list = bool(asking) and (text.rstrip("* ").endswith(":") or text.startswith("#"))
        chosen += [sentence.lstrip("# ").replace("**", "") for sentence in asking]
    return " ".join(dict.fromkeys(chosen))


def _asks_something(sentence: str) -> bool:
    return bool(_LEFT_TO_A_PERSON.search(sentence)) and not _COURTESY.search(sentence)
