"""A host's CPU for one round of 300 `file` checks, beside CFEngine's for the same files.

The agent runs its rounds on its own clock, and all that it and its workers use meanwhile counts,
heartbeats too. Rounds are counted by the reads of one of the files. `cf-agent -K` has a policy of
nothing but these files, which it has validated before, and none of its standard library.
"""
import ctypes
import os
import select
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from figures import Figure, require
from host_checks import MODE, family_cpu_s, file_checks, write_files
from lab import PATIENCE_S, Lab
from peers import CFEngine

HOST = "till"
INTERVAL_S = 2
AUDITS = 10  # Enough that a clock tick is a small part of their CPU.
RATIO_MAX = 0.25
IN_ACCESS = 1


def round_cpu_s(lab: Lab, file: Path) -> float:
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb", buffering=0) as reads:
        require(libc.inotify_add_watch(reads.fileno(), bytes(file), IN_ACCESS) >= 0,
                f"cannot watch {file}")

        def cpu_after_round_s() -> float:
            require(select.select([reads], [], [], PATIENCE_S)[0], "the agent has stopped looking")
            time.sleep(INTERVAL_S / 2)  # For its worker to end, and so be counted.
            reads.read(4096)
            return family_cpu_s(lab, HOST)
        used = [cpu_after_round_s() for _ in range(AUDITS + 1)]
    return (used[-1] - used[0]) / AUDITS


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    contents = write_files(lab, HOST)
    file, content = list(contents.items())[-1]
    cfengine = CFEngine(lab, contents, MODE)
    file.write_text(content.upper())
    file.chmod(0o600)
    cfengine.run()
    require(file.read_text() == content and file.stat().st_mode & 0o777 == int(MODE, 8),
            "cf-agent does not check the files")

    lab.start_agents("shop", [HOST])
    lab.apply(checks=file_checks(lab, HOST, contents, f"{INTERVAL_S}s"))
    ours, theirs = [], []
    for _ in range(rounds):
        lab.cli("wait", "--for", "in-sync")
        ours.append(1000 * round_cpu_s(lab, file))
        theirs.append(1000 * median(cfengine.run() for _ in range(3)))
    lab.cli("wait", "--for", "in-sync")

    yield Figure("cf-agent: CPU a run", theirs, "ms")
    yield Figure("agent and workers: CPU a round", ours, "ms", ideal=median(theirs),
                 ratio_max=RATIO_MAX, against="cf-agent")
