"""What a fix asks of VIM: the rollout's options, and other strategies in the way."""
import pytest
from harness import wait_for
from harness.starlingx import ROOT_CA_ALARM
from harness.vim import CHECKS, KUBE, finish, patch_strategy, start, wait_strategy

PLAIN = {"storage-apply-type": "serial", "worker-apply-type": "serial",
         "default-instance-action": "migrate", "alarm-restrictions": "relaxed"}
EVERY_FLAG = ("--hosts-at-once", "12", "--parallel-storage", "--instance-action", "stop-start",
              "--alarm-restrictions", "strict")
EVERY_SETTING = {"storage-apply-type": "parallel", "worker-apply-type": "parallel",
                 "max-parallel-worker-hosts": 10, "default-instance-action": "stop-start",
                 "alarm-restrictions": "strict"}


@pytest.mark.eras("22.12", "r10")
def test_options_reach_each_type_of_strategy(dc, era):
    edge = dc.add(checks=CHECKS, alarms=[ROOT_CA_ALARM], worker_hosts=3)
    finish(dc, start(dc, "root", *EVERY_FLAG, "--root-subject", "O=Example Ltd CN=edge root",
                     "--root-expiry", "2099-01-31"))
    assert edge.asked_to_create("kube-rootca-update") == [
        {**EVERY_SETTING, "subject": "O=Example Ltd CN=edge root", "expiry-date": "2099-01-31"}]

    dc.release_patch(dc.patch_id(1))
    finish(dc, start(dc, "patching", "k8s", *EVERY_FLAG))
    assert edge.asked_to_create("kube-upgrade") == [{**EVERY_SETTING, "to-version": "v1.25.3"}]
    own = {"storage-apply-type": "serial"} if era.usm else {"max-parallel-worker-hosts": 12}
    assert edge.asked_to_create(patch_strategy(era))[-1].items() >= {**EVERY_SETTING, **own}.items()


@pytest.mark.eras("master")
def test_usm_takes_no_parallel_storage_and_master_wants_a_list(dc):
    edge, patch = dc.add(system_type="Standard", storage_hosts=2), dc.patch_id(1)
    dc.release_patch(patch)
    refused = start(dc, "patching", "--parallel-storage")
    assert "one storage host at a time" in finish(dc, refused, "failed")
    assert edge.writes == []
    dc.controller.cli("rollout", "abort", refused)

    finish(dc, start(dc, "patching"))
    assert [body["release"] for body in edge.asked_to_create("sw-upgrade")] == [patch, [patch]]


@pytest.mark.any_era
def test_instances_migrate_except_on_a_single_openstack_host(dc):
    pair = dc.add("pair", CHECKS, openstack=True)
    plain = dc.add("plain", system_mode="simplex")
    single = dc.add("single", system_mode="simplex", openstack=True)
    refused = start(dc, "k8s", "--select", "subcloud=single", "--instance-action", "migrate")
    assert "instances cannot migrate" in finish(dc, refused, "failed")
    assert single.writes == []
    dc.controller.cli("rollout", "abort", refused)

    dc.controller.cli("rollout", "start", "k8s", "--max-parallel", "3", "--wait")
    for subcloud, action in (pair, "migrate"), (plain, "migrate"), (single, "stop-start"):
        assert subcloud.asked_to_create("kube-upgrade") == [
            {**PLAIN, "default-instance-action": action, "to-version": "v1.25.3"}]


@pytest.mark.eras("22.12", "r10")  # The first has no route that shows every type.
def test_a_strategy_of_another_type_is_seen_before_any_change(dc):
    other = {"uuid": "theirs", "state": "ready-to-apply"}
    edge = dc.add(strategies={"kube-rootca-update": other})
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching")
    assert "kube-rootca-update strategy, which is ready-to-apply" in finish(dc, rollout, "failed")
    other["state"] = "aborted"
    dc.controller.cli("rollout", "retry", rollout)
    assert "kube-rootca-update strategy that ended as aborted" in finish(dc, rollout, "failed")
    assert edge.writes == []

    other["state"] = "applied"
    dc.controller.cli("rollout", "retry", rollout)
    finish(dc, rollout)
    assert edge.writes[0] == ("DELETE", "/api/orchestration/kube-rootca-update/strategy")


@pytest.mark.eras("master")  # It shows the release in a list.
def test_a_strategy_is_recognised_by_its_options_after_a_restart(dc, era):
    edge = dc.add(hold_at="applying")
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching", *EVERY_FLAG)
    wait_strategy(edge, "applying")
    asked = len(edge.asked_to_create(patch_strategy(era)))
    dc.controller.stop()
    edge.hold_at = ""
    dc.controller.start()
    finish(dc, rollout)
    assert (len(edge.asked_to_create(patch_strategy(era))), edge.strategies) == (asked, {})


@pytest.mark.any_era
@pytest.mark.parametrize("flags, is_ours", [((), True), (("--parallel-storage",), False)])
def test_an_older_controller_took_one_host_at_a_time(dc, flags, is_ours):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s", "--hosts-at-once", "3", *flags)
    wait_strategy(edge, "applying")
    dc.controller.stop()
    edge.strategies["kube-upgrade"].update({"worker-apply-type": "serial",
                                            "max-parallel-worker-hosts": 2})
    edge.hold_at = "" if is_ours else "applying"
    dc.controller.start()
    detail = finish(dc, rollout, "complete" if is_ours else "failed")
    assert is_ours or "that this fix did not make" in detail
    assert len(edge.asked_to_create("kube-upgrade")) == 1


@pytest.mark.any_era
def test_a_token_that_vim_refuses_is_renewed_once(dc):
    edge = dc.add(checks=CHECKS)
    dc.controller.wait_check("edge", "k8s", "out-of-sync")
    rollout = None
    for body, renewals in (b"", 1), (b"Forbidden by policy", 0):
        edge.replies[KUBE], logins = (403, body), edge.logins
        if rollout:
            dc.controller.cli("rollout", "retry", rollout)
        rollout = rollout or start(dc, "k8s")
        assert "status 403" in finish(dc, rollout, "failed")
        assert edge.logins == logins + renewals


@pytest.mark.any_era
def test_a_strategy_that_vim_refuses_or_someone_deletes(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "applying")
    edge.strategies.clear()
    assert "someone deleted the kube-upgrade strategy" in finish(dc, rollout, "failed")

    # Another strategy comes between the look and the request.
    edge.replies = {f"/api/orchestration/{route}/strategy": (200, {"strategy": None})
                    for route in ("current-strategy", "fw-update")}
    edge.strategies["fw-update"] = {"uuid": "theirs", "state": "ready-to-apply"}
    dc.controller.cli("rollout", "retry", rollout)
    detail = finish(dc, rollout, "failed")
    assert "status 409" in detail and "left as it is" not in detail


@pytest.mark.any_era
def test_a_strategy_that_takes_the_place_of_a_finished_one_is_not_deleted(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "applying")
    edge.replies["/v1/kube_versions"] = 503, b""  # This holds up the work after the strategy.
    edge.hold_at = ""
    wait_strategy(edge, "applied")
    edge.strategies["kube-upgrade"] = {"uuid": "theirs", "state": "ready-to-apply"}
    looks = edge.reads(KUBE)
    wait_for(lambda: edge.reads(KUBE) > looks)
    edge.replies.clear()
    finish(dc, rollout)
    assert ("DELETE", KUBE) not in edge.writes
