"""The HTTP API, the dcmanager listener, event streams and backups."""
import http.client
import json
import os
import random
import socket
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from edges import (apply, is_hung_up, is_readable, must, names, raise_alarms, refused,
                   try_both_sides)
from harness import DEADLINE_S, wait_for
from harness.backup import back_up, members_of, repacked, restore
from harness.dcmanager import STRATEGY, FORM_TYPE, Dcmanager, multipart
from harness.http import request
from trials import KIB, MIB, row

API, DCMANAGER, BACKUPS = "HTTP API", "The dcmanager listener", "Backups"
FILE = {"kind": "file", "path": "/x"}


@pytest.fixture
def dial():
    """Connects to a port with small buffers, and sends it some bytes."""
    with ExitStack() as stack:
        def connect(port, data=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(DEADLINE_S)
            connection.connect(("127.0.0.1", port))
            connection.sendall(data)
            return connection
        yield connect


def head(controller, method, path, *headers):
    path = path if path.startswith("/v3") else f"/api/v1{path}"
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost",
                        f"Authorization: Bearer {controller.token}", *headers, "", ""]).encode()


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


def begin_body(controller, dial, path, port=None):
    """A connection on which the controller waits for a body."""
    headers = "Content-Length: 9000", "Expect: 100-continue"
    connection = dial(port or controller.api_port, head(controller, "POST", path, *headers))
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def unsent(controller, connection):
    """The bytes that wait at the controller's end, or None once that has closed. Unread data
    hides a close from our end."""
    controller.api("GET", "/healthz")  # Wakes its loop, to see the clock.
    ends = f":{connection.getpeername()[1]:04X} 0100007F:{connection.getsockname()[1]:04X} 01 "
    waiting = Path("/proc/net/tcp").read_text().partition(ends)[2][:8]
    return int(waiting, 16) if waiting else None


def has_closed(controller, connection):
    return unsent(controller, connection) is None


def wait_clogged(controller, connection):
    seen = []
    wait_for(lambda: seen.append(unsent(controller, connection)) or seen[-5:] == [seen[-1]] * 5)


@pytest.mark.limit(API, "Connections to")
@pytest.mark.parametrize("files, limit", [(8192, 256), (1024, 64)])
def test_connections(lab, dial, files, limit):
    controller = lab.controller(wrapper=["prlimit", f"--nofile={files}"])
    busy = [begin_body(controller, dial, "/subclouds") for _ in range(limit - 1)]
    idle = dial(controller.api_port)
    busy.append(begin_body(controller, dial, "/subclouds"))
    wait_for(lambda: is_hung_up(idle))
    waiting = dial(controller.api_port, head(controller, "GET", "/status"))
    waiting.settimeout(0.5)
    with pytest.raises(TimeoutError):
        waiting.recv(1)
    assert not any(map(is_hung_up, busy))
    busy[0].close()
    waiting.settimeout(DEADLINE_S)
    assert reply_on(waiting).status == 200


@pytest.mark.limit(API, "Request line")
@pytest.mark.parametrize("path, header, status", [("/status", "A: {}", 431),
                                                  ("/status?{}", "A: b", 414)])
def test_a_head(controller, dial, path, header, status):
    """The 64 KiB also hold the server's notes on the head, and the head of its reply."""
    def status_at(size):
        text = head(controller, "GET", path, header).decode()
        return reply_on(dial(controller.api_port,
                             text.format("x" * (size - len(text) + 2)).encode())).status
    assert status_at(62 * KIB) in (200, 400)
    assert status_at(64 * KIB + 200) == status


@pytest.mark.parametrize("limit, send", [
    row(API, "A query", 4096, lambda n: ("GET", "/subclouds?select=a=" + "x" * (n - 2))),
    row(API, "Checks named", 256, lambda n: ("POST", "/audits", {"checks": names(n)}))])
def test_a_request(controller, limit, send):
    must(apply(controller, checks=dict.fromkeys(names(257), FILE),
               subclouds={"a": {"hosts": {"h": {}}}}))
    try_both_sides(controller, lambda n: controller.api(*send(n)), limit)


@pytest.mark.parametrize("path, body, limit", [
    row(API, "Body of", "/apply", "{}", 64 * MIB),
    row(API, "Body of", "/subclouds/a/hosts", '{"hosts": {"h": {}}}', 64 * MIB, id="host_import"),
    row(API, "Any other body", "/subclouds", '{"name": "a"}', 512 * KIB)])
