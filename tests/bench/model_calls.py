"""What a model call costs the supervisor, for each of the three APIs, in the last commit and in the release.

The stand-in answers as a hosted model does: over TLS, on a connection that is kept, with each event in an HTTP chunk
of its own. It reads the supervisor's CPU clock as each request arrives. So a call's cost is that of a whole step: the
reply, the tool call in it, their records in the log, and the next request. That clock can be read only on Linux.
"""

import statistics
import time
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

from bench import release

from support.certificates import server_context
from support.standin import KEY, Reply, StandIn
from support.standin.server import Handler

MODELS = {
    "Messages": "anthropic/claude-sonnet-5-5",
    "Responses": "openai/gpt-5.5",
    "Chat Completions": "stand-in",  # at a base URL
}
CHUNKS = 300
SECONDS_BETWEEN_CHUNKS = 0.005
WORD = "word "
PAIRS_OF_REPLIES = 7
STARTS = 7
# The cost of a call is the median over this many calls on each side of it.
NEIGHBOURS = 4
NOTES = "".join(f"Line {number} of the notes, which is as long as a line of code.\n" for number in range(300))


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _post(self, standin):
        standin.note_arrival()
        super()._post(standin)

    def _stream(self, reply, request, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        is_split = self.server.standin.splits(request.step)
        if not is_split:
            time.sleep(self.server.standin.silence)
        for event in _events(events(reply, request), reply.text, is_split):
            data = event.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            if is_split:
                time.sleep(SECONDS_BETWEEN_CHUNKS)
        self.wfile.write(b"0\r\n\r\n")


def _events(usual, text, is_split):
    """Return the events with the text in one of them, or a word to each. The stand-in's own have it in two halves."""
    events = list(usual)
    half = text[: len(text) // 2]
    halves = [number for number, event in enumerate(events) if f'"{half}"' in event]
    if text.startswith(WORD):
        first, second = halves
        pieces = [WORD] * text.count(WORD) if is_split else [text]
        events[first : second + 1] = [events[first].replace(half, piece) for piece in pieces]
    return events


class _Arrival(NamedTuple):
    time: float
    cpu: float  # that the supervisor has used, without its children


class _HostedModel(StandIn):
    def __init__(self, context):
        super().__init__()
        self.arrivals = []
        self.supervisor = None
        self.splits = lambda _: False
        self.silence = 0  # the seconds before a reply that is not split
        self.url = self.url.replace("http:", "https:")
        accept = self._server.get_request

        def accept_with_tls():
            connection, address = accept()
            return context.wrap_socket(connection, server_side=True), address

        self._server.get_request = accept_with_tls
        self._server.RequestHandlerClass = _Handler

    def note_arrival(self):
        clock_of_process = (~self.supervisor << 3) | 2  # as clock_getcpuclockid gives it
        self.arrivals.append(_Arrival(time.monotonic(), time.clock_gettime(clock_of_process)))

    @property
    def costs(self):
        """The CPU seconds of each call but the last."""
        return [later.cpu - earlier.cpu for earlier, later in pairwise(self.arrivals)]


@contextmanager
def _hosted_model(project):
    certificate = project.top / "certificate.pem"
    model = _HostedModel(server_context(certificate))
    project.env |= {
        "SSL_CERT_FILE": str(certificate),
        "ANTHROPIC_BASE_URL": model.url,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        **dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "RAMET_API_KEY"], KEY),
    }
    try:
        yield model
    finally:
        model.close()


def _converse(project, model, name, calls, words, splits=lambda _: False, silence=0):
    """Run one agent that reads 20 other lines in each of its calls. Return the seconds until its first request."""

    def step(request):
        if request.step >= calls:
            return "Done."
        return Reply(WORD * words, [("read_file", {"path": "notes.txt", "offset": request.step + 1, "limit": 20})])

    model.script("Read", step)
    model.splits = splits
    model.silence = silence
    model.arrivals.clear()
    model.requests.clear()
    flags = [f"--model={name}", "--max-steps=1000"]
    if "/" not in name:
        flags.append(f"--base-url={model.url}/v1")
    started = time.monotonic()
    running = project.start_batch({"reader": {"prompt": "Read the notes."}}, *flags)
    model.supervisor = running.process.pid
    done = running.finish()
    assert len(model.arrivals) > calls, done
    assert not model.invalid, model.invalid
    return model.arrivals[0].time - started


def chunk_costs(project, model, name):
    """Return the CPU seconds of a reply in one chunk, and of the same reply in many.

    They come by turns. Both take as long, since the supervisor also uses some CPU while it only waits.
    """
    duration = CHUNKS * SECONDS_BETWEEN_CHUNKS
    _converse(project, model, name, 2 * PAIRS_OF_REPLIES + 1, CHUNKS, lambda step: step % 2 == 1, duration)
    return statistics.median(model.costs[2::2]), statistics.median(model.costs[1::2])


def length_costs(project, model, name):
    """Return the CPU seconds of a conversation's 10th call, and of its 200th."""
    _converse(project, model, name, 200 + NEIGHBOURS, 20)
    assert model.requests[-1].step >= 200 + NEIGHBOURS, "the conversation was compacted"
    return [statistics.median(model.costs[call - 1 - NEIGHBOURS : call + NEIGHBOURS]) for call in (10, 200)]


def _with_both(action, *arguments):
    """Return what the action gives with the last commit, and with the release."""
    results = []
    for revision in ("HEAD", release.RELEASE):
        with release.using(release.install(revision)):
            results.append(action(*arguments))
    return results


def _report_growth(report, measure, costs, most):
    def in_words(least, more):
        return f"{more * 1000:.1f} ms against {least * 1000:.1f} ms: {more / least:.2f} times"

    ours, theirs = costs
    against = f"{release.RELEASE}: {in_words(*theirs)}"
    report(measure, in_words(*ours), against, f"{most} times at most", ours[1] <= most * ours[0])


def measure(project, report):
    project.commit({"notes.txt": NOTES})
    with _hosted_model(project) as model:
        for api, name in MODELS.items():
            costs = _with_both(chunk_costs, project, model, name)
            _report_growth(report, f"CPU for a reply in {CHUNKS} chunks, against one ({api})", costs, 1.5)
            costs = _with_both(length_costs, project, model, name)
            _report_growth(report, f"CPU for the 200th call, against the 10th ({api})", costs, 2)
            turns = [_with_both(_converse, project, model, name, 0, 0) for _ in range(STARTS)]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            against = f"{theirs:.2f} s for {release.RELEASE}: {ours / theirs:.2f} times"
            title = f"From the command to the first request ({api})"
            report(title, f"{ours:.2f} s", against, "Half at most", ours <= theirs / 2)
