"""A controller with a swarm of subclouds, which joins once and is then measured in rounds.

Between rounds the controller is down and the swarm is frozen, so that they cost nothing while
something else is measured. A round therefore begins with a restart.
"""
import json
import signal
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from api import Api
from costs import BRIEF_PAUSE_S, Cost, Costs, cost_of, median_cost_of, steady_cost
from figures import require
from lab import Lab

PAGE = 100
POLL_PAUSE_S = 0.5
POLLED_STEADY_S = 3
AUDIT_PAUSE_S = 0.02  # Each look at the progress costs the controller too.
JOINED_PER_WAIT = 1000
MOTD = "managed\n"

# Periodic audits come in waves, which would fall into some measurements and not into others.
HOURLY = {"interval": "1h"}
CHECKS: dict[str, dict[str, object]] = {
    "motd": {"kind": "file", "path": "/etc/motd", "content": MOTD, **HOURLY},
    "no-rhosts": {"kind": "file", "path": "/root/.rhosts", "absent": True, **HOURLY},
    "openssl": {"kind": "package", "name": "openssl", "version": ">= 3.0.15", **HOURLY},
    "firmware": {"kind": "command", "run": ["echo", "2.19.1"], "expect": "2.19.1", **HOURLY},
    "patching": {"kind": "patch", **HOURLY},
    "dc-cert": {"kind": "dc-cert", **HOURLY},
}

# By swarm. A page of subclouds is always out of sync, and their names sort last.
OPENSSL_VERSIONS = {"sim": "3.0.15", "stale": "3.0.11"}


@dataclass
class Latencies:
    page_s: list[float] = field(default_factory=list)
    status_s: list[float] = field(default_factory=list)


@dataclass
class FleetCosts(Costs):
    audit_of_all: Cost
    change: Cost
    change_answered_s: float
    change_back: Cost
    latencies: Latencies
    longest_stall_s: float
    false_alarms: int


