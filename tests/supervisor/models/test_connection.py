"""Bounds on what is read from a model, and the proxies that the environment names."""

import gzip
import os

import httpcore2
import httpx2
import pytest

from ramet.supervisor.errors import Cause, TaskFailure, Unavailable
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.records import Reader
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.models import connection
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.wire import REVISION, ModelError
from ramet.supervisor.settings.models import ModelTable
from support.metering import bills, meter_for, start_journal
from support.standin import BROKEN_CALLS, KEY, ODD_REPLIES, Refuse, Reply


@pytest.fixture(params=["chat", "responses", "messages"])
def ask(request, standin, monkeypatch, tmp_path):
    addresses = {"OPENAI_BASE_URL": f"{standin.url}/v1", "ANTHROPIC_BASE_URL": standin.url}
    monkeypatch.setattr(os, "environ", {**addresses, "OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY})
    table = ModelTable(api="chat" if request.param == "chat" else None)
    endpoint = resolve("anthropic/m" if request.param == "messages" else "openai/m", None, {"*": table})
    journal = start_journal(tmp_path / "session")
    transcript = Transcript(Writer(Reader(tmp_path / "steps", t.Step, Blobs(tmp_path / "blobs"))), t.Conversation())
    transcript.append(t.AgentStarted(endpoint.api, endpoint.model, 100, "System.", (), None, REVISION))

    async def ask(*replies, stall=60):
        """Return how the call ends for each of these, in one conversation."""
        gateway = Gateway(stall=stall, retries=0)
        received = []
        try:
            for reply in replies:
                standin.script("Hi", reply)
                for call in transcript.conversation.unanswered[:]:
                    transcript.append(t.ToolFinished(call.id, "Not run."))
                transcript.append(t.UserSaid("Hi"))
                received.append(await gateway.ask(endpoint, transcript, meter_for(journal, gateway.limiter)))
        finally:
            await gateway.aclose()
        return received

    return ask


async def test_no_odd_reply_ends_well_and_the_conversation_can_go_on_after_each(ask):
    *odd, last = await ask(*ODD_REPLIES.values(), Reply("Half", finish="cancelled"), "Done.")
    assert "end" not in [reply.stop for reply in odd]
    assert last.stop == "end"


@pytest.mark.slow
async def test_a_call_that_breaks_yields_no_reply(ask):
    for broken in BROKEN_CALLS.values():
        with pytest.raises(Unavailable):
            await ask(broken)


async def test_connecting_has_a_shorter_bound_than_a_reply(ask, monkeypatch):
    bounds = []

    async def never_connect(_backend, *_address, timeout, **_options):
        bounds.append(timeout)
        raise httpcore2.ConnectTimeout

    monkeypatch.setattr(httpcore2.TrioBackend, "connect_tcp", never_connect)
    with pytest.raises(Unavailable, match="Is a server running at"):
        await ask("Done.", stall=300)
    assert bounds == [30]


@pytest.mark.parametrize("header", ["X Team: secret", "X-Team: secrét", "X-Team: secr\ret"])
async def test_a_header_that_cannot_be_sent_is_blamed_on_its_variable(ask, header):
    os.environ |= {"ANTHROPIC_CUSTOM_HEADERS": header, "OPENAI_CUSTOM_HEADERS": header}
    with pytest.raises(Unavailable, match=r"a header in \w+_CUSTOM_HEADERS cannot be sent") as error:
        await ask("Done.")
    assert error.value.cause is Cause.SETUP
    assert "secr" not in str(error.value)


@pytest.mark.parametrize("name", ["missing.pem", "text.pem", "."])
def test_certificates_that_cannot_be_read_are_blamed_on_their_variable(name, monkeypatch, tmp_path):
    (tmp_path / "text.pem").write_text("no certificate")
    monkeypatch.setattr(os, "environ", {"SSL_CERT_FILE": str(tmp_path / name)})
    with pytest.raises(Unavailable, match="SSL_CERT_FILE names") as error:
        connection.connect("http://127.0.0.1", 60)
    assert error.value.cause is Cause.SETUP


async def test_an_error_whose_body_trickles_ends_with_the_timeout(ask):
    with pytest.raises(Unavailable):
        await ask(Refuse(500, body="trickles"), stall=0.2)


async def test_an_error_whose_body_floods_keeps_its_status(ask):
    with pytest.raises(TaskFailure, match="HTTP 401"):
        await ask(Refuse(401, body="floods"))


@pytest.mark.parametrize("breaks", ["endless", "endless_line"])
async def test_an_endless_reply_is_stopped_and_counted(ask, breaks, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 1 << 20)
    with pytest.raises(TaskFailure, match="did not end within 1 MiB"):
        await ask(Reply("Well", breaks=breaks))
    (bill,) = bills(tmp_path / "session")
    assert bill.usage.output_tokens > 200_000


async def test_negative_usage_is_estimated_instead(ask):
    (reply,) = await ask(Reply("Done.", tokens=-1000))
    assert reply.usage.input_tokens > 0


async def test_a_stream_of_keep_alives_has_an_end_even_where_nobody_reads_its_events(standin, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(connection, "_TIMEOUTS_FOR_A_REPLY", 0.01)
    standin.script("Hi", Reply("Well", breaks="ping"))
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    async with connection.connect(standin.url, 20) as http:
        with pytest.raises(ModelError, match=r"did not end within 0\.2s"):
            await http.post(f"{standin.url}/v1/chat/completions", json=body)


async def test_a_compressed_reply_is_measured_unpacked(monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 10_000)

    def answer(request):
        body = httpx2.ByteStream(gzip.compress(b"x" * int(request.content)))
        return httpx2.Response(200, headers={"content-encoding": "gzip"}, stream=body)

    async with connection._Client(60, httpx2.MockTransport(answer)) as http:
        assert (await http.post("http://127.0.0.1/", content="9000")).content == b"x" * 9000
        with pytest.raises(ModelError):
            await http.post("http://127.0.0.1/", content="11000")


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
async def test_a_socks_proxy_does_not_matter_to_a_model_in_no_proxy(ask, standin, scheme):
    os.environ |= {"all_proxy": standin.url.replace("http", scheme), "no_proxy": "localhost,127.0.0.1"}
    assert (await ask("Done."))[0].text == "Done."


async def test_a_proxy_that_cannot_be_used_is_named_and_not_passed_by(ask, standin):
    os.environ |= {"all_proxy": standin.url.replace("http://", "socks4://me:secret@")}
    with pytest.raises(Unavailable, match=r"in all_proxy.*add 127\.0\.0\.1 to no_proxy") as error:
        await ask("Done.")
    assert error.value.cause is Cause.SETUP
    assert "secret" not in str(error.value)
    assert standin.requests == []
