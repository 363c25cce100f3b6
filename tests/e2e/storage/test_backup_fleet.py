"""What a restore does to a fleet that has lived on since the backup."""
import json
import shutil
import time

import pytest

from harness import Agent, wait_for
from harness.backup import back_up, restore, successor
from harness.health import events, set_pace, start_site
from harness.identity import events_of, expiry, saved
from harness.patches import Publisher
from harness.stage import Stage, fix, fixable

CERT = "/etc/tls/api.pem"
AHEAD = "ahead of the restored backup"


def apply_revision(controller, number):
    """It differs from one to the next only for sites that are labelled as eager."""
    checks = {}
    for pace, seen in ("eager", number), ("steady", 5):
        common = {"select": f"pace={pace}", "retry_max": "1s", "interval": "1s"}
        checks[f"{pace}-motd"] = {"kind": "file", "path": "/etc/motd", "content": f"r{seen}",
                                  **common}
        checks[f"{pace}-cert"] = {"kind": "certificate", "cert_file": CERT, "names": [f"r{seen}"],
                                  "key_file": "/etc/tls/api.key", **common}
    subclouds = {pace: {"labels": {"pace": pace}} for pace in ("eager", "steady")}
    controller.apply(json.dumps({"subclouds": subclouds, "checks": checks}))
    for pace in subclouds:
        controller.cli("rollout", "start", f"{pace}-motd", "--wait")
        controller.wait_check(pace, f"{pace}-cert", "in-sync")
    wait_for(lambda: not controller.items("/rollouts", state="running"))


@pytest.mark.heavy
@pytest.mark.slow
def test_fault_15_sites_that_are_ahead_wait_and_the_others_return_to_normal(lab):
    publisher = Publisher(lab)
    old = lab.controller("--patch-key", publisher.public)
    eager, steady = old.agent("eager"), old.agent("steady")
    apply_revision(old, 5)
    backup = back_up(old)
    apply_revision(old, 7)
    old.cli("patch", "upload", publisher.build("LATER"))
    old.cli("patch", "apply", "LATER")
    old.cli("rollout", "start", "patching", "--wait")
    newer = eager.path(CERT).read_text()
    old.kill()

    new = successor(old)
    restore(new, backup)
    for _ in range(2):  # The wait outlasts a restart.
        new.start()
        for name in "eager-motd", "eager-cert":
            assert AHEAD in new.wait_check("eager", name, "out-of-sync")["reason"]
        assert "LATER" in new.wait_check("eager", "patching", "in-sync")["reason"]
        wait_for(lambda: new.subcloud("steady")["sync"] == "in-sync")
        # That this is mended unaided also shows that automatic fixes have had their turn.
        steady.path(CERT).unlink()
        wait_for(steady.path(CERT).exists)
        wait_for(lambda: not new.items("/rollouts", state="running"))
        assert eager.path(CERT).read_text() == newer and eager.path("/etc/LATER").exists()
        assert eager.path("/etc/motd").read_text() == "r7"
        new.stop()

    new.start()
    for pace in "eager", "steady":
        new.wait_host(pace, "host-1", "available")
    new.cli("rollout", "start", "eager-motd", "--wait")  # One decision is to go back.
    assert eager.path("/etc/motd").read_text() == "r5"
    apply_revision(new, 7)  # The other is to catch up.
    assert eager.path(CERT).read_text() == newer
    eager.path(CERT).unlink()
    wait_for(eager.path(CERT).exists)


def test_certificates_that_only_aged_meanwhile_are_renewed_unaided(lab):
    controller = lab.controller("--agent-cert-lifetime", "5s")
    agent = controller.agent("berlin")
    controller.apply(f"checks: {{cert: {{kind: certificate, cert_file: {CERT}, key_file: /k, "
                     "names: [a], lifetime: 10s, retry_max: 1s}}")
    controller.wait_check("berlin", "cert", "in-sync")
    backup, identity = back_up(controller), saved(agent.state)["certificate"]
    wait_for(lambda: saved(agent.state)["certificate"] != identity, "the agent's renewal")
    controller.stop()
    aged = agent.path(CERT).read_text()
    until = expiry(aged)
    wait_for(lambda: time.time() > until, "it to run out")
    restore(controller, backup)
    controller.start()
    wait_for(lambda: agent.path(CERT).read_text() != aged)


