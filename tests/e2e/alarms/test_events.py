"""The event log, its stream, and following it."""
import json
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing

import yaml

from harness import REPOSITORY, Namespace, program, wait_for
from harness.events import Stream, add
from harness.servers.prometheus import metrics


def test_every_change_is_an_event_that_names_its_user(controller):
    token = controller.cli("user", "create", "deploy", "--role", "admin").stdout.strip()
    join_id = controller.api("POST", "/join-tokens", {"group": "default"}).json["id"]
    before = controller.items("/history")[-1]["revision"]
    changes = [
        ("POST", "/apply", {"subclouds": {"other": {}}, "vars": {"a": "b"}}),
        ("POST", "/revert", {"revision": before}),
        ("POST", "/subclouds", {"name": "x"}),
        ("PATCH", "/subclouds/x", {"labels": {"a": "b"}}),
        ("POST", "/subclouds/x/hosts", {"hosts": {"x": {}}}),
        ("PATCH", "/subclouds/x/hosts/x", {"admin": "locked"}),
        ("PUT", "/suppressions/host-locked", None),
        ("DELETE", "/suppressions/host-locked", None),
        ("DELETE", "/subclouds/x/hosts/x", None),
        ("DELETE", "/subclouds/x", None),
        ("POST", "/users", {"name": "x", "role": "reader"}),
        ("DELETE", "/users/x", None),
        ("PUT", "/secrets/x", {"value": "hush-hush"}),
        ("DELETE", "/secrets/x", None),
        ("POST", "/join-tokens", {"group": "default"}),
        ("DELETE", f"/join-tokens/{join_id}", None),
        ("POST", "/backup", None),
        ("POST", "/ca/rotate", {}),
    ]
    for count, (method, path, body) in enumerate(changes, 1):
        reply = controller.api(method, path, body, token=token)
        assert reply.ok, reply.text
        assert controller.get("/events", user="deploy")["total"] == count, (method, path)
    assert "hush-hush" not in json.dumps(controller.items("/events"))

    # Rollouts and patches have tests of their own, and the rest change nothing in the fleet.
    others = ("audits", "rollouts", "patches", "files", "missing-files", "sign-in")
    paths = yaml.safe_load((REPOSITORY / "docs/openapi.yaml").read_text())["paths"]
    documented = [(method, path) for path in paths for method in paths[path]
                  if method not in ("get", "parameters") and not path.endswith("/diff")
                  and not path.removeprefix("/api/v1/").startswith(others)]
    assert len(documented) == len(changes), documented


def test_steering_a_rollout_makes_events_that_name_the_user(controller):
    token = controller.cli("user", "create", "deploy", "--role", "admin").stdout.strip()
    controller.agent("berlin").stop()  # So that the rollout waits.
    controller.apply("checks: {odd: {kind: command, run: ['false'], fix: ['true']}}")
    rollout = controller.api("POST", "/rollouts", {"checks": ["odd"]}, token=token)
    assert rollout.ok, rollout.text
    for verb in "pause", "resume", "abort":
        assert controller.api("POST", f"/rollouts/{rollout.json['id']}/{verb}", token=token).ok
    assert [each["message"].split()[0] for each in controller.items("/events", user="deploy")] == [
        "started", "paused", "resumed", "aborted"]


def test_events_are_listed_in_either_order_and_filtered(controller):
    first, second, third = (add(controller, name) for name in ("a", "a.b", "c"))
    controller.cli("subcloud", "delete", "c")
    events = controller.items("/events", limit=2)
    assert [each["seq"] for each in events] == sorted({each["seq"] for each in events})
    assert controller.items("/events", limit=2, order="desc") == events[::-1]
    assert controller.items("/events", type=first["type"], after=first["seq"]) == [second, third]
    assert controller.items("/events", subcloud="a") == [first]
    assert controller.items("/events", entity="subcloud=a.b") == [second]
    assert controller.items("/events", select="subcloud=c") == events[-2:]
    assert controller.cli_json("event", "list") == events
    assert controller.cli_json("event", "list", "--last", "2") == events[-2:]
    assert third["message"] in controller.cli("event", "list", "--user", "admin").stdout
    for path in ("/events?cursor=x", "/events?after=-1", "/events/stream?after=x"):
        assert "seq of an event" in controller.api("GET", path).json["detail"]
    assert controller.restart().items("/events")[:len(events)] == events


