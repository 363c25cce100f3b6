"""The processes of a soak: a controller on a small disk of its own, and swarms."""
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from figures import BenchError, require

PATIENCE_S = 180
DISK_MIB = 512  # Most of it goes on history.
LOG_TAIL_CHARS = 2000
QUERY = """import sqlite3, sys
print(*sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True).execute(sys.argv[2]).fetchone())"""


def wait_until(obstacle: Callable[[], object]) -> None:
    """`obstacle` says what is still in the way, or returns something false."""
    deadline = time.monotonic() + PATIENCE_S
    while found := obstacle():
        require(time.monotonic() < deadline, f"after {PATIENCE_S} s: {found}")
        time.sleep(0.1)


class Child:
    """A program that can be started again. Its log covers all its lives."""

    def __init__(self, log_path: Path, *argv: str | Path) -> None:
        self.log_path = log_path
        self.argv = argv
        self.process: subprocess.Popen[bytes] | None = None
        self.life_starts_at = 0

    def start(self) -> None:
        with self.log_path.open("ab") as log:
            self.life_starts_at = log.tell()
            self.process = subprocess.Popen(self.argv, stdin=subprocess.PIPE, stdout=log,
                                            stderr=log)

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def log(self) -> str:
        """Of this life."""
        return self.log_path.read_bytes()[self.life_starts_at:].decode(errors="replace")

    def require_alive(self) -> None:
        if self.process and self.process.poll() is not None:
            raise BenchError(f"{self.log_path.stem} ended with {self.process.returncode}:\n"
                             + self.log()[-LOG_TAIL_CHARS:])

    def has_said(self, words: str) -> bool:
        self.require_alive()
        return words in self.log()

    def wait_to_say(self, words: str) -> None:
        wait_until(lambda: not self.has_said(words) and f"{self.log_path.stem} has not said "
                                                        f"'{words}'")

    def end(self, how: signal.Signals) -> int | None:
        process, self.process = self.process, None
        if process:
            process.send_signal(how)
            process.communicate(timeout=PATIENCE_S)
        return process.returncode if process else None

    def kill(self) -> None:
        self.end(signal.SIGKILL)

    def stop(self) -> None:
        status = self.end(signal.SIGTERM)
        require(not status, f"{self.log_path.stem} stopped with {status}:\n"
                + self.log()[-LOG_TAIL_CHARS:])


class Rig:
    """`cleanup` ends whatever still runs."""

    def __init__(self, programs: Path, folder: Path, cleanup: ExitStack) -> None:
        self.programs = programs
        self.folder = folder
        self.cleanup = cleanup
        self.swarms: dict[str, Child] = {}
        cleanup.callback(self.kill_swarms)

        mount_point = folder / "disk"
        enter, self.disk = self.mount_disk(mount_point)
        self.data = self.disk / "data"
        # SQLite resolves the links in a path, and so cannot reach into the namespace from outside.
        self.querier = [*enter, sys.executable, "-c", QUERY, str(mount_point / "data/muster.db")]
        self.api_port = self.reserve_port()
        self.controller = Child(
            folder / "musterd.log", *enter, programs / "musterd", "--data", mount_point / "data",
            "--api-listen", f"127.0.0.1:{self.api_port}",
            "--agent-listen", f"127.0.0.1:{self.reserve_port()}")
        cleanup.callback(self.controller.kill)

    def mount_disk(self, path: Path) -> tuple[list[str], Path]:
        """Returns the command that enters its namespace, and its path from outside."""
        path.mkdir()
        as_user = os.geteuid() != 0
        holder = Child(
            self.folder / "disk.log", "unshare", "--mount", *["--map-root-user"] * as_user, "sh",
            "-c", f'mount -t tmpfs -o size={DISK_MIB}m tmpfs "$0" && echo mounted && exec cat',
            path)
        self.cleanup.callback(holder.kill)
        holder.start()
        holder.wait_to_say("mounted\n")
        enter = ["nsenter", f"--target={holder.pid}", "--mount",
                 *["--user", "--preserve-credentials"] * as_user]
        return enter, Path(f"/proc/{holder.pid}/root{path}")

    def reserve_port(self) -> int:
        """While it stays bound, nobody else is given it between the controller's lives."""
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def start_controller(self) -> None:
        self.controller.start()
        self.controller.wait_to_say("is ready")

    def fill_disk(self, spare_bytes: int) -> None:
        with (self.disk / "ballast").open("wb", buffering=0) as ballast:
            try:
                for _ in range(DISK_MIB + 1):
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            ballast.truncate(max(0, ballast.tell() - spare_bytes))

    def free_disk(self) -> None:
        (self.disk / "ballast").unlink()

    def stored_files(self) -> list[Path]:
        return [Path(parent, name) for parent, _, names in os.walk(self.data / "files")
                for name in names]

    def query(self, statement: str) -> str:
        """The one value that a statement reads from the controller's database."""
        return subprocess.check_output([*self.querier, statement], text=True)

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.controller.pid}/fd"))

    def start_swarm(self, prefix: str, count: int, token: str) -> Child:
        swarm = self.swarms[prefix] = Child(
            self.folder / f"{prefix}.log", self.programs / "muster-swarm", "--log-fixes",
            "--state", self.folder / prefix, "--prefix", prefix, "--count", str(count),
            "--join", token)
        swarm.start()
        return swarm

    def remove_swarm(self, prefix: str) -> None:
        self.swarms[prefix].stop()
        self.swarms.pop(prefix).log_path.unlink()
        shutil.rmtree(self.folder / prefix)

    def kill_swarms(self) -> None:
        for swarm in self.swarms.values():
            swarm.kill()
