"""`unit` against a real systemd, booted in a debootstrap root with namespaces of its own."""
import json

import pytest

from harness import wait_for
from harness.servers.machine import BARE, booted_machine

pytestmark = pytest.mark.heavy

UNITS = {
    "web.service": BARE + """[Service]
Type=notify
NotifyAccess=all
ExecStart=sh -ec 'test ! -e /broken; cp /etc/web.conf /loaded; systemd-notify --ready; \
    exec sleep infinity'
""",
    "rules.service": BARE + """[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=cp /etc/web.conf /rules
""",
}


@pytest.fixture
def machine(lab):
    with booted_machine(lab, UNITS, {"/etc/web.conf": "a"}) as machine:
        yield machine


def test_units_are_audited_and_restarted(lab, machine):
    machine.manage()
    cli, audited = machine.cli, machine.audited
    checks = {unit: {"kind": "service", "unit": unit, "watch": ["/etc/web.conf"]}
              for unit in ("web", "rules", "absent")}
    (lab.folder / "fleet.yaml").write_text(json.dumps({"checks": checks}))
    cli("apply", "-f", "fleet.yaml")
    assert audited("web").startswith("in-sync") and audited("rules").startswith("in-sync")
    assert "the unit is not-found" in audited("absent")

    conf = machine.root / "etc/web.conf"
    conf.write_text("a")
    assert audited("web").startswith("in-sync")
    conf.write_text("b")
    assert "needs a restart" in audited("web") and "needs a restart" in audited("rules")
    machine.run("systemctl", "restart", "rules")
    assert audited("rules").startswith("in-sync")
    machine.run("systemctl", "stop", "web")
    assert "is stopped: the unit is inactive (dead)" in audited("web")

    for content in "cd":
        conf.write_text(content)
        cli("rollout", "start", "web", "rules", "--wait")
        assert machine.run("cat", "/loaded", "/rules") == 2 * content
        assert audited("web").startswith("in-sync") and audited("rules").startswith("in-sync")

    (machine.root / "broken").touch()
    cli("rollout", "start", "web", "--force", "--wait", status=1)
    assert "is stopped: the unit is failed" in audited("web")


# It dies at once on a bad configuration, and so soon runs into its limit of starts.
FRAGILE = BARE + """StartLimitBurst=3
StartLimitIntervalSec=1h
[Service]
Type=notify
NotifyAccess=all
Restart=always
ExecStart=sh -ec 'grep -q good /etc/web.conf; systemd-notify --ready; exec sleep infinity'
"""


def test_an_undo_starts_what_the_fix_killed_and_stops_what_it_started(lab):
    units = {"web.service": FRAGILE, "rules.service": UNITS["rules.service"]}
    with booted_machine(lab, units, {"/etc/web.conf": "good"}) as machine:
        machine.manage()
        machine.run("systemctl", "stop", "rules")
        checks = {"conf": {"kind": "file", "path": "/etc/web.conf", "content": "bad"},
                  "rules": {"kind": "service", "unit": "rules"},
                  "web": {"kind": "service", "unit": "web", "watch": ["/etc/web.conf"]}}
        (lab.folder / "fleet.yaml").write_text(json.dumps(
            {"checks": checks, "policies": {"default": {"undo": True}}}))
        machine.cli("apply", "-f", "fleet.yaml")
        rollout = machine.cli("rollout", "start", "conf", "rules", "web", "-o", "json")

        def undone():
            shown = machine.cli("rollout", "show", rollout.json["id"], "-o", "json", status=None)
            assert shown.json["counts"]["undone"] == 1, shown.json
            return True
        wait_for(undone)
        assert machine.run("cat", "/rules", "/etc/web.conf") == "badgood"
        for unit, state in (("web", "active"), ("rules", "inactive")):
            assert machine.run("systemctl", "show", "--value", "-pActiveState", unit) == state
