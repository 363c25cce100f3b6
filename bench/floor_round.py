"""Runs muster-floor, whose source is in bench/floor."""
import signal
import subprocess
import time

from costs import BRIEF_PAUSE_S, Cost, Costs, median_cost_of, steady_cost
from figures import require
from lab import Lab

SERVER, CLIENT = "floor-server", "floor-client"


class Floor:
    def __init__(self, lab: Lab, connections: int) -> None:
        require((lab.programs / "muster-floor").exists(),
                f"{lab.programs} has no muster-floor; build the CMake target of that name")
        self.lab = lab
        self.connections = connections
        self.certify("ca", "-keyout", "ca.key", "-out", "ca.pem")
        for name in "server", "client":
            self.certify(name, "-keyout", f"{name}.pem", "-out", f"{name}.pem",
                         "-CA", "ca.pem", "-CAkey", "ca.key",
                         "-addext", "basicConstraints=CA:FALSE",
                         "-addext", f"extendedKeyUsage={name}Auth",
                         "-addext", f"subjectAltName=URI:urn:floor:{name}")

    def certify(self, name: str, *flags: str) -> None:
        done = subprocess.run(["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt",
                               "ec_paramgen_curve:P-256", "-subj", f"/CN={name}", *flags],
                              cwd=self.lab.folder, capture_output=True, text=True)
        require(done.returncode == 0, f"openssl made no certificate: {done.stderr}")

    def reports(self, word: str) -> list[int]:
        whole_lines = self.lab.log(SERVER).split("\n")[:-1]
        return [int(line.split()[1]) for line in whole_lines if line.startswith(word)]

    def command(self, number: signal.Signals, word: str) -> int:
        before = len(self.reports(word))
        self.lab.children[SERVER].send_signal(number)
        self.lab.wait_for(lambda: len(self.reports(word)) > before, f"the floor to have {word}",
                          BRIEF_PAUSE_S)
        return self.reports(word)[-1]

    def start(self) -> Cost:
        began, count = time.monotonic(), str(self.connections)
        self.lab.spawn(SERVER, "muster-floor", "serve", count)
        self.lab.wait_for(lambda: self.reports("listening"), "the floor to listen")
        self.lab.spawn(CLIENT, "muster-floor", "dial", count, str(self.reports("listening")[0]))
        self.lab.wait_for(lambda: self.reports("connected"), "the floor's handshakes")
        return Cost(time.monotonic() - began, self.lab.cpu_s(SERVER))

    def measure(self) -> tuple[Costs, float]:
        """Also returns how many pulses a second came from each connection when steady."""
        start = self.start()
        pulses_before = self.command(signal.SIGUSR2, "counted")
        steady = steady_cost(self.lab, SERVER)
        pulses = self.command(signal.SIGUSR2, "counted") - pulses_before
        question = median_cost_of(self.lab, SERVER,
                                  lambda: self.command(signal.SIGUSR1, "answered"))
        costs = Costs(start, steady, question, self.lab.resident_kib(SERVER))
        self.lab.stop(SERVER)  # First, so that TIME_WAIT holds one port and not thousands.
        self.lab.stop(CLIENT)
        return costs, pulses / steady.wall_s / self.connections
