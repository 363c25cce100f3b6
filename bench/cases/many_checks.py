"""What hundreds of checks a host cost the controller, beside six: CPU at rest, and memory.

Two controllers have the same swarm of one-host subclouds, at the default interval and heartbeat.
One is then given 300 checks, and both are timed over the same whole interval. Memory is what that
controller has grown by, for each further pair of a host and a check. It is measured again, on half
as many hosts, for checks with variables.
"""
import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from figures import Figure, require
from lab import Lab

FLAGS = ["subclouds"]
FEW, MANY = 6, 300
BUILT_IN = 2
INTERVAL_S = 60
REGIONS = 50
CPU_RATIO_MAX = 1.3
PAIR_BYTES_MAX = 400

Check = Callable[[int], dict[str, object]]
FILES = {**{f"/etc/plain/{n}.conf": f"setting = {n}\n" for n in range(MANY)},
         **{f"/etc/own/{n}.conf": f"store = ${{subcloud}}\nsetting = {n}\n" for n in range(MANY)}}


def plain(n: int) -> dict[str, object]:
    path = f"/etc/plain/{n}.conf"
    return {"kind": "file", "path": path, "content": FILES[path]}


def by_region(n: int) -> dict[str, object]:
    return {"kind": "file", "path": f"/etc/${{vars.region}}/{n}.conf", "absent": True}


def own_path(n: int) -> dict[str, object]:
    return {"kind": "file", "path": f"/etc/${{subcloud}}/{n}.conf", "absent": True}


def own_content(n: int) -> dict[str, object]:
    path = f"/etc/own/{n}.conf"
    return {"kind": "file", "path": path, "template": "t", "templates": {"t": FILES[path]}}


WITH_VARIABLES: dict[str, Check] = {
    f"the same, with a variable of {REGIONS} values": by_region,
    "with a path that differs on every host": own_path,
    "with content that differs on every host": own_content,
}


class Swarm:
    def __init__(self, lab: Lab, size: int) -> None:
        self.lab, self.size = lab, size
        lab.start_controller()
        (lab.folder / "hosts.json").write_text(json.dumps({"files": FILES}))
        token = lab.cli("join-token", "create", "--group", "default", "--uses", str(size))["token"]
        lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
                  "--count", str(size), "--hosts", "hosts.json")
        self.settle()
        lab.apply(subclouds={f"sim-{n + 1}": {"vars": {"region": f"region-{n % REGIONS}"}}
                             for n in range(size)})

    def is_in_sync(self) -> bool:
        with closing(self.lab.connect()) as api:
            return bool(api.get("/status")["sync"]["in-sync"] == self.size)

    def settle(self) -> None:
        self.lab.wait_for(self.is_in_sync, "all to be in sync", 0.5)
        self.lab.wait_for(lambda: self.lab.metrics()["muster_backlog_length"] == 0,
                          "all to be saved", 0.5)

    def set_checks(self, check: Check, count: int) -> None:
        self.lab.apply(checks={f"file-{n}": check(n) for n in range(count - BUILT_IN)})
        self.settle()

    def grow(self, check: Check) -> float:
        """Returns the bytes for each further pair."""
        self.set_checks(check, FEW)
        before_kib = self.lab.resident_kib("musterd")
        self.set_checks(check, MANY)
        return (self.lab.resident_kib("musterd") - before_kib) * 1024 / self.size / (MANY - FEW)


@contextmanager
def open_swarm(outer: Lab, name: str, size: int) -> Iterator[Swarm]:
    (outer.folder / name).mkdir()
    with closing(Lab(outer.programs, outer.folder / name)) as lab:
        yield Swarm(lab, size)


def shares_of_a_core(swarms: list[Swarm]) -> list[float]:
    before = [swarm.lab.cpu_s("musterd") for swarm in swarms]
    time.sleep(INTERVAL_S)
    shares = [100 * (swarm.lab.cpu_s("musterd") - cpu_s) / INTERVAL_S
              for swarm, cpu_s in zip(swarms, before)]
    for swarm in swarms:
        require(swarm.is_in_sync(), "the fleet did not stay in sync")
    return shares


def run(lab: Lab, rounds: int, subclouds: int = 2000) -> Iterator[Figure]:
    with open_swarm(lab, "few", subclouds) as few, open_swarm(lab, "many", subclouds) as many:
        few.set_checks(plain, FEW)
        began_s = many.lab.cpu_s("musterd")
        pair_bytes = many.grow(plain)
        first_us = (many.lab.cpu_s("musterd") - began_s) * 1e6 / subclouds / MANY
        of_few, of_many = zip(*(shares_of_a_core([few, many]) for _ in range(rounds)))
    reference = Figure(f"steady CPU with {FEW} checks", list(of_few), "% of a core")
    yield reference
    yield Figure(f"steady CPU with {MANY} checks", list(of_many), "% of a core",
                 ideal=reference.median, ratio_max=CPU_RATIO_MAX, against=f"with {FEW}")
    yield Figure("CPU for a pair's first audit, and to save it", [first_us], "us")
    yield Figure("memory for each further host and check", [pair_bytes], "B", limit=PAIR_BYTES_MAX)
    for title, check in WITH_VARIABLES.items():
        with open_swarm(lab, check.__name__, max(subclouds // 2, 1)) as swarm:
            yield Figure(title, [swarm.grow(check)], "B", limit=PAIR_BYTES_MAX)
