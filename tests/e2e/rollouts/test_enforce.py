"""Checks with `enforce`, which Muster rolls out unasked."""
import json

import pytest

from harness import wait_for
from harness.shop import CAREFUL, Shop

SITES = ["a/1", "b/1", "c/1"]


def standing(shop, after=0):
    """The id of the latest rollout that enforces, once that is above `after`."""
    def latest():
        ids = [int(each["id"]) for each in shop.rollouts() if each["enforces"]]
        return ids and ids[-1] > after and ids[-1]
    return wait_for(latest, "a standing rollout")


def test_drift_and_new_hosts_are_healed_by_one_rollout_until_the_drift_recurs(controller):
    shop = Shop(controller, "a/1")
    shop.want("new", enforce="default")
    rollout = standing(shop)
    shop.wait_state(rollout, "complete")
    shop.wait_steps(rollout, "complete")
    shop.add("b/1")
    shop.wait_steps(rollout, "complete", 2)
    shop.apply(policies={"default": {**CAREFUL, "soak": "1h"}})  # Mere drift has no soak.
    wait_for(lambda: shop.rollouts()[0]["soak"] == "1h")
    for _ in range(2):
        shop.agents["a/1"].write("till.conf", "drifted")
        shop.wait_content("new")
        shop.wait_state(rollout, "complete")
    assert not shop.alarms("drift-recurring")

    shop.agents["a/1"].write("till.conf", "drifted")
    [alarm] = wait_for(lambda: shop.alarms("drift-recurring"))
    assert (alarm["id"], alarm["entity"]) == ("900.104", "subcloud=a.host=1.resource=conf")
    assert shop.contents()["a/1"] == "drifted" and len(shop.rollouts()) == 1

    shop.rollout("retry", rollout)
    shop.wait_content("new")
    wait_for(lambda: not shop.alarms("drift-recurring"))


def test_a_bad_spec_stops_in_the_first_wave_until_it_changes(controller):
    shop = Shop(controller, *SITES, confirm_within="2s")
    shop.want("bad", enforce="default")
    rollout = standing(shop)
    [first] = shop.wait_steps(rollout, "undone")
    shop.wait_state(rollout, "paused")

    controller.restart()
    shop.add("d/1")
    shop.wait_steps(rollout, "pending", 3)
    assert shop.begun(rollout) == [first] and set(shop.contents().values()) == {"old"}
    assert "It is not enforced" in controller.cli("why", "d", status=None).stdout

    shop.want("good", enforce="default")
    shop.wait_content("good")
    assert shop.steps(standing(shop, rollout))[first]["wave"] == 1
    wait_for(lambda: not shop.alarms("rollout-failed"))


def test_once_a_spec_is_proven_a_failure_stops_only_its_host(controller):
    shop = Shop(controller, "a/1", "b/1", before=["test", "!", "-e", "busy"])
    shop.want("old", enforce="default")
    rollout = standing(shop)
    shop.wait_state(rollout, "complete")
    wait_for(lambda: not shop.steps(rollout))
    shop.agents["a/1"].write("busy", "")
    shop.agents["a/1"].write("till.conf", "drifted")
    assert shop.wait_steps(rollout, "failed") == ["a/1"]

    shop.agents["a/1"].path("busy").unlink()
    shop.agents["b/1"].write("till.conf", "drifted")
    assert shop.wait_steps(rollout, "complete") == ["b/1"]
    assert shop.contents() == {"a/1": "drifted", "b/1": "old"}
    shop.rollout("retry", rollout)
    shop.wait_content("old")


@pytest.mark.heavy
def test_enforcement_does_not_carry_on_what_an_operator_has_stopped(controller):
    shop = Shop(controller, *SITES)
    shop.want("new")
    manual = shop.rollout("start", "conf", "--select", "subcloud=a", "--wait")["id"]
    shop.rollout("undo", manual, "--wait")
    shop.want("new", enforce="default")
    rollout = standing(shop)
    wait_for(lambda: "was stopped" in shop.steps(rollout)["b/1"]["detail"])
    assert set(shop.contents().values()) == {"old"}

    shop.rollout("retry", rollout)
    shop.wait_content("new")


@pytest.mark.heavy
def test_a_set_that_loses_a_check_stays_stopped(controller):
    shop = Shop(controller, "a/1")
    other = {"kind": "file", "path": "/other", "content": "x", "needs": ["conf"]}
    conf = {"kind": "file", "path": "/till.conf", "content": "new", "enforce": "default"}
    shop.apply(checks={"conf": conf, "other": {**other, "enforce": "default"}})
    rollout = standing(shop)
    shop.wait_steps(rollout, "complete")
    shop.rollout("undo", rollout, "--wait")
    shop.apply(checks={"other": other})
    assert "was stopped" in shop.wait_state(standing(shop, rollout), "paused")["waiting_for"]
    assert shop.contents() == {"a/1": "old"}


