"""An agent's state folder is deleted or damaged while it runs."""
import json
import shutil

import pytest

from harness import Agent, SmallDisk, wait_for
from harness.health import freeze, thaw
from harness.line import Line


def restart_without_token(agent):
    agent.kill()
    place = agent.argv.index("--join")
    del agent.argv[place:place + 2]
    agent.start().wait_log("connected to")


def contents(folder):
    try:
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    except FileNotFoundError:
        return {}


def test_lost_files_are_written_again(controller):
    agent = controller.agent("berlin")
    controller.apply("checks: {motd: {kind: file, path: /motd, content: hello}}")
    controller.cli("rollout", "start", "motd", "--wait")
    kept = {name: contents(agent.state)[name] for name in ("key.pem", "identity.json", "epoch")}
    outcome = (agent.state / "fixes.log").read_bytes().splitlines()[-1]

    def is_whole():
        files = contents(agent.state)
        return kept.items() <= files.items() and outcome in files.get("fixes.log", b"")

    agent.state.rename(agent.folder / "deleted")
    wait_for(is_whole)
    assert agent.state.stat().st_mode & 0o777 == 0o700
    assert "is locked" in controller.lab.run("muster-agent", "--state", agent.state).stderr
    (agent.state / "key.pem").unlink()
    wait_for(is_whole)
    for name in "identity.json", "epoch", "fixes.log":
        (agent.state / name).write_bytes(bytes(100))
    wait_for(is_whole)
    restart_without_token(agent)
    assert "has been written again" in agent.log


def test_a_folder_that_is_deleted_just_before_a_stop_is_written_again(controller):
    agent = controller.agent("berlin")
    agent.wait_log("connected to")
    agent.state.rename(agent.folder / "deleted")
    agent.stop()
    assert {"key.pem", "identity.json"} <= contents(agent.state).keys()


def test_an_edited_identity_is_left_alone(controller):
    agent = controller.agent("berlin")
    agent.wait_log("connected to")
    path = agent.state / "identity.json"
    identity = json.loads(path.read_text())
    identity["addresses"].append("127.0.0.1:1")
    draft = agent.folder / "draft"
    draft.write_text(json.dumps(identity))
    draft.replace(path)
    (agent.state / "key.pem").unlink()
    wait_for((agent.state / "key.pem").exists)
    agent.stop()
    assert json.loads(path.read_text()) == identity


def test_the_identity_of_a_deleted_host_can_be_removed(controller):
    agent = controller.agent("berlin")
    controller.cli("host", "delete", "berlin/host-1")
    agent.wait_log("refuses this agent")
    shutil.rmtree(agent.state)
    agent.stop()
    assert not agent.state.exists()


@pytest.mark.parametrize("fault, cause", [("ro", "Read-only file system"), ("full", "No space")])
def test_a_loss_that_cannot_be_made_good_shows_centrally(lab, controller, fault, cause):
    disk = SmallDisk(lab, "1m")
    agent = Agent(lab, controller.join_token("berlin"), wrapper=disk.wrapper)
    agent.argv[agent.argv.index("--state") + 1] = disk.path / "state"
    agent.start()
    wait_for(lambda: controller.status()["sync"]["in-sync"] == 1)

    if fault == "ro":
        freeze(agent)
        (disk.view / "state/key.pem").unlink()
        disk.run("mount", "-o", "remount,ro", disk.path)
        thaw(agent)
    else:
        disk.fill()
        (disk.view / "state/key.pem").rename(disk.view / "moved")
    assert "lock it out" in controller.wait_reason("berlin", "dc-cert", "out-of-sync", cause)

    disk.run("mount", "-o", "remount,rw,size=2m", disk.path)
    controller.wait_check("berlin", "dc-cert", "in-sync")
    restart_without_token(agent)


def test_a_join_that_cannot_be_saved_is_not_relied_on(lab, controller):
    agent = Agent(lab, controller.join_token("berlin"))
    obstacle = agent.state / "epoch.tmp"
    obstacle.mkdir(parents=True)
    agent.start().wait_log("cannot save the identity that the join gave")
    assert "identity.json" not in contents(agent.state) and "joined as" not in agent.log
    obstacle.rmdir()
    agent.wait_log("connected to")
    restart_without_token(agent)


def test_a_download_that_is_deleted_midway_starts_again(lab, controller):
    content = bytes(range(256)) * 4000
    (lab.folder / "image").write_bytes(content)
    with Line(controller.agent_port, rate=50_000) as line:
        agent = line.agent(controller, "berlin")
        controller.apply("checks: {image: {kind: file, path: /image, source: image}}")
        rollout = controller.cli_json("rollout", "start", "image")["id"]
        wait_for(lambda: any(contents(agent.state / "files").values()))
        (agent.state / "files").rename(agent.folder / "deleted")
        line.rate = None
        controller.cli("rollout", "wait", rollout)
    assert agent.path("/image").read_bytes() == content
