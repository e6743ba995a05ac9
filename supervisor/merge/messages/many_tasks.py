"""Describing work that is delivered together. The functions here block."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ramet.ipc.file_sentence import MARK, has_mark, joined
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.messages import rounds
from ramet.supervisor.merge.messages.description import Description, paragraphs
from ramet.supervisor.merge.messages.form import Form
from ramet.supervisor.merge.messages.one_task import describe_rounds, latest_description
from ramet.supervisor.merge.messages.own_commits import own_commits, own_statuses
from ramet.supervisor.merge.messages.style import CONVENTIONAL_PREFIX, lower_case
from ramet.supervisor.text import count

_MAX_LISTED = 50
_MAX_JOINED = 3
_MAX_WITH_BODIES = 5
_MAX_BODIES = 20_000
# The type of several changes is the first of these that one of them has, so that no release misses it.
_WEIGHTY_TYPES = ("feat", "fix", "perf")

Work = Mapping[Task, Sequence[Attempt]]  # each task's rounds, oldest first


def by_task(attempts: Sequence[Attempt]) -> Work:
    """Return the attempts by their task. A sync is left out unless it is all, since the work in it is the user's."""
    work: dict[Task, list[Attempt]] = {}
    wanted = [attempt for attempt in attempts if not attempt.task.added.sync] or attempts
    for attempt in dict.fromkeys(wanted):
        work.setdefault(attempt.task, []).append(attempt)
    return work


class Summary:
    """Finds the description of some work. It is not shaped by `form` yet."""

    def __init__(self, repo: Repository, session: Session, work: Work, subjects: Sequence[str]) -> None:
        self._repo = repo
        self._session = session
        self._work = work
        self._subjects = subjects
        self._covered: dict[Task, bool] = {}
        self.form = self._form(*work)

    def for_commit(self) -> Description:
        """Return the description for a commit. One task's commit is in that task's words, even if it is all."""
        if len(self._work) == 1:
            (task,) = self._work
            return self._of_own_work(task)
        return self.description()

    def description(self) -> Description:
        tasks = list(self._work)
        # A parent that has described its children's work speaks for them.
        speakers: dict[Task, list[Task]] = {}
        for task in tasks:
            speakers.setdefault(self._speaker_for(task), []).append(task)
        if len(speakers) == 1:
            (speaker,) = speakers
            return self._spoken_by(speaker, tasks)
        entries = []
        for speaker, members in list(speakers.items())[:_MAX_LISTED]:
            entries.append(self._as_entry(speaker, self._spoken_by(speaker, members)))
        unlisted = len(speakers) - len(entries)
        reviews = [f"{entry.subject}: {entry.review}" for entry in entries if entry.review]
        return Description(self._subject(entries, unlisted), _as_list(entries, unlisted), paragraphs(*reviews[:10]))

    def _form(self, *tasks: Task) -> Form:
        return Form.of(self._session, tasks, self._subjects)

    def _as_entry(self, task: Task, description: Description) -> Description:
        """Return a task's description for the list. A template that all share is applied once, to the whole."""
        form = self._form(task)
        return description if form.template == self.form.template else form.shaped(description)

    def _spoken_by(self, speaker: Task, members: Sequence[Task]) -> Description:
        if list(members) == [speaker]:
            return self._of_own_work(speaker)
        return self._of_family(speaker, members)

    def _of_own_work(self, task: Task) -> Description:
        form = self._form(task)
        description = describe_rounds(self._repo, form, self._work[task])
        return replace(description, subject=self._with_files(form, description.subject, self._work[task]))

    def _of_family(self, parent: Task, members: Sequence[Task]) -> Description:
        """Return a parent's description. The work that came after it is listed below it."""
        assert parent.last_landed
        described = latest_description(parent.last_landed)
        assert described
        description = rounds.as_description(described, parent)
        rounds_since = [
            attempt.number
            for attempt in parent.last_landed.chain
            if attempt.since_last_landing[0].number > described.attempt
        ]
        later = []
        for task in members:
            last = self._work[task][-1]
            is_in_later_round = bool(rounds_since) and last.number >= rounds_since[0]
            # A child that is reopened after its parent has landed merges into the root line.
            is_reopened = task is not parent and last.line == e.ROOT and last.number > described.attempt
            if is_in_later_round or is_reopened:
                later.append(task)
        entries = [self._as_entry(task, self._of_own_work(task)) for task in later[:_MAX_LISTED]]
        return replace(description, body=paragraphs(description.body, _as_list(entries, len(later) - len(entries))))

    def _speaker_for(self, task: Task) -> Task:
        """Return the highest ancestor whose description is true of the work, or else the task."""
        speaker = task
        ancestor = task.parent
        while ancestor:
            if ancestor.last_landed and self._is_covered(ancestor) and latest_description(ancestor.last_landed):
                speaker = ancestor
            ancestor = ancestor.parent
        return speaker

    def _is_covered(self, parent: Task) -> bool:
        """Return whether the work holds all that a parent and its descendants have merged."""
        if parent not in self._covered:
            self._covered[parent] = all(self._holds_all_of(task) for task in parent.family())
        return self._covered[parent]

    def _holds_all_of(self, task: Task) -> bool:
        held = {earlier for attempt in self._work.get(task, ()) for earlier in attempt.since_last_landing}
        for attempt in task.attempts:
            if not attempt.landed or attempt in held:
                continue
            # A parent that made no edits has no work of its own to be held.
            if not rounds.has_merged_children(attempt) or own_commits(self._repo, attempt):
                return False
        return True

    def _subject(self, entries: Sequence[Description], unlisted: int) -> str:
        """Return a subject that is true of all the work: the lead's instruction, the tasks' subjects, or the files."""
        lead = self._session.lead
        is_all_the_leads = lead and set(self._work) <= set(lead.family()) and self._is_covered(lead)
        if lead and is_all_the_leads and (subject := rounds.instruction(self.form, lead)):
            return subject
        subjects = list(dict.fromkeys(entry.subject for entry in entries))
        prefix = _common_type(subjects) if self.form.needs_type else ""
        if not unlisted and len(subjects) <= _MAX_JOINED:
            if len(subjects) == 1 and self.form.fits(subjects[0]):
                return subjects[0]
            sentences = [CONVENTIONAL_PREFIX.sub("", subject, count=1) for subject in subjects]
            together = _in_one_sentence(sentences)
            subject = prefix + lower_case(together) if prefix else together
            if self.form.fits(subject):
                return subject
        attempts = [attempt for attempts in self._work.values() for attempt in attempts]
        return self._with_files(self.form, prefix + lower_case(MARK) if prefix else self.form.styled(MARK), attempts)

    def _with_files(self, form: Form, subject: str, attempts: Sequence[Attempt]) -> str:
        if not has_mark(subject):
            return subject
        return form.with_files(subject, own_statuses(self._repo, attempts))


