"""A controller and its agents, in a temporary folder."""
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from api import Api
from figures import require

PATIENCE_S = 300


class Lab:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        # The user's own settings would point the CLI at a real fleet.
        self.environment = {key: value for key, value in os.environ.items()
                            if not key.startswith("MUSTER_")}
        self.environment["MUSTER_CONFIG"] = str(folder / "data/client.yaml")

    def log(self, label: str) -> str:
        return (self.folder / f"{label}.log").read_text(errors="replace")

    def spawn(self, label: str, program: str, *args: str | Path) -> None:
        with (self.folder / f"{label}.log").open("wb") as log:
            self.children[label] = subprocess.Popen(
                [self.programs / program, *args], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                cwd=self.folder, env=self.environment)

    def stop(self, label: str) -> None:
        child = self.children.pop(label)
        child.terminate()
        child.wait()

    def cpu_s(self, label: str) -> float:
        """Of all its threads so far, in the kernel too."""
        return time.clock_gettime(~self.children[label].pid << 3 | 2)  # As clock_getcpuclockid().

    def await_rest(self, label: str) -> None:
        """Linux adds to a process's CPU time only at a tick, or when the process stops running.
        Without this, work that is shorter than a tick may be counted later, or as nothing."""
        stat = Path(f"/proc/{self.children[label].pid}/stat")
        self.wait_for(lambda: stat.read_text().rpartition(")")[2].split()[0] != "R",
                      f"{label} to rest", pause_s=0.0001)

    def resident_kib(self, label: str, peak: bool = False) -> int:
        status = Path(f"/proc/{self.children[label].pid}/status").read_text()
        return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0])

    def wait_for(self, condition: Callable[[], object], what: str, pause_s: float = 0.05) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            for label, child in self.children.items():
                require(child.poll() is None, f"{label} has ended:\n{self.log(label)[-2000:]}")
            require(time.monotonic() < deadline, f"waited {PATIENCE_S} s for {what}")
            time.sleep(pause_s)

    def cli(self, *args: str, stdin: str | None = None) -> Any:
        """The JSON of a command, which must succeed."""
        done = subprocess.run([self.programs / "muster", *args, "-o", "json"], capture_output=True,
                              text=True, cwd=self.folder, env=self.environment, timeout=PATIENCE_S,
                              input=stdin)
        require(done.returncode == 0, f"muster {' '.join(args)}: {done.stderr}{done.stdout}")
        return json.loads(done.stdout)

    def apply(self, **sections: object) -> None:
        (self.folder / "fleet.json").write_text(json.dumps(sections))
        self.cli("apply", "-f", "fleet.json")

    def start_controller(self, *flags: str, agent_address: str = "127.0.0.1:0") -> None:
        self.spawn("musterd", "musterd", "--data", self.folder / "data",
                   "--api-listen", "127.0.0.1:0", "--agent-listen", agent_address, *flags)
        self.wait_for(lambda: "is ready" in self.log("musterd"), "the controller")

    def restart_controller(self, *flags: str) -> None:
        """The API's port changes. That of the agents is kept from others meanwhile."""
        address = self.log("musterd").partition("agents connect to ")[2].split(";")[0]
        host, port = address.split(":")
        self.stop("musterd")
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind((host, int(port)))
            self.start_controller(*flags, agent_address=address)

    def connect(self) -> Api:
        address = self.log("musterd").partition("the API is at http://")[2].split()[0]
        return Api(address, (self.folder / "data/admin.token").read_text().strip(), PATIENCE_S)

    def metrics(self) -> dict[str, float]:
        with closing(self.connect()) as api:
            return api.metrics()

    def root(self, host: str) -> Path:
        return self.folder / host / "root"

    def start_agents(self, subcloud: str, hosts: list[str]) -> None:
        token = self.cli("join-token", "create", "--subcloud", subcloud,
                         "--uses", str(len(hosts)))["token"]
        for host in hosts:
            self.root(host).mkdir(parents=True, exist_ok=True)
            self.spawn(host, "muster-agent", "--state", self.folder / host / "state",
                       "--root", self.root(host), "--name", host, "--join", token)
        self.wait_for(lambda: set(hosts) <= {
            each["name"] for each in self.cli("host", "list", "--availability", "available")
            if each["subcloud"] == subcloud}, "the agents")

    def close(self) -> None:
        for child in self.children.values():
            child.terminate()
            child.send_signal(signal.SIGCONT)  # A case may have stopped it.
        for child in self.children.values():
            child.wait()


@contextmanager
def open_lab(programs: Path) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="muster-bench-") as folder:
        lab = Lab(programs, Path(folder))
        try:
            lab.start_controller()
            yield lab
        finally:
            lab.close()
