"""A real HTTP server on loopback whose answers a test supplies. All its data is synthetic."""

import io
import json
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from headrace.options import Options
from headrace.rest.client import Client
from headrace.rest.feed import feed_of
from headrace.rest.server import Server
from headrace.rest.settings import Access, Resource, split_access
from headrace.validation import convert

ROWS = [{"id": n, "name": f"row {n}"} for n in range(1, 24)]


@dataclass
class Asked:
    method: str
    target: str
    headers: dict
    body: bytes
    port: int

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def page(self):
        return int(self.query.get("page", 1))


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may hang up on a page that it asked for ahead.
            super().handle()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = Asked(self.command, self.path, dict(self.headers), body, self.client_address[1])
        self.server.asked.append(asked)
        reply = self.server.answer(asked)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        headers = {"Content-Length": str(len(body)), **reply.headers}
        self.close_connection = int(headers["Content-Length"]) != len(body)
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serve(answer):
    """`answer(asked)` gives a Reply, bytes or a JSON value. The server has `.url` and `.asked`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.asked = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def replies(*answers):
    """Answer with each in turn, and then with the last one again."""
    waiting = list(answers)
    return lambda asked: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def page_of(asked, rows=ROWS, size=5):
    return rows[(asked.page - 1) * size :][:size]


@contextmanager
def open_feed(url, **settings):
    access, resource = split_access(settings)
    with closing(Client(Server.at(url), convert(access, Access))) as client:
        yield feed_of(client, convert(resource, Resource))


def fetch(url, cursor=None, **settings):
    """The NDJSON that the loader would get, and the next cursor."""
    out = io.BytesIO()
    with open_feed(url, **settings) as feed:
        cursor = feed.fetch(cursor, out, Options()).cursor
    return out.getvalue(), cursor


def records(url, **settings):
    return [json.loads(line) for line in fetch(url, **settings)[0].splitlines()]
