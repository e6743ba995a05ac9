"""The built-in agent's steps. The next one follows from the conversation alone, so it can be taken up from the log."""

from functools import cached_property, partial

import trio
from trio.to_thread import run_sync

from ramet.supervisor.agents import (
    asking_again,
    circumstances,
    compaction,
    images,
    instructions,
    loop_detection,
    reminders,
    touched_paths,
)
from ramet.supervisor.agents.agent import Agent, Equipment
from ramet.supervisor.agents.conversation_start import next_start
from ramet.supervisor.agents.system_prompt import system_prompt
from ramet.supervisor.agents.toolbox import INTERRUPTED
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Cause, TaskFailure, Unavailable
from ramet.supervisor.extensions.instructions.documents import Instructions
from ramet.supervisor.extensions.instructions.layouts import NativeReading
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.events import Noticed
from ramet.supervisor.models.diagnosis import explain
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.gateway import Caller, Gateway, TooLong
from ramet.supervisor.models.metering import Meter
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.provider_errors import TOO_MANY_IMAGES, may_be_due_to_images
from ramet.supervisor.models.restrictions import Restricted
from ramet.supervisor.models.sizes import BYTES_PER_TOKEN
from ramet.supervisor.models.wire import REVISION, ModelError
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.choice import Choice


class BuiltInAgent(Agent):
    """Ramet's own agent. The supervisor makes its model calls, and its worker only runs tools."""

    _is_shown_images = True

    def __init__(self, run: Run, equipment: Equipment, choice: Choice, models: Gateway, meter: Meter) -> None:
        super().__init__(run, equipment)
        # A reviewer is shown the diff, and may give its verdict without opening a file.
        is_new_review = self._task.observer == "reviewer" and run.transcript.fresh
        self.begins_in_worktree = not is_new_review
        self._models = models
        self._meter = meter
        self._endpoint = resolve(choice.model, self._settings.base_url, self._settings.models)
        self._effort = choice.effort or self._endpoint.facts.effort
        self._pricing = Pricing.of(self._endpoint)
        self._fresh_start: t.AgentStarted | None = None  # what a new conversation would begin with
        self._instructions = Instructions()

    @cached_property
    def _window(self) -> int:
        """The tokens that its conversation may take up. A refusal by the provider lowers this."""
        return self._pricing.context

    async def connect(self) -> None:
        await self._models.connect_early(self._endpoint)

    async def work(self) -> str:
        await self._begin()
        while True:
            while self._conversation.unanswered:
                self._transcript.append(await self._answer(self._conversation.unanswered[0]))
            if self._run.attempt.concluded:
                return ""
            await self._rest_if_it_must()
            await self._run.worktree.hand_in_files()
            if compaction.is_requested(self._run):
                self._transcript.append(compaction.REQUEST)
            if self._conversation.compacting:
                await self._compact()
                continue
            self._read_brief()
            self._ask_again_if_flawed()
            if self._run.inbox.needs_a_turn or not isinstance(self._conversation.shown[-1], t.ModelReplied):
                self._read_inbox()
                await self._take_step()
            elif self._must_hear_of_no_change():
                self._transcript.append(asking_again.NO_CHANGE)
            elif news := await self._subagents.before_finishing():
                self._transcript.append(news)
            elif not self._run.inbox.needs_a_turn:
                return self._result()

    async def _begin(self) -> None:
        """Load the tools, and log the start if it is another one, and the objective if it is missing."""
        is_under_way = compaction.can_shrink(self._conversation)
        schemas = await self._toolbox.load(sandbox_tools=True, is_under_way=is_under_way)
        await self._models.client(self._endpoint)
        self._instructions = await self._load_instructions(NativeReading())
        write_prompt = partial(
            system_prompt,
            self._resources,
            self._run.journal.state,
            self._run.attempt,
            self._instructions,
            may_spawn=self._subagents.may_spawn,
        )
        self._fresh_start = t.AgentStarted(
            api=self._endpoint.api,
            model=self._endpoint.model,
            max_reply_tokens=self._settings.max_reply_tokens,
            system="\n\n".join([await run_sync(write_prompt), *await self._spawner.choices()]),
            tools=schemas,
            effort=self._models.working_effort(self._endpoint, self._effort),
            provider=self._endpoint.provider_name,
            context=self._endpoint.context_to_ask_for,
            revision=REVISION,
        )
        self._log_start()
        if not self._conversation.turns:
            self._read_preface()
            self._transcript.append(await self._first_message())

    def _log_start(self) -> None:
        """Log what the next requests hold apart from the turns, unless that stays as it is."""
        assert self._fresh_start
        start = next_start(self._conversation, self._fresh_start, must_write=not self._run.attempt.read_only)
        if start != self._conversation.start:
            self._transcript.append(start)
        self._toolbox.show(start.tools)

    def _tell_what_has_changed(self) -> None:
        """Tell the model of all that is no longer as its system prompt and its tools say."""
        start = self._conversation.start
        assert start
        assert self._fresh_start
        self._tell_of_circumstances(start.system)
        self._tell([circumstances.of_tools(start.tools, self._fresh_start.tools)])

    def _show_instructions(self) -> None:
        """Show the model the instructions for the files that it has just touched, or that it is asked to judge."""
        if not self._instructions.scoped:
            return
        conversation = self._conversation
        room = self._window * BYTES_PER_TOKEN // 16
        if conversation.compacted and not compaction.can_shrink(conversation):
            messages = instructions.after_compaction(self._instructions, conversation, room)
        else:
            paths = []
            if sandbox := self._run.worktree.workspace.sandbox:
                paths += touched_paths.by_last_reply(conversation, str(sandbox.root))
            if self._task.observer:
                paths += touched_paths.in_diff(self._run.attempt.brief or "")
            messages = instructions.for_paths(self._instructions, conversation, paths, room)
        for message in messages:
            self._transcript.append(message)

    async def _take_step(self) -> None:
        """Ask the model for its next reply, unless the conversation must be compacted first."""
        conversation = self._conversation
        if isinstance(conversation.shown[-1], t.ToolFinished):
            self._check_for_loop()
            self._remind_of_goal()
        await self._hear_from_scout()
        self._tell_of_worktree()
        self._tell_what_has_changed()
        self._show_instructions()
        has_had_reply = conversation.compacted or compaction.can_shrink(conversation)
        if has_had_reply and compaction.is_due(conversation, self._window, self._settings.max_reply_tokens):
            self._transcript.append(compaction.REQUEST)
            return
        with trio.CancelScope() as call:
            async with background(self._cancel_on_interrupt, call):
                await self._ask_model()
        if call.cancelled_caught and not isinstance(conversation.turns[-1], t.ModelReplied):
            self._transcript.append(t.ModelFailed("interrupted by a message", interrupted=True))

    def _check_for_loop(self) -> None:
        repeats = loop_detection.repeats(self._conversation.turns)
        if repeats >= loop_detection.STOP_AT:
            raise TaskFailure(
                f"it took the same failing step {repeats} times, although it was told: {self._run.activity.step}",
                cause=Cause.MODEL,
            )
        if repeats == loop_detection.NUDGE_AT:
            self._notify(loop_detection.NUDGE)

    def _remind_of_goal(self) -> None:
        goal = reminders.goal_of(self._run.journal.state, self._task)
        if goal and (reminder := reminders.reminder(self._conversation, goal)):
            self._transcript.append(reminder)

    async def _compact(self) -> None:
        """Ask the model for its notes, or compact with those it gave. One that calls a tool is asked once more."""
        replies = compaction.replies_to_request(self._conversation)
        notes = next((reply.text for reply in replies if reply.text.strip() and reply.stop in ("end", "cut_off")), "")
        if notes or len(replies) > 1 or (replies and not replies[0].calls):
            self._shrink(notes)
        else:
            await self._ask_model()

    def _shrink(self, summary: str) -> None:
        self._transcript.append(
            compaction.compacted(self._resources, self._run, self._subagents.headlines(), summary, self._window)
        )
        self._log_start()

    async def _ask_model(self) -> None:
        """Get one reply. If the provider finds the conversation too long, compact it without the model's help."""
        run = self._run
        run.calling = Caller(run.activity.held_up)
        try:
            await self._models.ask(self._endpoint, self._transcript, self._meter, run.calling)
        except Restricted as error:
            raise Unavailable(str(error), cause=Cause.SETUP) from None
        except TooLong as error:
            if not compaction.can_shrink(self._conversation) and self._withdraw_images(error.__cause__):
                return
            self._window = compaction.window_after(error, self._conversation, self._window)
            record = compaction.compacted(self._resources, run, self._subagents.headlines(), "", self._window)
            compaction.require_gain(self._conversation, record, error)
            self._transcript.append(record)
        except TaskFailure as error:
            if not self._withdraw_images(error.__cause__):
                raise
        else:
            self._tell_user_of_price()
        finally:
            run.calling = None
            run.activity.held_up(None)

    def _tell_user_of_price(self) -> None:
        """Say once in a session that the price list lacks the model."""
        journal = self._run.journal
        for notice in self._pricing.notices():
            if notice not in journal.state.notices:
                journal.append(Noticed(notice))

    def _withdraw_images(self, error: BaseException | None) -> bool:
        """Withdraw the images for which a request may have been refused, and return whether there are any."""
        conversation = self._conversation
        if not isinstance(error, ModelError) or not conversation.images:
            return False
        is_new_model = not any(
            isinstance(turn, t.ModelReplied) for turn in conversation.turns[conversation.started_at :]
        )
        has_new = is_new_model or bool(conversation.new_images)
        if not may_be_due_to_images(error, has_new=has_new):
            return False
        reason = explain(error, self._endpoint)
        notice = f"{self._endpoint.model} refused a request with images, so agents go on without those: {reason}"
        if notice not in self._run.journal.state.notices:
            self._run.journal.append(e.Noticed(notice))
        self._transcript.append(images.withdrawal(conversation, reason))
        if error.status == TOO_MANY_IMAGES and conversation.images and not conversation.compacting:
            self._transcript.append(compaction.REQUEST)
        return True

    async def _answer(self, call: t.ToolCall) -> t.ToolFinished:
        """Make a call that the model asked for, unless something else must come first."""
        under_way = self._conversation.under_way
        begun = under_way if isinstance(under_way, t.ToolStarted) else None
        previous = self._run.attempt.previous
        refusal = None
        if self._conversation.compacting:
            refusal = "Not run. Call no tool: reply with your notes."
        elif self._has_unread_brief() and previous and previous.taken_back:
            # To finish a call that was begun would bring a part of that work back.
            refusal = "This call has no result, since you were stopped. Read what follows."
        elif not begun and self._conversation.answer.flaw:
            refusal = "Not run: the reply that held this call did not end well. Make the call again if you need it."
        elif not begun and self._run.inbox.interrupted:
            refusal = INTERRUPTED
        elif not begun and self._has_unread_brief():
            refusal = "Not run: you were stopped first. Read what follows, and make the call again if you need it."
        return await self._toolbox.answer(call, begun=begun, refusal=refusal)

    async def _cancel_on_interrupt(self, scope: trio.CancelScope) -> None:
        await self._run.inbox.until_interrupted()
        scope.cancel()
