"""Steps that reboot a real machine. Only scripts/test-reboot runs this file."""
import contextlib
import time
from functools import partial

from harness.rollouts import Rollout
from harness.servers.packaged import built
from harness.servers.qemu import Guest

SYSCTL = "/etc/sysctl.d/swap.conf"
AGENT_ENV = "/etc/muster/agent.env"
OLD_FLAGS = "AGENT_FLAGS=--saved-age=3d\n"
UNDOING = "guard: undoing step"

# Emulation is slow. Only a rollout's own audits are worth the guest's time.
PATIENT = {"interval": "1h", "timeout": "2m"}
REBOOTING_FILE = {"kind": "file", "reboot": True, "fix_timeout": "10m", **PATIENT}


@contextlib.contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - began:.0f} s")


def keep_a_good_change(guest):
    """The gate opens only once a boot has read the file."""
    gate = {"kind": "command", "run": ["cat", "/proc/sys/vm/swappiness"], "expect": "7", **PATIENT}
    rollout = Rollout(guest.controller, {"undo": True, "gates": ["swappiness"]}, swappiness=gate,
                      swap={**REBOOTING_FILE, "path": SYSCTL, "content": "vm.swappiness = 7\n"})
    rollout.wait_end("complete", guest.wait)
    assert len(guest.boots()) == 2 and UNDOING not in guest.qemu.log


def undo_a_change_that_stops_the_agent(guest):
    """The running agent does not notice the change, so only the next boot has no agent. `after`
    fails unless the boot has ended."""
    controller = guest.controller
    after = ["sh", "-c", "systemctl is-system-running | grep -qE 'running|degraded'"]
    rollout = Rollout(controller, {"undo": True, "confirm_within": "30s", "after": after}, flags={
        **REBOOTING_FILE, "path": AGENT_ENV, "content": "AGENT_FLAGS=--no-such-flag\n"})
    guest.wait(lambda: UNDOING in guest.qemu.log, "the guard to begin its undo")
    step = rollout.wait_end("undone", partial(guest.wait, boots=2))
    assert "by its own agent" in step["detail"] and rollout.state() == "paused"

    _, _, without_agent, rescued = guest.boots()
    assert "--no-such-flag" in without_agent and UNDOING in without_agent
    assert "--no-such-flag" not in rescued
    rollout.abort()

    controller.wait_host("site", "host-1", "available")
    assert controller.api("POST", "/apply", {"checks": {
        "flags": {**REBOOTING_FILE, "path": AGENT_ENV, "content": OLD_FLAGS}}}).ok
    for check in "flags", "swap", "swappiness":
        controller.wait_check("site", check, "in-sync")


def test_a_reboot_is_kept_or_undone(lab):
    with timed("making the machine"):
        guest = Guest(lab, built("muster-agent"), {AGENT_ENV: OLD_FLAGS})
    with timed("from power-on until the agent is connected"):
        guest.wait(lambda: guest.controller.items("/hosts", availability="available"), "the agent")
    with timed("a change that is kept, with one reboot"):
        keep_a_good_change(guest)
    with timed("a change that is undone, with two reboots"):
        undo_a_change_that_stops_the_agent(guest)
