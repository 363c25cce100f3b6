"""A real PostgreSQL server on loopback, in the test's own folder."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from ..process import REPOSITORY, Process
from ..waiting import wait_for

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

    def __init__(self, lab, primary=None):
        """With a `primary`, it is a replica of that."""
        super().__init__(lab, "postgres", [])
        self.port = lab.port()
        self.databases = 0
        data = self.folder / "data"
        if primary:
            make = [tool("pg_basebackup"), "-h", primary.folder, "-p", str(primary.port),
                    "--write-recovery-conf", "--checkpoint=fast"]
        else:
            make = [tool("initdb"), "--auth-local=trust", "--auth-host=scram-sha-256",
                    "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        subprocess.run([*NOT_ROOT, *make, "--pgdata", data, "--username=boss", "--no-sync"],
                       check=True, capture_output=True)
        self.argv = [*NOT_ROOT, tool("postgres"), "-D", data, "-h", "127.0.0.1", "-p", self.port,
                     "-k", self.folder, "-c", "fsync=off", "-c", "jit=off"]
        self.start()
        if not primary:
            self.sql(f"CREATE ROLE muster LOGIN PASSWORD '{PASSWORD}'")

    def start(self):
        super().start()
        wait_for(lambda: "ready to accept" in self.run_log or not self.running, "PostgreSQL")
        assert self.running, self.run_log
        return self

    def stop(self, number=signal.SIGINT):
        """SIGTERM would wait for its clients to leave."""
        super().stop(number)

    def psql(self, statement, database="postgres"):
        return [tool("psql"), "-XAtq", "-h", self.folder, "-p", str(self.port), "-U", "boss", "-d",
                database, "-c", statement]

    def sql(self, statement, database="postgres"):
        """The rows that it gives the superuser, as lines."""
        done = subprocess.run(self.psql(statement, database), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def synchronous_replica(self):
        replica = Postgresql(self.lab, self)
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        wait_for(lambda: self.sql("SELECT sync_state FROM pg_stat_replication") == ["sync"],
                 "the replica to be synchronous")
        return replica

    def new_database(self):
        self.databases += 1
        self.sql(f"CREATE DATABASE fleet{self.databases} OWNER muster")
        return f"fleet{self.databases}"

    def url(self, database, port=None):
        return f"postgresql://muster:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"
