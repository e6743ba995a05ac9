"""Telling the user which work depends on what a subset or a drop leaves out, and why. The functions here block.

The queue has only shown that the new tree conflicts or fails. Who is concerned is read from the files that each piece
changes, so that it costs no further check.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from ramet.supervisor.delivery.files import Files, edits_between
from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.delivery.selecting import command, quoted, shortest_names
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.combining import is_combined
from ramet.supervisor.text import in_margin, listing, one_line, plain

# A shorter name of a file, such as `a`, would be found in any output.
_SHORTEST_NAME = 3
_MOST_OWNERS = 2


def why_not_alone(
    repo: Repository,
    session: Session,
    refused: e.ChoiceRefused,
    *,
    chosen: Sequence[Piece],
    left_out: Sequence[Piece],
    verb: str,
) -> str:
    """Return why the chosen pieces cannot be delivered without the others, and the command that may work."""
    if refused.kind == "other":
        return _with_evidence(refused.reason, "")
    sentences = _what_is_missing(repo, session, refused, chosen, left_out, verb, "which you left out")
    return _with_evidence(sentences, refused.reason)


def why_not_as_part(
    repo: Repository, session: Session, refused: e.ChoiceRefused, *, chosen: Sequence[Piece], left_out: Sequence[Piece]
) -> str:
    """Return why one part of `pr --split` did not pass alone, and the command that may work."""
    sentences = refused.reason
    if refused.kind != "other":
        sentences = _what_is_missing(repo, session, refused, chosen, left_out, "pr", "which is not in this part")
        sentences += f"\n{in_margin(refused.reason)}"
    return sentences[:1].upper() + sentences[1:].rstrip()


def _what_is_missing(
    repo: Repository,
    session: Session,
    refused: e.ChoiceRefused,
    chosen: Sequence[Piece],
    left_out: Sequence[Piece],
    verb: str,
    absent: str,
) -> str:
    tasks = _tasks(chosen)
    if refused.change:
        task = session.attempts[refused.change.attempt].task
        touching = _changing(repo, left_out, refused.conflicts)
        needed = _tasks(_beneath(repo, touching, [refused.change.base]) or touching)
        if needed:
            finding = f'"{task.id}" builds on what {quoted(needed)} changed in {_files(refused)}, {absent}.'
        else:
            finding = f'the work of "{task.id}" does not merge without other work, {absent}.'
    else:
        beneath = _beneath(repo, left_out, [piece.base for piece in chosen])
        needed = _tasks(_mentioned(repo, beneath or left_out, refused) or beneath or _if_one_task(left_out))
        finding = f"{_check_fails(refused)} with only {quoted(tasks)}."
        if needed:
            finding += f" That work may depend on {quoted(needed)}, {absent}."
    for parent in needed:
        if children := [task for task in tasks if task in parent.family()[1:]]:
            finding += f' {quoted(children)} started from the edits of its parent, "{parent.id}".'
    if needed:
        cure = f"With that work: {command(session, verb, shortest_names([*needed, *tasks]))}"
    else:
        cure = f"Name more tasks, or deliver them all: {command(session, verb, [])}"
    return f"{finding} {cure}"


def why_not_dropped(
    repo: Repository,
    session: Session,
    refused: e.ChoiceRefused,
    *,
    going: Sequence[Piece],
    staying: Sequence[Piece],
    names: Sequence[str],
) -> str:
    """Return why the other pieces cannot do without those that are to go, and the command that may work."""
    if refused.kind == "other":
        return _with_evidence(refused.reason, "")
    if refused.change:
        dependants = [session.attempts[refused.change.attempt].task]
        sources = _tasks(_changing(repo, going, refused.conflicts) or going)
        finding = f"the work of {quoted(dependants)} builds on what {quoted(sources)} changed in {_files(refused)}."
    else:
        above = _above(repo, staying, going)
        mentioned = _mentioned(repo, above, refused) or _mentioned(repo, staying, refused)
        dependants = _tasks(mentioned or _if_one_task(above))
        finding = f"{_check_fails(refused)} without {quoted(_tasks(going))}."
        if dependants:
            finding += f" The work of {quoted(dependants)} probably depends on it."
        elif above:
            finding += f" These began with it in their files: {quoted(_tasks(above))}."
    if any(task.added.sync for task in dependants):
        cure = "A sync holds your own commits. Make those do without it, run `ramet sync`, and drop it then."
    elif dependants:
        all_tasks = [*map(session.task, names), *dependants]
        cure = f"To give that work up too: {command(session, 'drop', shortest_names(all_tasks))}"
    else:
        cure = "Drop the work that depends on it too, or have a task take it out and mend the rest."
    return _with_evidence(f"{finding} {cure}", refused.reason)


def why_refused(refused: e.ChoiceRefused) -> str:
    """Return why a commit that is not made of whole pieces did not pass, as the end of a sentence."""
    if refused.kind == "check":
        return plain(f"{_check_fails(refused)}:\n{refused.reason}")
    return plain(refused.reason)


def parents_beneath(repo: Repository, chosen: Sequence[Piece], left_out: Sequence[Piece]) -> list[Task]:
    """Return the parents whose own edits are left out, although chosen children started from them."""
    parents = []
    for own in left_out:
        children = own.task.family()[1:]
        if _beneath(repo, [own], [piece.base for piece in chosen if piece.task in children]):
            parents.append(own.task)
    return list(dict.fromkeys(parents))


def what_stays(
    repo: Repository, session: Session, tip: str, *, going: Sequence[Piece], staying: Sequence[Piece]
) -> tuple[list[str], list[Piece]]:
    """Return a remark on each dropped change that `tip` still holds through other work, and the pieces that it lost."""
    files = Files(repo, session.settings, tip)
    remarks = []
    gone = []
    for piece, edits in zip(going, edits_between(repo, [(piece.base, piece.work) for piece in going]), strict=True):
        entries, conflicts = files.replay(piece.base, piece.work, edits)
        absent = {*conflicts, *(path for path, entry in entries.items() if files[path] != entry)}
        # A file that other work has renamed is no longer there to show the change.
        paths = [path for path, edit in edits.items() if path not in absent and files[path].mode == edit.new.mode]
        holders = _tasks(_changing(repo, staying, paths)) if paths else []
        own_files = [path for path in edits if not is_combined(session.settings, path)]
        if not holders or not set(paths).issuperset(own_files or edits):
            gone.append(piece)
        subject = f'What "{piece.task.id}" changed in {one_line(listing(paths), 500)} stays'
        if any(task.added.sync for task in holders):
            remarks.append(f"{subject}, since your own commits make the same change. Undo it there, and sync.")
        elif holders:
            remarks.append(f"{subject}, since the work of {quoted(holders)} changes that too.")
    return list(dict.fromkeys(remarks)), gone


def _with_evidence(sentences: str, evidence: str) -> str:
    return plain(f"Nothing was changed: {sentences}\n{evidence}".rstrip())


def _tasks(pieces: Sequence[Piece]) -> list[Task]:
    return list(dict.fromkeys(piece.task for piece in pieces))


def _if_one_task(pieces: Sequence[Piece]) -> Sequence[Piece]:
    return pieces if len(_tasks(pieces)) == 1 else []


def _files(refused: e.ChoiceRefused) -> str:
    return one_line(listing(refused.conflicts), 500) or "the same files"


def _check_fails(refused: e.ChoiceRefused) -> str:
    if refused.failed_tests:
        return f"the check fails in {one_line(listing(refused.failed_tests), 500)}"
    return "the check fails"


def _changing(repo: Repository, pieces: Sequence[Piece], paths: Collection[str]) -> list[Piece]:
    """Return the pieces that change one of these files."""
    return [piece for piece in pieces if set(paths).intersection(repo.changed_files(piece.base, piece.work))]


def _beneath(repo: Repository, pieces: Sequence[Piece], bases: Collection[str]) -> list[Piece]:
    """Return the pieces whose work is in the history of one of these commits."""
    if not pieces or not bases:
        return []
    revisions = [*set(bases), f"^{pieces[0].base}"]
    history = set(repo.git("rev-list", "--stdin", stdin="\n".join([*revisions, ""]).encode()).text.split())
    return [piece for piece in pieces if piece.work in history]


def _above(repo: Repository, pieces: Sequence[Piece], others: Sequence[Piece]) -> list[Piece]:
    """Return the pieces that were made on top of one of the others."""
    bases = {base for base in {piece.base for piece in pieces} if _beneath(repo, others, [base])}
    return [piece for piece in pieces if piece.base in bases]


def _mentioned(repo: Repository, pieces: Sequence[Piece], refused: e.ChoiceRefused) -> list[Piece]:
    """Return the pieces that change a file whose name is in the check's output, with or without its extension."""
    names = {}
    for piece in pieces:
        stems = (PurePosixPath(path).stem for path in repo.changed_files(piece.base, piece.work))
        names[piece] = {stem for stem in stems if len(stem) >= _SHORTEST_NAME}
    # A file that many tasks change, such as a changelog, points at none of them.
    owners = Counter(name for of_one_piece in names.values() for name in of_one_piece)
    words = set(re.findall(r"[\w-]+", " ".join([refused.reason, *refused.failed_tests])))
    telling = {name for name in words if 0 < owners[name] <= _MOST_OWNERS}
    return [piece for piece in pieces if names[piece] & telling]
