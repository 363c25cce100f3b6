"""Each fault strikes while the churn runs, and is over when its function returns."""
import os
import resource
import signal
import socket
import threading
import time
from contextlib import ExitStack
from random import Random

from soak.churn import Churn
from soak.client import Fate
from soak.ledger import PRESENT
from soak.rig import wait_until

FILE_AGE_S = 2 * 24 * 3600
UNNAMED_FILE = "0" * 64
FILES_IN_HISTORY = """SELECT group_concat(body) FROM records
                      WHERE key > 'history/files/' AND key < 'history/files0'"""


def kill_in_mid_change(churn: Churn, rng: Random) -> None:
    def strike() -> None:
        time.sleep(rng.choice([0, rng.uniform(0, 0.001)]))
        churn.rig.controller.kill()

    churn.client.once_sent = strike
    churn.run(lambda: churn.client.once_sent)


def restart_with_old_files(churn: Churn) -> None:
    """A start collects the files that neither a check nor history has named for a day, and must
    keep the rest."""
    rig, ledger = churn.rig, churn.ledger
    (rig.data / "files" / UNNAMED_FILE).touch()
    long_ago = time.time() - FILE_AGE_S
    for path in rig.stored_files():
        os.utime(path, (long_ago, long_ago))
    rig.start_controller()
    churn.client.connection.close()
    named = str([churn.client.items("/checks"), rig.query(FILES_IN_HISTORY)])
    for sha256 in ledger.names("file"):
        if sha256 not in named:
            ledger.promise(("file", sha256), None)
    wait_until(lambda: [f"{path.name} is still stored" for path in rig.stored_files()
                        if path.name not in named])


def crash(churn: Churn, rng: Random, seconds: float) -> None:
    kill_in_mid_change(churn, rng)
    churn.run_for(rng.uniform(0, seconds))
    restart_with_old_files(churn)


def run_out_of_space(churn: Churn, rng: Random, seconds: float) -> None:
    """The database reuses its free pages, so it takes growth to make it feel a full disk."""
    churn.rig.fill_disk(spare_bytes=rng.choice([0, 4096, 65536]))
    fillers = []
    refused = churn.client.changes[Fate.REFUSED]
    while churn.client.changes[Fate.REFUSED] == refused:
        fillers.append(churn.fresh_name("filler"))
        churn.ledger.change({("secret", fillers[-1]): PRESENT}, "PUT", f"/secrets/{fillers[-1]}",
                            {"value": "f" * 60000})
    churn.run_for(seconds)
    churn.ledger.verify()
    crashes = rng.random() < 0.5
    if crashes:
        kill_in_mid_change(churn, rng)
    churn.rig.free_disk()
    if crashes:
        restart_with_old_files(churn)
    for name in fillers:
        churn.ledger.change({("secret", name): None}, "DELETE", f"/secrets/{name}")


def run_out_of_descriptors(churn: Churn, rng: Random, seconds: float) -> None:
    rig = churn.rig
    limits = resource.prlimit(rig.controller.pid, resource.RLIMIT_NOFILE)
    few = rng.choice([8, rig.descriptors() // 2, rig.descriptors() + 2])
    resource.prlimit(rig.controller.pid, resource.RLIMIT_NOFILE, (few, limits[1]))
    # From another thread, because a request on a new connection has to wait for it.
    relief = threading.Timer(seconds, resource.prlimit,
                             [rig.controller.pid, resource.RLIMIT_NOFILE, limits])
    relief.start()
    with ExitStack() as callers:
        callers.callback(relief.cancel)
        for _ in range(8):
            callers.enter_context(socket.create_connection(("127.0.0.1", rig.api_port)))
        churn.run(relief.is_alive)


def freeze_the_fleet(churn: Churn, rng: Random, seconds: float) -> None:
    residents = churn.rig.swarms["resident"]
    os.kill(residents.pid, signal.SIGSTOP)
    churn.run_for(rng.uniform(1, 2) * seconds)
    os.kill(residents.pid, signal.SIGCONT)


FAULTS = [crash, run_out_of_space, run_out_of_descriptors, freeze_the_fleet]
