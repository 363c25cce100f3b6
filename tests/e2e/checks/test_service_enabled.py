"""`enabled` and `running` against a real systemd, and `updates` on the same machine."""
import json

import pytest

from harness import wait_for
from harness.packages import build_deb
from harness.servers.machine import BARE, booted_machine
from harness.servers.packaged import PackagedHost

pytestmark = [pytest.mark.heavy, pytest.mark.slow]

STATIC = BARE + "[Service]\nExecStart=sleep infinity\n"
TILL = STATIC + "[Install]\nWantedBy=multi-user.target\nAlias=cashier.service\n"
LOOPING = BARE + "[Service]\nExecStart=false\nRestart=always\nRestartSec=1h\n"
SITE = "/etc/nginx/conf.d/shop.conf"


class Host(PackagedHost):
    def apply(self, **checks):
        fleet = self.machine.boot.lab.folder / "fleet.yaml"
        fleet.write_text(json.dumps({"checks": checks, "policies": {"default": {"undo": True}}}))
        self.machine.cli("apply", "-f", fleet, "--prune")

    def declare(self, **keys):
        """Make this the only check, and return its verdict."""
        self.apply(it={"kind": "service", **keys})
        return self.machine.audited("it").replace("host-1: ", "")

    def roll_out(self, *checks, status=0):
        """Returns the rollout's id, and what `rollout show` says at its end."""
        cli = self.machine.cli
        rollout = cli("rollout", "start", *checks, "-o", "json").json["id"]
        cli("rollout", "wait", rollout, "--timeout", "2m", status=status)
        shown = " ".join(cli("rollout", "show", rollout, status=None).stdout.split())
        if status:
            cli("rollout", "abort", rollout)
        return rollout, shown

    def undo(self, rollout):
        self.machine.cli("rollout", "undo", rollout, "--wait")

    def states(self, unit):
        enabled = self.run("sh", "-c", 'systemctl is-enabled "$0" 2>/dev/null; :', unit)
        return enabled, self.unit(unit, "ActiveState")


def bring_up_nginx_and_take_it_back(host):
    host.apply(nginx={"kind": "package", "name": "nginx"},
               site={"kind": "file", "path": SITE, "needs": "nginx",
                     "content": "server { listen 127.0.0.1:81; return 204; }\n"},
               web={"kind": "service", "unit": "nginx", "enabled": True, "watch": SITE})
    assert host.machine.audited("web").startswith("out-of-sync: host-1: there is no unit nginx")
    rollout, _ = host.roll_out("--all")
    assert host.states("nginx") == ("enabled", "active")
    assert "0100007F:0051" in host.run("cat", "/proc/net/tcp")
    host.undo(rollout)
    assert (host.unit("nginx", "LoadState"), host.unit("nginx", "MainPID")) == ("not-found", "0")
    assert not host.path(SITE).exists() and not host.path("/usr/sbin/nginx").exists()
    assert not list(host.path("/etc/systemd").rglob("nginx.service"))


def enable_without_a_restart(host):
    pid = host.unit("till", "MainPID")
    assert host.declare(unit="till", enabled=True) == (
        "out-of-sync: till is running; it does not start at boot, expected enabled")
    rollout, _ = host.roll_out("it")
    assert (host.states("till"), host.unit("till", "MainPID")) == (("enabled", "active"), pid)
    host.undo(rollout)
    assert (host.states("till"), host.unit("till", "MainPID")) == (("disabled", "active"), pid)


def stop_and_disable(host):
    host.run("systemctl", "enable", "till")
    assert host.declare(unit="cashier", enabled=True).startswith("in-sync")
    host.declare(unit="cashier", enabled=False)
    assert "give the unit's own name" in host.roll_out("it", status=1)[1]

    assert "expected stopped" in host.declare(unit="till", enabled=False, running=False)
    rollout, _ = host.roll_out("it")
    assert host.states("till") == ("disabled", "inactive")
    host.undo(rollout)
    assert host.states("till") == ("enabled", "active")


