"""A conversation with the stand-in in memory: through the gateway and its clients, but through no socket."""

import json
import os
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import httpx2
import trio

from ramet.supervisor.log import transcript as t
from ramet.supervisor.models import connection
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.history import turns_to_send
from ramet.supervisor.models.sizes import size_of
from ramet.supervisor.models.wire import REVISION
from ramet.supervisor.settings.models import ModelTable
from support.clouds import events_in, from_ollama, to_ollama
from support.metering import meter_for, start_journal
from support.standin import KEY, Refuse

TIMEOUT = 300
SHELL = t.ToolSchema("shell", "Run.", {"type": "object", "properties": {"command": {"type": "string"}}})


class _Events(httpx2.AsyncByteStream):
    """A stream's events. A number among them is a silence of that many seconds."""

    def __init__(self, events):
        self._events = events

    async def __aiter__(self):
        for event in self._events:
            if isinstance(event, str):
                yield event.encode()
            else:
                await trio.sleep(event)


def _answer_as_ollama(standin, sent):
    chat = json.dumps(from_ollama(json.loads(sent.content))).encode()
    response = standin.respond("/v1/chat/completions", chat, dict(sent.headers))
    assert not isinstance(response, Refuse), response.message
    reply, request, events = response
    lines = to_ollama(events_in("".join(events(reply, request)).encode()))
    return httpx2.Response(200, stream=httpx2.ByteStream(lines))


def transport_to(standin):
    def answer(sent):
        if sent.url.path == "/api/version":
            return httpx2.Response(200, stream=httpx2.ByteStream(b'{"version": "0.24.0"}'))
        if sent.url.path == "/api/chat":
            return _answer_as_ollama(standin, sent)
        response = standin.respond(sent.url.path, sent.content, dict(sent.headers))
        if isinstance(response, Refuse):
            headers = {"content-type": "application/json", **response.headers}
            return httpx2.Response(response.status, headers=headers, stream=httpx2.ByteStream(response.content))
        reply, request, events = response
        stream = reply.stream(events(reply, request)) if callable(reply.stream) else reply.stream
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, stream=_Events(stream or events(reply, request)))

    return httpx2.MockTransport(answer)


class Talk:
    """Stands in for an agent and its transcript."""

    def __init__(self, standin, folder):
        self.standin = standin
        self.conversation = t.Conversation()
        self.steps = []
        self.journal = start_journal(folder / "session", max_steps=100_000)
        self.gateway = Gateway(stall=TIMEOUT, retries=1)
        self._endpoint = None

    def append(self, step):
        self.steps.append(step)
        self.conversation.apply(step)

    async def record(self, step):
        self.append(step)

    def start(self, api, provider=None, model="m", *, tools=(SHELL,), system="System.", effort=None, revision=REVISION):
        """Begin the conversation, or go on with another model."""
        self.standin.provider = provider
        if api == "messages":
            self._endpoint = resolve("anthropic/m", None)
        elif api == "ollama":
            self._endpoint = resolve("ollama/m", None)
        else:
            self._endpoint = resolve("m", f"{self.standin.url}/v1", {"*": ModelTable(api=api)})
        self.append(t.AgentStarted(api, model, 4000, system, tools, effort, revision, provider))
        if not self.conversation.turns:
            self.append(t.UserSaid("Hi"))

    def answer_calls(self, output="out"):
        for call in self.conversation.unanswered.copy():
            self.append(t.ToolFinished(call.id, output))

    async def ask(self, *replies):
        """Return the next reply. The stand-in gives one of `replies` to each try, and repeats the last."""
        remaining = iter(replies)
        self.standin.script("", lambda _: next(remaining, replies[-1]))
        reply = await self.gateway.ask(self._endpoint, self, meter_for(self.journal, self.gateway.limiter))
        # What is kept from one call to the next must not show in the request, or a resumed session would send another.
        assert size_of(self.conversation) == size_of(replace(self.conversation))
        assert turns_to_send(self.conversation) == turns_to_send(replace(self.conversation))
        return reply

    @property
    def sent(self):
        return self.standin.requests[-1].body

    @property
    def failures(self):
        return [step.reason for step in self.steps if isinstance(step, t.ModelFailed)]


@asynccontextmanager
async def talk_in_memory(standin, folder, monkeypatch):
    environment = {"ANTHROPIC_BASE_URL": standin.url, "OLLAMA_HOST": standin.url}
    monkeypatch.setattr(os, "environ", environment | {"ANTHROPIC_API_KEY": KEY, "RAMET_API_KEY": KEY})
    monkeypatch.setattr(connection, "_Client", partial(connection._Client, transport=transport_to(standin)))
    talk = Talk(standin, folder)
    try:
        yield talk
    finally:
        await talk.gateway.aclose()
        standin.requests.clear()  # since a test may change the prompt and the tools midway, as no agent may
