"""The strategy options that the dcmanager CLIs of releases 8 to master send."""
import json

import pytest

from fake_starlingx import ERAS
from harness import wait_for
from harness.dcmanager import STRATEGY, assert_has_keys
from harness.starlingx import with_usm

OPTIONS = "/v1.0/sw-update-options/"
READ_BY_THE_CLI = dict.fromkeys(("type", "subcloud-apply-type", "max-parallel-subclouds",
                                 "stop-on-failure", "state", "created-at", "updated-at"))
# What each release sends for a software strategy when no flag is given.
RELEASE_11 = {"type": "sw-deploy", "snapshot": False, "rollback": False, "with_delete": False,
              "delete_only": False}
DEPLOY = {"9": {"type": "software"}, "10": {"type": "sw-deploy"}, "11": RELEASE_11,
          "12": {**RELEASE_11, "with_prestage": False},
          "master": {"type": "sw-deploy", "snapshot": False, "rollback": False, "delete": False,
                     "cleanup": False, "with_prestage": False, "kube_upgrade": None}}
PLAIN = {"storage-apply-type": "serial", "worker-apply-type": "serial", "max-parallel-workers": 2,
         "alarm-restriction-type": "relaxed", "default-instance-action": "migrate"}
BOLD = {"storage-apply-type": "parallel", "worker-apply-type": "parallel",
        "max-parallel-workers": 4, "alarm-restriction-type": "strict",
        "default-instance-action": "stop-start"}


def one_patch(patch_id, remove=False, upload_only=False):
    """Release 10's patch-strategy."""
    return {"type": "patch", "patch_id": patch_id, "remove": str(remove).lower(),
            "upload-only": str(upload_only).lower()}


def wait_statuses(controller, check, **statuses):
    for name, status in statuses.items():
        controller.wait_check(name, check, status.replace("_", "-"))


@with_usm
@pytest.mark.any_era
def test_each_releases_software_strategy(stx):
    dc, controller = stx.dcmanager, stx.controller
    edge, release, base = stx.add(), stx.patch_id(1), stx.patch_id(0)
    stx.release_patch(release)
    controller.wait_check("edge", "patching", "out-of-sync")
    for sent in DEPLOY.values():
        created = dc.ok("POST", STRATEGY, {**sent, "release_id": release})
        assert_has_keys(created, READ_BY_THE_CLI)
        assert created["extra-args"] == {
            "release_id": release, "snapshot": False, "rollback": False, "delete": True,
            "with_delete": True, "cleanup": False, "delete_only": False, "with_prestage": False}
        dc.ok("DELETE", f"{STRATEGY}?type={sent['type']}")

    named = {**DEPLOY["12"], "release_id": release}
    for body, status, words in [
            ({**named, "snapshot": True}, 400, "does not take snapshots"),
            ({**DEPLOY["12"], "rollback": True}, 400, "does not roll back"),
            ({**named, "with_prestage": True, "sysadmin_password": "eA=="}, 400, "not prestage"),
            ({**named, "kube_upgrade": "v1.25.3"}, 400, "kube-upgrade-strategy"),
            ({**named, "delete_only": True}, 400, "goes with no other option"),
            ({**named, "patch_id": release}, 400, "patch_id is no option"),
            ({**DEPLOY["9"], "release_id": release, "force": "true"}, 400, "cannot skip"),
            (DEPLOY["12"], 400, "--release-id"),
            ({"type": "patch", "with_delete": True}, 400, "with_delete is no option"),
            ({**named, "release_id": "stx-99.01.0"}, 422, "no major upgrades"),
            ({**named, "release_id": base}, 422, f"the later patch {release}"),
            ({**named, "cloud_name": "nowhere"}, 422, "nowhere"),
            ({**named, "subcloud_group": "nobody"}, 400, "nobody"),
            ({**named, "subcloud_group": "Default", "cloud_name": "edge"}, 400, "give neither"),
            ({"type": "prestage", "sysadmin_password": "eA==", "for_install": "true",
              "release": "24.09"}, 400, "not prestage"),
            ({"type": "prestage", "for_sw_deploy": "true"}, 400, "not prestage")]:
        dc.refuses(status, words, "POST", STRATEGY, body)

    assert dc.carry_out({**named, "with_delete": True}) == ["edge"]
    assert (edge.releases[release]["state"], edge.deployment) == ("deployed", None)

    edge.releases[release]["state"], edge.deployment = "deploying", "completed"
    controller.cli("audit", "patching", status=None)
    controller.wait_check("edge", "patching", "out-of-sync")
    assert dc.carry_out({**DEPLOY["11"], "delete_only": True}) == ["edge"]
    assert edge.deployment is None

    controller.cli("patch", "remove", release)
    controller.wait_check("edge", "patching", "out-of-sync")
    assert dc.carry_out({**named, "release_id": base}) == ["edge"]
    assert edge.releases[release]["state"] == "available"


