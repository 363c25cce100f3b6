"""The HTTP server under the API: its bounds, and clients that are slow, wrong or gone."""
import contextlib
import http.client
import json
import select
import signal
import socket
import struct
import subprocess
import time

import pytest

from harness import DEADLINE_S, wait_for
from harness.namespace import skip_unless_allowed

MIB = 1 << 20
CONNECTIONS_MAX = 256
STALL_MS = 1000


@pytest.fixture
def dial(controller):
    """Opens a connection to the API and sends it some bytes."""
    with contextlib.ExitStack() as stack:
        def connect(data=b""):
            address = ("127.0.0.1", controller.api_port)
            connection = stack.enter_context(socket.create_connection(address, DEADLINE_S))
            connection.sendall(data)
            return connection
        yield connect


def post(path, token, *headers):
    lines = [f"POST /api/v1{path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read().decode()


def begin_apply(dial, token, length):
    """A connection on which the controller has agreed to read a body of this length."""
    connection = dial(post("/apply", token, f"Content-Length: {length}", "Expect: 100-continue"))
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def is_closed(connection):
    try:
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(1)
    except ConnectionError:
        return True


def test_a_refusal_does_not_wait_for_the_body(controller, dial):
    assert read_reply(dial(post("/apply", "wrong", "Content-Length: 1000")))[0] == 401
    status, text = read_reply(
        dial(post("/apply", controller.token, f"Content-Length: {64 * MIB + 1}")))
    assert status == 413 and "67,108,864 bytes" in text


def test_a_client_that_sends_its_whole_body_first_still_hears_why(controller):
    assert controller.api("POST", "/apply", b" " * (8 * MIB), token="wrong").status == 401
    assert controller.api("POST", "/subclouds", b" " * MIB).status == 413


@pytest.mark.parametrize("padding, status", [(10, 201), (MIB, 413)])
def test_a_chunked_body_has_the_same_bound(controller, dial, padding, status):
    chunks = [b'{"name":', b" " * padding, b'"berlin"}', b""]
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    head = post("/subclouds", controller.token, "Transfer-Encoding: chunked")
    assert read_reply(dial(head + body))[0] == status


def test_a_head_that_is_ambiguous_or_huge_is_refused(controller, dial):
    for framing in (["Content-Length: 2", "Transfer-Encoding: chunked"],
                    ["Content-Length: 2", "Content-Length: 3"], ["Transfer-Encoding: gzip"]):
        status, text = read_reply(dial(post("/apply", controller.token, *framing)))
        assert status == 400 and "Content-Length" in text
    assert read_reply(dial(post("/apply", controller.token, "A: " + "a" * 70_000)))[0] == 431


def test_plain_http_answers_only_to_loopback_names(controller):
    for host, status in [("localhost:1", 200), ("127.0.0.2", 200), ("[::1]:7440", 200),
                         ("example.org", 421), ("127.0.0.1.example.org", 421),
                         ("localhost.example.org:7440", 421), ("[2001:db8::1]", 421)]:
        assert controller.api("GET", "/status", headers={"Host": host}).status == status, host


def test_a_connection_serves_request_after_request(controller, dial):
    connection = dial()
    for name in "abc":
        body = json.dumps({"name": name}).encode()
        head = post("/subclouds", controller.token, f"Content-Length: {len(body)}")
        connection.sendall(head + body)
        assert read_reply(connection)[0] == 201


def test_idle_clients_make_way_and_an_upload_goes_on(controller, dial):
    upload = begin_apply(dial, controller.token, 2)
    idle = [dial(b"GET /he") for _ in range(CONNECTIONS_MAX + 50)]
    assert controller.api("GET", "/status").ok
    assert sum(map(is_closed, idle)) >= 50
    upload.sendall(b"{}")
    assert read_reply(upload)[0] == 200


@pytest.fixture
def ask_and_read_nothing(controller):
    """Opens connections that each ask for a reply with this much content. The kernel sizes its
    buffers by the segment, so a small one leaves most of the reply with the controller."""
    with contextlib.ExitStack() as stack:
        def ask(count, content_bytes):
            check = {"kind": "file", "path": "/big", "content": "x" * content_bytes}
            assert controller.api("POST", "/apply", {"checks": {"big": check}}).ok
            head = post("/checks/big", controller.token).replace(b"POST", b"GET")
            connections = [stack.enter_context(socket.socket()) for _ in range(count)]
            for connection in connections:
                connection.settimeout(DEADLINE_S)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
                connection.connect(("127.0.0.1", controller.api_port))
                connection.sendall(head)
            return connections
        yield ask


def have_replies(connections):
    return select.select(connections, [], [], 0)[0]


def is_stalled(connection):
    """By the kernel's tcpi_last_data_recv, with a margin."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56)
    return have_replies([connection]) and struct.unpack_from("I", info, 52)[0] > 1.2 * STALL_MS


def test_clients_that_read_nothing_make_way(controller, ask_and_read_nothing):
    deaf = ask_and_read_nothing(CONNECTIONS_MAX + 8, 120_000)
    assert controller.api("GET", "/status").ok
    # Had it waited for their time to run out, they would all be gone.
    metrics = controller.api("GET", "/metrics").text
    assert int(metrics.split("\nmuster_api_connections ")[1].split()[0]) > CONNECTIONS_MAX - 20
    with pytest.raises(http.client.IncompleteRead):
        for connection in deaf:
            read_reply(connection)


def test_unread_replies_keep_only_their_own_user_waiting(controller, ask_and_read_nothing):
    other = controller.api("POST", "/users", {"name": "other", "role": "admin"}).json["token"]
    deaf = ask_and_read_nothing(200, MIB)
    wait_for(lambda: len(have_replies(deaf)) >= 16, "a user's 16 MiB to be used up")
    assert controller.api("GET", "/status").ok
    assert controller.api("POST", "/subclouds", {"name": "berlin"}).ok
    assert len(controller.api("GET", "/checks/big", token=other).body) > MIB
    answered = have_replies(deaf)
    assert len(answered) < len(deaf)

    wait_for(lambda: len(have_replies(deaf)) > len(answered), "stalled clients to be closed")
    for connection in deaf:
        connection.close()
    assert len(controller.api("GET", "/checks/big").body) > MIB


def test_idle_strangers_do_not_push_out_a_client_that_pauses(controller, dial,
                                                             ask_and_read_nothing):
    [pausing] = ask_and_read_nothing(1, 120_000)
    wait_for(lambda: is_stalled(pausing), "the reply to stall")
    idle = [dial(b"GET /he") for _ in range(CONNECTIONS_MAX + 8)]
    wait_for(lambda: sum(map(is_closed, idle)) >= 8, "idle clients to be closed")
    assert read_reply(pausing)[0] == 200


def test_a_slow_reader_of_the_unix_socket_outlasts_deaf_clients(controller, ask_and_read_nothing):
    ask_and_read_nothing(0, MIB)
    with socket.socket(socket.AF_UNIX) as slow:
        slow.settimeout(DEADLINE_S)
        slow.connect(str(controller.data / "api.sock"))
        slow.sendall(post("/checks/big", controller.token).replace(b"POST", b"GET"))
        reply = http.client.HTTPResponse(slow)
        reply.begin()
        deaf = ask_and_read_nothing(20, MIB)
        parts = []

        def others_have_made_way():
            parts.append(reply.read(1024))
            return len(have_replies(deaf)) == len(deaf)

        wait_for(others_have_made_way, "stalled clients to be closed")
        assert len(json.loads(b"".join(parts) + reply.read())["spec"]["content"]) == MIB


def test_a_head_that_trickles_in_is_cut_off(dial):
    connection = dial(b"GET /healthz HTTP/1.1\r\nA: ")

    def cut_off():
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"a")
        return is_closed(connection)
    wait_for(cut_off)


def test_large_bodies_share_a_budget(controller, dial):
    uploads = [begin_apply(dial, controller.token, 64 * MIB) for _ in range(2)]
    reply = controller.api("POST", "/apply", {})
    assert reply.status == 503 and reply.headers["Retry-After"]
    assert controller.api("POST", "/subclouds", {"name": "berlin"}).ok
    uploads[0].close()
    wait_for(lambda: controller.api("POST", "/apply", {}).ok)


def test_a_user_deleted_during_an_upload_changes_nothing(controller, dial):
    token = controller.api("POST", "/users", {"name": "leaver", "role": "admin"}).json["token"]
    body = b'{"subclouds": {"berlin": {}}}'
    upload = begin_apply(dial, token, len(body))
    assert controller.api("DELETE", "/users/leaver").ok
    upload.sendall(body)
    assert read_reply(upload)[0] == 401
    assert controller.items("/subclouds") == []


def send_applies(controller, dial, count):
    """Connections that have each sent a change of 100 subclouds, and read no reply."""
    connections = []
    for n in range(count):
        body = json.dumps({"subclouds": {f"s{n}-{i}": {} for i in range(100)}}).encode()
        head = post("/apply", controller.token, f"Content-Length: {len(body)}")
        connections.append(dial(head + body))
    return connections


def test_clients_may_leave_while_their_changes_are_queued(controller, dial):
    for connection in send_applies(controller, dial, 30):
        connection.close()
    assert controller.api("POST", "/apply", {"subclouds": {"last": {}}}).ok
    wait_for(lambda: controller.status()["subclouds"]["total"] == 3001)


def test_a_stop_keeps_exactly_the_changes_that_it_acknowledged(controller, dial):
    connections = send_applies(controller, dial, 30)
    assert read_reply(connections[0])[0] == 200
    controller.stop()
    acknowledged = 1
    for connection in connections[1:]:
        with contextlib.suppress(ConnectionError):
            acknowledged += read_reply(connection)[0] == 200
    assert controller.start().status()["subclouds"]["total"] == 100 * acknowledged


def test_any_other_address_is_served_over_https(lab):
    skip_unless_allowed("unshare", "-rn")
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    controller = lab.controller(wrapper=isolated, start=False)
    controller.argv[controller.argv.index("--api-listen") + 1] = "0.0.0.0:7440"
    controller.start()

    def curl(scheme, *options):
        return subprocess.run(
            ["nsenter", "-t", str(controller.pid), "-U", "-n", "--preserve-credentials", "curl",
             "-sSf", "-H", f"Authorization: Bearer {controller.token}", *options,
             f"{scheme}://localhost:7440/api/v1/apply", "--data-binary", "@-"],
            input='{"subclouds": {"berlin": {}}}' + " " * MIB, capture_output=True, text=True,
            env=lab.environment(), timeout=DEADLINE_S)

    assert curl("http").returncode != 0
    assert curl("https").returncode == 60  # The certificate is not from a CA that curl knows.
    trusting = curl("https", "--cacert", controller.data / "ca.pem")
    assert trusting.returncode == 0, trusting.stderr
    assert json.loads(trusting.stdout)["created"] == 1


def test_requests_that_arrive_during_a_shutdown_do_no_harm(controller, dial):
    connections = [dial() for _ in range(200)]
    controller.status()
    controller.send(signal.SIGTERM)
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.sendall(b"GET /api/v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n")
        time.sleep(0.002)  # So that they are spread over the whole of it.
    assert controller.wait() == 0, controller.tail()
