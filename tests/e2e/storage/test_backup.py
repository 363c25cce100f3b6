"""`muster backup` and `musterd --restore`: the file, the databases, and what is refused."""
import hashlib
import http.client
import json
import os
import random
import signal
import subprocess

import pytest

from harness import DEADLINE_S, wait_for
from harness.backup import back_up, declared, members_of, repacked, restore, successor
from harness.identity import events_of
from harness.servers.postgresql import PASSWORD, Postgresql

MOTD = "checks: {motd: {kind: file, path: /etc/motd, source: motd}}"


def store_file(controller, content):
    (controller.lab.folder / "motd").write_bytes(content)
    controller.apply(MOTD)
    return hashlib.sha256(content).hexdigest()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start_download(controller):
    """A backup of which only the head of the reply has been read."""
    connection = http.client.HTTPConnection("127.0.0.1", controller.api_port, timeout=DEADLINE_S)
    connection.request("POST", "/api/v1/backup",
                       headers={"Authorization": f"Bearer {controller.token}"})
    reply = connection.getresponse()
    assert reply.status == 200
    return connection, reply


def test_a_backup_is_a_private_archive_that_ordinary_tools_check(lab, controller):
    sha256 = store_file(controller, b"hello\n")
    controller.apply(f"checks: {{other: {{kind: file, path: /a, sha256: {'a' * 64}}}}}")
    controller.cli("secret", "set", "s", stdin="hunter2")
    alice = controller.cli("user", "create", "alice", "--role", "admin").stdout.strip()
    reader = controller.cli("user", "create", "bob", "--role", "reader").stdout.strip()
    assert controller.api("POST", "/backup", token=reader).status == 403

    report = controller.cli_json("backup", "b.tar", env={"MUSTER_TOKEN": alice})
    backup = lab.folder / "b.tar"
    assert backup.stat().st_mode & 0o777 == 0o600 and (report["format"], report["files"]) == (1, 1)
    assert list(members_of(backup)) == ["manifest.json", "muster.key", "records.jsonl",
                                        f"files/{sha256}", "SHA256SUMS"]
    assert b"hunter2" not in backup.read_bytes() and b"PRIVATE KEY" not in backup.read_bytes()
    subprocess.run("mkdir out && tar -xf b.tar -C out && cd out && sha256sum -c SHA256SUMS",
                   shell=True, cwd=lab.folder, check=True)
    assert [event["user"] for event in events_of(controller, "backup-")] == ["alice"]
    assert "regular file" in controller.cli("backup", "out", status=2).stderr
    assert "cannot create" in controller.cli("backup", "no/such/b.tar", status=1).stderr


def test_one_at_a_time_and_a_broken_transfer_is_no_backup(lab, controller):
    sha256 = store_file(controller, random.Random(1).randbytes(24 << 20))  # More than sockets hold.
    connection, reply = start_download(controller)
    assert "another backup is under way" in controller.cli("backup", "b.tar", status=1).stderr
    controller.cli("subcloud", "add", "meanwhile")
    reply.close()
    connection.close()
    wait_for(lambda: controller.cli("backup", "b.tar", status=None).status == 0)
    good = (lab.folder / "b.tar").read_bytes()

    (controller.data / "files" / sha256).write_text("rotten")
    assert "broke off" in controller.cli("backup", "b.tar", status=1).stderr
    assert f"files/{sha256} is damaged" in controller.log
    assert [path.read_bytes() == good for path in lab.folder.glob("b.tar*")] == [True]

    store_file(controller, random.Random(2).randbytes(24 << 20))
    connection, reply = start_download(controller)
    controller.stop()
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        reply.read()
    connection.close()


@pytest.mark.heavy
def test_a_fleet_moves_from_sqlite_to_sqlite_to_postgresql_and_back(lab, controller):
    server = Postgresql(lab)
    url = server.url(server.new_database())
    agent = controller.agent("berlin")
    store_file(controller, b"hello\n")
    controller.cli("secret", "set", "s", stdin="hunter2")
    before, token = declared(controller), controller.token
    key = (controller.data / "muster.key").read_text()
    (own_key := lab.folder / "own.key").write_text("another key " * 4)

    for flags in [], ["--database", url], ["--key-file", own_key]:
        backup = back_up(controller)
        controller.stop()
        controller = successor(controller, *flags)
        assert PASSWORD not in restore(controller, backup)
        if own_key in flags:
            assert not (controller.data / "muster.key").exists()
        else:
            assert (controller.data / "muster.key").read_text() == key
        controller.start()
        assert declared(controller) == before and controller.api("GET", "/users", token=token).ok
        assert lab.run("muster", "status",
                       env={"MUSTER_CONFIG": controller.data / "client.yaml"}).status == 0
        agent.write("/etc/motd", "drifted")
        controller.wait_host("berlin", "host-1", "available")
        controller.cli("rollout", "start", "motd", "--wait")
        assert agent.path("/etc/motd").read_text() == "hello\n"

    rows = server.sql("SELECT * FROM muster.records", "fleet1")
    late = lab.controller("--database", url, start=False)
    assert "holds a fleet already" in restore(late, backup, status=1)
    assert server.sql("SELECT * FROM muster.records", "fleet1") == rows and not contents(late.data)


