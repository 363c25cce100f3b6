"""The kind `tls`, against chains that nginx serves."""
import json
import socket

import pytest

from harness import wait_for
from harness.certificates import Certificate, Nginx
from harness.network import SITE, answer, apply_checks, stay_silent, wait_reason


@pytest.fixture
def nginx(lab):
    return Nginx(lab)


@pytest.fixture
def root():
    return Certificate("Root", days=3650)


def apply_addresses(controller, ca, **addresses):
    apply_checks(controller, "tls", {"ca": ca},
                 **{name: {"address": address} for name, address in addresses.items()})


def test_reasons_tell_the_faults_of_a_chain_apart(lab, controller, nginx, root):
    middle, stranger = Certificate("Middle", root), Certificate("Stranger")
    foreign = Certificate("Foreign", stranger)
    good, soon, past = middle.leaf(), root.leaf(days=10), root.leaf(days=-1)
    cases = {
        "good": ([good, middle], f'the chain ends at "Root"; "web" runs out on {good.expiry}'),
        "with-root": ([good, root, middle], 'the chain ends at "Root"'),
        "incomplete": ([good], 'incomplete chain: "web" came without its issuer "Middle"'),
        "foreign": ([foreign.leaf(), foreign], 'untrusted: "Foreign" was issued by "Stranger"'),
        "self-signed": ([Certificate("web", names=["127.0.0.1"])], "untrusted: the chain ends at"),
        "namesake": ([Certificate("Root").leaf()], 'untrusted: "web" was issued by another "Root"'),
        "by-a-leaf": ([good.leaf("sub"), good, middle], "untrusted: "),
        "misnamed": ([root.leaf(names=["a.test", "192.0.2.1"])],
                     "wrong name: the certificate is not for 127.0.0.1 but for a.test, 192.0.2.1"),
        "soon": ([soon], f'expiring: "web" runs out on {soon.expiry}, within 30d'),
        "past": ([past], f'expired: "web" ran out on {past.expiry}'),
        "early": ([root.leaf(from_days=2)], 'not yet valid: "web" starts on'),
    }
    addresses = {name: nginx.serve(*chain) for name, (chain, _) in cases.items()}
    nginx.start()
    (lab.folder / "root.pem").write_text(root.pem)
    apply_addresses(controller, "root.pem", closed=f"127.0.0.1:{lab.port()}", **addresses)

    for name, (_, reason) in cases.items():
        status = "in-sync" if reason.startswith("the chain") else "out-of-sync"
        wait_reason(controller, name, status, reason)
    assert "refused" in wait_reason(controller, "closed", "unknown", "unreachable: cannot connect")


def test_fault_25_an_expired_issuer_sets_the_date(controller, nginx, root):
    issuer = Certificate("Issuer", root, days=-1)
    address = nginx.serve(issuer.leaf(days=300), issuer)
    nginx.start()
    apply_addresses(controller, root.pem, web=address)
    wait_reason(controller, "web", "out-of-sync", f'expired: "Issuer" ran out on {issuer.expiry}')


def test_fault_25_the_longest_lived_path_counts(controller, nginx, root):
    old_root = Certificate("Old root", days=3)
    issuer = Certificate("Issuer", root, days=200)
    cross_signed = Certificate("Issuer", old_root, days=900, key=issuer.key)
    leaf = issuer.leaf(days=400)
    addresses = {"old-first": nginx.serve(leaf, cross_signed, issuer),
                 "new-first": nginx.serve(leaf, issuer, cross_signed)}
    only_old = nginx.serve(leaf, cross_signed)
    nginx.start()
    apply_addresses(controller, old_root.pem + root.pem, **addresses, only_old=only_old)

    for name in addresses:
        wait_reason(controller, name, "in-sync",
                    f'the chain ends at "Root"; "Issuer" runs out on {issuer.expiry}')
    wait_reason(controller, "only_old", "out-of-sync", 'expiring: "Old root"')


def test_the_default_is_the_systems_cas(lab, nginx, root):
    (lab.folder / "system.pem").write_text(root.pem)
    controller = lab.controller(env={"SSL_CERT_FILE": lab.folder / "system.pem"})
    address = nginx.serve(root.leaf())
    nginx.start()
    apply_checks(controller, "tls", {"address": address}, system={},
                 own={"ca": Certificate("Root").pem})
    controller.wait_check(SITE, "system", "in-sync")
    wait_reason(controller, "own", "out-of-sync", "untrusted")


