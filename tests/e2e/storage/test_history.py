"""History in the database and in backups, the files that it keeps, and `muster revert`."""
import hashlib
import json
import os
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_for
from harness.backup import back_up, members_of, restore, successor
from harness.clock import Clock
from harness.cluster import Cluster
from harness.servers.prometheus import metrics


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def set_motd(controller, text, mode="0644"):
    """Make a stored file the content of a check, and return the revision of that."""
    (controller.lab.folder / "motd").write_text(text)
    fleet = f"checks: {{motd: {{kind: file, path: /etc/motd, source: motd, mode: '{mode}'}}}}"
    return controller.apply(fleet, "-o", "json").json["revision"]


def revisions(controller, *flags):
    return [entry["revision"] for entry in controller.cli_json("history", *flags)]


def sql(controller, statement):
    """The first column of the result, on either database."""
    if "--database" in controller.argv:
        url = controller.argv[controller.argv.index("--database") + 1]
        return controller.lab.server.sql(statement.replace(" records", " muster.records"),
                                         url.rpartition("/")[2])
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        return [row[0] for row in database.execute(statement)]


def put_records(controller, records):
    """`records` has texts by key."""
    rows = [f"('{key}', '{text}')" for key, text in records.items()]
    for start in range(0, len(rows), 200):
        sql(controller, f"INSERT INTO records VALUES {', '.join(rows[start:start + 200])} "
                        "ON CONFLICT (key) DO UPDATE SET body = excluded.body")


def entry_record(revision, days_ago, user="admin"):
    time = datetime.now(timezone.utc) - timedelta(days=days_ago)
    return {f"history/entry/{revision:016}": json.dumps(
        {"revision": revision, "time": time.isoformat(), "user": user, "message": "old",
         "changes": []})}


def end_grace(controller):
    """As if nothing had claimed a stored file for years."""
    for path in (controller.data / "files").iterdir():
        os.utime(path, (0, 0))
    if "--database" in controller.argv:
        sql(controller, "UPDATE muster.files SET stored_wall_ms = 0")


def has_file(controller, text):
    return (controller.data / "files" / sha256(text)).exists()


def upload_stray(controller):
    """A file that nothing names. When it goes, a collection has run."""
    assert controller.api("PUT", f"/files/{sha256('stray')}", b"stray").ok


@pytest.mark.both_databases
def test_history_tells_who_changed_what_and_revert_takes_it_back(controller):
    first = set_motd(controller, "hello\nworld\n")
    then = controller.cli_json("export")
    ann = {"MUSTER_TOKEN": controller.cli_json("user", "create", "ann", "--role", "admin")["token"]}
    second = set_motd(controller, "hello\nmoon\n", mode="0600")
    controller.apply("{vars: {a: 1}, groups: {new: {}}}", env=ann)

    entries = controller.restart().cli_json("history")
    assert [(each["user"], [change["name"] for change in each["changes"]]) for each in entries] == [
        ("admin", ["motd"]), ("admin", ["ann"]), ("admin", ["motd"]), ("ann", ["a", "new"])]
    assert revisions(controller, "--user", "ann") == [entries[3]["revision"]]
    assert revisions(controller, "--since", entries[2]["time"],
                     "--until", entries[2]["time"]) == [second]
    assert revisions(controller, "--since", "2020-01-01", "--until", "1d") == []
    assert f"\n{second} " in controller.cli("history", "--since", "1d").stdout

    [change] = controller.cli_json("history", "show", second)["changes"]
    assert (change["before"]["mode"], change["after"]["mode"]) == ("0644", "0600")
    shown = controller.cli("history", "show", second).stdout
    assert "0644 -> 0600" in shown and "-world\n" in shown and "+moon\n" in shown

    now = controller.cli_json("export")
    report = controller.cli_json("revert", first, "--dry-run")
    assert (report["changed"], report["deleted"], report["dry_run"]) == (1, 2, True)
    shown = controller.cli("revert", first, "--dry-run").stdout
    assert "0600 -> 0644" in shown and "-moon\n+world\n" in shown
    assert controller.cli_json("export") == now
    reverted = controller.cli_json("revert", first, "-m", "the moon & back", env=ann)["revision"]
    assert controller.cli_json("export") == then
    last = controller.cli_json("history")[-1]
    assert (last["revision"], last["user"], last["message"]) == (reverted, "ann", "the moon & back")
    controller.cli("revert", reverted - 1)
    assert controller.cli_json("export") == now


