"""Agents' own certificates: they renew in good time, and after they have expired."""
import ssl
import time

import pytest

from harness import wait_for
from harness.identity import events_of, expiry, saved
from harness.wire import Wire, agent_credentials

DAY_S = 86400


@pytest.fixture
def hasty(lab):
    return lab.controller("--agent-cert-lifetime", "8s")


def own_expiry(state):
    return expiry(saved(state)["certificate"])


def outlast(agent):
    """Stop the agent, and wait until its certificate has expired."""
    agent.stop()
    until = own_expiry(agent.state)
    wait_for(lambda: time.time() > until)


def alarm_names(controller):
    return {alarm["name"] for alarm in controller.items("/alarms")}


def test_a_certificate_lasts_a_year_and_is_listed(controller):
    agent = controller.agent("berlin")
    assert round((own_expiry(agent.state) - time.time()) / DAY_S) == 365
    assert "Muster CA" in controller.wait_check("berlin", "dc-cert", "in-sync")["reason"]
    assert "dc-cert" in controller.cli("cert", "list").stdout


def test_certificates_renew_over_the_link_with_the_same_key(hasty):
    agent = hasty.agent("berlin", "host-1", "--read-only")
    swarm = hasty.swarm(2)
    key = (agent.state / "key.pem").read_text()
    first = own_expiry(agent.state)
    for state in [agent.state, *(swarm.state / name for name in swarm.subclouds)]:
        wait_for(lambda: own_expiry(state) > first + 6, "two renewals")
    for subcloud in ["berlin", *swarm.subclouds]:  # The first facts have expired by now.
        hasty.wait_check(subcloud, "dc-cert", "in-sync")
    assert (agent.state / "key.pem").read_text() == key
    agent.write("/etc/motd", "hello")
    hasty.apply("checks: {motd: {kind: file, path: /etc/motd, content: hello}}")
    hasty.wait_check("berlin", "motd", "in-sync")
    assert agent.log.count("connected to") == 1


def test_a_shorter_lifetime_replaces_longer_certificates_at_once(controller):
    agent = controller.agent("berlin")
    controller.argv += ["--agent-cert-lifetime", "2d"]
    controller.restart()
    wait_for(lambda: own_expiry(agent.state) < time.time() + 3 * DAY_S, "a shorter certificate")


def test_fault_22_a_certificate_that_expires_in_an_outage_is_warned_of_and_renewed(hasty):
    agent = hasty.agent("berlin")
    hasty.wait_check("berlin", "dc-cert", "in-sync")
    outlast(agent)
    wait_for(lambda: "certificate-expired" in alarm_names(hasty), "the alarm")
    [offline] = hasty.cli_json("ca", "show")["offline"]["hosts"]
    assert (offline["subcloud"], offline["warning"]) == ("berlin", "expired")
    assert "expired" in hasty.cli("ca", "show").stdout
    assert "berlin" in hasty.cli("cert", "list").stdout

    agent.start()
    hasty.wait_check("berlin", "dc-cert", "in-sync")
    wait_for(lambda: "certificate-expired" not in alarm_names(hasty), "the alarm to clear")
    [event] = events_of(hasty, "certificate-recovered")
    assert event["entity"] == "subcloud=berlin.host=host-1" and "expired" in event["message"]


def test_fault_22_an_expired_certificate_only_renews_and_a_deleted_host_stays_out(hasty):
    agent = hasty.agent("berlin")
    outlast(agent)
    for _ in range(3):
        with Wire.dial(hasty.agent_port, agent_credentials(agent)) as wire:
            wire.send("hello", protocol=1, roots=[])
            assert expiry(wire.expect("renew")["certificate"]) > own_expiry(agent.state)
            wire.expect("goodbye")
    assert len(events_of(hasty, "certificate-recovered")) == 1

    assert hasty.api("DELETE", "/subclouds/berlin/hosts/host-1").ok
    before = saved(agent.state)
    agent.start().wait_log("the host was deleted")
    assert saved(agent.state) == before


def test_an_agent_that_cannot_save_goes_on_and_says_so(hasty):
    agent = hasty.agent("berlin")
    obstacle = agent.state / "identity.json.tmp"
    obstacle.mkdir()
    wait_for(lambda: "cannot save" in hasty.check("berlin", "dc-cert")["reason"], "the problem")
    stale = own_expiry(agent.state)
    obstacle.rmdir()
    wait_for(lambda: own_expiry(agent.state) > stale, "it to be saved")
    hasty.wait_check("berlin", "dc-cert", "in-sync")
    assert agent.log.count("connected to") == 1


def test_the_agent_port_renews_its_own_certificate(hasty):
    def served_expiry():
        with Wire.dial(hasty.agent_port) as wire:
            return expiry(ssl.DER_cert_to_PEM_cert(wire.tls.getpeercert(binary_form=True)))
    first = served_expiry()
    wait_for(lambda: served_expiry() > first, "a new certificate")


@pytest.mark.parametrize("lifetime", ["1s", "9999d", "soon"])
def test_a_bad_lifetime_is_refused(lab, lifetime):
    result = lab.run("musterd", "--data", "data", "--api-listen", "127.0.0.1:0", "--agent-listen",
                     "127.0.0.1:0", "--agent-cert-lifetime", lifetime)
    assert result.status == 2 and "agent-cert-lifetime" in result.stderr
