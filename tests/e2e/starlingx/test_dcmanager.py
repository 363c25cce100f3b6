"""--dcmanager-listen, against the recorded requests of the real CLI."""
import json
import re
import socket
from datetime import datetime, timedelta, timezone

import pytest

from harness import Namespace
from harness.certificates import Certificate, Nginx
from harness.dcmanager import (FORM_TYPE, RECORDING, STRATEGY, Dcmanager, assert_has_keys,
                               multipart, printed)
from harness.http import request
from harness.patches import Publisher
from harness.starlingx import USM

RELEASE = "starlingx-24.09.1"


@pytest.fixture
def dc(lab):
    return Dcmanager(lab)


def upload(dc, path):
    return dc.ok("POST", "/patch/upload",
                 form={"file": {"filename": path.name, "content": path.read_bytes()}})


def replay_groups_and_registration(dc):
    controller = dc.controller
    assert dc.run("subcloud-group add --name g1")["id"] == 2
    assert dc.run("subcloud-group show g1")["max_parallel_subclouds"] == 2
    groups = dc.run("subcloud-group list")["subcloud_groups"]
    assert [(group["id"], group["name"]) for group in groups] == [(1, "Default"), (2, "g1")]

    # With no secret for its credentials, nothing is ever sent to the recorded address.
    add, install = (" ".join(each["argv"]) for each in RECORDING["exchanges"]
                    if each["argv"][:2] == ["subcloud", "add"])
    dc.refused(install, 400, "does not install")
    added = dc.run(add)
    seen = controller.subcloud("sc1")
    assert (seen["access"], seen["management"], seen["address"]) == (
        "starlingx", "unmanaged", "203.0.113.2")
    dc.refused(add, 409, "already exists")
    dc.refused("subcloud update sc1 --management-subnet ...", 400, "network")
    dc.refused("subcloud manage sc1", 422, "not online")
    assert dc.run("subcloud manage --force sc1")["management-state"] == "managed"
    assert "dcmanager-credentials" in dc.run("subcloud errors sc1")["error-description"]
    assert dc.run("alarm summary")["alarm_summary"][0]["cloud_status"] == "disabled"
    dc.refused("subcloud delete sc1", 422, "unmanage it")
    dc.run("subcloud unmanage sc1")

    renamed = dc.run("subcloud update sc1 --name ...")
    assert [renamed[key] for key in ("id", "name", "description", "location", "group_id")] == [
        added["id"], "sc2", "d2", "l2", 2]
    assert [each["name"] for each in dc.run("subcloud-group list-subclouds g1")["subclouds"]] == [
        "sc2"]
    dc.refused("subcloud-group delete g1", 400, "still has 1 subcloud")
    assert dc.run("subcloud-group update g1 ...")["id"] == 2
    assert [each["group"] for each in controller.items("/subclouds")] == ["g2"]

    serial = dc.run("subcloud-group add --name g1 --description ...")
    assert (serial["update_apply_type"], serial["max_parallel_subclouds"]) == ("serial", 5)
    assert {each["name"]: each["spec"] for each in controller.items("/groups")}["g1"] == {
        "max_parallel": 1}
    assert dc.run("subcloud-group delete g1") is None
    assert [each["name"] for each in controller.items("/groups")] == ["default", "g2"]


def replay_reading(dc):
    dc.controller.apply(json.dumps({"subclouds": {f"a{n}": {"access": "none"} for n in range(5)}}))
    listed = dc.run("subcloud list")["subclouds"]
    assert [each["id"] for each in listed] == [1, 2, 3, 4, 5, 6]
    agent = dc.controller.agent("sc1")
    dc.controller.wait_check("sc1", "patching", "in-sync")
    assert dc.run("subcloud list --all")["subclouds"][-1]["name"] == "sc1"
    shown = dc.run("subcloud show sc1")
    assert {"endpoint_type": "patching", "sync_status": "in-sync"} in shown["endpoint_sync_status"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}", shown["created-at"])
    assert dc.run("subcloud show --detail 7")["name"] == "sc1"
    dc.run("subcloud unmanage sc1")
    assert dc.controller.subcloud("sc1")["management"] == "unmanaged"
    dc.run("subcloud manage sc1")
    assert dc.controller.subcloud("sc1")["management"] == "managed"
    return agent


