"""What a hello gives away about its machine: a clone, a wrong clock."""
import re
import shutil
import time

import pytest

from harness import Agent, wait_for
from harness.clock import Clock
from harness.health import (alarms, outlast_threshold, raised, set_pace, states, wait_alarms,
                            wait_healthy)
from harness.wire import Wire, agent_credentials

HOST_1 = "subcloud=berlin.host=host-1"
CLONED = ("duplicate-identity", HOST_1)
SKEWED = ("clock-skew", HOST_1)
MINUTE_MS = 60_000


def start_clone(controller):
    original = controller.agent("berlin")
    original.wait_log("connected to")  # By then it has saved its epoch.
    clone = Agent(controller.lab, None)
    shutil.copytree(original.state, clone.state)
    clone.start()
    wait_alarms(controller, CLONED)
    return original, clone


def test_fault_12_a_clone_raises_one_alarm_and_the_contest_stops(controller):
    set_pace(controller)
    original, clone = start_clone(controller)
    [alarm] = controller.items("/alarms")
    assert alarm["reason"].count("instance") == 2
    original.wait_log("if this machine is a clone")

    outlast_threshold(controller)
    assert (original.log + clone.log).count("connected to") == 2
    assert states(controller, "berlin") == {"host-1": "available"}
    assert [each for each in raised(controller) if "berlin" in each[1]] == [CLONED]


@pytest.mark.slow
@pytest.mark.heavy
def test_fault_12_the_alarm_lasts_as_long_as_the_clone(controller):
    original, _ = start_clone(controller)
    time.sleep(120)  # The fault lasts longer than the 90s after which a contest is forgotten.
    assert raised(controller) == [CLONED] and alarms(controller) == {CLONED}
    original.stop()
    wait_for(lambda: not alarms(controller), timeout=240)


def test_fault_12_restarts_are_no_clone(controller):
    agent = controller.agent("berlin")
    for _ in range(3):
        agent.kill()
        agent.start().wait_log("connected to")
    assert CLONED not in raised(controller)


# The time that a message takes counts as skew, so the words allow for some.
@pytest.mark.parametrize("offset, words", [("-10m", r"10m(\d+s)? behind"), ("-200d", "200d behind"),
                                           ("+400d", "(400d|399d23h) ahead")])
def test_fault_13_a_wrong_clock_is_an_alarm_of_its_own(lab, controller, offset, words):
    set_pace(controller)
    clock = Clock(lab, offset)
    controller.agent("berlin", env=clock.env)
    wait_alarms(controller, SKEWED)
    assert re.search(words, controller.items("/alarms")[0]["reason"])

    clock.set("+0")  # The agent tells of the step on the link that it has.
    wait_healthy(controller)
    assert raised(controller) == [SKEWED]


def test_fault_13_a_clock_message_raises_and_clears_the_alarm(controller):
    set_pace(controller, period="1h")
    agent = controller.agent("berlin")
    agent.stop()
    with Wire.dial(controller.agent_port, agent_credentials(agent)) as wire:
        wire.send("hello", protocol=1, wall_ms=int(time.time() * 1000))
        wire.expect("welcome")
        wire.send("clock", wall_ms=int(time.time() * 1000) - 10 * MINUTE_MS)
        wait_alarms(controller, SKEWED)
        assert states(controller, "berlin") == {"host-1": "available"}
        wire.send("clock", wall_ms=int(time.time() * 1000))
        wait_healthy(controller)
