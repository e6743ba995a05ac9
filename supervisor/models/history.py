"""The turns of a conversation, as the model that is asked now can take them.

A provider signs or encrypts a model's reasoning, and checks it against the model, the system prompt, the tools and
every earlier message. Two rules follow. Reasoning goes back only to the model that wrote it, under the same prompt and
tools. And the way in which a turn is sent depends only on the turns before it, so that later requests only append.
"""

from collections import defaultdict

from msgspec.structs import replace

from ramet.supervisor.log.transcript import Conversation, ModelReplied, Turn, UserSaid
from ramet.supervisor.models.calls import ANY_ID, PORTABLE_ID, claim_id, well_formed, with_calls
from ramet.supervisor.models.folding import TurnFold, first_own
from ramet.supervisor.models.providers import maker_of

NO_REPLY = "(no reply)"  # stands for an empty reply, which models give and servers refuse


def turns_to_send(conversation: Conversation) -> list[Turn]:
    """Return the turns that the model is shown, without anything that its server would refuse."""
    assert conversation.start
    if conversation.start.revision < 3:
        return conversation.shown
    return _History.of(conversation).turns.copy()


class _History(TurnFold):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.turns: list[Turn] = []
        self._id_form = maker_of(self.start.model, self.start.provider).call_ids
        self._taken: set[str] = set()
        # The new ids of the calls that are not yet answered, by their logged ids.
        self._new_ids: dict[str, list[str]] = defaultdict(list)

    def add(self, turn: Turn) -> None:
        if isinstance(turn, ModelReplied):
            self.turns.append(self._fitted_reply(turn))
        elif isinstance(turn, UserSaid):
            self.turns.append(turn if turn.text.strip() else replace(turn, text="(no text)"))
        else:
            output = turn.output if turn.output.strip() else "(no output)"
            new_ids = self._new_ids[turn.call]
            call_id = new_ids.pop(0) if new_ids else turn.call
            self.turns.append(replace(turn, call=call_id, output=output))

    def _fitted_reply(self, reply: ModelReplied) -> ModelReplied:
        is_own = len(self.added) >= self.first_own
        forms = (self._id_form, ANY_ID if is_own else PORTABLE_ID)
        calls = [replace(well_formed(call), id=claim_id(call.id, self._taken, *forms)) for call in reply.calls]
        for logged, call in zip(reply.calls, calls, strict=True):
            self._new_ids[logged.id].append(call.id)
        return with_calls(reply if is_own else replace(reply, blocks=()), calls)


def sends_reasoning(conversation: Conversation) -> bool:
    """Return whether the next request may hold reasoning that the model wrote earlier."""
    assert conversation.start
    first = max(first_own(conversation), 0) if conversation.start.revision >= 3 else 0
    return any(isinstance(turn, ModelReplied) and turn.blocks for turn in conversation.shown[first:])
