"""The limits of docs/reference/limits.md, at their value and just past it."""
import json
import sqlite3
from contextlib import closing

import pytest

MESSAGE_BYTES = (2 << 20) - 4096
ARGUMENT = "x" * 65536
IDLE = {"kind": "file", "path": "/x"}


def apply(controller, query="", **sections):
    return controller.api("POST", f"/apply{query}", sections)


def command_of(size, *start):
    """An argv that takes this many bytes as JSON."""
    argv = [*start, *[ARGUMENT] * 31, ""]
    argv[-1] = "x" * (size - len(json.dumps(argv, separators=",:")))
    return argv


@pytest.mark.heavy
@pytest.mark.parametrize("section, limit, entry, built_in", [
    ("checks", 1000, IDLE, {"patching": {"kind": "patch"}, "dc-cert": {"kind": "dc-cert"}}),
    ("groups", 10000, {}, {"default": {"max_parallel": 1}})], ids=["checks", "groups"])
def test_what_is_built_in_does_not_count(controller, section, limit, entry, built_in):
    full = {f"n{number}": entry for number in range(limit)}
    for entries in full, {**full, **built_in}:
        reply = apply(controller, **{section: entries})
        assert reply.ok, reply.text
    for query, entries in ("", {"more": entry}), ("?prune=true", {**full, "more": entry}):
        assert f"at most {limit:,} {section}" in apply(controller, query, **{section: entries}).text


@pytest.mark.heavy
def test_a_probe_and_a_fix_of_the_largest_size_run(controller):
    controller.agent("site")
    check = {"kind": "command", "run": command_of(MESSAGE_BYTES, "sh", "-c", "test -e done"),
             "fix": command_of(MESSAGE_BYTES, "sh", "-c", "touch done")}
    escaped = {"kind": "file", "path": "/escaped", "content": "\x01" * (1 << 20)}
    assert apply(controller, checks={"big": check, "escaped": escaped}).ok
    controller.cli("rollout", "start", "big", "escaped", "--wait")
    for name in "big", "escaped":
        controller.wait_check("site", name, "in-sync")


def test_what_fits_no_message_is_refused_by_its_key(controller):
    large, half = command_of(MESSAGE_BYTES + 1, "true"), [ARGUMENT] * 16
    for key, check in [
            ("run", {"kind": "command", "run": large}),
            ("run", {"kind": "command", "run": [ARGUMENT] * 256}),
            ("run", {"kind": "command", "run": ["\x01" * 65536] * 6}),
            ("fix", {**IDLE, "fix": large}),
            ("phases", {**IDLE, "phases": [["true"], large]}),
            ("pid", {"kind": "service", "pid": half, "ready": half, "restart": ["true"]}),
            ("restart", {"kind": "service", "pid": half, "restart": [*half, "x"]})]:
        reply = apply(controller, checks={"big": check})
        assert reply.status == 400 and f"check big: {key}: " in reply.text
        assert "at most 2,093,056" in reply.text
    assert apply(controller, checks={"big": {**IDLE, "phases": [half] * 3}}).ok


def test_only_the_host_for_which_variables_grow_too_long_is_unknown(controller):
    for name, value in ("short", "x"), ("long", "x" * 253):
        controller.agent(name)
        controller.cli("subcloud", "update", name, "--label", f"v={value}")
    run = ["true", *["${labels.v}" * 400] * 30]
    assert apply(controller, checks={"big": {"kind": "command", "run": run}}).ok
    controller.wait_reason("long", "big", "unknown", "run: with its variables expanded")
    controller.wait_check("short", "big", "in-sync")


def test_a_stored_check_that_fits_no_message_still_loads(controller):
    controller.agent("site")
    assert apply(controller, checks={"big": {"kind": "command", "run": ["true"]}}).ok
    controller.stop()
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        database.execute("UPDATE records SET body = ? WHERE key = 'check/big'",
                         [json.dumps({"kind": "command", "run": [ARGUMENT] * 40})])
    controller.start()
    controller.wait_reason("site", "big", "unknown", "limit")
    assert apply(controller, checks={"other": IDLE}).ok


def test_a_subclouds_ca_may_be_as_large_as_a_checks(lab, controller):
    pem = controller.cli("cert", "ca").stdout.ljust(1 << 20, "\n")
    fleet = "subclouds: {edge: {access: none, ca: ca.pem}}"
    (lab.folder / "ca.pem").write_text(pem)
    controller.apply(fleet)
    (lab.folder / "ca.pem").write_text(pem + "\n")
    assert "limit of 1,048,576 bytes" in controller.apply(fleet, status=1).stderr
