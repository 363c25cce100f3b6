"""What the daemons tell a service manager, heard on a socket of the test's own."""
import signal
import socket

import pytest

from harness import DEADLINE_S, Agent

WATCHDOG_US = 400_000


class Manager:
    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0", 1))
        self.socket.settimeout(DEADLINE_S)
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": WATCHDOG_US}

    def hear(self, line):
        """All lines up to the message that has this one, but for earlier feeds of the watchdog."""
        heard = []
        for _ in range(4 * DEADLINE_S * 1_000_000 // WATCHDOG_US):
            message = self.socket.recv(4096).decode().split("\n")
            if line in message:
                return heard + message
            heard += [each for each in message if each != "WATCHDOG=1"]
        raise AssertionError(f"no {line} in {heard}")

    def hear_stop(self, process):
        process.send(signal.SIGTERM)
        self.hear("STOPPING=1")
        self.socket.close()  # A queue that nobody reads would hold each message up.
        assert process.wait() == 0


@pytest.fixture(params=["", "@"], ids=["path", "abstract"])
def manager(lab, request):
    manager = Manager(f"{request.param}{lab.folder}/notify")
    yield manager
    manager.socket.close()


def test_the_controller_is_ready_after_a_load_that_the_watchdog_waits_for(lab, manager):
    controller = lab.controller(env=manager.env, start=False).start(wait=False)
    assert manager.hear("READY=1") == [f"WATCHDOG_USEC={WATCHDOG_US + 15 * 60_000_000}",
                                       f"WATCHDOG_USEC={WATCHDOG_US}", "READY=1", "STATUS=serving"]
    assert controller.api("GET", "/readyz").ok
    manager.hear("WATCHDOG=1")
    manager.hear_stop(controller)


def test_a_controller_without_its_database_has_started(lab, manager):
    controller = lab.controller("--database", f"postgresql://muster@127.0.0.1:{lab.port()}/muster",
                                env=manager.env, start=False).start(wait=False)
    assert manager.hear("READY=1") == ["READY=1", "STATUS=waiting for the database"]
    manager.hear("WATCHDOG=1")
    manager.hear_stop(controller)


def test_the_agent_is_ready_with_no_controller_and_its_children_know_of_no_manager(
        lab, controller, manager):
    (lab.folder / "token").write_text(controller.join_token("berlin") + "\n")
    controller.apply("""checks: {unseen: {kind: command, expect: "0", run:
        [sh, -c, "cat /proc/self/environ /proc/$PPID/environ | grep -cz ^NOTIFY_SOCKET; true"]}}""")
    controller.stop()
    Agent(lab, None, "host-1", "--join-file", lab.folder / "token", env=manager.env).start()
    assert manager.hear("READY=1") == ["READY=1", "STATUS=joining"]
    manager.hear("WATCHDOG=1")
    controller.start(wait=False)
    manager.hear("STATUS=connected as berlin/host-1")
    manager.socket.close()
    controller.wait_check("berlin", "unseen", "in-sync")


def test_a_wrong_socket_is_named(lab):
    result = lab.run("musterd", "--data", "data", env={"NOTIFY_SOCKET": "nowhere"})
    assert result.status == 1 and "NOTIFY_SOCKET does not name a Unix socket" in result.stderr
