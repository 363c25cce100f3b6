"""Checks that run from the controller, and peers that misbehave."""
import contextlib
import http.client
import json
import socket
import threading

from .controller import Controller
from .http import exchange
from .namespace import Namespace
from .waiting import wait_for

SITE = "shop"


def apply_checks(controller, kind, common=None, **checks):
    """Apply checks of one kind, each with the `common` keys, to a subcloud with no agent."""
    specs = {name: {"kind": kind, "retry_max": "1s", **(common or {}), **spec}
             for name, spec in checks.items()}
    controller.apply(json.dumps({"subclouds": {SITE: {"access": "none"}}, "checks": specs}))


def wait_reason(controller, check, status, start, subcloud=SITE):
    """Wait for this status with a reason that begins so, and return the reason."""
    def reached():
        seen = controller.check(subcloud, check)
        reason = seen["reason"].removeprefix(f"{seen.get('host')}: ")
        assert seen["status"] == status and reason.startswith(start), seen
        return reason
    return wait_for(reached, f"{check} to be {status}: {start}")


def controller_with_hosts(lab, hosts, *args):
    """One that resolves names from this file alone, as does whatever runs under its `wrapper`."""
    private = Namespace(lab, "mount")
    (lab.folder / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
    private.run("mount", "--bind", lab.folder / "nsswitch.conf", "/etc/nsswitch.conf")
    private.run("mount", "--bind", hosts, "/etc/hosts")
    controller = lab.controller(*args, wrapper=private.wrapper, env={"RESOLV_MULTI": "on"})
    controller.wrapper = private.wrapper
    return controller


class NamespacedController(Controller):
    """Not yet started. It runs in the namespace `network`, so the test uses its Unix socket."""

    def __init__(self, lab, network, *args, listen=None):
        super().__init__(lab, *args, wrapper=network.wrapper)
        self.network = network
        if listen:
            self.argv[self.argv.index("--agent-listen") + 1] = listen
        network.run("ip", "link", "set", "lo", "up")

    def api(self, method, path, body=None):
        [listener] = [each for each in self.data.iterdir() if each.is_socket()]
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(listener))
        return exchange(connection, method, f"/api/v1{path}", body,
                        {"Authorization": f"Bearer {self.token}"})

    def cli(self, *args, **options):
        return super().cli(*args, **options, env={"MUSTER_URL": None, "MUSTER_TOKEN": None,
                                                  "MUSTER_CONFIG": self.data / "client.yaml"})

    def link_to(self, site, name, prefix):
        """Join the namespace `site` to ours by a veth. Our end is PREFIX.1, and its PREFIX.2."""
        self.network.run("ip", "link", "add", name, "type", "veth", "peer", "name", name,
                         "netns", site.holder.pid)
        for number, end in enumerate([self.network, site], 1):
            end.run("ip", "address", "add", f"{prefix}.{number}/24", "dev", name)
            end.run("ip", "link", "set", name, "up")


class Peer:
    """A server that gives each connection to `behave(connection, stopping)` on a thread."""

    def __init__(self, behave):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.behave = behave
        self.accepted = 0
        self.ended = 0
        self.stopping = threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while not self.stopping.is_set():
                connection, _ = self.listener.accept()
                self.accepted += 1
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with connection, contextlib.suppress(OSError):
            self.behave(connection, self.stopping)
        self.ended += 1

    def close(self):
        self.stopping.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def stay_silent(connection, stopping):
    """Ends when the other side hangs up."""
    while connection.recv(4096) and not stopping.is_set():
        pass


def answer(first, then=b"", pause_s=0.0):
    """Read a request and send `first`, and after it `then` for as long as the other side reads."""
    def behave(connection, stopping):
        connection.recv(65536)
        connection.sendall(first)
        while then and not stopping.wait(pause_s):
            connection.sendall(then)
        stay_silent(connection, stopping)
    return behave
