"""The form of a message: the log's style, the template `commit_message`, the width of lines, and the trailers."""

import re
import textwrap
from collections.abc import Sequence

from msgspec import Struct

from ramet.ipc.file_sentence import LEAST_ROOM, SUBJECT_WIDTH, fill_in
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.messages.description import Description, paragraphs, publishable
from ramet.supervisor.merge.messages.style import CONVENTIONAL_PREFIX, Style, lower_case
from ramet.supervisor.settings.message_template import RESERVED_TRAILER, filled
from ramet.supervisor.text import one_line, plain

_BODY_WIDTH = 72
_MAX_NAMED_TASKS = 20
_LIST_MARK = re.compile(r" *(?:[-*]|\d+\.) +| *")
_TRAILER = re.compile(r"(?:[A-Za-z][\w-]*|BREAKING CHANGE): \S.*")
# Git takes either line for the end of the message, and would not find the trailers below it.
_DIVIDER = re.compile(r"(?m)^(?=---(?:\s|$)|. -+ >8 -+$)")


class Form(Struct, frozen=True, kw_only=True):
    """How the message of a commit with the work of some tasks is written."""

    session: Session
    tasks: Sequence[Task]
    style: Style
    template: str
    id: str
    item: str

    @classmethod
    def of(cls, session: Session, tasks: Sequence[Task], subjects: Sequence[str] | None = None) -> "Form":
        """Return the form for these tasks. `subjects` stand in for those that the session's start has logged."""
        templates = {_template_of(session, task) for task in tasks}
        template = templates.pop() if len(templates) == 1 else session.settings.commit_message
        owners = {_top_of(task) for task in tasks} if len(tasks) > 1 else set(tasks)
        name = item = session.id
        if len(owners) == 1:
            spec = owners.pop().spec
            name = publishable(spec.id, spec) if template else spec.id
            item = one_line(spec.item, 250) if isinstance(spec.item, str) else name
        return cls(
            session=session,
            tasks=tasks,
            style=Style.of(subjects or session.start.recent_subjects),
            template=plain(template or "{subject}").strip(),
            id=name,
            item=item,
        )

    @property
    def needs_type(self) -> bool:
        """Whether a subject must bring a type of Conventional Commits, since the log has them and the template not."""
        return self.style is Style.CONVENTIONAL and self.template.startswith("{subject}")

    @property
    def is_conventional(self) -> bool:
        return self.style is Style.CONVENTIONAL or bool(CONVENTIONAL_PREFIX.match(self.template))

    def fits(self, subject: str) -> bool:
        """Return whether the subject is short enough, together with what the template adds."""
        return len(subject) <= LEAST_ROOM or self.excess(subject) <= 0

    def excess(self, subject: str) -> int:
        """Return by how many characters the first line would be too long with this subject."""
        return len(self._filled(subject)[0]) - SUBJECT_WIDTH

    def styled(self, sentence: str) -> str:
        """Return a sentence of Ramet's or the user's as a subject in the log's style."""
        if self.style is Style.CONVENTIONAL and not self.needs_type:
            return lower_case(sentence)
        return self.style.applied_to(sentence)

    def with_files(self, subject: str, statuses: dict[str, str]) -> str:
        """Return the subject with a sentence about the files for its mark, leaving room for what the template adds."""
        padding = " " * (len(self._filled(subject)[0]) - len(subject))
        return fill_in(subject + padding, statuses).rstrip()

    def shaped(self, description: Description) -> Description:
        """Return the description with what the template adds, apart from its trailers."""
        subject, text, _ = self._filled(description.subject)
        return Description(subject, paragraphs(description.body, text), description.review)

    def message(self, description: Description) -> str:
        """Return the whole message for a description that is not shaped yet."""
        return self._with_trailers(self.shaped(description), description.subject)

    def merge_message(self, subject: str, description: Description) -> str:
        """Return the message of a merge. Tools know a merge by its first word, so the template leaves `subject` be."""
        return self._with_trailers(Description(subject, self.shaped(description).body), description.subject)

    def _with_trailers(self, shaped: Description, subject: str) -> str:
        text = paragraphs(shaped.subject, _DIVIDER.sub(" ", wrapped(shaped.body)))
        trailers = [*self._filled(subject)[2], f"Ramet-Session: {self.session.id}"]
        if len(self.tasks) <= _MAX_NAMED_TASKS:
            trailers += [f"Ramet-Task: {publishable(task.id, task.spec)}" for task in self.tasks]
        # Wrapping, or an item, can have brought such words to the start of a line.
        text = RESERVED_TRAILER.sub(r"\1", text)
        return without_secrets(text + "\n\n" + "\n".join(trailers) + "\n")

    def _filled(self, subject: str) -> tuple[str, str, list[str]]:
        """Return the template's first line, its further text and its trailers."""
        if CONVENTIONAL_PREFIX.match(self.template):
            has_prefix = CONVENTIONAL_PREFIX.match(subject)
            subject = lower_case(subject[has_prefix.end() :] if has_prefix else subject)
        text = filled(self.template, {"subject": subject, "id": self.id, "item": self.item})
        first_line, *lines = [line.rstrip() for line in text.split("\n")]
        rest = "\n".join(lines).strip("\n")
        before, _, last_paragraph = rest.rpartition("\n\n")
        trailers = last_paragraph.split("\n")
        first_line = first_line.strip() or subject
        if all(_TRAILER.fullmatch(line) and not RESERVED_TRAILER.match(line) for line in trailers):
            return first_line, before, trailers
        return first_line, rest, []


def wrapped(text: str) -> str:
    """Return the text with its long lines broken at spaces. The entries of a list stay indented."""
    lines = []
    for line in text.split("\n"):
        # Text that was wrapped a little wider would get a word on every other line.
        if len(line) <= _BODY_WIDTH + 8:
            lines.append(line)
            continue
        mark = _LIST_MARK.match(line)
        indent = " " * min(mark.end() if mark else 0, 16)
        lines += textwrap.wrap(
            line, _BODY_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join(lines)


def _template_of(session: Session, task: Task) -> str | None:
    """Return the task's own template, or else its parent's, or else the session's."""
    if task.spec.commit_message:
        return task.spec.commit_message
    return _template_of(session, task.parent) if task.parent else session.settings.commit_message


def _top_of(task: Task) -> Task:
    return _top_of(task.parent) if task.parent else task
