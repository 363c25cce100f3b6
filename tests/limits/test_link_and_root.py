"""The limits of the agent link, and of replacing the root that it trusts."""
import json
import resource
import select
import signal
import socket
import struct
import time
from contextlib import ExitStack
from itertools import pairwise

import pytest

from harness import Agent, Swarm, wait_for
from harness.identity import events_of, fingerprints, saved
from harness.network import stay_silent
from harness.wire import ECHO, MARK, MESSAGE, PULSE, Wire, agent_credentials, alter_token, greet
from sites import RARELY, edge, movable_clock, padded
from trials import MIB

ROOT, LINK = "Agents' certificates and the root", "Agent link"
NO_PULSES = "groups: {default: {heartbeat: {period: 1h}}}"


def rotate(controller, *flags):
    controller.cli("ca", "rotate", "--wait", *flags)


def roots(controller):
    return fingerprints((controller.data / "ca.pem").read_text())


@pytest.mark.limit(ROOT, "CA rotations")
def test_the_rotations_that_an_agent_may_miss(controller):
    lost = controller.agent("lost")
    lost.stop()
    rotate(controller)
    back = controller.agent("back")
    back.stop()
    for _ in range(12):
        rotate(controller)
    back.start()
    controller.wait_check("back", "dc-cert", "in-sync")
    lost.start().wait_log("foreign CA")


@pytest.mark.limit(ROOT, "Hosts that `ca show` names")
@pytest.mark.parametrize("count", edge(20))
def test_the_hosts_that_ca_show_names(controller, count):
    controller.apply(NO_PULSES)
    controller.swarm(count, prefix="offline").stop()
    controller.swarm(count, prefix="frozen").send(signal.SIGSTOP)
    controller.cli("ca", "rotate")
    for key in "waiting", "offline":
        wait_for(lambda: controller.get("/ca")[key]["total"] == count)
        assert len(controller.get("/ca")[key]["hosts"]) == 20


@pytest.mark.limit(ROOT, "Dropped roots")
def test_the_dropped_roots_that_an_agent_remembers(controller):
    agent = controller.agent("site")
    agent.stop()
    dropped = [f"{number:064x}" for number in range(255)]
    (agent.state / "identity.json").write_text(
        json.dumps({**saved(agent.state), "dropped_roots": dropped}))
    agent.start().wait_log("connected to")
    for _ in range(2):
        dropped = [*roots(controller), *dropped]
        rotate(controller)
        wait_for(lambda: saved(agent.state)["dropped_roots"] == dropped[:256])


@pytest.mark.limit(ROOT, "`certificate-recovered` events")
def test_a_recovered_certificate_has_one_event_in_ten_minutes(lab):
    clock = movable_clock(lab)
    controller = lab.controller("--agent-cert-lifetime=1m", env=clock.env)
    agent = controller.agent("site")
    agent.stop()
    for minutes, events in (2, 1), (11, 1), (13, 2):
        clock.set(f"+{minutes}m")
        with Wire.dial(controller.agent_port, agent_credentials(agent)) as wire:
            wire.send("hello", protocol=1, roots=[])
            assert wire.expect("renew")["certificate"]
            wire.expect("goodbye")
        assert len(events_of(controller, "certificate-recovered")) == events


@pytest.mark.limit(LINK, "Log lines about clients")
def test_a_misbehaving_client_has_one_log_line_a_minute(lab):
    clock = movable_clock(lab)
    controller = lab.controller(env=clock.env)
    for seconds, lines in (0, 1), (50, 1), (61, 2):
        clock.set(f"+{seconds}")
        with Wire.dial(controller.agent_port) as wire:
            wire.send_frame(MESSAGE, b"not JSON")
            wire.expect("goodbye")
        assert controller.log.count("agent port: refused") == lines


@pytest.mark.limit(LINK, "A join token")
def test_the_longest_join_token(lab, controller):
    """Base64 cannot give every length. The added addresses are never tried."""
    token, address = controller.join_token("site"), f"127.0.0.1:{controller.agent_port}"

    def lengthened(size):
        spare = [f"{number:03}.{'x' * 60}.{'x' * 60}.invalid:1" for number in range(89)]
        tokens = (alter_token(token, addresses=[address, *spare, "x" * last + ".invalid:1"])
                  for last in range(1, 250))
        return next(each for each in tokens if len(each) >= size)
    assert len(lengthened(16_384)) == 16_384
    refused = Agent(lab, lengthened(16_385)).start()
    assert refused.wait() != 0 and "16,384" in refused.log
    Agent(lab, lengthened(16_384)).start()
    controller.wait_host("site", "host-1", "available")


