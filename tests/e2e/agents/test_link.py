"""The agent link under storms, dead lines and peers that get the protocol wrong."""
import contextlib
import hashlib
import resource
import signal
import socket
import struct
import time

import pytest

from harness import DEADLINE_S, Agent, wait_for
from harness.wire import (ECHO, MESSAGE, PULSE, Relay, Wire, agent_credentials, alter_token,
                          controller_credentials)

QUICK_HEARTBEAT = "groups: {default: {heartbeat: {period: 200ms}}}"


def greet(controller):
    """A connection that the controller has admitted as berlin/host-1."""
    controller.idle_built_ins()
    agent = controller.agent("berlin")
    agent.stop()
    wire = Wire.dial(controller.agent_port, agent_credentials(agent))
    wire.send("hello", protocol=2, a_later_field={})
    assert wire.expect("welcome")["protocol"] == 1
    assert wire.expect("configure")["settings"]["period_ms"] > 0
    return wire


@pytest.fixture
def stand_in(controller):
    """A joined agent, and a function that takes its next call in the controller's place."""
    agent = controller.agent("berlin")
    agent.wait_log("connected to")
    controller.stop()
    expired = controller_credentials(controller, days=-1)
    with socket.create_server(("127.0.0.1", controller.agent_port)) as listener:
        def answer(epoch_change=0, **fields):
            wire = Wire.answer(listener, expired)
            epoch = wire.expect("hello")["epoch"] + epoch_change
            wire.send("welcome", protocol=1, epoch=epoch, **fields)
            return wire
        yield agent, answer


@pytest.mark.heavy
def test_fault_10_a_whole_fleet_returns_after_a_restart(controller):
    count = 200
    swarm = controller.swarm(count)
    swarm.wait_log(f"{count} of {count} agents")  # It logs only changes, and only now and then.
    controller.kill()
    swarm.wait_log(f" 0 of {count} agents")
    controller.start()
    wait_for(lambda: swarm.log.endswith(f"{count} of {count} agents are connected\n"))
    wait_for(lambda: controller.status()["hosts"]["available"] == count)
    assert len(controller.run_log.splitlines()) < 30


def test_fault_11_both_ends_give_up_on_a_link_that_discards(lab, controller):
    controller.apply(QUICK_HEARTBEAT)
    with Relay(controller.agent_port) as relay:
        agent = Agent(lab, alter_token(controller.join_token("berlin"), addresses=[relay.address]))
        agent.start().wait_log("connected to")
        relay.discard()
        agent.wait_log("nothing heard for")
        wait_for(lambda: relay.discarding <= relay.closed)
        controller.apply("checks: {up: {kind: command, run: ['true']}}")
        controller.wait_check("berlin", "up", "in-sync")


@pytest.mark.parametrize("payload, announce, cause", [
    (b"\xff\x00garbage", None, "bad JSON"),
    (b"[1, 2]", None, "JSON object"),
    (b"[" * 8000, None, "bad JSON"),
    (b"x" * 100_000, None, "larger than the limit of 8,192 bytes"),
    (b"", 2**32 - 1, "larger than the limit of 8,192 bytes"),
    (b'{"type": "hello"}', None, "protocol version"),
    (b'{"type": "hello", "protocol": 1}', None, "join first"),
    (b'{"type": "join", "protocol": 1, "secret": "s", "host": "h", "csr": "c"}', None,
     "not a certificate request"),
], ids=["garbage", "array", "deep", "large", "huge", "version", "anonymous", "csr"])
def test_a_stranger_is_told_its_mistake_and_cannot_grow_the_log(controller, payload, announce,
                                                                cause):
    for _ in range(5):
        with Wire.dial(controller.agent_port) as wire:
            wire.send_frame(MESSAGE, payload, announce)
            assert cause in wire.expect("goodbye")["reason"]
            assert wire.receive_frame() is None
    assert controller.log.count("agent port: refused") == 1


def test_a_certificate_from_another_ca_is_refused_in_words(lab, controller):
    controller.agent("berlin")
    namesake = lab.controller().agent("berlin")
    with Wire.dial(controller.agent_port, agent_credentials(namesake)) as wire:
        wire.send("hello", protocol=1)
        assert "not one that this controller's CA gave" in wire.expect("goodbye")["reason"]


def test_the_controller_ignores_the_unknown_but_not_the_oversized(controller):
    with greet(controller) as wire:
        wire.send_frame(200, bytes(100_000))
        wire.send("a-later-message")
        wire.send_frame(PULSE, struct.pack(">QB", 1, 0))
        wire.send_frame(PULSE, struct.pack(">QB", 2, 1) + b"a later field")
        while (frame := wire.receive_frame()) == (ECHO, bytes(9)):
            pass  # Unasked, during the bulk.
        assert frame == (ECHO, struct.pack(">QB", 2, 0))
        wire.send_frame(MESSAGE, b"", announce=2**21 + 1)
        assert "limit of 2,097,152 bytes" in wire.expect("goodbye")["reason"]


def test_slow_clients_are_closed_at_a_deadline(controller):
    address = ("127.0.0.1", controller.agent_port)
    with socket.create_connection(address, DEADLINE_S) as silent, Wire.dial(address[1]) as mute:
        with Wire.dial(address[1]) as trickling:
            trickling.send_frame(MESSAGE, b"", announce=8000)

            def is_cut_off():
                try:
                    trickling.tls.sendall(b" ")
                except OSError:
                    return True
                return False
            wait_for(is_cut_off)
        assert "too slow" in mute.expect("goodbye")["reason"]
        assert silent.recv(1) == b""


