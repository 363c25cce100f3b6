"""With a 100 ms period: how soon a dead host is failed, and whether a live one ever is.

A host dies by SIGSTOP, so that no closed connection gives it away. A time runs from the signal
until `muster host list` has shown it as failed. A serf cluster of the same size loses a member
in the same way, and its time ends when the first of the others logs that.
"""
import os
import signal
import sys
import time
from collections.abc import Iterator
from statistics import median

from figures import Figure, require
from lab import PATIENCE_S, Lab
from peers import Serf

FLAGS = ["duration_s"]
PERIOD_MS = 100
FAIL_AFTER = 10
RATIO_MAX = 1.2
SERF_RATIO_MAX = 0.25
HOSTS = [f"host-{number:02}" for number in range(1, 21)]

# It also ends if this benchmark is killed.
BURN = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"


def hosts_that_are(lab: Lab, availability: str) -> list[str]:
    return [host["name"] for host in lab.cli("host", "list", "--availability", availability)]


def time_to_fail_s(lab: Lab, host: str) -> float:
    agent = lab.children[host]
    began = time.monotonic()
    agent.send_signal(signal.SIGSTOP)
    try:
        while not (failed := hosts_that_are(lab, "failed")):  # No pause: it would be measured.
            require(time.monotonic() - began < PATIENCE_S, f"{host} was never failed")
        took = time.monotonic() - began
    finally:
        agent.send_signal(signal.SIGCONT)
    require(failed == [host], f"only {host} was stopped, but these failed: {failed}")
    lab.wait_for(lambda: hosts_that_are(lab, "available") == HOSTS, f"{host} to return")
    return took


def serf_time_to_fail_s(lab: Lab, serf: Serf, member: str) -> float:
    def reports() -> int:
        return sum(serf.failures(witness).count(member) for witness in serf.members)

    before = reports()
    began = time.monotonic()
    lab.children[member].send_signal(signal.SIGSTOP)
    try:
        lab.wait_for(lambda: reports() > before, f"serf to fail {member}")
        took = time.monotonic() - began
    finally:
        lab.children[member].send_signal(signal.SIGCONT)
    serf.wait_until_whole()
    return took


def alarms_under_load(lab: Lab, duration_s: int) -> list[str]:
    """The names of those that were raised while every core was kept busy."""
    [before] = lab.cli("event", "list", "--last", "1")
    for core in range(os.cpu_count() or 1):
        lab.spawn(f"burner-{core}", sys.executable, "-c", BURN)
    time.sleep(duration_s)
    require(all(child.poll() is None for child in lab.children.values()), "a process has ended")
    events = lab.cli("event", "list", "--after", str(before["seq"]), "--type", "alarm-raised")
    return [event["message"].split()[1] for event in events]


def run(lab: Lab, rounds: int, duration_s: int) -> Iterator[Figure]:
    lab.apply(groups={"default": {"heartbeat": {"period": f"{PERIOD_MS}ms",
                                                "fail_after": FAIL_AFTER}}})
    lab.start_agents("cloud", HOSTS)
    serf = Serf(lab, len(HOSTS))
    times, serf_times = [], []
    for turn in range(rounds):
        times.append(time_to_fail_s(lab, HOSTS[turn % len(HOSTS)]))
        serf_times.append(serf_time_to_fail_s(lab, serf, serf.members[turn % len(HOSTS)]))
    yield Figure("serf: from death until failed", serf_times)
    yield Figure("from death until failed", times, ideal=median(serf_times),
                 ratio_max=SERF_RATIO_MAX, against="serf")
    yield Figure("the slowest of those", [max(times)], ideal=FAIL_AFTER * PERIOD_MS / 1000,
                 ratio_max=RATIO_MAX)

    raised = alarms_under_load(lab, duration_s)
    failures = [name for name in raised if name != "heartbeat-missing"]
    yield Figure(f"false degrades in {duration_s} busy s", [len(raised) - len(failures)], "alarms")
    yield Figure(f"false failures in {duration_s} busy s", [len(failures)], "alarms")
    require(not failures, f"live hosts were taken for dead: {sorted(set(failures))}")
