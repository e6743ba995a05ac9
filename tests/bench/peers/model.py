"""A stand-in model that streams as hosted ones do: over connections that stay open, and a few letters at a time."""

import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.standin import event

CHUNK_LETTERS = 4
CHUNK_SECONDS = 0.002
_OUTPUT_TOKENS = 100


def _chunks(value):
    text = _as_text(value)
    return [text[start : start + CHUNK_LETTERS] for start in range(0, len(text), CHUNK_LETTERS)]


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _messages_events(reply, number, model, tokens):
    """Yield a reply in Anthropic's Messages API."""
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield event("message_start", message=message | {"usage": usage})
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for chunk in _chunks(reply.text):
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": chunk})
    yield event("content_block_stop", index=0)
    for index, (call_id, call) in enumerate(reply.calls.items(), start=1):
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        yield event("content_block_start", index=index, content_block=block)
        for chunk in _chunks(call.arguments):
            yield event("content_block_delta", index=index, delta={"type": "input_json_delta", "partial_json": chunk})
        yield event("content_block_stop", index=index)
    stop = "tool_use" if reply.calls else "end_turn"
    yield event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": _OUTPUT_TOKENS})
    yield event("message_stop")


def _responses_events(reply, number, model, tokens):
    """Yield a reply in OpenAI's Responses API."""
    response = {"id": f"resp_{number}", "model": model}
    yield event("response.created", response=response | {"status": "in_progress"})
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    yield from _item_events(0, message | {"content": []}, {"content": content}, "output_text", reply.text)
    for index, (call_id, call) in enumerate(reply.calls.items(), start=1):
        item = {"id": f"item_{number}_{index}", "call_id": call_id, "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        kind, field = "function_call", "arguments"
        if isinstance(call.arguments, str):
            kind, field = "custom_tool_call", "input"
        text = _as_text(call.arguments)
        yield from _item_events(index, item | {"type": kind, field: ""}, {field: text}, f"{kind}_{field}", text)
    usage = {"input_tokens": tokens, "output_tokens": _OUTPUT_TOKENS, "total_tokens": tokens + _OUTPUT_TOKENS}
    yield event("response.completed", response=response | {"status": "completed", "usage": usage})


def _item_events(index, empty, filling, delta_kind, text):
    yield event("response.output_item.added", output_index=index, item=empty)
    for chunk in _chunks(text):
        yield event(f"response.{delta_kind}.delta", item_id=empty["id"], output_index=index, delta=chunk)
    yield event("response.output_item.done", output_index=index, item=empty | filling | {"status": "completed"})


_APIS = {"/v1/messages": _messages_events, "/v1/responses": _responses_events}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        events = _APIS.get(self.path.partition("?")[0])
        if events is None:
            self.send_error(404)
            return
        body = json.loads(raw)
        reply = self.server.job.answer(raw, [tool.get("name") for tool in body.get("tools", [])])
        stream = list(events(reply, time.monotonic_ns(), body["model"], len(raw) // 4))
        self.server.events_sent.append(len(stream))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for one in stream:
            time.sleep(CHUNK_SECONDS)
            self._send_chunk(one.encode())
        self._send_chunk(b"")

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class StreamingModel(ThreadingHTTPServer):
    """Answers on loopback with the replies of one job, for the length of a `with` block."""

    request_queue_size = socket.SOMAXCONN
    block_on_close = False

    def __init__(self, job):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.job = job
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events_sent = []  # a count for each reply
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
