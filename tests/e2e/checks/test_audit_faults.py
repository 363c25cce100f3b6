"""Faults that fleet controllers have shown in the field, staged on real processes."""
import math
import signal
import time
from collections import defaultdict
from datetime import datetime

import pytest

from harness import Agent, wait_for

# Reads `value`, notes the run, and answers only once the file `hold` is gone.
GATED = ("[sh, -c, 'seen=$(cat value) || exit 3; echo >>gated.runs; "
         "while [ -e hold ]; do sleep 0.05; done; echo $seen']")


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def runs(agent, check):
    path = agent.path(f"{check}.runs")
    return len(path.read_text()) if path.exists() else 0


def audit_of(controller, subcloud, check):
    [audit] = [audit for audit in controller.get(f"/subclouds/{subcloud}/why")["audits"]
               if audit["check"] == check]
    return audit


def counts(controller, check):
    return controller.status()["checks"][check]


def gated_check(expect):
    return f"checks: {{gated: {{kind: command, run: {GATED}, expect: {expect}, timeout: 10m}}}}"


def hold_an_audit(controller, agent):
    before = runs(agent, "gated")
    agent.write("hold", "")
    controller.cli("audit", "gated")
    wait_for(lambda: runs(agent, "gated") > before)


@pytest.mark.heavy
def test_fault_1_a_backlog_of_audits_never_restores_in_sync(controller):
    controller.idle_built_ins()
    size = 150
    fleet = "checks: {slow: {kind: command, run: [sh, -c, 'sleep 3; echo v1'], expect: %s}}"
    controller.swarm(size)
    controller.apply(fleet % "v1")
    wait_for(lambda: counts(controller, "slow")["in-sync"] == size)

    for _ in range(5):
        assert controller.api("POST", "/audits", {}).ok
    assert wait_for(lambda: controller.status()["audits"]["pending"]) <= size
    controller.apply(fleet % "v2")

    all_wrong = {"in-sync": 0, "out-of-sync": size, "unknown": 0}
    assert counts(controller, "slow") == all_wrong
    ticket = controller.api("POST", "/audits", {}).json["ticket"]
    seen = []

    def all_audited_again():
        seen.append(controller.status())
        return controller.get(f"/audits/{ticket}")["answered"] == size
    wait_for(all_audited_again)
    assert [each for each in seen if each["checks"]["slow"] != all_wrong] == []
    assert max(each["audits"]["pending"] for each in seen) <= size


def test_fault_1_in_sync_returns_only_when_the_host_really_changes(controller):
    controller.apply(gated_check("v1"))
    agent = controller.agent("berlin", files={"value": "v1"})
    controller.wait_check("berlin", "gated", "in-sync")

    hold_an_audit(controller, agent)
    controller.apply(gated_check("v2"))
    assert controller.check("berlin", "gated")["status"] == "out-of-sync"
    agent.path("hold").unlink()
    controller.cli("audit", "gated", "--wait", status=None)
    assert controller.check("berlin", "gated")["status"] == "out-of-sync"

    agent.write("value", "v2")
    controller.cli("audit", "gated", "--wait")
    assert controller.check("berlin", "gated")["status"] == "in-sync"


@pytest.mark.heavy
def test_fault_2_one_failing_check_of_1000_subclouds_backs_off_alone(controller):
    size, interval_s, rounds = 1000, 5, 4
    controller.swarm(size)
    lines_before, began = len(controller.log.splitlines()), time.monotonic()
    controller.apply(f"""
        checks:
          good:   {{kind: command, run: [echo, ok], expect: ok, interval: {interval_s}s}}
          broken: {{kind: command, run: [sh, -c, exit 3], interval: {interval_s}s}}
    """)
    wait_for(lambda: counts(controller, "good")["in-sync"] == size)

    # The controller's own schedule is compared, since a busy machine may delay any one audit.
    sample = [f"sim-{number}" for number in range(1, size, 100)]
    good_gaps, retry_waits = defaultdict(dict), defaultdict(dict)

    def enough_seen():
        for name in sample:
            asked = time.time()
            good, broken = (audit_of(controller, name, check) for check in ("good", "broken"))
            if good["next_try_at"]:
                observed = seconds(good["observed_at"])
                good_gaps[name][observed] = seconds(good["next_try_at"]) - observed
            if broken["next_try_at"] and broken["failures"]:
                retry_waits[name].setdefault(broken["failures"],
                                             seconds(broken["next_try_at"]) - asked)
        return all(len(good_gaps[name]) >= rounds and
                   max(retry_waits[name].values(), default=0) > 2 * interval_s for name in sample)
    wait_for(enough_seen, "several audits of one check, and long waits for the other", timeout=300)

    elapsed_s = time.monotonic() - began
    for name in sample:
        assert all(0.75 <= gap / interval_s <= 1.25 for gap in good_gaps[name].values())
        assert len(good_gaps[name]) <= elapsed_s / (0.75 * interval_s) + 1
    assert counts(controller, "broken")["unknown"] == size
    assert "3" in audit_of(controller, "sim-1", "broken")["error"]
    added = controller.log.splitlines()[lines_before:]
    assert len(added) < 10 * math.ceil(elapsed_s / 60)
    assert any("broken" in line for line in added)


def test_fault_3_retries_never_run_out_and_unreachable_is_not_wrong(controller):
    controller.apply("""
        checks:
          daily: {kind: command, run: [sh, -c, 'test -e booted || exit 3'], interval: 24h,
                  retry_max: 1s}
    """)
    agent = controller.agent("berlin")
    wait_for(lambda: audit_of(controller, "berlin", "daily")["failures"] > 10)
    assert controller.check("berlin", "daily")["status"] == "unknown"
    agent.write("booted", "")
    controller.wait_check("berlin", "daily", "in-sync")


