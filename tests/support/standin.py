"""A scripted model on loopback. It speaks three streaming APIs, and refuses what they would refuse."""

import itertools
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key-for-the-stand-in"


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as a dict or as raw text)
    stop: str = "end"  # or "cut_off" or "refused"
    thinking: str = ""
    finish: str | None = None  # any finish reason, sent as it is in place of `stop`. With "", none is sent
    explanation: str = ""  # of a refusal, in the field that the API has for that
    # Half-way through the stream: "stall", "ping", "drop", "garbage", "endless" text, or one "endless_line".
    breaks: str = ""
    pause: object = None  # an event to wait for, after the first half of the text
    tokens: int = 100  # what the request is counted as. With 0, nothing is counted


@dataclass
class Refuse:
    status: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)
    body: str = ""  # "trickles" or "floods", for one that never ends


def verdict(approve, reasons=""):
    return call("verdict", approve=approve, reasons=reasons)


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def calls(*replies):
    return Reply(calls=[one for reply in replies for one in reply.calls])


def write(path, content):
    return call("write_file", path=path, content=content)


def shell(command, **options):
    return call("shell", command=command, **options)


def spawn(name, objective=None):
    return call("subagent_spawn", id=name, objective=objective or name)


WAIT = call("subagent_wait")

_NEVER = write("never", "").calls
# Replies that must not pass for a finished turn on any API. A file called "never" shows that a call in one was run.
ODD_REPLIES = {
    "abort": Reply("Now the sec", finish="abort"),
    "error": Reply("Now the sec", finish="error"),
    "unknown": Reply("Now the sec", finish="something_new"),
    "abort_with_call": Reply(calls=_NEVER, finish="abort"),
    "lost_call": Reply("Now the second file.", finish="tool_calls"),
    "empty": Reply(""),
    "blank": Reply(" \n"),
    "only_thinking": Reply(thinking="Hmm."),
    "call_as_text": Reply('<tool_call>\n{"name": "write_file", "arguments": {"path": "never"}}\n</tool_call>'),
    "cut_off": Reply("Now the sec", stop="cut_off"),
    "cut_off_with_call": Reply(calls=_NEVER, stop="cut_off"),
    "refused_with_call": Reply("No.", calls=_NEVER, stop="refused"),
}
# Calls that yield no reply at all, so that the same request is sent again.
BROKEN_CALLS = {
    "no_finish": Reply("Now the sec", calls=_NEVER, finish=""),
    "drop": Reply("Now the sec", calls=_NEVER, breaks="drop"),
    "garbage": Reply("Now the sec", calls=_NEVER, breaks="garbage"),
    "server_error": Refuse(500, headers={"retry-after": "0"}),
}


@dataclass
class Request:
    """A call that the stand-in received."""

    raw: bytes
    body: dict
    headers: dict
    turns: list  # (role, text), with the roles "user", "assistant" and "tool"

    @property
    def objective(self):
        return self.turns[0][1]

    @property
    def step(self):
        return sum(role == "assistant" for role, _ in self.turns)

    @property
    def news(self):
        """All that has been added since the model last spoke."""
        fresh = itertools.takewhile(lambda turn: turn[0] != "assistant", reversed(self.turns))
        return "\n".join(reversed([text for _, text in fresh]))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]


