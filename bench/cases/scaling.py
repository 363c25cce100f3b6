"""Ten times the subclouds may cost twelve times the CPU time and memory: in the simulator, and in
`muster apply` of a file that creates them all and of one that then changes them all.

The two sizes take turns, so that both see the same noise.
"""
import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from figures import Figure, require
from lab import Lab, open_lab

FLAGS = ["subclouds"]
RATIO_MAX = 12

# Each subcloud gets an audit with a spec of its own. None has an agent, so nothing is probed.
CHECKS = """checks:
  api: {kind: tls, from: controller, address: "127.0.0.1:443", server_name: "${subcloud}.example"}
"""


@dataclass
class Usage:
    cpu_s: float
    peak_kib: int


def usage_of(lab: Lab, program: str, *args: str | Path) -> Usage:
    with subprocess.Popen([lab.programs / program, *args], env=lab.environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    require(status == 0, f"{program} failed:\n{output[-2000:]}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def simulate(lab: Lab, subclouds: int) -> Usage:
    return usage_of(lab, "muster-sim", "--scenario", "scale", "--size", str(subclouds))


def apply_file(lab: Lab, subclouds: int, ring: str) -> Usage:
    """What the CLI used."""
    path = lab.folder / "fleet.yaml"
    with path.open("w") as file:
        file.write(CHECKS + "subclouds:\n")
        for number in range(subclouds):  # Not in order of name.
            file.write(f"  site-{number}:\n    labels: {{region: r{number % 20}, ring: {ring}}}\n")
    return usage_of(lab, "muster", "apply", "-f", path)


def apply_twice(outer: Lab, subclouds: int) -> Usage:
    """What the CLI and a new controller used together."""
    with open_lab(outer.programs) as lab:
        cpu_before_s = lab.cpu_s("musterd")
        clients = [apply_file(lab, subclouds, ring) for ring in ("early", "late")]
        counts = lab.cli("status")["checks"]["api"]
        require(counts["unknown"] == subclouds, f"{subclouds} were applied, but there are {counts}")
        status = Path(f"/proc/{lab.children['musterd'].pid}/status").read_text()
        return Usage(lab.cpu_s("musterd") - cpu_before_s + sum(each.cpu_s for each in clients),
                     int(status.partition("VmHWM:")[2].split()[0])
                     + max(each.peak_kib for each in clients))


def growth(name: str, measure: Callable[[Lab, int], Usage], lab: Lab, rounds: int,
           subclouds: int) -> Iterator[Figure]:
    tenth = max(subclouds // 10, 1)
    pairs = [(measure(lab, tenth), measure(lab, subclouds)) for _ in range(rounds)]
    rows: list[tuple[str, str, Callable[[Usage], float]]] = [
        ("CPU", "s", lambda each: each.cpu_s),
        ("peak memory", "MiB", lambda each: each.peak_kib / 1024),
    ]
    for title, unit, read in rows:
        yield Figure(f"{name}, {subclouds} subclouds: {title}", [read(large) for _, large in pairs],
                     unit, median(read(small) for small, _ in pairs), RATIO_MAX,
                     f"{tenth} subclouds")


def run(lab: Lab, rounds: int, subclouds: int = 100_000) -> Iterator[Figure]:
    yield from growth("apply", apply_twice, lab, rounds, subclouds)
    yield from growth("the simulator", simulate, lab, rounds, subclouds)
