"""The CPU of a TLS certificate audit, beside that of Prometheus's blackbox exporter.

Both shake hands with one nginx, and verify its leaf and intermediate against the same root and for
a name. The controller's figure is all that it spends on `muster audit` of 10,000 targets. The
exporter keeps nothing for a target, so it is given a fifth as many. It is asked on open
connections and without compression, and what Prometheus would spend is not counted.
"""
import importlib
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from figures import Figure, require
from lab import PATIENCE_S, Lab
from peers import find_peer, free_ports, wait_for_port

TARGETS = 10_000
EXPORTER_TARGETS = 2000
SCRAPERS = 16
DOMAIN = "shops.test"
RATIO_MAX = 0.85

sys.path.append(str(Path(__file__).parents[2] / "tests/e2e"))
Certificate = importlib.import_module("harness.certificates").Certificate


def start_server(lab: Lab) -> str:
    root = Certificate("root")
    intermediate = Certificate("intermediate", root)
    leaf = intermediate.leaf(names=[f"*.{DOMAIN}"])
    (lab.folder / "root.pem").write_text(root.pem)
    (lab.folder / "chain.pem").write_text(leaf.pem + intermediate.pem + leaf.key_pem)

    [port] = free_ports(1)
    scratch = "".join(f"{use}_temp_path scratch;"
                      for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (lab.folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{ worker_connections {TARGETS}; }}
        http {{ access_log off; {scratch} ssl_protocols TLSv1.2 TLSv1.3;
                ssl_certificate chain.pem; ssl_certificate_key chain.pem;
                server {{ listen 127.0.0.1:{port} ssl backlog={TARGETS}; }} }}""")
    lab.spawn("nginx", find_peer("nginx"), "-p", lab.folder, "-c", "nginx.conf", "-e", "stderr")
    wait_for_port(lab, port, "nginx")
    return f"127.0.0.1:{port}"


def start_exporter(lab: Lab) -> int:
    (lab.folder / "blackbox.yml").write_text(json.dumps({"modules": {"tls": {
        "prober": "tcp", "timeout": "30s",
        "tcp": {"tls": True, "preferred_ip_protocol": "ip4",
                "tls_config": {"ca_file": "root.pem", "server_name": f"shop.{DOMAIN}"}}}}}))
    [port] = free_ports(1)
    lab.spawn("exporter", find_peer("prometheus-blackbox-exporter"), "--config.file=blackbox.yml",
              f"--web.listen-address=127.0.0.1:{port}")
    wait_for_port(lab, port, "the exporter")
    return port


def exporter_probe_ms(lab: Lab, port: int, server: str) -> float:
    def scrape(count: int) -> None:
        with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
            for _ in range(count):
                connection.request("GET", f"/probe?module=tls&target={server}")
                require(b"\nprobe_success 1" in connection.getresponse().read(),
                        "a probe of the exporter failed")

    before = lab.cpu_s("exporter")
    with ThreadPoolExecutor(SCRAPERS) as threads:
        list(threads.map(scrape, [EXPORTER_TARGETS // SCRAPERS] * SCRAPERS))
    return 1000 * (lab.cpu_s("exporter") - before) / EXPORTER_TARGETS


def declare_targets(lab: Lab, server: str, targets: int) -> None:
    lab.apply(subclouds={f"shop-{number}": {"access": "none"} for number in range(targets)},
              checks={"certificate": {"kind": "tls", "address": server, "ca": "root.pem",
                                      "server_name": f"${{subcloud}}.{DOMAIN}", "interval": "1d"}})
    lab.cli("wait", "--for", "in-sync")


def muster_probe_ms(lab: Lab, targets: int) -> float:
    before = lab.cpu_s("musterd")
    lab.cli("audit", "--wait")
    used_s = lab.cpu_s("musterd") - before
    seen = lab.cli("status")["checks"]["certificate"]
    require(seen["in-sync"] == targets, f"not every certificate was verified: {seen}")
    return 1000 * used_s / targets


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    server = start_server(lab)
    exporter = start_exporter(lab)
    declare_targets(lab, server, TARGETS)
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(exporter_probe_ms(lab, exporter, server))
        ours.append(muster_probe_ms(lab, TARGETS))
    yield Figure("blackbox exporter: CPU a probe", theirs, "ms")
    yield Figure("musterd: CPU a probe", ours, "ms", ideal=median(theirs), ratio_max=RATIO_MAX,
                 against="the exporter")
