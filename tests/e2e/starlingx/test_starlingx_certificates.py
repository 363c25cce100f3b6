"""Renewing the intermediate CAs of fake StarlingX subclouds."""
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from fake_starlingx import PASSWORD, USER
from fake_starlingx.certificates import install_endpoints
from harness import wait_for
from harness.backup import back_up, restore
from harness.certificates import Certificate
from harness.cluster import Cluster
from harness.starlingx import QUICK, DistributedCloud

RENEW = "POST", "/v1/certificate/certificate_renew"
OWN_NAME = "RegionOne-adminep-ca-certificate"


def set_issuer(dc, root, key=None):
    dc.controller.cli("secret", "set", "dc-root", stdin=json.dumps(
        {"certificate": root.pem, "key": key or root.key_pem}))


def serve(dc, subcloud, *chain):
    """`chain` begins with whatever signs the endpoints' certificate."""
    leaf = chain[0].leaf("admin endpoint", days=180)
    path = dc.lab.folder / f"{subcloud.name}.pem"
    path.write_text(leaf.key_pem + leaf.pem + "".join(each.pem for each in chain))
    subcloud.serve_chain(path)


def start(dc, name="edge", days=20, **attributes):
    """A subcloud whose intermediate has so many days left."""
    subcloud = dc.cloud.add(name, **attributes)
    serve(dc, subcloud, Certificate(OWN_NAME, dc.root, days=days, from_days=days - 365))
    return subcloud


def declare(dc, *subclouds, check=None, **keys):
    set_issuer(dc, dc.root)
    dc.declare(*subclouds, issuer="dc-root", **keys,
               checks={"dc-cert": {"kind": "dc-cert", **QUICK, **(check or {})}})


def wait_renewed(dc, subcloud):
    wait_for(lambda: subcloud.intermediates, "a delivery")
    dc.controller.wait_check(subcloud.name, "dc-cert", "in-sync")


def wait_audits(dc, name, count=3):
    seen = set()
    wait_for(lambda: seen.add(dc.controller.check(name, "dc-cert")["observed_at"])
             or len(seen) > count, f"{count} more audits")


def alarms(dc):
    return {each["name"] for each in dc.controller.items("/alarms")}


@pytest.mark.heavy
@pytest.mark.slow
def test_incident_2(dc):
    """The original gave up after five tries, and then waited for a day."""
    edge = start(dc, days=2, replies={"/v3/auth/tokens": (503, {}), RENEW[1]: (504, b"timeout")})
    declare(dc, edge)
    wait_for(lambda: edge.logins > 6, "many failed logins")
    del edge.replies["/v3/auth/tokens"]
    wait_for(lambda: edge.requests.count(RENEW) > 6, "many failed deliveries")
    dc.wait_why("edge", "status 504")
    assert "out-of-sync" in alarms(dc)

    edge.replies.clear()
    wait_renewed(dc, edge)
    wait_for(lambda: not alarms(dc), "the alarms to clear")
    [delivery] = edge.intermediates
    intermediate = x509.load_pem_x509_certificate(delivery["sc_ca_cert"].encode())
    assert intermediate.subject.rfc4514_string() == f"CN={OWN_NAME}"
    assert (intermediate.not_valid_after - intermediate.not_valid_before).days == 366
    assert delivery["root_ca_crt"] == dc.root.pem and set(edge.writes) == {RENEW}


@pytest.mark.heavy
@pytest.mark.any_era
def test_only_what_is_due_and_managed_is_renewed(dc):
    due, young, observed = start(dc, "due", 100), start(dc, "young", 300), start(dc, "observed")
    declare(dc, due, young, observed, management="observed")
    dc.wait_reason("due", "dc-cert", "out-of-sync", "due for renewal")
    # A renewal would be refused under this policy, but the default one never serves it.
    dc.controller.apply("policies: {default: {undo: true}}")
    for name in "due", "young":
        dc.controller.cli("subcloud", "manage", name)
    wait_renewed(dc, due)
    assert "cannot be undone" in dc.controller.cli(
        "rollout", "start", "dc-cert", "--force", status=1).stderr
    dc.controller.apply("policies: {}", "--prune")
    dc.wait_reason("observed", "dc-cert", "out-of-sync", "due for renewal")
    refused = dc.controller.cli("rollout", "start", "dc-cert", "--force",
                                "--select", "subcloud=observed", status=1)
    assert "observed" in refused.stderr
    wait_audits(dc, "observed")
    assert (due.writes, young.writes, observed.writes) == ([RENEW], [], [])

    dc.controller.cli("rollout", "start", "dc-cert", "--force", "--select", "subcloud=young",
                      "--wait")
    assert young.writes == [RENEW]
    assert young.intermediates[0]["sc_ca_key"] != due.intermediates[0]["sc_ca_key"]


