"""The patches and the release of fake StarlingX subclouds: what is judged, and what a fix sends."""
import pytest
from fake_starlingx import ERAS, fm
from harness import wait_for
from harness.starlingx import QUICK, with_sw_patch, with_usm
from harness.vim import finish, start, wait_strategy

PATCHING = {"patching": {"kind": "patch", **QUICK}}
SERIOUS = {"alarm_id": "100.104", "mgmt_affecting": "True"}
STRATEGY = "/v1.0/sw-update-strategy"


def held(state, **more):
    return {"repostate": state, "patchstate": state, **more}


def releases(era, states, **more):
    """USM's rows, from {NUMBER: state}. Each requires the one before."""
    ids = [f"stx-{era.version}.{number}" for number in states]
    return {each: {"state": state, "sw_version": each.removeprefix("stx-"),
                   "requires": ids[:place][-1:], **more}
            for place, (each, state) in enumerate(zip(ids, states.values()))}


def goals(subcloud):
    """The release of each strategy that VIM took. Master's takes only a list."""
    asked = [body["release"] for body in subcloud.asked_to_create("sw-upgrade")]
    if subcloud.era.name == "master":
        return [each[0] for each in asked if isinstance(each, list)]
    return asked


def upload_and_delete(dc, *ids):
    dc.controller.cli("patch", "upload", *map(dc.make_patch, ids))
    dc.controller.cli("patch", "delete", *ids)


def patch_writes(subcloud):
    return [each for each in subcloud.writes if each[1].startswith("/v1/")]


def retry(dc, rollout, state="complete"):
    dc.controller.cli("rollout", "retry", rollout)
    return finish(dc, rollout, state)


def test_incident_0_as_dcmanager_sees_it(stx, era):
    """On USM the patch requires the base release, which is never uploaded."""
    dc, api, patch = stx, stx.dcmanager, stx.patch_id(1)
    edge = dc.add(checks={"patching": {"kind": "patch", "interval": "1h"}})

    def sync():
        return api.ok("GET", "/v1.0/subclouds/")["subclouds"][0]["sync_status"]
    wait_for(lambda: sync() == "in-sync")
    file = dc.make_patch(patch)
    dc.controller.cli("patch", "upload", file)
    assert sync() == "in-sync"
    edge.paused.add("/v1/release" if era.usm else "/v1/query")  # So no audit can tell.
    dc.controller.cli("patch", "apply", patch)
    assert sync() == "out-of-sync"

    edge.paused.clear()
    api.ok("POST", STRATEGY, {"type": "sw-deploy", "release_id": patch} if era.usm else
           {"type": "patch"})
    api.ok("POST", f"{STRATEGY}/actions", {"action": "apply"})
    wait_for(lambda: api.ok("GET", STRATEGY)["state"] != "applying")
    assert (api.ok("GET", STRATEGY)["state"], sync()) == ("complete", "in-sync")
    assert edge.uploads == {f"{patch}.patch": file.read_bytes()}
    assert (edge.releases[patch]["state"] == "deployed" if era.usm else
            edge.patches[patch]["patchstate"] == "Applied")


@pytest.mark.eras("22.12", "r12")
def test_an_observed_subcloud_is_not_cleaned_up(dc, era):
    one, stray = dc.patch_id(1), dc.patch_id(2)
    dc.release_patch(one)
    upload_and_delete(dc, stray)
    observed, managed = (
        dc.add(name, management=name, **(
            {"releases": releases(era, {0: "deployed", 1: "deployed", 2: "available"})} if era.usm
            else {"patches": {one: held("Applied"), stray: held("Available")}}))
        for name in ("observed", "managed"))
    for name in ("observed", "managed"):
        dc.wait_reason(name, "patching", "out-of-sync", f"patch {stray} is deleted in Muster")
    dc.controller.cli("patch", "commit", one)
    dc.controller.cli("rollout", "start", "patching", "--force", "--wait", status=None)
    assert (observed.writes, len(managed.writes)) == ([], 1 if era.usm else 2)


@with_sw_patch
def test_a_commit_and_a_deletion_need_no_strategy(dc):
    patch = dc.controller.cli
    dc.release_patch("A")
    patch("patch", "upload", dc.make_patch("DEV", status="DEV"))
    edge = dc.add(alarms=[SERIOUS], patches={
        "A": held("Applied"), "DEV": held("Available", status="DEV"),
        "BY_HAND": held("Available"), "../commit/A": held("Available")})
    dc.controller.wait_check("edge", "patching", "in-sync")
    patch("patch", "commit", "A")
    dc.wait_reason("edge", "patching", "in-sync", "can commit nothing while it has DEV")

    patch("patch", "delete", "DEV")
    dc.wait_reason("edge", "patching", "out-of-sync",
                   "patch A is committed in Muster, but only applied there; "
                   "patch DEV is deleted in Muster")
    finish(dc, start(dc, "patching"))
    assert edge.writes == [("POST", "/v1/delete/DEV"), ("POST", "/v1/commit/A")]


