"""How long to wait after GitHub has turned a request down, by the rules in its documentation of rate limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

_LIMITED = re.compile(
    r"(?i)rate limit (?:already )?exceeded|secondary rate limit|abuse detection|submitted too quickly"
)
_PASSING = re.compile(
    r"(?i)something went wrong while executing your query|connection reset|unexpected EOF|: EOF$|TLS handshake timeout"
)
_PASSING_STATUSES = {500, 502, 503, 504}
_SECONDS_AFTER_LIMIT = 60
_SECONDS_AFTER_FAULT = 1


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A call of `gh` that failed. The status and the headers are those of the last response, if there was one."""

    message: str
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)  # by their names in lower case

    @property
    def is_rate_limit(self) -> bool:
        """Whether GitHub wants fewer requests. GraphQL says so with the status 200."""
        if self.status == 429 or _LIMITED.search(self.message):
            return True
        return self.status == 403 and ("retry-after" in self.headers or self._is_used_up)

    @property
    def is_passing(self) -> bool:
        """Whether this is a fault that may be gone in a moment. The request may have had its effect all the same."""
        return self.status in _PASSING_STATUSES or bool(_PASSING.search(self.message))

    @property
    def _is_used_up(self) -> bool:
        return self.headers.get("x-ratelimit-remaining") == "0"

    def seconds_to_wait(self, earlier_waits: int, now: float) -> float:
        """Return how long to wait before the next try. `now` counts only if GitHub did not send its own time."""
        growth: int = 2**earlier_waits
        now = _time_in(self.headers.get("date", "")) or now
        asked = []
        retry_after = self.headers.get("retry-after", "")
        if retry_after.isdecimal():
            asked.append(float(retry_after))
        reset = self.headers.get("x-ratelimit-reset", "")
        if self._is_used_up and reset.isdecimal():
            # Both times are rounded down to a second.
            asked.append(int(reset) - now + 1)
        if asked:
            return max(*asked, growth)
        if self.is_rate_limit:
            return _SECONDS_AFTER_LIMIT * growth
        return _SECONDS_AFTER_FAULT * growth


def _time_in(date: str) -> float | None:
    try:
        return parsedate_to_datetime(date).timestamp()
    except ValueError:
        return None