def test_the_size_of_a_body(controller, path, body, limit):
    must(controller.api("POST", path, body.ljust(limit)))
    refused(controller.api("POST", path, body.ljust(limit + 1)), limit, [413])


@pytest.mark.limit(API, "JSON in")
@pytest.mark.parametrize("limit, value", [
    (32, lambda n: "[" * (n - 1) + "]" * (n - 1)),
    (5_000_000, lambda n: "[" + "0," * (n - 2) + "0]")], ids=["levels", "values"])
def test_json(controller, limit, value):
    """No valid body goes so far, so one at the limit is refused for what it means."""
    refused(controller.api("POST", "/apply", f'{{"a": {value(limit)}}}'), "unknown key")
    refused(controller.api("POST", "/apply", f'{{"a": {value(limit + 1)}}}'), limit)


@pytest.mark.limit(API, "A page")
def test_a_page(controller):
    must(apply(controller, subclouds=dict.fromkeys(names(1001), {})))
    for limit in 1000, 1001:
        page = controller.get("/subclouds", limit=limit)
        assert len(page["items"]) == 1000
        assert len(controller.get("/subclouds", cursor=page["next"])["items"]) == 1
    for size, count in (MIB - KIB, 3), (MIB, 2):
        must(apply(controller, checks=dict.fromkeys("abcd", {**FILE, "content": "x" * size})))
        assert len(controller.get("/export", section="checks")["items"]) == count


@pytest.mark.limit(API, "Time to send")
@pytest.mark.parametrize("after_a_reply", [False, True])
def test_the_time_for_a_head(skipping, clock, dial, after_a_reply):
    connection = dial(skipping.api_port)
    skipping.status()
    if after_a_reply:
        clock.skip(5)
        connection.sendall(head(skipping, "GET", "/status"))
        reply_on(connection).read()
    connection.sendall(b"GET /")
    clock.expect(10, lambda: has_closed(skipping, connection))


@pytest.mark.parametrize("path, seconds, trickle", [
    row(API, "Body of", "/apply", 600, b" "), row(API, "Any other body", "/subclouds", 30, b" "),
    row(API, "A pause", "/apply", 30, b""), row(DCMANAGER, "Body of", "/v3/auth/tokens", 10, b" ")])
def test_the_time_for_a_body(lab, clock, dial, path, seconds, trickle):
    port = lab.port()
    controller = lab.controller("--dcmanager-listen", f"127.0.0.1:{port}", env=clock.env)
    connection = begin_body(controller, dial, path, port if "v3" in path else None)

    def is_cut_off():
        with suppress(ConnectionError):
            connection.sendall(trickle)
        controller.api("GET", "/healthz")
        return is_hung_up(connection)
    clock.expect(seconds, is_cut_off, step=10)


@pytest.mark.parametrize("seconds, rate", [
    row(API, "Time to receive", 120, 32 * KIB), row(API, "A pause", 30, 0)])
def test_the_time_for_a_reply(skipping, clock, dial, seconds, rate):
    must(apply(skipping, checks={"c": {**FILE, "template": "${host}",
                                       "templates": dict.fromkeys(names(7), "x" * MIB)}}))
    connection = dial(skipping.api_port, head(skipping, "GET", "/checks/c"))
    reply = reply_on(connection)
    since, size = clock.now(), reply.length

    def is_cut_off():
        if has_closed(skipping, connection):
            return True
        reply.read(int(clock.skipped * rate) - (size - reply.length))
    wait_clogged(skipping, connection)
    clock.expect(seconds, is_cut_off, since, step=10)


@pytest.mark.limit(API, "Wait for a queued")
def test_a_change_that_waits(skipping, clock, dial):
    """SQLite counts its wait for a lock in real time, which the skip does not shorten."""
    with closing(sqlite3.connect(skipping.data / "muster.db")) as other_tool:
        other_tool.execute("BEGIN IMMEDIATE")
        connection = begin_body(skipping, dial, "/subclouds")
        connection.sendall(b'{"name": "a"}'.ljust(9000))
        skipping.status()  # By now it has read the change.
        clock.expect(300, lambda: skipping.status() and is_readable(connection))
        assert reply_on(connection).status == 504
    wait_for(lambda: skipping.subcloud("a"))


@pytest.mark.limit("Alarms, events and delivery", "A stream whose")
def test_a_stream_that_is_not_read(skipping, clock, dial):
    raise_alarms(skipping, 100, 10, prefix="s" * 250)
    connection = dial(skipping.api_port, head(skipping, "GET", "/events/stream?after=0"))
    since = clock.now()
    wait_clogged(skipping, connection)
    clock.expect(30, lambda: has_closed(skipping, connection), since, step=5)


