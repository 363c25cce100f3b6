"""Run benchmarks against real processes on loopback. Exits with 1 if a target is missed.

Each file in bench/cases is a case, with a function `run(lab, rounds)` that yields figures. It
also gets those options that its `FLAGS` names and that have a value.
"""
import argparse
import importlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from figures import COLUMNS, BenchError, Figure, table
from lab import open_lab

CASES = sorted(path.stem.replace("_", "-")
               for path in Path(__file__).parent.glob("cases/[a-z]*.py"))


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"default all: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=5, help="of each measurement (default 5)")
    parser.add_argument("--duration", type=int, default=20, dest="duration_s", metavar="SECONDS",
                        help="of the load in failure-detection (default 20)")
    parser.add_argument("--subclouds", type=int, metavar="N",
                        help="in busy-drift (default 1000), fleet (10000), many-checks (2000), "
                             "patch-apply (5000), scaling (100000), takeover (1000), "
                             "templates (10000), tls-lean (2000) and waves (2000)")
    parser.add_argument("--hosts", type=int, metavar="N",
                        help="in rolling-undo (default 16, at most 100)")
    parser.add_argument("--soak", type=int, default=5, dest="soak_s", metavar="SECONDS",
                        help="of each wave in waves (default 5)")
    parser.add_argument("--patch-size", type=int, default=2048, dest="patch_mib", metavar="MIB",
                        help="of the large patch in patch-upload (default 2048)")
    parser.add_argument("--stx-subclouds", type=int, default=1000, metavar="N",
                        help="in starlingx-audit (default 1000)")
    parser.add_argument("--dimensions", metavar="NAME,...",
                        help="to grow in shapes (default all; a wrong name lists them)")
    parser.add_argument("--shrink", type=int, metavar="N",
                        help="divides the sizes in shapes, for a quick trial (default 1)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for case in arguments.cases:
        if case not in CASES:
            parser.error(f"there is no case {case}; use one of: {', '.join(CASES)}")
    if any(isinstance(value, int) and value < 1 for value in vars(arguments).values()):
        parser.error("every number must be at least 1")
    return arguments


def run_case(case: str, arguments: argparse.Namespace) -> Iterator[Figure]:
    module = importlib.import_module("cases." + case.replace("-", "_"))
    flags = {name: value for name in getattr(module, "FLAGS", [])
             if (value := getattr(arguments, name)) is not None}
    rounds = arguments.rounds
    print(f"\n{case} (cores: {os.cpu_count()}, load: {os.getloadavg()[0]:.1f}, rounds: {rounds})",
          flush=True)
    with open_lab(arguments.programs.resolve()) as lab:
        yield from module.run(lab, rounds, **flags)


def main() -> int:
    arguments = read_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the lab is cleared up.
    cases = arguments.cases or CASES
    rows, problems = [["CASE", *COLUMNS]], []
    for case in cases:
        try:
            for figure in run_case(case, arguments):
                print(f"  {figure}", flush=True)
                rows.append([case, *figure.cells()])
                if not figure.met:
                    problems.append(f"Missed in {case}: {figure.name}")
        except BenchError as error:  # The other cases still have something to say.
            print(f"The benchmark failed: {error}", file=sys.stderr)
            problems.append(f"Failed in {case}: {str(error).splitlines()[0]}")
    if len(cases) > 1:
        print("\n" + table(rows))
    print("\n" + ("\n".join(problems) or "No target was missed."))
    return 1 if problems else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("The benchmark was interrupted.")
