"""A kill or a full disk, in the middle of a fix or of its undo, leaves the old state or the new,
and a status that tells which. tests/unit/probes/undo.c tries each single call of the worker."""
import json
import os
import signal

import pytest

from harness import wait_for
from harness.agent import Agent
from harness.namespace import SmallDisk

pytestmark = pytest.mark.heavy

# Each script notes its stage, outside the host's disk, and waits there while the test holds it.
AT = """at() { echo $PPID >>"$0/at-$1"; while [ -e "$0/hold-$1" ]; do sleep 0.02; done; }; """
RESTART = """at restart-$(cat conf); cp conf "$0/loaded"; test ! -s "$0/pid" || kill $(cat "$0/pid")
    sh -c 'while [ -e "$0/alive" ]; do sleep 0.1; done' "$0" >/dev/null 2>&1 & echo $! >"$0/pid" """
OLD, NEW = ("old", "old", False), ("new", "new", True)


class Site:
    """One host, on which a step writes a file, runs a migration, and restarts a service."""

    def __init__(self, lab, on_small_disk):
        self.notes = lab.folder / "notes"
        self.notes.mkdir()
        (self.notes / "alive").touch()
        self.controller = lab.controller()
        self.disk = SmallDisk(lab, "64m") if on_small_disk else None
        self.agent = self.make_agent(lab)
        self.agent.path("conf").write_text("old")
        self.agent.start()
        self.controller.wait_host("site", "host-1", "available")

        self.apply(app=self.app())
        self.controller.cli("rollout", "start", "app", "--wait")
        (self.notes / "at-restart-old").unlink()
        self.apply(app=self.app(), conf={"kind": "file", "path": "/conf", "content": "new"},
                   schema={"kind": "command", "run": self.script('test -e "$0/migrated"'),
                           "fix": self.script('at migrate; touch "$0/migrated"'),
                           "undo": self.script('at rollback; rm -f "$0/migrated"')})

    def make_agent(self, lab):
        token = self.controller.join_token("site")
        if not self.disk:
            return Agent(lab, token)
        agent = Agent(lab, token, "host-1", "--state", self.disk.path / "state",
                      "--root", self.disk.path / "root", wrapper=self.disk.wrapper)
        agent.root = self.disk.view / "root"
        agent.root.mkdir()
        return agent

    def script(self, text):
        return ["sh", "-c", AT + text, str(self.notes)]

    def app(self):
        return {"kind": "service", "pid": ["cat", str(self.notes / "pid")], "watch": ["/conf"],
                "restart": self.script(RESTART)}

    def apply(self, **checks):
        self.controller.apply(json.dumps({
            "policies": {"default": {"undo": True, "confirm_within": "20s"}},
            "checks": {name: {**spec, "retry_max": "1s"} for name, spec in checks.items()}}))

    def start(self, *args):
        return self.controller.cli_json("rollout", "start", "conf", "schema", "app", *args)["id"]

    def visits(self, stage):
        """The process of the fixer, each time that it has come to this stage."""
        path = self.notes / f"at-{stage}"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def strike(self, fault, stage):
        [fixer] = wait_for(lambda: self.visits(stage), f"the stage {stage}")
        if fault == "worker":
            os.killpg(os.getpgid(fixer), signal.SIGKILL)
        elif fault == "disk":
            self.disk.fill()
        else:
            victim = getattr(self, fault)
            victim.kill()
            victim.start()
        (self.notes / f"hold-{stage}").unlink()

    def outcome(self, rollout):
        def ended():
            [step] = self.controller.items(f"/rollouts/{rollout}/steps")
            assert step["state"] in ("complete", "undone", "failed"), step
            return step
        return wait_for(ended, "the step to end")

    def state(self):
        return (self.agent.path("conf").read_text(), (self.notes / "loaded").read_text(),
                (self.notes / "migrated").exists())

    def assert_true_status(self):
        conf, _, migrated = self.state()
        for check, is_new in (("conf", conf == "new"), ("schema", migrated)):
            self.controller.wait_check("site", check, "in-sync" if is_new else "out-of-sync")
        assert len(self.visits("migrate")) <= 1 and len(self.visits("rollback")) <= 1


@pytest.fixture
def site(lab, fault):
    site = Site(lab, on_small_disk=fault == "disk")
    yield site
    (site.notes / "alive").unlink()


FAULTS = ["agent", "worker", "controller", "disk"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("stage", ["migrate", "restart-new"])
def test_a_fault_in_a_fix(site, stage, fault):
    (site.notes / f"hold-{stage}").touch()
    rollout = site.start()
    site.strike(fault, stage)
    step = site.outcome(rollout)
    assert (step["state"], site.state()) in (("complete", NEW), ("undone", OLD)), step
    site.assert_true_status()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("stage", ["rollback", "restart-old"])
def test_a_fault_in_an_undo(site, stage, fault):
    (site.notes / f"hold-{stage}").touch()
    done = site.start("--wait")
    assert site.state() == NEW
    undoing = site.controller.cli_json("rollout", "undo", done)["id"]
    site.strike(fault, stage)
    step = site.outcome(undoing)
    if (stage, fault) == ("rollback", "worker"):
        assert step["state"] == "failed" and "is not run twice" in step["detail"], step
        assert site.state()[:2] == OLD[:2]  # The orphaned command may have ended, or not.
    else:
        assert (step["state"], site.state()) == ("complete", OLD), step
        assert site.outcome(done)["state"] == "undone"
    site.assert_true_status()


@pytest.mark.parametrize("fault", ["disk"])
def test_a_disk_that_is_full_from_the_start_is_left_alone(site):
    site.disk.fill()
    step = site.outcome(site.start())
    assert step["state"] == "failed" and "No space left" in step["detail"], step
    assert site.state() == OLD
