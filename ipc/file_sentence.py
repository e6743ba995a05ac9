"""A commit's subject that is made from its changed files.

The supervisor writes a message before the worker knows which files have changed. So the message may hold a mark where
the sentence belongs, and whoever knows the files fills it in.
"""

import os

# Unicode reserves these two for a program's own use, so no real text holds them.
MARK = "\ufdd0"
LOWER_CASE_MARK = "\ufdd1"
SUBJECT_WIDTH = 72
LEAST_ROOM = 30  # a sentence may have this many characters, however much else stands on its line

_VERBS = {"A": "add", "D": "remove"}
_MOST_NAMED = 3


def has_mark(text: str) -> bool:
    return MARK in text or LOWER_CASE_MARK in text


def statuses_in(fields: list[str]) -> dict[str, str]:
    """Return the status of each path, from the fields that `git diff-tree --name-status -z` prints."""
    statuses: dict[str, str] = {}
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        # A file that was added and then changed is still new.
        if statuses.get(path) != "A" or status != "M":
            statuses[path] = status
    return statuses


def fill_in(message: str, statuses: dict[str, str]) -> str:
    """Return the message with a sentence about these files in place of each mark."""
    lines = []
    for line in message.split("\n"):
        if has_mark(line):
            sentence = _sentence(statuses, max(SUBJECT_WIDTH + 1 - len(line), LEAST_ROOM))
            capitalized = sentence[0].upper() + sentence[1:]
            lines.append(line.replace(LOWER_CASE_MARK, sentence).replace(MARK, capitalized))
        else:
            lines.append(line)
    return "\n".join(lines)


def _sentence(statuses: dict[str, str], room: int) -> str:
    """Return the most exact sentence that fits. Nothing is ever cut off."""
    if not statuses:
        return "change no files"
    verbs = {_VERBS.get(status, "update") for status in statuses.values()}
    verb = verbs.pop() if len(verbs) == 1 else "update"
    paths = sorted(statuses)
    number = "1 file" if len(paths) == 1 else f"{len(paths):,} files"
    names = [os.path.basename(path) for path in paths]
    folders = {os.path.dirname(path) for path in paths}
    top_folders = sorted({folder.partition("/")[0] for folder in folders})
    choices = [("", paths)]
    if len(set(names)) == len(names):
        choices.append(("", names))
    choices += [(f"{number} in ", [os.path.commonpath(list(folders))]), (f"{number} in ", top_folders)]
    for opening, words in choices:
        if len(words) <= _MOST_NAMED and all(map(_is_plain, words)):
            sentence = f"{verb} {opening}{joined(words)}"
            if len(sentence) <= room:
                return sentence
    return f"{verb} {number}"


def _is_plain(path: str) -> bool:
    """Return whether a path can stand in a subject. Others could name an issue or a person, or upset a terminal."""
    return path[-1:].isalnum() and all(character.isalnum() or character in "._-/+" for character in path)


def joined(words: list[str]) -> str:
    """Return the words as in `a, b and c`."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"
