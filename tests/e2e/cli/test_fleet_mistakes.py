"""Mistakes in declaring a fleet are refused, or fail, by name and before they touch a host."""
import json

import pytest

from harness import Agent, wait_for
from harness.health import events, set_pace, start_site
from harness.servers.prometheus import metrics
from harness.stage import Stage, fixable


@pytest.mark.parametrize("name, spec, complaint", [
    ("both", fixable("both", fix=["true"], phases=[["true"]]), "either `fix` or `phases`"),
    ("patching", {"kind": "command", "run": ["true"]}, "the check patching is built in"),
    ("load", {"kind": "load", "version": "24.09", "from": "agent"}, "never on an agent"),
])
def test_a_check_that_contradicts_itself(controller, name, spec, complaint):
    before = controller.cli_json("export")
    assert complaint in controller.apply(json.dumps({"checks": {name: spec}}), status=1).stderr
    assert controller.cli_json("export") == before


def test_a_subcloud_has_either_agents_or_another_access(lab, controller):
    controller.agent("berlin")
    refusal = controller.cli("subcloud", "update", "berlin", "--access", "none", status=1)
    assert "it has joined hosts" in refusal.stderr
    assert controller.subcloud("berlin")["access"] == "agent"

    token = controller.join_token("paris")
    controller.apply("subclouds: {paris: {access: none}}")
    agent = Agent(lab, token).start()
    assert agent.wait() == 1 and "takes no agents" in agent.log
    assert controller.items("/hosts", select="subcloud=paris") == []


def test_an_agent_with_a_groups_token_must_name_its_subcloud(lab, controller):
    controller.apply("groups: {stores: {}}")
    token = controller.join_token(group="stores")
    nameless = Agent(lab, token).start()
    assert nameless.wait() == 1 and "--subcloud" in nameless.log

    Agent(lab, token, "till", "--subcloud", "rome").start()
    controller.wait_host("rome", "till", "available")
    assert controller.subcloud("rome")["group"] == "stores"


def test_a_second_user_of_one_name_does_not_replace_the_first(controller):
    token = controller.cli("user", "create", "viewer", "--role", "reader").stdout.strip()
    refusal = controller.cli("user", "create", "viewer", "--role", "admin", status=1)
    assert "already exists" in refusal.stderr
    assert controller.api("GET", "/whoami", token=token).json["role"] == "reader"


def test_a_fix_that_needs_a_missing_label_is_not_run(controller):
    stage = Stage(controller, "berlin/1", "paris/1")
    stage.apply(checks={"a": fixable("a", fix=["touch", "touched${labels.rack}"])})
    rollout = stage.rollout("start", "a", "--wait", status=1)["id"]
    assert "rack" in stage.wait_step(rollout, "berlin/1", "failed")["detail"]
    assert not [path for agent in stage.agents.values() for path in agent.root.glob("touched*")]
    seen = metrics(controller)
    assert [seen[f'muster_rollout_steps{{state="{state}"}}']
            for state in ("failed", "pending", "complete")] == [1, 1, 0]


def test_a_recovery_command_that_needs_a_missing_label_is_not_run(lab, controller):
    set_pace(controller, on_failure=["touch", f"{lab.folder}/recovered${{labels.bmc}}"])
    start_site(controller, "berlin", 2)[0].kill()
    [event] = wait_for(lambda: events(controller, "recovery-failed"))
    assert "cannot be run" in event["message"] and "bmc" in event["message"]
    assert not list(lab.folder.glob("recovered*"))