@pytest.mark.limit(DCMANAGER, "Body of")
def test_a_login(lab):
    dc = Dcmanager(lab)
    body = json.dumps({"auth": {"identity": {"password": {
        "user": {"name": "admin", "password": dc.controller.token}}}}})
    must(request(dc.port, "POST", "/v3/auth/tokens", body.ljust(16 * KIB)))
    refused(request(dc.port, "POST", "/v3/auth/tokens", body.ljust(16 * KIB + 1)), 16 * KIB, [413])


@pytest.mark.limit(DCMANAGER, "Life of")
def test_the_life_of_a_token(lab, clock):
    dc = Dcmanager(lab)
    dc.controller.env = clock.env
    dc.controller.restart()
    dc.log_in()
    clock.expect(3600, lambda: dc.send("GET", "/v1.0/subclouds").status == 401,
                 since=clock.now() - 1)


@pytest.mark.parametrize("limit, request_for", [
    row(DCMANAGER, "A file of", 256 * KIB, lambda n: ("/v1.0/subclouds/", multipart(
        ("bootstrap_values", "name: a\nmanagement_start_address: 127.0.0.1\n".ljust(n, "#")),
        ("bootstrap-address", "127.0.0.1")), None, FORM_TYPE)),
    row(DCMANAGER, "Subclouds at once", 5000,
        lambda n: ("/v1.0/subcloud-groups", {"name": f"g{n}", "max_parallel_subclouds": n})),
    row(DCMANAGER, "Worker hosts", 100, lambda n: (
        "/v1.0/sw-update-options/RegionOne",
        {"worker-apply-type": "parallel", "max-parallel-workers": n}))])
def test_a_dcmanager_request(lab, limit, request_for):
    dc = Dcmanager(lab)
    try_both_sides(dc.controller, lambda n: dc.send("POST", *request_for(n)), limit)


@pytest.mark.limit(DCMANAGER, "Subclouds at once")
def test_a_strategy(lab):
    dc = Dcmanager(lab)
    dc.refuses(422, "no steps", "POST", STRATEGY, {"type": "patch", "max-parallel-subclouds": 5000})
    refused(dc.send("POST", STRATEGY, {"type": "patch", "max-parallel-subclouds": 5001}), 5000)


@pytest.mark.limit(BACKUPS, "Backups under")
@pytest.mark.limit(BACKUPS, "Time in which")
def test_a_backup_that_is_not_read(lab, skipping, clock, dial):
    (lab.folder / "big").write_bytes(random.randbytes(16 * MIB))
    skipping.apply("checks: {c: {kind: file, path: /x, source: big}}")
    connection = dial(skipping.api_port, head(skipping, "POST", "/backup"))
    assert reply_on(connection).status == 200
    since = clock.now()
    assert "another backup is under way" in skipping.api("POST", "/backup").text
    wait_clogged(skipping, connection)
    clock.expect(30, lambda: has_closed(skipping, connection), since, step=5)
    wait_for(lambda: skipping.cli("backup", "next.tar", status=None).status == 0)


@pytest.mark.limit(BACKUPS, "The database's")
def test_records_that_are_read_slowly(skipping, clock, dial):
    """The key is read along with them, and a pipe in its place holds that up."""
    key = skipping.data / "muster.key"
    text = key.read_text()
    key.unlink()
    os.mkfifo(key)
    connection = dial(skipping.api_port, head(skipping, "POST", "/backup"))
    with key.open("w") as pipe:
        clock.expect(300, lambda: skipping.status() and is_readable(connection))
        key.unlink()
        key.write_text(text)
        pipe.write(text)
    assert reply_on(connection).status == 504


@pytest.mark.huge
@pytest.mark.caps(memory_mib=2048)
@pytest.mark.limit(BACKUPS, "One record")
def test_a_record_of_a_backup(lab, controller):
    members = members_of(back_up(controller))
    controller.stop()
    first, rest = members["records.jsonl"].split(b"\n", 1)
    for size, status in (256 * MIB, 0), (256 * MIB + 1, 1):
        members["records.jsonl"] = first.ljust(size) + b"\n" + rest
        (lab.folder / "big.tar").write_bytes(repacked(members))
        said = restore(controller, "big.tar", status)
    assert "256 MiB" in said, said
