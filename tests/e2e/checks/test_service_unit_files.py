"""Changes to a unit's own files, which take a reload of a real systemd and then a restart."""
import json

import pytest

from harness.servers.machine import BARE, booted_machine

pytestmark = pytest.mark.heavy

UNITS = "/etc/systemd/system"


def unit(seconds):
    return BARE + f"[Service]\nType=exec\nExecStart=sleep {seconds}\n"


def drop_in(seconds):
    return f"[Service]\nExecStart=\nExecStart=sleep {seconds}\n"


def manage(lab, machine, **checks):
    machine.manage()
    (lab.folder / "fleet.yaml").write_text(json.dumps({"checks": checks}))
    machine.cli("apply", "-f", "fleet.yaml")


def write(machine, name, text):
    path = machine.root / UNITS.lstrip("/") / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def main_pid(machine, name):
    return machine.run("systemctl", "show", "--value", "--property=MainPID", name)


def sleeps(machine, name):
    return int(machine.run("cat", f"/proc/{main_pid(machine, name)}/cmdline").split("\0")[1])


def test_a_changed_unit_is_out_of_sync_until_reloaded_and_then_restarted(lab):
    path = f"{UNITS}/web.service"
    with booted_machine(lab, {"web.service": unit(1001)}) as machine:
        manage(lab, machine, unit={"kind": "file", "path": path, "content": unit(1002)},
               web={"kind": "service", "unit": "web", "watch": [path]})
        machine.cli("rollout", "start", "unit", "web", "--wait")
        assert sleeps(machine, "web") == 1002
        assert machine.audited("web").startswith("in-sync")

        write(machine, "web.service", unit(1003))
        machine.run("systemctl", "restart", "web")
        assert "web needs a daemon-reload and a restart" in machine.audited("web")
        machine.run("systemctl", "daemon-reload")
        assert "web needs a restart" in machine.audited("web")
        machine.run("systemctl", "restart", "web")
        assert machine.audited("web").startswith("in-sync")

        for seconds, order, status in [(1004, ["restart web", "daemon-reload"], "out-of-sync"),
                                       (1005, ["daemon-reload", "restart web"], "in-sync")]:
            write(machine, "web.service", unit(seconds))
            assert "needs a daemon-reload" in machine.audited("web")
            machine.run("sh", "-ec", "; ".join(f"systemctl {words}" for words in order))
            assert machine.audited("web").startswith(status)

        write(machine, "web.service", unit(1006))
        machine.run("touch", "--date=2001-01-01", path)  # systemd itself overlooks this.
        machine.cli("rollout", "start", "web", "--wait")
        assert sleeps(machine, "web") == 1006


def test_templates_and_drop_ins_count_without_being_watched(lab):
    name = "my-web@a"
    with booted_machine(lab, files={f"{UNITS}/my-web@.service": unit(1001)}) as machine:
        machine.run("systemctl", "start", name)
        manage(lab, machine, web={"kind": "service", "unit": name})
        assert machine.audited("web").startswith("in-sync")

        for seconds, file, text in [(1002, "my-web@.service", unit),
                                    (1003, "my-.service.d/1.conf", drop_in),
                                    (1004, "my-web@.service.d/2.conf", drop_in),
                                    (1005, "my-web@a.service.d/3.conf", drop_in)]:
            path = write(machine, file, text(seconds))
            assert "needs a daemon-reload and a restart" in machine.audited("web"), file
            machine.cli("rollout", "start", "web", "--wait")
            assert sleeps(machine, name) == seconds

        path.write_text(drop_in(1005) + "# A comment.\n")
        write(machine, "my-web@b.service.d/4.conf", drop_in(1))
        machine.run("systemctl", "daemon-reload")
        machine.run("systemctl", "set-property", name, "TasksMax=100")
        assert machine.audited("web").startswith("in-sync")
        path.unlink()
        machine.run("systemctl", "daemon-reload")
        assert "needs a restart: its unit files changed" in machine.audited("web")


def test_a_packages_unit_is_restarted_for_an_override_but_not_for_a_touch(lab):
    path = "/usr/lib/systemd/system/web.service"
    with booted_machine(lab, files={path: unit(1001)}) as machine:
        machine.run("systemctl", "start", "web")
        manage(lab, machine, web={"kind": "service", "unit": "web"})
        assert machine.audited("web").startswith("in-sync")

        before = main_pid(machine, "web")
        machine.run("touch", path)
        assert "needs a daemon-reload" in machine.audited("web")
        machine.cli("rollout", "start", "web", "--wait")
        assert main_pid(machine, "web") == before

        write(machine, "web.service", unit(1002))
        assert "needs a daemon-reload and a restart" in machine.audited("web")
        machine.cli("rollout", "start", "web", "--wait")
        assert sleeps(machine, "web") == 1002

        # A change is put to use and then taken back, with no audit in between.
        write(machine, "web.service", unit(1003))
        machine.run("sh", "-ec", "systemctl daemon-reload; systemctl restart web")
        write(machine, "web.service", unit(1002))
        assert machine.audited("web").startswith("out-of-sync")
        machine.run("systemctl", "daemon-reload")
        assert "needs a restart" in machine.audited("web")


def test_a_unit_is_named_as_for_systemctl(lab):
    names = {"instance": "web@a b+c", "path": "/", "root": "-.mount", "slice": "-.slice"}
    with booted_machine(lab, files={f"{UNITS}/web@.service": unit(1001)}) as machine:
        machine.run("systemctl", "start", names["instance"])
        manage(lab, machine, **{check: {"kind": "service", "unit": name}
                                for check, name in names.items()})
        for check in names:
            assert machine.audited(check).startswith("in-sync"), check
