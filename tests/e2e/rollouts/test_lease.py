"""A host undoes a step that the controller does not confirm, whatever stands in the way."""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.clock import Clock
from harness.cluster import Cluster
from harness.namespace import SmallDisk
from harness.process import REPOSITORY, is_alive, program
from harness.servers.machine import AGENT_PROGRAMS
from harness.waiting import wait_for
from harness.wire import Relay, Wire, agent_credentials, alter_token

BOOT_ID = "/proc/sys/kernel/random/boot_id"
CONF = {"kind": "file", "path": "/etc/app.conf", "content": "new"}


class Site:
    """One host, whose /etc/app.conf is "old" and should be "new"."""

    def __init__(self, controller, token=None, *args, **options):
        self.controller = controller
        self.lab = controller.lab
        self.agent = Agent(self.lab, token or controller.join_token("site"), "host-1", *args,
                           **options)
        self.conf = self.agent.write("/etc/app.conf", "old")
        self.agent.write(BOOT_ID, "first\n")
        self.agent.start()
        controller.wait_host("site", "host-1", "available")

    def start(self, checks=None, **policy):
        """By default the step stays on trial for as long as the controller is there."""
        checks = checks or {"conf": CONF}
        policy = {"undo": True, "confirm_within": "4s", "soak": "1h",
                  "after": ["sh", "-c", "cat etc/app.conf >>after"], **policy}
        self.controller.apply(json.dumps({"checks": checks, "policies": {"default": policy}}))
        self.rollout = self.controller.cli_json("rollout", "start", *checks)["id"]
        return self

    def wait_step(self, state):
        def reached():
            [step] = self.controller.items(f"/rollouts/{self.rollout}/steps")
            assert step["state"] == state, step
            return step
        return wait_for(reached, f"the step to be {state}")

    def soak(self, checks=None, **policy):
        self.start(checks, **policy).wait_step("soaking")
        assert self.conf.read_text() == "new"
        return self

    def wait_own_undo(self):
        wait_for(lambda: re.search(r"guard: step \w+ is undone",
                                   "".join(each.log for each in self.lab.processes)), "the undo")
        assert self.conf.read_text() == "old"
        assert self.agent.path("after").read_text().endswith("old")
        wait_for(lambda: not self.lab.guards(), "the guard to end")

    def wait_paused(self):
        self.wait_step("undone")
        wait_for(lambda: self.controller.get(f"/rollouts/{self.rollout}")["state"] == "paused")

    def borrowed_code(self, guard):
        """The files outside the state folder whose code this guard runs."""
        wait_for(lambda: Path(f"/proc/{guard}/comm").read_text() == "muster-guard\n")
        paths = re.findall(r" r-xp .* (/\S+)", Path(f"/proc/{guard}/maps").read_text())
        assert len(paths) > 2
        return [path for path in paths if not path.startswith(f"{self.agent.state}/guard/")]

    def boot_guard(self, **options):
        """Run what systemd would at a boot."""
        unit = (REPOSITORY / "packaging/systemd/muster-guard.service").read_text()
        [command] = re.findall(r"^ExecStart=(.*)", unit.replace("\\\n", ""), re.MULTILINE)
        return self.lab.spawn(
            "guard", command.replace("/var/lib/muster-agent", str(self.agent.state)).split(),
            **options)


def test_a_lost_controller_undoes_the_step_though_the_clock_is_set_back(lab, controller):
    clock = Clock(lab)
    site = Site(controller, env=clock.env).soak()
    controller.kill()
    clock.set("-400d")
    site.wait_own_undo()
    assert site.agent.path("after").read_text() == "newold"
    controller.start()
    site.wait_paused()
    advice = controller.cli("rollout", "wait", site.rollout, status=1).stdout
    assert f"To go on, run `muster rollout resume {site.rollout}`" in advice


@pytest.mark.heavy
@pytest.mark.parametrize("victims", ["agent", "guard", "agent and guard"])
def test_the_lease_holds_through_a_kill(lab, controller, victims):
    site = Site(controller).soak()
    controller.kill()
    if "agent" in victims:
        site.agent.kill()
    if "guard" in victims:
        lab.kill_guards()
    if victims == "agent and guard":
        site.agent.start()
    site.wait_own_undo()


