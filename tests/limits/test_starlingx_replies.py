"""The limits on what a StarlingX subcloud answers, and on how long it may take."""
import json
import threading
import time

import pytest

from fake_starlingx import routes, sw_patch
from harness import wait_for
from harness.certificates import Certificate
from harness.starlingx import QUICK, DistributedCloud
from harness.vim import CHECKS, KUBE, finish, start
from sites import IN_SYNC, RARELY, Site, edge, movable_clock
from trials import KIB, MIB, row

pytestmark = pytest.mark.eras("22.12")

STARLINGX = "StarlingX subclouds"
LOGIN, GROUPS = "/v3/auth/tokens", "/v1/servicegroup"
RENEW = "/v1/certificate/certificate_renew"
FIRMWARE = {"kind": "firmware", "images": [{
    "bitstream_type": "functional", "bitstream_id": "1", "pci_vendor": "8086", "pci_device": "1"}]}
ROOT_CA = {"kind": "kube-rootca"}


def large_reply(site, size):
    site.subcloud.replies["/v1/alarms"] = 200, b'{"alarms": []}'.ljust(size)
    return ROOT_CA


def alarms(page_size, alarm={"alarm_id": "100.101"}):
    def make(site, count):
        site.subcloud.page_size, site.subcloud.alarms = page_size, [alarm] * count
        return ROOT_CA
    return make


def values(site, count):
    site.subcloud.replies["/v1/alarms"] = 200, {"alarms": [], "ballast": [0] * count}
    return ROOT_CA


def devices(site, count):
    site.subcloud.devices = [
        {"uuid": str(number), "pciaddr": str(number), "pvendor_id": "1", "pdevice_id": "1",
         "enabled": True} for number in range(count)]
    return FIRMWARE


def patches(site, count):
    site.subcloud.patches = {f"P{number}": {"repostate": "Available", "patchstate": "Available"}
                             for number in range(count)}
    return {"kind": "patch"}


@pytest.mark.parametrize("make, sizes, over", [
    row(STARLINGX, "A reply from another service", large_reply, edge(4 * MIB), "4,194,304"),
    row(STARLINGX, "A list", alarms(2), edge(199), "100 pages", id="pages"),
    row(STARLINGX, "A list", alarms(2000), edge(20_000), "20,?000 items", id="items"),
    row(STARLINGX, "A list", values, (524_270, 524_288), "too many values", id="values"),
    row(STARLINGX, "Enabled PCI devices", devices, edge(4096), "4,?096 enabled PCI devices"),
    row(STARLINGX, "Patches on a subcloud", patches, edge(1000), "1,?000 patches")])
def test_a_probe(dc, make, sizes, over):
    site = Site(dc.controller)
    site.subcloud = dc.add("site")
    site.entry = site.subcloud.spec(ca="dc-root.pem")
    site.try_both(make, sizes, IN_SYNC, f"^unknown.*{over}")


@pytest.mark.parametrize("swell, sizes, words", [
    row(STARLINGX, "A reply from Keystone", lambda body, n: json.dumps(body).encode().ljust(n),
        edge(256 * KIB), "262,144", id="bytes"),
    row(STARLINGX, "A reply from Keystone", lambda body, n: {**body, "ballast": [0] * n},
        (49_500, 50_000), "too many values", id="values")])
def test_a_reply_from_keystone(dc, monkeypatch, swell, sizes, words):
    def log_in(subcloud, request, log_in=routes.log_in):
        status, body, headers = log_in(subcloud, request)
        return status, swell(body, sizes[subcloud.name == "over"]), headers
    monkeypatch.setattr(routes, "log_in", log_in)
    dc.add("under")
    dc.declare(dc.cloud.add("over"))
    dc.wait_why("over", words)


def delay(dc, name, path, seconds):
    """A subcloud that answers its first request for this path only after so long."""
    subcloud = dc.cloud.add(name, paused={path})

    def release():
        wait_for(lambda: subcloud.waiting)
        time.sleep(seconds)
        subcloud.paused.clear()
    threading.Thread(target=release, daemon=True).start()
    return subcloud


@pytest.mark.parametrize("path, limit_s, words", [
    row(STARLINGX, "A login", LOGIN, 15, "within 15s"),
    row(STARLINGX, "A whole poll", GROUPS, 20, "within 20s"),
    row(STARLINGX, "Reading the alarm summary", "/v1/alarms/summary", 5, "alarms are unknown",
        id="summary"),
    row(STARLINGX, "Reading the alarm summary", "/v1/isystems", 5, "is unknown", id="release")])
def test_a_slow_answer_in_a_poll(dc, path, limit_s, words):
    under, over = delay(dc, "under", path, limit_s - 2), delay(dc, "over", path, limit_s + 2)
    dc.declare(under, over, period="10m")
    wait_for(lambda: not under.paused and under.reads(GROUPS))
    dc.wait_why("over", words)
    assert len(dc.controller.subcloud("under")["details"]) == 2
    assert [asked for _, asked in under.requests].count(path) == 1


