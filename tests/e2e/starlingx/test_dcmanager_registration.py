"""Adding, listing, importing and deleting subclouds as each release's dcmanager CLI does."""
import json
import socket

import pytest
from fake_starlingx import PASSWORD

from harness.dcmanager import Dcmanager

SUBCLOUDS = "/v1.0/subclouds/"
GROUPS = "/v1.0/subcloud-groups/"


@pytest.fixture
def dc(lab):
    return Dcmanager(lab)


def form_for(name, **values):
    """Without `admin_password` there is no secret to log in with, so no address is ever asked."""
    return {"bootstrap_values": {"filename": "b.yml",
                                 "content": json.dumps({"name": name, **values})},
            "bootstrap-address": "192.0.2.99,fd00::99", "sysadmin_password": "eA=="}


def test_the_first_address_of_the_network_in_use(dc):
    management = {"management_subnet": "192.0.2.0/24,fd00::/64",
                  "management_start_address": "192.0.2.2,fd00::2",
                  "management_end_address": "192.0.2.50, fd00::50",
                  "management_gateway_address": "192.0.2.1,fd00::1",
                  "systemcontroller_gateway_address": "203.0.113.1,fd09::1",
                  "external_oam_floating_address": "203.0.113.9,fd09::9"}
    admin = {"admin_subnet": "fd01::/64,198.51.100.0/24",
             "admin_start_address": "fd01::2 ,198.51.100.2",
             "admin_end_address": "fd01::5,198.51.100.5",
             "admin_gateway_address": "fd01::1,198.51.100.1"}
    keys = ("management-subnet", "management-start-ip", "management-end-ip",
            "management-gateway-ip", "systemcontroller-gateway-ip", "oam_floating_ip")
    shared = ["203.0.113.1", "203.0.113.9"]
    for name, values, shown in [
            ("plain", {**management, "admin_start_address": ""},
             ["192.0.2.0/24", "192.0.2.2", "192.0.2.50", "192.0.2.1", *shared]),
            ("admin", {**management, **admin},
             ["fd01::/64", "fd01::2", "fd01::5", "fd01::1", *shared]),
            ("one-node", {"admin_floating_address": "fd01::7", "management_start_address": "::1"},
             [None, "fd01::7", None, None, None, "unavailable"]),
            ("bare", {}, [None, "192.0.2.99", None, None, None, "unavailable"])]:
        added = dc.ok("POST", SUBCLOUDS, form=form_for(name, **values))
        assert [added[key] for key in keys] == shown
        assert dc.controller.subcloud(name)["address"] == shown[1]


@pytest.mark.eras("22.12")
def test_admin_logs_in_to_its_project_and_its_secret_goes_with_the_subcloud(stx):
    dc, controller = stx.dcmanager, stx.controller
    address = f"127.77.{dc.port >> 8}.{dc.port & 255}"
    leaf = stx.issuer.leaf(names=[address])
    chain = stx.lab.folder / "edge.pem"
    chain.write_text(leaf.pem + stx.issuer.pem + leaf.key_pem)

    def add(name):
        added = dc.ok("POST", SUBCLOUDS, form=form_for(
            name, admin_password=PASSWORD, muster_ca=stx.root.pem,
            management_start_address=address))
        return f"dcmanager-subcloud-{added['id']}"

    def is_kept(secret, name):
        dc.ok("DELETE", SUBCLOUDS + name)
        return secret in [each["name"] for each in controller.items("/secrets")]

    with socket.socket() as keystone:
        keystone.bind((address, 5001))  # The test's own, so that the first tries reach nobody.
        edge, secret = stx.cloud.add("edge", address=address), add("edge")
        edge.serve_chain(chain)
        controller.cli("subcloud", "update", "edge", "--port", edge.ports["identity"])
        stx.wait_availability("edge", "online")

        # Earlier releases stored the secret with no project.
        earlier = stx.cloud.add("earlier")
        controller.cli("secret", "set", "no-project",
                       stdin=json.dumps({"username": "admin", "password": PASSWORD}))
        stx.declare(earlier, credentials="no-project")
        stx.wait_availability("earlier", "online")
        assert {*edge.login_scopes, *earlier.login_scopes} == {("admin", "admin")}

        dc.ok("PATCH", SUBCLOUDS + "edge", form={"name": "renamed"})
        assert not is_kept(secret, "renamed")

        secret = add("lender")
        controller.cli("subcloud", "update", "earlier", "--credentials", secret)
        assert is_kept(secret, "lender")
        secret = add("checked")
        controller.apply(json.dumps({"checks": {"k8s": {
            "kind": "kubernetes", "version": "v1.24", "url": f"https://{address}:5001",
            "credentials": secret, "select": "no-such-label"}}}))
        assert is_kept(secret, "checked")


def test_a_groups_list_has_no_endpoints(dc):
    """The CLI would make a column of each, for which it has no heading."""
    dc.controller.agent("a")
    dc.controller.apply("subclouds: {a: {region: 0f3c}}")
    [listed] = dc.ok("GET", SUBCLOUDS)["subclouds"]
    [member] = dc.ok("GET", GROUPS + "Default/subclouds")["subclouds"]
    assert listed.pop("endpoint_sync_status") and member.keys() == listed.keys()
    assert member["region-name"] == "0f3c"