@pytest.mark.heavy
def test_an_undo_that_is_killed_is_finished_with_no_command_run_twice(lab, controller):
    slow = {"kind": "command", "run": ["test", "-e", "on"], "fix": ["touch", "on"],
            "needs": ["conf"], "undo": ["sh", "-c", "echo $$ >>undoing; exec sleep 600"]}
    site = Site(controller).soak({"conf": CONF, "slow": slow})
    controller.kill()
    wait_for(lambda: site.agent.path("undoing").exists())
    site.agent.kill()
    lab.kill_guards()
    site.agent.start().wait_log("is not run twice")
    assert site.conf.read_text() == "old"
    [command] = site.agent.path("undoing").read_text().split()
    assert not is_alive(command)
    controller.start()
    assert "cut short" in site.wait_step("failed")["detail"]


@pytest.mark.heavy
def test_the_controllers_undo_ends_the_lease_even_if_it_is_cut_short_and_fails(lab, controller):
    slow = {"kind": "command", "run": ["test", "-e", "on"], "fix": ["touch", "on"],
            "undo": ["sh", "-c", "echo $PPID >undoing; exec sleep 600"]}
    site = Site(controller).soak({"conf": CONF, "slow": slow}, confirm_within="10m")
    site.agent.path("on").unlink()
    controller.cli("audit")
    undoing = site.agent.path("undoing")
    os.kill(int(wait_for(lambda: undoing.exists() and undoing.read_text())), signal.SIGKILL)
    assert "cut short" in site.wait_step("failed")["detail"]
    wait_for(lambda: not lab.guards(), "the guard to end")


@pytest.fixture
def installed(lab):
    """A folder with copies of the agent's programs, for a step to break."""
    folder = lab.folder / "bin"
    folder.mkdir()
    for name in AGENT_PROGRAMS:
        shutil.copy(program(name), folder)
    lab.substitutes["muster-agent"] = str(folder / "muster-agent")
    return folder


@pytest.mark.parametrize(
    "name", ["muster-agent", pytest.param("muster-worker-full", marks=pytest.mark.heavy)])
def test_a_step_is_not_kept_if_only_the_running_agent_still_works(controller, installed, name):
    path = installed / name
    upgrade = {"kind": "command", "run": ["test", "-e", f"{path}.old"],
               "fix": ["sh", "-ec", "mv $0 $0.old; cp /bin/false $0", str(path)],
               "undo": ["mv", f"{path}.old", str(path)]}
    site = Site(controller).start({"upgrade": upgrade}, soak="0s", confirm_within="2s")
    site.wait_paused()
    assert f"{path} no longer starts" in site.agent.log
    assert path.read_bytes() == Path(program(name)).read_bytes()


def test_an_upgrade_to_an_agent_that_does_not_start_is_undone_after_a_reboot(lab, controller,
                                                                             installed):
    upgrade = {
        "kind": "command", "run": ["test", "-e", f"{installed}.old"], "needs": ["conf"],
        "fix": ["sh", "-ec", 'mv $0 $0.old; mkdir $0; for p; do cp /bin/false $0/$p; done; '
                'kill -9 $(cat pid); touch upgraded', str(installed), *AGENT_PROGRAMS],
        "undo": ["sh", "-ec", "rm -r $0; mv $0.old $0", str(installed)]}
    site = Site(controller)
    site.agent.write("pid", str(site.agent.pid))
    site.start({"conf": CONF, "upgrade": upgrade})
    site.agent.wait()
    wait_for(lambda: site.agent.path("upgraded").exists())
    assert site.borrowed_code(lab.guards()[0]) == []

    lab.kill_guards()
    site.agent.write(BOOT_ID, "second\n")
    assert site.agent.start().wait() == 1
    # The step may also have left libcrypto with no algorithms.
    settings = lab.folder / "openssl.cnf"
    settings.write_text("openssl_conf = a\n[a]\nproviders = b\n[b]\nnull = c\n[c]\nactivate = 1\n")
    guard = site.boot_guard(env={"OPENSSL_CONF": settings})
    assert site.borrowed_code(guard.pid) == []
    assert guard.wait() == 0
    site.wait_own_undo()
    site.agent.start()
    site.wait_paused()