def notice_a_link_that_goes_behind_systemds_back(host):
    assert host.declare(unit="till", enabled=True).startswith("in-sync")
    host.path("/etc/systemd/system/cashier.service").unlink()
    host.path("/etc/systemd/system/multi-user.target.wants/till.service").unlink()
    wait_for(lambda: "does not start at boot" in host.machine.cli(
        "subcloud", "show", "site", "-o", "json").json["checks"]["it"]["reason"], timeout=20)


def bring_up_a_unit_that_a_file_check_writes(host):
    path = "/etc/systemd/system/label.service"
    host.apply(file={"kind": "file", "path": path, "content": TILL.replace("cashier", "tag")},
               label={"kind": "service", "unit": "label", "enabled": True, "watch": path})
    rollout, _ = host.roll_out("file", "label")
    assert host.states("label") == ("enabled", "active")
    host.undo(rollout)
    assert host.unit("label", "MainPID") == "0"
    assert not list(host.path("/etc/systemd").rglob("label.service"))


def start_and_enable_a_linked_unit(host):
    host.write("/opt/scale.service", TILL.replace("cashier", "balance"))
    host.run("systemctl", "link", "/opt/scale.service")
    host.declare(unit="scale", enabled=True)
    rollout, _ = host.roll_out("it")
    assert host.states("scale") == ("enabled", "active")
    host.undo(rollout)
    assert host.states("scale") == ("linked", "inactive")


def leave_odd_units_alone(host):
    assert "static cannot be enabled: it is static" in host.declare(unit="static", enabled=True)
    assert "is activating, expected stopped" in host.declare(unit="looping", running=False)
    assert host.declare(unit="gone", enabled=False, running=False).startswith("in-sync")
    host.run("systemctl", "mask", "gone")
    assert "it is masked" in host.declare(unit="gone", enabled=True)
    assert "`systemctl unmask`" in host.roll_out("it", status=1)[1]


def owe_a_restart_for_an_update(host):
    """The agent is on `/` here, so this is apt as a real host has it."""
    program = {"usr/bin/scan": "", "DEBIAN/postinst": "#!/bin/sh\ncp /bin/sleep /usr/bin/scan\n"}
    build_deb(host.path("/mirror"), "scan", "1", files=program)
    host.index_mirror()
    host.apt("install", "scan")
    host.run("systemd-run", "--unit=scan", "--property=DefaultDependencies=no",
             "--property=Type=exec", "scan", "infinity")
    build_deb(host.path("/mirror"), "scan", "2", files=program)
    host.index_mirror()
    assert "1 update pending: scan" in host.declare(kind="updates")
    host.apt("install", "scan")
    assert "1 program still running replaced code: scan" in host.machine.audited("it")
    host.run("systemctl", "restart", "scan")
    assert host.machine.audited("it").startswith("in-sync")


def test_units_are_enabled_and_stopped_and_that_is_undone(lab):
    units = {"till.service": TILL, "static.service": STATIC, "looping.service": LOOPING}
    with booted_machine(lab, units) as machine:
        host = Host(machine, [], ["nginx"])
        # This brings libraries that the agent has only as copies, and that an undo would purge.
        host.apt("install", "iproute2")
        # nginx has the usual dependencies, which would boot all the rest of the machine.
        host.path("/etc/systemd/system/nginx.service.d").mkdir()
        host.write("/etc/systemd/system/nginx.service.d/bare.conf", BARE)
        machine.manage()
        for story in (bring_up_nginx_and_take_it_back, enable_without_a_restart, stop_and_disable,
                      notice_a_link_that_goes_behind_systemds_back,
                      bring_up_a_unit_that_a_file_check_writes, start_and_enable_a_linked_unit,
                      leave_odd_units_alone, owe_a_restart_for_an_update):
            story(host)
