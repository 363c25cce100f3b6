"""A program that runs in the background, and the result of one that has ended."""
import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .waiting import DEADLINE_S, wait_for

REPOSITORY = Path(__file__).resolve().parents[3]
SANITIZER_REPORT = re.compile(
    r"^.*(==\d+==ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: )", re.MULTILINE)


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def program(name):
    return str(Path(os.environ.get("MUSTER_BIN", REPOSITORY / "build/bin")).resolve() / name)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Process:
    """Can be started again after it has ended; all its runs append to one log."""

    def __init__(self, lab, label, argv, env=None):
        self.lab = lab
        self.label = f"{label}-{len(lab.processes)}"
        self.folder = lab.folder / self.label
        self.folder.mkdir()
        self.argv = list(argv)
        self.env = dict(env or {})
        self.log_path = self.folder / "log"
        self.log_path.touch()
        self.child = None  # From start() until the test has seen it end.
        self.run_offset = 0
        lab.processes.append(self)

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def log(self):
        """Standard output and error of every run so far."""
        return self.log_path.read_text(errors="replace")

    @property
    def run_log(self):
        """The same, of the latest run alone."""
        return self.log_path.read_bytes()[self.run_offset:].decode(errors="replace")

    def tail(self, lines=40):
        return "\n".join(self.log.splitlines()[-lines:])

    def start(self):
        assert self.child is None, f"{self.label} has been started already"
        self.run_offset = self.log_path.stat().st_size
        with self.log_path.open("ab") as log:
            self.child = subprocess.Popen(
                [str(word) for word in self.argv], stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, cwd=self.folder, env=self.lab.environment(self.env))
        return self

    def send(self, number):
        self.child.send_signal(number)

    def wait(self):
        """Wait for it to end, and return its exit status."""
        status = self.child.wait(DEADLINE_S)
        self.child = None
        return status

    def wait_log(self, text):
        wait_for(lambda: text in self.run_log, f"{text!r} in the log of {self.label}")

    def stop(self, number=signal.SIGTERM):
        """Ask it to end, and require that it does so cleanly."""
        assert self.running, f"{self.label} ended by itself with {self.wait()}:\n{self.tail()}"
        # In this order: SIGCONT during the leak check at exit cancels the stop that it waits for.
        self.send(signal.SIGCONT)
        self.send(number)
        pid = self.pid
        try:
            status = self.wait()
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"{self.label} ignored {number.name}:\n{self.tail()}") from None
        # A process that has only just started has no handler yet.
        clean = status == 0 or (status == -number and not self.run_log)
        assert clean, "\n".join([f"{self.label} ended with {status} after {number.name}:",
                                 self.tail(), *self.lab.sanitizer_reports(pid)])

    def kill(self):
        self.child.kill()
        self.wait()

    def restart(self):
        self.stop()
        return self.start()
