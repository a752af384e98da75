"""A real HTTP server on loopback, as a webhook, a monitor or a token service."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.headers = self.headers
        status = self.server.statuses.get(self.path, 200)
        if self.path in self.server.busy_once:
            self.server.busy_once.remove(self.path)
            status = 503
        if self.path in self.server.validators and not self.server.validators[self.path](body):
            status = 400
        if status == 200:
            self.server.accepted.append((self.path, body))
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/sign-in")
        self.end_headers()
        # As some services do, it echoes what it was sent.
        self.wfile.write((self.server.answer or f"{self.path} {body}").encode())

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


class Web(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        # By path, where it is not 200.
        self.statuses = {}
        # Paths whose next request is refused.
        self.busy_once = set()
        # By path, a predicate that a request's body must satisfy.
        self.validators = {}
        self.accepted = []
        self.answer = ""
        # Of the last request.
        self.headers = {}

    def posts(self, path):
        return [json.loads(body) for to, body in self.accepted if to == path]


@contextmanager
def web_server():
    with Web() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
