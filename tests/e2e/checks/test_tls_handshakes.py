"""Servers that want more than a plain handshake: a name, a client certificate, or STARTTLS."""
import ssl

import pytest

from harness.certificates import Certificate
from harness.network import SITE, answer, apply_checks, stay_silent, wait_reason
from harness.servers.postgresql import Postgresql

LDAP_REQUEST = b"1.3.6.1.4.1.1466.20037"
# What to wait for, and what to say then. The LDAP lengths are long, as Active Directory's are.
TALKS = {
    "smtp": [(b"", b"220-mail ESMTP\r\n220 ready\r\n"),
             (b"EHLO ", b"250-mail\r\n250-STARTTLS\r\n250 SIZE\r\n"),
             (b"STARTTLS\r\n", b"220\r\n")],
    "imap": [(b"", b"* ok ready\r\n"),
             (b"a STARTTLS\r\n", b"* CAPABILITY IMAP4rev1\r\na OK go on\r\n")],
    "ldap": [(LDAP_REQUEST, bytes.fromhex("3084 00000010 020101 7884 00000007 0a0100 0400 0400"))],
    "postgres": [(bytes.fromhex("00000008 04d2162f"), b"S")]}


@pytest.fixture
def root():
    return Certificate("Root")


def server_context(lab, leaf):
    path = lab.folder / "served.pem"
    path.write_text(leaf.pem + leaf.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def converse(talk, context=None):
    """Go through the talk, a byte at a time, and then begin TLS if there is a `context`."""
    def behave(connection, stopping):
        for awaited, said in talk:
            if awaited and awaited not in connection.recv(4096):
                return
            for byte in said:
                connection.sendall(bytes([byte]))
        if context:
            connection = context.wrap_socket(connection, server_side=True)
        with connection:
            stay_silent(connection, stopping)
    return behave


def test_a_name_is_asked_for_without_its_final_dot(lab, controller, root, peer):
    """nginx would pass over the dot, but many servers do not."""
    def choose_certificate(connection, name, _):
        if name == "shop.test":
            connection.context = shop

    shop = server_context(lab, root.leaf(names=["shop.test"]))
    default = server_context(lab, root.leaf(names=["default.test"]))
    default.sni_callback = choose_certificate
    address = peer(converse([], default)).address
    apply_checks(controller, "tls", {"address": address, "ca": root.pem},
                 dot={"server_name": "shop.test."}, capitals={"server_name": "Shop.TEST"})
    for check in "dot", "capitals":
        controller.wait_check(SITE, check, "in-sync")


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_server_that_demands_a_client_certificate_is_judged(lab, controller, root, peer, version):
    def serve(leaf):
        context = server_context(lab, leaf)
        context.maximum_version = ssl.TLSVersion[version]
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=root.pem)
        return peer(converse([], context)).address

    good = serve(root.leaf())
    apply_checks(controller, "tls", good={"address": good, "ca": root.pem},
                 old={"address": serve(root.leaf(days=-1)), "ca": root.pem},
                 k8s={"kind": "kube-rootca", "url": f"https://{good}", "root": root.pem})
    wait_reason(controller, "good", "in-sync", 'the chain ends at "Root"')
    wait_reason(controller, "old", "out-of-sync", "expired")
    wait_reason(controller, "k8s", "in-sync", 'the chain ends at "Root"')


@pytest.mark.parametrize("subcloud", [SITE, "berlin"])
def test_the_chain_behind_starttls_is_judged(lab, controller, root, peer, subcloud):
    context = server_context(lab, root.leaf(days=10))
    checks = {name: {"address": peer(converse(talk, context)).address, "starttls": name}
              for name, talk in TALKS.items()}
    controller.agent("berlin", "host-1", "--read-only")
    apply_checks(controller, "tls", {"ca": root.pem, "select": f"subcloud={subcloud}"}, **checks)
    for name in checks:
        controller.wait_reason(subcloud, name, "out-of-sync", 'expiring: "web"')


def test_postgresql_before_and_after_it_has_a_certificate(lab, controller, root):
    server, leaf = Postgresql(lab), root.leaf()
    apply_checks(controller, "tls",
                 db={"address": f"127.0.0.1:{server.port}", "starttls": "postgres", "ca": root.pem})
    assert "refuses STARTTLS: it has ssl off" in wait_reason(controller, "db", "unknown", "failed")

    (server.folder / "data/server.crt").write_text(leaf.pem)
    (server.folder / "data/server.key").write_text(leaf.key_pem)
    (server.folder / "data/server.key").chmod(0o600)
    server.sql("ALTER SYSTEM SET ssl = on")
    server.sql("SELECT pg_reload_conf()")
    assert leaf.expiry in wait_reason(controller, "db", "in-sync", 'the chain ends at "Root"')


def test_a_talk_that_goes_wrong_says_how(controller, peer):
    greeting, hello, _ = TALKS["smtp"]
    cases = {
        "no-tls": ("smtp", converse([greeting, hello, (b"STARTTLS", b"454 no\x1b TLS\r\n")]),
                   "refuses STARTTLS: 454 no TLS"),
        "busy": ("imap", converse([(b"", b"* BYE busy\r\n")]), "refuses STARTTLS: * BYE busy"),
        "imap-no": ("imap", converse([TALKS["imap"][0], (b"STARTTLS", b"a BAD what\r\n")]),
                    "refuses STARTTLS: a BAD what"),
        "ldap-no": ("ldap", answer(bytes.fromhex("300c 020101 7807 0a0102 0400 0400")),
                    "refuses STARTTLS: result code 2"),
        "ssh": ("smtp", converse([(b"", b"SSH-2.0-OpenSSH\r\n")]), "does not speak SMTP"),
        "web": ("ldap", answer(b"HTTP/1.1 400 What\r\n\r\n"), "does not speak LDAP"),
        "endless": ("smtp", converse([(b"", b"220-more\r\n" * 2000)]), "more than 16,384 bytes"),
        "rude": ("postgres", lambda *_: None, "hung up before TLS began"),
    }
    apply_checks(controller, "tls", {"ca": Certificate("Root").pem},
                 mute={"address": peer(stay_silent).address, "starttls": "smtp", "timeout": "2s"},
                 **{name: {"address": peer(behave).address, "starttls": protocol}
                    for name, (protocol, behave, _) in cases.items()})
    for name, (_, _, reason) in cases.items():
        controller.wait_reason(SITE, name, "unknown", reason)
    wait_reason(controller, "mute", "unknown", "timeout: no consent to STARTTLS from")
