"""Run benchmarks against real processes on loopback. Exits with 1 if a target is missed.

Each file in bench/cases is a case, with a function `run(lab, rounds)` that yields figures. It
also gets the options that its `FLAGS` names.
"""
import argparse
import importlib
import os
import signal
import sys
from pathlib import Path

from figures import BenchError
from lab import open_lab

CASES = sorted(path.stem.replace("_", "-")
               for path in Path(__file__).parent.glob("cases/[a-z]*.py"))


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"default all: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=5, help="of each measurement (default 5)")
    parser.add_argument("--duration", type=int, default=600, dest="duration_s", metavar="SECONDS",
                        help="of the load in failure-detection (default 600)")
    parser.add_argument("--subclouds", type=int, default=5000, metavar="N",
                        help="in patch-apply (default 5000)")
    parser.add_argument("--patch-size", type=int, default=2048, dest="patch_mib", metavar="MIB",
                        help="of the large patch in patch-upload (default 2048)")
    parser.add_argument("--stx-subclouds", type=int, default=1000, metavar="N",
                        help="in starlingx-audit (default 1000)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for case in arguments.cases:
        if case not in CASES:
            parser.error(f"there is no case {case}; use one of: {', '.join(CASES)}")
    if min(arguments.rounds, arguments.duration_s, arguments.subclouds, arguments.stx_subclouds,
           arguments.patch_mib) < 1:
        parser.error("every number must be at least 1")
    return arguments


def run_case(case: str, arguments: argparse.Namespace) -> bool:
    module = importlib.import_module("cases." + case.replace("-", "_"))
    flags = {name: getattr(arguments, name) for name in getattr(module, "FLAGS", [])}
    rounds = arguments.rounds
    print(f"\n{case} (cores: {os.cpu_count()}, load: {os.getloadavg()[0]:.1f}, rounds: {rounds})",
          flush=True)
    met = True
    with open_lab(arguments.programs.resolve()) as lab:
        for figure in module.run(lab, rounds, **flags):
            print(f"  {figure}", flush=True)
            met &= figure.met
    return met


def main() -> int:
    arguments = read_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the lab is cleared up.
    try:
        results = [run_case(case, arguments) for case in arguments.cases or CASES]
    except BenchError as error:
        print(f"The benchmark failed: {error}", file=sys.stderr)
        return 1
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