@pytest.mark.limit(LINK, "Connections that are not yet admitted")
def test_the_connections_that_are_not_yet_admitted(controller):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        began = time.monotonic()
        oldest, second, *_ = [
            stack.enter_context(socket.create_connection(("127.0.0.1", controller.agent_port)))
            for _ in range(1024)]
        stack.enter_context(Wire.dial(controller.agent_port))
        assert time.monotonic() - began >= 2 and oldest.recv(1) == b""
        assert not select.select([second], [], [], 0)[0]
        controller.agent("site")


def dials(lab, controller, peer, behave, is_enough, timeout):
    """When each of an agent's first connections to such a server began, and when it ended."""
    spans = []

    def note(connection, stopping):
        began = time.monotonic()
        behave(connection, stopping)
        spans.append((began, time.monotonic()))
    Agent(lab, alter_token(controller.join_token("site"), addresses=[peer(note).address])).start()
    wait_for(lambda: is_enough(spans), timeout=timeout)
    return spans


@pytest.mark.huge
@pytest.mark.caps(seconds=240)
@pytest.mark.limit(LINK, "How long an agent waits")
def test_how_long_an_agent_waits_for_an_address(lab, controller, peer):
    spans = dials(lab, controller, peer, stay_silent, lambda spans: len(spans) == 6, 200)
    assert [end - began for began, end in spans] == pytest.approx([10, 15, 20, 25, 30, 30], abs=1)


@pytest.mark.huge
@pytest.mark.caps(seconds=500)
@pytest.mark.limit(LINK, "An agent's pause between rounds")
def test_an_agents_pauses_between_rounds(lab, controller, peer):
    def two_after_five_minutes(spans):
        return sum(began > spans[0][0] + 301 for began, _ in spans) == 2
    spans = dials(lab, controller, peer, lambda *_: None, two_after_five_minutes, 450)
    *early, _, late = [later[0] - earlier[1] for earlier, later in pairwise(spans)]
    assert all(pause < min(2 ** number, 10) + 1 for number, pause in enumerate(early[:-1]))
    assert max(early) > 5 and 10 < late < 61


@pytest.mark.huge
@pytest.mark.limit(LINK, "An agent's pause after")
def test_an_agents_pause_after_a_refusal(lab, controller):
    agent = controller.agent("site")
    agent.stop()
    assert controller.api("DELETE", "/subclouds/site/hosts/host-1").ok
    agent.start().wait_log("the host was deleted")
    refused = time.monotonic()
    controller.stop()
    with socket.create_server(("127.0.0.1", controller.agent_port)) as listener:
        listener.accept()[0].close()
    assert 29 < time.monotonic() - refused < 61


@pytest.mark.limit(LINK, "Time in which a connection carries")
def test_a_connection_that_carries_nothing_is_closed(lab):
    """The agent that is played here goes on pulsing, but gives no receipt for a large probe."""
    clock = movable_clock(lab)
    controller = lab.controller(env=clock.env)
    controller.apply(NO_PULSES)
    agent = controller.agent("site")
    agent.stop()

    def is_echoed(number):
        pulse = struct.pack(">Q", number)
        wire.send_frame(PULSE, pulse + b"\1")
        return any(kind == ECHO and payload.startswith(pulse)
                   for kind, payload in iter(wire.receive_frame, None))
    with greet(controller, agent, paced=True) as wire:
        controller.apply(json.dumps({"checks": {"large": {
            "kind": "command", "run": ["x" * 65536] * 30, **RARELY, "timeout": "1h"}}}))
        while wire.receive_frame()[0] != MARK:
            pass
        clock.set("+110")
        assert is_echoed(1) and is_echoed(2)
        clock.set("+121")
        wire.send_frame(PULSE, struct.pack(">QB", 3, 1))
        controller.wait_reason("site", "large", "unknown", "its agent is offline")


@pytest.mark.limit(LINK, "Agents that one `muster-swarm`")
def test_the_agents_of_a_swarm(lab, controller):
    def refusal(count):
        swarm = Swarm(lab, controller.join_token(group="default", uses=100), count)
        swarm.argv[:0] = "prlimit", "--nofile=100"
        assert swarm.start().wait() != 0
        return swarm.log
    assert "1 to 1000000" in refusal(1_000_001)
    assert "open" in refusal(1_000_000) and "open" in refusal(100)


@pytest.mark.limit(LINK, "The file of `muster-swarm --hosts`")
def test_the_hosts_file_of_a_swarm(lab, controller):
    path = lab.folder / "hosts.json"
    path.write_bytes(padded("{}", 16 * MIB))
    controller.swarm(1, "--hosts", path).stop()
    path.write_bytes(padded("{}", 16 * MIB + 1))
    refused = controller.swarm(1, "--hosts", path, wait=False)
    assert refused.wait() != 0 and "16,777,216" in refused.log