def test_server_name_picks_the_certificate_and_is_verified(lab, controller, nginx, root):
    port = lab.port()
    address = nginx.serve(root.leaf("default", ["default.test"]), port=port)
    wanted = root.leaf("wanted", ["*.shop.test"])
    (nginx.folder / "wanted.pem").write_text(wanted.pem + wanted.key_pem)
    nginx.servers["wanted"] = (f"server {{ listen {address} ssl; server_name www.shop.test; "
                               "ssl_certificate wanted.pem; ssl_certificate_key wanted.pem; }")
    nginx.start()
    apply_checks(controller, "tls", {"address": address, "ca": root.pem},
                 named={"server_name": "www.shop.test"}, other={"server_name": "mail.test"})
    assert '"wanted" runs out' in controller.wait_check(SITE, "named", "in-sync")["reason"]
    wait_reason(controller, "other", "out-of-sync", "wrong name: the certificate is not for mail")


def test_ipv6(controller, nginx, root):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    address = nginx.serve(root.leaf(), host="[::1]")
    nginx.start()
    controller.apply(json.dumps({
        "subclouds": {SITE: {"access": "none", "address": "::1"}},
        "checks": {"web": {"kind": "tls", "ca": root.pem,
                           "address": address.replace("[::1]", "${address}")}}}))
    controller.wait_check(SITE, "web", "in-sync")


def test_a_read_only_agent_runs_it(lab, controller, nginx, root, peer):
    address = nginx.serve(root.leaf())
    nginx.start()
    controller.agent("berlin", "host-1", "--read-only")
    apply_checks(controller, "tls", {"ca": root.pem, "select": "subcloud=berlin"},
                 web={"address": address}, closed={"address": f"127.0.0.1:{lab.port()}"},
                 mute={"address": peer(stay_silent).address, "timeout": "2s"})
    controller.wait_check("berlin", "web", "in-sync")
    for check, reason in ("closed", "unreachable: cannot"), ("mute", "timeout: no TLS handshake"):
        wait_for(lambda: reason in controller.check("berlin", check)["reason"])


def test_a_server_that_starts_late_is_in_sync_within_retry_max(lab, controller, nginx, root):
    port = lab.port()
    address = nginx.serve(root.leaf(), port=port)
    apply_checks(controller, "tls",
                 web={"address": address, "ca": root.pem, "interval": "24h", "retry_max": "100ms"})
    with socket.create_server(("127.0.0.1", port)) as starting_up:
        starting_up.settimeout(60)
        for _ in range(35):  # More tries than cert-mon makes.
            starting_up.accept()[0].close()
    wait_reason(controller, "web", "unknown", "unreachable")
    nginx.start()
    controller.wait_check(SITE, "web", "in-sync")


def test_bad_peers_fail_their_own_check_alone(controller, nginx, root, peer):
    record_start = b"\x16\x03\x03\x3f\xff"
    cases = {
        "garbage": (answer(b"HTTP/1.1 400 What\r\n\r\n"), "failed: ", "does not speak TLS"),
        "nothing": (stay_silent, "timeout: no TLS handshake with", "within 2s"),
        "slow": (answer(record_start, b"\x02", pause_s=1), "timeout: no TLS handshake", ""),
        "endless": (answer(b"", record_start + bytes(0x3fff)), "failed: the TLS handshake", ""),
        "rude": (lambda *_: None, "unreachable: ", "hung up"),
    }
    good = nginx.serve(root.leaf())
    nginx.start()
    apply_checks(controller, "tls", {"ca": root.pem}, good={"address": good},
                 **{name: {"address": peer(case[0]).address, "timeout": "2s"}
                    for name, case in cases.items()})
    for name, (_, start, detail) in cases.items():
        assert detail in wait_reason(controller, name, "unknown", start)
    controller.wait_check(SITE, "good", "in-sync")


def test_hostile_names_stay_text(controller, nginx, root):
    hostile = "\x1b[2J%s%n\nforged\u202e<b>"
    address = nginx.serve(root.leaf(hostile, ["127.0.0.1\0.evil\x1b[2J" + "a" * 2000], days=1))
    nginx.start()
    apply_addresses(controller, root.pem, web=address)
    wait_reason(controller, "web", "out-of-sync", "wrong name")
    wait_for(lambda: controller.items("/alarms", id="500.200"))

    shown = [controller.cli(*command).stdout
             for command in (["why", SITE], ["alarm", "list"], ["cert", "list"])]
    assert "[2J%s%n forged<b>" in shown[-1]
    assert not set("\x1b\0\u202e") & set("".join(shown) + controller.log)


