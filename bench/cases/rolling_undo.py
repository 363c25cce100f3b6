"""The rollout of rolling-restart, with `undo`: each host saves its file, takes a lease, and is kept
only over a new connection. Each round also runs it without `undo`.

An agent's first lease copies its guard, so one rollout goes before those that are timed.
"""
from collections.abc import Iterator
from statistics import median

from cases.rolling_restart import HOSTS, add_hosts, ideal_s, roll_out
from figures import Figure
from lab import Lab

FLAGS = ["hosts"]
RATIO_MAX = 1.15


def run(lab: Lab, rounds: int, hosts: int = 16) -> Iterator[Figure]:
    names = HOSTS[:hosts]
    ideal = ideal_s(len(names))
    (lab.folder / "conf").mkdir()
    add_hosts(lab, names)

    def time_s(flag: str) -> float:
        return roll_out(lab, names, names, flag)[0]

    yield Figure("the agents' first rollout with undo", [time_s("--undo")], ideal=ideal)
    plain, guarded = [], []
    for _ in range(rounds):
        plain.append(time_s("--no-undo"))
        guarded.append(time_s("--undo"))
    yield Figure(f"{len(names)} changed, with undo", guarded, ideal=ideal, ratio_max=RATIO_MAX)
    yield Figure("the same, without undo", plain, ideal=ideal)
    yield Figure("with undo beside without", guarded, ideal=median(plain), against="without")