BY_LABEL = {"kind": "command", "enforce": "default", "select": "conf",
            "run": ["grep", "-qx", "${labels.conf}", "till.conf"],
            "fix": ["sh", "-c", "printf ${labels.conf} >till.conf"],
            "undo": ["sh", "-c", "printf old >till.conf"]}


def label(shop, value, sites=SITES):
    shop.apply(subclouds={site[0]: {"labels": {"conf": value}} for site in sites})


@pytest.mark.heavy
@pytest.mark.parametrize("selected", [3, 1], ids=["new value", "newly selected"])
def test_a_label_that_changes_what_hosts_receive_goes_through_the_waves(controller, selected):
    shop = Shop(controller, *SITES, confirm_within="2s")
    label(shop, "old", SITES[:selected])
    shop.apply(checks={"conf": BY_LABEL})
    rollout = standing(shop)
    shop.wait_steps(rollout, "skipped", selected)

    label(shop, "bad", SITES[1:])
    [first] = shop.wait_steps(rollout, "undone")
    shop.wait_state(rollout, "paused")
    assert shop.begun(rollout) == [first]

    # The other site would still get the bad value.
    label(shop, "good", [first])
    shop.wait_steps(rollout, "pending", 2)
    shop.wait_state(rollout, "paused")
    label(shop, "good")
    shop.wait_content("good")


@pytest.mark.heavy
def test_hosts_that_soak_when_their_labels_change_go_back_to_the_first_wave(controller):
    shop = Shop(controller, *SITES)
    label(shop, "one")
    for site in SITES[1:]:
        controller.cli("host", "lock", site)
    shop.apply(checks={"conf": BY_LABEL})
    rollout = standing(shop)
    shop.wait_steps(rollout, "complete")
    shop.apply(policies={"default": {**CAREFUL, "soak": "1h"}})
    wait_for(lambda: shop.rollouts()[0]["soak"] == "1h")
    for site in SITES[1:]:
        controller.cli("host", "unlock", site)
    shop.wait_steps(rollout, "soaking", 2)

    label(shop, "two")
    wait_for(lambda: "two" in shop.contents().values())
    shop.wait_steps(rollout, "pending", 2)
    shop.wait_steps(rollout, "soaking")
    assert list(shop.contents().values()).count("two") == 1


@pytest.mark.heavy
def test_an_undo_takes_back_the_spec_and_not_the_healing_of_drift(controller):
    shop = Shop(controller, "a/1", "b/1")
    shop.agents["b/1"].write("till.conf", "new")
    shop.want("new", enforce="default")
    [rollout] = [each["id"] for each in shop.rollouts()]  # It is there when `apply` returns.
    shop.wait_steps(rollout, "complete")
    controller.wait_check("b", "conf", "in-sync")
    shop.wait_state(rollout, "complete")
    for agent in shop.agents.values():
        agent.write("till.conf", "drifted")
    shop.wait_content("new")
    shop.wait_steps(rollout, "complete", 2)
    shop.rollout("undo", rollout, "--wait")
    assert shop.contents() == {"a/1": "old", "b/1": "new"}


BY_VARIABLE = "checks: {conf: {kind: file, path: /till.conf, template: t.in, enforce: default}}"


def test_a_corrected_variable_is_enforced_after_an_undo(lab, controller):
    shop = Shop(controller, "a/1", "b/1")
    (lab.folder / "t.in").write_text("${vars.v}")
    controller.apply("vars: {v: oops}\n" + BY_VARIABLE)
    shop.wait_content("oops")
    rollout = standing(shop)
    shop.wait_state(rollout, "complete")
    shop.rollout("undo", rollout, "--wait")
    controller.apply("vars: {v: fixed}")
    shop.wait_content("fixed")


def test_a_variable_that_hosts_lacked_goes_through_the_waves(lab, controller):
    shop = Shop(controller, "a/1")
    (lab.folder / "t.in").write_text("${vars.v}")
    controller.apply("subclouds: {a: {vars: {v: good}}}\n" + BY_VARIABLE)
    shop.wait_content("good")
    rollout = standing(shop)
    shop.wait_state(rollout, "complete")
    for site in "bcd":
        shop.add(f"{site}/1")
    controller.apply(json.dumps({"subclouds": {site: {"vars": {"v": "bad"}} for site in "bcd"}}))
    wait_for(lambda: any("waiting for the gate" in step["detail"]
                         for step in shop.steps(rollout).values()))
    assert sum(step["state"] == "pending" for step in shop.steps(rollout).values()) == 2