def replay_options(dc):
    dc.refused("strategy-config show sc1", 404, "uses the default")
    assert dc.run("strategy-config show")["worker-apply-type"] == "serial"
    dc.run("strategy-config update ...")
    assert dc.run("strategy-config show sc1")["max-parallel-workers"] == 10
    dc.run("strategy-config delete sc1")
    rows = dc.run("strategy-config list")["sw-update-options"]
    assert [(row["name"], row["worker-apply-type"]) for row in rows] == [
        ("all clouds default", "parallel")]


def replay_abort(dc, noun, create):
    """The host is locked, so the step waits until it is aborted."""
    dc.controller.cli("host", "lock", "sc1/host-1")
    assert dc.run(f"{noun} create{create}")["state"] == "initial"
    assert dc.run(f"{noun} apply")["state"] == "applying"
    dc.refused(f"{noun} delete", 422, "until it has ended")
    dc.run(f"{noun} abort")
    dc.wait_state("aborted")
    assert dc.run("strategy-step show sc1")["state"] == "aborted"
    assert dc.controller.items("/rollouts")[-1]["state"] == "aborted"
    assert dc.run(f"{noun} delete")["state"] == "deleting"
    dc.refused(f"{noun} show", 404, "there is no")
    dc.controller.cli("host", "unlock", "sc1/host-1")


def replay_to_the_end(dc, noun, state):
    assert dc.run(f"{noun} show")["state"] == "initial"
    dc.run(f"{noun} apply")
    dc.wait_state(state)
    assert [step["state"] for step in dc.run("strategy-step list")["strategy-steps"]] == [state]
    dc.run(f"{noun} delete")


def replay_patching(dc, agent, publisher):
    for noun, create, patch in [("patch-strategy", "", "P1"),
                                ("sw-deploy-strategy", f" --release-id {RELEASE}", RELEASE)]:
        upload(dc, publisher.build(patch))
        dc.ok("POST", f"/patch/apply/{patch}")
        dc.controller.wait_check("sc1", "patching", "out-of-sync")
        replay_abort(dc, noun, create)
        if noun == "patch-strategy":
            dc.run("patch-strategy create --upload-only --force sc1")
            replay_to_the_end(dc, noun, "complete")
            assert dc.controller.items("/rollouts")[-1]["prestage"]
            dc.controller.wait_check("sc1", "patching", "out-of-sync")
        assert not agent.path(f"/etc/{patch}").exists()
        dc.run(f"{noun} create{create}")
        replay_to_the_end(dc, noun, "complete")
        assert agent.path(f"/etc/{patch}").exists()
        assert dc.controller.items("/rollouts")[-1]["hosts_at_once"] == 10


def replay_kubernetes(lab, dc, agent):
    """The API server imitated here answers from files, which the checks' own fixes replace."""
    left = datetime(2030, 1, 1, 12, tzinfo=timezone.utc) - datetime.now(timezone.utc)
    root = Certificate("x", days=left / timedelta(days=1))
    served = Certificate("old")
    version = agent.write("/version", '{"gitVersion": "v1.28.4"}')
    agent.write("/next", '{"gitVersion": "v1.29.2"}')
    nginx = Nginx(lab)
    url = "https://" + nginx.serve(served.leaf(), config=f"""
        location = /version {{ alias {version}; }}
        location = /api/v1/nodes {{ return 200 '{{"items": []}}'; }}""")
    nginx.start()
    common = {"select": "subcloud=sc1", "url": url}
    dc.controller.apply(json.dumps({"checks": {
        "kubernetes": {**common, "kind": "kubernetes", "ca": served.pem, "version": "v1.28.4",
                       "fix": ["sh", "-c", "cp next version && echo >>upgrades"]},
        "kube-rootca": {**common, "kind": "kube-rootca", "root": root.pem,
                        "fix": ["touch", "rotated"]}}}))
    dc.controller.wait_check("sc1", "kubernetes", "in-sync")
    replay_abort(dc, "kube-upgrade-strategy", " --to-version v1.29.2")
    dc.controller.wait_check("sc1", "kubernetes", "in-sync")
    for create, upgrades in [("--to-version v1.29.2", "\n"), ("--force", "\n\n")]:
        dc.run(f"kube-upgrade-strategy create {create}")
        replay_to_the_end(dc, "kube-upgrade-strategy", "complete")
        assert agent.path("/upgrades").read_text() == upgrades

    noun = "kube-rootca-update-strategy"
    dc.controller.wait_check("sc1", "kube-rootca", "out-of-sync")
    other = dc.send("POST", STRATEGY, {"type": "kube-rootca-update", "subject": "CN=y"})
    assert other.status == 422 and '"CN=x" and expires on 2030-01-01' in printed(other)
    dc.run(f"{noun} create ...", after=lambda: dc.run(f"{noun} delete"))
    dc.controller.cli("host", "lock", "sc1/host-1")
    dc.ok("POST", STRATEGY, {"type": "kube-rootca-update"})
    dc.run(f"{noun} show")
    dc.run(f"{noun} apply")
    assert dc.controller.items("/rollouts")[-1]["checks"] == ["kube-rootca"]
    dc.run(f"{noun} abort")
    dc.wait_state("aborted")
    dc.run(f"{noun} delete")


