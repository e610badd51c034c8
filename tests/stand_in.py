"""A loopback stand-in for an outside web service."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

MAX_REQUESTS = 2_000


@dataclass
class Seen:
    method: str
    path: str
    params: dict
    headers: object
    json: object


@dataclass
class Says:
    """A reply. The body is bytes, an iterator of bytes to send piece by piece, or JSON data."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class StandIn(ThreadingHTTPServer):
    """Gives `replies` in turn and then repeats the last. A function is called with the request."""

    request_queue_size = 128

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = list(replies)
        self.seen = []
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, seen):
        with self.lock:
            self.seen.append(seen)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if len(self.seen) > MAX_REQUESTS:
            return Says(b"too many requests for a test", 418)
        reply = reply(seen) if callable(reply) else reply
        return reply if isinstance(reply, Says) else Says(reply)


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        params = dict(parse_qsl(url.query))
        seen = Seen(self.command, url.path, params, self.headers, json.loads(sent or "null"))
        says = self.server.answer(seen)
        body = says.body
        if not isinstance(body, Iterator):
            body = [body if isinstance(body, bytes) else json.dumps(body).encode()]
        with suppress(ConnectionError):  # a client hangs up on a reply that is too long or slow
            self.send_response(says.status)
            for name, value in says.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in body:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *_):
        pass
