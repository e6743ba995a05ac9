"""Replacing a long conversation with a short one. What must not be lost is copied, and only the rest is summarised."""

from collections.abc import Sequence
from itertools import takewhile

from ramet.supervisor.agents.prompt import from_ramet, message_text
from ramet.supervisor.log import transcript as t
from ramet.supervisor.models.sizes import BYTES_EACH, size_of, tokens_in
from ramet.supervisor.scheduling.goals import audit_terms
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import clipped, one_line
from ramet.supervisor.worktrees.resources import WorkspaceResources

REQUEST = t.UserSaid(
    from_ramet(
        "Your context is nearly full. Call no tool. Reply with notes from which you can carry on once the rest of this "
        "conversation is gone: what is done and verified, what is still open and in which order, what you have learnt "
        "about the code with exact paths and names, what you tried in vain, and your next step. Your objective and "
        "your messages are kept for you, so leave them out."
    ),
    compacting=True,
)


def is_due(conversation: t.Conversation, window: int, reply_tokens: int) -> bool:
    """Not if there is too little to gain, as with an objective that fills most of the window by itself."""
    limit = max(min(window * 4 // 5, window - reply_tokens), window // 2)
    return size_of(conversation) > limit and sum(map(tokens_in, conversation.shown[1:])) > window // 16


def is_requested(run: Run) -> bool:
    conversation = run.transcript.conversation
    met = conversation.compacted.requests if conversation.compacted else 0
    return run.attempt.task.compactions > met and not conversation.compacting and can_shrink(conversation)


def replies_to_request(conversation: t.Conversation) -> list[t.ModelReplied]:
    since = takewhile(lambda turn: not isinstance(turn, t.UserSaid), reversed(conversation.turns))
    return [turn for turn in since if isinstance(turn, t.ModelReplied)]


def can_shrink(conversation: t.Conversation) -> bool:
    return any(isinstance(turn, t.ModelReplied) for turn in conversation.shown)


def compacted(
    resources: WorkspaceResources, run: Run, children: Sequence[str], summary: str, window: int
) -> t.Compacted:
    """Without a summary from the model, the last one stays, and more of the latest steps."""
    conversation, task, goal = run.transcript.conversation, run.attempt.task, run.journal.state.goal
    room = window * BYTES_EACH // 8
    opening = conversation.turns[0]
    assert isinstance(opening, t.UserSaid)
    parts = [opening.text, from_ramet("Your conversation was compacted. Your files and processes are as they were.")]
    if goal and task.lead:
        parts.append(f"## The goal\n{goal.objective}\n{audit_terms(goal)}")
    read = [
        message_text(resources, run.journal.state, one)
        for one in task.messages[: conversation.inbox]
        if one.sender != "ramet"
    ]
    if read:
        parts.append("## Your messages so far\n" + clipped("\n\n".join(read), room))
    if run.attempt.brief:
        parts.append(f"## What you were last asked to do\n{clipped(run.attempt.brief, room)}")
    if children:
        parts.append("## Your children\n" + "\n".join(children))
    notes = clipped(summary.strip(), room // 2) or (conversation.compacted.summary if conversation.compacted else "")
    if notes:
        parts.append(f"## Your own notes\n{notes}")
    steps = _latest_steps(conversation.shown[1:], room // 4 if summary.strip() else room)
    return t.Compacted("\n\n".join([*parts, f"## Your latest steps\n{steps}", "Carry on."]), notes, task.compactions)


def _latest_steps(turns: Sequence[t.Turn], room: int) -> str:
    end = next((n for n, turn in enumerate(turns) if isinstance(turn, t.UserSaid) and turn.compacting), len(turns))
    lines: list[str] = []
    for turn in reversed(turns[:end]):
        if isinstance(turn, t.ToolFinished):
            line = f"{'Failed' if turn.failed else 'Result'}: {clipped(turn.output, 100 if lines else room // 5)}"
        elif isinstance(turn, t.ModelReplied):
            calls = (f"You called {call.name} {one_line(call.arguments, 200)}" for call in turn.calls)
            line = "\n".join(filter(None, [turn.text and f"You said: {one_line(turn.text, 600)}", *calls]))
        else:
            line = one_line(turn.text, 600)
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    return "\n".join(reversed(lines))
