"""The one way in which a model call is admitted and counted, for the built-in agent and for external agents.

A call passes these steps, in this order:

1. The repository's restrictions must permit the model, and the attempt must have a step left.
2. The call's worst case is reserved from the budget.
3. It takes a turn at the provider's limiter.
4. The caller sends the request, and says what came of it: `settle` if any of a reply arrived, or `slow_down` if the
   provider is crowded.
5. What was settled is logged, and only then are the turn and the reservation given back.

A server that counts nothing, or only one side, would escape every budget. So whatever it leaves out is estimated.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from msgspec.structs import replace

from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.log.events import TokensUsed, Usage
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.gauges import require_budget
from ramet.supervisor.models.limiter import Limiter
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.restrictions import require_permitted
from ramet.supervisor.models.sizes import tokens_for

# No model writes more in one reply. A server that floods must not use up the budget of every other task.
_MOST_OUTPUT_TOKENS = 1_000_000

# It is told what a call waits for, and None once the call goes on.
HeldUp = Callable[[str | None], None]


def ignore_waits(_: str | None) -> None:
    """Serve as the `HeldUp` of a caller that does not show its waits."""


class MeteredCall:
    """One request that has been admitted. It costs nothing unless it is settled."""

    def __init__(self, attempt: int, pricing: Pricing, prompt_tokens: int, limiter: Limiter) -> None:
        self.bill: TokensUsed | None = None
        self._attempt = attempt
        self._pricing = pricing
        self._prompt_tokens = prompt_tokens
        self._limiter = limiter

    def settle(self, reported: Usage, output_bytes: int, *, broken: bool = False) -> Usage:
        """Note that a reply arrived, or a part of one if `broken`. Return its usage, complete and priced."""
        estimate = Usage(self._prompt_tokens, min(tokens_for(output_bytes), _MOST_OUTPUT_TOKENS))
        if broken and reported.output_tokens < estimate.output_tokens:
            # The reply has gone on since that was reported.
            reported = replace(reported, output_tokens=estimate.output_tokens)
        self.bill = self._pricing.bill(self._attempt, _completed(reported, estimate), broken=broken)
        if not broken:
            self._limiter.served()
        return self.bill.usage

    def slow_down(self, pause: float) -> None:
        """Note that the provider is crowded, so that nobody calls it for `pause` seconds."""
        self._limiter.refused(pause)


class Meter:
    """Admits and counts the model calls of one attempt."""

    def __init__(
        self, journal: Journal, attempt: Attempt, budget: Budget, limiter_for: Callable[[str], Limiter]
    ) -> None:
        self._journal = journal
        self._attempt = attempt
        self._budget = budget
        self._limiter_for = limiter_for
        self._in_flight = 0

    @asynccontextmanager
    async def call(
        self, pricing: Pricing, prompt_tokens: int, held_up: HeldUp = ignore_waits
    ) -> AsyncIterator[MeteredCall]:
        """Wait until one request may be sent, and log its cost when the block ends, however it ends.

        Raise Restricted if the model may not be used, TaskFailure if no step is left, and Unavailable if no budget is.
        """
        self._admit(pricing)
        limiter = self._limiter_for(pricing.url)
        self._in_flight += 1
        try:
            held_up("a share of the budget")
            async with self._budget.reserve(self._attempt.task, partial(self._worst_case, pricing, prompt_tokens)):
                held_up("its turn at the provider")
                async with limiter.turn():
                    held_up(None)
                    self.require_budget()  # which may have run out during the wait
                    call = MeteredCall(self._attempt.number, pricing, prompt_tokens, limiter)
                    try:
                        yield call
                    finally:
                        if call.bill:
                            self._journal.append(call.bill)
        finally:
            self._in_flight -= 1

    def require_budget(self) -> None:
        """Raise Unavailable if the session or the task has used all of a budget."""
        require_budget(self._journal.state, self._attempt.task)

    def count_unseen_calls(self, reported: Usage, estimate: Usage, *, broken: bool) -> None:
        """Log a turn of an agent on a login, whose calls do not pass through Ramet and have no price."""
        self._journal.append(TokensUsed(self._attempt.number, _completed(reported, estimate), broken=broken))

    def _admit(self, pricing: Pricing) -> None:
        settings = self._journal.state.settings
        require_permitted(settings, pricing.full_name, [pricing.url])
        if self._attempt.replies + self._in_flight >= settings.max_steps:
            raise TaskFailure(
                f"it did not finish in {settings.max_steps} model calls. The setting max_steps allows more.",
                cause=Cause.LIMIT,
            )

    def _worst_case(self, pricing: Pricing, prompt_tokens: int) -> TokensUsed:
        longest_reply = self._journal.state.settings.max_reply_tokens
        usage = Usage(prompt_tokens, longest_reply, cache_write_tokens=prompt_tokens)
        return pricing.bill(self._attempt.number, usage)


def _completed(reported: Usage, estimate: Usage) -> Usage:
    """Return `reported`, with the estimate for each side that it leaves out."""
    cached = reported.cache_read_tokens + reported.cache_write_tokens
    return replace(
        reported,
        input_tokens=reported.input_tokens or max(estimate.input_tokens, cached),
        output_tokens=reported.output_tokens or estimate.output_tokens,
    )