@with_sw_patch
def test_a_subcloud_that_has_only_to_clean_up_holds_nothing_back(dc):
    dc.release_patch("A")
    dc.release_patch("B", requires="A")
    dc.controller.cli("patch", "remove", "B")
    upload_and_delete(dc, "STRAY")
    dc.add(patches={"A": held("Applied"), "B": held("Available"), "STRAY": held("Available")})
    dc.wait_reason("edge", "patching", "out-of-sync", "patch STRAY is deleted in Muster")
    assert [each["patchstate"] for each in dc.controller.items("/patches")] == [
        "Applied", "Available"]
    dc.controller.cli("patch", "commit", "A")
    dc.controller.cli("patch", "delete", "B")

    late = dc.add("late", lose_reply=[("POST", "/v1/commit/A")])
    finish(dc, start(dc, "patching", "--select", "subcloud=late"))
    assert patch_writes(late) == [("POST", f"/v1/{path}")
                                  for path in ("upload", "apply/A", "commit/A")]
    assert late.patches["A"]["patchstate"] == "Committed"


@with_sw_patch
def test_a_forced_removal_is_forced_on_the_subcloud_too(dc):
    dc.release_patch("A", unremovable="Y")
    edge = dc.add(patches={"A": held("Applied", unremovable="Y")})
    dc.controller.cli("patch", "remove", "A", "--removeunremovable")
    finish(dc, start(dc, "patching"))
    assert edge.patches["A"]["patchstate"] == "Available"


@pytest.mark.eras("master")  # Only it refuses to delete a release that another requires.
def test_usm_deletes_only_deleted_patches_and_commits_nothing(dc, era):
    first, kept, stray, last = (dc.patch_id(number) for number in (1, 3, 4, 5))
    dc.release_patch(first)
    upload_and_delete(dc, kept, stray, last, "stx-30.03.1")
    dc.controller.cli("patch", "upload", dc.make_patch(kept))
    dc.controller.restart()
    edge = dc.add(alarms=[SERIOUS], releases={
        **releases(era, {0: "deployed", 1: "deployed", 2: "available", 3: "available",
                         4: "available", 5: "available"}),
        "stx-21.12.1": {"state": "unavailable", "sw_version": "21.12.1"},
        "stx-30.03.0": {"state": "available", "sw_version": "30.03.0"},
        "stx-30.03.1": {"state": "available", "sw_version": "30.03.1"}})
    dc.wait_reason("edge", "patching", "out-of-sync", f"patch {stray} is deleted in Muster")
    dc.controller.cli("patch", "commit", first)
    finish(dc, start(dc, "patching"))
    assert edge.writes == [("DELETE", f"/v1/release/{each}") for each in (last, stray)]


@with_usm
def test_an_open_deployment_shows_and_a_failed_one_is_resumed(dc, era):
    edge = dc.add(checks={"load": {"kind": "load", "version": era.version, **QUICK}, **PATCHING},
                  strategy_failure="a host did not return")
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching")
    assert "a host did not return" in finish(dc, rollout, "failed")
    dc.wait_reason("edge", "patching", "out-of-sync", f"deployment of {dc.patch_id(1)} is open")
    looks = edge.reads("/v1/deploy")
    wait_for(lambda: edge.reads("/v1/deploy") > looks + 1)
    assert dc.controller.check("edge", "load")["status"] == "in-sync"
    assert "900.021" in [alarm["alarm_id"] for alarm in fm.active(edge)]
    edge.strategy_failure = ""
    retry(dc, rollout)
    assert (edge.releases[dc.patch_id(1)]["state"], edge.deployment) == ("deployed", None)

    edge.releases = {**edge.releases,
                     "stx-30.03.0": {"state": "deploying", "sw_version": "30.03.0"}}
    edge.deployment = "host"
    dc.wait_reason("edge", "load", "out-of-sync", "an upgrade is under way (host)")
    dc.wait_reason("edge", "patching", "out-of-sync", "the deployment of stx-30.03.0 is open")
    assert edge.reads("/v1/upgrade") == 0
    edge.requests.clear()
    assert "the catalogue does not ask for" in finish(dc, start(dc, "patching"), "failed")
    assert edge.writes == []


@pytest.mark.heavy
@with_usm
@pytest.mark.any_era
def test_a_deployment_passes_over_no_patch(dc, era):
    """The third does not require the second, so USM would leave that one out."""
    one, two, three, four = (dc.patch_id(number) for number in (1, 2, 9, 10))
    edge = dc.add()
    for patch, required in (three, None), (one, None), (two, one):
        dc.release_patch(patch, requires=required)
    finish(dc, start(dc, "patching"))
    assert goals(edge) == [two, three]

    dc.controller.cli("patch", "remove", three)
    dc.release_patch(four, requires=two)
    finish(dc, start(dc, "patching"))
    assert goals(edge)[2:] == [two, four]


