"""What a fleet of one shape and size costs its controller: CPU seconds, and bytes of memory."""
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from costs import REPEATS, cost_of
from lab import open_lab
from shapes.dimensions import Dimension
from shapes.fleet import Fleet

STEADY_S = 1  # One period of the heartbeats.
# A list is read again until that has cost so much, or so many times.
READING_CPU_S_MIN = 0.02
READINGS_MAX = 15

LISTS = ["/subclouds", "/subclouds?sort=state", "/subclouds?group=default", "/hosts", "/groups",
         "/checks", "/alarms", "/suppressions", "/events", "/events?type=user-created", "/history",
         "/certificates", "/patches", "/patches/-/hosts", "/rollouts", "/rollouts/ID/steps",
         "/users", "/join-tokens", "/export?section=subclouds", "/export?section=groups",
         "/export?section=checks"]
# These list things too, but in one reply.
OVERVIEWS = ["/status", "/map", "/causes", "/metrics", "/subclouds/sim-1", "/subclouds/sim-1/why",
             "/checks/motd", "/rollouts/ID"]


def cpu_s_of(fleet: Fleet, work: Callable[[], object]) -> float:
    def to_the_end() -> None:
        work()
        fleet.lab.await_rest("musterd")

    return cost_of(fleet.lab, "musterd", to_the_end).cpu_s


def read_whole(fleet: Fleet, route: str) -> None:
    path = route.replace("ID", str(fleet.last_rollout))
    if route in LISTS:
        for _ in fleet.pages(path):
            pass
    else:
        fleet.api.exchange(path if route == "/metrics" else "/api/v1" + path)


def readings_cpu_s(fleet: Fleet) -> dict[str, float]:
    """The routes take turns. If one were read many times in a row, all that it needs of the
    smaller fleet would stay in the processor's cache, and only of that one."""
    samples: dict[str, list[float]] = {route: [] for route in LISTS + OVERVIEWS}
    for turn in range(READINGS_MAX):
        for route, costs in samples.items():
            if turn < REPEATS or sum(costs) < READING_CPU_S_MIN:
                costs.append(cpu_s_of(fleet, partial(read_whole, fleet, route)))
    return {route: median(costs) for route, costs in samples.items()}


def measure_round(fleet: Fleet) -> Iterator[tuple[str, float]]:
    """Heartbeats have their default period only for the steady state. Ten times as many of them,
    over work that takes ten times as long, would look like a quadratic cost of that work."""
    fleet.restart()
    yield "start", fleet.lab.cpu_s("musterd")

    fleet.set_heartbeat("1s")
    steady = cost_of(fleet.lab, "musterd", partial(time.sleep, STEADY_S))
    yield "steady", steady.cpu_s / steady.wall_s
    fleet.set_heartbeat("1m")

    for _ in range(REPEATS):
        yield "change", cpu_s_of(fleet, fleet.change_motd)
        yield "rollout", cpu_s_of(fleet, fleet.roll_out)
    yield from readings_cpu_s(fleet).items()
    yield "memory", fleet.lab.resident_kib("musterd", peak=True) * 1024


def measure(programs: Path, label: str, dimension: Dimension, size: int,
            rounds: int) -> Iterator[tuple[str, float]]:
    """Samples, by their figure's name. "build" is the making of the part that grows."""
    with open_lab(programs) as lab:
        lab.environment["TURNS_LABEL"] = label  # For scripts/turns.
        lab.restart_controller()
        with closing(Fleet(lab)) as fleet:
            dimension.prepare(fleet)
            yield "build", cpu_s_of(fleet, partial(dimension.grow, fleet, size))
            fleet.change_motd()
            fleet.roll_out()
            for _ in range(rounds):
                yield from measure_round(fleet)