def _in_one_sentence(sentences: Sequence[str]) -> str:
    """Join the sentences. A verb with which they all begin is said once."""
    first, *others = sentences
    verb = first.partition(" ")[0] + " "
    if all(sentence.startswith(verb) for sentence in others):
        return joined([first, *(sentence.removeprefix(verb) for sentence in others)])
    return joined([first, *map(lower_case, others)])


def _common_type(subjects: Sequence[str]) -> str:
    """Return the prefix of Conventional Commits for a commit that holds all these changes."""
    prefixes = [found[0] for found in map(CONVENTIONAL_PREFIX.match, subjects) if found]
    if len(set(prefixes)) == 1:
        return prefixes[0]
    types = {prefix.partition("(")[0].rstrip("!: ") for prefix in prefixes}
    kind = next((kind for kind in _WEIGHTY_TYPES if kind in types), "chore")
    if len(types) == 1:
        (kind,) = types
    is_breaking = any(prefix.endswith("!: ") for prefix in prefixes)
    return f"{kind}!: " if is_breaking else f"{kind}: "


def _as_list(entries: Sequence[Description], unlisted: int) -> str:
    """Return a list of the subjects. If they are few, each has its body below it."""
    length = sum(len(entry.body) for entry in entries)
    if not unlisted and len(entries) <= _MAX_WITH_BODIES and 0 < length <= _MAX_BODIES:
        return paragraphs(*(paragraphs(f"* {entry.subject}", entry.body) for entry in entries))
    lines = list(dict.fromkeys(f"* {entry.subject}" for entry in entries))
    if unlisted:
        lines.append(f"* And the work of {count(unlisted, 'more task')}")
    return "\n".join(lines)
