"""Private namespaces, for faults that must not reach the rest of the machine."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

HOLD = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("holding", flush=True)
signal.sigwait([signal.SIGTERM])"""


def skip_unless_allowed(*unshare):
    """Some machines let no ordinary user make namespaces."""
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        pytest.skip(f"cannot run {' '.join(unshare)}: {trial.stderr.strip()}")


class Namespace:
    """`kind` is "mount" or "net". Skips the test on a machine that allows neither.

    One made `within` another has the same owner, so that a veth can join the two.
    """

    def __init__(self, lab, kind, within=None):
        as_user = os.geteuid() != 0
        unshare = ["unshare", f"--{kind}", *(["--map-root-user"] if as_user else [])]
        if within:
            unshare = [*within.wrapper, "unshare", f"--{kind}"]
        skip_unless_allowed(*unshare)
        self.holder = lab.spawn("namespace", [*unshare, sys.executable, "-c", HOLD])
        self.holder.wait_log("holding")
        self.wrapper = ["nsenter", f"--target={self.holder.pid}", f"--{kind}",
                        *(["--user", "--preserve-credentials"] if as_user else [])]

    def run(self, *argv):
        done = subprocess.run([*self.wrapper, *map(str, argv)], capture_output=True, text=True,
                              env=self.holder.lab.environment())
        assert done.returncode == 0, done
        return done.stdout


class SmallDisk(Namespace):
    """A tmpfs, at `path` for programs started under `wrapper` and at `view` for the test."""

    def __init__(self, lab, size="8m"):
        super().__init__(lab, "mount")
        self.path = self.holder.folder / "disk"
        self.path.mkdir()
        self.run("mount", "-t", "tmpfs", "-o", f"size={size},mode=0700", "tmpfs", self.path)
        self.view = Path(f"/proc/{self.holder.pid}/root{self.path}")

    def fill(self):
        with open(self.view / "ballast", "ab", buffering=0) as ballast:
            with pytest.raises(OSError, match="No space left"):
                for _ in range(os.statvfs(self.view).f_blocks + 1):
                    ballast.write(bytes(1 << 16))

    def free(self):
        (self.view / "ballast").unlink()
