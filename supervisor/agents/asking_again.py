"""What an agent is told after a turn that did not end well, and when it is told no more."""

from ramet.supervisor.agents.prompt import from_ramet
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.log import transcript as t
from ramet.supervisor.text import one_line

MAX_CONTINUATIONS = 5
MAX_REPEATS = 3

_CONTINUE = t.UserSaid(
    from_ramet(
        "Your reply was cut off at the limit. If it was a tool call, make it again in smaller steps. Otherwise go on "
        "exactly where it stopped and repeat nothing, since the parts are joined."
    ),
    about="cut_off",
)
NO_CHANGE = t.UserSaid(
    from_ramet(
        "You have called no tool, so nothing has changed: code in a reply is not applied. If the objective needs a "
        "change, make it with your tools now. If it needs none, give your whole report again."
    ),
    about="no_change",
)


def notice_after(flaw: t.Ending, answer: t.Answer) -> t.UserSaid:
    """Return the notice that asks for the rest of the reply, or for another. Raise TaskFailure if that is no use."""
    if flaw.stop == "refused":
        raise TaskFailure(f"the model refused: {one_line(flaw.why, 600)}", cause=Cause.MODEL)
    if flaw.stop == "cut_off":
        if answer.continuations >= MAX_CONTINUATIONS:
            raise TaskFailure(
                f"its model's reply was cut off {answer.continuations + 1} times in a row. "
                "Raise max_reply_tokens or the server's own limit, or split the task.",
                cause=Cause.MODEL,
            )
        return _CONTINUE
    if answer.repeats >= MAX_REPEATS:
        raise TaskFailure(
            f"its model gave no usable reply in {answer.repeats + 1} tries. The last did not count, as {flaw.why}.",
            cause=Cause.MODEL,
        )
    text = f"Your last reply did not count, as {flaw.why}. Make your next tool call, or give your whole report."
    return t.UserSaid(from_ramet(text), about="broken")
