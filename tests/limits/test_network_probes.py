"""The limits of the probes that talk to a server, as the controller runs them."""
import json
import socket
import ssl
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509

from harness import wait_for
from harness.certificates import Certificate
from harness.network import answer, controller_with_hosts, stay_silent
from harness.servers.kubernetes import kubeconfig
from sites import IN_SYNC, RARELY, Site, edge, movable_clock, padded
from trials import KIB, MIB, row

NETWORK = "Network probes"
ROOT = Certificate("Root")
VERSION = "v1.34.3"
KUBERNETES = {"kind": "kubernetes", "version": "v1.34"}


def site_of(controller, peer):
    site = Site(controller, access="none")
    site.serve = lambda behave: peer(behave).address
    return site


def reply(body=b"", head_bytes=0):
    head = b"HTTP/1.1 200 -\r\nConnection: close\r\nContent-Length: %d\r\n" % len(body)
    return (head + b"X: x").ljust(head_bytes - 4, b"x") + b"\r\n\r\n" + body


def http(make_reply, **keys):
    return lambda site, size: {
        "kind": "http", "url": f"http://{site.serve(answer(make_reply(size)))}/", **keys}


def tls_server(site, chain, before=lambda connection: None, then=stay_silent):
    path = site.folder / "served.pem"
    path.write_text(chain[0].key_pem + "".join(each.pem for each in chain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)

    def behave(connection, stopping):
        before(connection)
        with context.wrap_socket(connection, server_side=True) as tls:
            then(tls, stopping)
    return {"kind": "tls", "address": site.serve(behave), "ca": ROOT.pem}


def large_chain(site, size):
    """The rest of the certificate takes about 450 bytes."""
    ballast = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999.1"), bytes(size - 450))
    return tls_server(site, [ROOT.leaf(extension=ballast)])


def long_chain(site, count):
    chain = [ROOT]
    for number in range(count - 1):
        chain.insert(0, Certificate(f"CA {number}", chain[0]))
    return tls_server(site, [chain[0].leaf(), *chain[:-1]])


def many_paths(site, count):
    """One issuer has so many certificates, and all but the last have expired."""
    issuer = Certificate("Issuer", ROOT)
    expired = [Certificate("Issuer", ROOT, key=issuer.key, days=-1) for _ in range(count - 1)]
    return tls_server(site, [issuer.leaf(), *expired, issuer])


def long_greeting(site, size):
    def talk(connection):
        connection.sendall(b"* OK ".ljust(size - len(b"\r\na OK\r\n"), b"x") + b"\r\n")
        connection.recv(100)
        connection.sendall(b"a OK\r\n")
    return {**tls_server(site, [ROOT.leaf()], talk), "starttls": "imap"}


def nodes(*versions):
    return [{"metadata": {"name": f"n{number}"}, "status": {"nodeInfo": {"kubeletVersion": each}}}
            for number, each in enumerate(versions)]


def api_server(items=nodes(VERSION), pages=1, page_bytes=0):
    def behave(connection, _):
        query = parse_qs(urlsplit(connection.recv(65536).split()[1].decode()).query)
        page = int(query.get("continue", [1])[0])
        body = json.dumps({"gitVersion": VERSION, "items": items,
                           "metadata": {"continue": str(page + 1) if page < pages else ""}})
        connection.sendall(reply(body.encode().ljust(page_bytes if query else 0)))
    return behave


def cluster(site, *args, **options):
    return {**KUBERNETES, "url": f"http://{site.serve(api_server(*args, **options))}"}


def large_kubeconfig(large):
    def make(site, size):
        address = tls_server(site, [ROOT.leaf()], then=api_server())["address"]
        files = {"ca": ROOT.pem, "config": kubeconfig(
            {"server": f"https://{address}", "certificate-authority": "ca"}, {})}
        for name, text in files.items():
            (site.folder / name).write_bytes(padded(text, size if name == large else len(text)))
        return {**KUBERNETES, "kubeconfig": str(site.folder / "config")}
    return make


@pytest.mark.parametrize("make, sizes, under, over", [
    *[row(NETWORK, "`ca`, `root`", large_kubeconfig(name), edge(MIB), IN_SYNC,
          "^unknown.*1,048,576", id=f"kubernetes_{name}") for name in ("config", "ca")],
    row(NETWORK, "The chain that a server", large_chain, (64 * KIB - 100, 64 * KIB + 100), IN_SYNC,
        "^unknown.*65,536"),
    row(NETWORK, "Paths through that chain", long_chain, edge(8), IN_SYNC,
        "^out-of-sync.*untrusted", id="long_chain"),
    row(NETWORK, "Paths through that chain", many_paths, edge(8), IN_SYNC,
        "^out-of-sync.*expired", id="many_paths"),
    row(NETWORK, "What a server says", long_greeting, edge(16 * KIB), IN_SYNC, "^unknown.*16,384"),
    row(NETWORK, "Headers of an HTTP reply", http(lambda n: reply(head_bytes=n)), edge(64 * KIB),
        IN_SYNC, "^unknown.*65,536"),
    row(NETWORK, "Body of the reply", http(lambda n: reply(padded("1", n)), pointer=""), edge(MIB),
        IN_SYNC, "^unknown.*1,048,576", id="body_with_a_pointer"),
    row(NETWORK, "Body of the reply", http(lambda n: reply(bytes(n))), edge(16 * MIB), IN_SYNC,
        "^unknown.*16,777,216", id="body"),
    row(NETWORK, "Values in a JSON reply",
        http(lambda lists: reply(json.dumps([[]] * (lists - 1)).encode()), pointer="/0"),
        edge(524_288 // 4), IN_SYNC, "^unknown.*too many values"),
    row(NETWORK, "Nesting of a JSON reply",
        http(lambda n: reply(b"[" * n + b"1" + b"]" * n), pointer="/0" * 1000, expect="1"),
        edge(1000), IN_SYNC, "^out-of-sync"),
    row(NETWORK, "A cluster's list of nodes",
        lambda site, n: cluster(site, nodes(*[VERSION] * 100), pages=n), edge(200),
        "^in-sync.*20,000 kubelets", "^unknown.*200 pages", id="pages_of_nodes"),
    row(NETWORK, "A cluster's list of nodes", lambda site, n: cluster(site, page_bytes=n),
        edge(8 * MIB), IN_SYNC, "^unknown.*8,388,608", id="page_of_nodes"),
    row(NETWORK, "Different kubelet versions",
        lambda site, n: cluster(site, nodes(*(f"v1.34.{patch}" for patch in range(n)))), edge(16),
        IN_SYNC, "^out-of-sync.*other versions", id="kubelet_versions"),
    row(NETWORK, "Different kubelet versions",
        lambda site, n: cluster(site, nodes(*["v1.33.0"] * n)), edge(5),
        "n4 run", "n4 and 1 more", id="named_nodes"),
])
def test_a_probe(controller, peer, make, sizes, under, over):
    site_of(controller, peer).try_both(make, sizes, under, over)


@pytest.mark.limit(NETWORK, "Addresses of one name")
@pytest.mark.parametrize("prefix", ["127.0.0.", "::ffff:127.0.0."], ids=["ipv4", "ipv6"])
def test_the_addresses_of_a_name(lab, peer, prefix):
    """Only the last address takes a connection. Sorting by nearness leaves it the last."""
    (lab.folder / "hosts").write_text("".join(
        f"{prefix}{last} n{count}.test\n"
        for count in edge(4) for last in [*range(2, count + 1), 99]))
    site = site_of(controller_with_hosts(lab, lab.folder / "hosts"), peer)
    port = lab.port()
    with socket.create_server(("127.0.0.99", port)):
        site.try_both(
            lambda _, n: {"kind": "tls", "address": f"n{n}.test:{port}", "ca": ROOT.pem,
                          "timeout": "2s"},
            edge(4), "^unknown: timeout: no TLS handshake", "^unknown: unreachable")


@pytest.mark.limit(NETWORK, "Time until the controller notices")
def test_the_systems_cas_are_read_again_after_an_hour(lab, peer):
    clock, bundle = movable_clock(lab), lab.folder / "bundle.pem"
    bundle.write_text(Certificate("Other").pem)
    site = site_of(lab.controller(env={**clock.env, "SSL_CERT_FILE": bundle}), peer)
    check = tls_server(site, [ROOT.leaf()])
    del check["ca"]
    assert "untrusted" in site.judge(check)
    bundle.write_text(ROOT.pem)
    clock.set("+59m")
    assert "untrusted" in site.judge(check)
    clock.set("+61m")
    assert "untrusted" not in site.judge(check)


def add_targets(controller, numbers, address):
    reply = controller.api("POST", "/apply", {
        "subclouds": {f"n{number}": {"access": "none"} for number in numbers},
        "checks": {"web": {"kind": "tls", "address": address, "ca": ROOT.pem, **RARELY,
                           "timeout": "10m"}}})
    assert reply.ok, reply.text


@pytest.mark.limit(NETWORK, "Probes that the controller runs")
@pytest.mark.limit(NETWORK, "Time that a probe may run")
def test_the_files_of_probes_and_how_long_one_may_keep_its_file(lab, peer):
    """A sixth of 768 files is 128. New targets get 80, as the rest are kept for the others."""
    controller, held_s = lab.controller(wrapper=["prlimit", "--nofile=768"]), []

    def hold(connection, stopping):
        began = time.monotonic()
        stay_silent(connection, stopping)
        held_s.append(time.monotonic() - began)
    server = peer(hold)
    add_targets(controller, range(80), server.address)
    wait_for(lambda: server.accepted == 80)
    assert "probes are queued" not in controller.log

    add_targets(controller, range(80, 200), server.address)
    wait_for(lambda: server.ended >= 120)
    assert min(held_s) > 1.5
    assert controller.log.count("probes are queued") == 1 and "check web:" not in controller.log


@pytest.mark.limit(NETWORK, "Probes that the controller starts")
def test_the_rate_at_which_probes_start(controller, peer):
    """Only a least time is asserted, which no load can break."""
    server = peer(lambda *_: None)
    began = time.monotonic()
    add_targets(controller, range(1600), server.address)
    wait_for(lambda: server.accepted >= 1600)
    assert time.monotonic() - began > 1.9
    wait_for(lambda: server.accepted >= 3200)
    assert time.monotonic() - began > 3.9
