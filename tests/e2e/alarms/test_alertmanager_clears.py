"""Alerts fire and resolve in a real Alertmanager, whatever the two clocks say and whoever leads."""
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_for
from harness.cluster import Cluster, Line
from harness.clock import Clock
from harness.servers.prometheus import Alertmanager, delivery, metrics, set_admin


@pytest.fixture
def receiver(lab):
    return Alertmanager(lab).start()


def controller_with_clock(lab, receiver, offset):
    """Its `clock` can be set anew."""
    clock = Clock(lab, offset)
    controller = lab.controller("--alertmanager", receiver.url, env=clock.env)
    controller.clock = clock
    return controller


def from_now(time):
    return datetime.fromisoformat(time) - datetime.now(timezone.utc)


@pytest.mark.parametrize("offset", ["+0.05", "+0.9", "+5m", "+1d", "-0.05", "-15m", "-1d"])
def test_an_alert_follows_its_alarm_when_the_clocks_differ(lab, receiver, offset):
    controller = controller_with_clock(lab, receiver, offset)
    for _ in range(2):
        [alert] = receiver.wait_entities(set_admin(controller, "locked", "db"))
        assert abs(from_now(alert["startsAt"])) < timedelta(minutes=2)
        assert timedelta(minutes=8) < from_now(alert["endsAt"]) < timedelta(minutes=11)
        set_admin(controller, "unlocked", "db")
        receiver.wait_entities([])


def test_an_alert_follows_its_alarm_across_steps_of_the_clock(lab, receiver):
    controller = controller_with_clock(lab, receiver, "+0")
    for days, host in (1, "a"), (-1, "b"):
        receiver.wait_entities(set_admin(controller, "locked", host))
        controller.clock.set(f"{days:+}d")

        def has_stepped():
            assert controller.api("PUT", "/secrets/tick", {"value": "x"}).ok
            time = controller.get("/events", order="desc", limit=1)["items"][0]["time"]
            return abs(from_now(time) - timedelta(days=days)) < timedelta(hours=1)
        wait_for(has_stepped)
        set_admin(controller, "unlocked", host)
        receiver.wait_entities([])


def test_a_repeated_clear_spares_an_alarm_that_has_come_back(lab, receiver):
    controller = lab.controller("--alertmanager", receiver.url)
    entities = set_admin(controller, "locked", "back", "gone")
    set_admin(controller, "unlocked", "back")
    set_admin(controller, "locked", "back")
    set_admin(controller, "unlocked", "gone")
    for restart in False, True:  # The second run has the stored clears.
        if restart:
            controller.restart()
        wait_for(lambda: delivery(controller, "queue_length", receiver.url) == 0)
        sent = delivery(controller, "alerts_total", receiver.url)
        wait_for(lambda: delivery(controller, "alerts_total", receiver.url) > sent)
        assert [each["labels"]["entity"] for each in receiver.alerts()] == entities[:1]


@pytest.fixture
def line(receiver):
    """The way to the receiver, which keeps its alerts while that is cut."""
    with closing(Line(receiver.port)) as line:
        yield line


def clear_during_outage(controller, receiver, line):
    """Returns the entity whose alarm stays."""
    entities = set_admin(controller, "locked", "stays", "unlocked", "suppressed")
    receiver.wait_entities(entities)
    line.cut = True
    set_admin(controller, "unlocked", "unlocked")
    controller.cli("alarm", "suppress", "host-locked", "--entity", entities[2])
    return entities[0]


@pytest.mark.parametrize("restart", [False, True])
def test_a_clear_outlasts_an_outage_and_a_restart(lab, receiver, line, restart):
    controller = lab.controller("--alertmanager", f"http://{line.address}")
    stays = clear_during_outage(controller, receiver, line)
    if restart:
        controller.restart()
    line.cut = False
    receiver.wait_entities([stays])


@pytest.mark.heavy
def test_a_clear_outlasts_an_outage_and_a_failover(lab, receiver, line):
    with closing(Cluster(lab, "--alertmanager", f"http://{line.address}")) as cluster:
        stays = clear_during_outage(cluster.first, receiver, line)
        wait_for(lambda: metrics(cluster.first)["muster_backlog_length"] == 0)
        cluster.first.kill()
        line.cut = False
        receiver.wait_entities([stays])