@pytest.mark.heavy
@pytest.mark.any_era
def test_only_a_handshake_confirms_a_renewal(dc):
    edge = start(dc, installs_endpoints=False)
    declare(dc, edge, check={"fix_timeout": "5s"})
    dc.wait_why("edge", "sysinv does not serve it")
    wait_for(lambda: len(edge.intermediates) > 1, "another try")
    assert dc.controller.check("edge", "dc-cert")["status"] == "out-of-sync"
    edge.installs_endpoints = True
    wait_renewed(dc, edge)


@pytest.mark.heavy
@pytest.mark.any_era
def test_a_chain_that_verifies_may_still_be_wrong(dc):
    borrower, direct, bare = (dc.cloud.add(name) for name in ("borrower", "direct", "bare"))
    serve(dc, borrower, Certificate("other-adminep-ca-certificate", dc.root, from_days=-1))
    serve(dc, direct, dc.root)
    leaf = dc.issuer.leaf("admin endpoint", days=180)
    (dc.lab.folder / "bare.pem").write_text(leaf.key_pem + leaf.pem)
    bare.serve_chain(dc.lab.folder / "bare.pem")
    (dc.lab.folder / "dc-root.pem").write_text(dc.root.pem + dc.issuer.pem)

    declare(dc, borrower, direct, bare, management="observed")
    dc.wait_reason("borrower", "dc-cert", "out-of-sync", "signed by other-adminep-ca-certificate")
    dc.wait_reason("direct", "dc-cert", "out-of-sync", "signed by the root")
    dc.wait_reason("bare", "dc-cert", "out-of-sync", "incomplete chain")
    declare(dc, borrower, direct, bare, management="managed")
    wait_renewed(dc, borrower)
    wait_renewed(dc, direct)
    wait_audits(dc, "bare")
    assert bare.writes == []


@pytest.mark.any_era
def test_a_subcloud_moves_to_a_new_root_only_when_asked(dc):
    edge, new_root = start(dc, days=10), Certificate("DC root", days=1800)
    declare(dc, edge, management="observed")
    dc.wait_reason("edge", "dc-cert", "out-of-sync", "expiring")
    set_issuer(dc, new_root)
    dc.wait_reason("edge", "dc-cert", "out-of-sync", "another root")
    dc.controller.cli("subcloud", "manage", "edge")
    wait_audits(dc, "edge", 5)
    assert edge.writes == [] and "certificate-expiring" in alarms(dc)
    dc.controller.cli("rollout", "start", "dc-cert", "--wait")
    assert [each["root_ca_crt"] for each in edge.intermediates] == [new_root.pem]

    dc.controller.cli("subcloud", "update", "edge", "--ca", "")
    wait_audits(dc, "edge")
    assert dc.controller.check("edge", "dc-cert")["status"] == "in-sync"
    refused = dc.controller.cli("secret", "delete", "dc-root", status=1)
    assert "the issuer of the subcloud edge" in refused.stderr


@pytest.mark.any_era
def test_a_bad_issuer_is_named_and_hides_no_expiry(dc):
    edge = start(dc, days=10)
    dc.declare(edge, issuer="dc-root", checks={"dc-cert": {"kind": "dc-cert", **QUICK}})
    dc.wait_reason("edge", "dc-cert", "out-of-sync", "there is no such secret")
    for root, key, words in [(dc.root, dc.issuer.key_pem, "does not belong"),
                             (dc.root, "hunter2", "not a private key"),
                             (dc.issuer, None, "not self-signed"),
                             (dc.root.leaf(), None, "not a CA's")]:
        set_issuer(dc, root, key)
        dc.wait_reason("edge", "dc-cert", "out-of-sync", words)
    dc.controller.cli("secret", "set", "dc-root", stdin=dc.root.pem + dc.root.key_pem)
    dc.wait_reason("edge", "dc-cert", "out-of-sync", "it is not JSON")
    dc.controller.cli("secret", "set", "dc-root", stdin=json.dumps({"certificate": dc.root.pem}))
    dc.wait_reason("edge", "dc-cert", "out-of-sync", 'no text under "key" (expiring: ')
    assert "certificate-expiring" in alarms(dc)
    assert dc.controller.subcloud("edge")["availability"] == "online" and edge.writes == []
    assert "hunter2" not in dc.controller.log


