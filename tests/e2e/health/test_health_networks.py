"""A host that reaches its controller over two networks, which nftables makes lossy or cuts."""
import pytest

from harness import Agent, Namespace, wait_for
from harness.health import raised, set_pace, states, wait_alarms, wait_healthy
from harness.network import NamespacedController

pytestmark = pytest.mark.heavy

PREFIXES = {"mgmt": "192.0.2", "cluster": "198.51.100"}  # The link runs over mgmt.
NETWORKS = {name: f"{prefix}.1:7441" for name, prefix in PREFIXES.items()}
HOST_1 = "subcloud=berlin.host=host-1"


def missing(network):
    return "heartbeat-missing", f"{HOST_1}.network={network}"


class Hub(NamespacedController):
    def __init__(self, lab, listen):
        super().__init__(lab, Namespace(lab, "net"), "--advertise", NETWORKS["mgmt"], listen=listen)
        self.site = Namespace(lab, "net", within=self.network)
        self.network.run("nft", "add table inet faults; add chain inet faults input "
                         "{ type filter hook input priority 0; }")

    def wire(self, name):
        self.link_to(self.site, name, PREFIXES[name])

    def drop(self, *matches):
        """Drop just the packets that one of these matches."""
        rules = [f"add rule inet faults input {match} drop" for match in matches]
        self.network.run("nft", "; ".join(["flush chain inet faults input", *rules]))

    def dropped(self):
        """The count of the first rule that has a `counter`."""
        words = self.network.run("nft", "list", "ruleset").split()
        return int(words[words.index("packets") + 1])


def start_hub(lab, listen, wired):
    """host-1 is at the far end of the networks. host-2 is beside the controller, out of harm."""
    hub = Hub(lab, listen)
    for name in wired:
        hub.wire(name)
    hub.start()
    set_pace(hub, networks=NETWORKS)
    for name, place in [("host-1", hub.site), ("host-2", hub.network)]:
        Agent(lab, hub.join_token("berlin"), name, wrapper=place.wrapper).start()
        hub.wait_host("berlin", name, "available")
    return hub


@pytest.fixture
def hub(lab):
    return start_hub(lab, ":7441", PREFIXES)


def test_one_silent_network_degrades_and_both_fail(hub):
    hub.drop("iifname cluster")
    wait_alarms(hub, missing("cluster"))
    assert states(hub, "berlin") == {"host-1": "degraded", "host-2": "available"}
    hub.drop("iifname cluster", "iifname mgmt")
    wait_alarms(hub, ("host-failed", HOST_1))
    hub.drop()
    wait_healthy(hub)


def test_a_host_that_loses_the_network_of_its_link_is_only_degraded(hub):
    hub.drop("iifname mgmt udp dport 7441 counter", "iifname mgmt")
    wait_for(lambda: hub.dropped() > 60)  # Three times what fails a host.
    wait_alarms(hub, missing("mgmt"), missing("link"))
    hub.drop()
    wait_healthy(hub)
    assert sorted(raised(hub)) == [missing("link"), missing("mgmt")]


def test_losing_three_pulses_in_four_degrades(hub):
    hub.drop("iifname cluster udp dport 7441 numgen inc mod 4 != 0")
    wait_alarms(hub, missing("cluster"))
    assert states(hub, "berlin")["host-1"] == "degraded"
    hub.drop()
    wait_healthy(hub)


def test_a_flapping_network_makes_one_alarm(hub):
    hub.drop("iifname cluster udp dport 7441 numgen inc mod 18 < 16 counter")
    wait_for(lambda: hub.dropped() > 4 * 16)
    assert raised(hub) == [missing("cluster")]
    wait_alarms(hub, missing("cluster"))


@pytest.mark.parametrize("listen", [":7441", "0.0.0.0:7441", NETWORKS["mgmt"]])
def test_an_address_that_comes_late_is_explained_and_then_used(lab, listen):
    hub = start_hub(lab, listen, ["mgmt"])
    wait_for(lambda: missing("cluster") in raised(hub))
    hub.wire("cluster")
    wait_healthy(hub)
    assert hub.log.count("cannot listen for UDP") == 1
    assert f"{NETWORKS['cluster']}: this machine does not have that address" in hub.log


def test_pulses_arrive_through_a_nat(hub):
    hub.network.run("nft", "add table ip outside; add chain ip outside in "
                    "{ type nat hook prerouting priority -100; }; add rule ip outside in "
                    "ip daddr 198.51.100.9 dnat to 198.51.100.1")
    hub.cli("host", "delete", "berlin/host-2")
    hub.site.run("ip", "route", "add", "198.51.100.9", "via", "198.51.100.1")
    hub.drop("iifname cluster")
    set_pace(hub, networks={**NETWORKS, "cluster": "198.51.100.9:7441"})
    hub.wait_log("If it is the outside of a NAT, forward it to UDP")
    wait_alarms(hub, missing("cluster"))
    hub.drop()
    wait_healthy(hub)
