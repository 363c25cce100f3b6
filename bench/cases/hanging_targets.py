"""Whether 2,000 targets that hang delay the audits of 100 that answer.

Each of the 100 is due at most a second after its last answer. A sample is the 99th percentile of
the times between two requests, as the target sees them. Those that hang take the connection and
say nothing, and are tried again as soon as they time out.
"""
import resource
import selectors
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from statistics import median, quantiles

from figures import Figure, require
from lab import Lab

LIVE = 100
HANGING = 2000
ROUND_S = 6  # Longer than the timeout, so that each round sees them all start again.
TIMEOUT = "5s"
RATIO_MAX = 1.05
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

# A process of its own, so that its work does not delay the live targets' answers.
SILENT_SERVER = f"""
import collections, socket
listener = socket.create_server(("127.0.0.1", 0), backlog={HANGING})
print(listener.getsockname()[1], flush=True)
held = collections.deque(maxlen={2 * HANGING})
while True:
    held.append(listener.accept())
"""


class Targets:
    """The live ones, each with a path of its own."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=LIVE)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.asked: dict[bytes, list[float]] = defaultdict(list)
        self.sockets = selectors.DefaultSelector()
        self.sockets.register(self.listener, selectors.EVENT_READ, self.listener)
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            for key, _ in self.sockets.select():
                if key.data is self.listener:
                    connection = self.listener.accept()[0]
                    self.sockets.register(connection, selectors.EVENT_READ, connection)
                else:
                    self.read(key.data)

    def read(self, connection: socket.socket) -> None:
        with suppress(OSError):
            request = connection.recv(4096)
            if request:
                self.asked[request.split()[1]].append(time.monotonic())
                connection.sendall(REPLY)
        self.sockets.unregister(connection)
        connection.close()

    def longest_gap_s(self) -> float:
        asked: dict[bytes, list[float]] = defaultdict(list)
        self.asked = asked
        time.sleep(ROUND_S)
        self.asked = defaultdict(list)
        require(sum(len(times) > 1 for times in asked.values()) == LIVE,
                "some live targets were not audited twice in a round")
        return quantiles((b - a for times in asked.values() for a, b in pairwise(times)), n=100)[-1]


def add_targets(lab: Lab, name: str, count: int, **spec: str) -> None:
    lab.apply(subclouds={f"{name}-{number}": {"access": "none"} for number in range(count)},
              checks={name: {"select": f"subcloud={name}-*", "timeout": TIMEOUT, **spec}})


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    targets = Targets()
    add_targets(lab, "live", LIVE, kind="http", url=f"http://{targets.address}/${{subcloud}}",
                interval="1s")
    lab.cli("wait", "--for", "in-sync")
    alone = [targets.longest_gap_s() for _ in range(rounds)]
    yield Figure("between audits, alone", alone)

    lab.spawn("silent", sys.executable, "-c", SILENT_SERVER)
    lab.wait_for(lambda: lab.log("silent").endswith("\n"), "the silent server")
    add_targets(lab, "hanging", HANGING, kind="tls", retry_max="100ms",
                address=f"127.0.0.1:{int(lab.log('silent'))}")
    crowded = [targets.longest_gap_s() for _ in range(rounds)]
    require("check hanging: timeout" in lab.log("musterd"), "no target hung")
    require("check live:" not in lab.log("musterd"), "the audit of a live target failed")
    yield Figure(f"beside {HANGING} that hang", crowded, ideal=median(alone), ratio_max=RATIO_MAX)
