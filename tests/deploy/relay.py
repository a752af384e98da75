"""Stands between a worker and the S3 server, to hold the worker at a chosen request."""

import selectors
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.target_port = self.server_address[1], target_port
        self.holds = lambda sent: False
        self.is_holding = False
        self.released = threading.Event()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.target_port)) as s3:
            ends = selectors.PollSelector()
            for end in (client, s3):
                ends.register(end, selectors.EVENT_READ)
            while True:
                source = ends.select()[0][0].fileobj
                if not (sent := source.recv(1 << 16)):
                    return
                if source is client and relay.holds(sent):
                    relay.is_holding = True
                    relay.released.wait()
                    return
                (s3 if source is client else client).sendall(sent)


@contextmanager
def relay_to(port):
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.released.set()
            relay.shutdown()
