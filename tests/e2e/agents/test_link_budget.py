"""What one agent may cost the controller."""
import contextlib
import json
import sqlite3
import struct
import time

import pytest

from harness.wire import ECHO, MARK, MESSAGE, PART, PULSE, RECEIPT, greet


@pytest.fixture
def agent(controller):
    """Joined and stopped, in a group that needs no pulses."""
    controller.idle_built_ins()
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")
    agent = controller.agent("berlin")
    agent.stop()
    return agent


def add_checks(controller, *names):
    checks = {name: {"kind": "file", "path": f"/{name}", "absent": True} for name in names}
    controller.apply(json.dumps({"checks": checks}))


def answer(wire, **ballast):
    """Answer a probe of each of these checks, in this order, with that JSON text in its facts."""
    probes = [wire.expect("probe") for _ in ballast]
    requests = {probe["check"]: probe["request"] for probe in probes}
    for check, text in ballast.items():
        wire.send_frame(MESSAGE, (f'{{"facts": {{"type": "missing", "ballast": {text}}}, "type": '
                                  f'"result", "check": "{check}", "request": {requests[check]}}}'
                                  ).encode())


def objects(count):
    return "[" + ",".join(count * ["{}"]) + "]"


def test_facts_that_are_dear_to_parse_fail_only_their_check(controller, agent):
    add_checks(controller, "wide", "deep", "text")
    with greet(controller, agent) as wire:
        answer(wire, wide=objects(690_000), deep="[" * 2000 + "]" * 2000,
               text=json.dumps('\\"{[,' * 50_000))
        controller.wait_check("berlin", "text", "in-sync")
        controller.wait_reason("berlin", "wide", "unknown", "690,007 JSON values")
        controller.wait_reason("berlin", "deep", "unknown", "nested 2,002 levels deep")


def test_the_facts_of_a_hosts_checks_add_up(controller, agent):
    add_checks(controller, *"abcd", "small")
    with greet(controller, agent) as wire:
        answer(wire, **dict.fromkeys("abcd", objects(30_000)), small="0")
        controller.wait_check("berlin", "small", "in-sync")
        controller.wait_check("berlin", "c", "in-sync")
        controller.wait_reason("berlin", "d", "unknown", "the limit is 100,000")


@pytest.mark.parametrize("excess", ["values", "bytes"])
def test_stored_facts_beyond_the_budget_are_dropped_but_for_their_verdict(controller, agent,
                                                                          excess):
    ballast = objects(150_000) if excess == "values" else json.dumps("x" * 2**24)
    add_checks(controller, "wide")
    with greet(controller, agent) as wire:
        answer(wire, wide="0")
        controller.wait_check("berlin", "wide", "in-sync")
        controller.stop()
    [path] = controller.data.glob("*.db")
    where = "WHERE key LIKE '%/facts/wide'"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(f"UPDATE records SET body = replace(body, ?, ?) {where}",
                         ['"ballast":0', f'"ballast":{ballast}'])
    controller.start().stop()
    with contextlib.closing(sqlite3.connect(path)) as database:
        [[body]] = database.execute(f"SELECT body FROM records {where}")
    assert len(body) < 1000 and json.loads(body)["conclusive"] == "in-sync"


def test_a_message_with_very_many_fields_ends_the_link(controller, agent):
    with greet(controller, agent) as wire:
        wire.send("clock", **{str(number): 0 for number in range(50_000)})
        wire.send_frame(PULSE, struct.pack(">QB", 1, 1))
        while (frame := wire.receive_frame())[0] == ECHO:
            assert frame[1][:8] == bytes(8), "the message was taken"
        assert "50,002 JSON values" in json.loads(frame[1])["reason"]


def test_a_flood_is_read_slowly_and_a_reconnect_does_not_renew_the_budget(controller, agent):
    """Only a least time is asserted, which no load can break. Each flood is worth 3 seconds."""
    message = json.dumps({"type": "changed", "check": "none", "ballast": 950 * [0]}).encode()
    began = time.monotonic()
    for _ in range(2):
        with greet(controller, agent) as wire:
            for _ in range(90):
                wire.send_frame(MESSAGE, message)
            wire.send_frame(PULSE, struct.pack(">QB", 1, 1))
            while wire.receive_frame() != (ECHO, struct.pack(">QB", 1, 0)):
                pass
    assert time.monotonic() - began > 1


def test_parts_make_a_frame_up_to_the_limit_for_one(controller, agent):
    first, last = 1, 2
    with greet(controller, agent, paced=True) as wire:
        wire.send_frame(PART, bytes([first, MESSAGE]) + b"withdrawn")
        wire.send_frame(PART, bytes([first, MESSAGE]) + b'{"type": "sign", "fix"')
        wire.send_frame(MARK, b"0123456789abcdef")
        assert wire.receive_frame() == (RECEIPT, b"0123456789abcdef")
        wire.send_frame(PART, bytes([last, MESSAGE]) + b': "none", "csr": ""}')
        assert wire.expect("signed")["fix"] == "none"
        for flags in first, 0, 0:
            wire.send_frame(PART, bytes([flags, MESSAGE]) + bytes(700_000))
        assert "limit of 2,097,152 bytes" in wire.expect("goodbye")["reason"]
