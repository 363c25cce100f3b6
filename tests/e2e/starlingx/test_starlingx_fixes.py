"""Rollouts on fake StarlingX subclouds."""
import pytest
from harness import wait_for
from harness.certificates import Certificate
from harness.starlingx import ROOT_CA_ALARM, with_sw_patch, with_usm
from harness.vim import CHECKS, KUBE, finish, start, wait_strategy


def strategy_writes(kind):
    path = f"/api/orchestration/{kind}/strategy"
    return [("POST", path), ("POST", f"{path}/actions"), ("DELETE", path)]


@with_sw_patch
def test_sw_patch_installs_and_removes(dc, era):
    edge = dc.add(services=(*era.services, "usm"))  # Release 9 lists USM, but does not use it.
    files = {"B.patch": dc.release_patch("B"), "A.patch": dc.release_patch("A", requires="B")}
    dc.release_patch("OTHER", version="21.12")
    dc.wait_reason("edge", "patching", "out-of-sync", "patch B is not installed")
    finish(dc, start(dc, "patching", "--prestage"))
    assert (edge.uploads, edge.writes) == (files, [("POST", "/v1/upload")] * 2)

    finish(dc, start(dc, "patching"))
    assert edge.writes[2:] == [("POST", "/v1/apply/B"), ("POST", "/v1/apply/A"),
                               *strategy_writes("sw-patch")]
    edge.requests.clear()
    dc.controller.cli("patch", "remove", "A")
    finish(dc, start(dc, "patching"))
    assert edge.writes == [("POST", "/v1/remove/A"), *strategy_writes("sw-patch")]
    assert dc.controller.check("edge", "patching")["status"] == "in-sync"


@with_usm
def test_usm_deploys_up_and_down(dc, era):
    edge, patch = dc.add(checks={"load": {"kind": "load", "version": era.version}}), dc.patch_id(1)
    dc.controller.wait_check("edge", "load", "in-sync")
    content = dc.release_patch(patch)
    dc.wait_reason("edge", "patching", "out-of-sync", f"{patch} is not installed")
    finish(dc, start(dc, "patching"))
    assert edge.uploads == {f"{patch}.patch": content}
    assert (edge.releases[patch]["state"], edge.deployment) == ("deployed", None)
    dc.controller.cli("patch", "remove", patch)
    finish(dc, start(dc, "patching"))
    assert (edge.releases[patch]["state"], edge.deployment) == ("available", None)
    assert edge.strategies == {}


@with_usm
def test_finalize_closes_an_open_deployment(dc, era):
    controller, patch = dc.controller, dc.patch_id(1)
    controller.agent("berlin")
    edge = dc.add(deployment="completed", releases={
        dc.patch_id(0): {"state": "deployed", "sw_version": f"{era.version}.0"},
        patch: {"state": "deploying", "sw_version": f"{era.version}.1"}})
    dc.release_patch(patch)
    controller.wait_check("edge", "patching", "out-of-sync")
    assert f"saw {patch}" not in controller.cli("why", "edge").stdout

    command = "rollout", "start", "patching", "--finalize"
    refusal = controller.cli(*command, "--select", "subcloud=berlin", status=1).stderr
    assert "no StarlingX subcloud" in refusal
    assert "would finalize patching" in controller.cli(*command, "--dry-run").stdout
    edge.deployment = "host"
    assert 'in the state "host"' in finish(dc, start(dc, "patching", "--finalize"), "failed")
    edge.deployment = "completed"
    assert edge.writes == []
    assert finish(dc, start(dc, "patching", "--finalize")) == "finalized"
    assert edge.writes == [("DELETE", "/v1/deploy")]


@with_sw_patch
def test_refusals_of_a_patch_fail_the_step(dc):
    edge = dc.add(alarms=[{"alarm_id": "100.104", "mgmt_affecting": "True"}])
    dc.release_patch("P")
    rollout = start(dc, "patching")
    assert "management-affecting alarm 100.104" in finish(dc, rollout, "failed")
    assert edge.writes == []
    dc.wait_why("edge", "the step of the subcloud is failed")
    edge.alarms = []
    for reply, problem in (({"error": "A host is installing"}, "A host is installing"),
                           ({"info": "Skipped"}, "agreed to apply the patch P, but did not")):
        edge.replies["/v1/apply/P"] = 200, reply
        dc.controller.cli("rollout", "retry", rollout)
        assert problem in finish(dc, rollout, "failed")
    assert edge.strategies == {}


