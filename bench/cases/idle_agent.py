"""An agent with default heartbeats and the built-in checks, beside a member of a serf cluster.

Both idle through the same seconds of each round. Audits come only once a minute, so they are
measured apart, workers included, and one a minute is added to the agent's CPU and memory. A
scheduled audit that falls into the idle seconds is counted on top.

Last, one more agent is given 300 watched files, and measured at rest after some rounds of them.
"""
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

from figures import Figure, require
from host_checks import CHECKS, family_cpu_s, file_checks, write_files
from lab import Lab
from peers import Serf

HOSTS = [f"host-{number}" for number in range(1, 6)]
SETTLE_S = 3  # For serf's gossip about the joins to die down.
IDLE_S = 10
INTERVAL_S = 57  # A minute, but each audit comes up to a tenth early.
AUDITS = 30  # Enough that a clock tick is a small part of their CPU.
MEMORY_RATIO_MAX = 0.55
CPU_RATIO_MAX = 0.25
LADEN_HOST = "laden"
LADEN_MIB_MAX = 8


def family_resident_mib(pid: int) -> float:
    """With that of its descendants. A page that they share counts once for each."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return pages * os.sysconf("SC_PAGESIZE") / (1 << 20) + sum(
        family_resident_mib(int(child)) for child in children)


def mean_cpu_s(lab: Lab, labels: list[str]) -> float:
    return mean(family_cpu_s(lab, label) for label in labels)


def mean_resident_mib(lab: Lab, labels: list[str]) -> float:
    return mean(lab.resident_kib(label) for label in labels) / 1024


def audit_cpu_s(lab: Lab) -> float:
    before = mean_cpu_s(lab, HOSTS)
    for _ in range(AUDITS):
        lab.cli("audit", "--wait")
    return (mean_cpu_s(lab, HOSTS) - before) / AUDITS


def audit_peak(lab: Lab) -> tuple[float, float]:
    """The most that an agent and its workers held in any audit, and how long an audit takes."""
    pid, peak_mib = lab.children[HOSTS[0]].pid, 0.0
    require(Path(f"/proc/{pid}/task/{pid}/children").exists(), "this kernel lists no children")
    began = time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        audits = thread.submit(lambda: [
            lab.cli("audit", "--select", f"host={HOSTS[0]}", "--wait") for _ in range(AUDITS)])
        while not audits.done():
            peak_mib = max(peak_mib, family_resident_mib(pid))
        audits.result()
    return peak_mib, (time.monotonic() - began) / AUDITS


def idle_cpu_shares(lab: Lab, *kinds: list[str]) -> list[float]:
    before = [mean_cpu_s(lab, labels) for labels in kinds]
    time.sleep(IDLE_S)
    return [(mean_cpu_s(lab, labels) - used) / IDLE_S
            for labels, used in zip(kinds, before)]


def laden_resident_mib(lab: Lab, rounds: int) -> list[float]:
    contents = write_files(lab, LADEN_HOST)
    lab.start_agents("depot", [LADEN_HOST])
    lab.apply(checks=file_checks(lab, LADEN_HOST, contents, "1h"))
    lab.cli("wait", "--for", "in-sync")
    samples = []
    for _ in range(rounds):
        for _ in range(5):
            lab.cli("audit", "--select", f"host={LADEN_HOST}", "--wait")
        time.sleep(SETTLE_S)
        samples.append(lab.resident_kib(LADEN_HOST) / 1024)
    return samples


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    serf = Serf(lab, len(HOSTS))
    lab.start_agents("cloud", HOSTS)
    lab.cli("wait", "--for", "in-sync")
    time.sleep(SETTLE_S)

    cpu, serf_cpu, audits, memory, serf_memory, peaks = [], [], [], [], [], []
    for _ in range(rounds):
        audits.append(1000 * audit_cpu_s(lab))
        peak_mib, audit_s = audit_peak(lab)
        ours, theirs = idle_cpu_shares(lab, HOSTS, serf.members)
        cpu.append(1000 * ours + audits[-1] / INTERVAL_S)
        serf_cpu.append(1000 * theirs)
        idle_mib = mean_resident_mib(lab, HOSTS)
        memory.append(idle_mib + (peak_mib - idle_mib) * audit_s / INTERVAL_S)
        serf_memory.append(mean_resident_mib(lab, serf.members))
        peaks.append(peak_mib)
    require(len(lab.cli("host", "list", "--availability", "available")) == len(HOSTS),
            "an agent was not heard from")

    yield Figure("serf: resident", serf_memory, "MiB")
    yield Figure("agent: resident, over time", memory, "MiB", ideal=median(serf_memory),
                 ratio_max=MEMORY_RATIO_MAX, against="serf")
    yield Figure("agent: resident, at an audit's peak", peaks, "MiB")
    yield Figure("serf: CPU a second", serf_cpu, "ms")
    yield Figure("agent: CPU a second", cpu, "ms", ideal=median(serf_cpu), ratio_max=CPU_RATIO_MAX,
                 against="serf")
    yield Figure("agent: CPU an audit", audits, "ms")
    yield Figure(f"agent: resident, idle with {CHECKS} checks", laden_resident_mib(lab, rounds),
                 "MiB", limit=LADEN_MIB_MAX)
