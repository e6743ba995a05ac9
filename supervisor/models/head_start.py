"""Letting the first of several siblings go ahead, so that the others find their shared prefix in the cache.

A prefix is in the provider's cache only once a reply to it has begun. All siblings share the system prompt and the
tools. Those that have the same role, or have inherited the same conversation, share a longer prefix too.
"""

import trio
from msgspec import Struct

from ramet.supervisor.log.transcript import Conversation
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.metering import HeldUp

_HEAD_START = 5  # seconds at most for which siblings wait for the first of them
_HEAD_START_WITH_CONVERSATION = 20  # a long prompt takes longer to read, and costs more to send uncached
_CACHE_SECONDS = 240


class _Prefix(Struct):
    cached: trio.Event
    last_used: float


class HeadStarts:
    """Remembers the prefixes that were sent lately."""

    def __init__(self) -> None:
        self._prefixes: dict[object, _Prefix] = {}

    async def take_turn(self, endpoint: Endpoint, conversation: Conversation, held_up: HeldUp) -> trio.Event:
        """Wait briefly for a sibling that has just sent the same prefix. Return the event to set once it is cached."""
        now = trio.current_time()
        own = trio.Event()
        ahead = None  # the call that is the first with the longest prefix that has been sent
        keys = _keys(endpoint, conversation)
        for key in keys:
            prefix = self._prefixes.get(key)
            if prefix is None or now - prefix.last_used > _CACHE_SECONDS:
                self._prefixes[key] = _Prefix(own, now)
            else:
                prefix.last_used = now
                ahead = prefix.cached
        if ahead is not None and not ahead.is_set():
            held_up("a sibling to fill the prompt cache")
            with trio.move_on_after(_HEAD_START_WITH_CONVERSATION if conversation.inherited else _HEAD_START):
                await ahead.wait()
            ahead.set()
        return own


def _keys(endpoint: Endpoint, conversation: Conversation) -> list[object]:
    """Return a key for each prefix that siblings may share, the shortest first."""
    start = conversation.start
    assert start
    instructions = (endpoint, start.effort, start.system, *(tool.name for tool in start.tools))
    shared = conversation.end_of_shared_prefix
    if shared is None:
        return [instructions]
    return [instructions, (instructions, hash(repr(conversation.inherited)), shared.text)]
