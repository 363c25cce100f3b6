"""How hosts and subclouds are judged when real agents fall silent and return."""
import random
import time

import pytest

from harness import wait_for
from harness.health import (FAIL_AFTER_S, alarms, events, freeze, outlast_threshold, raised,
                            set_pace, start_site, states, thaw, wait_alarms, wait_healthy)
from harness.servers.prometheus import metrics

HOST_1 = "subcloud=berlin.host=host-1"
FAILED = ("host-failed", HOST_1)
HELD = ("multi-node-failure", "subcloud=berlin")


@pytest.fixture(autouse=True)
def pace(controller):
    set_pace(controller)


def names_raised(controller):
    return {name for name, _ in raised(controller)}


def wait_held(controller, agents):
    def reached():
        now = states(controller, "berlin")
        assert {now[agent.name] for agent in agents} == {"degraded"}
        assert HELD in alarms(controller)
        return True
    wait_for(reached, "the silent hosts to be held")


def test_a_silent_host_degrades_then_fails_then_returns(controller):
    first, _ = start_site(controller, "berlin", 2)
    freeze(first)
    assert "heartbeat" in controller.wait_host("berlin", "host-1", "failed")["reasons"][0]
    wait_alarms(controller, FAILED)
    assert raised(controller) == [("heartbeat-missing", f"{HOST_1}.network=link"), FAILED]
    assert states(controller, "berlin")["host-2"] == "available"
    thaw(first)
    wait_healthy(controller)


def test_a_wholly_silent_subcloud_is_one_alarm(controller):
    agents = start_site(controller, "berlin", 4)
    freeze(*agents)
    wait_for(lambda: set(states(controller, "berlin").values()) == {"offline"})
    thaw(*agents)
    wait_healthy(controller)
    assert raised(controller) == [("subcloud-offline", "subcloud=berlin")]


def test_held_hosts_fail_when_the_hold_runs_out(controller):
    set_pace(controller, mnfa_timeout="4s")
    silent = start_site(controller, "berlin", 3)[:2]
    freeze(*silent)
    wait_alarms(controller, FAILED, ("host-failed", "subcloud=berlin.host=host-2"))
    assert raised(controller)[0] == HELD


def test_a_silent_fleet_is_one_isolation_alarm(controller):
    swarm = controller.swarm(12)
    freeze(swarm)
    wait_for(lambda: controller.status()["subclouds"]["offline"] == 12)
    thaw(swarm)
    wait_healthy(controller)
    assert raised(controller) == [("controller-isolated", "controller")]


@pytest.mark.heavy
def test_random_sets_of_20_agents_stop_and_continue(controller):
    rounds = 2  # The simulator's story `random-sets` plays 50.
    chance = random.Random(rounds)
    agents = start_site(controller, "berlin", 20)
    for _ in range(rounds):
        silent = chance.sample(agents, chance.randint(2, 19))
        freeze(*silent)
        wait_held(controller, silent)
        if chance.random() < 0.5:  # Stay silent until a lone host would have failed.
            wait_for(lambda: metrics(controller)["muster_agent_connections"] <= 20 - len(silent))
        thaw(*silent)
        wait_healthy(controller)
    assert "host-failed" not in names_raised(controller)


@pytest.mark.parametrize("restart", [pytest.param(False, marks=pytest.mark.heavy), True])
def test_fault_17_a_mass_outage_leaves_nothing_behind(controller, restart):
    *silent, witness = start_site(controller, "berlin", 21)
    random.Random(17).shuffle(silent)
    freeze(*silent)
    wait_held(controller, silent)
    thaw(*silent[:7])
    for agent in silent[:7]:
        controller.wait_host("berlin", agent.name, "available")
    if restart:
        controller.restart()
    thaw(*silent[7:])
    wait_healthy(controller)
    assert "host-failed" not in names_raised(controller)

    freeze(witness)  # Detection is as it was before.
    wait_alarms(controller, ("host-failed", f"subcloud=berlin.host={witness.name}"))


@pytest.mark.slow
@pytest.mark.parametrize("absence", [
    pytest.param("stopped", marks=pytest.mark.heavy),
    pytest.param("restarted", marks=pytest.mark.heavy), "killed"])
def test_fault_18_an_absent_controller_blames_only_the_host_that_died(controller, absence):
    doomed, *_ = start_site(controller, "berlin", 3)
    controller.agent("paris").stop()
    old = ("subcloud-offline", "subcloud=paris")
    wait_alarms(controller, old)
    [before] = controller.items("/alarms")
    wait_for(lambda: metrics(controller)["muster_backlog_length"] == 0)

    {"stopped": lambda: freeze(controller), "restarted": controller.stop,
     "killed": controller.kill}[absence]()
    doomed.kill()
    time.sleep(3 * FAIL_AFTER_S)  # The fault itself, and no wait for anything.
    if absence == "stopped":
        thaw(controller)
    else:
        controller.start()

    wait_alarms(controller, old, FAILED)
    assert states(controller, "berlin") == {
        "host-1": "failed", "host-2": "available", "host-3": "available"}
    assert before in controller.items("/alarms")
    changes = events(controller, "alarm-raised") + events(controller, "alarm-cleared")
    assert [event["entity"] for event in changes
            if not event["entity"].startswith(HOST_1)] == ["subcloud=paris"]


def test_the_period_changes_while_agents_run(controller):
    set_pace(controller, period="1h")
    first, second = start_site(controller, "berlin", 2)
    set_pace(controller)
    freeze(first)
    wait_alarms(controller, FAILED)
    assert all(entity.startswith(HOST_1) for _, entity in raised(controller))
    assert second.log.count("connected to") == 1

    thaw(first)
    wait_healthy(controller)
    before = raised(controller)
    controller.apply("""
        groups: {default: {heartbeat: {period: 1h}}, quick: {heartbeat: {period: 500ms}}}
        subclouds: {canary: {group: quick}}""")
    outlast_threshold(controller)
    assert raised(controller) == [*before, ("subcloud-offline", "subcloud=canary")]


def test_a_reboot_is_told_from_a_restart_by_the_boot_id(controller):
    boot_id = "/proc/sys/kernel/random/boot_id"
    agent = controller.agent("berlin", files={boot_id: "first-boot\n"})
    agent.restart().wait_log("connected to")
    assert not events(controller, "host-rebooted")
    agent.write(boot_id, "second-boot\n")
    agent.restart()
    [event] = wait_for(lambda: events(controller, "host-rebooted"))
    assert event["entity"] == HOST_1 and "second-boot" in event["message"]


def test_a_locked_host_may_be_silent_until_it_is_unlocked(controller):
    set_pace(controller, on_failure=["true"])
    first, _ = start_site(controller, "berlin", 2)
    controller.cli("host", "lock", "berlin/host-1")
    first.stop()
    outlast_threshold(controller)
    wait_alarms(controller, ("host-locked", HOST_1))
    assert not names_raised(controller) & {"host-failed", "heartbeat-missing"}
    assert not events(controller, "recovery-started")

    controller.cli("host", "unlock", "berlin/host-1")
    wait_alarms(controller, FAILED)
    wait_for(lambda: events(controller, "recovery-finished"))