def test_refusals_give_their_reason(dc):
    dc.controller.agent("hosted")
    for name in ("edge", "other"):
        dc.ok("POST", SUBCLOUDS, form=form_for(name))
    dc.ok("POST", GROUPS, {"name": "g"})
    values = {"filename": "v.yml", "content": "a: b\n"}
    for name, form, status, words in [
            ("edge", {"peer_group": "p"}, 400, "no peer"),
            ("edge", {"management-state": "unmanaged", "migrate": "true"}, 400, "no peer"),
            ("edge", {"bootstrap_values": values}, 400, "rehome"),
            ("edge", {"bootstrap_address": "192.0.2.9"}, 400, "rehome"),
            ("edge", {"install_values": values, "bmc_password": "eA=="}, 400, "does not install"),
            ("edge", dict.fromkeys(("admin_subnet", "admin_gateway_ip", "admin_node_0_address",
                                    "admin_node_1_address"), "x"), 400, "network"),
            ("edge", {}, 400, "nothing to update"),
            ("edge", {"management-state": "unmanaged"}, 422, "already unmanaged"),
            ("edge", {"location": "x", "force": "true"}, 400, "only with managing"),
            ("edge", {"group_id": "nobody"}, 400, "nobody"),
            ("edge", {"name": "other"}, 422, "already exists"),
            ("edge", {"name": "RegionOne"}, 400, "reserved"),
            ("hosted", {"name": "x"}, 422, "unmanage it"),
            ("nowhere", {"location": "x"}, 404, "nowhere"),
            ("edge/reinstall", {"bootstrap_values": values}, 400, "does not install"),
            ("edge/reconfigure", {"deploy_config": values}, 400, "does not configure"),
            ("edge/prestage", {}, 400, "does not prestage")]:
        dc.refuses(status, words, "PATCH", SUBCLOUDS + name, form=form)
    dc.ok("PATCH", SUBCLOUDS + "hosted", form={"management-state": "unmanaged"})
    dc.refuses(422, "has hosts", "PATCH", SUBCLOUDS + "hosted", form={"name": "x"})
    dc.refuses(400, "does not install", "POST", SUBCLOUDS, form={
        **form_for("new"), "enroll": "true",
        "cloud_init_config": {"filename": "seed.tar", "content": b"\0\xff" * 512}})

    for method, path, body, status, words in [
            ("POST", GROUPS, {"name": "g"}, 400, "already exists"),
            ("POST", GROUPS, {"description": "d"}, 400, '"name" is missing'),
            ("PATCH", GROUPS + "g", {}, 400, "nothing to update"),
            ("PATCH", GROUPS + "Default", {"name": "x"}, 400, "cannot be renamed"),
            ("DELETE", GROUPS + "1", None, 400, "cannot be deleted"),
            ("DELETE", "/v1.0/sw-update-options/edge", None, 404, "uses the default"),
            ("GET", "/v1.0/system-peers/", None, 400, "no peer")]:
        dc.refuses(status, words, method, path, body)


def test_importing_what_each_release_prints(controller):
    """With no credentials, none of these addresses is asked."""
    def row(name, address, **more):
        return {"id": 1, "name": name, "description": None, "management_start_ip": address, **more}
    outputs = [row("shown", "192.0.2.2", patching_sync_status="in-sync", region_name="0f3c"),
               [row("listed", "fd00::2,192.0.2.3"), row("too", "192.0.2.4")],
               [row("<none>", "<none>")], []]
    text = "".join(json.dumps(each, indent=2) + "\n" for each in outputs)
    for tail, words in (('{"name": ', "after 4 JSON documents: bad JSON"),
                        ("7", "expected dcmanager's list"),
                        ('[{"name": "short", "sync": "in-sync"}]', "subcloud show NAME")):
        assert words in controller.cli("subcloud", "import", "-", stdin=text + tail,
                                       status=1).stderr
    controller.cli("subcloud", "import", "-", stdin=text)
    assert {each["name"]: each["address"] for each in controller.items("/subclouds")} == {
        "shown": "192.0.2.2", "listed": "fd00::2", "too": "192.0.2.4"}
    assert "region: 0f3c" in controller.cli("export").stdout

    controller.cli("subcloud", "import", "-",
                   stdin=json.dumps([row("escaped", "192.0.2.5", description="\U00020BB7")]))
    assert controller.subcloud("escaped")["description"] == "\U00020BB7"


def test_the_location_is_the_label_until_dcmanager_sets_one(dc):
    dc.controller.cli("subcloud", "add", "pier", "--label", "location=Pier 4")
    assert dc.ok("GET", SUBCLOUDS + "pier")["location"] == "Pier 4"
    assert dc.ok("PATCH", SUBCLOUDS + "pier", form={"location": "Dock"})["location"] == "Dock"
    assert dc.controller.subcloud("pier")["labels"] == {"location": "Pier 4"}
