"""Work that is too long for one turn of the loop gives the same answers in slices."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.dcmanager import Dcmanager

SITES = [f"site-{number:04}" for number in range(2500)]
MANY_SITES = [f"site-{number:05}" for number in range(8000)]  # Even to sort them takes slices.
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


def test_dcmanager_lists_no_subcloud_before_it_has_an_id(lab):
    """Only four long answers are worked on at once, so the others wait half done."""
    dc = Dcmanager(lab)
    post(dc.controller, "/apply", subclouds=dict.fromkeys(MANY_SITES, {}))
    with ThreadPoolExecutor(8) as pool:
        listings = [pool.submit(dc.ok, "GET", "/v1.0/subclouds") for _ in range(8)]
        for number in range(100):
            post(dc.controller, "/subclouds", name=f"zurich-{number}")
    for listing in listings:
        ids = [each["id"] for each in listing.result()["subclouds"]]
        assert ids == list(range(1, len(ids) + 1)) and len(ids) >= len(MANY_SITES)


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


def names(items):
    return [each["name"] for each in items]


def pages(controller, path, **query):
    page = controller.get(path, **query)
    yield page
    while page["next"]:
        page = controller.get(path, **query, cursor=page["next"])
        yield page


def test_a_sorted_list_holds_while_the_fleet_changes(controller):
    groups = ["eu", "eu-west", "eu.north", "us"]
    group_of = {name: groups[number % 4] for number, name in enumerate(SITES)}
    post(controller, "/apply", groups=dict.fromkeys(groups, {}),
         subclouds={name: {"group": group} for name, group in group_of.items()})
    ordered = sorted(SITES, key=group_of.get)
    walk = pages(controller, "/subclouds", sort="group", limit=300)
    first, second = next(walk), next(walk)
    assert first["total"] == second["total"] == len(SITES)
    assert second["next"] == f"eu/{ordered[599]}"

    # The cursor's own item goes, with the next one and the last of the next page.
    gone = [ordered[599], ordered[600], ordered[899]]
    for name in gone:
        assert controller.api("DELETE", f"/subclouds/{name}").ok
    rest = [item for page in walk for item in page["items"]]
    assert names(first["items"] + second["items"]) == ordered[:600]
    assert names(rest) == [name for name in ordered[600:] if name not in gone]

    # What the first client's pages have left behind must not hide this from a second.
    post(controller, "/subclouds", name="zurich", group="us")
    again = list(pages(controller, "/subclouds", sort="group", limit=1000))
    assert again[-1]["items"][-1]["name"] == "zurich"
    assert {page["total"] for page in again} == {len(SITES) - len(gone) + 1}

    select = "subcloud=site-0001|site-24?2|nowhere"
    assert names(controller.items("/groups", select=select)) == ["eu", "eu-west", "eu.north"]
    assert [(group["name"], len(group["subclouds"])) for group in controller.get("/map")["groups"]
            ] == [("eu", 623), ("eu-west", 624), ("eu.north", 625), ("us", 626)]


@pytest.fixture
def large_site(controller):
    """The names of the hosts of `large`, which lies between two small subclouds."""
    hosts = [f"host-{number:04}" for number in range(2500)]
    post(controller, "/apply", subclouds={"a": {"hosts": {"only": {}}},
                                          "large": {"hosts": dict.fromkeys(hosts, {})},
                                          "z": {"hosts": {"only": {}}}})
    return hosts


def test_hosts_that_stay_are_listed_once_while_others_come_and_go(controller, large_site):
    def change():
        for name in large_site[::100]:
            assert controller.api("DELETE", f"/subclouds/large/hosts/{name}").ok
            post(controller, "/subclouds/large/hosts", hosts={f"{name}-new": {}})

    staying = {"a/only", "z/only", *(f"large/{name}" for name in large_site)} - {
        f"large/{name}" for name in large_site[::100]}
    with ThreadPoolExecutor() as pool:
        changes = pool.submit(change)
        for _ in range(3):
            listed = [f"{host['subcloud']}/{host['name']}"
                      for host in controller.items("/hosts", limit=1000)]
            assert listed == sorted(set(listed)) and staying <= set(listed)
        changes.result()
    own = list(pages(controller, "/hosts", subcloud="large", limit=1000))
    assert [(len(page["items"]), page["total"]) for page in own] == [
        (1000, 2500), (1000, 2500), (500, 2500)]


def test_the_last_host_of_a_large_subcloud_decides_its_checks(controller, large_site):
    controller.idle_built_ins()
    controller.agent("large", "last")
    checks = [f"file-{number:02}" for number in range(20)]
    post(controller, "/apply", checks={name: {"kind": "file", "path": f"/{name}"}
                                       for name in checks})
    wait_for(lambda: len(controller.get("/causes")["items"]) == len(checks), "every audit")

    listed = controller.get("/subclouds")
    assert names(listed["items"]) == ["a", "large", "z"] and listed["total"] == 3
    for view in listed["items"][1], controller.get("/subclouds/large"):
        assert [(name, check["host"]) for name, check in view["checks"].items()] == [
            (name, "last") for name in checks]
    why = controller.get("/subclouds/large/why")
    assert (why["hosts_total"], why["audits_total"]) == (2501, 2501 * len(checks))
    assert [(audit["host"], audit["check"]) for audit in why["audits"]] == [
        (host, name) for host in ["last", *large_site[:9]] for name in checks]
