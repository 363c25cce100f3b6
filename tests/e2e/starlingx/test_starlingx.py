"""Logging in to fake StarlingX subclouds, and auditing them."""
import hashlib
import json

import pytest
from cryptography import x509
from fake_starlingx import PASSWORD
from harness import wait_for
from harness.certificates import Certificate
from harness.starlingx import QUICK, ROOT_CA_ALARM, with_usm


@pytest.fixture
def checks(era):
    return {"load": {"kind": "load", "version": era.version, **QUICK},
            "k8s": {"kind": "kubernetes", "version": "v1.24", **QUICK},
            "root": {"kind": "kube-rootca", **QUICK},
            "patching": {"kind": "patch", **QUICK}}


def path_of_upgrades(era):
    return "/v1/deploy" if era.usm else "/v1/upgrade"


def path_of_patches(era):
    return "/v1/release" if era.usm else "/v1/query"


def wait_polls(subcloud, count=3):
    goal = subcloud.reads("/v1/servicegroup") + count
    wait_for(lambda: subcloud.reads("/v1/servicegroup") >= goal)


def test_one_login_serves_every_probe(dc, era, checks):
    address = "::1" if era.usm else "127.0.0.1"
    edge = dc.add(checks=checks, address=address, alarms=[{"severity": "major"}])
    dc.controller.cli("wait", "--for", "in-sync", "--timeout", "90s")
    assert (edge.logins, edge.writes) == (1, [])
    assert dc.controller.subcloud("edge")["details"] == {
        "software_version": era.version,
        "alarms": {"critical": 0, "major": 1, "minor": 0, "warnings": 0, "status": "degraded"}}
    assert era.version in dc.controller.cli("subcloud", "show", "edge").stdout
    dc.wait_why("edge", "0 critical, 1 major")

    edge.latency_s = 0.2  # So that several probes hear of the loss together.
    edge.tokens.clear()
    wait_polls(edge)
    assert edge.logins == 2
    assert " warn " not in dc.controller.log
    assert PASSWORD not in dc.controller.log


@pytest.mark.any_era
@pytest.mark.parametrize("drops, connections", [(False, 1), (True, 2)])
def test_a_probe_keeps_its_connection_if_it_can(dc, drops, connections):
    edge = dc.cloud.add("edge", drops_kept_connections=drops)
    dc.declare(edge, checks={"k8s": {"kind": "kubernetes", "version": "v1.24", "interval": "1h"}},
               period="10m")
    dc.controller.cli("wait", "--for", "in-sync", "--timeout", "90s")
    edge.connections = 0
    edge.requests.clear()
    dc.controller.cli("audit", "k8s", "--wait")
    assert (len(edge.requests), edge.connections) == (2, connections)
    assert dc.controller.check("edge", "k8s")["status"] == "in-sync"


def test_a_token_that_a_service_quotes_reaches_nobody(dc):
    edge = dc.add()
    [token] = edge.tokens
    edge.replies["/v1/servicegroup"] = 500, {"faultstring": f"cannot check {token}"}
    dc.wait_why("edge", "cannot check ***")
    assert token not in dc.controller.cli("why", "edge").stdout + dc.controller.log


@pytest.mark.any_era
def test_a_token_is_renewed_before_any_service_refuses_it(dc):
    edge = dc.add(token_life_s=1, other_keystone=lambda token: True)
    wait_for(lambda: edge.logins >= 3)


@pytest.mark.any_era
def test_only_service_groups_decide_availability(dc):
    edge = dc.add()
    edge.replies["/v1/alarms/summary"] = 500, b"oops"
    dc.wait_why("edge", "alarms are unknown: fm, GET /v1/alarms/summary: status 500")
    assert dc.controller.subcloud("edge")["availability"] == "online"

    edge.groups["oam-services"] = "disabled"
    dc.wait_availability("edge", "offline")
    dc.wait_why("edge", "oam-services is active on no controller")
    assert dc.controller.subcloud("edge")["details"] is None
    edge.groups = {}
    dc.wait_why("edge", "lists no service group")
    edge.groups = {"oam-services": "active"}
    dc.wait_availability("edge", "online")


def test_no_password_goes_to_an_untrusted_server_or_region(dc):
    edge = dc.cloud.add("edge")
    dc.declare(edge, ca=Certificate("DC root").pem)
    dc.wait_why("edge", "is not trusted")
    assert edge.requests == []
    dc.controller.cli("subcloud", "update", "edge", "--ca", "dc-root.pem", "--region", "other")
    dc.wait_why("edge", "no admin endpoint of sysinv in the region other")
    dc.controller.cli("subcloud", "update", "edge", "--region", "RegionOne")
    dc.wait_availability("edge", "online")


