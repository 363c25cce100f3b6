"""A release's agent works with today's controller, and today's agent with its controller."""
import pytest

from harness import wait_for
from harness.full_fleet import BERLIN, PARIS, PATCHED, SOURCE, FullFleet
from harness.health import freeze, set_pace, thaw
from harness.identity import fingerprints, saved, x509_field
from harness.packages import AptHost
from harness.servers.prometheus import metrics
from harness.stage import RARELY

pytestmark = [pytest.mark.heavy, pytest.mark.both_databases]


@pytest.fixture(params=["muster-agent", "musterd"], ids=["its-agent", "its-controller"])
def mixed(request, lab, release):
    """A lab with one end of the link from the release. The CLI goes with the controller."""
    release.supply(lab, *(["musterd", "muster"] if request.param == "musterd" else [request.param]))
    return lab


def test_every_kind_is_audited_and_fixed(mixed):
    fleet = FullFleet(mixed)
    controller, agent = fleet.controller, fleet.berlin
    assert "Muster" in x509_field(agent.path("/tls/cert.pem").read_text(), "issuer")
    assert agent.path("reloads").read_text() == "\n"

    fleet.fix_berlin()
    assert agent.path("/etc/motd").read_text() == "managed\n"
    assert agent.path("/etc/copy").read_text() == SOURCE
    assert agent.path("/opt/patched").read_text() == PATCHED

    agent.write("/etc/motd", "edited")  # Only the agent's watch can tell of this within the hour.
    fleet.wait_checks(["motd", "daemon"], "out-of-sync")
    controller.cli("patch", "remove", "FIRST")
    fleet.fix_berlin()
    assert not agent.path("/opt/patched").exists()

    failed = fleet.pause_by_failure("a")
    assert "the disk is on fire" in controller.cli("rollout", "show", failed).stdout

    held = fleet.hold_in_fix("b")
    controller.restart()
    fleet.remove("hold", BERLIN)
    for target in BERLIN, PARIS:
        fleet.wait_step(held, target, "complete")
    assert fleet.runs_of("b") == [BERLIN, PARIS]


def test_large_messages_many_probes_and_errors_cross_the_link(mixed):
    controller = mixed.controller()
    agent = controller.agent("berlin")
    content = "0123456789" * 90_000
    checks = {f"absent-{n}": {"kind": "file", "path": f"/{n}", "absent": True} for n in range(60)}
    checks.update(large={"kind": "file", "path": "/large", "content": content},
                  talkative={"kind": "command", "run": ["seq", "11000"]},
                  fails={"kind": "command", "run": ["sh", "-c", "echo broken >&2; exit 7"]},
                  hangs={"kind": "command", "run": ["sleep", "300"], "timeout": "1s"})
    reply = controller.api("POST", "/apply",
                           {"checks": {name: {**RARELY, **spec} for name, spec in checks.items()}})
    assert reply.ok, reply.text
    controller.cli("rollout", "start", "large", "--wait", "--timeout", "90s")
    assert agent.path("/large").read_text() == content
    controller.wait_reason("berlin", "fails", "unknown", "exited with 7: broken")
    controller.wait_reason("berlin", "hangs", "unknown", "timeout")
    for name in checks.keys() - {"fails", "hangs"}:
        controller.wait_check("berlin", name, "in-sync")


def test_pulses_and_a_new_root(mixed):
    controller = mixed.controller()
    set_pace(controller, networks={"mgmt": f"127.0.0.1:{controller.agent_port}"})
    agent = controller.agent("berlin")
    wait_for(lambda: metrics(controller)['muster_udp_pulses_total{result="accepted"}'] >= 3)
    freeze(agent)
    wait_for(lambda: controller.subcloud("berlin")["availability"] == "offline")
    thaw(agent)
    controller.wait_host("berlin", "host-1", "available")

    old = saved(agent.state)
    controller.cli("ca", "rotate", "--wait", "--timeout", "90s")
    [new_root] = {root["sha256"] for root in controller.get("/ca")["roots"]}.difference(
        fingerprints(old["ca"]))
    wait_for(lambda: fingerprints(saved(agent.state)["ca"]) == [new_root])
    assert saved(agent.state)["certificate"] != old["certificate"]
    agent.stop()
    wait_for(lambda: controller.subcloud("berlin")["availability"] == "offline")
    agent.start()
    controller.wait_check("berlin", "dc-cert", "in-sync")


def test_an_agent_with_no_fix_for_packages_is_answered_with_advice(lab, release):
    release.supply(lab, "muster-agent")
    controller = lab.controller()
    host = AptHost(controller, controller.agent("berlin"))
    assert "give the check a `fix` command" in host.refusal(name="muster-agent")


def test_its_agent_is_judged_on_no_kind_or_key_that_it_does_not_know(lab, release):
    release.supply(lab, "muster-agent")
    controller = lab.controller()
    agent = controller.agent("berlin", files={"/current": ""})
    unknown = {
        "link": {"kind": "file", "path": "/current", "link": "/v2"},
        "enabled": {"kind": "service", "unit": "till", "enabled": True},
        "running": {"kind": "service", "unit": "scale", "running": False},
        "drift_exit": {"kind": "command", "run": ["true"], "drift_exit": [2]},
        "env": {"kind": "command", "run": ["true"], "env": {"A": "b"}},
        "directory": {"kind": "directory", "path": "/srv/till"},
        "user": {"kind": "user", "name": "ops"},
        "sysctl": {"kind": "sysctl", "name": "net.core.somaxconn", "value": 1},
        "updates": {"kind": "updates"}}
    controller.cli("secret", "set", "till", stdin="s3cret")
    conf = {"kind": "file", "path": "/conf", "template": "t", "templates": {"t": "${secrets.till}"}}
    reply = controller.api("POST", "/apply", {"checks": {**unknown, "conf": conf}})
    assert reply.ok, reply.text
    for name in unknown:
        assert name in controller.wait_reason("berlin", name, "unknown", "unsupported")

    controller.cli("rollout", "start", "conf", "--wait")  # The controller renders a template.
    assert agent.path("/conf").read_text() == "s3cret"
    assert agent.path("/conf").stat().st_mode & 0o777 == 0o600
