"""Failures of rollouts that other projects met in the field."""
import pytest

from harness import program, wait_for
from harness.stage import Stage, fixable


def test_fault_26_only_changed_hosts_are_restarted_and_waited_for(controller):
    stage = Stage(controller, *(f"x/{number}" for number in range(1, 7)))
    stage.put("a.fixed", "x/1", "x/3", "x/6")
    done = stage.rollout("start", "a", "--delay", "400ms", "--wait")
    assert stage.touched() == ["x/2", "x/4", "x/5"] and done["skipped"] == 3
    assert stage.least_gap() >= 0.4

    # With one host to fix, a delay paid for any of the others would never end.
    stage.remove("a.fixed", "x/4")
    assert stage.rollout("start", "a", "--delay", "7d", "--wait")["complete"] == 1


POINTS = ["opening", "fixing", "fixed-unheard", "confirming", "gating", "resting", "checking"]
MAIN_POINTS = {"fixing", "fixed-unheard", "gating"}


def advance_to(stage, rollout, point):
    if point == "opening":
        stage.wait_step(rollout, "x/1", "pending", "waiting for its audit")
        return
    stage.wait_begun(1)
    if point in ("fixing", "fixed-unheard"):
        return
    name, target, state, words = {
        "confirming": ("stall", "x/1", "running", "confirming"),
        "gating": ("sick", "x/1", "running", "the gate healthy"),
        "resting": ("stall", "x/2", "pending", ""),
        "checking": ("stall", "x/2", "pending", "just before its fix"),
    }[point]
    stage.wait_step(rollout, "x/2", "pending", "the hosts before it")
    stage.put(name, target)
    stage.remove("hold")
    if point == "resting":
        stage.wait_step(rollout, "x/1", "complete")
    stage.wait_step(rollout, target, state, words)


@pytest.mark.both_databases
@pytest.mark.parametrize("point", [
    pytest.param(point, marks=() if point in MAIN_POINTS else pytest.mark.heavy)
    for point in POINTS])
def test_fault_27_a_killed_controller_goes_on_and_repeats_nothing(controller, point):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("stall" if point == "opening" else "hold")
    rollout = stage.start("a", "--delay", "2s", "--gate", "healthy")
    waiter = controller.lab.spawn("muster", [program("muster"), "rollout", "wait", rollout],
                                  {"MUSTER_URL": controller.url, "MUSTER_TOKEN": controller.token})
    advance_to(stage, rollout, point)

    controller.kill()
    if point == "fixed-unheard":
        stage.remove("hold")
        wait_for(stage.agents["x/1"].path("a.fixed").exists)
    waiter.wait_log("Still trying")
    controller.start()
    for host in "12":
        controller.wait_host("x", host, "available")
    for name in ("stall", "hold", "sick"):
        stage.remove(name)

    assert waiter.wait() == 0, waiter.log
    assert sorted(stage.touched()) == ["x/1", "x/2"] and stage.least_gap() >= 2
    assert stage.states(rollout) == {"x/1": "complete", "x/2": "complete"}


def test_fault_28_a_gate_opens_only_on_evidence_from_after_the_fix(controller):
    stage = Stage(controller, "x/1", "y/1")
    controller.wait_check("x", "healthy", "in-sync")
    stage.put("sick", "x/1")
    assert controller.check("x", "healthy")["status"] == "in-sync"

    rollout = stage.start("a", "--gate", "healthy", "--canary", "1", "--max-parallel", "2")
    controller.wait_check("x", "healthy", "out-of-sync")
    stage.wait_step(rollout, "x/1", "running", "waiting for the gate healthy")
    assert stage.touched() == ["x/1"]
    stage.remove("sick")
    assert stage.rollout("wait", rollout)["complete"] == 2


@pytest.mark.both_databases
def test_fault_30_offline_targets_are_deferred_and_catch_up_under_the_same_limits(controller):
    stage = Stage(controller, "v/1", "w/1", "x/1", "y/1", "z/1")
    stage.agents["v/1"].stop()
    controller.wait_host("v", "1", "offline")
    stage.put("hold", "w/1")
    rollout = stage.start("a")
    stage.wait_begun(1)
    stage.agents["x/1"].kill()
    stage.remove("hold")

    left = stage.rollout("wait", rollout, status=3)
    assert (left["state"], left["deferred"], left["failed"]) == ("running", 2, 0)
    assert "offline" in left["waiting_for"]
    assert stage.touched() == ["w/1", "y/1", "z/1"] and len(stage.steps(rollout)) == 5

    stage.put("hold")
    for target in ("v/1", "x/1"):
        stage.agents[target].start()
    stage.wait_begun(4)
    wait_for(lambda: any("subclouds before it" in step["detail"]
                         for step in stage.steps(rollout).values()))
    stage.remove("hold")
    assert stage.rollout("wait", rollout)["complete"] == 5
    assert stage.most_at_once() == 1


def lose_the_first_host_during_its_fix(stage):
    stage.put("hold", "x/1")
    rollout = stage.start("a")
    stage.wait_begun(1)
    stage.agents["x/1"].kill()
    stage.remove("hold")
    stage.wait_step(rollout, "x/1", "running", "the host is offline")
    assert "x/1" in stage.rollout("show", rollout)["waiting_for"]
    return rollout


def test_fault_31_a_vanished_host_holds_its_slot_only_until_the_deadline(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.apply(checks={"a": fixable("a", fix_timeout="10s")})
    rollout = lose_the_first_host_during_its_fix(stage)
    assert "deadline" in stage.rollout("wait", rollout, status=1)["waiting_for"]
    wait_for(lambda: stage.alarms() == [f"rollout={rollout}"])
    assert stage.touched() == ["x/1"]
    stage.rollout("resume", rollout, "--wait", status=1)
    assert stage.states(rollout) == {"x/1": "failed", "x/2": "complete"}


def test_fault_31_deleting_a_vanished_host_frees_its_slot(controller):
    stage = Stage(controller, "x/1", "x/2")
    rollout = lose_the_first_host_during_its_fix(stage)
    controller.cli("host", "delete", "x/1")
    stage.rollout("wait", rollout)
    assert stage.states(rollout) == {"x/1": "skipped", "x/2": "complete"}


@pytest.mark.both_databases
def test_fault_33_abort_keeps_results_lets_a_fix_finish_and_starts_nothing(controller):
    stage = Stage(controller, "x/1", "y/1", "z/1")
    stage.put("hold", "y/1")
    rollout = stage.start("a")
    stage.wait_begun(2)
    finished = stage.steps(rollout)["x/1"]

    assert stage.rollout("abort", rollout)["state"] == "aborted"
    stage.wait_step(rollout, "z/1", "skipped", "aborted")
    assert "y/1: running the fix" in stage.rollout("wait", rollout, status=1)["waiting_for"]
    stage.remove("hold")
    stage.wait_step(rollout, "y/1", "complete")
    wait_for(lambda: stage.rollout("show", rollout)["ended_at"])
    assert stage.steps(rollout)["x/1"] == finished and stage.touched() == ["x/1", "y/1"]
    assert "aborted" in controller.cli("rollout", "resume", rollout, status=1).stderr