def replay_cleanup(stx):
    dc, noun = stx.dcmanager, "sw-deploy-strategy"
    assert "no steps" in printed(dc.send("POST", STRATEGY, {"type": "sw-deploy", "cleanup": True}))
    assert dc.send("POST", STRATEGY, {"type": "sw-deploy", "cleanup": True,
                                      "release_id": RELEASE}).status == 400
    edge = stx.add(services=USM, version="24.09", deployment="activate-failed", releases={
        "stx-24.09.0": {"state": "deployed", "sw_version": "24.09.0"},
        "stx-24.09.1": {"state": "deploying", "sw_version": "24.09.1"}})
    stx.release_patch("stx-24.09.1", version="24.09.1")
    dc.controller.wait_check("edge", "patching", "out-of-sync")
    dc.run(f"{noun} create --cleanup")
    replay_to_the_end(dc, noun, "failed")
    assert edge.writes == []
    edge.deployment = "completed"
    dc.run(f"{noun} create --cleanup")
    replay_to_the_end(dc, noun, "complete")
    assert edge.writes == [("DELETE", "/v1/deploy")]
    dc.controller.wait_check("edge", "patching", "in-sync")


@pytest.mark.eras("22.12")
def test_every_recorded_request(lab, stx):
    dc, publisher = stx.dcmanager, stx.publisher
    replay_groups_and_registration(dc)
    agent = replay_reading(dc)
    replay_options(dc)
    replay_patching(dc, agent, publisher)
    replay_kubernetes(lab, dc, agent)
    dc.refused("fw-update-strategy ...", 400, "does not update firmware")
    dc.refused("upgrade-strategy create", 400, "major release")
    dc.refused(f"sw-deploy-strategy create --release-id {RELEASE} --snapshot ...", 400, "snapshots")
    dc.refused("sw-deploy-strategy create --rollback", 400, "roll back")
    replay_cleanup(stx)
    dc.run("subcloud unmanage sc1")
    assert dc.run("subcloud delete sc1") is None
    assert dc.controller.api("GET", "/subclouds/sc1").status == 404

    assert [each["argv"] for each in RECORDING["exchanges"] if each not in dc.replayed] == []
    events = dc.controller.items("/events")
    for kind in ("subcloud-added", "subcloud-renamed", "group-added", "group-renamed",
                 "group-deleted", "strategy-options-changed", "strategy-created", "rollout-started",
                 "strategy-deleted", "patch-uploaded"):
        assert {event["user"] for event in events if event["type"] == kind} == {"admin"}, kind


