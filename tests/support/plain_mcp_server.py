"""An MCP server over HTTP with sessions, as before the revision of 2026. It lists whatever tools it is given."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = message["method"]
        session = self.headers["Mcp-Session-Id"]
        if server.refusal:
            self.answer(server.refusal, message)
        elif method == "initialize":
            server.opened += 1
            server.session = str(server.opened)
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
            self.answer(200, message, result={"protocolVersion": "2025-06-18", **about})
        elif session is None or session != server.session:
            status = server.expired_status if session else 400
            self.answer(status, message, error={"code": -32000, "message": "No valid session ID"})
        elif "id" not in message:
            self.answer(202, message)
        elif method == "tools/list":
            self.answer(200, message, result={"tools": server.tools})
        elif method == "tools/call":
            self.call(message)
        else:
            self.answer(200, message, result={})

    def call(self, message):
        """Note the call. The argument `then` has the session end after the answer, or in its place."""
        arguments = message["params"]["arguments"]
        self.server.calls.append(arguments)
        if "then" in arguments:
            self.server.session = None
        if arguments.get("then") == "vanish":
            self.answer(404, message)
        else:
            self.answer(200, message, result={"content": [{"type": "text", "text": "made"}]})

    def answer(self, status, message, **fields):
        body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), **fields}).encode() if fields else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if message["method"] == "initialize" and status == 200:
            self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def plain_mcp_server(tools, expired_status=404):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tools = tools
        server.expired_status = expired_status
        server.refusal = None  # a status, with which every message is answered
        server.calls = []
        server.opened = 0
        server.session = None
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
