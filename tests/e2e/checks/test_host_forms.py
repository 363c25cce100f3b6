"""Names and addresses in every form that curl, openssl and kubectl take."""
import json
import socket

import pytest
from cryptography import x509

from harness.certificates import Certificate, Nginx
from harness.servers.kubernetes import kubeconfig
from harness.network import SITE, apply_checks, controller_with_hosts, wait_reason

BUECHER = "xn--bcher-kva.test"
NAMES = ["shop.test", "my_shop.test", BUECHER, "xn--fa-hia.test", "*.wild.test", "app.localhost"]


@pytest.fixture
def root():
    return Certificate("Root")


@pytest.fixture
def hosts(lab):
    path = lab.folder / "hosts"
    path.write_text(f"127.0.0.1 localhost shop.test. {' '.join(NAMES[:-1])}\n")
    return path


@pytest.fixture
def port(lab, root):
    """Its server has the certificate for NAMES only for a client that asks for one of them."""
    nginx, port = Nginx(lab), lab.port()
    nginx.serve(root.leaf("default", ["127.0.0.1"]), port=port)
    named = root.leaf("named", NAMES)
    (nginx.folder / "named.pem").write_text(named.pem + named.key_pem)
    nginx.servers["named"] = (f"server {{ listen 127.0.0.1:{port} ssl; return 200; server_name "
                              f"{' '.join(NAMES)}; ssl_certificate named.pem; "
                              "ssl_certificate_key named.pem; }")
    nginx.start()
    return port


def numbered(key, values):
    return {f"form-{number}": {key: value} for number, value in enumerate(values)}


def wait_all_in_sync(controller, checks):
    for name in checks:
        controller.wait_check(SITE, name, "in-sync")


def test_server_names(controller, root, port):
    checks = numbered("server_name", ["shop.test.", "SHOP.Test", "my_shop.test", "Bücher.test.",
                                      "bu\u0308cher.test", "faß.test", "127.1"])
    apply_checks(controller, "tls", {"address": f"127.0.0.1:{port}", "ca": root.pem}, **checks,
                 other={"server_name": "bucher.test."}, bad={"server_name": "ü..\u200d"})
    wait_all_in_sync(controller, checks)
    wait_reason(controller, "other", "out-of-sync", "wrong name")
    assert "is not a DNS name" in wait_reason(controller, "bad", "unknown", "failed: ")


def test_a_wildcard_covers_no_underscore(controller, root, port):
    apply_checks(controller, "tls", {"address": f"127.0.0.1:{port}", "ca": root.pem},
                 hyphen={"server_name": "my-shop.wild.test"},
                 underscore={"server_name": "my_shop.wild.test"})
    assert '"named" runs out' in controller.wait_check(SITE, "hyphen", "in-sync")["reason"]
    wait_reason(controller, "underscore", "out-of-sync", "wrong name")


def test_a_subclouds_address(lab, hosts, root, port):
    controller = controller_with_hosts(lab, hosts)
    check = {"kind": "tls", "address": f"${{address}}:{port}", "ca": root.pem}
    controller.apply(json.dumps({"subclouds": {SITE: {"access": "none", "address": "Bücher.test"}},
                                 "checks": {"web": check}}))
    controller.wait_check(SITE, "web", "in-sync")
    assert controller.cli("subcloud", "show", SITE, "-o", "json").json["address"] == BUECHER
    refused = controller.cli("subcloud", "update", SITE, "--address", "ü..\u200d", status=1)
    assert "is not a DNS name" in refused.stderr


@pytest.mark.parametrize("kind, key, form", [("tls", "address", "{}:{}"),
                                             ("http", "url", "HTTPS://{}:{}/")])
def test_hosts(lab, hosts, root, port, kind, key, form):
    controller = controller_with_hosts(lab, hosts)
    checks = numbered(key, [form.format(host, port) for host in [
        "shop.test.", "SHOP.Test", "my_shop.test", "bücher.test", "faß.test", "app.localhost",
        "127.1", "0x7f.0.0.1", "0177.0.0.01", "2130706433"]])
    apply_checks(controller, kind, {"ca": root.pem}, **checks)
    wait_all_in_sync(controller, checks)


def test_ipv6_with_brackets_and_zones(lab, controller, root):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    nginx, port = Nginx(lab), lab.port()
    address = nginx.serve(root.leaf(), host="[::1]", port=port)
    nginx.start()
    (lab.folder / "config").write_text(kubeconfig({"server": f"https://[::1%251]:{port}"}, {}))
    checks = {
        "zone": {"address": f"[::1%1]:{port}", "ca": root.pem},
        "long": {"address": f"[0:0:0:0:0:0:0:0001]:{port}", "ca": root.pem},
        "brackets": {"address": address, "server_name": "[::1]", "ca": root.pem},
        "url": {"kind": "http", "url": f"https://[::1%251]:{port}/", "ca": root.pem},
        "root": {"kind": "kube-rootca", "kubeconfig": str(lab.folder / "config"), "root": root.pem}}
    apply_checks(controller, "tls", **checks)
    wait_all_in_sync(controller, checks)


def test_the_names_of_an_issued_certificate(controller):
    agent = controller.agent("berlin")
    apply_checks(controller, "certificate", cert={
        "select": "subcloud=berlin", "cert_file": "/web.pem", "key_file": "/web.key",
        "names": ["Shop.test.", "shop.test", "*.bücher.test", "_ldap.shop.test", "101",
                  "192.000.002.001", "[2001:DB8:0::1]", "2001:db8::1"]})
    controller.wait_check("berlin", "cert", "in-sync")
    issued = x509.load_pem_x509_certificate(agent.path("/web.pem").read_bytes())
    names = issued.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == [
        "shop.test", f"*.{BUECHER}", "_ldap.shop.test", "101", "192.0.2.1", "2001:db8::1"]


def test_the_controllers_own_name(lab, hosts):
    port = lab.port()
    controller = controller_with_hosts(lab, hosts, "--advertise", f"Bücher.test:{port}")
    controller.argv[controller.argv.index("--agent-listen") + 1] = f"127.0.0.1:{port}"
    controller.restart()
    controller.agent("berlin", wrapper=controller.wrapper)
    controller.cli("status", env={"MUSTER_URL": f"HTTP://LocalHost:{controller.api_port}"})