class Fleet:
    def __init__(self, lab: Lab, size: int) -> None:
        """Takes a lab whose controller is running, and has the fleet join."""
        self.lab, self.size = lab, size
        self.stale = min(PAGE, size)
        self.api = lab.connect()
        self.agent_address = lab.log("musterd").partition("agents connect to ")[2].split(";")[0]
        lab.apply(checks=CHECKS)
        self.swarms = {name: count for name, count in
                       {"sim": size - self.stale, "stale": self.stale}.items() if count}
        for name, count in self.swarms.items():
            self.start_swarm(name, count)
        for goal in range(JOINED_PER_WAIT, size, JOINED_PER_WAIT):
            lab.wait_for(lambda: self.status()["subclouds"]["online"] >= goal, f"{goal} to join")
        lab.wait_for(self.is_right, "the first verdicts")
        self.freeze()

    def start_swarm(self, name: str, count: int) -> None:
        token = self.lab.cli("join-token", "create", "--group", "default", "--uses", str(count))
        (self.lab.folder / f"{name}.json").write_text(json.dumps(
            {"files": {"/etc/motd": MOTD}, "packages": {"openssl": OPENSSL_VERSIONS[name]}}))
        self.lab.spawn(name, "muster-swarm", "--state", name, "--prefix", name, "--count",
                       str(count), "--join", token["token"], "--hosts", f"{name}.json")

    def signal_swarms(self, number: signal.Signals) -> None:
        for name in self.swarms:
            self.lab.children[name].send_signal(number)

    def status(self) -> Any:
        return self.api.get("/status")

    def is_right(self, motd_differs: bool = False) -> bool:
        """Whether all are online, and every check has the verdicts that the hosts deserve."""
        wrong = dict.fromkeys(CHECKS, 0) | {"openssl": self.stale, "motd": self.size * motd_differs}
        status = self.status()
        return bool(status["subclouds"]["online"] == self.size and status["checks"] == {
            name: {"in-sync": self.size - count, "out-of-sync": count, "unknown": 0}
            for name, count in wrong.items()})

    def wait_until_saved(self) -> None:
        self.lab.wait_for(lambda: self.api.metrics()["muster_backlog_length"] == 0,
                          "the controller to save its backlog")

    def freeze(self) -> None:
        self.wait_until_saved()
        self.last_event = self.api.get("/events?order=desc&limit=1")["items"][0]["seq"]
        self.api.close()
        self.signal_swarms(signal.SIGSTOP)
        self.lab.stop("musterd")
        # The agents know only this port, so the kernel must not give it to anyone else.
        host, port = self.agent_address.split(":")
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind((host, int(port)))

    def thaw(self) -> None:
        self.lab.start_controller(agent_address=self.agent_address)
        self.reservation.close()
        self.signal_swarms(signal.SIGCONT)
        self.api = self.lab.connect()

    def alarms_raised(self) -> list[str]:
        """Their names, since the controller was last stopped."""
        self.wait_until_saved()
        events = self.lab.cli("event", "list", "--after", str(self.last_event),
                              "--type", "alarm-raised")
        return [event["message"].split()[1] for event in events]

    def audit(self, *checks: str) -> None:
        asked = self.api.post("/audits", checks=checks)
        wanted = self.size * len(checks)
        require(asked["requested"] == wanted, f"of {wanted} audits, these were started: {asked}")
        progress = f"/audits/{asked['ticket']}?check={','.join(checks)}"
        # The ticket's progress walks the fleet, so it is asked for only near the end.
        self.lab.wait_for(lambda: self.status()["audits"]["pending"] <= self.stale
                          and self.api.get(progress)["answered"] == wanted,
                          f"{wanted} audits to be answered", AUDIT_PAUSE_S)

    def change_motd(self, content: str) -> tuple[Cost, float]:
        """The cost until every verdict is right, and the seconds until `apply` has answered, which
        it does once the alarms have followed too."""
        def apply() -> float:
            applier.post("/apply", checks={"motd": CHECKS["motd"] | {"content": content}})
            return applier.took_s

        def change() -> None:
            answers.append(thread.submit(apply))
            self.lab.wait_for(lambda: self.is_right(motd_differs=content != MOTD),
                              "the new verdicts", BRIEF_PAUSE_S)

        answers: list[Future[float]] = []
        with closing(self.lab.connect()) as applier, ThreadPoolExecutor(1) as thread:
            applier.get("/status")  # Connecting is no part of it.
            cost = cost_of(self.lab, "musterd", change)
        self.wait_until_saved()
        return cost, answers[0].result()

    def poll(self, api: Api, latencies: Latencies, done: threading.Event) -> None:
        """A page that is short, because facts are still to come, is too easy to count."""
        while not done.wait(POLL_PAUSE_S):
            if len(api.get(f"/subclouds?sync=out-of-sync&limit={PAGE}")["items"]) == self.stale:
                latencies.page_s.append(api.took_s)
            api.get("/status")
            latencies.status_s.append(api.took_s)

    @contextmanager
    def polled(self, latencies: Latencies) -> Iterator[None]:
        done = threading.Event()
        with closing(self.lab.connect()) as api, ThreadPoolExecutor(1) as thread:
            polling = thread.submit(self.poll, api, latencies, done)
            try:
                yield
            finally:
                done.set()
        polling.result()

    def measure(self) -> FleetCosts:
        lab, latencies, began = self.lab, Latencies(), time.monotonic()
        self.thaw()
        with self.polled(latencies):
            lab.wait_for(self.is_right, "all to be online and audited")
            self.wait_until_saved()
            start = Cost(time.monotonic() - began, lab.cpu_s("musterd"))
        steady = steady_cost(lab, "musterd")  # Not polled: the floor has no API to pay for.
        with self.polled(latencies):
            time.sleep(POLLED_STEADY_S)
            lab.wait_for(lambda: latencies.page_s, "a full page")
            question = median_cost_of(lab, "musterd", lambda: self.audit("motd"))
            audit_of_all = cost_of(lab, "musterd", lambda: self.audit(*CHECKS))
            require(self.is_right(), f"the audits left these verdicts: {self.status()['checks']}")
            groundless = self.alarms_raised()  # Nothing has changed yet.
            change, answered_s = self.change_motd("changed\n")
            change_back, _ = self.change_motd(MOTD)
        resident_kib = lab.resident_kib("musterd")
        longest_stall_s = self.api.metrics()["muster_loop_lag_max_seconds"]
        false_alarms = (groundless.count("out-of-sync")
                        + sum(name != "out-of-sync" for name in self.alarms_raised()))
        self.freeze()
        return FleetCosts(start, steady, question, resident_kib, audit_of_all, change, answered_s,
                          change_back, latencies, longest_stall_s, false_alarms)
