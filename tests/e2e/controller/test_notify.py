"""What the daemons tell a service manager, heard on a socket of the test's own."""
import socket
import threading

import pytest

from harness import Agent, wait_for

WATCHDOG_US = 400_000
FEED = "WATCHDOG=1"


class Manager(threading.Thread):
    """Reads all the time, since a full queue would hold the daemon up."""

    def __init__(self, address):
        super().__init__()
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("\0" + address[1:] if address[0] == "@" else address)
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": WATCHDOG_US}
        self.lines = []

    def run(self):
        while message := self.socket.recv(4096):
            self.lines += message.decode().split("\n")

    def hear(self, line):
        """Wait for the line, and return those before it, but for feeds of the watchdog."""
        wait_for(lambda: line in self.lines, f"{line} from the daemon")
        return [each for each in self.lines[:self.lines.index(line)] if each != FEED]

    def hear_feeds(self):
        before = self.lines.count(FEED)
        wait_for(lambda: self.lines.count(FEED) > before + 1)


@pytest.fixture(params=["", "@"], ids=["path", "abstract"])
def manager(lab, request):
    manager = Manager(f"{request.param}{lab.folder}/notify")
    manager.start()
    yield manager
    manager.socket.shutdown(socket.SHUT_RD)
    manager.join()
    manager.socket.close()


def test_the_controller_is_ready_after_a_load_that_the_watchdog_waits_for(lab, manager):
    controller = lab.controller(env=manager.env, start=False).start(wait=False)
    assert manager.hear("STATUS=serving") == [
        f"WATCHDOG_USEC={WATCHDOG_US + 15 * 60_000_000}", f"WATCHDOG_USEC={WATCHDOG_US}", "READY=1"]
    assert controller.api("GET", "/readyz").ok
    manager.hear_feeds()
    controller.stop()
    manager.hear("STOPPING=1")


def test_a_controller_without_its_database_has_started(lab, manager):
    lab.controller("--database", f"postgresql://muster@127.0.0.1:{lab.port()}/muster",
                   env=manager.env, start=False).start(wait=False)
    assert manager.hear("STATUS=waiting for the database") == ["READY=1"]
    manager.hear_feeds()


def test_the_agent_is_ready_with_no_controller_and_its_children_know_of_no_manager(
        lab, controller, manager):
    (lab.folder / "token").write_text(controller.join_token("berlin") + "\n")
    controller.apply("""checks: {unseen: {kind: command, expect: "0", run:
        [sh, -c, "cat /proc/self/environ /proc/$PPID/environ | grep -cz ^NOTIFY_SOCKET; true"]}}""")
    controller.stop()
    Agent(lab, None, "host-1", "--join-file", lab.folder / "token", env=manager.env).start()
    assert manager.hear("STATUS=joining") == ["READY=1"]
    manager.hear_feeds()
    controller.start()
    manager.hear("STATUS=connected as berlin/host-1")
    controller.wait_check("berlin", "unseen", "in-sync")


def test_a_wrong_socket_is_named(lab):
    result = lab.run("musterd", "--data", "data", env={"NOTIFY_SOCKET": "nowhere"})
    assert result.status == 1 and "NOTIFY_SOCKET does not name a Unix socket" in result.stderr