@pytest.mark.eras("22.12")
def test_taking_over_a_starlingx_subcloud(stx):
    dc, controller = stx.dcmanager, stx.controller
    edge = stx.cloud.add("sc1", alarms=[{"severity": "major", "mgmt_affecting": "False"}],
                         kubernetes="v1.28.4", kubernetes_offered=("v1.28.4", "v1.29.2"))
    controller.apply(json.dumps({"checks": {"k8s": {"kind": "kubernetes", "version": "v1.28.4"}}}))
    controller.cli("subcloud", "import", "-", "--credentials", "stx", "--ca", "dc-root.pem",
                   "--port", edge.ports["identity"],
                   stdin=json.dumps([{"name": "sc1", "management_start_ip": edge.address}]))
    stx.release_patch("P")
    controller.wait_check("sc1", "patching", "out-of-sync")
    controller.wait_check("sc1", "k8s", "in-sync")
    [seen] = dc.ok("GET", "/v1.0/subclouds/")["subclouds"]
    assert (seen["management-state"], seen["software-version"]) == ("observed", "22.12")
    assert dc.run("alarm summary")["alarm_summary"] == [
        {"region_name": "sc1", "cloud_status": "degraded", "critical_alarms": 0, "major_alarms": 1,
         "minor_alarms": 0, "warnings": 0}]
    assert "no steps" in printed(dc.send("POST", STRATEGY, {"type": "patch"}))
    assert edge.writes == []

    dc.ok("PATCH", "/v1.0/subclouds/sc1", form={"management-state": "managed"})
    dc.ok("POST", STRATEGY, {"type": "sw-deploy", "release_id": "P", "delete": True})
    dc.ok("DELETE", STRATEGY)
    for options in {"type": "patch"}, {"type": "kubernetes", "to-version": "v1.29.2"}:
        assert dc.carry_out(options) == ["sc1"]
    assert (edge.patches["P"]["patchstate"], edge.kubernetes) == ("Applied", "v1.29.2")
    assert dc.ok("GET", "/v1.0/subclouds/sc1")["sync_status"] == "in-sync"


def test_the_recorded_logins(dc):
    for exchange in RECORDING["keystone"]:
        body = exchange.get("body") and json.dumps(exchange["body"]).replace(
            '"pw"', f'"{dc.controller.token}"').replace("tok-0", dc.token)
        reply = request(dc.port, exchange["method"], exchange["path"], body)
        assert reply.status == exchange["response"]["status"]
        assert_has_keys(reply.json, exchange["response"]["json"])
    catalog = {each["type"]: each["endpoints"][0] for each in reply.json["token"]["catalog"]}
    assert catalog["dcmanager"]["url"] == f"http://127.0.0.1:{dc.port}/v1.0"
    assert catalog["patching"]["region"] == "SystemController"
    assert reply.headers["X-Subject-Token"] == dc.token, "trading a token must not prolong it"


def test_tokens_carry_their_users_rights_and_die_with_them(dc):
    create = ("user", "create", "noc", "--role", "reader")
    password = dc.controller.cli(*create).stdout.strip()
    for name, wrong in [("admin", password), ("noc", "guess"), ("noc", None)]:
        assert dc.ask_token(password={"user": {"name": name, "password": wrong}}).status == 401
    dc.log_in("noc", password)
    for exchange in RECORDING["exchanges"]:
        reply = dc.send(exchange["method"], exchange["path"])
        assert (reply.status == 403) == (exchange["method"] != "GET"), exchange["argv"]
    assert dc.send("POST", "/v1/apply/P1").status == 403

    genuine = dc.token
    _, expiry, mac = genuine.split(":")
    for dc.token in ("", ":", f"admin:{expiry}:{mac}", f"noc:{int(expiry) + 1}:{mac}", password):
        assert dc.send("GET", "/v1.0/subclouds").status == 401
    dc.token = genuine
    dc.controller.cli("user", "delete", "noc")
    dc.controller.cli(*create)
    assert dc.send("GET", "/v1.0/subclouds").status == 401


