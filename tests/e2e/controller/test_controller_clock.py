"""A controller whose own wall clock is wrong."""
import pytest

from harness import wait_for
from harness.clock import Clock
from harness.health import alarms, events, raised, wait_alarms
from harness.stage import Stage

DOUBTED = ("controller-clock", "controller")
CERTIFICATE = """
    checks:
      cert: {kind: certificate, cert_file: /cert.pem, key_file: /key.pem, names: [shop.test],
             lifetime: 24h, interval: 1s}
"""


def files_of(agents):
    return [path.read_bytes() for agent in agents
            for path in (agent.path("cert.pem"), agent.state / "identity.json")]


@pytest.mark.parametrize("offset, words, sites, while_down", [
    ("+1d", "ahead of", "abc", False), ("-2d", "behind", "ab", False),
    pytest.param("+400d", "ahead of", "abc", True, marks=pytest.mark.heavy),
    pytest.param("+90d", "ahead of", "a", False, marks=pytest.mark.heavy)])
def test_it_signs_nothing_and_expires_nothing(lab, offset, words, sites, while_down):
    clock = Clock(lab)
    controller = lab.controller(env=clock.env)
    agents = [controller.agent(site) for site in sites]
    controller.apply(CERTIFICATE)
    for site in sites:
        controller.wait_check(site, "cert", "in-sync")
    wait_alarms(controller)
    files, before = files_of(agents), raised(controller)

    if while_down:
        controller.stop()
    clock.set(offset)
    if while_down:
        controller.start()
    wait_for(lambda: DOUBTED in alarms(controller) or files_of(agents) != files)
    assert files_of(agents) == files
    assert words in controller.items("/alarms")[0]["reason"]
    controller.cli("audit", "--wait", status=None)
    controller.wait_reason("a", "cert", "unknown", "not sure of its own clock")
    for command in (["join-token", "create", "--subcloud", "new"], ["ca", "rotate"]):
        assert "controller-clock" in controller.cli(*command, status=1).stderr

    clock.set("+0")
    wait_alarms(controller)
    controller.wait_check("a", "cert", "in-sync")
    assert files_of(agents) == files and raised(controller) == [*before, DOUBTED]
    assert events(controller, "controller-started")[0]["seq"] == 1


def test_no_window_opens_by_it(lab):
    clock = Clock(lab)
    stage = Stage(lab.controller(env=clock.env), "x/1", "x/2")
    every_day = {"days": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]}
    stage.apply(groups={"default": {"window": every_day}}, subclouds={"x": {"timezone": "UTC"}})
    clock.set("+5h")
    wait_for(lambda: DOUBTED in alarms(stage.controller))
    rollout = stage.start("a")
    stage.wait_step(rollout, "x/1", "deferred", "controller-clock")
    assert not stage.touched()

    clock.set("+0")
    stage.wait_step(rollout, "x/2", "complete")


def test_a_restart_with_another_clock_waits_for_the_running_fix(lab):
    clock = Clock(lab)
    controller = lab.controller(env=clock.env)
    stage = Stage(controller, "x/1", "x/2")
    stage.put("hold")
    rollout = stage.start("a", "--max-failures", 1)
    stage.wait_begun(1)
    controller.stop()
    clock.set("+1d")
    controller.start()

    step = stage.wait_step(rollout, "x/1", "running", "running the fix of a; the deadline")
    assert "m" in step["detail"].split()[-1].replace("ms", ""), "it has only seconds left"
    stage.remove("hold")
    assert stage.rollout("wait", rollout)["counts"]["complete"] == 2
    assert stage.most_at_once() == 1
