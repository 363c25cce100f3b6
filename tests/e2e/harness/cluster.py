"""Controllers that share a PostgreSQL database, each over a line that a test can cut."""
import base64
import contextlib
import os
import select
import shutil
import socket

from .network import Peer
from .servers.postgresql import Postgresql
from .waiting import wait_for


class Line(Peer):
    """A relay to the server. When it is cut nothing crosses it, and neither end is told."""

    def __init__(self, server_port):
        self.server_port = server_port
        self.cut = False
        self.trap = None
        super().__init__(self.relay)
        self.port = self.listener.getsockname()[1]

    def cut_at_commit_of(self, text, delivered):
        """Cut it at the COMMIT of the next transaction that holds `text`: just after that has gone
        through to the server, or just before."""
        self.trap = text.encode(), delivered

    def relay(self, client, stopping):
        with socket.create_connection(("127.0.0.1", self.server_port)) as server:
            marked = lost = False
            while not stopping.is_set() and not (lost and not self.cut):
                if self.cut:
                    lost = True
                    stopping.wait(0.05)
                    continue
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if not (data := source.recv(1 << 20)):
                        return
                    trap = self.trap if source is client else None
                    marked |= bool(trap) and trap[0] in data
                    sprung = marked and trap and b"COMMIT" in data
                    if sprung:
                        self.cut, self.trap = True, None
                    if not self.cut or (sprung and trap[1]):
                        (server if source is client else client).sendall(data)


class Cluster:
    """`first` leads at the start, and `second` stands by. Their URLs also name any `replica`."""

    def __init__(self, lab, *args, replicated=False):
        self.lab = lab
        self.server = Postgresql(lab)
        self.database = self.server.new_database()
        self.replica = self.server.synchronous_replica() if replicated else None
        (lab.folder / "shared.key").write_text(os.urandom(32).hex())
        self.lines = {}
        self.first = self.add(*args)
        self.first.wait_log("is ready")
        self.second = self.add(*args)
        self.second.wait_log("standing by")
        shutil.copy(self.first.data / "admin.token", self.second.data)
        wait_for(self.tokens_name_both, "the leader to know of the standby")

    def add(self, *args):
        line = Line(self.server.port)
        ports = f"{line.port},127.0.0.1:{self.replica.port}" if self.replica else line.port
        url = self.server.url(self.database, ports) + "?sslmode=disable&gssencmode=disable"
        controller = self.lab.controller("--database", url, "--key-file", "../shared.key", *args,
                                         start=False).start(wait=False)
        self.lines[controller] = line
        return controller

    def tokens_name_both(self):
        payload = self.first.join_token("x").split(".")[1]
        return b":%d" % self.second.agent_port in base64.urlsafe_b64decode(payload + "==")

    def leader(self, *among):
        """Wait until one of these, or else of both, is ready, and return it."""
        def ready():
            for each in among or (self.first, self.second):
                with contextlib.suppress(OSError):
                    if each.api("GET", "/readyz").ok:
                        return each
        return wait_for(ready, "a leader")

    def close(self):
        for line in self.lines.values():
            line.close()
