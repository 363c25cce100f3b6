"""Replacing the root CA: with sites online, offline, and with the controller killed."""
import json
import socket
import ssl
import subprocess

import pytest

from harness import Agent, wait_for
from harness.identity import events_of, fingerprints, saved, x509_field
from harness.namespace import skip_unless_allowed
from harness.process import program
from harness.vault import ROOTS, read_sealed, write_sealed
from harness.wire import MESSAGE, Wire, agent_credentials, alter_token

PHASES = ["trust", "reissue", "retire"]


def rotate(controller, *flags):
    return controller.cli("ca", "rotate", "--wait", "--timeout", "50s", *flags)


def trusted(controller):
    return fingerprints((controller.data / "ca.pem").read_text())


def wait_caught_up(controller, agent, subcloud):
    [current] = [root for root in controller.get("/ca")["roots"] if root["role"] == "current"]
    wait_for(lambda: fingerprints(saved(agent.state)["ca"]) == [current["sha256"]], "the new root")
    assert current["name"] in x509_field(saved(agent.state)["certificate"], "issuer")
    wait_for(lambda: current["name"] in controller.wait_check(subcloud, "dc-cert",
                                                              "in-sync")["reason"])


def take_offline(controller, subcloud):
    agent = controller.agent(subcloud)
    agent.stop()
    return agent


def hold_up(controller, phase):
    """Start a rotation, and play an agent of `slow` that stops answering in `phase`."""
    controller.apply("groups: {default: {heartbeat: {period: 10s}}}")
    agent = take_offline(controller, "slow")
    wire = Wire.dial(controller.agent_port, agent_credentials(agent))
    wire.send("hello", protocol=1, roots=trusted(controller))
    wire.expect("welcome")
    controller.cli("ca", "rotate")
    for passing in PHASES:
        while (frame := wire.receive_frame())[0] != MESSAGE or (
                json.loads(frame[1])["type"] != "renew"):
            pass
        if passing == phase:
            return agent, wire
        wire.send("renewed")


def test_fault_24_a_rotation_drops_no_link_and_an_offline_site_catches_up(controller):
    online, offline = controller.agent("berlin"), take_offline(controller, "paris")
    swarm = controller.swarm(3)
    token, old_key = controller.join_token("rome"), read_sealed(controller, ROOTS)["current"]["key"]
    [old] = trusted(controller)

    shown = rotate(controller, "-o", "json").json
    assert [(root["role"], root["sha256"]) for root in shown["roots"]] == [
        ("current", *trusted(controller)), ("retired", old)]
    assert [host["subcloud"] for host in shown["offline"]["hosts"]] == ["paris"]
    wait_caught_up(controller, online, "berlin")
    assert fingerprints(saved(swarm.state / "sim-3")["ca"]) == trusted(controller)
    assert online.log.count("connected to") == 1 and "lost the link" not in swarm.log
    assert old_key.splitlines()[1] not in json.dumps(read_sealed(controller, ROOTS))
    steps = sorted(events_of(controller, "ca-"), key=lambda event: event["seq"])
    assert [(step["type"], step["user"]) for step in steps] == [
        ("ca-rotation-started", "admin"), ("ca-reissuing", None), ("ca-retiring", None),
        ("ca-rotated", None)]

    wait_caught_up(controller, offline.start(), "paris")
    newcomer = Agent(controller.lab, token).start()
    controller.wait_host("rome", "host-1", "available")
    wait_caught_up(controller, newcomer, "rome")


@pytest.mark.parametrize("rotations", [2, pytest.param(12, marks=pytest.mark.heavy)])
def test_a_site_that_missed_several_rotations_comes_back(controller, rotations):
    agent = take_offline(controller, "paris")
    for _ in range(rotations):
        rotate(controller)
    controller.restart()
    wait_caught_up(controller, agent.start(), "paris")
    assert len(events_of(controller, "certificate-recovered")) == 1


@pytest.mark.parametrize("phase", PHASES)
def test_fault_24_a_phase_names_who_holds_it_up_and_survives_a_kill(controller, phase):
    bystander = controller.agent("berlin")
    slow, wire = hold_up(controller, phase)
    with wire:
        wait_for(lambda: [host["subcloud"] for host in controller.get("/ca")["waiting"]["hosts"]]
                 == ["slow"], "only the slow host to be waited for")
        assert "yet to confirm" in controller.cli("ca", "show").stdout
        assert "under way" in controller.cli("ca", "rotate", status=1).stderr
        roots = controller.get("/ca")["roots"]
        assert len(trusted(controller)) == (1 if phase == "retire" else 2)
        controller.kill()

    (controller.data / "ca.pem").write_text("as if the kill had come before this was brought up")
    shown = controller.start().get("/ca")
    assert (shown["phase"], shown["roots"]) == (phase, roots)
    slow.start()
    wait_for(lambda: controller.get("/ca")["phase"] == "idle", "the rotation to end")
    wait_caught_up(controller, slow, "slow")
    wait_caught_up(controller, bystander, "berlin")


