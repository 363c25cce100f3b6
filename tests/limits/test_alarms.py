"""Heartbeats, recovery commands, and delivery to an Alertmanager."""
import json
import re
import signal
import subprocess
import time
from http.client import parse_headers
from itertools import pairwise

import pytest

from edges import apply, must, names, raise_alarms, takes, try_both_sides
from harness import is_alive, wait_for
from harness.health import events, set_pace, start_site
from harness.network import stay_silent
from harness.servers.prometheus import delivery, set_admin
from trials import KIB, MIB, row

HEARTBEATS, ALARMS = "Heartbeats and recovery", "Alarms, events and delivery"


def set_networks(controller, *groups):
    return apply(controller, groups={f"g{number}": {"heartbeat": {"networks": networks}}
                                     for number, networks in enumerate(groups)})


def udp_sockets(port):
    """The size of the buffer of each."""
    listed = subprocess.check_output(["ss", "-Hulnm", f"sport = :{port}"], text=True)
    return [int(size) for size in re.findall(r"\brb(\d+)", listed)]


@pytest.mark.parametrize("limit, networks", [
    row(HEARTBEATS, "UDP networks", 4, lambda addresses: dict(zip(names(99), addresses))),
    row(HEARTBEATS, "Addresses in", 16, lambda addresses: {"a": addresses})])
def test_the_networks_of_a_group(lab, controller, limit, networks):
    port = lab.port()
    try_both_sides(controller, lambda count: set_networks(
        controller, networks([f"127.0.0.{n + 1}:{port}" for n in range(count)])), limit)


@pytest.mark.limit(HEARTBEATS, "UDP addresses")
@pytest.mark.limit(HEARTBEATS, "Buffer of")
def test_udp_sockets(lab, controller):
    port = lab.port()
    groups = [{"a": f"127.0.0.{n + 1}:{port}"} for n in range(128)]

    def sockets():
        return udp_sockets(port) + udp_sockets(controller.agent_port)
    must(set_networks(controller, *groups[:127]))
    wait_for(lambda: len(sockets()) == 128)
    assert "more than 128" not in controller.log
    must(set_networks(controller, *groups))
    controller.wait_log("more than 128")
    # The kernel doubles what is asked for, and gives all but root no more than its own limit.
    allowed = min(4 * MIB, int(open("/proc/sys/net/core/rmem_max").read()))
    assert sockets() in ([8 * MIB] * 128, [2 * allowed] * 128)


@pytest.mark.limit(HEARTBEATS, "Time that")
def test_a_recovery_command_that_hangs(lab, skipping, clock):
    note = lab.folder / "pid"
    set_pace(skipping, on_failure=["sh", "-c", f"sleep 600 & echo $! > {note}; wait"])
    start_site(skipping, "berlin", 2)[0].kill()
    child = wait_for(lambda: note.exists() and note.read_text().strip())
    clock.expect(60, lambda: not is_alive(child))
    [event] = wait_for(lambda: events(skipping, "recovery-failed"))
    assert "killed after 1m" in event["message"]


class Receiver:
    """Stands in for an Alertmanager. It answers with `status`, and a body of `size` bytes."""

    def __init__(self, peer, status=200, size=0):
        self.status, self.size = status, size
        self.asked_at, self.taken = [], []
        self.url = f"http://{peer(self.serve).address}"

    def serve(self, connection, _):
        with connection.makefile("rb") as request:
            request.readline()
            alerts = json.loads(request.read(int(parse_headers(request)["Content-Length"])))
        status = self.status
        self.asked_at.append(time.monotonic())
        self.taken += alerts if status == 200 else []
        connection.sendall(b"HTTP/1.1 %d X\r\nConnection: close\r\n\r\n" % status)
        connection.sendall(bytes(self.size))


@pytest.mark.limit(ALARMS, "One request")
def test_the_size_of_a_reply(lab, peer):
    at, over = Receiver(peer, size=256 * KIB), Receiver(peer, size=256 * KIB + 1)
    controller = lab.controller("--alertmanager", at.url, "--alertmanager", over.url)
    set_admin(controller, "locked", "h")
    wait_for(lambda: at.taken and delivery(controller, "failures_total", over.url) >= 2)
    assert delivery(controller, "failures_total", at.url) == 0


@pytest.mark.limit(ALARMS, "One request")
def test_the_time_for_a_reply(lab, peer):
    silent = peer(stay_silent)
    lab.controller("--alertmanager", f"http://{silent.address}")
    wait_for(lambda: silent.accepted)
    takes(10, lambda: silent.ended)
    wait_for(lambda: silent.accepted > 1)


@pytest.mark.limit(ALARMS, "One request")
@pytest.mark.parametrize("status, dropped", [(400, 1), (422, 1), (404, 0), (503, 0)])
def test_a_refusal(lab, peer, status, dropped):
    receiver = Receiver(peer)
    controller = lab.controller("--alertmanager", receiver.url)
    wait_for(lambda: receiver.asked_at)  # It gets no alerts until it has accepted an empty list.
    receiver.status = status
    set_admin(controller, "locked", "h")
    asked = len(receiver.asked_at)
    wait_for(lambda: len(receiver.asked_at) > asked + 1 or
             delivery(controller, "dropped_total", receiver.url))
    assert delivery(controller, "queue_length", receiver.url) == 1 - dropped


@pytest.mark.limit(ALARMS, "One request")
def test_the_pauses_between_tries(lab, peer):
    receiver = Receiver(peer, 503)
    lab.controller("--alertmanager", receiver.url)
    wait_for(lambda: len(receiver.asked_at) >= 8)
    pauses = [later - earlier for earlier, later in pairwise(receiver.asked_at[:8])]
    assert pauses == pytest.approx([0.25, 0.5, 1, 2, 4, 8, 10], abs=1)


@pytest.mark.limit(ALARMS, "Clears that")
@pytest.mark.parametrize("subclouds, checks", [(100, 10), (143, 7)], ids=["1000", "1001"])
def test_stored_clears(lab, peer, subclouds, checks):
    receiver = Receiver(peer, 503)
    controller = lab.controller("--alertmanager", receiver.url)
    raise_alarms(controller, subclouds, checks)
    must(apply(controller, "?prune=true", checks={}))
    wait_for(lambda: controller.status()["alarms"]["minor"] == 0)
    controller.stop()
    receiver.status = 200
    controller.start()
    wait_for(lambda: len(receiver.taken) >= 1000 and
             not delivery(controller, "queue_length", receiver.url))
    assert len({alert["labels"]["entity"] for alert in receiver.taken}) == 1000


@pytest.mark.limit(ALARMS, "Sending the queue")
def test_a_stop_with_a_queue(lab, peer):
    controller = lab.controller("--alertmanager", f"http://{peer(stay_silent).address}")
    set_admin(controller, "locked", "h")
    controller.send(signal.SIGTERM)
    takes(2, lambda: not controller.running)
    assert controller.wait() == 0
