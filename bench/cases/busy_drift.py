"""How soon drift is seen while the controller is busy with as many rollouts as it takes.

A watched file changes on every host of a swarm at once. A time is that from the change until
`/status` shows none of them in sync. The reference is the same fleet with the same checks, before
the rollouts start. Each of those fixes one file on every host, ten subclouds at a time.
"""
import json
import signal
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from api import Api
from costs import BRIEF_PAUSE_S
from figures import Figure, require
from lab import Lab

FLAGS = ["subclouds"]
ROLLOUTS = 100
MAX_PARALLEL = 10
DRIFTS_PER_ROUND = 3  # One is too short to trust.
RATIO_MAX = 2


def count(api: Api, check: str, status: str) -> int:
    return int(api.get("/status")["checks"][check][status])


def write_watched(lab: Lab, content: str) -> None:
    (lab.folder / "hosts.json").write_text(json.dumps({"files": {"/etc/watched": content}}))


def change_watched(lab: Lab, api: Api, content: str, status: str, subclouds: int) -> float:
    write_watched(lab, content)
    began = time.monotonic()
    lab.children["swarm"].send_signal(signal.SIGHUP)
    lab.wait_for(lambda: count(api, "watched", status) == subclouds, f"all to be {status}",
                 BRIEF_PAUSE_S)
    return time.monotonic() - began


def drift_s(lab: Lab, api: Api, subclouds: int) -> float:
    times = []
    for _ in range(DRIFTS_PER_ROUND):
        times.append(change_watched(lab, api, "drifted", "out-of-sync", subclouds))
        change_watched(lab, api, "right", "in-sync", subclouds)
        time.sleep(0.2)  # For the alarms and facts to be saved.
    return median(times)


def open_fleet(lab: Lab, api: Api, subclouds: int) -> list[str]:
    """Returns the checks that are out of sync."""
    names = [f"file-{number}" for number in range(ROLLOUTS)]
    checks = {name: {"kind": "file", "path": f"/etc/{name}", "content": "new", "interval": "1h"}
              for name in names}
    checks["watched"] = {"kind": "file", "path": "/etc/watched", "content": "right"}
    write_watched(lab, "right")
    token = lab.cli("join-token", "create", "--group", "default", "--uses", str(subclouds))["token"]
    lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
              "--count", str(subclouds), "--hosts", "hosts.json")
    lab.wait_for(lambda: api.get("/status")["hosts"]["available"] == subclouds, "the swarm")
    lab.apply(checks=checks)
    lab.wait_for(lambda: not any(each["unknown"] for each in api.get("/status")["checks"].values()),
                 "the first audits", 0.5)
    wait_until_idle(lab)
    return names


def wait_until_idle(lab: Lab) -> None:
    """The facts and alarms of the first audits are saved for some time after."""
    def is_idle() -> bool:
        before_s = lab.cpu_s("musterd")
        time.sleep(1)
        return lab.cpu_s("musterd") - before_s < 0.1
    lab.wait_for(is_idle, "the controller to be idle")


def run(lab: Lab, rounds: int, subclouds: int = 1000) -> Iterator[Figure]:
    with closing(lab.connect()) as api:
        checks = open_fleet(lab, api, subclouds)
        quiet = [drift_s(lab, api, subclouds) for _ in range(rounds)]

        ids = [api.post("/rollouts", checks=[name], max_parallel=MAX_PARALLEL)["id"]
               for name in checks]
        lab.wait_for(lambda: count(api, checks[0], "in-sync") > 0, "the first fix")
        busy = [drift_s(lab, api, subclouds) for _ in range(rounds)]
        running = sum(api.get(f"/rollouts/{each}")["state"] == "running" for each in ids)
    require(running >= ROLLOUTS * 0.9,
            f"only {running} rollouts were still running; use fewer rounds or more subclouds")
    yield Figure("drift is seen, with no rollout", quiet)
    yield Figure(f"the same during {ROLLOUTS} rollouts", busy, ideal=median(quiet),
                 ratio_max=RATIO_MAX, against="that")
