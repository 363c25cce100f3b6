"""Replies of other servers: any valid JSON is read, within a bound."""
import json

import pytest

from fake_starlingx import routes
from harness.network import SITE, answer, apply_checks, wait_reason

ODDITIES = (r'"limit": 18446744073709551615, "far": -1e400, "nul\u0000": "\u0000", '
            r'"half": "\ud83d", "twice": 1, "twice": 2, "deep": ' + "[" * 5000 + "]" * 5000)
CROWD = "[" + "{}," * 300_000 + "{}]"


def odd(document):
    """The object as JSON, with everything before its own members that a parser may stumble on."""
    return f"\ufeff{{{ODDITIES}, {json.dumps(document)[1:]}".encode()


def reply(body, status=200):
    body = body if isinstance(body, bytes) else body.encode()
    return b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def assert_verdicts(controller, peer, cases, subcloud=SITE):
    """Each case is a body, a pointer, what to expect, the status and part of the reason."""
    apply_checks(controller, "http", {"select": f"subcloud={subcloud}"}, **{
        f"case-{number}": {"url": f"http://{peer(answer(reply(body))).address}", "pointer": pointer,
                           "expect": expect}
        for number, (body, pointer, expect, _, _) in enumerate(cases)})
    for number, (_, _, _, status, reason) in enumerate(cases):
        controller.wait_reason(subcloud, f"case-{number}", status, reason)


@pytest.mark.parametrize("subcloud", [SITE, "berlin"])
def test_odd_values_hide_no_others(controller, peer, subcloud):
    controller.agent("berlin")
    body = odd({"state": "up", "cut": "up\0x"})
    assert_verdicts(controller, peer, subcloud=subcloud, cases=[
        (body, "/state", "up", "in-sync", '/state is "up"'),
        (body, "/twice", "2", "in-sync", ""),
        (body, "/cut", "up", "out-of-sync", "/cut is"),
        (body, "/nul", None, "out-of-sync", "nothing at /nul"),
        (body, "/limit", "18446744073709551615", "in-sync", '"18446744073709551615"'),
        (body, "/limit", "18446744073709551614", "out-of-sync", "expected"),
        (body, "/far", "-10e399", "in-sync", '"-1e400"'),
        ("[9007199254740993.0]", "/0", "9007199254740992", "out-of-sync", "expected"),
        (CROWD, "/0", None, "unknown", "failed: the reply holds too many values")])


def test_pointers(controller, peer):
    body = '{"list": ["a", "b"], "": {"": 0}, "01": 1, "c%d e": 2, "~1": 3}'
    assert_verdicts(controller, peer, [
        ("7", "", "7.0", "in-sync", 'the reply is "7"'),
        ('{"b": [1e999], "a": null}', "", '{"a":null,"b":[1e999]}', "in-sync", "the reply is"),
        ("up", "", None, "out-of-sync", "the reply is not JSON"),
        (body, "/list/0", "a", "in-sync", ""),
        (body, "/01", "1", "in-sync", ""),
        (body, "//", "0", "in-sync", ""),
        (body, "/~01", "3", "in-sync", ""),
        (body, "#/c%25d%20e", "2", "in-sync", ""),
        *[(body, f"/list/{index}", None, "out-of-sync", "nothing at")
          for index in ("01", "00", "-", "+1", "", "0/0")]])


def test_a_null_can_be_expected(controller, peer):
    url = "http://" + peer(answer(reply('{"error": "full", "fault": null}'))).address
    controller.apply(f"""
        subclouds: {{{SITE}: {{access: none}}}}
        checks:
          error: &error {{kind: http, url: "{url}", pointer: /error, expect: null}}
          fault: {{<<: *error, pointer: /fault}}
          blank: {{<<: *error, expect: }}
          json: {{<<: *error, "expect": null}}
        """)
    wait_reason(controller, "error", "out-of-sync", '/error is "full", expected "null"')
    for check in "fault", "blank", "json":
        controller.wait_check(SITE, check, "in-sync")


def test_a_padded_number_is_no_index(controller, peer):
    assert_verdicts(controller, peer, [("[0, 1]", "/01", None, "out-of-sync", "nothing at /01")])


def test_a_redirect_is_a_status_like_any_other(controller, peer):
    urls = {status: f"http://{peer(answer(reply('', status))).address}"
            for status in (300, 301, 302, 303, 304, 307, 308)}
    apply_checks(controller, "http", other={"url": urls[302], "status": 301},
                 k8s={"kind": "kubernetes", "url": urls[302], "version": "v1.34"},
                 **{f"is-{status}": {"url": url, "status": status} for status, url in urls.items()})
    for status in urls:
        wait_reason(controller, f"is-{status}", "in-sync", f"the status is {status}")
    wait_reason(controller, "other", "out-of-sync", "the status is 302, expected 301")
    wait_reason(controller, "k8s", "unknown", "failed: the server redirects (status 302)")


def test_kubernetes(controller, peer):
    node = {"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}
    bodies = {"odd": odd({"gitVersion": "v1.34.3", "items": [node]}), "crowd": CROWD}
    apply_checks(controller, "kubernetes", {"version": "v1.34"}, **{
        name: {"url": f"http://{peer(answer(reply(body))).address}"}
        for name, body in bodies.items()})
    wait_reason(controller, "odd", "in-sync", "the API server and 1 kubelet run")
    controller.wait_reason(SITE, "crowd", "unknown", "too many values")


@pytest.mark.eras("22.12")
def test_starlingx_and_its_keystone(dc, monkeypatch):
    def log_in_oddly(subcloud, request, log_in=routes.log_in):
        status, body, headers = log_in(subcloud, request)
        return status, odd(body), headers

    monkeypatch.setattr(routes, "log_in", log_in_oddly)
    edge = dc.add(checks={"load": {"kind": "load", "version": "22.12", "interval": "1s",
                                   "retry_max": "1s"}},
                  replies={"/v1/upgrade": (200, odd({"upgrades": []}))})
    dc.controller.wait_check("edge", "load", "in-sync")

    # Each page is within the bound, but the list is kept until its end.
    edge.replies = {"/v1/upgrade": (200, {"upgrades": [[{}] * 50_000], "next": "/v1/upgrade"})}
    dc.wait_reason("edge", "load", "unknown", "too many values")
