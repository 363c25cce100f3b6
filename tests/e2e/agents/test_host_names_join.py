"""An agent that spells its host's name otherwise than the inventory does."""
import pytest

from harness.agent import Agent

FLEET = 'checks: {conf: {kind: file, path: /conf, source: "${host}.conf", select: web}}'


def declare(controller):
    controller.cli("host", "import", "-i", "-", "--subcloud", "site", stdin="[web]\nweb01\n")


@pytest.mark.parametrize("name, alias", [("web01", "WEB01"), ("WEB01", "web01")],
                         ids=["import first", "join first"])
def test_the_live_host_has_the_inventorys_labels_and_source(lab, controller, name, alias):
    (lab.folder / "web01.conf").write_text("wanted")
    controller.apply(FLEET)
    if name == "web01":
        declare(controller)
    controller.agent("site", "WEB01")
    declare(controller)
    [host] = controller.items("/hosts")
    assert (host["name"], host["aliases"], host["labels"]) == (name, [alias], {"web": "true"})
    controller.wait_check("site", "conf", "out-of-sync")
    controller.cli("rollout", "start", "conf", "--wait")
    controller.wait_check("site", "conf", "in-sync")


def test_a_join_can_be_repeated_but_not_by_another_machine(lab, controller):
    declare(controller)
    agent = controller.agent("site", "WEB01")
    agent.stop()
    agent.start().wait_log("connected")
    assert "count only for a join" not in agent.run_log
    agent.stop()
    (agent.state / "identity.json").unlink()
    agent.start().wait_log("joined as site/web01")

    other = Agent(lab, controller.join_token("site"), "Web01").start()
    assert other.wait() == 1 and "site/web01 has already joined" in other.run_log
    assert len(controller.items("/hosts")) == 1
