"""What an upgrade costs a host with 300 `package` checks, beside a host with one.

Each host has a dpkg status file of 2,000 generated packages, with Debian's usual fields and about
its 1 KB for each. An upgrade replaces that file as dpkg does, with a new version of one package
that both hosts check. Only the agents' watches can notice, as the checks' interval is an hour. The
CPU is the agent's and its workers', less that of a third agent, which only sends heartbeats.
"""
import time
from collections.abc import Iterator
from statistics import median

from figures import Figure
from host_checks import CHECKS, family_cpu_s
from lab import Lab

PACKAGES = 2000
UPGRADES = 30  # Enough that a clock tick is a small part of their CPU. An even number.
PAUSE_S = 1  # An agent looks at a file that never rests only this often.
RATIO_MAX = 2
CHECKED = {"one": range(1), "many": range(0, PACKAGES, PACKAGES // CHECKS)[:CHECKS]}
IDLE = "idle"


def paragraph(number: int, version: str) -> str:
    name = f"libexample{number}"
    depends = ", ".join(f"libexample{(number + step) % PACKAGES} (>= 1.{step})"
                        for step in range(1, 3 + number % 7))
    conffiles = "".join(f" /etc/{name}/part-{part}.conf {number:032x}\n" for part in range(6))
    text = " It offers routines that programs of this sort have in common, and their data.\n"
    return (f"Package: {name}\nStatus: install ok installed\nPriority: optional\nSection: libs\n"
            f"Installed-Size: {number + 40}\nMaintainer: Example Team <team@lists.example.org>\n"
            f"Architecture: amd64\nMulti-Arch: same\nSource: example{number}\nVersion: {version}\n"
            f"Depends: {depends}\n" + (f"Conffiles:\n{conffiles}" if number % 8 == 0 else "")
            + f"Description: shared library number {number}\n{text * (3 + number % 6)}"
            f"Homepage: https://example.org/{name}\n\n")


def install(lab: Lab, upgraded: range) -> None:
    status = "".join(paragraph(number, "2.0-1" if number in upgraded else "1.0-1")
                     for number in range(PACKAGES))
    for host in CHECKED:
        folder = lab.root(host) / "var/lib/dpkg"
        (folder / "updates").mkdir(parents=True, exist_ok=True)
        (folder / "status-new").write_text(status)
        (folder / "status-new").replace(folder / "status")


def wait_for_drifted(lab: Lab, count: int) -> None:
    lab.wait_for(lambda: lab.cli("status")["sync"]["out-of-sync"] == count, "the verdicts")


def upgrade_cpu_ms(lab: Lab) -> dict[str, float]:
    before = {host: family_cpu_s(lab, host) for host in [*CHECKED, IDLE]}
    for upgrade in range(1, UPGRADES + 1):
        install(lab, range(upgrade % 2))
        time.sleep(PAUSE_S)
        wait_for_drifted(lab, len(CHECKED) * (upgrade % 2))
    used = {host: family_cpu_s(lab, host) - cpu_s for host, cpu_s in before.items()}
    return {host: 1000 * (used[host] - used[IDLE]) / UPGRADES for host in CHECKED}


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    install(lab, range(0))
    for host in *CHECKED, IDLE:
        lab.start_agents(host, [host])
    lab.apply(checks={f"{host}-{number}": {"kind": "package", "name": f"libexample{number}",
                                           "version": "1.0-1", "select": f"host={host}",
                                           "interval": "1h", "retry_max": "1h"}
                      for host, numbers in CHECKED.items() for number in numbers})
    lab.cli("wait", "--for", "in-sync")
    samples = [upgrade_cpu_ms(lab) for _ in range(rounds)]

    # The last check, too, must have been following the file.
    install(lab, CHECKED["many"][-1:])
    wait_for_drifted(lab, 1)

    one = [sample["one"] for sample in samples]
    yield Figure("one check: CPU an upgrade", one, "ms")
    yield Figure(f"{CHECKS} checks: CPU an upgrade", [sample["many"] for sample in samples], "ms",
                 ideal=median(one), ratio_max=RATIO_MAX, against="one check")
