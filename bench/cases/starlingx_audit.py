"""Audits of fake StarlingX subclouds that take a second over each request, a tenth of them dead.

A sample is the time of `muster audit` over the live ones, for five checks. Then three incidents
are replayed: a new patch, a check that fails everywhere, and a subcloud that is slow for long.
The fakes share the machine, and cost about as much CPU as the controller.
"""
import importlib
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from figures import Figure, require
from lab import Lab

FLAGS = ["stx_subclouds"]
TARGET_S = 30
SLOW_TRIES = 6  # One more than dcmanager's certificate audit once allowed.
HOURLY = {"interval": "1h"}
CHECKS: dict[str, dict[str, str]] = {
    "patching": {"kind": "patch", **HOURLY},
    "dc-cert": {"kind": "dc-cert", **HOURLY},
    "load": {"kind": "load", "version": "22.12", **HOURLY},
    "k8s": {"kind": "kubernetes", "version": "v1.24", **HOURLY},
    "root": {"kind": "kube-rootca", **HOURLY},
}

sys.path.append(str(Path(__file__).parents[2] / "tests/e2e"))
fake = importlib.import_module("fake_starlingx")
patches = importlib.import_module("harness.patches")


def start_cloud(lab: Lab) -> Any:
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90 "
                   "-subj /CN=edge -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
                   .split(), cwd=lab.folder, check=True, capture_output=True)
    chain = lab.folder / "chain.pem"
    chain.write_text((lab.folder / "ca.pem").read_text() + (lab.folder / "key.pem").read_text())
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    return fake.Cloud(chain)


def counts(lab: Lab, check: str) -> dict[str, int]:
    return dict(lab.cli("status")["checks"][check])


def audit_s(lab: Lab) -> float:
    began = time.monotonic()
    lab.cli("audit", "--select", "state=live", "--wait")
    return time.monotonic() - began


def replay_new_patch(lab: Lab, publisher: Any, live: list[Any]) -> None:
    made = publisher.by_hand("<patch><id>made</id><sw_version>22.12</sw_version><contents><ostree>"
                             "<number_of_commits>1</number_of_commits></ostree></contents></patch>")
    lab.cli("patch", "upload", str(made))
    lab.cli("patch", "apply", "made")
    seen = counts(lab, "patching")
    require((seen["in-sync"], seen["out-of-sync"]) == (0, len(live)), f"after a patch: {seen}")


def replay_failing_check(lab: Lab, live: list[Any]) -> None:
    for each in live:
        each.requests.clear()
        each.replies["/v1/kube_upgrade"] = 500, {}
    lab.cli("audit", "k8s")
    lab.wait_for(lambda: all(each.reads("/v1/kube_upgrade") >= 3 for each in live), "retries")
    require(not any(each.reads("/v1/upgrade") for each in live), "other audits were repeated")
    require(lab.log("musterd").count("check k8s") < 10, "the failures flooded the log")


def replay_slow_subcloud(lab: Lab, slow: Any) -> None:
    slow.hanging.add("/v1/upgrade")
    lab.apply(checks={"slow": {**CHECKS["load"], "timeout": "5s", "retry_max": "1s",
                               "select": f"subcloud={slow.name}"}})
    lab.wait_for(lambda: slow.reads("/v1/upgrade") >= SLOW_TRIES, "retries of the slow one")
    require(counts(lab, "slow")["unknown"] == 1, "a subcloud that did not answer was judged")
    slow.hanging.clear()
    lab.wait_for(lambda: counts(lab, "slow")["in-sync"], "the slow one to be in sync")


def run(lab: Lab, rounds: int, stx_subclouds: int) -> Iterator[Figure]:
    publisher, cloud = patches.Publisher(lab), start_cloud(lab)
    lab.children["musterd"].terminate()
    lab.children["musterd"].wait()
    lab.start_controller("--patch-key", str(publisher.public))
    subprocess.run([lab.programs / "muster", "secret", "set", "stx"], env=lab.environment,
                   input=json.dumps({"username": fake.USER, "password": fake.PASSWORD}).encode(),
                   check=True, capture_output=True)
    fleet = [cloud.add(f"edge-{number}", latency_s=1, dead=number % 10 == 9)
             for number in range(stx_subclouds)]
    live = [each for each in fleet if not each.dead]
    try:
        began = time.monotonic()
        lab.apply(checks=CHECKS, subclouds={
            each.name: each.spec(ca="ca.pem", labels={"state": "dead" if each.dead else "live"})
            for each in fleet})
        lab.wait_for(lambda: lab.cli("status")["sync"]["in-sync"] == len(live), "the first audits")
        yield Figure("from declared until in sync", [time.monotonic() - began])
        yield Figure(f"full audit of {len(live)} live", [audit_s(lab) for _ in range(rounds)],
                     ideal=TARGET_S, ratio_max=1)
        replay_failing_check(lab, live)
        for each in live:
            each.replies.clear()
        replay_new_patch(lab, publisher, live)
        replay_slow_subcloud(lab, live[0])
    finally:
        cloud.close()