@pytest.mark.eras("r12")
def test_a_release_takes_only_the_subclouds_that_can_run_it(stx):
    dc, release = stx.dcmanager, stx.patch_id(1)
    stx.add()
    others = [stx.add(name, era=ERAS[era]) for name, era in (("old", "22.12"), ("ten", "r10"))]
    stx.controller.cli("patch", "upload", stx.publisher.ostree("P1", "22.12"))
    stx.controller.cli("patch", "apply", "P1")
    stx.release_patch("stx-24.09.1")
    stx.release_patch(release)
    wait_statuses(stx.controller, "patching", edge="out_of_sync", old="out_of_sync",
                  ten="out_of_sync")
    named = {"type": "sw-deploy", "release_id": release}
    dc.refuses(422, "can take that release", "POST", STRATEGY, {**named, "cloud_name": "old"})
    assert dc.carry_out(named) == ["edge"]
    assert [each.writes for each in others] == [[], []]


@with_usm
@pytest.mark.any_era
def test_a_later_patch_counts_even_if_it_requires_nothing(stx):
    dc, controller = stx.dcmanager, stx.controller
    base, earlier, later = (stx.patch_id(number) for number in (0, 9, 10))
    stx.add()
    for patch in earlier, later:
        controller.cli("patch", "upload", stx.publisher.usm(patch, patch.removeprefix("stx-")))
    controller.cli("patch", "apply", "--all")
    controller.wait_check("edge", "patching", "out-of-sync")
    for named, found in (earlier, later), (base, earlier):
        dc.refuses(422, f"the later patch {found}", "POST", STRATEGY,
                   {"type": "sw-deploy", "release_id": named})
    dc.ok("POST", STRATEGY, {"type": "sw-deploy", "release_id": later})


@pytest.mark.any_era
def test_a_strategy_for_one_patch_does_no_more(stx):
    dc, controller = stx.dcmanager, stx.controller
    agent = controller.agent("a")
    controller.agent("b")
    for patch, requires in (("P1", []), ("P2", ["P1"]), ("OTHER", [])):
        controller.cli("patch", "upload", stx.publisher.build(patch, requires=requires))
    controller.cli("patch", "apply", "P1", "P2", "--select", "subcloud=a")
    wait_statuses(controller, "patching", a="out_of_sync", b="in_sync")
    for body, status, words in [
            (one_patch("P9"), 422, "upload and apply it first"),
            (one_patch("OTHER"), 422, "muster patch apply OTHER"),
            (one_patch("P1"), 422, "a is also behind on P2"),
            (one_patch("P2", remove=True), 422, "muster patch remove P2"),
            (one_patch("P9", remove=True), 422, "has no patch P9"),
            (one_patch("OTHER", remove=True), 422, "never applied in Muster"),
            (one_patch("P2", remove=True, upload_only=True), 400, "does not go with"),
            ({"type": "patch", "remove": "true"}, 400, "name the patch")]:
        dc.refuses(status, words, "POST", STRATEGY, body)

    created = dc.ok("POST", STRATEGY, one_patch("P2"))
    assert created["extra-args"] == {"patch_id": "P2", "remove": False, "upload-only": False}
    controller.cli("patch", "apply", "OTHER")
    dc.refuses(422, "also behind on OTHER", "POST", STRATEGY + "/actions", {"action": "apply"})
    dc.ok("DELETE", STRATEGY)

    controller.cli("patch", "apply", "OTHER", "--select", "subcloud=b")
    wait_statuses(controller, "patching", a="out_of_sync", b="out_of_sync")
    assert dc.carry_out(one_patch("P2")) == ["a"]
    assert agent.path("/etc/P1").exists() and agent.path("/etc/P2").exists()
    controller.cli("patch", "remove", "P2", "P1")
    wait_statuses(controller, "patching", a="out_of_sync", b="out_of_sync")
    dc.refuses(422, "also behind on P1", "POST", STRATEGY, one_patch("P2", remove=True))
    assert dc.carry_out(one_patch("P1", remove=True)) == ["a"]
    assert not agent.path("/etc/P1").exists()