def test_what_cannot_be_shown_or_reverted_is_refused(controller):
    empty = controller.cli_json("export")
    first = set_motd(controller, "one\n")
    second = set_motd(controller, "two\n")
    (controller.data / "files" / sha256("one\n")).unlink()
    for status, args, words in [
        (1, ["revert", second + 1], f"the present one is {second}"),
        (1, ["revert", first - 2], f"the earliest that can be reverted to is {first - 1}"),
        (1, ["revert", first], "no longer has the content that motd"),
        (1, ["revert", first, "--dry-run"], "no longer has the content that motd"),
        (2, ["revert", "HEAD"], "is not a revision"),
        (1, ["history", "show", first - 1], "history has no entry"),
        (2, ["history", "shwo", first], 'did you mean "show"'),
        (2, ["history", "--since", "2026-02-30"], '--since: "2026-02-30" is not a time'),
    ]:
        assert words in controller.cli(*args, status=status).stderr
    for path in "/history?until=soon", "/history?cursor=1", "/history/x":
        assert controller.api("GET", path).status == 400
    assert controller.cli_json("revert", second)["revision"] == second
    controller.cli("revert", first - 1)
    assert controller.cli_json("export") == empty


def test_a_large_change_is_shown_in_part_and_reverted_whole(controller):
    def apply(value):
        subclouds = {f"s{number}": {"labels": {"v": value}} for number in range(4500)}
        return controller.api("POST", "/apply", {"subclouds": subclouds}).json["revision"]
    first, second = apply("old"), apply("new")
    entry = controller.get(f"/history/{second}")
    assert (len(entry["changes"]), entry["values_left_out"]) == (1000, 3500)
    assert all(change["before"]["labels"] == {"v": "old"} for change in entry["changes"])

    # A client that leaves while history is read takes nothing along.
    with socket.create_connection(("127.0.0.1", controller.api_port)) as client:
        client.sendall(f"GET /api/v1/history/{second} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                       f"Authorization: Bearer {controller.token}\r\n\r\n".encode())
    assert controller.cli_json("revert", first)["changed"] == 4500


def test_a_revert_is_refused_if_a_change_slips_in_after_history_was_read(controller):
    first = set_motd(controller, "one\n")
    set_motd(controller, "two\n")
    with ThreadPoolExecutor() as threads:
        with closing(sqlite3.connect(controller.data / "muster.db")) as database:
            database.execute("BEGIN IMMEDIATE")  # The next commit waits, and readers do not.
            slipped = [threads.submit(controller.api, "POST", "/apply", {"vars": {name: "1"}})
                       for name in "ab"]
            wait_for(lambda: metrics(controller)["muster_writer_queue_length"] > 0)
            os.utime(needed := controller.data / "files" / sha256("one\n"), (0, 0))
            revert = threads.submit(controller.api, "POST", "/revert", {"revision": first})
            wait_for(lambda: needed.stat().st_mtime > 0, "the revert to claim its file")
        assert all(each.result().ok for each in slipped)
        assert revert.result().status == 409 and "changed the fleet" in revert.result().text
    report = controller.cli_json("revert", first)
    assert (report["changed"], report["deleted"]) == (1, 2)


@pytest.mark.both_databases
def test_a_restore_brings_history_back_and_repeats_no_revision(controller):
    first = set_motd(controller, "one\n")
    then = controller.cli_json("export")
    second = set_motd(controller, "two\n")
    entries, shown = controller.cli_json("history"), controller.get(f"/history/{second}")
    backup = back_up(controller)
    assert members_of(backup)["files/" + sha256("one\n")] == b"one\n"
    lost = set_motd(controller, "three\n")

    controller.stop()
    new = successor(controller)
    restore(new, backup)
    assert new.start().cli_json("history") == entries and new.get(f"/history/{second}") == shown
    assert new.status()["revision"] > lost
    assert "restored from a backup" in new.cli("revert", lost, status=1).stderr
    reverted = new.cli_json("revert", first)["revision"]
    assert new.cli_json("export") == then and revisions(new) == [first, second, reverted]


@pytest.mark.both_databases
def test_entries_expire_after_400_days_and_keep_their_files_until_then(controller):
    controller.stop()
    put_records(controller, {"meta/revision": json.dumps({"revision": 1000})})
    controller.start()
    first, second, third = (set_motd(controller, text) for text in ("one", "two", "three"))
    controller.stop()
    old = {key: text for revision in (*range(1, 150), first, second)
           for key, text in entry_record(revision, days_ago=401).items()}
    put_records(controller, {**old, **entry_record(third, days_ago=399)})
    controller.start()
    wait_for(lambda: revisions(controller) == [third])
    assert sql(controller, "SELECT key FROM records WHERE key LIKE 'history/%' ORDER BY key") == [
        f"history/entry/{third:016}", f"history/files/{third:016}",
        f"history/values/{third:016}/000000"]

    controller.stop()
    end_grace(controller)
    controller.start()
    wait_for(lambda: not has_file(controller, "one"))
    controller.restart()  # So that the collection has ended.
    assert "does not go back" in controller.cli("revert", first, status=1).stderr
    assert controller.cli_json("revert", second)["changed"] == 1


def test_deleting_a_patch_spares_a_file_that_history_names(lab, publisher):
    controller = lab.controller("--patch-key", publisher.public)
    named, other = publisher.build("named"), publisher.build("other")
    (lab.folder / "copy").write_bytes(named.read_bytes())
    fleet = "checks: {motd: {kind: file, path: /etc/motd, source: copy}}"
    first = controller.apply(fleet, "-o", "json").json["revision"]
    set_motd(controller, "one")
    controller.cli("patch", "upload", named, other)
    controller.cli("patch", "delete", "named", "other")
    stored = controller.data / "files" / hashlib.sha256(other.read_bytes()).hexdigest()
    wait_for(lambda: not stored.exists())
    assert controller.cli_json("revert", first)["changed"] == 1


def test_a_clock_that_has_leapt_expires_nothing(lab):
    clock = Clock(lab)
    controller = lab.controller(env=clock.env)
    controller.agent("berlin")
    set_motd(controller, "one")
    before = revisions(controller)
    controller.stop()
    put_records(controller, entry_record(1, days_ago=401))
    clock.set("+500d")
    controller.start()
    wait_for(lambda: 1 not in revisions(controller))
    assert revisions(controller) == before


@pytest.mark.both_databases
def test_damaged_history_stops_no_start_and_costs_no_file(controller):
    first = set_motd(controller, "one")
    second = set_motd(controller, "two")
    upload_stray(controller)
    controller.stop()
    put_records(controller, {key: "damaged" for key in sql(
        controller, "SELECT key FROM records WHERE key LIKE 'history/%'")})
    end_grace(controller)
    controller.start().wait_log("cannot bring the stored files up to date")
    assert has_file(controller, "one") and has_file(controller, "stray")
    for args in ["history"], ["history", "show", second], ["revert", first]:
        assert "cannot read history" in controller.cli(*args, status=1).stderr


def test_a_long_history_comes_in_pages(controller):
    controller.stop()
    records = {key: text for revision in range(1, 451)
               for key, text in entry_record(revision, 1, f"user{revision % 2}").items()}
    put_records(controller, {**records, "meta/revision": json.dumps({"revision": 450})})
    controller.start()
    for limit in 75, 200, 1000:
        items = controller.items("/history", user="user0", limit=limit)
        assert [each["revision"] for each in items] == list(range(2, 451, 2))
    page = controller.get("/history", limit=1)
    assert page["total"] == controller.get("/history", limit=1, cursor=page["next"])["total"] == 450


@pytest.mark.heavy
def test_a_standby_takes_over_history_and_its_files(lab):
    with closing(Cluster(lab)) as cluster:
        first = set_motd(cluster.first, "one\n")
        second = set_motd(cluster.first, "two\n")
        upload_stray(cluster.first)
        cluster.server.sql("UPDATE muster.files SET stored_wall_ms = 0", cluster.database)
        cluster.first.stop()
        leader = cluster.leader(cluster.second)
        kept, stored = {sha256("one\n"), sha256("two\n")}, "SELECT sha256 FROM muster.files"
        wait_for(lambda: set(cluster.server.sql(stored, cluster.database)) == kept)
        assert "-one\n" in leader.cli("history", "show", second).stdout
        assert leader.cli_json("revert", first)["changed"] == 1
