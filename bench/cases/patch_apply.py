"""How long `muster patch apply` takes to show a swarm as out of sync, with slow audits in flight.

Every subcloud must be out of sync when it returns, and stay so while those audits are answered.
"""
import json
import signal
import time
from collections.abc import Iterator

from figures import Figure, require
from lab import Lab
from patches import build_patch, trust_new_key

FLAGS = ["subclouds"]
AUDIT_DELAY_MS = 5000
JOINED_PER_WAIT = 250


def counts(lab: Lab) -> dict[str, int]:
    return dict(lab.cli("status")["checks"]["patching"])


def start_swarm(lab: Lab, subclouds: int) -> None:
    token = lab.cli("join-token", "create", "--group", "default", "--uses", str(subclouds))["token"]
    (lab.folder / "hosts.json").write_text("{}")
    lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
              "--count", str(subclouds), "--hosts", "hosts.json")
    for goal in *range(JOINED_PER_WAIT, subclouds, JOINED_PER_WAIT), subclouds:
        lab.wait_for(lambda: counts(lab)["in-sync"] >= goal, f"{goal} subclouds to join")
    (lab.folder / "hosts.json").write_text(json.dumps({"delay_ms": AUDIT_DELAY_MS}))
    lab.children["swarm"].send_signal(signal.SIGHUP)


def time_to_apply_s(lab: Lab, subclouds: int) -> float:
    def audits_pending() -> float:
        return lab.metrics()["muster_audits_pending"]

    def is_settled() -> bool:
        settled, seen = audits_pending() == 0, counts(lab)
        require(seen["out-of-sync"] == subclouds, f"none has the patch, yet the counts are {seen}")
        return settled

    lab.wait_for(lambda: counts(lab)["in-sync"] == subclouds, "the fleet to be in sync")
    lab.cli("audit", "patching")
    lab.wait_for(lambda: audits_pending() >= subclouds, "the audits to be in flight")
    began = time.monotonic()
    answered = lab.cli("patch", "apply", "fix")["subclouds"]
    took = time.monotonic() - began
    require(answered["out-of-sync"] == subclouds, f"apply returned with the counts {answered}")
    lab.wait_for(is_settled, "the audits to be answered")
    lab.cli("patch", "remove", "fix")
    return took


def run(lab: Lab, rounds: int, subclouds: int = 5000) -> Iterator[Figure]:
    trust_new_key(lab)
    lab.cli("patch", "upload", str(build_patch(lab, "fix")))
    lab.apply(checks={"patching": {"kind": "patch", "interval": "1h"}})
    start_swarm(lab, subclouds)
    yield Figure(f"apply, to {subclouds} out of sync",
                 [time_to_apply_s(lab, subclouds) for _ in range(rounds)])