def test_a_bad_backup_is_refused_by_name_and_nothing_is_touched(lab, controller):
    sha256 = store_file(controller, b"hello\n" * 1000)
    backup = back_up(controller)
    controller.stop()
    whole, members = backup.read_bytes(), members_of(backup)
    manifest, records = json.loads(members["manifest.json"]), members["records.jsonl"]

    def changed(name, body, resum=True):
        return repacked({**members, name: body}, resum)

    def with_manifest(**keys):
        return changed("manifest.json", json.dumps({**manifest, **keys}).encode())

    cases = [
        (b"", "not a backup"), (b"text\n" * 500, "not a backup"),
        *((whole[:length], "truncated") for length in (1024, len(whole) // 2, -1024, -1)),
        (changed("records.jsonl", records.replace(b"motd", b"mold"), False), "do not match"),
        (changed(f"files/{sha256}", b"other"), "does not have that hash"),
        (with_manifest(format=2), "newer release"), (with_manifest(schema=999), "newer release"),
        (changed("muster.key", b"x" * 64), "authority/roots cannot be read"),
        (changed("records.jsonl", records + b'{"key":"z/z","body":{}}\n'), "no such record"),
        (changed("records.jsonl", records + records), "not in the order"),
        (changed("records.jsonl", b""), "no CA"),
    ]
    before = contents(controller.data)
    for content, words in cases:
        (lab.folder / "bad.tar").write_bytes(content)
        said = restore(controller, "bad.tar", status=1)
        assert "cannot restore bad.tar" in said and words in said
        assert contents(controller.data) == before
    fresh = lab.controller(start=False)
    assert "no CA" in restore(fresh, "bad.tar", status=1) and not fresh.data.exists()
    assert "cannot open" in restore(fresh, "missing.tar", status=1)
    assert lab.run("musterd", "--data", fresh.data, "--restore", backup,
                   "--reset-admin-token").status == 2
    assert "another musterd" in restore(controller.start(), backup, status=1)


@pytest.mark.parametrize("fate", ["killed", "damaged"])
def test_the_database_that_a_restore_replaces_is_kept(lab, controller, fate):
    controller.cli("subcloud", "add", "early")
    backup, token = back_up(controller), controller.token
    controller.cli("subcloud", "add", "late")
    sha256 = store_file(controller, b"late")
    controller.kill()
    if fate == "damaged":
        (controller.data / "muster.db-wal").write_text("junk" * 2000)
        (controller.data / "muster.db").write_text("junk" * 2000)

    said = restore(controller, backup)
    [aside] = controller.data.glob("replaced-*")
    assert str(aside) in said and (aside / "files" / sha256).read_text() == "late"
    assert [each["name"] for each in controller.start().items("/subclouds")] == ["early"]
    assert controller.token == token
    if fate == "damaged":
        assert (aside / "muster.db").read_text() == "junk" * 2000
    else:
        kept = lab.controller(data=aside)
        assert [each["name"] for each in kept.items("/subclouds")] == ["early", "late"]


def test_a_restore_that_is_killed_midway_leaves_the_old_fleet(lab, controller):
    backup = back_up(controller)
    controller.cli("subcloud", "add", "late")
    controller.stop()
    # It stops dead when it opens this pipe, with the files unpacked and the records planned.
    token_file = controller.data / "admin.token"
    token = token_file.read_text()
    token_file.unlink()
    os.mkfifo(token_file)
    (controller.data / "files").rmdir()
    restoring = lab.spawn("restore", [*controller.argv, "--restore", backup])
    wait_for((controller.data / "files").exists)
    restoring.send(signal.SIGKILL)
    assert restoring.wait() == -signal.SIGKILL
    token_file.unlink()
    token_file.write_text(token)
    (controller.data / "muster.db.restoring").write_text("as a later kill would have left it")

    assert len(controller.start().items("/subclouds")) == 1
    controller.stop()
    restore(controller, backup)
    assert controller.start().items("/subclouds") == []
