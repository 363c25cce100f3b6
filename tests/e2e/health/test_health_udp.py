"""UDP pulses on loopback: the ports, the keys, and datagrams that must change nothing."""
import random
import socket

import pytest

from harness import DEADLINE_S, Agent, wait_for
from harness.health import (alarms, outlast_threshold, raised, set_pace, start_site, states,
                            wait_alarms, wait_healthy)
from harness.servers.prometheus import metrics
from harness.wire import Relay, alter_token

HOST_1 = "subcloud=berlin.host=host-1"


@pytest.fixture
def tap():
    """A UDP socket of the test's own."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(DEADLINE_S)
        yield udp


def address_of(udp):
    return f"127.0.0.1:{udp.getsockname()[1]}"


def counts(controller):
    return {series.split('"')[1]: value for series, value in metrics(controller).items()
            if series.startswith("muster_udp_pulses_total")}


def wait_pulses(controller, more):
    goal = counts(controller)["accepted"] + more
    wait_for(lambda: counts(controller)["accepted"] >= goal)


def is_free(host, port):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        try:
            udp.bind((host, port))
        except OSError:
            return False
    return True


def deliver(controller, tap, *datagrams):
    """Send them to the agent port, and return how many the controller counted as what."""
    before = counts(controller)
    for datagram in datagrams:
        tap.sendto(datagram, ("127.0.0.1", controller.agent_port))
    wait_for(lambda: sum(counts(controller).values()) == sum(before.values()) + len(datagrams))
    return {result: count - before[result] for result, count in counts(controller).items()
            if count > before[result]}


def test_ports_and_pulses_follow_the_groups(lab, controller):
    port = lab.port()
    set_pace(controller)
    start_site(controller, "berlin", 2)
    controller.swarm(3)
    assert is_free("127.0.0.1", controller.agent_port)

    set_pace(controller, networks={"mgmt": f"127.0.0.1:{port}", "cluster": f"127.0.0.2:{port}"})
    outlast_threshold(controller)
    assert counts(controller)["accepted"] > 0 and not is_free("127.0.0.2", port)

    set_pace(controller, networks={"mgmt": f"127.0.0.3:{port}"})
    wait_for(lambda: is_free("127.0.0.2", port))
    wait_pulses(controller, 50)
    set_pace(controller)
    wait_for(lambda: is_free("127.0.0.3", port) and is_free("127.0.0.1", controller.agent_port))
    assert raised(controller) == [("subcloud-offline", "subcloud=canary")]


def test_a_port_that_is_taken_is_explained_once_and_tried_again(controller, tap):
    set_pace(controller, networks={"mgmt": address_of(tap)})
    controller.agent("berlin")
    wait_alarms(controller, ("heartbeat-missing", f"{HOST_1}.network=mgmt"))
    assert states(controller, "berlin") == {"host-1": "degraded"}
    assert controller.log.count(f"cannot listen for UDP pulses on {address_of(tap)}") == 1
    tap.close()
    wait_healthy(controller)


def test_pulses_outlast_the_link_but_not_the_host(lab, controller):
    set_pace(controller, networks={"mgmt": f"127.0.0.1:{controller.agent_port}"})
    with Relay(controller.agent_port) as relay:
        token = alter_token(controller.join_token("berlin"), addresses=[relay.address])
        Agent(lab, token).start()
        wait_pulses(controller, 1)
    outlast_threshold(controller)
    wait_alarms(controller, ("heartbeat-missing", f"{HOST_1}.network=link"))
    assert states(controller, "berlin") == {"host-1": "degraded"}

    controller.cli("host", "delete", "berlin/host-1")
    before = counts(controller)
    wait_for(lambda: counts(controller)["unknown"] >= before["unknown"] + 3)
    assert counts(controller)["accepted"] == before["accepted"]


def test_a_new_connection_retires_the_old_key(controller, tap):
    set_pace(controller, networks={"mgmt": address_of(tap)})
    agent = controller.agent("berlin")
    first, second = tap.recv(512), tap.recv(512)
    assert deliver(controller, tap, first) == {"accepted": 1}
    agent.restart()
    newer = wait_for(lambda: (pulse := tap.recv(512))[1:9] != first[1:9] and pulse)
    assert deliver(controller, tap, newer, second) == {"accepted": 1, "unknown": 1}


def test_bad_datagrams_change_nothing_and_get_no_reply(controller, tap):
    set_pace(controller, networks={"mgmt": address_of(tap)})
    agent = controller.agent("berlin")
    older, pulse, unsent = (tap.recv(512) for _ in range(3))
    assert deliver(controller, tap, pulse) == {"accepted": 1}
    agent.stop()
    wait_for(lambda: states(controller, "berlin") == {"host-1": "offline"})
    wait_alarms(controller, ("subcloud-offline", "subcloud=berlin"))
    before = alarms(controller), controller.items("/hosts"), controller.items("/events")
    log_lines = set(controller.log.splitlines())

    def flip(at):
        return unsent[:at] + bytes([unsent[at] ^ 1]) + unsent[at + 1:]

    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.bind(("127.0.0.1", 0))
        assert deliver(controller, stranger, pulse, older) == {"replayed": 2}
        assert deliver(controller, stranger, *map(flip, range(len(unsent)))) == {
            "malformed": 1, "unknown": 8, "forged": len(unsent) - 9}
        cut = [unsent[:length] for length in range(len(unsent))]
        assert deliver(controller, stranger, *cut, unsent + bytes(9000)).keys() == {
            "malformed", "forged"}
        chance = random.Random(3)
        for _ in range(100):
            junk = [unsent[:chance.randrange(18)] + chance.randbytes(40) for _ in range(100)]
            assert "accepted" not in deliver(controller, stranger, *junk)
        with pytest.raises(BlockingIOError):
            stranger.recv(1, socket.MSG_DONTWAIT)

    assert (alarms(controller), controller.items("/hosts"), controller.items("/events")) == before
    # The summaries of earlier changes come at their own times.
    assert not [line for line in set(controller.log.splitlines()) - log_lines
                if "alarm" not in line and "connected" not in line]
    assert deliver(controller, tap, unsent) == {"accepted": 1}
