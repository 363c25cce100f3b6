"""What one round costs a server. The floor and the controller are measured by the same code."""
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from lab import Lab

STEADY_S = 6  # Each agent asks for one echo in that time.
REPEATS = 3  # Of what is too short to trust once.
BRIEF_PAUSE_S = 0.002  # Between looks at something whose wall time counts.


@dataclass
class Cost:
    """The CPU time is the server's own, and includes the pulses that came meanwhile."""

    wall_s: float
    cpu_s: float


@dataclass
class Costs:
    start: Cost  # From a new process until it serves the whole fleet.
    steady: Cost
    question: Cost  # One request and reply on every connection.
    resident_kib: int

    @property
    def steady_share(self) -> float:
        """Of one core."""
        return self.steady.cpu_s / self.steady.wall_s


def cost_of(lab: Lab, server: str, work: Callable[[], object]) -> Cost:
    cpu_before_s, began = lab.cpu_s(server), time.monotonic()
    work()
    return Cost(time.monotonic() - began, lab.cpu_s(server) - cpu_before_s)


def median_cost_of(lab: Lab, server: str, work: Callable[[], object]) -> Cost:
    costs = [cost_of(lab, server, work) for _ in range(REPEATS)]
    return Cost(median(each.wall_s for each in costs), median(each.cpu_s for each in costs))


def steady_cost(lab: Lab, server: str) -> Cost:
    return cost_of(lab, server, lambda: time.sleep(STEADY_S))