@pytest.mark.any_era
def test_a_rejected_password_is_tried_once(dc, checks):
    edge, witness = dc.add(checks=checks, latency_s=0.1), dc.add("witness")
    edge.password = "changed"
    edge.tokens.clear()
    dc.wait_why("edge", "rejected the user or password in the secret stx")
    dc.controller.cli("audit")
    dc.set_password(PASSWORD)  # As it was.
    wait_polls(witness)
    dc.controller.restart()
    dc.wait_availability("witness", "online")
    wait_polls(witness)
    assert edge.rejected_logins == 1
    dc.set_password("changed")
    dc.wait_availability("edge", "online")


def test_load_and_kubernetes(dc, era, checks):
    edge = dc.add(checks=checks, kubernetes="v1.25.3")
    edge.version = other = "30.09" if era.usm else "21.12"
    dc.wait_reason("edge", "load", "out-of-sync", f"runs release {other}, expected {era.version}")
    dc.wait_reason("edge", "k8s", "out-of-sync", "the cluster runs v1.25.3")
    edge.version, edge.kubernetes = era.version, "v1.24.4"
    edge.kube_upgrades = [{"state": "upgrading-kubelets", "to_version": "v1.25.3"}]
    if era.usm:
        edge.releases["stx-30.03.0"] = {"state": "deploying", "sw_version": "30.03.0"}
        edge.deployment = "start-done"
    else:
        edge.upgrades = [{"state": "started"}]
    dc.wait_reason("edge", "load", "out-of-sync", "(start")
    dc.wait_reason("edge", "k8s", "out-of-sync", "upgrading-kubelets")
    edge.upgrades, edge.kube_upgrades, edge.deployment = [], [], None
    edge.releases.pop("stx-30.03.0", None)
    dc.controller.wait_check("edge", "load", "in-sync")
    dc.controller.wait_check("edge", "k8s", "in-sync")


def test_a_bad_reply_is_never_an_empty_list(dc, era, checks):
    edge = dc.add(checks=checks)
    refusal = {"error_message": json.dumps({"faultstring": "the database is away"})}
    upgrades, patches = path_of_upgrades(era), path_of_patches(era)
    for check, path, reply, text in [
            ("load", upgrades, (200, {}), 'no usable "state"' if era.usm else "list"),
            ("load", upgrades, (404, refusal), "status 404: the database is away"),
            ("k8s", "/v1/kube_upgrade", (200, b"<html>"), "not JSON"),
            ("root", "/v1/alarms", (200, {"alarms": None}), 'no list "alarms"'),
            ("patching", patches, (200, {"pd": {}, "error": "busy"}), f"{patches}: busy"),
            ("patching", patches, (200, {}), '"release_id"' if era.usm else 'no usable "pd"'),
            ("patching", patches, (401, {}), "status 401")]:
        edge.replies = {path: reply}
        dc.wait_reason("edge", check, "unknown", text)


def test_next_links_are_followed_but_never_elsewhere(dc, checks):
    other = dc.cloud.add("other")
    dc.add(checks=checks, page_size=2, link_origin=other.url("faultmanagement"),
           alarms=[{"alarm_id": "100.101"}] * 4 + [ROOT_CA_ALARM])
    dc.wait_reason("edge", "root", "out-of-sync", "root CA is expiring")
    assert other.requests == []


@with_usm  # 22.12 does not tell the id.
def test_the_root_ca_is_compared_by_id(dc, checks):
    root = Certificate("kubernetes")
    serial = x509.load_pem_x509_certificate(root.pem.encode()).serial_number
    edge = dc.add(checks={"root": {**checks["root"], "root": root.pem}})
    dc.wait_reason("edge", "root", "out-of-sync", "another root CA")
    edge.root_ca_id = f"{hashlib.md5(b'/CN=kubernetes').hexdigest()[:16]}-{serial}"
    dc.controller.wait_check("edge", "root", "in-sync")
    edge.root_ca_id = ""
    dc.wait_reason("edge", "root", "unknown", "cannot be read")


def test_the_served_certificate(dc):
    dc.add(checks={"dc-cert": {"kind": "dc-cert", **QUICK}})
    dc.wait_reason("edge", "dc-cert", "in-sync", 'the chain ends at "DC root"')
    dc.write_chain(days=5)
    dc.cloud.reload(dc.chain)
    dc.wait_reason("edge", "dc-cert", "out-of-sync", 'expiring: "admin endpoint"')


