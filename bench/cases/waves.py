"""What waves cost beyond their soaks, when a new file goes to every subcloud of a swarm.

The reference is the same rollout with no waves and no soak, plus three soaks. A time is that of
`muster rollout start --wait`, from its start to its exit.
"""
import time
from collections.abc import Iterator
from statistics import median

from figures import Figure, require
from lab import Lab

FLAGS = ["subclouds", "soak_s"]
WAVES = "1,10%"
WAVE_COUNT = 3
MAX_PARALLEL = 50
RATIO_MAX = 1.1
JOINED_PER_WAIT = 250


def count(lab: Lab, status: str) -> int:
    return int(lab.cli("status")["checks"]["motd"][status])


def change_motd(lab: Lab) -> None:
    lab.apply(checks={"motd": {"kind": "file", "path": "/etc/motd", "content": f"{time.time()}\n",
                               "interval": "1h", "retry_max": "1h"}})


def start_swarm(lab: Lab, subclouds: int) -> None:
    token = lab.cli("join-token", "create", "--group", "default", "--uses", str(subclouds))["token"]
    lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
              "--count", str(subclouds))
    for goal in *range(JOINED_PER_WAIT, subclouds, JOINED_PER_WAIT), subclouds:
        lab.wait_for(lambda: count(lab, "out-of-sync") >= goal, f"{goal} subclouds to join")


def roll_out_s(lab: Lab, subclouds: int, waves: int, *flags: str) -> float:
    change_motd(lab)
    lab.cli("audit", "motd", "--wait")
    began = time.monotonic()
    done = lab.cli("rollout", "start", "motd", "--max-parallel", str(MAX_PARALLEL), *flags,
                   "--wait")
    took = time.monotonic() - began
    require(done["complete"] == count(lab, "in-sync") == subclouds, f"not all were fixed: {done}")
    require(done["wave"] == waves, f"expected {waves} waves, but there were {done['wave']}")
    return took


def run(lab: Lab, rounds: int, soak_s: int, subclouds: int = 2000) -> Iterator[Figure]:
    require(subclouds > 10, "three waves need more than 10 subclouds")
    change_motd(lab)
    start_swarm(lab, subclouds)
    for name, undo in ("without undo", "--no-undo"), ("with undo", "--undo"):
        plain, waved = [], []
        for _ in range(rounds):
            plain.append(roll_out_s(lab, subclouds, 1, undo))
            waved.append(roll_out_s(lab, subclouds, WAVE_COUNT, undo, "--waves", WAVES,
                                    "--soak", f"{soak_s}s"))
        yield Figure(f"no waves, {name}", plain)
        yield Figure(f"three waves, {name}", waved, ideal=median(plain) + WAVE_COUNT * soak_s,
                     ratio_max=RATIO_MAX, against="that plus the soaks")
