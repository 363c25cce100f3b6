"""Probes that an agent runs on its own clock, as each end of the link sees them."""
import contextlib
import json
import socket

import pytest

from harness import wait_for
from harness.wire import Wire, controller_credentials, greet

MISSING = {"type": "missing"}
COUNTED = "[sh, -c, 'echo >>runs; cat value']"


def runs(agent):
    return len(agent.path("runs").read_text())


def test_an_agent_audits_by_itself_until_its_subcloud_is_unmanaged(controller):
    controller.idle_built_ins()
    agent = controller.agent("berlin")
    agent.write("value", "1")
    controller.apply(f"checks: {{c: {{kind: command, run: {COUNTED}, expect: 1, interval: 1s}}}}")
    controller.wait_check("berlin", "c", "in-sync")
    wait_for(lambda: controller.status()["audits"]["standing"] == 3)

    agent.write("value", "2")
    controller.wait_check("berlin", "c", "out-of-sync")
    agent.path("value").unlink()
    controller.wait_reason("berlin", "c", "out-of-sync", "exited with 1")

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
            wire.send("result", check=name, request=old[name], facts={"type": "fifo"},
                      stands="timed")
        controller.wait_check("berlin", "b", "out-of-sync")
        assert controller.status()["checks"]["a"]["in-sync"] == 1


def test_with_no_note_the_controller_asks_and_the_facts_go_stale(controller, stopped):
    with greet(controller, stopped) as wire:
        stand(controller, wire, "a", interval="200ms", timeout="100ms")
        assert wire.expect("probe")["input"] == {"path": "/a"}
        controller.wait_reason("berlin", "a", "unknown", "stale")


@pytest.mark.parametrize("note", [{"age_ms": 0}, {"interval_ms": 1000, "age_ms": -1}])
def test_a_note_that_makes_no_sense_ends_the_link(controller, stopped, note):
    with greet(controller, stopped) as wire:
        wire.send("unchanged", **note)
        assert "a note needs an interval and an age" in wire.expect("goodbye")["reason"]


@contextlib.contextmanager
def in_place_of(controller, agent):
    """The link of a real agent, with the test as its controller."""
    credentials = controller_credentials(controller)
    controller.stop()
    with socket.create_server(("127.0.0.1", controller.agent_port)) as listener:
        agent.start(wait=False)
        with Wire.answer(listener, credentials) as wire:
            wire.send("welcome", protocol=1, epoch=wire.expect("hello")["epoch"])
            wire.send("configure", settings={"period_ms": 3_600_000, "link_timeout_ms": 7_200_000})
            yield wire


def test_an_agent_sends_news_and_notes_and_excepts_what_hangs(controller, stopped):
    stopped.write("value", "1")
    script = "echo >>runs; while [ -e hold ]; do sleep 0.05; done; cat value"
    with in_place_of(controller, stopped) as wire:
        wire.send("probe", check="c", request=7, kind="command", timeout_ms=60_000,
                  interval_ms=400, input={"run": ["sh", "-c", script]})
        assert wire.expect("result")["stands"] == "timed"

        def until(wanted):
            return wait_for(lambda: wanted(message := wire.expect("result", "unchanged"))
                            and message)
        until(lambda note: note["type"] == "unchanged" and "except" not in note)
        assert runs(stopped) >= 2

        stopped.write("hold", "")
        until(lambda note: note.get("except") == ["c"])
        stopped.write("value", "2")
        stopped.path("hold").unlink()
        news = until(lambda result: "facts" in result)
        assert (news["request"], news["facts"]["output"]) == (7, "2")