def test_fault_3_a_site_that_answers_again_is_audited_at_once(controller):
    controller.apply("checks: {daily: {kind: command, run: [cat, value], expect: v1, "
                     "interval: 24h, retry_max: 24h}}")
    agent = controller.agent("berlin", files={"value": "v1"})
    controller.wait_check("berlin", "daily", "in-sync")
    agent.stop()
    controller.wait_check("berlin", "daily", "unknown")
    agent.start()
    controller.wait_check("berlin", "daily", "in-sync")


@pytest.mark.heavy
def test_fault_4_dead_sites_do_not_starve_one_that_returns(controller):
    dead = 500
    # The dead keep their links and their pending audits for longer than this test can last.
    controller.apply("""
        groups: {patient: {heartbeat: {period: 10m}}}
        checks:
          motd:    {kind: file, path: /etc/motd, content: hello, interval: 24h, timeout: 1h}
          release: {kind: command, run: [cat, release], expect: v1, interval: 24h, timeout: 1h}
    """)
    agent = controller.agent("berlin", files={"/etc/motd": "hello", "release": "v1"})
    wait_for(lambda: controller.subcloud("berlin")["sync"] == "in-sync")
    agent.stop()
    controller.swarm(dead, group="patient").send(signal.SIGSTOP)
    assert controller.api("POST", "/audits", {"select": "group=patient"}).ok
    wait_for(lambda: controller.status()["audits"]["pending"] >= 2 * dead)

    agent.write("/etc/motd", "changed")
    agent.write("release", "v2")
    agent.start()
    controller.wait_check("berlin", "motd", "out-of-sync")
    controller.wait_check("berlin", "release", "out-of-sync")
    assert controller.status()["audits"]["pending"] >= 2 * dead


def test_fault_6_every_view_agrees_when_a_healthy_site_loses_power(controller):
    controller.apply("checks: {motd: {kind: file, path: /etc/motd, content: hello}}")
    agent = controller.agent("berlin", files={"/etc/motd": "hello"})
    controller.wait_check("berlin", "motd", "in-sync")
    agent.send(signal.SIGSTOP)  # As with no power, its connection is never closed.
    wait_for(lambda: controller.subcloud("berlin")["availability"] == "offline")

    for view in (controller.subcloud("berlin"), *controller.cli_json("subcloud", "list")):
        motd = view["checks"]["motd"]
        assert (view["availability"], view["sync"]) == ("offline", "unknown")
        assert (motd["status"], motd["last_known"]) == ("unknown", "in-sync")
        assert seconds(motd["observed_at"]) < time.time()
    status = controller.status()
    assert status["subclouds"] == {"total": 1, "online": 0, "offline": 1}
    assert status["sync"] == status["checks"]["motd"] == {
        "in-sync": 0, "out-of-sync": 0, "unknown": 1}
    assert status["hosts"]["available"] == 0
    assert controller.items("/subclouds", sync="in-sync") == []
    assert "offline" in controller.cli("why", "berlin", status=None).stdout


@pytest.mark.heavy
def test_fault_7_offline_sites_do_not_flood_the_log(controller):
    size = 150
    controller.apply("checks: {often: {kind: command, run: ['true'], interval: 1s, retry_max: 1s}}")
    swarm = controller.swarm(size)
    controller.agent("witness")
    lines_before, began = len(controller.log.splitlines()), time.monotonic()
    swarm.kill()
    wait_for(lambda: controller.status()["subclouds"]["offline"] == size)

    # The live site's audits count the rounds in which the dead would have been retried.
    rounds = set()
    wait_for(lambda: rounds.add(controller.check("witness", "often")["observed_at"])
             or len(rounds) > 8)
    added = controller.log.splitlines()[lines_before:]
    assert len(added) < 10 * math.ceil((time.monotonic() - began) / 60)
    assert any("offline" in line or "fell silent" in line for line in added)


def test_fault_21_a_deleted_site_stays_deleted_and_its_name_starts_clean(lab, controller):
    controller.apply(gated_check("v1"))
    old = controller.agent("berlin", files={"value": "wrong"})
    assert controller.api("PATCH", "/subclouds/berlin", {"labels": {"era": "old"}}).ok
    controller.wait_check("berlin", "gated", "out-of-sync")
    hold_an_audit(controller, old)
    old.send(signal.SIGSTOP)

    assert controller.api("DELETE", "/subclouds/berlin").ok
    old.path("hold").unlink()
    old.send(signal.SIGCONT)
    old.wait_log("not registered")
    for _ in ("as it runs", "as it was stored"):
        status = controller.status()
        assert status["subclouds"]["total"] == status["audits"]["pending"] == 0
        for counted in (status["hosts"], status["alarms"], status["checks"]["gated"]):
            assert not any(counted.values())
        controller.restart()

    new = Agent(lab, controller.join_token("berlin"))
    new.write("value", "v1")
    new.write("hold", "")
    new.start()
    wait_for(lambda: runs(new, "gated"))
    berlin = controller.subcloud("berlin")
    assert (berlin["labels"], berlin["hosts"]) == ({}, 1)
    gated = berlin["checks"]["gated"]
    assert (gated["observed_at"], gated["last_known"]) == (None, None)
    new.path("hold").unlink()
    controller.wait_check("berlin", "gated", "in-sync")
