"""scripts/demo tells the truth, and leaves nothing running."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, program, wait_for

DEMO = REPOSITORY / "scripts/demo"


@pytest.fixture
def settings(lab):
    # A space in the path, and a reader whose CLI is set up for some other controller.
    return {"MUSTER_BIN": program(""), "MUSTER_DEMO_DIR": lab.folder / "the demo",
            "MUSTER_URL": f"http://127.0.0.1:{lab.port()}", "MUSTER_TOKEN": "other"}


def check(lab, settings):
    return subprocess.run([DEMO, "--check"], env=lab.environment(settings), text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=900)


@pytest.mark.heavy
@pytest.mark.slow
def test_check_passes(lab, settings):
    result = check(lab, settings)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "out-of-sync" in result.stdout


def test_a_folder_with_other_files_is_left_alone(lab, settings):
    kept = settings["MUSTER_DEMO_DIR"] / "notes.txt"
    kept.parent.mkdir()
    kept.write_text("mine")
    result = check(lab, settings)
    assert result.returncode == 1 and "not the demo's" in result.stderr
    assert kept.read_text() == "mine"


@pytest.mark.heavy
def test_it_stays_up_until_ctrl_c_ends_all_of_it(lab, settings):
    # In a process group of its own, as a terminal would run it.
    demo = lab.spawn("demo", ["setsid", "env", "--default-signal=INT", DEMO], settings)
    wait_for(lambda: "Ctrl-C ends" in demo.log or not demo.running, timeout=900)
    assert demo.running, demo.log
    children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
    assert len(children) >= 5

    config = settings["MUSTER_DEMO_DIR"] / "controller/client.yaml"
    status = lab.run("muster", "status", "-o", "json", env={"MUSTER_CONFIG": config}).json
    assert status["subclouds"]["online"] >= 3
    assert "Another demo is running" in check(lab, settings).stderr

    lab.run("muster", "rollout", "start", "shop", "--force", "--soak", "1h",
            env={"MUSTER_CONFIG": config})
    wait_for(lab.guards, "a host to be on trial")

    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait() == 0
    assert [pid for pid in children if Path(f"/proc/{pid}").exists()] == []
    wait_for(lambda: not lab.guards(), "the guard to end")
