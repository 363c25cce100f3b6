"""What the health tests share: a site of real agents, and views of its state."""
import json
import signal

from .agent import Agent
from .waiting import wait_for

# Degraded after 3s and failed after 5s: slack enough for a sanitizer build on a busy machine.
PACE = {"period": "250ms", "degrade_after": 12, "fail_after": 20}
FAIL_AFTER_S = 5


def set_pace(controller, on_failure=None, **heartbeat):
    """Give the default group PACE, with these changes."""
    group = {"heartbeat": {**PACE, **heartbeat}}
    if on_failure:
        group["on_failure"] = on_failure
    controller.apply(json.dumps({"groups": {"default": group}}))


def start_site(controller, subcloud, count):
    """Agents for host-1 to host-COUNT, all available."""
    token = controller.join_token(subcloud, uses=count)
    agents = [Agent(controller.lab, token, f"host-{number + 1}").start() for number in range(count)]
    wait_for(lambda: list(states(controller, subcloud).values()) == count * ["available"])
    return agents


def freeze(*processes):
    for process in processes:
        process.send(signal.SIGSTOP)


def thaw(*processes):
    for process in processes:
        process.send(signal.SIGCONT)


def states(controller, subcloud):
    """{host: availability}. Whenever it looks, it requires a reason of each host in trouble."""
    hosts = controller.items("/hosts", select=f"subcloud={subcloud}")
    unexplained = [host for host in hosts
                   if host["availability"] in ("degraded", "failed") and not host["reasons"]]
    if unexplained:  # No AssertionError, which wait_for() would take for "not yet".
        raise RuntimeError(f"no reason is given for {unexplained}")
    return {host["name"]: host["availability"] for host in hosts}


def alarms(controller):
    """{(name, entity)}"""
    return {(alarm["name"], alarm["entity"]) for alarm in controller.items("/alarms")}


def wait_alarms(controller, *expected):
    """Wait until just these pairs of name and entity are active."""
    def reached():
        assert alarms(controller) == set(expected)
        return True
    wait_for(reached, f"the alarms to be {expected}")


def wait_healthy(controller):
    def reached():
        hosts = controller.status()["hosts"]
        assert hosts["available"] == sum(hosts.values()), controller.items("/hosts")
        assert not alarms(controller)
        return True
    wait_for(reached, "every host to be available, with no alarm")


def events(controller, event_type):
    """Those of this type, oldest first."""
    found = [event for event in controller.items("/events") if event["type"] == event_type]
    return sorted(found, key=lambda event: event["seq"])


def raised(controller):
    """The name and entity of every alarm that was ever raised, oldest first."""
    return [(event["message"].split()[1], event["entity"])
            for event in events(controller, "alarm-raised")]


def outlast_threshold(controller, name="canary"):
    """Return once a silence that has begun by now has been judged in full.

    The proof is a subcloud that falls silent later, goes offline and is deleted again.
    """
    canary = controller.agent(name)
    canary.stop()
    wait_for(lambda: controller.subcloud(name)["availability"] == "offline")
    controller.cli("host", "delete", f"{name}/host-1")
    controller.cli("subcloud", "delete", name)
