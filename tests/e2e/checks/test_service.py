"""The service kind, on real daemons. test_service_systemd.py has a real systemd."""
import json
import os
import sys

import pytest

from harness import wait_for

CONF = "/etc/web.conf"

# Listens at once, but says that it is ready only while there is no file called "catching-up".
# It ends when its pid file names another process, or is gone.
DAEMON = """
import os, pathlib, socket
pid = pathlib.Path("pid")
server = socket.socket(socket.AF_UNIX)
server.bind(f"socket-{os.getpid()}")
server.listen()
server.settimeout(0.05)
pid.write_text(str(os.getpid()))
while pid.exists() and pid.read_text() == str(os.getpid()):
    try:
        with server.accept()[0] as client:
            ready = not os.path.exists("catching-up")
            with open("../../journal", "a") as journal:
                print(os.environ["MUSTER_HOST"], "ready" if ready else "behind", file=journal)
            client.send(b"0" if ready else b"7")
    except OSError:
        pass
"""
ASK = """
import socket
client = socket.socket(socket.AF_UNIX)
client.connect("socket-" + open("pid").read())
exit(int(client.recv(1)))
"""
RESTART = """
echo "$MUSTER_HOST restart" >>../../journal
rm -f pid
"$0" daemon.py >/dev/null 2>&1 &
"""
WEB = {"kind": "service", "pid": ["cat", "pid"], "restart": ["sh", "-c", RESTART, sys.executable],
       "watch": [CONF], "interval": "1h", "retry_max": "1h"}
READY = [sys.executable, "-c", ASK]

SYSTEMCTL = """#!/bin/sh
case $* in
"show "*" -- web")
    test -s pid && echo "MainPID=$(cat pid)" && echo ActiveState=active || echo ActiveState=inactive
    ;;
"restart -- web") sh restart.sh ;;
*) exit 1 ;;
esac
"""


def host(controller, name="host-1", *args):
    return controller.agent("site", name, *args, files={CONF: "a", "/daemon.py": DAEMON})


def pid_of(agent):
    return wait_for(lambda: agent.path("pid").exists() and agent.path("pid").read_text())


def start_by_hand(agent):
    agent.path("pid").unlink(missing_ok=True)
    # The shell stays behind as the test's own process, since the daemon may be replaced.
    agent.lab.spawn("daemon", [
        "sh", "-c", 'trap "exit 0" TERM; cd "$1"; "$0" daemon.py & while sleep 0.1; do :; done',
        sys.executable, agent.root], env={"MUSTER_HOST": agent.name})
    return pid_of(agent)


def apply(controller, **checks):
    controller.apply(json.dumps({"checks": checks}))


def audited(controller, check="web"):
    controller.cli("audit", check, "--wait")
    seen = controller.check("site", check)
    return f"{seen['status']}: {seen['reason']}"


def journal(controller):
    path = controller.lab.folder / "journal"
    return path.read_text().splitlines() if path.exists() else []


def restarts(controller):
    return [line.split()[0] for line in journal(controller) if line.endswith("restart")]


def roll(controller, *args):
    return controller.cli("rollout", "start", "web", "--wait", *args)


def test_a_change_and_its_reversal_are_noticed_unasked(controller):
    agent = host(controller)
    start_by_hand(agent)
    apply(controller, web=WEB)
    controller.wait_check("site", "web", "in-sync")

    agent.write(CONF, "b")
    reason = controller.wait_check("site", "web", "out-of-sync")["reason"]
    assert f"{CONF} changed since it started" in reason
    agent.write(CONF, "a")
    controller.wait_check("site", "web", "in-sync")
    agent.path(CONF).unlink()
    controller.wait_check("site", "web", "out-of-sync")

    start_by_hand(agent)
    assert audited(controller).startswith("in-sync")
    agent.path("pid").unlink()
    assert "is stopped" in audited(controller)


def test_a_restarted_agent_remembers_what_the_service_started_with(controller):
    agent = host(controller)
    start_by_hand(agent)
    apply(controller, web=WEB)
    controller.wait_check("site", "web", "in-sync")

    for content, status in ("a", "in-sync"), ("b", "out-of-sync"), ("a", "in-sync"):
        agent.kill()
        wait_for(lambda: not controller.get("/subclouds/site/hosts/host-1")["connected"])
        agent.write(CONF, content)
        agent.start()
        wait_for(lambda: controller.get("/subclouds/site/hosts/host-1")["connected"])
        assert audited(controller).startswith(status)


