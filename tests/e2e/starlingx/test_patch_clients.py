"""--dcmanager-listen, asked as StarlingX's `software` and `sw-patch` ask."""
import pytest

from harness import wait_for
from harness.dcmanager import Dcmanager
from harness.patches import Publisher

RELEASES = "/v1/release"
STRATEGY = "/v1.0/sw-update-strategy"
FIRST, SECOND, PRODUCT = "acme-24.09.1", "acme-24.09.2", "acme-26.09.1"


@pytest.fixture
def api(lab, publisher):
    return Dcmanager(lab, "--patch-key", publisher.public)


def as_part(path):
    return {"filename": str(path), "content": path.read_bytes()}


def software_upload(api, *paths):
    return api.ok("POST", RELEASES, form={str(path): as_part(path) for path in paths})


def sw_patch_upload(api, path):
    return api.ok("POST", "/patch/upload", form={"file": as_part(path)})


def states(api, query=""):
    return {each["release_id"]: each["state"] for each in api.ok("GET", RELEASES + query)}


def log_in_as_reader(api):
    token = api.controller.cli("user", "create", "viewer", "--role", "reader").stdout.strip()
    api.log_in("viewer", token)


def test_the_catalog_has_both_services_in_both_regions(api):
    login = api.ask_token(token={"id": api.token}).json["token"]
    urls = {(service["type"], each["region"], each["interface"]): each["url"]
            for service in login["catalog"] for each in service["endpoints"]}
    for region in ("SystemController", "RegionOne"):
        for interface in ("public", "internal", "admin"):
            assert urls["usm", region, interface] == f"http://127.0.0.1:{api.port}/v1"
            assert urls["patching", region, interface] == f"http://127.0.0.1:{api.port}/"


def test_software_uploads_lists_shows_and_deletes(api, publisher):
    files = [publisher.usm(FIRST, "24.09.1", ["acme-24.09.0"], reboot_required="Y"),
             publisher.usm(SECOND, "24.09.2", [FIRST], debs=["shop_2.0_all.deb"]),
             publisher.product(PRODUCT, "26.09.1", metapackages=["infra"])]
    assert states(api) == {}
    answer = software_upload(api, *files)
    assert answer["error"] == ""
    assert answer["upload_info"] == [{path.name: {"id": path.stem}} for path in files]
    assert "already" in software_upload(api, files[0])["info"]

    api.controller.cli("patch", "apply", FIRST)
    assert states(api) == {FIRST: "deployed", SECOND: "available", PRODUCT: "available"}
    assert list(states(api, "?show=deployed")) == [FIRST]
    assert states(api, "?show=unavailable") == {}
    for release, ids in [("24.09", [FIRST, SECOND]), ("acme-24.09", [FIRST, SECOND]),
                         ("24.09.2", [SECOND]), (SECOND, [SECOND]), ("24.0", []), ("acme", [])]:
        assert list(states(api, f"?show=patch&release={release}")) == ids

    shown = api.ok("GET", f"{RELEASES}/{FIRST}")
    assert [shown[key] for key in ("component", "reboot_required", "requires", "packages")] == [
        "acme", True, ["acme-24.09.0"], ["tool_1.0_all.deb"]]
    both = api.ok("GET", f"{RELEASES}/{SECOND}/{PRODUCT}")
    assert (both[f"{SECOND}: sw_version"], both[f"{PRODUCT}: sw_version"]) == ("24.09.2", "26.09.1")
    assert both["packages"] == [f"{SECOND}: shop_2.0_all.deb"]
    assert both["metapackages"] == [f"{PRODUCT}: infra"]

    for question, answer in [(f"{FIRST}/is_deployed", True), (f"{FIRST}/is_committed", False),
                             (f"{SECOND}/{PRODUCT}/is_available", True),
                             (f"{FIRST}/{SECOND}/is_available", False), ("x/is_available", False)]:
        assert api.ok("GET", f"{RELEASES}/{question}") is answer

    assert f"{FIRST} is applied" in api.ok("DELETE", f"{RELEASES}/{SECOND}/{FIRST}")["error"]
    assert len(states(api)) == 3
    assert api.ok("DELETE", f"{RELEASES}/{SECOND}/{PRODUCT}")["error"] == ""
    api.controller.cli("patch", "commit", FIRST)
    assert states(api) == {FIRST: "committed"}