def test_a_strategy_outlasts_a_restart_and_stops_on_a_failure(lab):
    publisher = Publisher(lab)
    dc = Dcmanager(lab, "--patch-key", publisher.public)
    controller = dc.controller
    for name in ("a", "b", "watched"):
        controller.agent(name)
    controller.agent("b", "host-2")
    controller.apply("""
        subclouds: {watched: {management: observed}}
        checks: {patching: {kind: patch, fix: ["false"]}}""")
    upload(dc, publisher.build("P1"))
    dc.ok("POST", "/patch/apply/--all")
    for name in ("a", "b", "watched"):
        controller.wait_check(name, "patching", "out-of-sync")
    before = dc.ok("GET", "/v1.0/subclouds")["subclouds"]
    dc.ok("POST", STRATEGY,
          {"type": "patch", "subcloud-apply-type": "serial", "stop-on-failure": "true"})
    assert dc.send("POST", STRATEGY, {"type": "patch"}).status == 422

    controller.restart()
    dc.log_in()
    assert dc.ok("GET", f"/v1.0/subclouds/{before[1]['id']}")["name"] == "b"
    assert dc.step_states() == {"a": "initial", "b": "initial"}
    dc.ok("POST", STRATEGY + "/actions", {"action": "apply"})
    dc.wait_state("failed")
    assert sorted(dc.step_states().values()) == ["failed", "initial"]
    dc.ok("DELETE", STRATEGY)
    assert controller.items("/rollouts")[-1]["state"] == "aborted"


def test_a_strategy_ignores_the_default_policy_and_shows_an_undo(lab, publisher):
    dc = Dcmanager(lab, "--patch-key", publisher.public)
    controller = dc.controller
    controller.agent("a")
    controller.apply("policies: {default: {soak: 1h, before: ['false']}}")
    upload(dc, publisher.build("P1"))
    dc.ok("POST", "/patch/apply/--all")
    controller.wait_check("a", "patching", "out-of-sync")
    dc.ok("POST", STRATEGY, {"type": "patch"})
    dc.steer("apply")
    dc.wait_state("complete")
    [rollout] = controller.items("/rollouts")
    assert (rollout["policy"], rollout["soak"]) == (None, "0s")

    controller.cli("rollout", "undo", rollout["id"], "--wait")
    dc.wait_state("aborted")
    assert dc.step_states() == {"a": "aborted"}


def test_sw_patch(lab):
    publisher = Publisher(lab)
    dc = Dcmanager(lab, "--patch-key", publisher.public)
    first = publisher.build("P1")
    assert "P1" in upload(dc, first)["info"]
    large = {"/etc/large": "".join(f"{n * 2654435761 % 2**32:x}" for n in range(200000))}
    assert upload(dc, publisher.build("P2", large, requires=["P1"]))["error"] == ""
    assert upload(dc, Publisher(lab).build("P3"))["error"]
    whole = multipart(("file", first.read_bytes()))
    for body in (whole[:-20], multipart(("other", "x")), multipart(("file", "x"), ("file", "y"))):
        assert "form" in dc.ok("POST", "/patch/upload", body, content_type=FORM_TYPE)["error"]

    assert "P1" in dc.ok("POST", "/patch/apply/P2")["error"]
    assert dc.ok("POST", "/patch/apply/P1/P2?skip-semantic=yes")["error"] == ""
    assert dc.ok("GET", "/patch/query_dependencies/P2?recursive=yes")["patches"] == ["P1", "P2"]
    assert dc.ok("GET", "/patch/what_requires/P1")["info"] == "P1 is required by: P2\n"
    assert dc.ok("POST", "/patch/commit_dry_run/P1")["error"] == ""
    assert dc.ok("GET", "/v1/query?show=committed") == {"pd": {}}
    for verb in ("commit/P1", "remove/P2", "delete/P2"):
        assert dc.ok("POST", f"/patch/{verb}")["error"] == ""
    assert list(dc.ok("GET", "/patch/query?show=all")["pd"]) == ["P1"]
    shown = dc.ok("POST", "/patch/show/P1")["metadata"]["P1"]
    assert (shown["repostate"], shown["unremovable"]) == ("Committed", "N")
    assert "patch-strategy" in dc.ok("POST", "/patch/host_install_async/a")["error"]


