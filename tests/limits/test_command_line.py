"""How much the command line shows, and how long it waits."""
import json
import re
import signal
import socket
from contextlib import contextmanager, suppress

import pytest

from edges import SLACK_S, UNKNOWABLE, apply, is_readable, must, names, raise_alarms
from harness import network, wait_for
from harness.servers.prometheus import metrics
from trials import MIB, row

CLI = "Command line and fleet file"
ABSENT = {"kind": "file", "path": "/x", "content": "x"}


def named(text, prefix):
    """How many of the names that begin so are in the text."""
    return len(set(re.findall(rf"\b{prefix}\d+\b", text)))


@pytest.mark.limit(CLI, "What `check show`")
@pytest.mark.parametrize("over", [0, 1])
def test_check_show(controller, over):
    controller.swarm(20 + over)
    text = "\n".join(names(200 + over, "line"))
    must(apply(controller, checks={
        "drifted": ABSENT, "unknown": UNKNOWABLE,
        "long": {"kind": "file", "path": "/long", "template": "${host}",
                 "templates": dict.fromkeys(names(5 + over, "t"), text)}}))
    controller.cli("audit", "drifted", "--wait", status=None)
    for check in "drifted", "unknown":
        shown = controller.cli("check", "show", check).stdout
        assert (named(shown, "sim-"), "1 more" in shown) == (20, over), shown
    shown = controller.cli("check", "show", "long").stdout
    assert (named(shown, "t"), named(shown, "line")) == (5, 200)
    assert ("1 more line" in shown, "1 more template" in shown) == (over, over)


@pytest.mark.limit(CLI, "Changes that")
@pytest.mark.parametrize("count", [50, 51])
def test_changes_of_an_apply(controller, count):
    must(apply(controller, groups=dict.fromkeys(names(count, "old") + names(count, "both"), {})))
    groups = dict.fromkeys(names(count, "both") + names(count, "new"), {"max_parallel": 2})
    shown = controller.apply(json.dumps({"groups": groups}), "--prune").stdout
    assert [named(shown, prefix) for prefix in ("old", "both", "new")] == [50] * 3
    assert shown.count("1 more") == 3 * (count - 50)


@pytest.mark.limit(CLI, "What `why`")
@pytest.mark.parametrize("over", [0, 1])
@pytest.mark.parametrize("limit, grown, keys", [
    (100, "hosts", ["hosts", "steps"]), (100, "checks", ["alarms"]), (200, "checks", ["audits"])])
def test_why(controller, over, limit, grown, keys):
    controller.idle_built_ins()
    size = {"hosts": 1, "checks": 1, grown: limit + over}
    controller.swarm(size["hosts"], "--site-size", size["hosts"], wait=False)
    wait_for(lambda: controller.status()["hosts"]["available"] == size["hosts"])
    must(apply(controller, checks={name: {**ABSENT, "path": f"/{name}", "fix": ["sleep", "100"]}
                                   for name in names(size["checks"])}))
    controller.cli("audit", "--wait", status=None)
    must(controller.api("POST", "/rollouts", {"checks": ["n0"]}))
    why = controller.cli_json("why", "sim-1")
    for key in keys:
        assert (len(why[key]), why[f"{key}_total"]) == (limit, limit + over), key


@pytest.mark.limit(CLI, "`event list --last`")
def test_last_events(controller):
    raise_alarms(controller, 101, 10)
    assert controller.cli("event", "list", "--last", 1000).stdout.count("\n") == 1 + 1000
    assert re.search("1,?000", controller.cli("event", "list", "--last", 1001, status=2).stderr)


@pytest.mark.limit(CLI, "URLs of")
def test_urls(lab, controller):
    urls = [f"http://127.0.0.1:{lab.port()}" for _ in range(16)] + [controller.url]
    controller.cli("status", env={"MUSTER_URL": ",".join(urls[1:])})
    assert "16 " in controller.cli("status", env={"MUSTER_URL": ",".join(urls)}, status=1).stderr


@pytest.mark.limit(CLI, "Size of one reply")
def test_a_reply(lab):
    for size, status in (64 * MIB, 0), (64 * MIB + 1, 1):
        with listener() as server:
            command = start(lab, {}, [server], "user", "list")
            with answer(server, b'{"items": [], "total": 0, "next": null}'.ljust(size)):
                assert command.wait() == status, command.log
    assert "64 MiB" in command.log or "67,108,864" in command.log, command.log


def listener():
    """A controller that answers nothing."""
    return socket.create_server(("127.0.0.1", 0), backlog=0)


