"""What is said about a change, and keeping that fit to be pushed."""

from msgspec import Struct

from ramet.ipc.file_sentence import LOWER_CASE_MARK, MARK
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.message_template import RESERVED_TRAILER
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.text import plain, without_references


class Description(Struct, frozen=True):
    """What a change does and why, in words that may be pushed. They quote nothing that the user pasted."""

    subject: str
    body: str = ""
    review: str = ""  # what a reviewer should look at


def publishable(text: str, spec: TaskSpec) -> str:
    """Return a text about a task in a form that may be pushed, without the secrets of the environment.

    A row of data must not mention anyone or close an issue either. The user's own words may.
    """
    text = without_secrets(text)
    if isinstance(spec.item, dict | list):
        return without_references(text)
    return text


def cleaned(text: str, task: Task) -> str:
    """Return a task's own words as they may stand in a message. A child may have them from its parent's row."""
    if not text:
        return text
    while task.parent:
        task = task.parent
    text = plain(publishable(text, task.spec)).replace(MARK, "").replace(LOWER_CASE_MARK, "")
    lines = [line.rstrip() for line in text.expandtabs(4).splitlines() if not RESERVED_TRAILER.match(line)]
    return "\n".join(lines).strip("\n")


def cleaned_subject(text: str, task: Task) -> str:
    """Return what `cleaned` does, as one line."""
    return cleaned(RESERVED_TRAILER.sub(r"\1", " ".join(text.split())), task)


def paragraphs(*texts: str) -> str:
    """Return the texts with a blank line between them, without those that are empty or repeat an earlier one."""
    return "\n\n".join(dict.fromkeys(filter(None, texts)))
