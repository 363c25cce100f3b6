"""Patches in the shapes that StarlingX's builders give them."""
import pytest

from harness.patches import SCRIPT, SCRIPTS, run, tar_of
from harness.releases import upgrade

BASE = "acme-24.09.0"
SCRIPTED = dict.fromkeys(SCRIPTS, SCRIPT)


@pytest.fixture
def controller(lab, publisher):
    return lab.controller("--patch-key", publisher.public)


def catalogue(controller, key, *args):
    return {each["id"]: each.get(key) for each in controller.cli_json("patch", "query", *args)}


def refusal(controller, *args):
    return controller.cli("patch", *args, status=1).stderr


def with_other_member(patch, name):
    """The patch with one member changed after it was signed."""
    names = run("tar", "-tzf", patch).decode().split()
    (patch.parent / name).write_bytes(b"#!/bin/sh\nexit 1\n")
    run("tar", "-czf", patch, *names, cwd=patch.parent)
    return patch


def test_each_shape_is_read_and_applied(controller, publisher):
    activation = {f"{number}-migrate.sh": SCRIPT for number in range(70)}
    controller.cli(
        "patch", "upload", publisher.ostree("OLD_1", reboot_required="Y"),
        publisher.usm("acme-24.09.1", "24.09.1", [BASE], debs=["a_1_all.deb", "b++_1_all.deb"]),
        publisher.usm("acme-24.09.2", "24.09.2", ["acme-24.09.1"],
                      members={**SCRIPTED, **activation, "extra.tar": tar_of(("extra/a", "/b"))}),
        publisher.usm("acme-24.09.3", "24.09.3", debs=[], members=SCRIPTED),
        publisher.product("acme-26.10.1", "26.10.1", ["acme-26.10.0"], ["base", "k8s"]))
    keys = "payload", "sw_version", "reboot_required", "requires", "packages", "metapackages"
    assert {each["id"]: [each.get(key) for key in keys]
            for each in controller.cli_json("patch", "query")} == {
        "OLD_1": ["ostree", "22.12", True, [], None, None],
        "acme-24.09.1": ["usm", "24.09.1", False, [BASE], ["a_1_all.deb", "b++_1_all.deb"], None],
        "acme-24.09.2": ["usm", "24.09.2", False, ["acme-24.09.1"], ["tool_1.0_all.deb"], None],
        "acme-24.09.3": ["usm", "24.09.3", False, [], [], None],
        "acme-26.10.1": ["usm", "26.10.1", True, ["acme-26.10.0"], None, ["base", "k8s"]]}

    controller.cli("patch", "apply", "--all")
    assert set(catalogue(controller, "repostate").values()) == {"Applied"}
    controller.cli("patch", "commit", "acme-24.09.2")
    assert list(catalogue(controller, "id", "committed")) == ["acme-24.09.1", "acme-24.09.2"]


def test_their_shapes_open_no_way_round_the_guards(controller, publisher):
    def packed(*entries, root="patch", **elements):
        return publisher.starlingx(root, {"id": "a", **elements}, tar_of(*entries), {})

    ostree, listed = {"ostree": ""}, {"deb": "a.deb"}
    for patch, cause in [
            (packed(("/", None), ("/etc", None), contents=ostree), "/etc/ leaves the root"),
            (packed(("/", "etc"), contents=ostree), "/ leaves the root"),
            (packed(("/", None), ("files/a", "/etc")), "link files/a leaves the root"),
            (packed(("../a.deb", b"x"), packages=listed), "../a.deb leaves the root"),
            (packed(packages=listed), "software.tar is empty"),
            (packed(packages="", contents=ostree), "software.tar is empty"),
            (packed(root="product", packages="", metapackages={"pkg": "a"}), "is empty"),
            (with_other_member(publisher.usm("a", "1.0.1"), "pre-install.sh"), "bad signature"),
            (publisher.usm("a", "1.0.1", members={f"{n}-a": b"" for n in range(509)}),
             "more than 512 members")]:
        assert cause in refusal(controller, "upload", patch)
    assert controller.cli_json("patch", "query") == []

    controller.cli("patch", "upload", packed(("files/a", b"x"), packages=listed))
    assert catalogue(controller, "payload") == {"a": "muster"}


def test_only_a_base_release_may_be_missing(controller, publisher):
    controller.cli("patch", "upload", publisher.usm("acme-24.09.11", "24.09.11",
                                                    [BASE, "acme-24.09.10"]),
                   publisher.ostree("OLD_1", requires=["OLD-1.0"]),
                   publisher.build("motd", requires=[BASE], sw_version="24.09.1"))
    for patch, missing in [("acme-24.09.11", "acme-24.09.10"), ("OLD_1", "OLD-1.0"),
                           ("motd", BASE)]:
        assert f"requires {missing}, which is missing" in refusal(controller, "apply", patch)


def test_a_release_has_its_numbered_patches(controller, publisher):
    controller.cli("patch", "upload", publisher.usm("acme-24.09.1", "24.09.1"),
                   publisher.usm("acme-24.091.1", "24.091.1"), publisher.ostree("OLD_1", "24.09"),
                   publisher.build("motd", sw_version="24.09.1"))
    of_release = ["OLD_1", "acme-24.09.1"]
    assert list(catalogue(controller, "id", "--release", "24.09")) == of_release
    assert list(catalogue(controller, "id", "--release", "24.09.1")) == ["acme-24.09.1", "motd"]
    for verb in "apply", "commit":
        report = controller.cli_json("patch", verb, "--all", "--release", "24.09")
        assert sorted(report["patches"]) == of_release


def test_apply_all_skips_what_can_never_be_applied(controller, publisher):
    useless = publisher.starlingx("patch", {"id": "rpms"}, tar_of(("a.rpm", b"x")), {})
    controller.cli("patch", "upload", useless, publisher.ostree("after", requires=["rpms"]),
                   publisher.build("motd"), publisher.ostree("mixed", requires=["motd"]),
                   publisher.usm("acme-24.09.1", "24.09.1", [BASE]))
    assert "rpms has no payload" in refusal(controller, "apply", "motd", "rpms")

    report = controller.cli_json("patch", "apply", "--all")
    assert report["patches"] == ["motd", "acme-24.09.1"]
    assert list(catalogue(controller, "id", "applied")) == ["acme-24.09.1", "motd"]
    for note, start in zip(report["notes"][:3], [
            "rpms has no payload", "after requires rpms, which has no payload",
            "mixed requires motd, whose payload is for another kind"], strict=True):
        assert note.startswith(f"skipped: {start}")
    assert "rpms has no payload" in refusal(controller, "apply", "--all")


def test_a_usm_patch_that_a_release_stored_can_be_applied(lab, publisher, release):
    release.supply(lab, "musterd")
    controller = lab.controller("--patch-key", publisher.public)
    patch = publisher.usm("acme-24.09.1", "24.09.1", [BASE])
    controller.cli("patch", "upload", patch)
    release.supply(lab)
    upgrade(controller)
    if catalogue(controller, "payload") == {"acme-24.09.1": "none"}:
        assert "upload it again" in refusal(controller, "apply", "--all")
        assert "can now be applied" in controller.cli("patch", "upload", patch).stdout
    controller.cli("patch", "apply", "acme-24.09.1")
    assert [path.read_bytes() for path in (controller.data / "files").iterdir()] == [
        patch.read_bytes()]
