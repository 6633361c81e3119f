"""A loopback proxy that puts a database 20 ms away, and counts the round trips to it."""

import queue
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

ROUND_TRIP_SECONDS = 0.020
_BLOCK = 1 << 18
_BLOCKS_IN_FLIGHT = 32  # 8 MiB, a wide TCP window.


class Proxy(socketserver.ThreadingTCPServer):
    """A round trip is each time that a client speaks first, or after the server has."""

    daemon_threads = True

    def __init__(self, dsn: str) -> None:
        super().__init__(("127.0.0.1", 0), _Link)
        url = urlsplit(dsn)
        self.database = (url.hostname, url.port)
        self.dsn = dsn.replace(f":{url.port}/", f":{self.server_address[1]}/")
        self.round_trips = 0


@contextmanager
def far_away(dsn: str) -> Iterator[Proxy]:
    with Proxy(dsn) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Link(socketserver.BaseRequestHandler):
    server: Proxy
    answered = True

    def handle(self) -> None:
        with socket.create_connection(self.server.database) as database:
            back = threading.Thread(target=self._carry, args=(database, self.request))
            back.start()
            self._carry(self.request, database)
            back.join()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(_BLOCKS_IN_FLIGHT)
        delivery = threading.Thread(target=self._deliver, args=(in_flight, sink))
        delivery.start()
        with suppress(ConnectionError):
            while block := source.recv(_BLOCK):
                if source is self.request and self.answered:
                    self.server.round_trips += 1
                    self.answered = False
                in_flight.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, block))
        in_flight.put((0, b""))
        delivery.join()

    def _deliver(self, in_flight: queue.Queue[tuple[float, bytes]], sink: socket.socket) -> None:
        for due, block in iter(in_flight.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            if sink is self.request:
                self.answered = True
            with suppress(ConnectionError):
                sink.sendall(block)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
