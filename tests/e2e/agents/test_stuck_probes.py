"""Probes and fixes whose processes hang in the kernel, where nothing can kill them."""
import json

import pytest

from harness import is_alive, wait_for
from harness.hung_mount import HungMount

STUCK = "its last probe is stuck in the kernel and cannot be killed"
WORKERS_PER_KIND = 96


@pytest.fixture
def mount(lab, controller):
    mount = HungMount(lab)
    yield mount
    mount.release()


def test_a_check_has_at_most_one_stuck_process(controller, mount):
    agent = controller.agent("site", wrapper=mount.wrapper)
    mount.mount(agent.path("/mnt"))
    abandon = f"stat -f mnt & until grep -qw $! {mount.server.log_path}; do sleep .1; done"
    checks = {
        "plain": {"kind": "command", "run": ["stat", "-f", "mnt"]},
        "program": {"kind": "command", "run": ["mnt/program"]},
        "child": {"kind": "command", "run": ["sh", "-c", "stat -f mnt; true"]},
        "own-group": {"kind": "command", "run": ["sh", "-c", "setsid -w stat -f mnt; true"]},
        "abandoned": {"kind": "command", "run": ["sh", "-c", abandon]},
        "pid": {"kind": "service", "pid": ["stat", "-f", "mnt"], "restart": ["true"]},
        "file": {"kind": "file", "path": "/mnt/file"},
    }
    controller.apply(json.dumps({"checks": {
        name: {**keys, "timeout": "1s", "interval": "1s", "retry_max": "1s"}
        for name, keys in checks.items()}}))
    wait_for(lambda: mount.caught >= len(checks))
    for name in checks:
        controller.wait_reason("site", name, "unknown", STUCK)
    controller.cli("audit", "--wait", status=None)
    assert mount.caught == len(checks)

    mount.release()
    controller.wait_check("site", "child", "in-sync")
    controller.wait_check("site", "plain", "out-of-sync")


def file_checks(paths, timeout):
    return json.dumps({"checks": {
        name: {"kind": "file", "path": path, "absent": True, "timeout": timeout}
        for name, path in paths.items()}})


def in_sync(controller):
    return {name for name, counts in controller.status()["checks"].items() if counts["in-sync"]}


def test_probes_that_are_stuck_hold_up_no_other_of_their_batch(controller, mount):
    agent = controller.agent("site", wrapper=mount.wrapper)
    mount.mount(agent.path("/mnt"))
    paths = {f"f{n:03}": f"/mnt/{n}" if n % 20 == 0 else f"/{n}" for n in range(100)}
    sound = {name for name, path in paths.items() if not path.startswith("/mnt")}
    controller.apply(file_checks(paths, timeout="1h"))
    wait_for(lambda: sound <= in_sync(controller) and mount.caught >= 5)
    controller.cli("audit", *sound, "--wait")
    assert in_sync(controller) & set(paths) == sound
    assert mount.caught == 5


@pytest.mark.heavy
def test_workers_stay_bounded_when_every_probe_is_stuck(controller, mount):
    agent = controller.agent("site", wrapper=mount.wrapper)
    mount.mount(agent.path("/mnt"))
    paths = {f"f{n:03}": f"/mnt/{n}" for n in range(300)}
    controller.apply(file_checks(paths, timeout="3s"))
    wait_for(lambda: mount.caught >= WORKERS_PER_KIND)
    controller.cli("audit", "--wait", status=None)
    assert mount.caught == WORKERS_PER_KIND
    controller.wait_check("site", "patching", "in-sync")

    mount.release()
    controller.cli("audit", "--wait", status=None)
    controller.wait_reason("site", "f299", "unknown", "cannot read /mnt/299")


def test_a_daemon_that_a_command_starts_holds_up_no_audit(controller):
    agent = controller.agent("site")
    start = ("test -e pid || setsid sh -c 'echo $$ >pid; while test -e pid; do sleep .1; done' "
             ">/dev/null 2>&1 & until test -s pid; do sleep .1; done")
    check = {"kind": "command", "run": ["sh", "-c", start]}
    controller.apply(json.dumps({"checks": {"it": check}}))
    controller.wait_check("site", "it", "in-sync")
    controller.cli("audit", "it", "--wait")
    assert controller.check("site", "it")["status"] == "in-sync"
    assert is_alive(int(agent.path("/pid").read_text()))


def test_a_stuck_fix_is_not_joined_by_another_and_the_next_says_why(controller, mount):
    agent = controller.agent("site", wrapper=mount.wrapper)
    mount.mount(agent.path("/mnt"))
    controller.apply("""checks: {it: {kind: command, run: [test, -e, fixed], fix_timeout: 2s,
                                      fix: [sh, -c, "stat -f mnt; touch fixed"]}}""")
    controller.cli("rollout", "start", "it", "--wait", status=1)
    controller.cli("rollout", "retry", "1")
    wait_for(lambda: "an earlier one is stuck" in controller.cli("rollout", "show", "1").stdout)
    assert mount.caught == 1

    mount.release()
    agent.wait_log("did not end in time")
    controller.cli("rollout", "retry", "1")
    controller.wait_check("site", "it", "in-sync")