@pytest.mark.any_era
def test_a_forced_patch_strategy_waits_for_an_offline_subcloud(stx):
    dc, edge = stx.dcmanager, stx.add()
    edge.groups = {"controller-services": "disabled"}
    stx.wait_availability("edge", "offline")
    stx.release_patch(stx.patch_id(1))
    dc.refuses(422, "no steps", "POST", STRATEGY, {"type": "patch", "cloud_name": "edge"})
    dc.refuses(400, "needs the name", "POST", STRATEGY, {"type": "patch", "force": "true"})
    dc.ok("POST", STRATEGY, {"type": "patch", "cloud_name": "edge", "force": "true"})
    dc.refuses(422, "cannot be aborted", "POST", STRATEGY + "/actions", {"action": "abort"})
    dc.refuses(404, "no step for", "GET", STRATEGY + "/steps/elsewhere")
    dc.steer("apply")
    [step] = dc.steps()
    assert step["state"] == "initial" and "offline" in step["details"]
    edge.groups = {"controller-services": "active"}
    dc.wait_state("complete")
    assert edge.uploads


@pytest.mark.any_era
def test_a_version_is_put_back_unless_it_was_acted_on(stx):
    dc, controller = stx.dcmanager, stx.controller
    upgrade = {"type": "kubernetes", "to-version": "v1.25.3", "cloud_name": "one"}

    def declare(version):
        controller.apply(json.dumps(
            {"checks": {"k8s": {"kind": "kubernetes", "version": version}}}))

    def version_after_deleting():
        dc.ok("DELETE", STRATEGY)
        [check] = (each for each in controller.items("/checks") if each["name"] == "k8s")
        return check["spec"]["version"]

    one = stx.add("one")
    stx.add("other")
    declare("v1.24")
    wait_statuses(controller, "k8s", one="in_sync", other="in_sync")
    dc.refuses(400, '"soon" is not a version', "POST", STRATEGY, {**upgrade, "to-version": "soon"})
    dc.ok("POST", STRATEGY, upgrade)
    controller.wait_check("other", "k8s", "out-of-sync")
    controller.restart()
    dc.log_in()
    assert version_after_deleting() == "v1.24"
    wait_statuses(controller, "k8s", one="in_sync", other="in_sync")

    dc.ok("POST", STRATEGY, upgrade)
    declare("v1.24.4")
    dc.refuses(422, "has been set to v1.24.4", "POST", STRATEGY + "/actions", {"action": "apply"})
    assert version_after_deleting() == "v1.24.4"

    one.strategy_failure = "a node did not come back"
    dc.ok("POST", STRATEGY, upgrade)
    dc.steer("apply")
    dc.wait_state("failed")
    assert version_after_deleting() == "v1.25.3"

    declare("v1.24.4")
    dc.ok("POST", STRATEGY, upgrade)
    controller.cli("rollout", "start", "k8s", "--select", "subcloud=other")
    assert version_after_deleting() == "v1.25.3"


