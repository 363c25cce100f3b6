"""Bulk on a thin line: it must neither pass for silence nor use up the time of other work."""
import struct

import pytest

from harness import wait_for
from harness.health import raised, set_pace, states
from harness.line import Line
from harness.wire import ECHO, PULSE, greet


@pytest.fixture
def line(controller):
    controller.idle_built_ins()
    set_pace(controller)
    with Line(controller.agent_port) as line:
        yield line


def apply_checks(controller, **checks):
    reply = controller.api("POST", "/apply", {"checks": checks})
    assert reply.ok, reply.text


def assert_undisturbed(controller, line, connections):
    assert line.connections == connections
    assert not {name for name, _ in raised(controller)} - {"out-of-sync"}
    assert "no answer in" not in controller.log


def test_a_large_result_is_no_silence(controller, line):
    agent = line.agent(controller, "berlin")
    agent.write("/packages", "".join(f"package-{number:05} 1.2.3-4\n" for number in range(2600)))
    connections = line.connections
    line.rate, line.delay_s = 8000, 0.3
    apply_checks(controller, packages={"kind": "command", "run": ["cat", "packages"]})
    wait_for(lambda: line.connections > connections or
             controller.check("berlin", "packages")["status"] == "in-sync")
    assert line.up.carried > 30_000
    assert_undisturbed(controller, line, connections)


def test_a_large_fix_lets_audits_pass_and_keeps_its_time(controller, line):
    agent = line.agent(controller, "berlin")
    content = "0123456789" * 90_000
    apply_checks(controller,
                 large={"kind": "file", "path": "/large", "content": content, "fix_timeout": "8s"},
                 small={"kind": "file", "path": "/small", "absent": True, "interval": "1s"})
    controller.wait_check("berlin", "large", "out-of-sync")
    connections = line.connections
    line.rate, line.delay_s = 8000, 0.1
    rollout = controller.cli_json("rollout", "start", "large")["id"]

    # Beyond the fix's timeout and the controller's margin, had they run since it was sent.
    audits = set()
    wait_for(lambda: audits.add(controller.check("berlin", "small")["observed_at"]) or
             line.down.carried > 19 * line.rate)
    assert len(audits) > 3 and not agent.path("/large").exists()
    line.rate, line.delay_s = None, 0
    controller.cli("rollout", "wait", rollout)
    assert agent.path("/large").read_text() == content
    assert agent.log.count("for the check large") == 1
    assert_undisturbed(controller, line, connections)


@pytest.mark.heavy
def test_large_probes_wait_for_the_agent(controller, line):
    line.agent(controller, "berlin")
    names = [f"large-{number}" for number in range(45)]
    for some in names[:15], names[15:30], names[30:]:
        apply_checks(controller, **{name: {"kind": "command", "run": ["true", *4 * ["x" * 55_000]]}
                                    for name in some})
    line.hang_up()  # So that all are asked for at once.
    connections = line.connections + 1

    def is_audited():
        checks = controller.subcloud("berlin")["checks"]
        return line.connections == connections and all(
            checks[name]["status"] == "in-sync" for name in names)
    wait_for(lambda: line.connections > connections or is_audited())
    assert_undisturbed(controller, line, connections)


def test_an_agent_that_is_not_paced_is_heard_and_answered_during_its_bulk(controller, line):
    agent = line.agent(controller, "berlin")
    set_pace(controller, period="1s", degrade_after=3, fail_after=5)
    apply_checks(controller, large={"kind": "command", "run": ["true"], "timeout": "100ms"})
    agent.kill()
    with greet(controller, agent, port=int(line.address.split(":")[1])) as wire:
        request = wire.expect("probe")["request"]
        line.rate = 4000
        wire.send("result", check="large", request=request,
                  facts={"exit": 0, "output": "x" * 28_000})
        wire.send_frame(PULSE, struct.pack(">QB", 1, 1))
        unasked = 0
        while (frame := wire.receive_frame()) != (ECHO, struct.pack(">QB", 1, 0)):
            assert frame and frame[0] == ECHO, frame
            unasked += 1
        assert unasked > 0 and "no answer in" not in controller.log
        assert states(controller, "berlin") == {"host-1": "available"}


def test_a_fix_that_keeps_coming_too_late_to_an_agent_that_is_not_paced_fails(controller, line):
    agent = line.agent(controller, "berlin")
    agent.kill()
    set_pace(controller, period="1h")
    apply_checks(controller, large={"kind": "file", "path": "/large", "content": "x" * 64_000,
                                    "fix_timeout": "4s"})
    with greet(controller, agent, port=int(line.address.split(":")[1])) as wire:
        line.rate = 8000  # So a fix takes 8 s, of which 5 are free.
        rollout = controller.cli_json("rollout", "start", "large")["id"]
        declined = 0
        while declined < 2:
            message = wire.expect("probe", "fix")
            if message["type"] == "fix":
                wire.send("fix_result", id=message["id"], outcome="not-started")
                declined += 1
            else:
                wire.send("result", check="large", request=message["request"],
                          facts={"type": "missing"})
        [step] = wait_for(lambda: controller.items(f"/rollouts/{rollout}/steps", state="failed"))
    assert "losing over half of its fix_timeout" in step["detail"]
    assert "upgrade the agent" in step["detail"]


def test_a_link_that_keeps_failing_is_explained(controller, line):
    agent = line.agent(controller, "berlin")
    for count in range(1, 5):
        wait_for(lambda: agent.log.count("connected to") == count)
        line.hang_up()
    wait_for(lambda: any("its link keeps failing" in reason for reason in
                         controller.wait_host("berlin", "host-1", "available")["reasons"]))
    controller.wait_log("berlin/host-1: its link keeps failing (3 times in a row), most recently")
    assert "4 times" not in controller.log


def test_a_host_behind_a_lossy_line_returns_after_a_cut(controller, line):
    line.delay_s, line.loss = 0.02, 0.1
    line.agent(controller, "berlin")
    line.cut()
    wait_for(lambda: states(controller, "berlin")["host-1"] != "available")
    line.restore()
    controller.wait_host("berlin", "host-1", "available")
