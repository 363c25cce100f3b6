"""What earlier releases wrote to disk still opens. make_release_data.py made it."""
import json
import tarfile
from pathlib import Path

import pytest

from harness import Agent
from harness.backup import back_up, declared, members_of, restore
from harness.identity import saved

RELEASES = sorted((Path(__file__).parents[1] / "data/releases").iterdir())


@pytest.mark.parametrize("source", ["folder", "backup"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_data_opens_whole_and_its_agent_connects(lab, release, source):
    expected = json.loads((release / "expected.json").read_text())
    with tarfile.open(release / "folders.tar.xz") as tar:
        tar.extractall(lab.folder)
    controller = lab.controller(start=False)
    if source == "folder":
        (lab.folder / "data").rename(controller.data)
    else:
        restore(controller, release / "backup.tar")
    controller.start()
    assert declared(controller) == expected["declared"]
    assert [each["id"] for each in controller.items("/rollouts")] == expected["rollouts"]
    assert controller.api("GET", "/status", token=expected["reader_token"]).ok

    agent = Agent(lab, None)
    (lab.folder / "agent").rename(agent.state)
    identity = {**saved(agent.state), "addresses": [f"127.0.0.1:{controller.agent_port}"]}
    (agent.state / "identity.json").write_text(json.dumps(identity))
    agent.write("/etc/motd", "")
    agent.start()
    controller.wait_host("berlin", "host-1", "available")
    controller.cli("rollout", "start", "motd", "patching", "--select", "subcloud=berlin", "--wait")
    assert agent.path("/etc/motd").read_text() == "from a stored file\n"
    assert agent.path("/etc/FIRST").exists()


def test_the_present_schema_has_its_data(controller):
    schema = json.loads(members_of(back_up(controller))["manifest.json"])["schema"]
    assert f"schema-{schema}" in [path.name for path in RELEASES]