def test_time_alone_raises_the_expiry_alarms_and_renewal_clears_them(lab, controller, nginx, root):
    def alarms():
        return {alarm["id"] for alarm in controller.items("/alarms")} - {"280.002"}

    port = lab.port()
    leaf = root.leaf(days=10)
    spec = {"address": nginx.serve(leaf, port=port), "ca": root.pem}
    nginx.start()
    apply_checks(controller, "tls", web={**spec, "warn_before": "9d"})
    controller.wait_check(SITE, "web", "in-sync")
    assert alarms() == set()

    apply_checks(controller, "tls", web={**spec, "warn_before": "11d"})
    assert controller.check(SITE, "web")["reason"].startswith("expiring")  # With no new probe.
    wait_for(lambda: alarms() == {"500.200"})

    nginx.serve(root.leaf(days=4 / 86400), port=port)
    nginx.restart()
    apply_checks(controller, "tls", web={**spec, "interval": "24h", "retry_max": "24h"})
    wait_for(lambda: alarms() == {"500.210"})

    nginx.serve(root.leaf(), port=port)
    nginx.restart()
    controller.cli("audit", "web")
    wait_for(lambda: alarms() == set())


def test_cert_list_is_soonest_first_and_paged(lab, controller, nginx, root):
    leaves = {name: root.leaf(name, days=days)
              for name, days in {"a": 200, "b": -2, "c": 50, "d": 5, "e": 50}.items()}
    addresses = {name: nginx.serve(leaf) for name, leaf in leaves.items()}
    nginx.start()
    apply_addresses(controller, root.pem, closed=f"127.0.0.1:{lab.port()}", **addresses)
    wait_for(lambda: controller.get("/certificates")["total"] == 5)

    listed = controller.cli_json("cert", "list")
    assert [(each["check"], each["expiry"]) for each in listed] == [
        ("b", "expired"), ("d", "expiring"), ("c", "valid"), ("e", "valid"), ("a", "valid")]
    assert listed[0]["expires_at"][:19] == leaves["b"].expiry[:19]
    assert [each["check"] for each in controller.items("/certificates", limit=1)] == list("bdcea")
    assert controller.get("/certificates", select="subcloud=other")["total"] == 0
    assert controller.get("/certificates", expiry="valid")["total"] == 3
    assert controller.api("GET", "/certificates?cursor=nonsense").status == 400

    nginx.stop()
    wait_reason(controller, "d", "unknown", "unreachable")
    assert controller.cli_json("cert", "list")[1]["certificate"] == "d"  # As last known.


@pytest.mark.parametrize("spec, complaint", [
    ({"kind": "tls", "address": "example.org"}, "is not HOST:PORT"),
    ({"kind": "tls", "address": "::1:443"}, "is not HOST:PORT"),
    ({"kind": "tls", "address": "a:1", "ca": "-----BEGIN PRIVATE KEY-----"}, "private key"),
    ({"kind": "http", "url": "file:///etc/passwd"}, "http:// or https://"),
    ({"kind": "http", "url": "http://me:secret@a/"}, "credentials"),
    ({"kind": "http", "url": "http://a/", "expect": "x"}, "pointer"),
    ({"kind": "http", "url": "http://a/", "pointer": "x"}, "JSON pointer"),
    ({"kind": "http", "url": "http://a/", "pointer": "#/%00"}, "JSON pointer"),
    ({"kind": "tls", "address": "a:1", "starttls": "postgresql"}, '"postgres"'),
    ({"kind": "kubernetes", "version": "v1.34", "credentials": "k"}, "kubeconfig"),
    ({"kind": "kubernetes", "url": "https://a", "version": "latest"}, "v1.34.3"),
    ({"kind": "kubernetes", "url": "https://a", "kubeconfig": "/k", "version": "1.3"}, "together"),
    ({"kind": "kube-rootca", "url": "https://a"}, "root"),
])
def test_bad_specs_are_refused(controller, spec, complaint):
    assert complaint in controller.apply(json.dumps({"checks": {"x": spec}}), status=1).stderr
