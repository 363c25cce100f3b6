"""What users did is kept for 400 days, and no flood of other events pushes it out."""
import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_for
from harness.backup import back_up, members_of, repacked, restore, successor
from harness.cluster import Cluster
from harness.events import Stream, add
from harness.wire import Wire, agent_credentials

EVENTS_MAX = 50_000


def event(event_type, entity, user=None, days_ago=0):
    time = datetime.now(timezone.utc) - timedelta(days=days_ago)
    return {"time": time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "type": event_type, "entity": entity, "message": "something", "user": user}


def alarms(count, subclouds):
    """So many events, spread over so many subclouds."""
    model = event("alarm-raised", "")
    return [{**model, "entity": f"subcloud=s{number % subclouds}.resource=c{number}"}
            for number in range(count)]


def backup_with(controller, before=(), after=()):
    """A backup of the controller in which these events come before and after its own. They are
    numbered in place."""
    members = members_of(back_up(controller))
    records = [json.loads(line) for line in members["records.jsonl"].splitlines()]
    own = [each["body"] for each in records if each["key"].startswith("event/")]
    records = [each for each in records if not each["key"].startswith("event/")]
    for seq, body in enumerate([*before, *own, *after], 1):
        body["seq"] = seq
        records.append({"key": f"event/{seq:016}", "body": body})
    records.sort(key=lambda each: each["key"])
    members["records.jsonl"] = "".join(json.dumps(each) + "\n" for each in records).encode()
    manifest = {**json.loads(members["manifest.json"]), "records": len(records)}
    members["manifest.json"] = json.dumps(manifest).encode()
    path = controller.lab.folder / "altered.tar"
    path.write_bytes(repacked(members))
    return path


def restored(old, backup):
    old.stop()
    new = successor(old)
    restore(new, backup)
    return new.start()


def raise_alarms(controller, checks, subclouds):
    """Each check fails on each subcloud, as it names a label that none has."""
    unusable = {"kind": "file", "path": "/${labels.missing}", "absent": True}
    for number in range(subclouds):
        assert controller.api("POST", f"/subclouds/n{number}/hosts", {"hosts": {"h": {}}}).ok
    names = [f"c{number}" for number in range(checks)]
    assert controller.api("POST", "/apply", {"checks": dict.fromkeys(names, unusable)}).ok


@pytest.mark.heavy
def test_a_flood_of_alarms_pushes_out_nothing_that_a_user_did(controller):
    first = add(controller, "first")
    raise_alarms(controller, checks=500, subclouds=101)
    assert controller.get("/events", type="alarm-raised", limit=1)["total"] < 500 * 101
    changes = controller.items("/events", user="admin", limit=1000)
    assert changes[0] == first and len(changes) == 1 + 101 + 1
    assert controller.items("/events", subcloud="first") == [first]
    assert controller.cli_json("event", "list", "--user", "admin") == changes

    stream = Stream(controller, "user=admin&after=0")
    assert [stream.event() for _ in changes] == changes
    behind = Stream(controller, last_id=changes[-1]["seq"])
    assert behind.message()["event"] == "gap" and behind.event()["type"] == "alarm-raised"


@pytest.mark.both_databases
def test_what_users_did_is_kept_for_400_days_and_the_rest_for_30(controller):
    expired = [event("host-locked", "subcloud=old", "ann", days_ago=401) for _ in range(1001)]
    kept = [event("host-locked", f"subcloud=s{number % 2}", "ann", days_ago=399)
            for number in range(2001)]
    by_owner = event("user-token-reset", "user=admin", days_ago=31)
    by_others = [event("rollout-started", "rollout=1", "(automatic)", days_ago=31),
                 event("host-joined", "subcloud=a.host=b", days_ago=31)]
    controller = restored(controller, backup_with(controller, [*expired, *kept, *by_others,
                                                               by_owner]))
    wait_for(lambda: controller.get("/events", subcloud="old")["total"] == 0)
    events = controller.items("/events", limit=1000)
    assert events[:len(kept) + 1] == [*kept, by_owner]
    assert controller.items("/events", limit=700, order="desc") == events[::-1]
    for order in "asc", "desc":
        for cursor in 0, kept[5]["seq"], by_owner["seq"], events[-1]["seq"]:
            page = controller.get("/events", limit=1, order=order, cursor=cursor)
            ahead = ([each for each in events if each["seq"] > cursor] if order == "asc" else
                     [each for each in events[::-1] if each["seq"] < cursor])
            assert (page["items"], page["total"]) == (ahead[:1], len(events))
    assert controller.items("/events", select="subcloud=s1", after=kept[-5]["seq"]) == kept[-4::2]

    stream = Stream(controller, last_id=kept[-2]["seq"])
    assert stream.event() == kept[-1]
    assert stream.message()["event"] == "gap" and stream.event() == by_owner

    assert controller.restart().items("/events", user="ann", limit=1000) == kept
    backup = back_up(controller, "again.tar")
    assert b"subcloud=old" not in members_of(backup)["records.jsonl"]
    again = restored(controller, backup)
    assert again.items("/events", user="ann", limit=1000) == kept


@pytest.mark.heavy
def test_a_standby_takes_over_what_users_did(lab):
    with closing(Cluster(lab)) as cluster:
        old = event("host-locked", "subcloud=a", "ann", days_ago=399)
        body = json.dumps({**old, "seq": 1})
        cluster.server.sql(f"UPDATE muster.records SET body = '{body}' WHERE key = 'event/{1:016}'",
                           cluster.database)
        latest = add(cluster.first, "latest")
        cluster.first.stop()
        leader = cluster.leader(cluster.second)
        assert leader.items("/events", user="ann") == [{**old, "seq": 1}]
        assert leader.items("/events", subcloud="latest") == [latest]


def test_the_expired_event_of_the_last_change_does_not_come_back(controller):
    controller.apply("checks: {motd: {kind: file, path: /etc/motd, content: hello}}")
    controller.agent("berlin")
    wait_for(lambda: controller.items("/events", type="alarm-raised"))
    [joined] = controller.items("/events", type="host-joined")
    controller.stop()
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        database.execute("DELETE FROM records WHERE key = ?", [f"event/{joined['seq']:016}"])
    assert controller.start().items("/events", type="host-joined") == []


@pytest.mark.heavy
def test_a_host_that_floods_pushes_out_only_its_own_events(controller):
    agent = controller.agent("berlin")
    agent.stop()
    controller.stop()
    quiet = alarms(2000, subclouds=100)
    flood = [event("host-rebooted", "subcloud=berlin.host=host-1")] * (EVENTS_MAX - 2000)
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        database.executemany("INSERT INTO records VALUES (?, ?)", (
            (f"event/{seq:016}", json.dumps({**body, "seq": seq}))
            for seq, body in enumerate(quiet + flood, 1000)))
    controller.start()
    for boot in range(20):
        with Wire.dial(controller.agent_port, agent_credentials(agent)) as wire:
            wire.send("hello", protocol=1, boot_id=f"boot-{boot}")
            wire.expect("welcome")
    newest = controller.get("/events", type="host-rebooted", order="desc", limit=1)["items"][0]
    assert newest["message"].endswith("boot-19")
    assert controller.get("/events", select="subcloud=s*", limit=1)["total"] == len(quiet)

    # A follower that has missed some of the flood is told so, by the next run too.
    stream = Stream(controller.restart(), last_id=1000 + len(quiet) - 1)
    assert stream.message()["event"] == "gap" and stream.event()["type"] == "host-rebooted"
