"""What src/sys/tls_lean.c saves the controller, beside OpenSSL as it comes.

One program serves for both. The controller trims nothing if OpenSSL is configured with a second
provider, so the reference adds the provider `null`, which has no algorithms. From OpenSSL 3.2 on
the controller never trims, so the two are the same.

The two controllers run at the same time. On a shared machine, CPU times that are taken in turns
differ by as much as the saving.
"""
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from cases import tls_audit
from figures import Figure
from fleet_round import Fleet
from lab import Lab, open_lab

FLAGS = ["subclouds"]

Measure = Callable[[], float]  # One round, in milliseconds of CPU.


def use_providers(lab: Lab, *providers: str) -> None:
    """For the programs that the lab starts from now on."""
    path = lab.folder / "openssl.cnf"
    path.write_text("openssl_conf = init\n[init]\nproviders = providers\n[providers]\n"
                    + "".join(f"{name} = active\n" for name in providers)
                    + "[active]\nactivate = 1\n")
    lab.environment["OPENSSL_CONF"] = str(path)


def restart_ms(fleet: Fleet) -> float:
    """The CPU for each host, from a new process until every verdict is right and saved."""
    fleet.thaw()
    fleet.lab.wait_for(fleet.is_right, "all to be online and audited")
    fleet.wait_until_saved()
    used_s = fleet.lab.cpu_s("musterd")
    fleet.freeze()
    return 1000 * used_s / fleet.size


def prepare_restarts(lab: Lab, size: int) -> Measure:
    return partial(restart_ms, Fleet(lab, size))


def prepare_audits(lab: Lab, size: int) -> Measure:
    lab.restart_controller()  # So that it reads its configuration of OpenSSL.
    tls_audit.declare_targets(lab, tls_audit.start_server(lab), size)
    return partial(tls_audit.muster_probe_ms, lab, size)


def measure_together(threads: ThreadPoolExecutor, measures: list[Measure]) -> list[float]:
    started = [threads.submit(measure) for measure in measures]
    return [each.result() for each in started]


def compare(name: str, prepare: Callable[[Lab, int], Measure], lab: Lab, rounds: int,
            size: int) -> Iterator[Figure]:
    with (open_lab(lab.programs) as plain_lab, open_lab(lab.programs) as trimmed_lab,
          ThreadPoolExecutor(2) as threads):
        use_providers(plain_lab, "default", "null")
        use_providers(trimmed_lab, "default")
        measures = [prepare(plain_lab, size), prepare(trimmed_lab, size)]
        pairs = [measure_together(threads, measures) for _ in range(rounds)]
    plain_ms = [plain for plain, _ in pairs]
    yield Figure(f"plain OpenSSL: {name}", plain_ms, "ms")
    yield Figure(f"trimmed: {name}", [trimmed for _, trimmed in pairs], "ms",
                 ideal=median(plain_ms), against="plain OpenSSL")
    yield Figure("trimmed, to plain in the same round",
                 [100 * trimmed / plain for plain, trimmed in pairs], "%")


def run(lab: Lab, rounds: int, subclouds: int = 2000) -> Iterator[Figure]:
    yield from compare("a restart, CPU a host", prepare_restarts, lab, rounds, subclouds)
    yield from compare("CPU a TLS audit", prepare_audits, lab, rounds, subclouds)
