"""A day's traffic of an idle host with a period of 30 s and 300 checks at the default interval.

The controller and one agent are alone in a network namespace, and the CLI uses the Unix socket.
So the loopback interface counts each packet between the two once, with its IP and TCP headers.

A day is 2,880 pulses and 1,516 rounds of probes, and the two are measured apart, so that they share
no packet. Pulses run at a hundredth of the period. That is still too slow for two to share an
acknowledgement, and the link's timeout shrinks in step, so echoes keep their share. Rounds run once
a second, and one of the checks counts them. A pulse that falls among the rounds is counted on top.
"""
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from figures import Figure, require
from lab import Lab

PERIOD_S = 30
SPEED_UP = 100
PULSES = 30  # Whole cycles of an echo to every five, or six, pulses.
DAY_S = 86400
CHECK_COUNT = 300
ROUNDS = 10
DAILY_ROUNDS = DAY_S / 60 / 0.95  # Each comes up to a tenth early.
ACKNOWLEDGED_S = 0.25  # Linux holds back an acknowledgement for at most 0.2 s.
DAY_MB_MAX = 1

Checks = dict[str, dict[str, object]]
BUILT_IN: Checks = {"patching": {"kind": "patch"}, "dc-cert": {"kind": "dc-cert"}}
CHECKS: Checks = {
    "motd": {"kind": "file", "path": "/motd", "content": "managed\n"},
    "no-key": {"kind": "file", "path": "/root/.ssh/authorized_keys", "absent": True},
    "firmware": {"kind": "command", "run": ["sh", "-c", "echo >>rounds; echo 2.19.1"],
                 "expect": "2.19.1"},
    "daemon": {"kind": "service", "pid": ["cat", "pid"], "restart": ["true"], "watch": ["/motd"]},
}
CHECKS |= {f"file-{n}": {"kind": "file", "path": f"/etc/{n}.conf", "absent": True}
           for n in range(CHECK_COUNT - len(CHECKS) - len(BUILT_IN))}


class Island(Lab):
    """A lab whose programs run in a network namespace of their own."""

    def __init__(self, outer: Lab) -> None:
        super().__init__(outer.programs, outer.folder / "island")
        self.folder.mkdir()
        unshare = ["unshare", "--net", "--map-root-user"]
        trial = subprocess.run([*unshare, "true"], capture_output=True, text=True)
        require(trial.returncode == 0, f"cannot make a network namespace: {trial.stderr}")
        outer.spawn("island", "/usr/bin/env", *unshare, "sh", "-c",
                    "PATH=$PATH:/sbin ip link set lo up mtu 1500 && echo up && exec sleep infinity")
        outer.wait_for(lambda: "up" in outer.log("island").split(), "the network namespace")
        self.holder = outer.children["island"].pid

    def spawn(self, label: str, program: str, *args: str | Path) -> None:
        super().spawn(label, "/usr/bin/env", "nsenter", f"--target={self.holder}", "--net",
                      "--user", "--preserve-credentials", self.programs / program, *args)

    def bytes_carried(self) -> int:
        return int(Path(f"/proc/{self.holder}/net/dev").read_text().partition("lo:")[2].split()[0])

    def set_period(self, period_ms: int) -> None:
        self.apply(groups={"default": {"heartbeat": {"period": f"{period_ms}ms"}}})
        time.sleep(ACKNOWLEDGED_S)

    def set_interval(self, interval: str) -> None:
        self.apply(checks={name: dict(spec, interval=interval)
                           for name, spec in (BUILT_IN | CHECKS).items()})
        self.cli("audit", "--wait")

    def await_round(self) -> None:
        """Returns when the next one is over, and its note has been acknowledged."""
        counter = self.root("host") / "rounds"
        before = counter.stat().st_size
        self.wait_for(lambda: counter.stat().st_size > before, "a round", 0.01)
        time.sleep(2 * ACKNOWLEDGED_S)


def pulse_bytes(lab: Island) -> float:
    lab.set_interval("1h")
    lab.set_period(1000 * PERIOD_S // SPEED_UP)
    before = lab.bytes_carried()
    time.sleep(PULSES * PERIOD_S / SPEED_UP)
    return (lab.bytes_carried() - before) / PULSES


def round_bytes(lab: Island) -> float:
    lab.set_period(1000 * PERIOD_S)
    lab.set_interval("1s")
    lab.await_round()
    before = lab.bytes_carried()
    for _ in range(ROUNDS):
        lab.await_round()
    return (lab.bytes_carried() - before) / ROUNDS


def measure(lab: Island, rounds: int) -> Iterator[Figure]:
    lab.start_controller()
    lab.root("host").mkdir(parents=True)
    (lab.root("host") / "motd").write_text("managed\n")
    lab.start_agents("cloud", ["host"])
    (lab.root("host") / "pid").write_text(str(lab.children["host"].pid))
    lab.set_interval("1h")
    lab.cli("wait", "--for", "in-sync")

    pulses, notes, days_mb = [], [], []
    for _ in range(rounds):
        pulses.append(pulse_bytes(lab))
        notes.append(round_bytes(lab))
        days_mb.append((pulses[-1] * DAY_S / PERIOD_S + notes[-1] * DAILY_ROUNDS) / 1e6)
    require(not lab.cli("event", "list", "--type", "alarm-raised"), "an alarm was raised")

    yield Figure("a pulse, with its share of echoes", pulses, "B")
    yield Figure(f"a round of all {CHECK_COUNT} checks", notes, "B")
    yield Figure("a day", days_mb, "MB", limit=DAY_MB_MAX)


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    with closing(Island(lab)) as island:
        yield from measure(island, rounds)
