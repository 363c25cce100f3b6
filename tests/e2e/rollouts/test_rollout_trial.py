"""A host that a rollout has changed keeps its slot until it passes or fails."""
import pytest

from harness import wait_for
from harness.stage import Stage, fix, fixable

SITES = ["a/1", "b/1", "c/1"]


@pytest.mark.heavy
@pytest.mark.slow
def test_a_fix_that_blinds_the_next_check_reaches_one_site(controller):
    agents = [controller.agent(site, files={"/conf": "old"}) for site in "abcd"]
    controller.apply("""
        checks:
          conf: {kind: file, path: /conf, content: bad}
          svc: {kind: command, run: [sh, -c, "grep -q old conf || exit 3"], fix: ["true"],
                timeout: 5s}
          health: {kind: command, run: [grep, -q, old, conf]}
    """)
    done = controller.cli("rollout", "start", "conf", "svc", "--canary", 1, "--gate", "health",
                          "--wait", status=None)
    assert [agent.path("conf").read_text() for agent in agents] == ["bad", "old", "old", "old"]
    assert done.status == 1 and "paused" in done.stderr and "svc is unknown" in done.stdout

    # A retry goes to the same host, and mends it once the file is right.
    controller.cli("rollout", "retry", 1, "--wait", status=1)
    assert [agent.path("conf").read_text() for agent in agents] == ["bad", "old", "old", "old"]
    controller.apply("checks: {conf: {kind: file, path: /conf, content: old but good}}")
    controller.cli("rollout", "retry", 1, "--wait")
    assert {agent.path("conf").read_text() for agent in agents} == {"old but good"}


def test_a_host_that_goes_offline_between_two_checks_fails(controller):
    stage = Stage(controller, *SITES)
    stall = ["sh", "-c", 'while [ -e a.fixed ]; do sleep 0.02; done; false']
    stage.apply(checks={"a": fixable("a", fix_timeout="5s", timeout="5s"),
                        "b": fixable("b", run=stall, timeout="5s")})
    rollout = stage.start("a", "b", "--canary", 1)
    wait_for(lambda: stage.fixes() and stage.steps(rollout)["a/1"]["check"] == "b")
    stage.agents["a/1"].stop()

    wait_for(lambda: stage.states(rollout)["a/1"] == "failed" or len(stage.touched()) > 1)
    assert stage.touched() == ["a/1"]
    stage.wait_step(rollout, "a/1", "failed", "could not go on to b in time: it is offline")


def test_a_host_that_goes_offline_between_two_phases_fails(controller):
    stage = Stage(controller, "a/1", "a/2", "b/1")
    stage.apply(checks={"a": fixable("a", phases=[fix("first"), fix("a")], fix_timeout="10s")})
    stage.put("hold", "a/2")
    rollout = stage.start("a", "--canary", 1)
    stage.wait_begun(2)
    stage.agents["a/1"].stop()
    stage.remove("hold")

    wait_for(lambda: stage.states(rollout)["a/1"] == "failed" or "b/1" in stage.touched())
    assert "b/1" not in stage.touched()
    stage.wait_step(rollout, "a/1", "failed", "went offline before phase 2 of 2")


@pytest.mark.parametrize("verb, touched", [("resume", 6), ("abort", 1)])
def test_a_pause_between_two_checks_keeps_the_slot(controller, verb, touched):
    stage = Stage(controller, *SITES)
    stage.put("hold")
    rollout = stage.start("a", "b")
    stage.wait_begun(1)
    stage.rollout("pause", rollout)
    stage.remove("hold")
    stage.wait_step(rollout, "a/1", "running", "keeps its slot until it can go on to b")
    controller.restart()
    stage.wait_step(rollout, "a/1", "running", "the rollout is paused")

    stage.rollout(verb, rollout)
    wait_for(lambda: stage.rollout("show", rollout)["ended_at"])
    # Of the others, whichever is back first after the restart goes first.
    order = stage.touched()
    assert order[:2] + sorted(order[2:]) == ["a/1", "a/1", "b/1", "b/1", "c/1", "c/1"][:touched]
    assert stage.most_at_once() == 1


def test_a_fix_that_undoes_an_earlier_one_fails_the_step(controller):
    agents = [controller.agent(site) for site in ("berlin", "paris")]
    controller.apply("""
        checks:
          motd: {kind: file, path: /motd, content: hello}
          motd-eu: {kind: file, path: /motd, content: hallo, select: "subcloud=berlin|paris"}
    """)
    done = controller.cli("rollout", "start", "motd", "motd-eu", "--wait", status=1)
    assert "after the last, motd is out of sync" in done.stdout
    assert not agents[1].path("motd").exists()


@pytest.mark.parametrize("change, cause", [
    ({}, 'there is no check "a"'),
    ({"a": {"kind": "command", "run": ["false"]}}, "has no fix"),
    ({"a": fixable("a", phases=[fix("first"), fix("a")])}, "another number of phases")])
def test_the_advice_for_a_rollout_that_cannot_resume_works(controller, change, cause):
    stage = Stage(controller, "x/1", "x/2")
    rollout = stage.start("a", "--delay", "7d")
    stage.wait_step(rollout, "x/1", "complete")
    stage.rollout("pause", rollout)
    assert controller.api("POST", "/apply?prune=true", {"checks": change}).ok

    for advice in (stage.steps(rollout)["x/2"]["detail"],
                   stage.rollout("show", rollout)["waiting_for"]):
        assert "abort it and start another, or put its checks back" in advice and cause in advice
    stage.apply(checks={"a": fixable("a")})
    assert stage.rollout("resume", rollout)["state"] == "running"