def test_passwords_in_a_registration_stay_secret(dc):
    with socket.socket() as keystone:
        # An address of this test's own, at the port where a subcloud's Keystone is asked.
        address = f"127.77.{dc.port >> 8}.{dc.port & 255}"
        keystone.bind((address, 5001))
        values = f"name: edge\nadmin_password: hush-1\nmanagement_start_address: {address}\n"
        added = dc.ok("POST", "/v1.0/subclouds/", form={
            "bootstrap_values": {"filename": "b.yml", "content": values},
            "bootstrap-address": address, "sysadmin_password": "hush-2"})
        assert [each["name"] for each in dc.controller.items("/secrets")] == [
            "dcmanager-subcloud-1"]
        exported = dc.controller.cli("export").stdout
        assert "dcmanager-subcloud-1" in exported
        events = dc.controller.items("/events")
        dc.controller.stop()
    assert "hush" not in json.dumps([added, events, exported, dc.controller.log])


def test_bad_requests_are_explained_and_change_nothing(dc):
    def add(values):
        return multipart(("bootstrap_values", values), ("bootstrap-address", "127.0.0.1"))
    dc.ok("GET", "/v1.0/subclouds")
    revision = dc.controller.status()["revision"]
    for body, content_type, words in [
            (add("name: a"), "multipart/form-data", "boundary"),
            ('{"name": "a"}', "application/json", "multipart/form-data"),
            (add("name: a")[:-10], FORM_TYPE, "not a whole"),
            (b"", FORM_TYPE, "is missing"),
            (b"\xff" * 100000, FORM_TYPE, "is missing"),
            (add("name: a").replace(b'; name="bootstrap-address"', b""), FORM_TYPE, "a name"),
            (add(b"name: \xff"), FORM_TYPE, "UTF-8"),
            (multipart(("name", "a"), ("name", "b")), FORM_TYPE, "twice"),
            (multipart(("<b>", "a")), FORM_TYPE, '"<b>"'),
            (add("[unclosed"), FORM_TYPE, "bootstrap values:"),
            (add("- a list"), FORM_TYPE, "name"),
            (add("name: 12"), FORM_TYPE, "taken for an id"),
            (add("name: a/b"), FORM_TYPE, "a/b")]:
        reply = dc.send("POST", "/v1.0/subclouds/", body, content_type=content_type)
        assert reply.status == 400 and words in printed(reply), (body[:200], reply.text)
    options = {"worker-apply-type": "serial", "max-parallel-workers": 2}
    for path, body, status, words in [
            ("subcloud-groups", "{", 400, "JSON"),
            ("subcloud-groups", "[]", 400, "object"),
            ("subcloud-groups", {"name": "g", "max_parallel_subclouds": 0}, 400, "5"),
            ("subcloud-groups", {"name": "Default"}, 400, "reserved"),
            ("subcloud-groups", " " * 600000, 413, "longer"),
            ("sw-update-strategy", {"type": "patch", "pach_id": "P1"}, 400, "patch_id"),
            ("sw-update-strategy", {"type": "patch", "to-version": "v1.2"}, 400, "no option"),
            ("sw-update-strategy", {"type": "patch"}, 422, "no steps"),
            ("sw-update-strategy", {"type": "kubernetes"}, 422, "no check"),
            ("sw-update-strategy/actions", {"action": "apply"}, 422, "create one"),
            ("sw-update-options/RegionOne", {**options, "alarm-restriction-type": "lax"}, 400,
             "strict"),
            ("phased-subcloud-deploy", {}, 400, "does not install"),
            ("subcloud-backup", {}, 400, "back up"),
            ("nothing", {}, 404, "does not serve")]:
        reply = dc.send("POST", f"/v1.0/{path}", body)
        assert reply.status == status and words in printed(reply), (path, reply.text)
    for body in ("{", "{}", '{"auth": []}'):
        assert request(dc.port, "POST", "/v3/auth/tokens", body).json["error"]["code"] == 400
    assert dc.controller.status()["revision"] == revision


def test_beyond_loopback_it_is_https(lab):
    network = Namespace(lab, "net")
    network.run("ip", "link", "set", "lo", "up")
    config = lab.folder / "musterd.yaml"
    config.write_text("dcmanager-listen: 0.0.0.0:8119\n")
    controller = lab.controller("--config", config, wrapper=network.wrapper)
    reply = network.run("curl", "-sS", "--noproxy", "*", "--cacert", controller.data / "ca.pem",
                        "https://localhost:8119/v3")
    assert json.loads(reply)["version"]["links"][0]["href"] == "https://localhost:8119/v3/"
