"""Today's programs take over what a release's have stored, in the middle of their work."""
import pytest

from harness import Agent, wait_for
from harness.backup import back_up, declared, restore, successor
from harness.full_fleet import BERLIN, FIXABLE, PARIS, PATCHED, SOUND, SOURCE, FullFleet
from harness.releases import PROGRAMS, missing_from, upgrade

pytestmark = [pytest.mark.heavy, pytest.mark.both_databases]


class UsedFleet(FullFleet):
    """It has a rollout that is complete, one that a failure has paused, and one in a fix."""

    def __init__(self, lab):
        super().__init__(lab)
        cli = self.controller.cli
        self.fix_berlin()
        cli("ca", "rotate", "--wait")
        cli("patch", "upload", self.publisher.build("SPARE"))
        cli("subcloud", "add", "zurich", "--description", "Zürich, 2. OG",
            "--timezone", "Europe/Zurich", "--label", "tier=gold")
        cli("host", "import", "-i", "-", "--subcloud", "oslo",
            stdin="[db]\nDB01 ansible_host=192.0.2.1\ndb01\n")
        cli("host", "lock", "oslo/db01")
        cli("alarm", "suppress", "clock-skew")
        self.reader = cli("user", "create", "viewer", "--role", "reader").stdout.strip()
        self.join_token = self.controller.join_token("berlin")
        self.paused = self.pause_by_failure("a")
        self.running = self.hold_in_fix("b")
        wait_for(self.alarms, "the alarm of the failed step")

    def stored(self):
        """What must read the same after an upgrade, and after a restore."""
        items = self.controller.items

        def part(path, *keys, **query):
            return [{key: item.get(key) for key in keys} for item in items(path, **query)]
        return {
            **declared(self.controller),
            **{path: items(path) for path in ("/secrets", "/join-tokens", "/suppressions")},
            "oslo": part("/hosts", "name", "labels", "address", "admin", select="subcloud=oslo"),
            "patch states": part("/patches", "id", "sha256", "repo_state", "summary"),
            "alarms": part("/alarms", "id", "entity", "raised_at", name="rollout-failed"),
            "rollouts": part("/rollouts", "id", "checks", "created_at"),
            "steps": part(f"/rollouts/{self.paused}/steps", "target", "state", "output")}

    def traces(self):
        """What would change in Berlin if a fix ran again."""
        return [self.berlin.path(name).read_text() for name in ("pid", "reloads", "/tls/cert.pem")]


def assert_kept(fleet, stored, events):
    assert missing_from(fleet.stored(), stored) == []
    assert missing_from(fleet.controller.items("/events")[:len(events)], events) == []
    assert fleet.controller.api("GET", "/status", token=fleet.reader).ok
    assert fleet.controller.api("GET", "/users", token=fleet.reader).status == 403


def assert_work_goes_on(fleet):
    fleet.remove("hold", BERLIN)
    for target in BERLIN, PARIS:
        fleet.wait_step(fleet.running, target, "complete")
    assert fleet.runs_of("b") == [BERLIN, PARIS]

    assert fleet.rollout("show", fleet.paused)["state"] == "paused"
    assert fleet.runs_of("a") == [BERLIN]
    fleet.rollout("retry", fleet.paused, "--wait", "--timeout", "90s")
    assert fleet.runs_of("a") == [BERLIN, BERLIN, PARIS]
    wait_for(lambda: not fleet.alarms())
    fleet.wait_checks(FIXABLE + SOUND, "in-sync")


def assert_a_new_host_is_served(fleet):
    """With a join token, a file and a patch that the release has stored."""
    agent = Agent(fleet.lab, fleet.join_token, "host-2").start()
    fleet.controller.wait_host("berlin", "host-2", "available")
    fleet.rollout("start", "copy", "patching", "--select", "host=host-2")
    wait_for(lambda: agent.path("/opt/patched").exists())
    assert agent.path("/opt/patched").read_text() == PATCHED
    assert agent.path("/etc/copy").read_text() == SOURCE


def test_an_upgrade_in_place(lab, release):
    release.supply(lab, *PROGRAMS)
    fleet = UsedFleet(lab)
    stored, events, traces = fleet.stored(), fleet.controller.items("/events"), fleet.traces()

    release.supply(lab)
    upgrade(fleet.controller)
    assert_kept(fleet, stored, events)
    for agent in fleet.agents.values():
        upgrade(agent)
    assert_work_goes_on(fleet)
    assert fleet.traces() == traces
    assert_a_new_host_is_served(fleet)

    # What today's controller has made of the data opens too.
    stored, events = fleet.stored(), fleet.controller.items("/events")
    fleet.controller.restart()
    assert missing_from(fleet.controller.items("/events")[:len(events)], events) == []
    assert declared(fleet.controller).items() <= stored.items()


def test_a_restore_of_its_backup(lab, release):
    release.supply(lab, *PROGRAMS)
    fleet = UsedFleet(lab)
    stored, events, traces = fleet.stored(), fleet.controller.items("/events"), fleet.traces()
    backup = back_up(fleet.controller)
    fleet.controller.stop()

    release.supply(lab)
    fleet.controller = successor(fleet.controller, *fleet.flags)
    restore(fleet.controller, backup)
    fleet.controller.start()
    assert_kept(fleet, stored, events)
    fleet.rollout("resume", fleet.running)
    assert_work_goes_on(fleet)
    assert fleet.traces() == traces
    assert_a_new_host_is_served(fleet)