def test_firmware(dc):
    image = {"bitstream_type": "functional", "bitstream_id": "0x23", "pci_vendor": "8086",
             "pci_device": "0b30"}
    device = {"pvendor_id": "8086", "pdevice_id": "0b30", "enabled": True}
    edge = dc.add(
        checks={"fpga": {"kind": "firmware", "images": [{**image, "labels": {"zone": "a"}}],
                         **QUICK}},
        devices=[{**device, "uuid": "on", "pciaddr": "0000:b2:00.0"},
                 {**device, "uuid": "off", "enabled": False}, {**device, "uuid": "unlabelled"}],
        device_labels=[{"pcidevice_uuid": uuid, "label_key": "zone", "label_value": "a"}
                       for uuid in ("on", "off")],
        device_images=[{**image, "uuid": "right"}, {**image, "uuid": "bmc", "bmc": True}],
        device_image_state=[{"pcidevice_uuid": "on", "image_uuid": "bmc", "status": "completed"}])
    dc.wait_reason("edge", "fpga", "out-of-sync", "0x23 is missing on 0000:b2:00.0 of controller-0")
    for status, verdict, text in (("pending", "out-of-sync", "is pending"),
                                  ("completed", "in-sync", "every image is written")):
        edge.device_image_state = [
            {"pcidevice_uuid": "on", "image_uuid": "right", "status": status}]
        dc.wait_reason("edge", "fpga", verdict, text)
    del image["bitstream_id"]
    refused = dc.controller.apply(
        json.dumps({"checks": {"fpga": {"kind": "firmware", "images": [image]}}}), status=1)
    assert 'needs "bitstream_id"' in refused.stderr


@pytest.mark.slow
@pytest.mark.any_era
@pytest.mark.eras("22.12", "master")
def test_incidents_0_to_2(dc, era):
    """A new patch shows at once, a broken check fails alone, and a slow subcloud is not dropped."""
    controller = dc.controller
    fleet = [dc.cloud.add(f"edge-{number}", dead=number < 3) for number in range(24)]
    dead, live = fleet[:3], fleet[3:]
    for each in live:
        each.replies["/v1/kube_upgrade"] = 500, {}
    slow, upgrades = live[0], path_of_upgrades(era)
    slow.hanging.add(upgrades)
    dc.declare(*fleet, period="3s", checks={
        "k8s": {"kind": "kubernetes", "version": "v1.24", "retry_max": "2s"},
        "patching": {"kind": "patch", "interval": "1h"},
        "load": {"kind": "load", "version": era.version, "timeout": "1s", "retry_max": "300ms",
                 "select": f"subcloud={slow.name}"}})
    wait_for(lambda: controller.status()["checks"]["patching"]["in-sync"] == len(live))

    wait_for(lambda: all(each.reads("/v1/kube_upgrade") >= 3 for each in live))
    assert {each.reads(path_of_patches(era)) for each in live} == {1}
    assert controller.log.count("check k8s") <= 3

    dc.release_patch(dc.patch_id(1))
    assert controller.status()["checks"]["patching"] == {
        "in-sync": 0, "out-of-sync": len(live), "unknown": len(dead)}

    wait_for(lambda: slow.reads(upgrades) > 6)
    assert controller.check(slow.name, "load")["status"] == "unknown"
    slow.hanging.clear()
    controller.apply(json.dumps({"checks": {"load": {
        "kind": "load", "version": era.version, "retry_max": "300ms",
        "select": f"subcloud={slow.name}"}}}))
    controller.wait_check(slow.name, "load", "in-sync")


@pytest.mark.any_era
def test_import(dc):
    edge, controller = dc.cloud.add("edge"), dc.controller
    flags = "--credentials", "stx", "--ca", "dc-root.pem", "--port", edge.ports["identity"]
    from_api = json.dumps({"subclouds": [
        {"id": 1, "name": "edge", "description": None, "location": "Pier 4",
         "management-state": "managed", "management-start-ip": "127.0.0.1",
         "region-name": "RegionOne"}]})
    assert "edge" in controller.cli("subcloud", "import", "-", "--dry-run", stdin=from_api).stdout
    assert controller.items("/subclouds") == []
    controller.cli("subcloud", "import", "-", *flags, stdin=from_api)
    dc.wait_availability("edge", "online")
    seen = controller.subcloud("edge")
    assert (seen["management"], seen["labels"]) == ("observed", {"location": "Pier 4"})

    controller.cli("subcloud", "manage", "edge")
    (dc.lab.folder / "list.json").write_text(json.dumps(
        [{"name": name, "management_start_ip": "127.0.0.1"} for name in ("edge", "new")]))
    controller.cli("subcloud", "import", "list.json", "--issuer", "dc-root", *flags)
    dc.wait_reason("new", "dc-cert", "out-of-sync", "the secret dc-root")
    assert {each["name"]: each["management"] for each in controller.items("/subclouds")} == {
        "edge": "managed", "new": "observed"}
    port = edge.ports["identity"]
    assert [seen[key] for key in ("credentials", "issuer", "port", "region")] == [
        "stx", None, port, "RegionOne"]
    shown = " ".join(controller.cli("subcloud", "show", "new").stdout.split())
    assert f"Port {port} Region - Credentials stx Issuer dc-root" in shown

    for text, problem in (('[{"name": "short", "sync": "in-sync"}]', "--detail"),
                          ("{}", "expected dcmanager's list"), ("name,id", "-: ")):
        assert problem in controller.cli("subcloud", "import", "-", stdin=text, status=1).stderr