@with_usm
@pytest.mark.any_era
def test_a_restart_deploys_no_patch_that_paused_the_rollout(dc):
    one, two = dc.patch_id(1), dc.patch_id(2)
    dc.release_patch(one)
    edge = dc.add(hold_at="applying")
    rollout = start(dc, "patching")
    wait_strategy(edge, "applying")
    dc.release_patch(two, requires=one)
    dc.controller.restart()
    edge.hold_at = ""
    wait_for(lambda: dc.controller.items(f"/rollouts/{rollout}/steps")[0]["state"] != "running")
    assert (goals(edge), edge.strategies) == ([one], {})
    dc.controller.cli("rollout", "resume", rollout)
    finish(dc, rollout)
    assert goals(edge) == [one, two]


@with_usm
@pytest.mark.any_era
def test_what_usm_cannot_do_fails_before_a_strategy(dc, era):
    one, two = dc.patch_id(1), dc.patch_id(2)
    dc.release_patch(one)
    edge = dc.add(releases=releases(era, {0: "deployed", 1: "available", 2: "deployed"}))
    rollout = start(dc, "patching")
    assert f"cannot add {one} beneath the later release {two}" in finish(dc, rollout, "failed")
    dc.controller.cli("rollout", "abort", rollout)

    edge.releases[one]["state"] = "deployed"
    dc.controller.cli("patch", "remove", one)
    rollout = start(dc, "patching")
    assert f"cannot remove {one} while the later release {two}" in finish(dc, rollout, "failed")
    edge.releases[one]["unremovable"] = True
    assert f"{one} is unremovable" in retry(dc, rollout, "failed")
    assert edge.writes == []


@with_usm
@pytest.mark.any_era
def test_a_strategy_that_changes_nothing_is_not_repeated(dc, era):
    dc.release_patch(dc.patch_id(1))
    rows = releases(era, {0: "deployed", 1: "available"})
    unchanging = [{"release_id": each, **row} for each, row in rows.items()]
    edge = dc.add(releases=rows, replies={"/v1/release": (200, unchanging)})
    assert "but USM does not show it" in finish(dc, start(dc, "patching"), "failed")
    assert goals(edge) == [dc.patch_id(1)]


@pytest.mark.eras("master")
def test_a_product_release_that_failed_to_unpack_or_is_half_deployed(dc):
    edge, patch = dc.add(checks=PATCHING, upload_ends_as="upload-failed"), dc.patch_id(1)
    dc.release_patch(patch)
    rollout = start(dc, "patching")
    assert f"could not unpack the patch {patch}" in finish(dc, rollout, "failed")
    edge.upload_ends_as = "available"
    retry(dc, rollout)
    upload = "POST", "/v1/release"
    assert patch_writes(edge) == [upload, ("DELETE", f"/v1/release/{patch}"), upload]

    edge.releases[patch]["state"] = "deployed-partial"
    dc.wait_reason("edge", "patching", "out-of-sync", "only partly installed (deployed-partial)")


@pytest.mark.eras("22.12", "r10")
def test_alarms_stop_a_patch_where_they_would_stop_vim(dc):
    trivial = {"alarm_id": "100.114", "mgmt_affecting": "False"}
    edge = dc.add(alarms=[{"alarm_id": "280.002", "mgmt_affecting": "True"}, trivial])
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching", "--alarm-restrictions", "strict")
    assert "strict, and it has the alarm 100.114" in finish(dc, rollout, "failed")
    assert edge.writes == []
    dc.controller.cli("rollout", "abort", rollout)
    finish(dc, start(dc, "patching"))


@pytest.mark.heavy
@pytest.mark.slow
@pytest.mark.eras("r10")
def test_one_catalogue_serves_a_mixed_fleet(dc, era):
    one, two, newer = dc.patch_id(1), dc.patch_id(2), f"stx-{ERAS['r12'].version}.1"
    fleet = [dc.cloud.add("old", era=ERAS["22.12"]), dc.cloud.add("plain"),
             dc.cloud.add("prepatched",
                          releases=releases(era, {1: "deployed"}, prepatched_iso=True)),
             dc.cloud.add("new", era=ERAS["r12"]),
             dc.cloud.add("rival", releases={
                 "other-24.09.0": {"state": "deployed", "sw_version": "24.09.0"}})]
    dc.declare(*fleet)
    dc.release_patch("P", version="22.12")
    for patch, required in (one, None), (two, one), (newer, None):
        dc.release_patch(patch, requires=required)
    for each in fleet:
        dc.wait_availability(each.name, "online")
    dc.controller.cli("rollout", "start", "patching", "--canary", "0", "--wait")
    assert [[name.removesuffix(".patch") for name in each.uploads] for each in fleet] == [
        ["P"], [one, two], [two], [newer], []]

    dc.controller.cli("patch", "remove", one, two)
    dc.controller.cli("rollout", "start", "patching", "--canary", "0", "--wait")
    assert [goals(each)[1:] for each in fleet[1:3]] == [[dc.patch_id(0)], [one]]