@pytest.mark.heavy
@pytest.mark.eras("22.12", "master")
def test_strategy_config_and_an_abort_reach_vim(stx):
    dc, controller = stx.dcmanager, stx.controller
    own, usual = (stx.add(name, system_type="Standard") for name in ("own", "usual"))
    controller.agent("agents")
    for key in ("alarm-restriction-type", "default-instance-action"):
        dc.refuses(400, f"{BOLD[key]} is for StarlingX subclouds", "POST", OPTIONS + "agents",
                   {**PLAIN, key: BOLD[key]})
    for name, row in ("SystemController", BOLD), ("own", PLAIN):
        dc.ok("POST", OPTIONS + name, row)
        assert dc.ok("GET", OPTIONS + name).items() >= row.items()
    stx.release_patch(stx.patch_id(1))
    controller.cli("patch", "upload", stx.publisher.build("FOR_AGENTS"))
    controller.cli("patch", "apply", "FOR_AGENTS")
    wait_statuses(controller, "patching", own="out_of_sync", usual="out_of_sync",
                  agents="out_of_sync")

    body = {"type": "patch", "max-parallel-subclouds": 3}
    for_agents = {**PLAIN, "worker-apply-type": "parallel"}
    dc.refuses(422, "strict is for StarlingX subclouds, and agents is", "POST", STRATEGY, body)
    dc.ok("POST", OPTIONS + "agents", for_agents)
    dc.ok("POST", STRATEGY, body)
    dc.ok("DELETE", OPTIONS + "agents")
    dc.refuses(422, "give it relaxed", "POST", STRATEGY + "/actions", {"action": "apply"})
    dc.ok("POST", OPTIONS + "agents", for_agents)

    usual.hold_at = "applying"
    dc.steer("apply")
    wait_for(lambda: dc.step_states()["own"] == dc.step_states()["agents"] == "complete" and
             [each["state"] for each in usual.strategies.values()] == ["applying"])
    assert controller.items("/rollouts")[-1]["hosts_at_once"] == 2
    shown = controller.cli("rollout", "show", controller.items("/rollouts")[-1]["id"]).stdout
    for words in ("Hosts at once 2, except where StarlingX options", "Failures allowed any number",
                  "hosts_at_once=4", "; set separately for 1 subcloud"):
        assert words in " ".join(shown.split())
    assert "strategy" in dc.ok("GET", STRATEGY + "/steps/usual")["details"].split("last news:")[1]
    kind = "sw-upgrade" if stx.era.usm else "sw-patch"
    assert usual.asked_to_create(kind)[-1].items() >= {
        "storage-apply-type": "serial" if stx.era.usm else "parallel",  # USM knows no other.
        "worker-apply-type": "parallel",
        "max-parallel-worker-hosts": 4, "alarm-restrictions": "strict",
        "default-instance-action": "stop-start"}.items()
    assert own.asked_to_create(kind)[-1].items() >= {
        "storage-apply-type": "serial", "worker-apply-type": "serial",
        "alarm-restrictions": "relaxed", "default-instance-action": "migrate"}.items()

    dc.steer("abort")
    dc.wait_state("aborted")
    assert controller.items("/rollouts")[-1]["state"] == "aborted"
    assert {"action": "abort"} in [body for _, _, body in usual.vim_bodies]
    step = dc.ok("GET", STRATEGY + "/steps/usual")
    assert step["state"] == "aborted" and "aborted during the fix" in step["details"]
    assert step["started-at"] and step["finished-at"]


@pytest.mark.any_era
def test_a_new_root_gets_its_subject_and_expiry(stx):
    dc, controller = stx.dcmanager, stx.controller
    edge = stx.add(checks={"root": {"kind": "kube-rootca", "select": "subcloud=edge"}})
    controller.wait_check("edge", "root", "in-sync")
    body = {"type": "kube-rootca-update", "force": "true", "subject": "O=Acme Ltd CN=root",
            "expiry-date": "2090-01-01"}
    for change, status, words in [({"subject": "root"}, 400, "request. subject: write the"),
                                  ({"expiry-date": "tomorrow"}, 400, "request. expiry-date: "),
                                  ({"expiry-date": "2001-01-01"}, 422, "a day from now"),
                                  ({"cert-file": "/home/x.pem"}, 400, "no private key")]:
        dc.refuses(status, words, "POST", STRATEGY, {**body, **change})
    dc.ok("POST", OPTIONS + "edge", PLAIN)
    assert dc.carry_out(body) == ["edge"]
    [sent] = edge.asked_to_create("kube-rootca-update")
    assert (sent["subject"], sent["expiry-date"]) == (body["subject"], body["expiry-date"])
