"""Servers on loopback, for tests of the network rules."""

import random
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Echo(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        body = f"served {self.path}\n".encode() + self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_CONNECT = do_GET


@contextmanager
def web_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Echo) as server:
        server.seen, server.port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def spare_port():
    """For a program that must bind it itself. The kernel gives none this low to a test that asks for any port."""
    while True:
        port = random.randrange(20_000, 28_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
