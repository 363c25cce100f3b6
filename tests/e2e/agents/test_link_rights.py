"""What a joined host is refused over its link."""
import hashlib

from harness import wait_for
from harness.stage import Stage
from harness.wire import Wire, agent_credentials


def greet_as(agent, controller):
    """Stop the agent, and take its place."""
    agent.stop()
    wire = Wire.dial(controller.agent_port, agent_credentials(agent))
    wire.send("hello", protocol=1)
    wire.expect("welcome")
    return wire


def next_of(wire, *types):
    """Pass over the messages that a controller sends unasked."""
    unasked = ("configure", "probe", "forget", "ask_fix")
    while (message := wire.expect(*types, *unasked))["type"] not in types:
        pass
    return message


def test_a_host_cannot_fetch_the_file_of_another(lab, controller):
    stage = Stage(controller, "berlin/1")
    (lab.folder / "private").write_text("for paris alone")
    stage.apply(checks={"private": {"kind": "file", "path": "/private", "source": "private",
                                    "select": "subcloud=paris"}})
    sha256 = hashlib.sha256(b"for paris alone").hexdigest()
    assert (controller.data / "files" / sha256).exists()
    stage.put("hold")
    stage.start("a")
    stage.wait_begun(1)

    with greet_as(stage.agents["berlin/1"], controller) as wire:
        running = next_of(wire, "ask_fix")["id"]
        stage.remove("hold")
        for fix in running, "made-up":
            wire.send("fetch", fix=fix, sha256=sha256, offset=0, length=100)
            refusal = next_of(wire, "fetch_refused")
            assert "no fix that this host is running" in refusal["error"] and not refusal["again"]
    wait_for(lambda: stage.fixes()[0].ended < float("inf"), "the fix to end")


def test_a_link_ends_with_a_certificate_that_the_agent_does_not_renew(lab):
    controller = lab.controller("--agent-cert-lifetime", "15s")
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")  # No pulse is missed.
    with greet_as(controller.agent("berlin"), controller) as wire:
        assert "the certificate has expired" in next_of(wire, "goodbye")["reason"]
        assert wire.receive_frame() is None
