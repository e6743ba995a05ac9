"""Working something out from a conversation's turns, without going over all of them again for each call."""

from abc import ABC, abstractmethod
from typing import Self

from ramet.supervisor.log.transcript import Conversation, Turn


class TurnFold(ABC):
    """Is given the turns that the model is shown, one by one. It begins anew whenever more than turns were added."""

    def __init__(self, conversation: Conversation) -> None:
        assert conversation.start
        self.start = conversation.start
        self.first_own = first_own(conversation)
        self.added: list[Turn] = []

    @classmethod
    def of(cls, conversation: Conversation) -> Self:
        """Return the conversation's fold of this kind, with all turns added."""
        shown = conversation.shown
        fold = conversation.folds.get(cls)
        if not (isinstance(fold, cls) and fold._leads_to(conversation, shown)):
            fold = cls(conversation)
            conversation.folds[cls] = fold
        for turn in shown[len(fold.added) :]:
            fold.add(turn)
            fold.added.append(turn)
        return fold

    def _leads_to(self, conversation: Conversation, shown: list[Turn]) -> bool:
        is_same_start = self.start is conversation.start and self.first_own == first_own(conversation)
        return is_same_start and shown[: len(self.added)] == self.added

    @abstractmethod
    def add(self, turn: Turn) -> None:
        """Take in the turn that follows those in `added`."""


def first_own(conversation: Conversation) -> int:
    """Return the index among the shown turns from which a reply's reasoning is valid."""
    return len(conversation.shown) - (len(conversation.turns) - conversation.reasoning_from)
