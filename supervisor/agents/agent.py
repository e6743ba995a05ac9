"""What every kind of agent does alike: it is told its objective, and reads its messages and Ramet's notices."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.agents import asking_again, circumstances, images, jobs, prompt
from ramet.supervisor.agents.first_message import first_message
from ramet.supervisor.agents.observers.scout import Scout
from ramet.supervisor.agents.preface import preface
from ramet.supervisor.agents.questions import Questions
from ramet.supervisor.agents.refused_output import about_whole_output
from ramet.supervisor.agents.spawning import Spawner
from ramet.supervisor.agents.subagents import SubagentTools
from ramet.supervisor.agents.toolbox import Toolbox
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.extensions.instructions.documents import Instructions
from ramet.supervisor.extensions.instructions.layouts import NativeReading
from ramet.supervisor.extensions.instructions.loading import load
from ramet.supervisor.extensions.roles.limits import allows_changes
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.images import Image
from ramet.supervisor.log.states import State
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import NO_EXTRA_ACCESS

_RESTORED = (
    "Your work was stopped and resumed. Your files are as you left them, now committed unless a merge still has "
    "conflicts. Background processes, stashes and files that git ignores are gone."
)


class Equipment(Struct, frozen=True, kw_only=True):
    """What an agent of either kind is given, besides its way to a model."""

    toolbox: Toolbox
    subagents: SubagentTools
    questions: Questions
    spawner: Spawner
    scout: Scout | None  # None for an observer
    resources: WorkspaceResources  # for what it is told about its sandbox


class Agent(ABC):
    """The base of the built-in agent and of external agents."""

    _is_shown_images = False  # and does not only get them as files

    def __init__(self, run: Run, equipment: Equipment) -> None:
        self.begins_in_worktree = True
        self.extra_access = NO_EXTRA_ACCESS
        self._run = run
        self._task = run.attempt.task
        self._settings = run.journal.state.settings
        self._transcript = run.transcript
        self._conversation = run.transcript.conversation
        self._toolbox = equipment.toolbox
        self._subagents = equipment.subagents
        self._questions = equipment.questions
        self._spawner = equipment.spawner
        self._scout = equipment.scout
        self._resources = equipment.resources

    @abstractmethod
    async def work(self) -> str:
        """Return the final reply, in the same instant in which the inbox was last found empty."""

    def _read_preface(self) -> None:
        """Tell the agent, before its objective, of its role and of the conversation that it has inherited."""
        text = preface(self._task, self._toolbox.names, inherits=bool(self._conversation.inherited))
        if text and not self._conversation.preface:
            self._transcript.append(t.UserSaid(text, preface=True))

    async def _first_message(self) -> t.UserSaid:
        found = await self._scout.findings_so_far(self._run) if self._scout else None
        text = first_message(self._resources, self._run.journal.state, self._task, found.text if found else None)
        return self._with_images(t.UserSaid(text, scouted=found.latest if found else 0), self._task.added.images)

    async def _hear_from_scout(self, *, told: bool = False) -> list[str]:
        """Add what the scout has told the agent's ancestors since its first message, and return that text, if any."""
        found = await self._scout.later_findings(self._run) if self._scout else None
        if found is None:
            return []
        said = t.UserSaid(prompt.from_ramet(found.text), scouted=found.latest, told=told)
        self._transcript.append(said)
        return [said.text]

    async def _load_instructions(self, native: NativeReading) -> Instructions:
        """Return the instructions that the agent does not read by itself, and tell the user what was cut or skipped."""
        journal = self._run.journal
        resources = self._resources
        start = journal.state.start
        copy = None
        if start.instructions:
            copy = await run_sync(journal.blobs.get, start.instructions)
            if copy is None:
                raise TaskFailure(
                    "the session's copy of the folder's instructions is missing or damaged. Start a new session.",
                    cause=Cause.SETUP,
                )
        instructions = await run_sync(load, resources.repo, resources.base, start.folder, native, copy)
        for notice in instructions.notices:
            if notice not in journal.state.notices:
                journal.append(e.Noticed(notice))
        return instructions

    async def _rest_if_it_must(self) -> None:
        """Take no step while a question of its own is open, or the user has halted it."""
        await self._questions.wait_for_open_question()
        if self._task.halted:
            async with self._run.waiting(State.IDLE):
                self._run.activity.step = "your next message"
                await self._run.journal.until(lambda: not self._task.halted, self._task)

    def _has_unread_brief(self) -> bool:
        """Return whether the agent has yet to hear why this attempt follows an earlier one."""
        attempt = self._run.attempt
        return bool(attempt.brief) and self._conversation.briefed != attempt.number

    def _read_brief(self) -> None:
        attempt = self._run.attempt
        if self._has_unread_brief():
            brief = "\n\n".join([attempt.brief or "", *about_whole_output(self._run)])
            self._transcript.append(t.UserSaid(prompt.from_ramet(brief), briefed=attempt.number))

    def _read_inbox(self, *, told: bool = False) -> list[str]:
        """Add the unread messages and the news of questions to the conversation, and return their texts."""
        session = self._run.journal.state
        texts = []
        for number, message in self._run.inbox.unread_by_number.items():
            words = prompt.message_text(self._resources, session, message)
            text = "\n\n".join([words, *prompt.attached_texts(message.attachments)])
            said = self._with_images(t.UserSaid(text, inbox=number, told=told), message.images)
            self._transcript.append(said)
            texts.append(said.text)
        for news in (self._questions.unheard_withdrawal(), self._subagents.questions.unheard()):
            if news:
                texts.append(prompt.from_ramet(news.text))
                self._transcript.append(t.UserSaid(texts[-1], reported=news.reported, told=told))
        return texts

    def _with_images(self, said: t.UserSaid, attached: Sequence[Image]) -> t.UserSaid:
        return images.attached(self._run, said, attached, can_be_shown=self._is_shown_images)

    def _ask_again_if_flawed(self) -> None:
        """Tell the agent if its last turn did not end well. Raise TaskFailure if it has had its chances."""
        answer = self._conversation.answer
        if answer.flaw:
            self._transcript.append(asking_again.notice_after(answer.flaw, answer))

    def _must_hear_of_no_change(self) -> bool:
        """Return whether the agent would end, unwarned, without having touched files that it was meant to change."""
        task = self._task
        # The user reads an interactive lead's answer at once, and a lead's children may have made its changes.
        if self._run.attempt.read_only or task.observer or task.interactive or task.children:
            return False
        if not all(allows_changes(role) for role in task.limiting_roles):
            return False
        answer = self._conversation.answer
        return not answer.has_called and not answer.told_of_no_change

    def _result(self) -> str:
        """Return the last reply. One from before the notice that nothing has changed may be the real answer."""
        answer = self._conversation.answer
        if answer.earlier_text.strip() in answer.text or self._task.spec.output_schema is not None:
            return answer.text
        return f"{answer.earlier_text}\n\n{answer.text}"

    def _notify(self, text: str) -> None:
        self._transcript.append(t.UserSaid(prompt.from_ramet(text)))

    def _tell(self, current: Iterable[circumstances.Circumstance]) -> None:
        for message in circumstances.untold(self._conversation, current):
            self._transcript.append(message)

    def _tell_of_circumstances(self, opening: str) -> None:
        """Tell the agent what is no longer as `opening`, its system prompt, has said."""
        self._tell(circumstances.of_attempt(self._resources, self._run.journal.state, self._run.attempt, opening))

    def _tell_of_worktree(self) -> None:
        """Tell the agent, once, that its worktree is new, that `setup` failed in it, or that jobs are gone."""
        worktree = self._run.worktree
        if worktree.restored:
            worktree.restored = False
            self._notify(_RESTORED)
        if gone := jobs.gone(self._run):
            self._notify(jobs.notice_of_gone(gone))
            for number in gone:
                self._transcript.append(t.JobEnded(number, None))
        if reason := worktree.not_installed:
            worktree.not_installed = None
            self._notify(
                f"You have the user's installed dependencies, and not those that your files declare: {reason}."
            )
        if failure := worktree.setup_failure:
            worktree.setup_failure = None
            self._notify(f"On your files as they are, {failure}\nIf they are the cause, mend them and run it yourself.")