def test_kubernetes_and_its_root_ca(dc):
    edge = dc.add(checks=CHECKS, alarms=[ROOT_CA_ALARM], lose_reply=[("POST", KUBE)])
    finish(dc, start(dc, "k8s", "root"))
    assert (edge.kubernetes, edge.alarms) == ("v1.25.3", [])
    assert edge.writes == strategy_writes("kube-upgrade") + strategy_writes("kube-rootca-update")


@pytest.mark.parametrize("check, problem", [
    ({"kind": "kubernetes", "version": "v1.30"}, "offers no upgrade to Kubernetes v1.30"),
    ({"kind": "kube-rootca", "root": Certificate("kubernetes").pem}, "need its private key")])
def test_a_fix_that_cannot_succeed_writes_nothing(dc, check, problem):
    edge = dc.add(checks={"it": check}, alarms=[ROOT_CA_ALARM])  # All that 22.12 tells of its CA.
    assert problem in finish(dc, start(dc, "it"), "failed")
    assert edge.writes == []


@pytest.mark.parametrize("state", ["building", "applying"])
def test_a_fix_resumes_after_a_restart_and_a_reboot(dc, state):
    edge = dc.add(checks=CHECKS, hold_at=state)
    rollout = start(dc, "k8s")
    wait_strategy(edge, state)
    dc.controller.restart()
    looks = edge.reads(KUBE)
    wait_for(lambda: edge.reads(KUBE) > looks)
    edge.replies = dict.fromkeys([KUBE, "/v1/servicegroup"], (503, b""))
    dc.wait_availability("edge", "offline")
    edge.replies, edge.hold_at = {}, ""
    finish(dc, rollout)
    assert edge.writes == strategy_writes("kube-upgrade")


def test_a_fix_that_had_made_no_strategy_starts_again_after_a_restart(dc):
    edge = dc.add(checks=CHECKS, hanging={KUBE})
    rollout = start(dc, "k8s")
    wait_for(lambda: edge.reads(KUBE))
    dc.controller.stop()
    edge.hanging.clear()
    dc.controller.start()
    finish(dc, rollout)
    assert edge.writes == strategy_writes("kube-upgrade")


def test_another_strategy_is_deleted_only_once_it_is_over(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying", strategy_failure="host lock failed",
                  strategies={"kube-upgrade": {"uuid": "theirs", "state": "applying"}})
    rollout = start(dc, "k8s")
    assert "this fix did not make, which is applying" in finish(dc, rollout, "failed")
    edge.strategies["kube-upgrade"]["state"], edge.hold_at = "ready-to-apply", ""
    dc.controller.cli("rollout", "retry", rollout)
    assert "which is ready-to-apply" in finish(dc, rollout, "failed")
    assert edge.writes == []

    edge.strategies["kube-upgrade"]["state"] = "aborted"
    dc.controller.cli("rollout", "retry", rollout)
    assert "host lock failed" in finish(dc, rollout, "failed")
    assert edge.writes == [("DELETE", KUBE), *strategy_writes("kube-upgrade")[:2]]


def test_an_observed_subcloud_gets_no_write(dc):
    observed = dc.add("observed", CHECKS, "observed", alarms=[ROOT_CA_ALARM])
    managed = dc.add("managed")
    dc.release_patch(dc.patch_id(1))
    for check in ("patching", "k8s", "root"):
        dc.controller.wait_check("observed", check, "out-of-sync")
    dc.controller.cli("rollout", "start", "patching", "--prestage", "--wait", status=None)
    dc.controller.cli("rollout", "start", "patching", "k8s", "root", "--force", "--wait",
                      status=None)
    assert (managed.kubernetes, len(managed.uploads)) == ("v1.25.3", 1)
    assert managed.asked_to_create("kube-rootca-update")
    assert observed.writes == []


def test_a_fix_stops_writing_once_its_subcloud_is_observed(dc):
    edge = dc.add(checks=CHECKS, hold_at="building")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "building")
    dc.controller.cli("subcloud", "update", "edge", "--management", "observed")
    edge.hold_at = ""
    assert "not sent, since edge is not managed" in finish(dc, rollout, "failed")
    assert edge.writes == [("POST", KUBE)]