@contextmanager
def answer(server, body, head=None):
    with server.accept()[0] as connection:
        connection.recv(4096)
        head = head or f"Content-Type: application/json\r\nContent-Length: {len(body)}"
        with suppress(ConnectionError):
            connection.sendall(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n".encode() + body)
        yield


def wait_until_asleep(command):
    wait_for(lambda: "poll" in (where := open(f"/proc/{command.pid}/wchan").read())
             or "sleep" in where)


def start(lab, env, servers, *args):
    urls = ",".join(f"http://127.0.0.1:{each.getsockname()[1]}" for each in servers)
    return lab.spawn("muster", [lab.program("muster"), *args],
                     {**env, "MUSTER_URL": urls, "MUSTER_TOKEN": "token"})


def gives_up(clock, command, seconds, since=None):
    clock.expect(seconds, lambda: not command.running, since)
    assert command.wait() == 1
    return command.log


@pytest.mark.parametrize("seconds, args, words", [
    row(CLI, "A request that only", 60, ["status"], "answer"),
    row(CLI, "A request that makes", 600, ["subcloud", "add", "a"], "may have"),
    row(CLI, "`wait` and", 10, ["wait", "--for", "online", "--timeout", "1s"], "answer")])
def test_a_request_with_no_answer(lab, clock, seconds, args, words):
    with listener() as server:
        command = start(lab, clock.env, [server], *args)
        with server.accept()[0] as connection:
            connection.recv(1)
            assert words in gives_up(clock, command, seconds)


@pytest.mark.limit(CLI, "Connecting")
def test_connecting(lab, clock):
    """With its backlog full, the listener completes no further handshake."""
    with listener() as server, socket.create_connection(server.getsockname()):
        command = start(lab, clock.env, [server], "status")
        dialling = f":{server.getsockname()[1]:04X} 02 "
        wait_for(lambda: dialling in open("/proc/net/tcp").read())
        assert "Failed to connect" in gives_up(clock, command, 10)


@pytest.mark.limit(CLI, "Finding the leader")
@pytest.mark.parametrize("seconds, one_answers", [(10, False), (3, True)])
def test_finding_the_leader(lab, clock, peer, seconds, one_answers):
    standby = network.answer(b"HTTP/1.1 503 X\r\nConnection: close\r\nContent-Length: 21\r\n\r\n"
                             b'{"detail": "standby"}')
    second = peer(standby if one_answers else network.stay_silent).listener
    with listener() as first:
        command = start(lab, clock.env, [first, second], "status")
        wait_for(lambda: is_readable(first))
        said = gives_up(clock, command, seconds)
        assert all(f":{each.getsockname()[1]}" in said for each in (first, second)), said


@pytest.mark.limit(CLI, "Silence from")
def test_following_a_silent_stream(lab, clock):
    """libcurl judges silence by the last five seconds, so it notices that much later."""
    with listener() as server:
        command = start(lab, clock.env, [server], "event", "list", "--follow", "--after", "0")
        with answer(server, b"", head="Content-Type: text/event-stream"):
            wait_until_asleep(command)  # It counts the silence from when it has read that.
            clock.expect(60, lambda: is_readable(server), slack=10)
        command.kill()


def start_at(controller, clock, *args):
    return controller.lab.spawn("muster", [controller.lab.program("muster"), *args], {
        **clock.env, "MUSTER_URL": controller.url, "MUSTER_TOKEN": controller.token})


@pytest.mark.limit(CLI, "`wait` and")
@pytest.mark.parametrize("count", [10, 11])
def test_waiting(controller, clock, count):
    must(apply(controller, subclouds=dict.fromkeys(names(count), {})))
    command = start_at(controller, clock, "wait", "--for", "online")
    wait_until_asleep(command)
    said = gives_up(clock, command, 600)
    assert (named(said, "n"), "1 more" in said) == (10, count > 10), said


@pytest.mark.limit(CLI, "How long `audit")
def test_an_audit_across_a_restart(controller, clock):
    controller.idle_built_ins()
    stays, leaves = controller.agent("stays"), controller.agent("leaves")
    must(apply(controller, checks={"c": {"kind": "file", "path": "/x", "absent": True}}))
    for name in "stays", "leaves":
        controller.wait_check(name, "c", "in-sync")
    audited = controller.check("stays", "c")["observed_at"]
    leaves.send(signal.SIGSTOP)
    command = start_at(controller, clock, "audit", "--wait")
    wait_for(lambda: controller.check("stays", "c")["observed_at"] != audited)
    controller.stop()
    command.wait_log("Still trying")
    since = clock.now()
    controller.start()
    wait_for(lambda: metrics(controller)["muster_api_connections"] == 2)
    clock.expect(60, lambda: not command.running, since, slack=clock.now() - since + SLACK_S)
    command.wait()
    assert re.search("Left out .*: 1 audit", command.log) and stays.running, command.log