def test_a_read_only_agent_audits_only_a_plain_unit(controller):
    agent = host(controller, "host-1", "--read-only")
    start_by_hand(agent)
    unit = {"kind": "service", "unit": "web", "watch": [CONF]}
    apply(controller, web=WEB, unit=unit, asking={**unit, "ready": ["touch", "asked"]})
    agent.write("/usr/bin/systemctl", SYSTEMCTL, 0o755)
    assert audited(controller, "unit").startswith("in-sync")
    assert "--read-only" in audited(controller) and "--read-only" in audited(controller, "asking")
    assert not agent.path("asked").exists()


def test_a_unit_under_a_root_never_reaches_the_machines_systemd(controller):
    host(controller)
    apply(controller, web={"kind": "service", "unit": "web"})
    assert "must not reach the machine's systemd" in audited(controller)


@pytest.mark.parametrize("form", ["pid", "unit"])
def test_a_rollout_restarts_only_what_changed_and_the_stopped_first(controller, form):
    same, changed, stopped = agents = [host(controller, name) for name in "abc"]
    for agent in agents:
        agent.write("/usr/bin/systemctl", SYSTEMCTL, 0o755)
        agent.write("/restart.sh", RESTART.replace("$0", sys.executable))
    old = {agent: start_by_hand(agent) for agent in (same, changed)}
    unit = {"kind": "service", "unit": "web", "watch": [CONF]}
    apply(controller, web={**(WEB if form == "pid" else unit), "ready": READY})
    assert "is stopped" in audited(controller)

    same.write(CONF, "a")
    changed.write(CONF, "b")
    roll(controller)
    assert restarts(controller) == ["c", "b"]
    assert pid_of(same) == old[same] and pid_of(changed) != old[changed]

    stopped.restart().wait_log("connected to")
    wait_for(lambda: controller.get("/subclouds/site/hosts/c")["connected"])
    assert audited(controller).startswith("in-sync")


@pytest.mark.heavy
def test_the_next_member_waits_until_the_last_has_caught_up(controller):
    """Field fault 29: a member that listens is not yet ready."""
    first, second = agents = [host(controller, name) for name in "ab"]
    for agent in agents:
        start_by_hand(agent)
    behind = ["sh", "-c", "test $MUSTER_HOST = b || touch catching-up" + RESTART, sys.executable]
    apply(controller, web={**WEB, "restart": behind, "ready": READY})
    assert audited(controller).startswith("in-sync")
    for agent in agents:
        agent.write(CONF, "b")

    rollout = controller.cli_json("rollout", "start", "web")["id"]
    wait_for(lambda: journal(controller).count("a behind") >= 10)
    assert restarts(controller) == ["a"]
    first.path("catching-up").unlink()
    controller.cli("rollout", "wait", rollout)

    lines = journal(controller)
    assert "a ready" in lines[lines.index("a restart"):lines.index("b restart")]
    assert restarts(controller) == ["a", "b"] and audited(controller).startswith("in-sync")


@pytest.mark.heavy
@pytest.mark.parametrize("restart, words", [
    ("true", "the old process still runs"),
    ("echo $$ >pid", "started and then died"),
    ("touch catching-up" + RESTART, "did not become ready"),
], ids=["same-process", "dies", "never-ready"])
def test_a_restart_that_does_not_take_fails_its_step(controller, restart, words):
    agent = host(controller)
    start_by_hand(agent)
    apply(controller, web={**WEB, "restart": ["sh", "-c", restart, sys.executable], "ready": READY,
                           "fix_timeout": "10s"})
    assert audited(controller).startswith("in-sync")
    agent.write(CONF, "b")

    rollout = controller.cli_json("rollout", "start", "web")["id"]
    [step] = wait_for(lambda: [step for step in controller.items(f"/rollouts/{rollout}/steps")
                               if step["state"] == "failed"])
    assert words in step["detail"]
    if "died" not in words:
        assert os.path.exists(f"/proc/{pid_of(agent)}/cwd"), "the daemon was killed"
