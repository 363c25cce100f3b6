"""The kind `http`."""
import base64
import json
import signal

import pytest

from harness import wait_for
from harness.certificates import Certificate, Nginx
from harness.network import SITE, answer, apply_checks, stay_silent, wait_reason

DOCUMENT = {"state": "ok", "a/b": [{"~": 7}], "up": True, "load": 1.1, "long": "x" * 9000 + "1"}
HEAD = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def nginx(lab):
    return Nginx(lab)


def test_status_and_values(controller, nginx):
    (nginx.folder / "health").write_text(json.dumps(DOCUMENT))
    (nginx.folder / "large").write_text("<html>" * 500_000)
    base = "http://" + nginx.serve(config=f"root {nginx.folder};")
    nginx.start()
    cases = {
        "plain": ({}, "in-sync", "the status is 200"),
        "large": ({"url": base + "/large"}, "in-sync", "the status is 200"),
        "missing": ({"url": base + "/no"}, "out-of-sync", "the status is 404, expected 200"),
        "gone": ({"url": base + "/no", "status": 404}, "in-sync", "the status is 404"),
        "html": ({"url": base + "/no", "status": 404, "pointer": "/a"}, "out-of-sync",
                 "the reply is not JSON"),
        "text": ({"pointer": "/state", "expect": "ok"}, "in-sync", '/state is "ok"'),
        "other": ({"pointer": "/state", "expect": "o"}, "out-of-sync", '/state is "ok", expected'),
        "escaped": ({"pointer": "/a~1b/0/~0", "expect": "7"}, "in-sync", ""),
        "flag": ({"pointer": "/up", "expect": "true"}, "in-sync", ""),
        "fraction": ({"pointer": "/load", "expect": "1.10"}, "in-sync", '/load is "1.1"'),
        "start-only": ({"pointer": "/long", "expect": "x" * 4000}, "out-of-sync", "/long is"),
        "absent": ({"pointer": "/a~1b/1"}, "out-of-sync", "the reply has nothing at /a~1b/1"),
    }
    apply_checks(controller, "http", {"url": base + "/health"},
                 **{name: case[0] for name, case in cases.items()})
    for name, (_, status, reason) in cases.items():
        wait_reason(controller, name, status, reason)


def test_a_new_expectation_is_judged_from_the_facts_at_hand(controller, nginx):
    spec = {"url": "http://" + nginx.serve(config="return 200 '[1]';"), "pointer": "/0"}
    nginx.start()
    apply_checks(controller, "http", web={**spec, "expect": "1"})
    controller.wait_check(SITE, "web", "in-sync")
    nginx.send(signal.SIGSTOP)
    apply_checks(controller, "http", web={**spec, "expect": "2"})
    assert controller.check(SITE, "web")["reason"] == '/0 is "1", expected "2"'


@pytest.mark.parametrize("subcloud", [SITE, "berlin"])
def test_https_and_credentials(controller, nginx, subcloud):
    root = Certificate("Root")
    basic = base64.b64encode(b"me:pass:word").decode()
    address = nginx.serve(root.leaf(), config=f"""
        if ($http_authorization ~ "^(Bearer hush-hush|Basic {basic})$") {{ return 200; }}
        return 401;""")
    nginx.start()
    controller.agent("berlin", "host-1", "--read-only")
    secrets = {"token": '{"token": "hush-hush"}', "stale": '{"token": "hush-old"}',
               "basic": '{"username": "me", "password": "pass:word"}', "broken": "hush-hush"}
    for name, value in secrets.items():
        controller.cli("secret", "set", name, stdin=value)
    apply_checks(controller, "http",
                 {"url": "https://" + address.replace("127.0.0.1", "localhost"), "ca": root.pem,
                  "select": f"subcloud={subcloud}"},
                 anonymous={"status": 401}, untrusted={"ca": Certificate("Other").pem},
                 **{name: {"credentials": name} for name in secrets})

    for name in "anonymous", "token", "basic":
        controller.wait_check(subcloud, name, "in-sync")
    for name, reason in {"untrusted": "is not trusted", "broken": "secret broken: expected JSON",
                         "stale": "denied: the server rejected"}.items():
        wait_for(lambda: reason in controller.check(subcloud, name)["reason"], reason)
    assert "hush" not in controller.log + controller.cli("why", subcloud).stdout

    controller.cli("secret", "set", "stale", stdin=secrets["token"])
    controller.wait_check(subcloud, "stale", "in-sync")


def test_credentials_never_follow_a_redirect(controller, peer):
    elsewhere = peer(answer(HEAD + b"Content-Length: 0\r\n\r\n"))
    redirect = f"HTTP/1.1 302 Found\r\nLocation: http://{elsewhere.address}/\r\nContent-Length: 0"
    server = peer(answer(redirect.encode() + b"\r\n\r\n"))
    controller.cli("secret", "set", "shop", stdin='{"token": "hush"}')
    apply_checks(controller, "http", web={"url": f"http://{server.address}", "credentials": "shop"})
    wait_reason(controller, "web", "out-of-sync", "the status is 302, expected 200")
    assert elsewhere.accepted == 0


def test_bad_peers_fail_their_own_check_alone(controller, peer):
    endless = answer(HEAD + b"\r\n", bytes(65536))
    cases = {
        "garbage": (answer(b"\xff\x1b[2J\0 what\r\n\r\n"), {}, "does not speak HTTP"),
        "nothing": (stay_silent, {"timeout": "2s"}, "timeout: no answer from"),
        "slow": (answer(HEAD + b"\r\n", b"x", pause_s=1), {"timeout": "3s"}, "timeout: no whole"),
        "endless": (endless, {}, "is longer than 16,777,216 bytes"),
        "endless-json": (endless, {"pointer": "/a"}, "is longer than 1,048,576 bytes"),
        "endless-head": (answer(HEAD, b"X: " + b"x" * 4000 + b"\r\n"), {}, "head of the reply"),
        "cut-short": (lambda connection, _: connection.sendall(HEAD + b"Content-Length: 9\r\n\r\n"),
                      {}, "unreachable: "),
    }
    good = peer(answer(HEAD + b"Content-Length: 0\r\n\r\n"))
    chatter = peer(answer(b"", b"\x16\x03\x03\x3f\xfc" + bytes(0x3ffc)))
    apply_checks(controller, "http", {"retry_max": "1h"}, good={"url": f"http://{good.address}"},
                 handshake={"url": f"https://{chatter.address}", "ca": Certificate("Root").pem},
                 **{name: {"url": f"http://{peer(behave).address}", **spec}
                    for name, (behave, spec, _) in cases.items()})
    for name, (_, _, reason) in cases.items():
        wait_for(lambda: reason in controller.check(SITE, name)["reason"], reason)
    assert chatter.address in wait_reason(controller, "handshake", "unknown", "failed: ")
    controller.wait_check(SITE, "good", "in-sync")