@pytest.mark.heavy
def test_rollouts_pause_and_no_step_runs_twice(controller):
    stage = Stage(controller, "x/1", "x/2", "y/1")
    stage.apply(checks={"p": fixable("p", phases=[fix("first"), fix("p")])})
    stage.put("hold")
    forced = stage.start("a", "--force", "--select", "subcloud=x")
    phased = stage.start("p", "--select", "subcloud=y")
    stage.wait_begun(2)
    backup = back_up(controller)
    stage.remove("hold")
    for rollout in forced, phased:
        stage.rollout("wait", rollout)
    last = stage.start("b", "--wait")
    controller.stop()
    # As if later fixes had pushed this one out of the agent's memory.
    stage.agents["x/1"].stop()
    (stage.agents["x/1"].state / "fixes.log").unlink()
    stage.agents["x/1"].start()
    done = stage.touched()

    assert "paused 2 rollouts" in restore(controller, backup)
    controller.start()
    stage.wait_step(forced, "x/1", "complete")
    stage.wait_step(phased, "y/1", "failed", "under way at the backup")
    for rollout in forced, phased:
        shown = stage.rollout("show", rollout)
        assert shown["state"] == "paused" and "restored from a backup" in shown["waiting_for"]
    stage.rollout("resume", phased)
    assert stage.touched() == done

    stage.rollout("resume", forced)
    stage.wait_step(forced, "x/2", "complete")
    assert stage.touched() == [*done, "x/2"]
    assert int(stage.start("b")) > int(last)


def test_no_number_comes_again_however_often_a_backup_is_restored(lab, controller):
    agent = controller.agent("berlin")
    wait_for((agent.state / "epoch").exists)
    earlier = back_up(controller, "earlier.tar")
    controller.stop()
    restore(controller, earlier)  # The numbers in the next backup then go by the clock already.
    backup = back_up(controller.start())
    for _ in range(2):
        for _ in range(2):
            controller.kill()
            controller.start()
        epoch, seqs = controller.status()["epoch"], [e["seq"] for e in controller.items("/events")]
        wait_for(lambda: int((agent.state / "epoch").read_text()) == epoch)
        controller.kill()
        controller = successor(controller)
        restore(controller, backup)
        controller.start().wait_host("berlin", "host-1", "available")
        _, event = events_of(controller, "controller-restored")
        assert event["seq"] > max(seqs) and controller.status()["epoch"] > epoch
        assert len(events_of(controller, "backup-started")) == 2


@pytest.mark.heavy
def test_no_recovery_command_runs_for_a_host_until_it_has_been_heard_again(controller):
    set_pace(controller, on_failure=["true"])
    in_repair, _ = start_site(controller, "berlin", 2)
    unlucky, _ = start_site(controller, "paris", 2)
    backup = back_up(controller)
    controller.cli("host", "lock", "berlin/host-1")
    in_repair.kill()
    controller.stop()

    restore(controller, backup)
    controller.start().wait_host("paris", "host-1", "available")
    controller.wait_host("berlin", "host-1", "failed")
    unlucky.kill()
    wait_for(lambda: events(controller, "recovery-finished"))
    assert [event["entity"] for event in events(controller, "recovery-started")] \
        == ["subcloud=paris.host=host-1"]


def rejoin(controller, agent, subcloud):
    agent.stop()
    shutil.rmtree(agent.state)
    Agent(controller.lab, controller.join_token(subcloud)).start()
    controller.wait_host(subcloud, "host-1", "available")


def test_later_deletions_and_joins_are_undone_with_a_warning(controller):
    deleted = controller.agent("berlin")
    token = controller.cli("user", "create", "mallory", "--role", "reader").stdout.strip()
    backup = back_up(controller)
    controller.cli("user", "delete", "mallory")
    controller.cli("host", "delete", "berlin/host-1")
    late = controller.agent("paris")
    controller.stop()
    deleted.stop()

    said = restore(controller, backup)
    [event] = events_of(controller.start(), "controller-restored")
    for words in "deleted users and hosts", "revoked join tokens", "CA rotations":
        assert words in said and words in event["message"]
    assert controller.api("GET", "/status", token=token).ok
    deleted.start()
    controller.wait_host("berlin", "host-1", "available")
    late.wait_log("not registered for paris/host-1")
    assert [each["name"] for each in controller.items("/subclouds")] == ["berlin"]
    rejoin(controller, late, "paris")


def test_after_a_later_rotation_only_hosts_that_missed_it_come_back(controller):
    rotated, absent = controller.agent("berlin"), controller.agent("paris")
    backup = back_up(controller)
    absent.stop()
    controller.cli("ca", "rotate", "--wait")
    controller.stop()
    rotated.stop()
    restore(controller, backup)
    controller.start()
    absent.start()
    controller.wait_host("paris", "host-1", "available")
    rotated.start().wait_log("certificate")
    assert controller.subcloud("berlin")["availability"] != "online"
    controller.cli("host", "delete", "berlin/host-1")
    rejoin(controller, rotated, "berlin")
