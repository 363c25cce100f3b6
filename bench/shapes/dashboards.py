"""Clients that do what an open dashboard does: follow the events, and refresh the overview."""
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from figures import require
from lab import Lab

REFRESH_S = 1
OVERVIEW = ["/status", "/map", "/causes"]
READ_BYTES = 1 << 20


class Dashboards:
    """One thread plays them all, from when this is made until it is closed."""

    def __init__(self, lab: Lab, count: int) -> None:
        self.lab, self.count = lab, count
        self.closing = threading.Event()
        self.thread = ThreadPoolExecutor(1)
        self.playing = self.thread.submit(self.play)

    def play(self) -> None:
        with ExitStack() as stack:
            clients = [stack.enter_context(closing(self.lab.connect())) for _ in range(self.count)]
            streams = []
            for _ in clients:
                follower = stack.enter_context(closing(self.lab.connect()))
                follower.connection.request("GET", "/api/v1/events/stream", None, follower.headers)
                streams.append(follower.connection.sock)

            began, refreshes = time.monotonic(), 0
            while clients and not self.closing.is_set():
                wait_s = began + refreshes * REFRESH_S / self.count - time.monotonic()
                for stream in select.select(streams, [], [], max(wait_s, 0))[0]:
                    require(stream.recv(READ_BYTES), "a stream of events has ended")
                if wait_s <= 0:
                    for route in OVERVIEW:
                        clients[refreshes % self.count].exchange("/api/v1" + route)
                    refreshes += 1

    def close(self) -> None:
        self.closing.set()
        self.thread.shutdown()
        self.playing.result()
