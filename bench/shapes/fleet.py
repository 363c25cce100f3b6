"""A small fleet, to which a dimension adds, and the work that is measured on it."""
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from figures import require
from lab import Lab
from shapes.dashboards import Dashboards

SUBCLOUDS = 50
PAGE = 100  # The API's default.
FIRST_PAUSE_S = 0.002
PAUSE_GROWTH = 1.2
PAUSE_S_MAX = 1

# Audits and retries by the clock would fall into some measurements and not into others.
HOURLY: dict[str, object] = {"interval": "1h", "retry_max": "1h"}
CHECKS: dict[str, dict[str, object]] = {
    "openssl": {"kind": "package", "name": "openssl", **HOURLY},
    "patching": {"kind": "patch", **HOURLY},
    "dc-cert": {"kind": "dc-cert", **HOURLY},
}
MOTD: dict[str, object] = {"kind": "file", "select": "subcloud=sim-*", "path": "/etc/motd",
                           **HOURLY}


class Fleet:
    """The check `motd` applies to the subclouds named sim-N, which `join` brings by default."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.api = lab.connect()
        self.flags: list[str] = []  # The controller's.
        # Of the rollouts of `motd`.
        self.pace: dict[str, object] = {"max_parallel": 50, "hosts_at_once": 10}
        self.dashboards = Dashboards(lab, 0)
        self.hosts = self.changes = 0
        self.last_rollout = ""
        self.api.post("/apply", checks=CHECKS)
        self.set_heartbeat("1m")

    def close(self) -> None:
        self.dashboards.close()
        self.api.close()

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Each look costs the controller too, so a long wait must not take many more of them."""
        pause_s = FIRST_PAUSE_S

        def reached() -> bool:
            nonlocal pause_s
            time.sleep(pause_s)
            pause_s = min(pause_s * PAUSE_GROWTH, PAUSE_S_MAX)
            return bool(condition())

        self.lab.wait_for(reached, what, pause_s=0)

    def is_audited(self) -> bool:
        status = self.api.get("/status")
        return bool(status["hosts"]["available"] == self.hosts and status["audits"]["pending"] == 0
                    and not any(counts["unknown"] for counts in status["checks"].values()))

    def settle(self) -> None:
        self.wait_for(self.is_audited, "all to be online and audited")
        self.wait_for(lambda: self.api.metrics()["muster_backlog_length"] == 0,
                      "the controller to save its backlog")

    def apply(self, **sections: object) -> None:
        self.api.post("/apply", **sections)
        self.settle()

    def set_heartbeat(self, period: str) -> None:
        self.apply(groups={"default": {"heartbeat": {"period": period}}})

    def join(self, hosts: int = SUBCLOUDS, site_size: int = 1, prefix: str = "sim") -> None:
        token = self.api.post("/join-tokens", group="default", uses=hosts)["token"]
        self.lab.spawn(prefix, "muster-swarm", "--state", prefix, "--prefix", prefix,
                       "--join", token, "--count", str(hosts), "--site-size", str(site_size))
        self.hosts += hosts
        self.settle()

    def restart(self) -> None:
        self.close()
        self.lab.restart_controller(*self.flags)
        self.api = self.lab.connect()
        self.dashboards = Dashboards(self.lab, self.dashboards.count)
        self.settle()

    def motd_counts(self) -> Any:
        return self.api.get("/status")["checks"]["motd"]

    def change_motd(self) -> None:
        self.changes += 1
        self.apply(checks={"motd": MOTD | {"content": f"{self.changes}\n"}})
        counts = self.motd_counts()
        require(counts["out-of-sync"] and not counts["in-sync"], f"a change left {counts}")

    def roll_out(self, check: str = "motd") -> None:
        def count_running() -> Any:
            return self.api.get("/status")["rollouts"]["running"]

        others = count_running()
        self.last_rollout = self.api.post("/rollouts", checks=[check], **self.pace)["id"]
        self.wait_for(lambda: count_running() == others, f"the rollout of {check}")
        self.settle()
        status = self.api.get("/status")
        require(not status["checks"][check]["out-of-sync"], f"a rollout of {check} left {status}")

    def pages(self, route: str) -> Iterator[Any]:
        first = f"{route}{'&' if '?' in route else '?'}limit={PAGE}"
        page = self.api.get(first)
        yield page
        while page["next"]:
            page = self.api.get(f"{first}&cursor={quote(page['next'])}")
            yield page
