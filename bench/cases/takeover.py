"""How long a standby takes to replace a leader that is killed or frozen, with the default settings.

To the standby and to the agents, a machine that loses power looks as a frozen leader does.
"""
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing

from api import Api
from figures import Figure, require
from lab import PATIENCE_S, Lab
from peers import UNPACKED, free_ports

FLAGS = ["subclouds"]
TAKEOVER_MAX_S = 15
FAULTS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}
# PostgreSQL refuses to run as root. This changes the name that it sees, and none of its rights.
NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else ["env"]


def start_postgresql(lab: Lab) -> str:
    """It listens only on a socket in the lab's folder. Returns its URL."""
    folders = sorted(UNPACKED.glob("lib/postgresql/*/bin"))
    require(folders, "PostgreSQL is missing; let scripts/bench fetch it")
    subprocess.run([*NOT_ROOT, str(folders[-1] / "initdb"), "-D", "postgres", "-U", "muster",
                    "-E", "UTF8", "--locale=C", "--auth=trust"],
                   cwd=lab.folder, check=True, capture_output=True)
    lab.spawn("postgres", str(shutil.which(NOT_ROOT[0])), *NOT_ROOT[1:], folders[-1] / "postgres",
              "-D", "postgres", "-h", "", "-k", lab.folder)
    return f"postgresql:///postgres?user=muster&host={lab.folder}"


class Controller:
    def __init__(self, lab: Lab, label: str, url: str) -> None:
        self.lab, self.label, self.url = lab, label, url
        self.api_address, self.agent_address = (f"127.0.0.1:{port}" for port in free_ports(2))

    def start(self, until: str) -> None:
        self.lab.spawn(self.label, "musterd", "--data", self.label, "--database", self.url,
                       "--key-file", "data/muster.key", "--api-listen", self.api_address,
                       "--agent-listen", self.agent_address)
        self.wait_log(until)

    def wait_log(self, text: str) -> None:
        self.lab.wait_for(lambda: text in self.lab.log(self.label), f"{self.label} to say {text}")

    def wait_in_sync(self, subclouds: int) -> None:
        token = (self.lab.folder / "first/admin.token").read_text().strip()
        with closing(Api(self.api_address, token, PATIENCE_S)) as api:
            self.lab.wait_for(lambda: api.get("/status")["sync"]["in-sync"] == subclouds,
                              "all to be online and audited")


def take_over(leader: Controller, standby: Controller, fault: signal.Signals,
              subclouds: int) -> tuple[float, float]:
    """The seconds until the standby leads, and until it has audited everyone. They swap roles."""
    victim = leader.lab.children.pop(leader.label)
    try:
        began = time.monotonic()
        victim.send_signal(fault)
        standby.wait_log("is ready")
        led_s = time.monotonic() - began
        standby.wait_in_sync(subclouds)
        audited_s = time.monotonic() - began
    finally:
        victim.kill()
        victim.wait()
    leader.start(until="standing by")
    alarms = re.findall(r"alarm \S+ raised.*", standby.lab.log(standby.label))
    require(not alarms, f"a takeover raised false alarms: {alarms[:3]}")
    return led_s, audited_s


def run(lab: Lab, rounds: int, subclouds: int = 1000) -> Iterator[Figure]:
    lab.stop("musterd")  # Only its key file is used.
    url = start_postgresql(lab)
    leader, standby = Controller(lab, "first", url), Controller(lab, "second", url)
    leader.start(until="is ready")
    standby.start(until="standing by")
    lab.environment["MUSTER_CONFIG"] = str(lab.folder / "first/client.yaml")
    token = lab.cli("join-token", "create", "--group", "default", "--uses", str(subclouds))["token"]
    lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
              "--count", str(subclouds))
    leader.wait_in_sync(subclouds)

    for name, fault in FAULTS.items():
        times = []
        for _ in range(rounds):
            times.append(take_over(leader, standby, fault, subclouds))
            leader, standby = standby, leader
        yield Figure(f"leader {name}: until a standby leads", [led for led, _ in times],
                     limit=TAKEOVER_MAX_S)
        yield Figure(f"leader {name}: until {subclouds} are audited", [end for _, end in times],
                     limit=TAKEOVER_MAX_S)
    lab.stop(standby.label)  # Before PostgreSQL, which waits for its clients.
    lab.stop(leader.label)
