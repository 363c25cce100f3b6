"""A real PostgreSQL server on loopback, in the test's own folder."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from .process import REPOSITORY, Process
from .waiting import wait_for

PASSWORD = "data-base-word"
# It refuses to run as root. This changes the name that it sees, and none of its rights.
NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def tool(name):
    for root in REPOSITORY / "build-test/tools", Path("/"):
        if found := sorted(root.glob(f"usr/lib/postgresql/*/bin/{name}")):
            return found[-1]
    pytest.fail("PostgreSQL is missing; scripts/test fetches it")


class Postgresql(Process):
    """Its locale does not sort by bytes, and its databases belong to a role with no privileges."""

    def __init__(self, lab):
        super().__init__(lab, "postgres", [])
        self.port = lab.port()
        data = self.folder / "data"
        subprocess.run([*NOT_ROOT, tool("initdb"), "--pgdata", data, "--username=boss", "--no-sync",
                        "--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8",
                        "--locale=C", "--locale-provider=icu", "--icu-locale=en"],
                       check=True, capture_output=True)
        self.argv = [*NOT_ROOT, tool("postgres"), "-D", data, "-h", "127.0.0.1", "-p", self.port,
                     "-k", self.folder, "-c", "fsync=off", "-c", "jit=off"]
        self.start().sql(f"CREATE ROLE muster LOGIN PASSWORD '{PASSWORD}'")
        self.databases = 0

    def start(self):
        super().start()
        wait_for(lambda: "ready to accept" in self.run_log or not self.running, "PostgreSQL")
        assert self.running, self.run_log
        return self

    def stop(self, number=signal.SIGINT):
        """SIGTERM would wait for its clients to leave."""
        super().stop(number)

    def sql(self, statement, database="postgres"):
        """The rows that it gives the superuser, as lines."""
        done = subprocess.run(
            [tool("psql"), "-XAtq", "-h", self.folder, "-p", str(self.port), "-U", "boss", "-d",
             database, "-c", statement], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def new_database(self):
        self.databases += 1
        self.sql(f"CREATE DATABASE fleet{self.databases} OWNER muster")
        return f"fleet{self.databases}"

    def url(self, database, port=None):
        return f"postgresql://muster:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"
