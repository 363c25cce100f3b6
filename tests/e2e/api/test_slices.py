"""Work that is too long for one turn of the loop gives the same answers in slices."""
from harness import wait_for
from harness.dcmanager import Dcmanager

SITES = [f"site-{number:04}" for number in range(2500)]
# No subcloud has an agent, so they stay offline and nothing is probed.
CHECK = {"kind": "tls", "from": "controller", "address": "127.0.0.1:1"}


def post(controller, path, **body):
    reply = controller.api("POST", path, body)
    assert reply.ok, reply.body
    return reply.json


def test_previews_audits_and_lists_count_each_subcloud_once(lab):
    dc = Dcmanager(lab)
    controller = dc.controller
    post(controller, "/apply", subclouds=dict.fromkeys(SITES, {}))
    [reach] = post(controller, "/apply?dry_run=true", checks={"api": CHECK})["reach"]
    assert reach["subclouds"] == reach["unknown"] == len(SITES)

    post(controller, "/apply", checks={"api": CHECK})
    asked = post(controller, "/audits")
    assert asked["unreachable"] == len(SITES)
    assert controller.get(f"/audits/{asked['ticket']}")["unreachable"] == len(SITES)

    assert controller.get("/subclouds", limit=1000)["total"] == len(SITES)
    assert [each["name"] for each in controller.items("/subclouds", limit=1000)] == SITES
    exported = controller.items("/export", section="subclouds", select="subcloud=site-1*")
    assert [each["name"] for each in exported] == SITES[1000:2000]
    assert [each["name"] for each in dc.ok("GET", "/v1.0/subclouds")["subclouds"]] == SITES


def test_the_event_log_is_whole_in_either_order(controller):
    unbound = {**CHECK, "server_name": "${labels.absent}"}  # Which raises an alarm on each.
    post(controller, "/apply", subclouds=dict.fromkeys(SITES, {}), checks={"api": unbound})
    wait_for(lambda: len(list(controller.items("/events", type="alarm-raised", limit=1000)))
             == len(SITES), "every alarm to be saved")
    raised = {order: list(controller.items("/events", type="alarm-raised", order=order, limit=1000))
              for order in ("asc", "desc")}
    assert [event["entity"] for event in raised["asc"]] == [
        f"subcloud={name}.resource=api" for name in SITES]
    assert raised["desc"] == raised["asc"][::-1]
