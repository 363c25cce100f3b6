"""Clients that do what an open dashboard does: follow the events, and refresh the overview."""
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from api import Api
from figures import require
from lab import Lab

REFRESH_S = 1
OVERVIEW = ["/status", "/map", "/causes"]
READ_BYTES = 1 << 20


def refresh(client: Api) -> None:
    for route in OVERVIEW:
        client.exchange("/api/v1" + route)


class Dashboards:
    """They are all open once this is made. One thread then plays them until it is closed."""

    def __init__(self, lab: Lab, count: int) -> None:
        self.count = count
        self.clients = [lab.connect() for _ in range(count)]
        self.followers = [lab.connect() for _ in range(count)]
        for client, follower in zip(self.clients, self.followers):
            follower.connection.request("GET", "/api/v1/events/stream", None, follower.headers)
            refresh(client)
        self.closing = threading.Event()
        self.thread = ThreadPoolExecutor(1)
        self.playing = self.thread.submit(self.play)

    def play(self) -> None:
        streams = [follower.connection.sock for follower in self.followers]
        began, refreshes = time.monotonic(), 0
        while self.count and not self.closing.is_set():
            wait_s = began + refreshes * REFRESH_S / self.count - time.monotonic()
            for stream in select.select(streams, [], [], max(wait_s, 0))[0]:
                require(stream.recv(READ_BYTES), "a stream of events has ended")
            if wait_s <= 0:
                refresh(self.clients[refreshes % self.count])
                refreshes += 1

    def close(self) -> None:
        self.closing.set()
        self.thread.shutdown()
        for api in self.clients + self.followers:
            api.close()
        self.playing.result()