class Invalid(Exception):
    """A request that the real API would refuse."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


class StandIn:
    def __init__(self):
        self.requests = []
        self.invalid = []
        self.unknown_paths = []
        self.closing = threading.Event()
        self._scripts = {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, objective, *steps):
        """Step n answers a conversation in which the model has spoken n times, and the last step repeats.

        A step is a Reply, a Refuse, a final text, or a function from the Request to one of those.
        """
        self._scripts[objective] = steps

    def seen(self, objective):
        return [request for request in self.requests if request.objective.startswith(objective)]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        self.requests.append(request)
        known = [objective for objective in self._scripts if request.objective.startswith(objective)]
        require(known, f"no script for {request.objective!r}")
        steps = self._scripts[max(known, key=len)]
        step = steps[min(request.step, len(steps) - 1)]
        step = step(request) if callable(step) else step
        return Reply(step) if isinstance(step, str) else step


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        with suppress(ConnectionError):
            self._post(self.server.standin)

    def _post(self, standin):
        size = int(self.headers["content-length"])
        raw = self.rfile.read(size)
        if len(raw) < size:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        apis = {
            "/v1/messages": (_read_messages, _messages_events),
            "/v1/chat/completions": (_read_chat, _chat_events),
            "/v1/responses": (_read_responses, _responses_events),
        }
        if self.path not in apis or self.path in standin.unknown_paths:
            self._refuse(Refuse(404, "no such path"))
            return
        read, events = apis[self.path]
        try:
            body = json.loads(raw)
            require(headers.get("content-type") == "application/json", "content-type must be JSON")
            require(body.get("model") and body.get("stream") is True, "model and stream are required")
            request = Request(raw, body, headers, read(body, headers))
            reply = standin.answer(request)
        except Invalid as error:
            standin.invalid.append(str(error))
            reply = Refuse(400, str(error))
        if isinstance(reply, Refuse):
            self._refuse(reply)
            return
        self._stream(reply, request, events)

    def _stream(self, reply, request, events):
        standin = self.server.standin
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        if reply.breaks == "endless_line":
            self.wfile.write(b"data: ")
            self._repeat(b"x" * 65536)
            return
        stream = list(events(reply, request))
        if reply.pause:
            self.wfile.write("".join(stream[:2]).encode())
            reply.pause.wait(60)
            del stream[:2]
        self.wfile.write("".join(stream[: len(stream) // 2] if reply.breaks else stream).encode())
        if reply.breaks == "stall":
            standin.closing.wait()
        elif reply.breaks == "ping":
            self._repeat(b": keep-alive\n\n", pause=0.1)
        elif reply.breaks == "garbage":
            self.wfile.write(b"event: message_delta\ndata: {\xff\n\n")
        elif reply.breaks == "endless":
            more = next(one for one in events(Reply("more" * 20_000), request) if "moremore" in one)
            self._repeat(more.encode())

    def _repeat(self, data, pause=0):
        while not self.server.standin.closing.wait(pause):
            self.wfile.write(data)

    def _refuse(self, refusal):
        if refusal.body:
            self.send_response(refusal.status)
            self.end_headers()
            self._repeat(*{"trickles": (b"x", 0.05), "floods": (b"x" * 65536,)}[refusal.body])
            return
        body = json.dumps({"type": "error", "error": {"type": "api_error", "message": refusal.message}}).encode()
        self.send_response(refusal.status)
        for name, value in {"content-type": "application/json", "content-length": len(body), **refusal.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _check_tool(name, schema):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"bad tool name {name}")
    require(schema.get("type") == "object" and "properties" in schema, f"{name} needs an object schema")


def _read_chat(body, headers):
    require(
        set(body) <= {"model", "stream", "stream_options", "messages", "tools", "reasoning_effort"}, "unknown parameter"
    )
    require(body.get("tools", True), "tools may not be empty")
    for tool in body.get("tools", []):
        _check_tool(tool["function"]["name"], tool["function"]["parameters"])
    turns, owed = [], []
    for message in body["messages"]:
        require(isinstance(message["content"], str), "content must be a string")
        if message["role"] == "tool":
            require(message["tool_call_id"] in owed, "a tool message must answer a call of the message before")
            owed.remove(message["tool_call_id"])
        else:
            require(not owed, "every tool call must be answered before the next message")
            owed = [one["id"] for one in message.get("tool_calls", [])]
            for one in message.get("tool_calls", []):
                require(one["function"]["arguments"].rstrip().endswith("}"), "arguments must be JSON")
        if message["role"] != "system":
            turns.append((message["role"], message["content"]))
    require(not owed and turns[-1][0] != "assistant", "the conversation must end with the user's side")
    return turns


def _read_messages(body, headers):
    require(headers.get("x-api-key") or headers.get("authorization"), "a key is required")
    require(headers.get("anthropic-version"), "a version is required")
    known = {"model", "stream", "max_tokens", "system", "messages", "tools", "thinking", "output_config"}
    require(set(body) <= known, "unknown parameter")
    require(body.get("max_tokens", 0) > 0, "max_tokens is required")
    require(json.dumps(body).count('"cache_control": {') <= 4, "at most four cache marks")
    for tool in body.get("tools", []):
        _check_tool(tool["name"], tool["input_schema"])
    turns, owed = [], []
    for number, message in enumerate(body["messages"]):
        blocks = message["content"]
        require(message["role"] == ("user", "assistant")[number % 2], "roles must alternate")
        require(blocks, "a message may not be empty")
        require(all(block["text"].strip() for block in blocks if block["type"] == "text"), "text may not be blank")
        answers = [block.get("tool_use_id") for block in blocks[: len(owed)]]
        require(answers == owed, "tool results must come first, one for each call")
        require(sum(block["type"] == "tool_result" for block in blocks) == len(owed), "unexpected tool result")
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            require(isinstance(block.get("input", {}), dict), "input must be an object")
            require(block["type"] != "thinking" or block["signature"] == f"signed {block['thinking']}", "bad signature")
        if message["role"] == "assistant":
            turns.append(("assistant", "".join(block.get("text", "") for block in blocks)))
        else:
            turns += [("user", block["text"]) if "text" in block else ("tool", block["content"]) for block in blocks]
    require(len(body["messages"]) % 2, "the conversation must end with the user's side")
    return turns


def _read_responses(body, headers):
    require(headers.get("authorization"), "a key is required")
    require(
        set(body)
        <= {"model", "stream", "store", "input", "tools", "max_output_tokens", "prompt_cache_key", "reasoning"},
        "unknown parameter",
    )
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is too small")
    for tool in body.get("tools", []):
        _check_tool(tool["name"], tool["parameters"])
    turns, owed, items = [], [], body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind, role = item.get("type", "message"), item.get("role", "assistant")
        if kind == "function_call_output":
            require(item["call_id"] in owed, "no tool call found for an output")
            owed.remove(item["call_id"])
            turns.append(("tool", item["output"]))
        elif role == "user":
            require(not owed, "no tool output found for a call")
            turns.append(("user", item["content"]))
        elif role == "assistant":
            if kind == "reasoning":
                require(item["encrypted_content"] == f"sealed by {body['model']}", "cannot decrypt the reasoning")
                require("id" in following, "reasoning was given without its following item")
            if kind == "function_call":
                owed.append(item["call_id"])
            if turns[-1][0] != "assistant":
                turns.append(("assistant", ""))
    require(not owed and turns[-1][0] != "assistant", "the conversation must end with the user's side")
    return turns


def _halves(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _counted(reply, usage):
    """Return the field that reports `usage`, unless the reply is one that counts nothing."""
    return {"usage": usage} if reply.tokens else {}


def _finish(reply, usual):
    return usual if reply.finish is None else reply.finish or None


def _chat_events(reply, request):
    def chunk(delta=None, finish=None, **more):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        envelope = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": request.body["model"]}
        return f"data: {json.dumps({**envelope, 'choices': choices, **more})}\n\n"

    yield chunk({"role": "assistant"})
    for piece in _halves(reply.thinking) if reply.thinking else ():
        yield chunk({"reasoning_content": piece})
    for piece in _halves(reply.text):
        yield chunk({"content": piece})
    if reply.explanation:
        yield chunk({"refusal": reply.explanation})
    for index, (name, arguments) in enumerate(reply.calls):
        opening = {"id": f"call_{request.step}_{index}", "type": "function", "function": {"name": name}}
        yield chunk({"tool_calls": [{"index": index, **opening}]})
        for piece in _halves(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    usual = "tool_calls" if reply.calls else "stop"
    yield chunk({}, _finish(reply, {"cut_off": "length", "refused": "content_filter"}.get(reply.stop, usual)))
    if request.body.get("stream_options", {}).get("include_usage") and reply.tokens:
        details = {"prompt_tokens_details": {"cached_tokens": 40}}
        yield chunk(
            usage={"prompt_tokens": reply.tokens, "completion_tokens": 10, "total_tokens": reply.tokens + 10, **details}
        )
    yield "data: [DONE]\n\n"


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _responses_events(reply, request):
    items = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        items.append(
            {"type": "reasoning", "summary": summary, "encrypted_content": f"sealed by {request.body['model']}"}
        )
    if reply.text or reply.explanation:
        said = {"type": "output_text", "text": reply.text, "annotations": []}
        part = {"type": "refusal", "refusal": reply.explanation or reply.text} if reply.stop == "refused" else said
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": [part]})
    for index, (name, arguments) in enumerate(reply.calls):
        named = {"type": "function_call", "call_id": f"call_{request.step}_{index}", "name": name}
        items.append({**named, "arguments": "".join(_halves(arguments)), "status": "completed"})
    yield event("response.created", response={"id": "r", "status": "in_progress"})
    for index, item in enumerate(items):
        for piece in _halves(reply.text) if item["type"] == "message" else ():
            yield event("response.output_text.delta", output_index=index, delta=piece)
        yield event(
            "response.output_item.done", output_index=index, item={"id": f"item_{request.step}_{index}", **item}
        )
    usage = {"input_tokens": reply.tokens, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 40}}
    response = {"id": "r", "status": "completed", "incomplete_details": None}
    finish = _finish(reply, "max_output_tokens" if reply.stop == "cut_off" else "completed")
    kind = "completed"
    if finish == "failed":
        kind = "failed"
        response |= {"status": "failed", "error": {"code": "server_error", "message": "It failed."}}
    elif finish in ("completed", "cancelled", "in_progress", "queued"):
        response["status"] = finish
    else:
        kind = "incomplete"
        response |= {"status": "incomplete", "incomplete_details": {"reason": finish}}
    if finish:
        yield event(f"response.{kind}", response=response | _counted(reply, usage))


def _messages_events(reply, request):
    blocks = []
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _halves(reply.thinking)]
        deltas.append({"type": "signature_delta", "signature": f"signed {reply.thinking}"})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in _halves(reply.text)]))
    for index, (name, arguments) in enumerate(reply.calls):
        opening = {"type": "tool_use", "id": f"toolu_{request.step}_{index}", "name": name, "input": {}}
        pieces = _halves(arguments or "")
        blocks.append((opening, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]))

    usage = {"input_tokens": reply.tokens - 40, "cache_read_input_tokens": 40, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": request.body["model"], "content": []}
    yield event("message_start", message=message | _counted(reply, usage))
    yield event("ping")
    for index, (opening, deltas) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=opening)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    stop = {"cut_off": "max_tokens", "refused": "refusal"}.get(reply.stop, "tool_use" if reply.calls else "end_turn")
    delta = {"stop_reason": _finish(reply, stop)}
    if reply.explanation:
        delta["stop_details"] = {"type": "refusal", "explanation": reply.explanation}
    yield event("message_delta", delta=delta, **_counted(reply, {"output_tokens": 10}))
    yield event("message_stop")
