"""What one test owns: a folder, ports and processes."""
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from .controller import Controller
from .servers.postgresql import Postgresql
from .process import SANITIZER_REPORT, Process, Result, program
from .waiting import DEADLINE_S, wait_for


class Lab:
    def __init__(self, folder, on_postgresql=False):
        self.folder = folder
        self.on_postgresql = on_postgresql
        self.server = None
        self.processes = []
        self.held_ports = []
        self.substitutes = {}

    def program(self, name):
        """The path of one of Muster's programs: today's, unless it has a substitute."""
        return self.substitutes.get(name) or program(name)

    def port(self):
        """A loopback port that stays this test's own, whether or not anything listens on it.

        The kernel gives a bound port to nobody else, but lets a server that sets SO_REUSEADDR
        listen on it.
        """
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.held_ports.append(holder)
        return holder.getsockname()[1]

    def environment(self, extra=None):
        """Ours without the user's own settings for Muster; None in `extra` unsets a variable."""
        env = {key: value for key, value in os.environ.items()
               if not key.startswith("MUSTER_") and not key.lower().endswith("_proxy")}
        # Reports go to files, so that those of a worker with no standard error are seen too.
        options = f"log_path={self.folder}/sanitizer:exitcode=99"
        env.update(HOME=self.folder, MUSTER_CONFIG=self.folder / "no-client.yaml",
                   ASAN_OPTIONS=options, UBSAN_OPTIONS=options + ":print_stacktrace=1",
                   TSAN_OPTIONS=f"{options}:{env.get('TSAN_OPTIONS', '')}")
        env["PATH"] += ":/usr/sbin"  # Debian leaves it out for all but root, and nft is there.
        env.update(extra or {})
        return {key: str(value) for key, value in env.items() if value is not None}

    def run(self, name, *args, env=None, stdin=""):
        """Run one of Muster's programs to its end."""
        done = subprocess.run(
            [self.program(name), *map(str, args)], input=stdin, capture_output=True,
            encoding="utf-8", errors="replace", cwd=self.folder, env=self.environment(env),
            timeout=2 * DEADLINE_S)
        assert done.returncode >= 0 and not SANITIZER_REPORT.search(done.stderr), done
        return Result(done.returncode, done.stdout, done.stderr)

    def spawn(self, label, argv, env=None):
        """Start any program in the background."""
        return Process(self, label, argv, env).start()

    def controller(self, *args, start=True, **options):
        if self.on_postgresql:
            self.server = self.server or Postgresql(self)
            # The longest lease, as these tests stall and freeze a controller that has no standby.
            args = *args, "--lease=1m", "--database", self.server.url(self.server.new_database())
        controller = Controller(self, *args, **options)
        return controller.start() if start else controller

    def sanitizer_reports(self, pid="*"):
        texts = [path.read_text(errors="replace") for path in self.folder.glob(f"sanitizer.{pid}")]
        return [text[:8000] for text in texts if SANITIZER_REPORT.search(text)]

    def guards(self, folder=None):
        """The ids of the guards, and of their children, whose state folder is within `folder`.

        A guard is nobody's child, and outlives the agent on purpose.
        """
        within = f"{folder or self.folder}/".encode()
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                *_, option, state, _ = [b"", b"", *path.read_bytes().split(b"\0")]
                if option in (b"--start-guard", b"--guard") and (state + b"/").startswith(within):
                    found.append(int(path.parent.name))
        return found

    def kill_guards(self, folder=None):
        def none_is_left():
            guards = self.guards(folder)
            for pid in guards:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not guards
        wait_for(none_is_left, "the guards to end")

    def close(self):
        """End every process, and return what went wrong with any of them."""
        problems = []
        for process in reversed(self.processes):
            try:
                if process.child:
                    process.stop()
            except AssertionError as error:
                problems.append(str(error))
            if report := SANITIZER_REPORT.search(process.log):
                problems.append(f"{process.label}: {process.log[report.start():][:8000]}")
        self.kill_guards()
        problems += self.sanitizer_reports()
        for holder in self.held_ports:
            holder.close()
        return problems
