"""--database: the store on PostgreSQL, and what a controller refuses there."""
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from harness.namespace import skip_unless_allowed
from harness.servers.postgresql import PASSWORD, Postgresql
from harness.process import program


@pytest.fixture
def server(lab):
    return Postgresql(lab)


def refusal(lab, url, *args, data=None):
    controller = lab.controller("--database", url, *args, data=data, start=False).start(wait=False)
    assert controller.wait() == 1
    assert PASSWORD not in controller.log
    return controller.log


@pytest.mark.heavy
def test_the_stores_own_tests_pass(server):
    tests = Path(program("muster")).parents[1] / "tests/test-store-store"
    done = subprocess.run([tests, server.url(server.new_database())], capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_standby_needs_only_the_database_and_the_key(lab, server):
    database = server.new_database()
    first = lab.controller("--database", server.url(database))
    first.cli("secret", "set", "s", stdin='{"token": "hunter2"}')
    stored = "".join(server.sql("SELECT * FROM muster.records", database))
    assert "secret/s" in stored and "hunter2" not in stored and "PRIVATE KEY" not in stored
    assert not (first.data / "muster.db").exists()

    assert "muster.key is missing; copy it" in refusal(lab, server.url(database))
    (lab.folder / "wrong.key").write_text("x" * 32)
    assert "is not the one" in refusal(lab, server.url(database), "--key-file", "../wrong.key")

    second = lab.controller("--database", server.url(database), "--key-file",
                            first.data / "muster.key", start=False).start(wait=False)
    second.wait_log("standing by")
    assert [second.api("GET", path, token=None).status
            for path in ("/healthz", "/readyz", "/status")] == [200, 503, 503]
    first.stop()
    second.wait_log("is ready")
    shutil.copy(first.data / "admin.token", second.data)
    assert [each["name"] for each in second.items("/secrets")] == ["s"]
    assert (second.data / "ca.pem").read_text() == (first.data / "ca.pem").read_text()
    assert PASSWORD not in first.log + second.log


def test_without_its_database_a_leader_only_raises_the_alarm(lab, server):
    controller = lab.controller("--database", server.url(server.new_database()))
    agent = controller.agent("berlin")
    server.stop()
    controller.cli("subcloud", "add", "paris", status=1)
    wait_for(lambda: controller.api("GET", "/readyz").status == 503, "the lease to lapse")
    wait_for(lambda: "lease has lapsed" in controller.cli("alarm", "list").stdout, "the alarm")
    assert "lost its database" in controller.cli("status", status=1).stderr
    agent.wait_log("lost the link")

    server.start()
    wait_for(lambda: controller.api("GET", "/readyz").status == 200, "the next term")
    controller.cli("wait", "--for", "in-sync")
    assert controller.items("/alarms") == []
    assert [each["name"] for each in controller.items("/subclouds")] == ["berlin"]


def test_a_start_waits_for_the_server(lab, server):
    url = server.url(server.new_database())
    server.stop()
    controller = lab.controller("--database", url, start=False).start(wait=False)
    controller.wait_log("waiting for the database 127.0.0.1:")
    server.start()
    controller.wait_log("is ready")


def test_a_controller_that_cannot_start_gives_the_lease_up(lab, server):
    database = server.new_database()
    server.sql("ALTER ROLE muster CONNECTION LIMIT 1")
    controller = lab.controller("--database", server.url(database), start=False).start(wait=False)
    controller.wait_log("cannot start yet")
    wait_for(lambda: server.sql("SELECT 1 FROM muster.lease WHERE holder = ''", database))
    assert controller.api("GET", "/healthz", token=None).status == 200
    assert "standing by" not in controller.log

    # It has been let in before, so it waits out a change of the password too.
    server.sql("ALTER ROLE muster PASSWORD 'other'")
    wait_for(lambda: server.log.count("password authentication failed") >= 3)
    server.sql(f"ALTER ROLE muster PASSWORD '{PASSWORD}' CONNECTION LIMIT -1")
    controller.wait_log("is ready")


def test_the_lease_is_renewed_on_a_machine_that_has_been_suspended(lab, server):
    suspended_for_a_day = ["unshare", "--map-root-user", "--time", "--boottime=86400"]
    skip_unless_allowed(*suspended_for_a_day)
    database = server.new_database()
    lab.controller("--database", server.url(database), wrapper=suspended_for_a_day)
    wait_for(lambda: server.sql("SELECT 1 FROM muster.lease WHERE beat > 2", database), "renewals")


def test_mistakes_are_refused_by_name_and_change_nothing(lab, server):
    database = server.new_database()
    url = server.url(database)
    assert "password authentication failed" in refusal(lab, url.replace("muster:", "muster:x"))
    assert '"nowhere" does not exist' in refusal(lab, server.url("nowhere"))
    assert "malformed" in refusal(lab, url.replace("muster:", "muster:x@"))
    assert "malformed" in refusal(lab, url.replace("muster:", "muster:x@y:"))
    first_is_down = server.url("nowhere", f"{lab.port()},127.0.0.1:{server.port}")
    assert '"nowhere" does not exist' in refusal(lab, first_is_down)

    server.sql("CREATE SCHEMA muster AUTHORIZATION muster; CREATE TABLE muster.t (n INT)", database)
    assert "another program's" in refusal(lab, url)
    server.sql("DROP TABLE muster.t", database)

    sqlite = lab.controller()
    sqlite.stop()
    assert "has served a fleet" in refusal(lab, url, data=sqlite.data)

    leader = lab.controller("--database", url, "--lease", "3s")
    key = "--key-file", leader.data / "muster.key"
    assert "another controller leads" in refusal(lab, url, *key, "--lease", "1s",
                                                 "--reset-admin-token", data=sqlite.data)
    leader.stop()
    server.sql("UPDATE muster.schema_version SET version = version + 1", database)
    before = server.sql("SELECT * FROM muster.lease", database)
    assert f"{database}: written by a newer release" in refusal(lab, url, *key)
    assert server.sql("SELECT * FROM muster.lease", database) == before