@pytest.mark.both_databases
def test_a_compromised_root_lets_nothing_back_in_without_a_new_token(lab, controller):
    online, offline = controller.agent("berlin"), take_offline(controller, "paris")
    key, token = (offline.state / "key.pem").read_text(), controller.join_token("rome")
    rotate(controller)
    result = rotate(controller, "--compromised", "-o", "json")
    assert [root["role"] for root in result.json["roots"]] == ["current"]
    assert "Join tokens" in result.stderr
    wait_caught_up(controller, online, "berlin")
    assert online.log.count("connected to") == 1

    newcomer = Agent(lab, token).start()
    assert newcomer.wait() == 1 and "a new token" in newcomer.log
    offline.start().wait_log("--join and a new token")
    offline.stop()
    offline.argv[offline.argv.index("--join") + 1] = controller.join_token("paris")
    wait_caught_up(controller, offline.start(), "paris")
    assert (offline.state / "key.pem").read_text() == key


def test_an_old_token_does_not_revive_a_retired_root(lab, controller):
    agent = controller.agent("berlin")
    old = read_sealed(controller, ROOTS)
    rotate(controller, "--compromised")
    agent.stop()
    controller.stop()
    write_sealed(controller, ROOTS, old)
    controller.start()
    agent.start().wait_log("foreign CA")


def test_only_a_ca_certificate_continues_the_lineage(lab, controller):
    chain, key = agent_credentials(controller.agent("paris"))
    root = lab.folder / "root.pem"

    def certify(*args):
        return subprocess.run(["openssl", "req", "-x509", "-key", key, *args], text=True,
                              capture_output=True, check=True).stdout

    root.write_text(certify("-subj", "/CN=successor"))
    leaf = certify("-subj", "/CN=stand-in", "-CA", root, "-CAkey", key,
                   "-addext", "subjectAltName=URI:urn:muster:controller")
    chain.write_text(leaf + root.read_text() + chain.read_text())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        agent = Agent(lab, alter_token(controller.join_token("berlin"), addresses=[address]))
        agent.start()
        with pytest.raises(ssl.SSLError):
            Wire.answer(listener, (chain, key))
    assert agent.wait() == 1 and "foreign CA" in agent.log


def test_a_compromise_overtakes_a_rotation_that_is_held_up(controller):
    agent = controller.agent("berlin")
    _, wire = hold_up(controller, "reissue")
    with wire:
        tainted = trusted(controller)
        controller.cli("ca", "rotate", "--compromised")
    wait_for(lambda: controller.get("/ca")["phase"] == "idle", "the rotation to end")
    assert not set(tainted) & set(trusted(controller))
    wait_caught_up(controller, agent, "berlin")


def test_https_clients_keep_their_copy_of_the_root_unless_it_was_compromised(lab):
    skip_unless_allowed("unshare", "-rn")
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    controller = lab.controller("--api-listen", "0.0.0.0:7440", wrapper=isolated)
    copy = lab.folder / "copy.pem"
    copy.write_text((controller.data / "ca.pem").read_text())

    def remote(ca, *args):
        env = {"MUSTER_URL": "https://localhost:7440", "MUSTER_TOKEN": controller.token,
               "MUSTER_CA": ca}
        return subprocess.run(["nsenter", "-t", str(controller.pid), "-U", "-n",
                               "--preserve-credentials", program("muster"), *args],
                              capture_output=True, text=True, env=lab.environment(env))

    for _ in range(2):
        assert remote(copy, "ca", "rotate", "--wait").returncode == 0
    assert remote(copy, "status").returncode == 0
    assert remote(copy, "ca", "rotate", "--compromised").returncode == 0
    wait_for(lambda: "not trusted" in remote(copy, "status").stderr, "the old root to fail")
    assert remote(controller.data / "ca.pem", "status").returncode == 0


@pytest.mark.heavy
@pytest.mark.parametrize("phase", PHASES)
def test_a_side_connection_gets_through_in_each_phase(controller, phase):
    agent = controller.agent("berlin")
    _, wire = hold_up(controller, phase)
    with wire:
        controller.apply("checks: {motd: {kind: file, path: /motd, content: hello}}")
        controller.cli("rollout", "start", "motd", "--undo", "--select", "subcloud=berlin",
                       "--wait")
        assert controller.get("/ca")["phase"] == phase
    assert agent.path("motd").exists() and "does not get through" not in agent.log