@pytest.mark.any_era
def test_no_subcloud_moves_to_a_root_under_which_it_would_be_lost(dc):
    """sysinv would take each of these intermediates, and then serve a chain that cannot verify."""
    edge = start(dc, days=300)
    declare(dc, edge)
    for options, words in [
            ({"path_length": 0}, "path length of 0"),
            ({"extension": x509.ExtendedKeyUsage([x509.OID_CLIENT_AUTH])}, "not for TLS servers"),
            ({"extension": x509.NameConstraints([x509.DNSName("example.org")], None)},
             "name constraints"),
            ({"key": rsa.generate_private_key(65537, 1024)}, "too weak")]:
        set_issuer(dc, Certificate("new root", **options))
        dc.wait_reason("edge", "dc-cert", "out-of-sync", words)
    set_issuer(dc, Certificate("new root", days=10))
    dc.wait_reason("edge", "dc-cert", "out-of-sync", "put a renewed one in that secret")
    assert edge.writes == []


@pytest.mark.any_era
def test_secrets_as_windows_saves_them(dc):
    edge = start(dc)
    for name, secret in (("stx", {"username": USER, "password": PASSWORD}),
                         ("dc-root", {"certificate": dc.root.pem.replace("\n", "\r\n"),
                                      "key": dc.root.key_pem.replace("\n", "\r\n")})):
        text = "\ufeff" + json.dumps(secret, indent=2).replace("\n", "\r\n")
        dc.controller.cli("secret", "set", name, stdin=text)
    dc.declare(edge, issuer="dc-root", ca=None)
    wait_renewed(dc, edge)
    assert edge.intermediates[0]["root_ca_crt"] == dc.root.pem


@pytest.mark.any_era
def test_a_key_that_sysinv_quotes_reaches_nobody(dc):
    edge = start(dc, quotes_intermediates=True)
    declare(dc, edge)
    dc.wait_why("edge", "Cannot store ...")


@pytest.mark.any_era
def test_a_renewal_that_does_not_help_is_not_repeated_at_once(dc):
    edge = start(dc, endpoint_days=3)
    declare(dc, edge)
    wait_for(lambda: dc.controller.items("/rollouts", state="failed", all="true"), "a failure")
    wait_audits(dc, "edge", 5)
    assert edge.writes == [RENEW] and "out-of-sync" in alarms(dc)


@pytest.mark.any_era
def test_a_restored_controller_renews(dc):
    edge = start(dc)
    declare(dc, edge, management="observed")
    backup = back_up(dc.controller)
    assert dc.root.key_pem.splitlines()[1].encode() not in backup.read_bytes()
    dc.controller.stop()
    old, dc.controller = dc.controller, dc.lab.controller(start=False)
    restore(dc.controller, backup)
    dc.controller.start()
    dc.controller.cli("subcloud", "manage", "edge")
    wait_renewed(dc, edge)
    assert edge.intermediates[0]["sc_ca_key"].splitlines()[1] not in old.log + dc.controller.log


@pytest.mark.heavy
@pytest.mark.slow
def test_a_standby_finishes_a_renewal(lab):
    cluster = Cluster(lab)
    dc = DistributedCloud(lab, controller=cluster.first)
    try:
        edge = start(dc, installs_endpoints=False)
        declare(dc, edge)
        wait_for(lambda: edge.intermediates, "a delivery")
        cluster.first.kill()
        edge.installs_endpoints = True
        install_endpoints(edge)
        dc.controller = cluster.leader(cluster.second)
        wait_renewed(dc, edge)
        wait_for(lambda: not dc.controller.items("/rollouts", state="running", all="true"))
        assert edge.writes == [RENEW] and not alarms(dc)
        cluster.second.stop()
    finally:
        dc.cloud.close()
        cluster.close()
