"""Running `gh`, and trying again when GitHub asks for patience. Every call blocks.

`gh pr` prints no headers, and so no `retry-after`. With GH_DEBUG=api every command traces its requests on its standard
error, and that is where the status and the headers of a failure are read. The trace itself is never shown.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.environment import without_repository_variables
from ramet.supervisor.publish.rate_limits import Failure
from ramet.supervisor.text import encodable, span, tail

_GH_SECONDS = 120
_MOST_SECONDS_OF_WAITING = 15 * 60
_MOST_TRIES_AFTER_FAULTS = 3
_SECONDS_BETWEEN_WRITES = 1
_SECONDS_BETWEEN_LOOKS = 0.2
# These keep `gh` from asking questions, and from decorating output that is parsed.
_PLAIN_OUTPUT = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "GH_FORCE_TTY": "",
    "GH_DEBUG": "api",
}
_END_OF_REQUEST = re.compile(r"(?m)^\* Request took .*\n")
_STATUS = re.compile(r"(?m)^< HTTP/\S+ (\d{3})")
_HEADER = re.compile(r"(?m)^< ([\w-]+): (.*?)\r?$")
_GIT_COMMAND = re.compile(r"(?m)^\[\S*git .*\]\n")
# What the user can do, by words in the message of `gh`.
_FIXES = {
    "Resource not accessible by": (
        "The token lacks a permission. Pull requests need `pull-requests: write`, and reading their checks needs "
        "`checks: read`, `statuses: read` and `actions: read`."
    ),
    "GitHub Actions is not permitted to create": (
        'Turn on "Allow GitHub Actions to create and approve pull requests" in the repository\'s settings for Actions.'
    ),
    "Projects (classic) is being deprecated": "This `gh` is too old for GitHub. Install version 2.82.1 or later.",
}


class GhFailed(RametError):
    """`gh` has failed, and trying again did not help or would not. `status` is that of GitHub's last response."""

    def __init__(self, command: str, failure: Failure) -> None:
        fixes = [fix for words, fix in _FIXES.items() if words in failure.message]
        super().__init__("\n".join([f"`{command}` failed: {failure.message}", *fixes]))
        self.status = failure.status


class Gh:
    """The `gh` program, run in the repository at `root`. `on_wait` is told of each wait for a rate limit."""

    def __init__(self, root: Path, host: str | None, on_wait: Callable[[str], object] | None) -> None:
        self._root = root
        self._on_wait = on_wait
        # An Enterprise Server has no rate limits unless its owner sets some.
        self._spaces_writes = host == "github.com" or (host or "").endswith(".ghe.com")
        self._next_write = 0.0

    def read(self, args: Sequence[str], stdin: str = "", *, last_bytes: int | None = None) -> str:
        """Run a command that changes nothing, and return its output, or only the `last_bytes` of it."""
        return self._keep_trying(_name(args), lambda: self._run(args, stdin, last_bytes), None)

    def write(self, args: Sequence[str], stdin: str = "", *, if_done: Callable[[], str | None] | None = None) -> str:
        """Run a command that changes something, and return its output.

        A try that failed may have had its effect. A command that must not be repeated therefore comes with `if_done`,
        which is asked before each further try. It returns what stands for the output, or None if there was no effect.
        """

        def run() -> str | Failure:
            _sleep(self._next_write - time.monotonic())
            outcome = self._run(args, stdin, None)
            if self._spaces_writes:
                self._next_write = time.monotonic() + _SECONDS_BETWEEN_WRITES
            return outcome

        return self._keep_trying(_name(args), run, if_done)

    def _keep_trying(
        self, command: str, run: Callable[[], str | Failure], if_done: Callable[[], str | None] | None
    ) -> str:
        waited = 0.0
        limits = 0
        faults = 0
        while isinstance(outcome := run(), Failure):
            if outcome.is_rate_limit:
                seconds = outcome.seconds_to_wait(limits, time.time())
                limits += 1
            elif outcome.is_passing and faults < _MOST_TRIES_AFTER_FAULTS:
                seconds = outcome.seconds_to_wait(faults, time.time())
                faults += 1
            else:
                raise GhFailed(command, outcome)
            waited += seconds
            if waited > _MOST_SECONDS_OF_WAITING:
                raise RametError(
                    f"GitHub takes no `{command}` for another {span(seconds)}, and Ramet waits at most "
                    f"{span(_MOST_SECONDS_OF_WAITING)} in all. Try again then. It said: {outcome.message}"
                )
            if outcome.is_rate_limit and self._on_wait:
                self._on_wait(f"GitHub's rate limit was reached. `{command}` is tried again in {span(seconds)}.")
            _sleep(seconds)
            if if_done and (output := if_done()) is not None:
                return output
        return outcome

    def _run(self, args: Sequence[str], stdin: str, last_bytes: int | None) -> str | Failure:
        require_gh()
        # A job's log can be too large to hold in memory.
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    ["gh", *args],
                    cwd=self._root,
                    env=without_repository_variables(os.environ) | _PLAIN_OUTPUT,
                    input=encodable(stdin).encode(),
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=_GH_SECONDS,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                raise RametError(f"`{_name(args)}` did not answer in {_GH_SECONDS} seconds. Try again.") from None
            if done.returncode:
                return failure_in(done.stderr.decode(errors="replace"))
            size = output.seek(0, os.SEEK_END)
            output.seek(max(0, size - (last_bytes or size)))
            return output.read().decode(errors="replace").strip()


def failure_in(errors: str) -> Failure:
    """Return the failure that the standard error of `gh` tells of. Its message follows the trace of the requests."""
    *requests, rest = _END_OF_REQUEST.split(errors)
    message = tail(_GIT_COMMAND.sub("", rest).strip(), 5)
    # `gh` sends some requests at the same time, so the one that was refused need not be the last.
    responses = [(int(found[1]), request) for request in requests if (found := _STATUS.search(request))]
    refused = [(status, request) for status, request in responses if status >= 400]
    if not responses:
        return Failure(message=message)
    status, request = (refused or responses)[-1]
    headers = {name.lower(): value for name, value in _HEADER.findall(request)}
    return Failure(message=message, status=status, headers=headers)


def require_gh() -> None:
    """Raise unless `gh` is installed."""
    if not shutil.which("gh"):
        raise BadInput(
            "Pull requests need GitHub's `gh` on the PATH. Install it, then run `gh auth login` or set GH_TOKEN."
        )


def _name(args: Sequence[str]) -> str:
    return f"gh {args[0]} {args[1]}"


def _sleep(seconds: float) -> None:
    """Sleep. In a thread of Trio, raise `Cancelled` once its task is cancelled, so that nothing is sent after that."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        import trio

        time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
        with suppress(RuntimeError):  # this is not a thread of Trio
            trio.from_thread.check_cancelled()
