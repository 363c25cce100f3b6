"""The options of a rollout, on real agents."""
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import program, wait_for
from harness.servers.prometheus import metrics
from harness.stage import HEALTHY, Stage, fix, fixable


def test_checks_run_in_the_order_named_one_host_at_a_time(controller):
    stage = Stage(controller, "x/1", "x/2", "y/1")
    stage.put("b.fixed", "x/2")
    done = stage.rollout("start", "b", "a", "--wait")
    assert [(each.target, each.name) for each in stage.fixes()] == [
        ("x/1", "b"), ("x/1", "a"), ("x/2", "a"), ("y/1", "b"), ("y/1", "a")]
    assert stage.most_at_once() == 1
    assert (done["state"], done["waiting_for"], done["complete"]) == ("complete", None, 3)
    assert done["counts"].items() <= done.items()
    assert controller.check("y", "a")["status"] == "in-sync"

    assert [each["id"] for each in stage.rollout("list", "--state", "complete")] == [done["id"]]
    assert stage.rollout("list", "--state", "running") == []
    assert "b, a" in controller.cli("rollout", "list").stdout
    assert controller.status()["rollouts"] == {
        "running": 0, "paused": 0, "complete": 1, "failed": 0, "aborted": 0}
    assert metrics(controller)['muster_rollouts{state="complete"}'] == 1


def test_steps_are_paged_and_filtered(controller):
    stage = Stage(controller, "x/1", "x/2", "x-1/1", "xy/1")
    stage.put("a.fixed", "x/2")
    rollout = stage.rollout("start", "a", "--wait")["id"]

    def targets(**query):
        return [step["target"] for step in controller.items(f"/rollouts/{rollout}/steps", **query)]
    assert targets(limit=1) == ["x/1", "x/2", "x-1/1", "xy/1"]
    assert targets(state="complete", select="subcloud=x") == ["x/1"]
    controller.cli("host", "delete", "x/2")
    assert targets(select="host=2") == ["x/2"]
    assert len(stage.rollout("show", rollout, "--state", "skipped")["steps"]) == 1


