"""The file, package and command kinds, on real agents.

Every interval is an hour, so a change that is noticed here was noticed by the agent's watch.
"""
import json
import os

import pytest

from harness import is_alive, wait_for

STATUS = "/var/lib/dpkg/status"


def apply(controller, **checks):
    checks = {name: {"interval": "1h", "retry_max": "1h", **keys} for name, keys in checks.items()}
    controller.apply(json.dumps({"checks": checks}))


def wait_reason(controller, check, status, words, subcloud="site"):
    return controller.wait_reason(subcloud, check, status, words)


def shell(script, **keys):
    return {"kind": "command", "run": ["sh", "-c", script], **keys}


def dpkg_entry(version, state="installed"):
    return f"Package: openssl\nStatus: install ok {state}\nArchitecture: all\nVersion: {version}\n"


def test_each_drift_of_a_file_is_noticed_and_named(controller):
    agent = controller.agent("site")
    apply(controller, motd={"kind": "file", "path": "/etc/motd", "content": "hush", "mode": "644"})
    wait_reason(controller, "motd", "out-of-sync", "/etc/motd is missing")

    motd = agent.write("/etc/motd", "hush")
    controller.wait_check("site", "motd", "in-sync")
    motd.chmod(0o600)
    wait_reason(controller, "motd", "out-of-sync", "mode 0600, expected 0644")
    motd.write_text("private")
    reason = wait_reason(controller, "motd", "out-of-sync", "content")
    assert "hush" not in reason and "private" not in reason

    motd.unlink()
    os.mkfifo(motd)
    wait_reason(controller, "motd", "out-of-sync", "is a FIFO")
    motd.unlink()
    motd.symlink_to("/srv/motd")
    wait_reason(controller, "motd", "out-of-sync", "broken symbolic link")
    agent.write("/srv/motd", "hush")
    controller.wait_check("site", "motd", "in-sync")


def test_each_host_is_compared_with_its_own_source(controller):
    for subcloud in ("same", "other", "forgotten"):
        controller.agent(subcloud, subcloud, files={"/app.conf": "same"})
    sources = controller.lab.folder / "conf"
    sources.mkdir()
    for host in ("same", "other"):
        (sources / f"{host}.conf").write_text(host)

    apply(controller, conf={"kind": "file", "path": "/app.conf", "source": "conf/${host}.conf"})
    controller.wait_check("same", "conf", "in-sync")
    controller.wait_check("other", "conf", "out-of-sync")
    wait_reason(controller, "conf", "unknown", "conf/forgotten.conf", subcloud="forgotten")


def test_a_package_is_followed_through_its_database(controller):
    agent = controller.agent("site")
    apply(controller, ssl={"kind": "package", "name": "openssl", "version": ">= 3.0.15"})
    wait_reason(controller, "ssl", "unknown", "no package database")

    agent.write(STATUS, dpkg_entry("3.0.9-1"))
    wait_reason(controller, "ssl", "out-of-sync", "openssl is 3.0.9-1, expected >= 3.0.15")
    agent.write(STATUS, dpkg_entry("3.0.15-1~deb12u1"))
    controller.wait_check("site", "ssl", "in-sync")
    agent.write(STATUS, dpkg_entry("3.0.15-1~deb12u1", "config-files"))
    wait_reason(controller, "ssl", "out-of-sync", "not installed")


def test_each_ending_of_a_command_has_its_status(controller):
    controller.agent("site", "node")
    apply(controller,
          good=shell("echo $MUSTER_SUBCLOUD/$MUSTER_HOST", expect="${subcloud}/${host}"),
          differs=shell("echo 2.18", expect="2.19"),
          denies=shell("exit 1"),
          fails=shell("echo broken >&2; exit 7 # hunter2"),
          hangs=shell("sleep 300", timeout="1s"),
          floods=shell("yes"),
          binary=shell(r"printf '\377\033[2J'", expect="text"))
    controller.wait_check("site", "good", "in-sync")
    wait_reason(controller, "differs", "out-of-sync", '"2.18", expected "2.19"')
    wait_reason(controller, "denies", "out-of-sync", "exited with 1")
    assert "hunter2" not in wait_reason(controller, "fails", "unknown", "exited with 7: broken")
    wait_reason(controller, "hangs", "unknown", "did not end")
    wait_reason(controller, "floods", "unknown", "more than the limit")
    assert "\033" not in wait_reason(controller, "binary", "out-of-sync", "not UTF-8")


def test_a_whole_command_line_in_one_item_is_explained(controller):
    controller.agent("site")
    apply(controller, line={"kind": "command", "run": ["echo hunter2"]})
    wait_reason(controller, "line", "unknown", "each argument needs an item of its own")
    assert "hunter2" not in controller.cli("why", "site").stdout


def test_a_check_that_lacks_a_label_is_left_out_of_an_audit(controller):
    controller.agent("site")
    apply(controller, fine=shell("true"), unbound=shell("echo ${labels.rack}"))
    assert "not applicable: 1 audit" in controller.cli("audit", "--wait").stdout


def test_a_read_only_agent_looks_but_runs_nothing(controller):
    agent = controller.agent("site", "node", "--read-only")
    apply(controller, touch=shell("touch made"), made={"kind": "file", "path": "/made"})
    wait_reason(controller, "touch", "unknown", "--read-only")
    wait_reason(controller, "made", "out-of-sync", "missing")
    assert not agent.path("/made").exists()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_hanging_command_delays_nothing_and_ends_with_the_agent(controller, ending):
    agent = controller.agent("site")
    apply(controller, hangs=shell("sleep 300 & echo $! > new; mv new pid; wait", timeout="10m"),
          pid={"kind": "file", "path": "/pid"})
    controller.wait_check("site", "pid", "in-sync")
    pid = int(agent.path("/pid").read_text())
    assert is_alive(pid)

    getattr(agent, ending)()
    wait_for(lambda: not is_alive(pid))
