"""How an agent gets its identity, keeps it and loses it."""
import json
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest

from harness import Agent, Swarm, wait_for
from harness.namespace import skip_unless_allowed
from harness.wire import Wire, agent_credentials, alter_token, controller_credentials


def refusal(lab, token, name="host-1", *args):
    """What an agent says when it gives up."""
    agent = Agent(lab, token, name, *args).start()
    assert agent.wait() == 1
    assert not (agent.state / "identity.json").exists()
    return agent.log


def test_an_agent_joins_once_and_keeps_its_secrets(lab, controller):
    token = controller.join_token("berlin")
    agent = Agent(lab, None, env={"MUSTER_JOIN": token}).start()
    controller.wait_host("berlin", "host-1", "available")
    assert (agent.state / "key.pem").stat().st_mode & 0o777 == 0o600
    assert token not in Path(f"/proc/{agent.pid}/environ").read_text() + agent.log + controller.log

    controller.apply("checks: {env: {kind: command, run: [sh, -c, 'test -z \"$MUSTER_JOIN\"']}}")
    controller.wait_check("berlin", "env", "in-sync")

    agent.stop(signal.SIGINT)
    agent.env["MUSTER_JOIN"] = "no longer read"
    agent.start().wait_log("connected to")
    assert agent.log.count("joined as berlin/host-1") == 1


@pytest.mark.parametrize("subcloud, host", [("s" * 253, "h" * 253), ("v6", "fd00::7")],
                         ids=["longest", "address"])
def test_any_valid_name_fits_a_certificate(controller, subcloud, host):
    controller.agent(subcloud, host).wait_log(f"as {subcloud}/{host}")


def test_a_bad_token_is_refused_by_name(lab, controller):
    token = controller.join_token("berlin")
    assert "truncated" in refusal(lab, token[:-20])
    assert "mistyped" in refusal(lab, token[:20] + token[21:])
    assert "not a join token" in refusal(lab, controller.token)
    assert "--join" in refusal(lab, None)
    assert "it is wrong" in refusal(lab, alter_token(token, secret="0" * 32))

    Agent(lab, token).start().wait_log("connected to")
    assert "spent" in refusal(lab, token, "host-2")
    assert "already joined" in refusal(lab, controller.join_token("berlin"))
    assert [host["name"] for host in controller.items("/hosts")] == ["host-1"]


def test_an_expired_token_is_refused(lab, controller):
    token = controller.join_token("berlin", ttl="1s")
    expiry = time.time() + 1
    wait_for(lambda: time.time() > expiry)
    assert "expired" in refusal(lab, token)


def test_a_foreign_controller_is_refused(lab, controller):
    other = lab.controller()
    token = alter_token(controller.join_token("berlin"),
                        addresses=[f"127.0.0.1:{other.agent_port}"])
    assert "foreign CA" in refusal(lab, token)
    assert "refused a join" not in other.log


@pytest.mark.parametrize("holder", ["agent", "service"])
def test_no_other_certificate_of_the_ca_passes_as_the_controller(lab, controller, holder):
    credentials = (agent_credentials(controller.agent("paris")) if holder == "agent"
                   else controller_credentials(controller, uri="urn:example"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        agent = Agent(lab, alter_token(controller.join_token("berlin"), addresses=[address]))
        agent.start()
        with pytest.raises(ssl.SSLError):
            Wire.answer(listener, credentials)
    assert agent.wait() == 1
    assert "not the one for the controller" in agent.log


def test_a_join_waits_for_the_controller_and_tries_each_address(lab, controller):
    addresses = [f"127.0.0.1:{lab.port()}", f"localhost:{controller.agent_port}"]
    token = alter_token(controller.join_token("berlin"), addresses=addresses)
    controller.stop()
    agent = Agent(lab, token).start()
    agent.wait_log("cannot reach the controller")
    controller.start()
    agent.wait_log(f"connected to {addresses[1]}")
    assert agent.log.count("cannot reach the controller") == 1


def test_two_agents_cannot_share_a_state_folder(lab, controller):
    agent = controller.agent("berlin")
    second = lab.run("muster-agent", "--state", agent.state, "--root", agent.root)
    assert second.status == 1 and "another muster-agent" in second.stderr


def test_fault_14_torn_state_does_not_keep_an_agent_down(controller):
    agent = controller.agent("berlin")
    key = (agent.state / "key.pem").read_text()
    identity = agent.state / "identity.json"

    def leave_drafts():
        for name in "key.pem", "identity.json", "epoch":
            (agent.state / f"{name}.tmp").write_text('{"half')

    for damage in (leave_drafts, identity.unlink, lambda: identity.write_text(""),
                   lambda: (agent.state / "epoch").write_text("")):
        agent.kill()
        damage()
        agent.start().wait_log("connected to")
    assert (agent.state / "key.pem").read_text() == key


def test_fault_14_an_agent_with_a_full_disk_stays_on_line(controller):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    skip_unless_allowed(*own_mounts)
    agent = controller.agent("berlin")
    agent.stop()
    controller.restart()  # So that there is a new epoch to save.
    fill = """cp -a state saved && mount -t tmpfs -o size=64k full state && cp -a saved/. state &&
              { cat /dev/zero > state/ballast 2> /dev/null; exec "$@"; }"""
    agent.argv = [*own_mounts, "sh", "-c", fill, "sh", *agent.argv]
    agent.start().wait_log("No space left on device")
    controller.wait_host("berlin", "host-1", "available")


def test_a_deleted_host_is_locked_out_and_told(controller):
    agent = controller.agent("berlin")
    controller.cli("host", "delete", "berlin/host-1")
    agent.wait_log("the controller refuses this agent")
    assert "deleted" in agent.log
    assert agent.running and controller.items("/hosts") == []

    # Nor does the old key pass once another machine has the name.
    controller.agent("berlin")
    with Wire.dial(controller.agent_port, agent_credentials(agent)) as wire:
        wire.send("hello", protocol=1)
        assert wire.expect("goodbye")["code"] == "denied"


def test_a_swarm_keeps_its_identities_and_its_hosts_can_change(lab, controller):
    hosts = lab.folder / "hosts.json"
    hosts.write_text("{}")
    swarm = controller.swarm(3, "--hosts", hosts)
    controller.apply("""
        checks:
          motd: {kind: file, path: /etc/motd, content: hello, interval: 1h}
          vim: {kind: package, name: vim, version: "1.0", interval: 1h}
          slow: {kind: command, run: [sh, -c, "sleep 0.1; echo up"], expect: up}
        """)
    for check, status in ("motd", "out-of-sync"), ("vim", "in-sync"), ("slow", "in-sync"):
        controller.wait_check("sim-3", check, status)

    hosts.write_text(json.dumps({"files": {"/etc/motd": "hello"}, "packages": {"vim": None}}))
    swarm.send(signal.SIGHUP)
    controller.wait_check("sim-3", "motd", "in-sync")
    controller.wait_check("sim-3", "vim", "out-of-sync")

    swarm.restart().wait_log("3 of 3 agents are connected")
    latecomer = Swarm(lab, controller.join_token(group="default"), 2, prefix="late").start()
    assert latecomer.wait() == 1 and "cannot join" in latecomer.log
