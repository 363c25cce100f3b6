"""A group's on_failure command."""

import pytest

from harness import is_alive, wait_for
from harness.health import events, freeze, outlast_threshold, set_pace, start_site, wait_alarms


def fail_a_host(controller, argv):
    set_pace(controller, on_failure=argv)
    start_site(controller, "berlin", 2)[0].kill()


def test_it_runs_once_and_is_told_which_host(lab, controller):
    calls = lab.folder / "calls"
    fail_a_host(controller, ["sh", "-c", f'echo "$MUSTER_SUBCLOUD $MUSTER_HOST $0" >> {calls}',
                             "bmc-${host}"])
    [event] = wait_for(lambda: events(controller, "recovery-finished"))
    assert event["entity"] == "subcloud=berlin.host=host-1"
    outlast_threshold(controller)
    assert calls.read_text() == "berlin host-1 bmc-host-1\n"


@pytest.mark.parametrize("argv, cause", [
    (["sh", "-c", "echo hunter2; echo hunter2 >&2; exit 3"], "exited with 3"),
    (["/nowhere/hunter2"], "No such file"),
])
def test_a_failure_is_explained_without_argv_or_output(controller, argv, cause):
    fail_a_host(controller, argv)
    [event] = wait_for(lambda: events(controller, "recovery-failed"))
    assert cause in event["message"]
    reader = controller.cli("user", "create", "eve", "--role", "reader").stdout.strip()
    for path in ["/events", "/alarms", "/hosts", "/subclouds", "/metrics"]:
        reply = controller.api("GET", path, token=reader)
        assert reply.ok and "hunter2" not in reply.text
    assert "hunter2" not in controller.log


def test_a_slow_one_holds_up_neither_the_loop_nor_a_shutdown(lab, controller):
    note = lab.folder / "pid"
    fail_a_host(controller, ["sh", "-c", f"sleep 600 & echo $! > {note}; wait"])
    command = wait_for(lambda: note.exists() and note.read_text().strip())
    controller.agent("paris")
    assert is_alive(command)
    controller.restart()
    wait_for(lambda: not is_alive(command))
    [event] = events(controller, "recovery-failed")
    assert "the controller stopped" in event["message"]


def test_it_is_not_run_for_hosts_that_fell_silent_together(controller):
    set_pace(controller, on_failure=["true"])
    freeze(*start_site(controller, "berlin", 3)[:2])
    outlast_threshold(controller)
    wait_alarms(controller, ("multi-node-failure", "subcloud=berlin"))
    assert not events(controller, "recovery-started")
