"""Soak a controller on loopback: faults under churn for the first half of the time, then churn
alone. Exits with 1 if an acknowledged change is lost, a fix runs twice, the fleet does not
converge, or what the controller uses keeps growing.
"""
import argparse
import itertools
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

from figures import BenchError, require
from soak.churn import FILE_CHECK, RESIDENTS, TOKENS_MAX, Churn
from soak.client import Client
from soak.faults import FAULTS
from soak.growth import SAMPLES, Growth
from soak.ledger import Ledger
from soak.rig import Rig, wait_until

EVENTS_MAX = 50000
ENDED_ROLLOUTS_MAX = 200
FAULT_MAX_S = 12


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default 30")
    parser.add_argument("--seed", type=int, default=1,
                        help="picks the faults and the changes, but not their timing (default 1)")
    parser.add_argument("--subclouds", type=int, default=300, metavar="N",
                        help="that stay throughout (default 300)")
    parser.add_argument("--rate", type=int, default=100, metavar="N",
                        help="changes a second (default 100)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not (0 < arguments.minutes <= 1440 and 1 <= arguments.subclouds <= 1000
            and arguments.rate >= 1):
        parser.error("give up to 1440 --minutes, 1 to 1000 --subclouds and a --rate of at least 1")
    return arguments


def converge(churn: Churn) -> None:
    """Every resident must return. With the churn then at rest, one rollout must bring them all in
    sync and free of alarms."""
    client = churn.client

    def residents_not(key: str, value: str) -> str:
        lacking = churn.residents - client.total("/subclouds", select=RESIDENTS, **{key: value})
        return f"{lacking} subclouds are not {value}" if lacking else ""

    churn.run_until(lambda: residents_not("availability", "online"))
    wait_until(lambda: client.items("/rollouts", state="running"))
    if residents_not("sync", "in-sync"):
        client.must("POST", "/rollouts", {"checks": [FILE_CHECK], "max_parallel": 100})
    wait_until(lambda: residents_not("sync", "in-sync"))
    wait_until(lambda: [alarm for alarm in client.items("/alarms", select=RESIDENTS)
                        if alarm["name"] != "rollout-failed"][:3])


def verify(churn: Churn) -> None:
    churn.ledger.verify()
    converge(churn)
    churn.fixes.verify()


def inflict_faults(churn: Churn, rng: Random, seconds: float) -> None:
    """Each kind strikes at least once, however short the time."""
    start = time.monotonic()
    longest_s = min(FAULT_MAX_S, seconds / 8)
    rounds = (rng.sample(FAULTS, len(FAULTS)) for _ in itertools.count())
    for survived, fault in enumerate(itertools.chain.from_iterable(rounds), 1):
        churn.run_for(rng.uniform(0.5, 1.5) * longest_s)
        churn.client.faulty = True
        fault(churn, rng, rng.uniform(0.2, 1) * longest_s)
        churn.client.faulty = False
        verify(churn)
        elapsed_s = time.monotonic() - start
        print(f"{elapsed_s:6.0f} s  survived: {fault.__name__.replace('_', ' ')}", flush=True)
        if survived >= len(FAULTS) and elapsed_s >= seconds:
            return


def watch_growth(churn: Churn, seconds: float) -> None:
    client = churn.client
    growth = Growth(churn.rig, churn.visitors)
    at_caps = False
    for sample in range(SAMPLES):
        churn.run_for(seconds / SAMPLES)
        growth.sample()
        if sample == SAMPLES // 3:
            at_caps = (client.total("/events") >= EVENTS_MAX and churn.littered == TOKENS_MAX
                       and client.total("/rollouts") >= ENDED_ROLLOUTS_MAX)
    print(f"Medians of each third of the last {seconds:.0f} s:", *growth.gauges, sep="\n  ")
    if at_caps:
        growth.verify()
        require(all(alarm["name"] != "storage-failing" for alarm in client.items("/alarms")),
                "storage-failing is still active")
        print("Nothing keeps growing.")
    else:
        print("Growth is not judged: the run was too short to reach the limits on events, "
              "rollouts and join tokens.")


def soak(rig: Rig, arguments: argparse.Namespace) -> None:
    rig.start_controller()
    client = Client(rig.api_port, (rig.data / "admin.token").read_text().strip())
    churn = Churn(rig, Ledger(client), arguments.seed, arguments.rate, arguments.subclouds)
    for pause_s in churn.join("resident", arguments.subclouds):
        time.sleep(pause_s)
    churn.run_until(lambda: not churn.fixes.ran and "no fix has run")

    half_s = arguments.minutes * 30
    end = time.monotonic() + 2 * half_s
    inflict_faults(churn, Random(arguments.seed), half_s)
    watch_growth(churn, max(end - time.monotonic(), half_s / 2))
    verify(churn)
    rig.controller.stop()
    rig.start_controller()
    client.connection.close()
    churn.ledger.verify()
    rig.controller.stop()
    fates = ", ".join(f"{count:,} {fate.value}" for fate, count in client.changes.items())
    print(f"Changes: {fates}. {churn.joins:,} joins, {churn.rollouts:,} rollouts, "
          f"{len(churn.fixes.ran):,} counted fixes.\nNothing was lost, and no fix ran twice.")


def main() -> int:
    arguments = read_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the rig is cleared up.
    folder = Path(tempfile.mkdtemp(prefix="muster-soak-"))
    try:
        with ExitStack() as cleanup:
            soak(Rig(arguments.programs.resolve(), folder, cleanup), arguments)
    except BenchError as error:
        print(f"The soak failed with seed {arguments.seed}: {error}\nIts logs are in {folder}",
              file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