def test_silent_clients_at_the_connection_limit_keep_no_agent_out(lab):
    controller = lab.controller(wrapper=["prlimit", "--nofile=256"])
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", controller.agent_port)))
        controller.wait_log("new agents must wait")
        controller.agent("berlin")


def test_a_controller_on_older_data_does_not_take_an_agent_in(controller):
    agent = controller.agent("berlin")
    agent.stop()
    (agent.state / "epoch").write_text("1000\n")
    agent.start().wait_log("is lower than the 1000")
    assert "connected to" not in agent.run_log
    controller.wait_log("is lower than the 1000")


def test_an_agent_refuses_a_lower_epoch_even_after_a_restart(stand_in):
    agent, answer = stand_in
    with answer(epoch_change=+5) as wire:
        assert wire.receive_frame()[0] == PULSE
        agent.restart()
    with answer(epoch_change=-1) as wire:
        assert wire.receive_frame() is None
    agent.wait_log("is lower than")


def test_a_wrong_clock_is_explained_and_locks_nobody_out(stand_in):
    agent, answer = stand_in
    with answer(wall_ms=int(time.time() - 90.5 * 86400) * 1000) as wire:
        assert wire.receive_frame()[0] == PULSE
    agent.wait_log("clock is 90d12h ahead of the controller's")


def test_an_agent_ignores_the_unknown_and_answers_known_facts_by_hash(stand_in):
    _, answer = stand_in
    probe = dict(check="motd", kind="file", input={"path": "/etc/motd"}, timeout_ms=60_000)
    with answer() as wire:
        wire.send_frame(200, b"a later frame")
        wire.send("a-later-message")
        wire.send("probe", **probe, request=1, known_hash="0" * 16, a_later_field=1)
        assert wire.expect("result")["facts"] == {"type": "missing"}
        known = hashlib.sha256(b'{"type":"missing"}').hexdigest()[:16]
        wire.send("probe", **probe, request=2, known_hash=known)
        result = wire.expect("result")
        del result["mono_ms"]
        assert result == dict(type="result", check="motd", request=2, unchanged=True)


def test_a_fix_that_was_held_up_beyond_its_time_never_starts(stand_in):
    agent, answer = stand_in

    def outcome(name, **fields):
        wire.send("fix", id=name, kind="command", input={"run": ["touch", name]}, **fields)
        return wire.expect("fix_result")["outcome"]

    with answer() as wire:
        wire.send("probe", check="it", kind="file", input={"path": "/absent"}, request=1)
        now_ms = wire.expect("result")["mono_ms"]
        assert outcome("late", sent_ms=now_ms - 10_000, timeout_ms=9000) == "not-started"
        assert outcome("late", timeout_ms=60_000) == "not-started"
        assert outcome("slow", sent_ms=now_ms - 10_000, timeout_ms=600_000) == "done"
    assert agent.path("slow").exists() and not agent.path("late").exists()


def test_an_agent_fetches_again_only_if_told_to(stand_in):
    _, answer = stand_in
    sha256 = "a" * 64
    with answer() as wire:
        wire.send("fix", id="1", kind="file", input={"files": [sha256]}, timeout_ms=600_000)
        for again in True, False:
            assert wire.expect("fetch")["sha256"] == sha256
            wire.send("fetch_refused", sha256=sha256, error=f"again is {again}", again=again)
        assert "again is False" in wire.expect("fix_result")["error"]


def test_a_fix_is_dated_by_the_agents_clock_and_a_shortage_does_not_end_its_fetch(controller, lab):
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")
    (lab.folder / "motd").write_text("hello")
    with greet(controller) as wire:
        controller.apply("checks: {motd: {kind: file, path: /etc/motd, source: motd}}")
        controller.cli("rollout", "start", "motd")
        while (fix := wire.expect("probe", "fix"))["type"] == "probe":
            wire.send("result", check="motd", request=fix["request"], facts={"type": "missing"},
                      mono_ms=10**10)
        assert 0 <= fix["sent_ms"] - 10**10 < 600_000

        fetch = dict(fix=fix["id"], sha256=fix["input"]["files"][0], offset=0, length=5)
        limits = resource.prlimit(controller.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(controller.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        wire.send("fetch", **fetch)
        while (refusal := wire.expect("probe", "fetch_refused"))["type"] == "probe":
            pass
        resource.prlimit(controller.pid, resource.RLIMIT_NOFILE, limits)
        assert refusal["again"] and "Too many open files" in refusal["error"]


def test_an_agent_that_was_stopped_asks_before_it_redials(stand_in):
    agent, answer = stand_in
    with answer() as wire:
        wire.send("configure", settings={"period_ms": 50, "link_timeout_ms": 4000})
        for counter in 1, 2, 3:
            assert wire.receive_frame() == (PULSE, struct.pack(">QB", counter, 0))
        agent.send(signal.SIGSTOP)
        timed_out = time.monotonic() + 4
        wait_for(lambda: time.monotonic() > timed_out)
        agent.send(signal.SIGCONT)
        while (frame := wire.receive_frame()) and frame[1][8] == 0:
            pass
        assert frame, "it hung up without asking for an echo"
