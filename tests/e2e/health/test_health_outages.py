"""A dead host is found whatever else has been away: the controller, or the rest of its site."""
import time

from harness import wait_for
from harness.health import (alarms, freeze, raised, set_pace, start_site, states, thaw,
                            wait_alarms)
from harness.line import Line


def test_brief_stalls_do_not_hide_a_dead_host(controller):
    dead, *_ = start_site(controller, "berlin", 3)
    freeze(dead)
    try:
        # The host fails after 10s, and each round gives the controller at least 2s.
        for _ in range(12):
            freeze(controller)
            time.sleep(2.2)
            thaw(controller)
            time.sleep(2)
            if states(controller, "berlin")["host-1"] == "failed":
                break
        assert list(states(controller, "berlin").values()) == ["failed", "available", "available"]
    finally:
        thaw(controller, dead)


def test_a_site_is_online_at_once_and_its_missing_host_fails_alone(controller):
    set_pace(controller)
    with Line(controller.agent_port) as line:
        agents = [line.agent(controller, "berlin", f"host-{number}") for number in (1, 2, 3)]
        line.cut()
        wait_alarms(controller, ("subcloud-offline", "subcloud=berlin"))
        # Until its link is given up, the line would still deliver the dead agent's last pulses.
        wait_for(lambda: controller.subcloud("berlin")["availability"] == "offline")
        agents[0].kill()
        line.restore()

        wait_for(lambda: "available" in states(controller, "berlin").values())
        assert ("subcloud-offline", "subcloud=berlin") not in alarms(controller)
        wait_alarms(controller, ("host-failed", "subcloud=berlin.host=host-1"))
        assert [name for name, _ in raised(controller)] == ["subcloud-offline", "host-failed"]
