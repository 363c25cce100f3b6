"""The version and root CA of Kubernetes on StarlingX subclouds."""
import pytest
from harness.certificates import Certificate
from harness.starlingx import QUICK, ROOT_CA_ALARM
from harness.vim import CHECKS, KUBE, finish, start, wait_strategy

OFFERED = ("v1.24.4", "v1.25.3", "v1.26.1", "v1.27.5")
TWO_UP = {"k8s": {"kind": "kubernetes", "version": "v1.26"}}


def versions_asked(subcloud):
    return [body["to-version"] for body in subcloud.asked_to_create("kube-upgrade")]


@pytest.mark.eras("r10", "r12")
def test_an_upgrade_takes_as_many_strategies_as_the_era_needs(dc, era):
    edge = dc.add(checks=TWO_UP, kubernetes_offered=OFFERED, lose_reply=[("DELETE", KUBE)])
    finish(dc, start(dc, "k8s"))
    assert versions_asked(edge) == (["v1.26.1"] if era.release >= 12 else ["v1.25.3", "v1.26.1"])


@pytest.mark.eras("22.12")
def test_an_upgrade_goes_on_to_the_next_version_after_a_restart(dc):
    edge = dc.add(checks=TWO_UP, kubernetes_offered=OFFERED, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "applying")
    dc.controller.stop()
    edge.hold_at = ""
    dc.controller.start()
    finish(dc, rollout)
    assert versions_asked(edge) == ["v1.25.3", "v1.26.1"]


@pytest.mark.any_era
def test_an_open_upgrade_is_finished_first_unless_it_goes_too_far(dc):
    upgrade = {"to_version": "v1.27.5", "state": "upgrading-kubelets"}
    edge = dc.add(checks=TWO_UP, kubernetes_offered=OFFERED, kube_upgrades=[upgrade],
                  kubernetes_partial="v1.25.3")
    rollout = start(dc, "k8s")
    assert "upgrade to Kubernetes v1.27.5, which is beyond v1.26" in finish(dc, rollout, "failed")
    upgrade["to_version"] = "v1.25.3"
    dc.controller.cli("rollout", "retry", rollout)
    finish(dc, rollout)
    assert versions_asked(edge) == ["v1.25.3", "v1.26.1"]


@pytest.mark.any_era
def test_hosts_with_different_versions_are_out_of_sync(dc):
    dc.add(checks=CHECKS, kubernetes_partial="v1.25.3")
    dc.wait_reason("edge", "k8s", "out-of-sync", "not every host runs v1.25.3")


@pytest.mark.eras("22.12")
def test_a_release_that_hides_its_root_ca_still_has_its_alarms(dc):
    root = Certificate("kubernetes").pem
    edge = dc.add(checks={"root": {"kind": "kube-rootca", "root": root, **QUICK}})
    dc.wait_reason("edge", "root", "unknown", "does not tell which root CA it has")
    edge.alarms = [ROOT_CA_ALARM]
    dc.wait_reason("edge", "root", "out-of-sync", "the root CA is expiring")


@pytest.mark.any_era
def test_a_subject_is_refused_when_an_open_update_has_its_certificate(dc):
    edge = dc.add(checks=CHECKS, alarms=[ROOT_CA_ALARM],
                  root_ca_updates=[{"state": "updated-host-trust-both-cas"}])
    rollout = start(dc, "root", "--root-subject", "CN=edge")
    assert "has its certificate already" in finish(dc, rollout, "failed")
    assert edge.writes == []
    edge.root_ca_updates = [{"state": "update-aborted"}]
    dc.controller.cli("rollout", "retry", rollout)
    finish(dc, rollout)
