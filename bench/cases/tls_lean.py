"""What src/sys/tls_lean.c saves the controller, beside OpenSSL as it comes.

One program serves for both. The controller trims nothing if OpenSSL is configured with a second
provider, so the reference adds the provider `null`, which has no algorithms. The two take turns.
From OpenSSL 3.2 on the controller never trims, and both ratios are 1.
"""
from collections.abc import Callable, Iterator
from statistics import median

from cases import tls_audit
from figures import Figure
from fleet_round import Fleet
from lab import Lab, open_lab

FLAGS = ["subclouds"]


def use_providers(lab: Lab, *providers: str) -> None:
    """For the programs that the lab starts from now on."""
    path = lab.folder / "openssl.cnf"
    path.write_text("openssl_conf = init\n[init]\nproviders = providers\n[providers]\n"
                    + "".join(f"{name} = active\n" for name in providers)
                    + "[active]\nactivate = 1\n")
    lab.environment["OPENSSL_CONF"] = str(path)


def compare(name: str, lab: Lab, rounds: int, measure_ms: Callable[[], float]) -> Iterator[Figure]:
    plain, trimmed = [], []
    for _ in range(rounds):
        use_providers(lab, "default", "null")
        plain.append(measure_ms())
        use_providers(lab, "default")
        trimmed.append(measure_ms())
    yield Figure(f"plain OpenSSL: {name}", plain, "ms")
    yield Figure(f"trimmed: {name}", trimmed, "ms", ideal=median(plain), against="plain OpenSSL")


def restart_ms(fleet: Fleet) -> float:
    """The CPU for each host, from a new process until every verdict is right and saved."""
    fleet.thaw()
    fleet.lab.wait_for(fleet.is_right, "all to be online and audited")
    fleet.wait_until_saved()
    used_s = fleet.lab.cpu_s("musterd")
    fleet.freeze()
    return 1000 * used_s / fleet.size


def audit_ms(lab: Lab, targets: int) -> float:
    lab.restart_controller()
    lab.cli("wait", "--for", "in-sync")
    return tls_audit.muster_probe_ms(lab, targets)


def run(lab: Lab, rounds: int, subclouds: int = 2000) -> Iterator[Figure]:
    fleet = Fleet(lab, subclouds)
    yield from compare("a restart, CPU a host", lab, rounds, lambda: restart_ms(fleet))
    with open_lab(lab.programs) as other:
        tls_audit.declare_targets(other, tls_audit.start_server(other), subclouds)
        yield from compare("CPU a TLS audit", other, rounds, lambda: audit_ms(other, subclouds))