def test_a_stream_starts_now_or_where_it_is_told(controller):
    first, second = add(controller, "a"), add(controller, "b")
    live = Stream(controller)
    assert live.reply.headers["Content-Type"] == "text/event-stream"
    assert live.message() == {"": "keepalive", "id": str(second["seq"])}
    narrow = Stream(controller, "subcloud=d")
    third, fourth = add(controller, "c"), add(controller, "d")
    assert (live.event(), live.event(), narrow.event()) == (third, fourth, fourth)
    assert Stream(controller, f"after={first['seq']}").event() == second
    assert Stream(controller, "after=0", last_id=second["seq"]).event() == third
    controller.stop()
    assert b"data" not in narrow.reply.read()  # Which raises unless the body ends properly.


def test_a_stream_says_when_it_cannot_resume(controller):
    old, _, kept = (add(controller, name) for name in "abc")
    controller.stop()
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        database.execute("DELETE FROM records WHERE key > 'event/' AND key < ?",
                         [f"event/{kept['seq']:016}"])
    stream = Stream(controller.start(), last_id=old["seq"])
    assert stream.message()["event"] == "gap" and stream.event() == kept
    assert Stream(controller, last_id=kept["seq"] - 1).event() == kept
    ahead = Stream(controller, last_id=10**12)
    assert ahead.message()["event"] == "gap" and add(controller, "d") == ahead.event()


def test_streams_are_bounded_and_a_closed_one_makes_room(controller):
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(Stream(controller))) for _ in range(65)]
        assert [each.reply.status for each in streams] == [200] * 64 + [503]
        assert add(controller, "a") == streams[63].event()
    wait_for(lambda: metrics(controller)["muster_event_streams"] == 0)
    assert Stream(controller).reply.status == 200


def test_a_reader_that_stalls_holds_up_nobody(controller):
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)  # Keeps the sender's small.
        stalled.connect(("127.0.0.1", controller.api_port))
        stalled.sendall("GET /api/v1/events/stream?after=0 HTTP/1.1\r\nHost: localhost\r\n"
                        f"Authorization: Bearer {controller.token}\r\n\r\n".encode())
        name = "s" * 240
        controller.api("POST", f"/subclouds/{name}/hosts", {"hosts": {"h": {}}})
        for admin in ["locked", "unlocked"] * 150:
            assert controller.api("PATCH", f"/subclouds/{name}/hosts/h", {"admin": admin}).ok
        events = controller.items("/events")
        reader = Stream(controller, "after=0")
        assert [reader.event() for _ in events] == events
        controller.stop()


def follow(lab, controller, token, *args):
    return lab.spawn("follower", [program("muster"), "event", "list", "--follow", *args],
                     {"MUSTER_URL": controller.url, "MUSTER_TOKEN": token})


def test_following_ends_when_its_user_is_deleted(lab, controller):
    token = controller.cli("user", "create", "watcher", "--role", "reader").stdout.strip()
    follower = follow(lab, controller, token)
    follower.wait_log("admin: created user watcher")
    controller.cli("user", "delete", "watcher")
    assert follower.wait() == 1
    assert "its user was deleted" in follower.log and "deleted user watcher" not in follower.log


def test_following_rides_out_a_restart_and_a_crash(lab, controller):
    added = [add(controller, "a")]
    follower = follow(lab, controller, controller.token, "-o", "json", "--user", "admin")
    for name, end in ("b", controller.stop), ("c", controller.kill):
        added.append(add(controller, name))
        follower.wait_log(f'"subcloud={name}"')
        end()
        added.append(add(controller.start(), name * 2))
    follower.wait_log('"subcloud=cc"')
    follower.send(signal.SIGTERM)
    assert follower.wait() == -signal.SIGTERM
    assert [json.loads(line) for line in follower.log.splitlines() if line[0] == "{"] == added


def test_following_works_over_https(lab):
    network = Namespace(lab, "net")
    network.run("ip", "link", "set", "lo", "up")
    controller = lab.controller("--api-listen", ":7440", wrapper=network.wrapper)
    env = {"MUSTER_URL": "https://localhost:7440", "MUSTER_TOKEN": controller.token,
           "MUSTER_CA": controller.data / "ca.pem"}
    local = {"MUSTER_CONFIG": controller.data / "client.yaml"}
    follower = lab.spawn("follower", [*network.wrapper, program("muster"), "event", "list", "-f"],
                         env)
    follower.wait_log("user admin")
    assert lab.run("muster", "subcloud", "add", "berlin", env=local).status == 0
    follower.wait_log("subcloud=berlin")
    follower.kill()
    assert "Still trying" not in follower.log
