"""Probes that an agent runs on its own clock, as each end of the link sees them."""
import contextlib
import json
import re
import socket

import pytest

from harness import Agent, SmallDisk, wait_for
from harness.wire import Wire, controller_credentials, greet

MISSING = {"type": "missing"}
FIFO = {"type": "fifo", "mode": "0644", "uid": 0, "gid": 0}


def test_an_agent_audits_by_itself_until_its_subcloud_is_unmanaged(controller):
    controller.idle_built_ins()
    agent = controller.agent("berlin")
    agent.write("value", "1")
    controller.apply("checks: {c: {kind: command, run: [cat, value], expect: 1, interval: 1s}}")
    controller.wait_check("berlin", "c", "in-sync")
    wait_for(lambda: controller.status()["audits"]["standing"] == 1)
    shown = controller.cli("host", "show", "berlin/host-1").stdout
    assert re.search(r"Checks +1\nRun by itself +1\n", shown)

    agent.write("value", "2")
    controller.wait_check("berlin", "c", "out-of-sync")

    controller.cli("subcloud", "unmanage", "berlin")
    assert controller.status()["audits"]["standing"] == 0


@pytest.fixture
def stopped(controller):
    """An agent that has joined, in a group that needs no pulses."""
    controller.idle_built_ins()
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")
    agent = controller.agent("berlin")
    agent.stop()
    return agent


def stand(controller, wire, *names, **timing):
    """Answer a probe of each of these new checks, and return their requests by name."""
    controller.apply(json.dumps({"checks": {
        name: {"kind": "file", "path": f"/{name}", "absent": True, **timing} for name in names}}))
    requests = {probe["check"]: probe["request"] for probe in [wire.expect("probe") for _ in names]}
    for name, request in requests.items():
        wire.send("result", check=name, request=request, facts=MISSING, stands="timed")
    return requests


def test_only_news_of_the_present_request_counts(controller, stopped):
    with greet(controller, stopped) as wire:
        old = stand(controller, wire, "a", "b", interval="1h")
        controller.wait_check("berlin", "b", "in-sync")
        controller.cli("audit", "a")
        again = wire.expect("probe")
        assert set(again) == {"type", "check", "request", "known_hash"}

        for name in "ab":
            wire.send("result", check=name, request=old[name], facts=FIFO, stands="timed")
        controller.wait_check("berlin", "b", "out-of-sync")
        assert controller.status()["checks"]["a"]["in-sync"] == 1


def test_with_no_note_the_controller_asks_and_the_facts_go_stale(controller, stopped):
    with greet(controller, stopped) as wire:
        stand(controller, wire, "a", interval="200ms", timeout="100ms")
        assert wire.expect("probe")["check"] == "a"
        controller.wait_reason("berlin", "a", "unknown", "stale")


@pytest.mark.parametrize("note", [{"age_ms": 0}, {"interval_ms": 1000, "age_ms": -1}])
def test_a_note_that_makes_no_sense_ends_the_link(controller, stopped, note):
    with greet(controller, stopped) as wire:
        wire.send("unchanged", **note)
        assert "a note needs an interval and an age" in wire.expect("goodbye")["reason"]


@contextlib.contextmanager
def in_place_of(controller):
    """The link of a real agent, with the test as its controller."""
    credentials = controller_credentials(controller)
    controller.stop()
    with socket.create_server(("127.0.0.1", controller.agent_port)) as listener:
        with Wire.answer(listener, credentials) as wire:
            wire.send("welcome", protocol=1, epoch=wire.expect("hello")["epoch"])
            wire.send("configure", settings={"period_ms": 3_600_000, "link_timeout_ms": 7_200_000})
            yield wire


def test_an_agent_sends_news_and_notes_and_excepts_what_hangs(controller):
    agent = controller.agent("berlin")
    agent.write("value", "1")
    script = "echo >>runs; while [ -e hold ]; do sleep 0.05; done; cat value"
    with in_place_of(controller) as wire:
        wire.send("probe", check="c", request=7, kind="command", timeout_ms=60_000,
                  interval_ms=400, input={"run": ["sh", "-c", script]})
        assert wire.expect("result")["stands"] == "timed"

        def until(wanted):
            return wait_for(lambda: wanted(message := wire.expect("result", "unchanged"))
                            and message)
        note = until(lambda note: note["type"] == "unchanged" and "except" not in note)
        assert note["mono_ms"] > 0  # Without it, a fix for a host that is long quiet looks late.
        assert len(agent.path("runs").read_text()) >= 2

        agent.write("hold", "")
        until(lambda note: note.get("except") == ["c"])
        agent.write("value", "2")
        agent.path("hold").unlink()
        news = until(lambda result: "facts" in result)
        assert (news["request"], news["facts"]["output"]) == (7, "2")


def test_an_agent_says_that_a_file_is_watched_and_sends_its_change_unasked(controller):
    agent = controller.agent("berlin")
    with in_place_of(controller) as wire:
        wire.send("probe", check="f", request=7, kind="file", timeout_ms=60_000,
                  interval_ms=3_600_000, input={"path": "/f"})
        assert wire.expect("result")["stands"] == "watched"
        agent.path("f").mkdir()
        news = wire.expect("result")
        assert (news["request"], news["facts"]["type"]) == (7, "directory")


def test_a_watched_file_that_a_new_mount_brings_is_noticed(lab, controller):
    disk = SmallDisk(lab)
    (disk.view / "ready").touch()
    agent = Agent(lab, controller.join_token("berlin"), wrapper=disk.wrapper)
    agent.path("/data").mkdir(parents=True)
    agent.start()
    controller.apply("checks: {c: {kind: file, path: /data/ready, content: '', interval: 1h}}")
    controller.wait_check("berlin", "c", "out-of-sync")
    disk.run("mount", "--bind", disk.path, agent.path("/data"))
    controller.wait_check("berlin", "c", "in-sync")
