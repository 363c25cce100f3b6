"""Push a changed file to each host and restart its daemon, one host at a time.

A time is that of `muster rollout start --wait`, from its start to its exit.
"""
import os
import subprocess
import time
from collections.abc import Iterator

from figures import Figure, require
from lab import Lab

RESTART_S = 0.2
DELAY_S = 0.5
RATIO_MAX = 1.1
HOSTS = [f"net-{number:03}" for number in range(1, 101)]

# The daemon does nothing, and ends with this benchmark.
START = f"tail --pid={os.getpid()} -f /dev/null >/dev/null 2>&1 & echo $! >pid"
NOTE = 'echo "$MUSTER_HOST $EPOCHREALTIME" >>../../restarts'
RESTART = f"{NOTE}; read -r old <pid; kill $old; {START}; sleep {RESTART_S}; {NOTE}"
CHECKS = {
    "conf": {"kind": "file", "path": "/agent.conf", "source": "conf/${host}.conf",
             "interval": "1h", "retry_max": "1h"},
    "daemon": {"kind": "service", "watch": ["/agent.conf"], "restart": ["bash", "-c", RESTART],
               "pid": ["sh", "-c", "echo >>audits; read -r pid <pid; echo $pid"],
               "interval": "1h", "retry_max": "1h"},
}


def ideal_s(changed: int) -> float:
    return changed * RESTART_S + (changed - 1) * DELAY_S


def add_hosts(lab: Lab, hosts: list[str]) -> None:
    for host in hosts:
        lab.root(host).mkdir(parents=True)
        for path in (lab.root(host) / "agent.conf", lab.folder / f"conf/{host}.conf"):
            path.write_text(f"host = {host}\n")
        subprocess.run(["sh", "-c", START], cwd=lab.root(host), check=True)
    lab.start_agents("cloud", hosts)


def count_audits(lab: Lab, hosts: list[str]) -> list[int]:
    return [(lab.root(host) / "audits").stat().st_size for host in hosts]


def least_gap_s(lab: Lab, changed: list[str]) -> float:
    """Check that just these hosts were restarted, in turn and the delay apart."""
    notes = [line.split() for line in (lab.folder / "restarts").read_text().splitlines()]
    require([host for host, _ in notes] == [host for host in changed for _ in range(2)],
            f"expected one restart on each of {changed}, in turn, but saw {notes}")
    times = [float(seconds) for _, seconds in notes]
    gap = min((began - ended for ended, began in zip(times[1::2], times[2::2])), default=DELAY_S)
    require(gap >= DELAY_S, f"two restarts were only {gap:.3f} s apart")
    return gap


def roll_out(lab: Lab, hosts: list[str], changed: list[str]) -> tuple[float, float]:
    """The time that it took, and the least gap between two restarts."""
    for host in changed:
        (lab.folder / f"conf/{host}.conf").write_text(f"host = {host}\nat = {time.time()}\n")
    lab.apply(checks=CHECKS)
    lab.cli("audit", "--wait")
    (lab.folder / "restarts").write_text("")
    others = [host for host in hosts if host not in changed]
    audits = count_audits(lab, others)

    began = time.monotonic()
    lab.cli("rollout", "start", "conf", "daemon", "--delay", f"{DELAY_S}s", "--wait")
    took = time.monotonic() - began
    require(count_audits(lab, others) == [count + 1 for count in audits],
            "an unchanged host was not audited exactly once")
    return took, least_gap_s(lab, changed)


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    (lab.folder / "conf").mkdir()
    few = HOSTS[:16]
    add_hosts(lab, few)
    results = [roll_out(lab, few, few) for _ in range(rounds)]
    yield Figure("16 changed of 16", [took for took, _ in results], ideal=ideal_s(16),
                 ratio_max=RATIO_MAX)
    yield Figure("least gap between restarts", [gap for _, gap in results], ideal=DELAY_S)

    add_hosts(lab, HOSTS[16:])
    opening = Figure("0 changed of 100: the opening audit",
                     [roll_out(lab, HOSTS, [])[0] for _ in range(rounds)])
    yield opening
    times = [roll_out(lab, HOSTS, HOSTS[20::35])[0] for _ in range(rounds)]
    yield Figure("3 changed of 100", times, ideal=ideal_s(3))
    yield Figure("the same, less the opening audit", [each - opening.median for each in times],
                 ideal=ideal_s(3))
