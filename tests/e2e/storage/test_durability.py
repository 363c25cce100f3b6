"""Nothing that was acknowledged is lost to a crash or a full disk."""
import hashlib
import http.client
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Agent, SmallDisk, wait_for
from harness.servers.prometheus import metrics

MOTD = "checks: {motd: {kind: file, path: /etc/motd, content: hello}}"


def names(controller):
    return {subcloud["name"] for subcloud in controller.items("/subclouds", limit=1000)}


def write_until_killed(controller, prefix, acknowledged):
    """Apply subclouds in pairs, so that half a change would show."""
    for number in itertools.count():
        pair = [f"{prefix}-{number}.a", f"{prefix}-{number}.b"]
        try:
            reply = controller.api("POST", "/apply", {"subclouds": {name: {} for name in pair}})
        except (OSError, http.client.HTTPException):
            return
        assert reply.ok, reply.text
        acknowledged.update(pair)


@pytest.mark.both_databases
def test_killing_the_controller_loses_nothing_acknowledged_and_agents_return(controller):
    rng = random.Random(1)
    controller.apply(MOTD)
    controller.agent("berlin", files={"/etc/motd": "hello"})
    acknowledged = set()
    for life in range(6):
        goal = len(acknowledged) + rng.randint(1, 80)
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write_until_killed, controller, f"s{life}-{each}", acknowledged)
                       for each in range(3)]
            try:
                wait_for(lambda: len(acknowledged) >= goal)
            finally:
                controller.kill()
        for writer in writers:
            writer.result()
        stored = names(controller.start()) - {"berlin"}
        assert acknowledged <= stored
        assert {name[:-1] + end for name in stored for end in "ab"} == stored
    controller.wait_check("berlin", "motd", "in-sync")


@pytest.mark.parametrize("moment", ["muster.db", "muster.db-wal", "muster.key*", "ca.pem",
                                    "admin.token*", "client.yaml"])
def test_killing_the_first_start_leaves_a_folder_that_works(lab, moment):
    controller = lab.controller(start=False).start(wait=False)
    while controller.running and "is ready" not in controller.log:
        if any(controller.data.glob(moment)):  # With no pause, to land in the step that follows.
            break
    controller.kill()
    controller.start().agent("berlin")
    assert controller.status()["subclouds"]["online"] == 1


def test_killing_an_agent_at_any_moment_never_costs_its_one_use_token(lab, controller):
    rng = random.Random(2)
    controller.apply(MOTD)
    for number in range(4):
        agent = Agent(lab, controller.join_token(f"site-{number}"))
        agent.write("/etc/motd", "hello")
        for life in range(8):
            agent.start()
            time.sleep(rng.uniform(0, 0.02 * life))  # Picks the moment; nothing is waited for.
            agent.kill()
        agent.start()
        controller.wait_check(f"site-{number}", "motd", "in-sync")

    agent.kill()
    agent.write("/etc/motd", "changed while it was down")
    agent.start()
    controller.wait_check("site-3", "motd", "out-of-sync")
    assert len(controller.items("/hosts")) == 4


def test_fault_14_leftovers_of_torn_writes_are_ignored(lab):
    controller = lab.controller(start=False)
    controller.data.mkdir(0o700)
    (controller.data / "muster.db").touch(0o600)
    for name in ("admin.token", "client.yaml", "ca.pem", "muster.key"):
        (controller.data / f"{name}.tmp").write_text("half of a fi")
    (controller.data / "api.sock").touch()
    assert controller.start().status()["subclouds"]["total"] == 0


@pytest.fixture
def disk(lab):
    return SmallDisk(lab)


@pytest.fixture
def cramped(lab, disk):
    """A controller, not yet started, whose data folder is on the small disk."""
    controller = lab.controller(data=disk.path / "data", wrapper=disk.wrapper, start=False)
    controller.data = disk.view / "data"
    return controller


def test_fault_14_a_full_disk_refuses_changes_while_auditing_goes_on(cramped, disk):
    controller = cramped.start()
    controller.apply(MOTD)
    agent = controller.agent("berlin", files={"/etc/motd": "hello"})
    controller.wait_check("berlin", "motd", "in-sync")

    disk.fill()
    revision = controller.status()["revision"]
    many = "subclouds:\n" + "".join(f"  refused-{number}: {{}}\n" for number in range(500))
    for _ in range(20):
        assert "disk is full" in controller.apply(many, status=1).stderr
    upload = controller.api("PUT", f"/files/{hashlib.sha256(b'new').hexdigest()}", b"new")
    assert upload.status == 503 and "no space" in upload.text
    assert (names(controller), controller.status()["revision"]) == ({"berlin"}, revision)
    agent.write("/etc/motd", "drift")
    controller.wait_check("berlin", "motd", "out-of-sync")
    assert 1 <= controller.log.count("disk is full") < 10

    disk.free()
    controller.cli("subcloud", "add", "accepted")
    agent.stop()
    wait_for(lambda: metrics(controller)["muster_backlog_length"] == 0, "the verdict to be saved")
    controller.kill()
    assert names(controller.start()) == {"berlin", "accepted"}
    assert controller.check("berlin", "motd")["last_known"] == "out-of-sync"


def test_fault_14_a_full_disk_hinders_neither_stopping_nor_a_later_start(cramped, disk):
    disk.fill()
    assert cramped.start(wait=False).wait() == 1
    disk.free()
    cramped.start().apply(MOTD)
    cramped.agent("berlin", files={"/etc/motd": "hello"})
    disk.fill()
    cramped.wait_check("berlin", "motd", "in-sync")
    cramped.stop()
    disk.free()
    cramped.start().wait_check("berlin", "motd", "in-sync")


@pytest.mark.heavy
def test_a_full_disk_leaves_no_commit_in_doubt_at_the_end_of_a_long_log(lab):
    """A restart shrinks SQLite's index of its log, which a full disk cannot grow again."""
    disk = SmallDisk(lab, "96m")
    controller = lab.controller(data=disk.path / "data", wrapper=disk.wrapper)
    token = (disk.view / "data/admin.token").read_text().strip()
    names = (f"s{number}" for number in range(10000))

    def set_secret(size):
        return controller.api("PUT", f"/secrets/{next(names)}", {"value": "x" * size}, token=token)

    checks = {f"c{n}": {"kind": "file", "path": f"/{n}", "content": "x" * 10**6} for n in range(10)}
    assert controller.api("POST", "/apply", {"checks": checks}, token=token).ok
    assert set_secret(1).ok  # This cuts the log back.
    controller.kill()
    controller.start()
    disk.fill()
    for size in 60000, 1:
        while (reply := set_secret(size)).ok:
            pass
        assert reply.status == 503 and "the disk is full" in reply.text
