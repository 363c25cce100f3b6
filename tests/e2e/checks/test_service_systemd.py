"""`unit` against a real systemd, booted in a debootstrap root with namespaces of its own."""
import json

import pytest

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