@pytest.mark.limit(STARLINGX, "Tries of a rejected password")
def test_a_rejected_password_is_tried_three_times(lab):
    clock = movable_clock(lab)
    dc = DistributedCloud(lab, controller=lab.controller(env=clock.env))
    try:
        wrong, witness = dc.cloud.add("wrong", password="other"), dc.add("witness")
        dc.declare(wrong)
        for minutes, tries in (0, 1), (58, 1), (62, 2), (120, 2), (124, 3), (600, 3):
            clock.set(f"+{minutes}m")
            dc.controller.status()
            polls = witness.reads(GROUPS)
            wait_for(lambda: witness.reads(GROUPS) > polls + 3 and wrong.rejected_logins >= tries)
            assert wrong.rejected_logins == tries
        dc.set_password("other")
        dc.wait_availability("wrong", "online")
    finally:
        dc.cloud.close()


def declare_due(dc, subclouds, management="managed", **keys):
    """Their intermediate CA is about to expire."""
    issuer = Certificate("RegionOne-adminep-ca-certificate", dc.root, days=20, from_days=-345)
    leaf = issuer.leaf("admin endpoint", days=180)
    dc.chain.write_text(leaf.key_pem + leaf.pem + issuer.pem)
    dc.cloud.reload(dc.chain)
    dc.controller.cli("secret", "set", "dc-root",
                      stdin=json.dumps({"certificate": dc.root.pem, "key": dc.root.key_pem}))
    dc.declare(*subclouds, issuer="dc-root", period="10m", management=management,
               checks={"dc-cert": {"kind": "dc-cert", **QUICK, **keys}})


def deliveries(subcloud):
    return subcloud.requests.count(("POST", RENEW))


@pytest.mark.limit(STARLINGX, "Subclouds that one automatic renewal")
def test_the_subclouds_that_are_renewed_at_once(dc):
    fleet = [dc.cloud.add(f"n{number}", paused={RENEW}) for number in range(21)]
    declare_due(dc, fleet, "observed", **RARELY)
    wait_for(lambda: dc.controller.status()["checks"]["dc-cert"]["out-of-sync"] == 21)
    declare_due(dc, fleet, **RARELY)
    wait_for(lambda: sum(map(deliveries, fleet)) >= 20)
    steps = dc.controller.items("/rollouts/1/steps")
    assert (len(steps), sum(step["state"] == "running" for step in steps)) == (21, 20)
    for subcloud in fleet:
        subcloud.paused.clear()
    wait_for(lambda: all(subcloud.intermediates for subcloud in fleet))


@pytest.mark.limit(STARLINGX, "Delivering an intermediate CA")
def test_a_slow_delivery_is_tried_again(dc):
    under, over = delay(dc, "under", RENEW, 2), dc.cloud.add("over", hanging={RENEW})
    declare_due(dc, [under, over], timeout="4s")
    wait_for(lambda: under.intermediates and deliveries(over) >= 2)
    assert deliveries(under) == 1


@pytest.mark.huge
@pytest.mark.limit(STARLINGX, "One request during a fix")
def test_a_read_in_a_fix_is_repeated_after_a_minute(dc):
    subcloud = dc.add(checks=CHECKS, hanging={KUBE})
    rollout = start(dc, "k8s")
    wait_for(lambda: subcloud.reads(KUBE))
    began = time.monotonic()
    subcloud.hanging.clear()
    wait_for(lambda: subcloud.reads(KUBE) > 1)
    assert 59 < time.monotonic() - began < 65
    finish(dc, rollout)


@pytest.mark.huge
@pytest.mark.limit(STARLINGX, "Retries in a row")
@pytest.mark.parametrize("failures, state", zip(edge(9), ("complete", "failed")))
def test_the_retries_before_a_strategy(dc, failures, state):
    subcloud = dc.add(checks=CHECKS, replies={KUBE: (503, b"away")})
    rollout = start(dc, "k8s")
    wait_for(lambda: subcloud.reads(KUBE) == failures)
    subcloud.replies.clear()
    finish(dc, rollout, state)


@pytest.mark.huge
@pytest.mark.limit(STARLINGX, "Wait for a subcloud's hosts")
def test_hosts_that_never_notice_a_patch(dc, monkeypatch):
    monkeypatch.setattr(sw_patch, "hosts",
                        lambda subcloud, _, hosts=sw_patch.hosts: hosts(subcloud, True))
    dc.add()
    dc.release_patch("P1")
    began = time.monotonic()
    finish(dc, start(dc, "patching"))
    assert 30 < time.monotonic() - began < 90
