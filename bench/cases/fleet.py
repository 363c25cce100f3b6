"""What a large fleet costs the controller, beside the floor and beside two smaller fleets.

The floor is bench/floor. In each round the four take turns, and each has the machine to itself.
"""
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from statistics import median
from typing import TypeVar

from costs import Costs
from figures import Figure
from fleet_round import CHECKS, PAGE, Fleet, FleetCosts
from floor_round import Floor
from lab import Lab, open_lab

FLAGS = ["subclouds"]
DEFAULT_INTERVAL_S = 60
STALL_MAX_MS = 100

Round = TypeVar("Round", bound=Costs)


def compare(name: str, unit: str, read: Callable[[Round], float], rounds: Sequence[Round],
            references: Sequence[Round], against: str, ratio_max: float | None) -> Figure:
    return Figure(name, [read(each) for each in rounds], unit,
                  median(read(each) for each in references), ratio_max, against)


def beside_floor(size: int, fleet: list[FleetCosts], floor: list[Costs]) -> Iterator[Figure]:
    rows: list[tuple[str, str, Callable[[Costs], float], float | None]] = [
        ("one check on all, CPU", "s", lambda each: each.question.cpu_s, 1.5),
        ("one check on all, wall", "s", lambda each: each.question.wall_s, None),
        ("memory for each subcloud", "KiB", lambda each: each.resident_kib / size, 1.75),
        ("restart until audited, CPU", "s", lambda each: each.start.cpu_s, 1.5),
        ("restart until audited, wall", "s", lambda each: each.start.wall_s, None),
        ("steady state, CPU", "ms/s", lambda each: 1000 * each.steady_share, 1.5),
    ]
    for name, unit, read, ratio_max in rows:
        yield Figure(f"floor: {name}", [read(each) for each in floor], unit)
        yield compare(name, unit, read, fleet, floor, "the floor", ratio_max)
    yield Figure(f"steady, adding {len(CHECKS)} audits a minute, CPU",
                 [1000 * (each.steady_share + each.audit_of_all.cpu_s / DEFAULT_INTERVAL_S)
                  for each in fleet], "ms/s",
                 1000 * median(each.steady_share for each in floor), against="the floor")

    question_s = median(each.question.wall_s for each in floor)
    yield Figure("a change until all are out of sync, wall", [each.change.wall_s for each in fleet],
                 ideal=question_s, ratio_max=0.25, against="the floor")
    yield Figure("a change until its alarms are raised, wall",
                 [each.change_answered_s for each in fleet], ideal=question_s, against="the floor")
    yield Figure("the change back until in sync, wall", [each.change_back.wall_s for each in fleet],
                 ideal=question_s, against="the floor")


def responsiveness(fleet: list[FleetCosts], small: list[FleetCosts], name: str) -> Iterator[Figure]:
    rows: list[tuple[str, Callable[[FleetCosts], float], float | None]] = [
        ("a page of out-of-sync subclouds", lambda each: 1000 * median(each.latencies.page_s), 3),
        ("/status", lambda each: 1000 * median(each.latencies.status_s), 3),
        ("the slowest of both requests",
         lambda each: 1000 * max(each.latencies.page_s + each.latencies.status_s), None),
    ]
    for title, read, ratio_max in rows:
        yield compare(title, "ms", read, fleet, small, name, ratio_max)
    yield Figure("the loop's longest stall", [1000 * each.longest_stall_s for each in fleet], "ms",
                 limit=STALL_MAX_MS)
    yield Figure("false alarms", [each.false_alarms for each in fleet], "alarms", limit=0)


def growth(fleet: list[FleetCosts], tenth: list[FleetCosts], name: str) -> Iterator[Figure]:
    rows: list[tuple[str, str, Callable[[FleetCosts], float]]] = [
        ("restart, CPU", "s", lambda each: each.start.cpu_s),
        ("steady state, CPU", "ms/s", lambda each: 1000 * each.steady_share),
        ("one check on all, CPU", "s", lambda each: each.question.cpu_s),
        ("a change, wall", "s", lambda each: each.change.wall_s),
        ("memory", "MiB", lambda each: each.resident_kib / 1024),
    ]
    for title, unit, read in rows:
        yield compare(f"ten times the size: {title}", unit, read, fleet, tenth, name, 12)


def run(lab: Lab, rounds: int, subclouds: int = 10_000) -> Iterator[Figure]:
    tenth, small = max(subclouds // 10, 1), min(subclouds, PAGE)
    floor, began = Floor(lab, subclouds), time.monotonic()
    lab.stop("musterd")  # Each fleet has a lab of its own.
    with ExitStack() as labs:
        fleets = {size: Fleet(labs.enter_context(open_lab(lab.programs)), size)
                  for size in sorted({subclouds, tenth, small})}
        costs: dict[int, list[FleetCosts]] = {size: [] for size in fleets}
        floor_rounds = []
        for number in range(1, rounds + 1):
            print(f"  (round {number} begins after {time.monotonic() - began:.0f} s)", flush=True)
            for size, fleet in fleets.items():
                costs[size].append(fleet.measure())
            floor_rounds.append(floor.measure())
    yield Figure("floor: pulses from each connection", [rate for _, rate in floor_rounds], "/s")
    yield from beside_floor(subclouds, costs[subclouds], [each for each, _ in floor_rounds])
    yield from responsiveness(costs[subclouds], costs[small], f"{small} subclouds")
    yield from growth(costs[subclouds], costs[tenth], f"{tenth} subclouds")