@pytest.mark.heavy
def test_a_step_that_rebooted_reboots_again_when_it_is_undone(controller):
    site = Site(controller, None, "--reboot-command", f"cat etc/app.conf >>.{BOOT_ID}")
    site.agent.write("/usr/bin/systemctl", '#!/bin/sh\necho " $*" >>after\n').chmod(0o755)
    site.soak({"conf": {**CONF, "reboot": True}})
    controller.kill()
    site.wait_own_undo()
    assert site.agent.path("after").read_text() == "new is-system-running --wait\nold"
    assert site.agent.path(BOOT_ID).read_text() == "first\nnewold"


def test_a_step_is_not_kept_while_only_the_old_link_gets_through(controller):
    with Relay(controller.agent_port) as relay:
        token = alter_token(controller.join_token("site"), addresses=[relay.address])
        site = Site(controller, token)
        relay.refusing = True
        site.start(soak="0s").wait_paused()
        assert site.conf.read_text() == "old"
        assert "a new connection does not get through" in site.agent.log
        assert "lost the link" not in site.agent.log


def test_a_side_connection_needs_a_known_key_and_leaves_the_link_alone(controller):
    site = Site(controller).start(soak="0s", confirm_within="5m")
    site.wait_step("complete")
    wait_for(lambda: not site.lab.guards(), "the guard to end")
    assert site.agent.log.count("connected to") == 1 and "lost the link" not in site.agent.log

    def reach(credentials):
        with Wire.dial(controller.agent_port, credentials) as wire:
            wire.send("reach", protocol=1)
            answer = wire.expect("reached", "goodbye")
            assert wire.receive_frame() is None
            return answer.get("code", answer["type"])
    credentials = agent_credentials(site.agent)
    assert (reach(credentials), reach(None)) == ("reached", "denied")
    controller.cli("host", "delete", "site/host-1")
    assert reach(credentials) == "denied"


@pytest.mark.heavy
def test_a_full_disk_does_not_stop_the_undo_from_being_recorded(lab, controller):
    disk = SmallDisk(lab, size="48m")
    site = Site(controller, None, "--state", disk.path / "state", wrapper=disk.wrapper).soak()
    disk.fill()
    controller.kill()
    site.wait_own_undo()
    site.agent.restart()
    controller.start()
    site.wait_paused()


@pytest.mark.heavy
@pytest.mark.parametrize("option, cause", [("noexec", "mounted noexec"), ("size=1m", "No space")])
def test_a_host_that_cannot_have_a_guard_is_left_untouched(lab, controller, option, cause):
    disk = SmallDisk(lab)
    disk.run("mount", "-o", f"remount,{option}", disk.path)
    site = Site(controller, None, "--state", disk.path / "state", wrapper=disk.wrapper).start()
    assert cause in site.wait_step("failed")["detail"]
    assert site.conf.read_text() == "old"


@pytest.fixture
def cluster(lab):
    cluster = Cluster(lab, "--lease=2s")
    yield cluster
    cluster.close()


@pytest.mark.heavy
def test_a_step_is_kept_across_a_quick_failover(cluster):
    site = Site(cluster.first).soak(soak="5s", confirm_within="1m")
    cluster.first.kill()
    site.controller = cluster.leader(cluster.second)
    site.wait_step("complete")
    assert site.conf.read_text() == "new"


@pytest.mark.heavy
def test_a_long_failover_undoes_the_step_and_pauses_the_rollout(cluster):
    site = Site(cluster.first).soak()
    cluster.second.send(signal.SIGSTOP)
    cluster.first.kill()
    site.wait_own_undo()
    cluster.second.send(signal.SIGCONT)
    site.controller = cluster.leader(cluster.second)
    site.wait_paused()


def test_a_swarm_reboots_keeps_and_undoes(controller):
    controller.swarm(3)
    controller.apply(json.dumps({"checks": {"conf": {**CONF, "reboot": True}},
                                 "policies": {"default": {"undo": True}}}))
    rollout = controller.cli_json("rollout", "start", "conf", "--wait")
    assert rollout["counts"]["complete"] == 3
    controller.cli("rollout", "undo", rollout["id"], "--wait")
    assert controller.get(f"/rollouts/{rollout['id']}")["counts"]["undone"] == 3
    controller.wait_check("sim-1", "conf", "out-of-sync")