def test_software_is_told_why_it_is_refused(lab, api, publisher):
    """Each refusal is a 200, since `software --debug` crashes on an error status."""
    good = publisher.usm(FIRST, "24.09.1")
    foreign = Publisher(lab).usm(SECOND, "24.09.2")
    assert f"because of {foreign}: bad signature" in software_upload(api, good, foreign)["error"]
    for name in ("/srv/acme.iso", "/srv/acme.sig"):
        assert "no major upgrades" in api.ok("POST", RELEASES, form={name: "x"})["error"]
    assert "--local" in api.ok("POST", RELEASES, [str(good)], content_type="text/plain")["error"]

    for line, words in [
            (f"GET release/{FIRST}", "no patch"), (f"DELETE release/{FIRST}", "no patch"),
            ("GET release//", "name at least one"),
            ("GET release?show=ready", "one of: available"),
            ("GET release/metapackage?all&pre-upgrade-deploy", "software list"),
            ("GET deploy", "strategy-step list"), ("GET deploy_host", "strategy-step list"),
            (f"POST deploy/{FIRST}/start", "muster patch apply"),
            ("POST deploy/precheck", "muster patch apply"), ("DELETE deploy", "deploys nothing"),
            ("POST deploy_host/install_local", "deploys nothing"),
            ("POST deploy/abort", "sw-deploy-strategy abort"),
            ("POST deploy_host/node-0/rollback", "muster patch remove"),
            (f"POST system_deploy/{FIRST}/init", "kube-upgrade-strategy"),
            ("DELETE system_deploy/", "deploys nothing")]:
        method, path = line.split()
        assert words in api.ok(method, f"/v1/{path}")["error"], line
    assert api.ok("GET", "/v1/system_deploy") == []

    log_in_as_reader(api)
    assert "reader" in software_upload(api, good)["error"]
    assert "reader" in api.ok("DELETE", f"{RELEASES}/{FIRST}")["error"]
    assert states(api) == {}
    api.token = "stale"
    reply = api.send("GET", RELEASES)  # The client logs in again only after a 401.
    assert reply.status == 401 and "log in" in reply.json["description"]


def test_sw_patch_never_takes_a_refusal_for_an_answer(api, publisher):
    for patch in ("P1", "P2"):
        assert sw_patch_upload(api, publisher.ostree(patch))["error"] == ""
    assert api.ok("POST", "/patch/apply/P1")["error"] == ""
    for path, words in [("upload_dir?dir0=/srv", "sw-patch upload"),
                        ("init_release/23.09", "no setting up"),
                        ("del_release/23.09", "muster patch delete")]:
        assert words in api.ok("POST", f"/patch/{path}")["error"]
    for path in ("report_app_dependencies/P1?app=shop", "query_app_dependencies"):
        reply = api.send("POST", f"/patch/{path}")
        assert reply.status == 404 and "applications" in reply.json["error"]

    log_in_as_reader(api)
    for question, answer in [("is_applied/P1", True), ("is_applied/P1/P2", False),
                             ("is_applied/P9", False), ("is_available/P2", True),
                             ("is_available/P1", False)]:
        assert api.ok("POST", f"/patch/{question}") is answer
    assert "reader" in api.ok("POST", "/patch/apply/P2")["error"]  # It prints nothing of a 403.


@pytest.mark.eras("22.12", "r12")
def test_a_patch_goes_from_upload_to_in_sync(stx, era):
    api, patch = stx.dcmanager, stx.patch_id(1)
    stx.add()
    stx.controller.wait_check("edge", "patching", "in-sync")
    upload = software_upload if era.usm else sw_patch_upload
    assert upload(api, stx.make_patch(patch))["error"] == ""
    assert api.ok("POST", f"/patch/apply/{patch}")["error"] == ""
    assert stx.controller.check("edge", "patching")["status"] == "out-of-sync"
    assert states(api) == {patch: "deploying"}
    assert api.ok("POST", f"/patch/is_applied/{patch}") is False

    api.ok("POST", STRATEGY,
           {"type": "sw-deploy", "release_id": patch} if era.usm else {"type": "patch"})
    api.ok("POST", STRATEGY + "/actions", {"action": "apply"})
    wait_for(lambda: api.ok("GET", STRATEGY)["state"] == "complete", "the strategy to complete")
    assert stx.controller.check("edge", "patching")["status"] == "in-sync"
    assert states(api) == {patch: "deployed"}
    assert api.ok("POST", f"/patch/is_applied/{patch}") is True