def test_select_narrows_and_force_widens(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("a.fixed")
    assert stage.rollout("start", "a", "--wait")["skipped"] == 2
    assert stage.touched() == []
    assert stage.rollout("start", "a", "--force", "--select", "host=2", "--wait")["total"] == 1
    assert stage.touched() == ["x/2"]


def test_a_dry_run_prints_the_plan_and_touches_nothing(controller):
    stage = Stage(controller, "x/1", "x/2", "x/3", "x/4")
    stage.put("a.fixed", "x/1")
    controller.cli("host", "lock", "x/2")
    controller.cli("audit", "--wait")
    plan = stage.rollout("start", "a", "--delay", "45s", "--dry-run")
    assert [(step["target"], step["state"]) for step in plan["steps"]] == [
        ("x/3", "pending"), ("x/4", "pending"), ("x/2", "deferred"), ("x/1", "skipped")]
    text = controller.cli("rollout", "start", "a", "--delay", "45s", "--dry-run").stdout
    for words in ("would fix a", "locked", "already in sync", "2 hosts", "at least 45s"):
        assert words in text
    assert stage.rollout("list") == [] and stage.touched() == []


def test_max_parallel_and_hosts_at_once_are_used_and_not_exceeded(controller):
    stage = Stage(controller, "x/1", "x/2", "x/3", "y/1", "z/1")
    stage.put("hold")
    rollout = stage.start("a", "--max-parallel", "2", "--hosts-at-once", "2")
    stage.wait_begun(3)
    stage.wait_step(rollout, "x/3", "pending", "the hosts before it")
    stage.wait_step(rollout, "z/1", "pending", "the subclouds before it")
    assert sorted(stage.touched()) == ["x/1", "x/2", "y/1"]
    stage.remove("hold")
    assert stage.rollout("wait", rollout)["complete"] == 5
    assert stage.most_at_once() == 3


def test_the_rest_wait_for_the_canary_and_its_failure_pauses(controller):
    stage = Stage(controller, "x/1", "y/1", "z/1")
    stage.put("broken", "x/1")
    paused = stage.rollout("start", "a", "--canary", "1", "--max-parallel", "3",
                           "--max-failures", "3", "--wait", status=1)
    assert paused["state"] == "paused" and "the canary x/1" in paused["waiting_for"]
    assert stage.touched() == ["x/1"]

    stage.remove("broken")
    stage.put("hold", "y/1", "z/1")
    stage.rollout("retry", paused["id"])
    stage.wait_begun(4)
    stage.remove("hold")
    stage.rollout("wait", paused["id"])
    _, canary, *rest = stage.fixes()
    assert canary.target == "x/1" and all(each.began > canary.ended for each in rest)


def test_every_gate_must_open_before_the_deadline(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.apply(checks={"a": fixable("a", fix_timeout="10s", timeout="10s")})
    paused = stage.rollout("start", "a", "--gate", "healthy", "--gate", "b", "--wait", status=1)
    assert "the gate b did not open" in paused["waiting_for"]
    stage.put("b.fixed")
    assert stage.rollout("retry", paused["id"], "--wait")["gates"] == ["healthy", "b"]
    assert stage.touched() == ["x/1", "x/2"]


def test_failures_within_the_budget_go_on_and_one_more_pauses(controller):
    stage = Stage(controller, "x/1", "x/2", "x/3")
    stage.put("broken", "x/1", "x/2")
    rollout = stage.rollout("start", "a", "--max-failures", "1", "--wait", status=1)["id"]
    assert stage.touched() == ["x/1", "x/2"]
    assert stage.rollout("resume", rollout, "--wait", status=1)["state"] == "failed"
    assert stage.touched() == ["x/1", "x/2", "x/3"]
    wait_for(lambda: stage.alarms() == [f"rollout={rollout}"])

    stage.remove("broken")
    assert stage.rollout("retry", rollout, "--wait")["complete"] == 3
    assert stage.touched()[3:] == ["x/1", "x/2"]
    wait_for(lambda: stage.alarms() == [])


@pytest.mark.heavy
def test_a_failed_rollout_is_not_forgotten_for_later_ones_that_went_well(controller):
    stage = Stage(controller, "x/1")
    stage.put("broken")
    stage.put("b.fixed")
    stage.rollout("start", "a", "--max-failures", "1", "--wait", status=1)
    for _ in range(3):
        for _ in range(51):
            assert controller.api("POST", "/rollouts", {"checks": ["b"]}).ok
        wait_for(lambda: all(each["ended_at"] for each in controller.items("/rollouts")))
    kept = [each["id"] for each in controller.items("/rollouts")]
    assert "1" in kept and "2" not in kept
    assert stage.alarms() == ["rollout=1"]


def test_only_admins_see_a_failed_steps_output(controller):
    stage = Stage(controller, "x/1")
    stage.put("broken")
    failed = controller.cli("rollout", "start", "a", "--max-failures", "0", "--wait", status=1)
    assert "the disk is on fire" in failed.stdout and "rollout 1 is paused" in failed.stderr
    reader = {"MUSTER_TOKEN": controller.cli_json("user", "create", "r", "--role=reader")["token"]}
    for command in (["rollout", "show", "1"], ["why", "x"], ["why", "x/1"]):
        assert "| the disk is on fire" in controller.cli(*command).stdout
        seen = controller.cli(*command, "-o", "json", env=reader).stdout
        assert "the fix of a failed" in seen and "on fire" not in seen
    assert "on fire" not in controller.cli("event", "list", env=reader).stdout


def test_a_fix_that_leaves_its_check_out_of_sync_fails_and_is_not_repeated(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("liar", "x/1")
    rollout = stage.rollout("start", "a", "--wait", status=1)["id"]
    stage.wait_step(rollout, "x/1", "failed", "still out of sync")
    controller.restart()
    controller.wait_host("x", "2", "available")
    assert stage.rollout("resume", rollout, "--wait", status=1)["state"] == "failed"
    assert stage.touched() == ["x/1", "x/2"]


def test_pause_lets_the_running_fix_end_and_resume_goes_on(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    late = controller.cli("rollout", "wait", rollout, "--timeout", "100ms", status=1)
    assert "timed out" in late.stderr and "x/1: running the fix of a" in late.stdout
    assert "running the fix of a" in controller.cli("why", "x/1").stdout

    assert stage.rollout("pause", rollout)["state"] == "paused"
    stage.remove("hold")
    stage.wait_step(rollout, "x/1", "complete")
    stage.wait_step(rollout, "x/2", "pending", "paused")
    assert stage.rollout("wait", rollout, status=1)["state"] == "paused"
    assert stage.touched() == ["x/1"]
    assert stage.rollout("resume", rollout, "--wait")["complete"] == 2


def test_progress_has_an_estimate(controller):
    stage = Stage(controller, "x/1", "x/2", "x/3")
    stage.put("hold")
    waiter = controller.lab.spawn(
        "muster", [program("muster"), "rollout", "start", "a", "--delay", "1500ms", "--wait"],
        {"MUSTER_URL": controller.url, "MUSTER_TOKEN": controller.token})
    waiter.wait_log("pending")
    for count in (1, 2):
        stage.wait_begun(count)
        stage.remove("hold", f"x/{count}")
        waiter.wait_log(f"{count} complete")
    assert " left; x/3: " in waiter.log
    stage.remove("hold")
    assert waiter.wait() == 0


def test_two_rollouts_are_never_on_one_host(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("hold", "x/1")
    first = stage.start("a", "--select", "host=1")
    stage.wait_begun(1)
    second = stage.start("b")
    stage.wait_step(second, "x/2", "complete")
    stage.wait_step(second, "x/1", "pending", "another rollout")
    stage.remove("hold")
    for rollout in (first, second):
        stage.rollout("wait", rollout)
    a, b = [each for each in stage.fixes() if each.target == "x/1"]
    assert a.ended < b.began


def test_a_groups_limit_is_shared_by_all_rollouts(controller):
    stage = Stage(controller, "x/1", "y/1", "z/1")
    stage.apply(groups={"default": {"max_parallel": 1}})
    stage.put("hold", "x/1")
    first = stage.start("a", "--select", "subcloud=x|y", "--max-parallel", "9")
    stage.wait_begun(1)
    second = stage.start("b", "--select", "subcloud=z")
    stage.wait_step(second, "z/1", "pending", "group default allows 1 subcloud")
    stage.remove("hold")
    for rollout in (first, second):
        stage.rollout("wait", rollout)
    assert len(stage.fixes()) == 3 and stage.most_at_once() == 1


def test_a_window_is_in_each_subclouds_own_timezone(controller):
    stage = Stage(controller, "lima/1", "nowhere/1", "tokyo/1")
    now, hour = datetime.now(ZoneInfo("Asia/Tokyo")), timedelta(hours=1)
    window = {"from": f"{now - hour:%H:%M}", "to": f"{now + hour:%H:%M}"}
    stage.apply(groups={"default": {"window": window}}, subclouds={
        "lima": {"timezone": "America/Lima"}, "tokyo": {"timezone": "Asia/Tokyo"}})
    rollout = stage.rollout("start", "a", "--force", "--wait", status=3)["id"]
    assert stage.touched() == ["tokyo/1"]
    stage.wait_step(rollout, "lima/1", "deferred", "outside the maintenance window")
    assert "has no timezone" in controller.cli("why", "nowhere").stdout

    controller.cli("subcloud", "update", "nowhere", "--timezone", "Asia/Seoul")
    stage.wait_step(rollout, "nowhere/1", "complete")
    stage.apply(groups={"default": {}})
    stage.wait_step(rollout, "lima/1", "complete")


def test_a_locked_host_catches_up_when_it_is_unlocked(controller):
    stage = Stage(controller, "x/1", "x/2")
    controller.cli("host", "lock", "x/1")
    assert "locked" in controller.cli("rollout", "start", "a", "--force", "--wait", status=3).stdout
    controller.cli("host", "unlock", "x/1")
    stage.rollout("wait", "1")
    assert stage.touched() == ["x/2", "x/1"]


def test_a_changed_check_pauses_until_it_is_accepted(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    stage.apply(checks={"healthy": {**HEALTHY, "select": "host=1"},
                        "a": fixable("a", interval="2h")})
    assert stage.rollout("show", rollout)["state"] == "running"
    stage.apply(checks={"a": fixable("a", fix=[*fix("a"), "changed"])})
    stage.remove("hold")
    assert "the check a changed" in stage.rollout("wait", rollout, status=1)["waiting_for"]
    stage.wait_step(rollout, "x/1", "complete")
    assert stage.touched() == ["x/1"]
    assert stage.rollout("resume", rollout, "--wait")["complete"] == 2


def test_phases_have_a_barrier_and_a_retry_repeats_only_the_failed_one(controller):
    stage = Stage(controller, "x/1", "x/2", "y/1")
    stage.apply(checks={"a": fixable("a", phases=[fix("trust"), fix("issue"), fix("a")])})
    stage.put("broken", "x/2")
    rollout = stage.start("a", "--max-failures", "1")
    stage.wait_step(rollout, "y/1", "complete")
    stage.wait_step(rollout, "x/1", "deferred", "previous phase")

    stage.remove("broken")
    assert stage.rollout("retry", rollout, "--wait")["complete"] == 3
    assert [(each.target, each.name) for each in stage.fixes() if each.target != "y/1"] == [
        ("x/1", "trust"), ("x/2", "trust"), ("x/2", "trust"),
        ("x/1", "issue"), ("x/2", "issue"), ("x/1", "a"), ("x/2", "a")]
