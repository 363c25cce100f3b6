"""Undoing what the fix of `patching` did: files, records, packages, scripts and the reboot."""
import json

import pytest

from harness import wait_for
from harness.packages import AptHost, build_deb
from harness.patches import Publisher

BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Site(AptHost):
    def __init__(self, lab):
        self.publisher = Publisher(lab)
        controller = lab.controller("--patch-key", self.publisher.public)
        super().__init__(controller, controller.agent(
            "site", "host-1", "--reboot-command", f"echo reboot >>../ran; echo $$ >.{BOOT_ID}",
            files={"/etc/a": "old", BOOT_ID: "first\n"}))

    def apply(self, patch_id, files, debs=(), **description):
        """Each of `debs` is a name, a version and a dict of fields."""
        folder = self.publisher.source(patch_id, files, **description)
        for name in "post-install", "post-remove":
            (folder / name).write_text(
                f"#!/bin/sh\necho {name} {patch_id} $(cat etc/a) >>../ran\n")
            (folder / name).chmod(0o755)
        for name, version, fields in debs:
            build_deb(folder / "debs", name, version, **fields)
        built = self.publisher.pack(patch_id, folder)
        self.controller.cli("patch", "upload", built)
        self.controller.cli("patch", "apply", patch_id)
        return built

    def start(self, *flags):
        return self.controller.cli_json("rollout", "start", "patching", *flags)["id"]

    def take_log(self):
        log = self.agent.folder / "ran"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines

    def state(self):
        records = self.agent.path("/var/lib/muster-patches/installed")
        return *super().state(), {path: (path.stat().st_mode, path.is_file() and path.read_bytes())
                                  for path in records.rglob("*")}


def test_an_install_goes_back_with_its_packages_and_its_reboot(lab):
    site = Site(lab)
    old = site.agent.folder / "debs"
    site.dpkg("--install", build_deb(old, "tool", "1"), build_deb(old, "ousted", "1"))
    before = site.state()
    first = site.apply("A", {"/etc/a": "A", "/etc/new/b": "A"}, [
        ("tool", "2", {}), ("rival", "1", {"Conflicts": "ousted", "Replaces": "ousted"})])
    second = site.apply("B", {"/etc/a": "B"}, [("tool", "3", {})], requires=["A"],
                        reboot_required=True)
    preview = site.controller.cli_json("rollout", "start", "patching", "--dry-run")
    assert preview["download_bytes"] == first.stat().st_size + second.stat().st_size
    assert preview["reboots"] == 1

    rollout = site.fix()
    assert site.versions() == {"tool": "3", "rival": "1"}
    assert site.take_log() == ["post-install A A", "post-install B B", "reboot"]
    assert site.controller.cli_json("rollout", "undo", rollout, "--dry-run")["reboots"] == 1
    site.undo(rollout)
    assert site.state() == before
    assert site.take_log() == ["post-remove B A", "post-remove A old", "reboot"]
    site.controller.wait_reason("site", "patching", "out-of-sync", "patch B is not installed")


@pytest.mark.heavy
def test_a_repair_and_a_removal_go_back_unless_a_file_was_edited_since(lab):
    site = Site(lab)
    site.apply("A", {"/etc/a": "A", "/etc/new/b": "A"})
    site.fix()
    site.agent.write("/etc/new/b", "damaged")
    before = site.state()
    site.undo(site.fix())
    assert site.state() == before
    assert site.take_log() == ["post-install A A"] * 2

    site.controller.cli("patch", "remove", "A")
    rollout = site.fix()
    site.agent.write("/etc/a", "edited")
    assert "/etc/a has been changed since" in site.undo(rollout, "failed")
    site.agent.write("/etc/a", "old")
    site.undo(rollout)
    assert site.state() == before
    assert site.take_log() == ["post-remove A old", "post-install A A"]


@pytest.mark.heavy
def test_a_patch_leaves_its_reboot_to_the_end_of_the_step(lab):
    site = Site(lab)
    site.apply("A", {"/etc/a": "A"}, reboot_required=True)
    site.controller.apply(json.dumps({"checks": {"later": {
        "kind": "command", "run": ["test", "-e", "done"], "undo": ["rm", "done"], "reboot": True,
        "fix": ["sh", "-c", "touch done; echo later >>../ran"]}}}))
    rollout = site.fix("later", "--undo")
    assert site.take_log() == ["post-install A A", "later", "reboot"]
    site.undo(rollout)
    assert site.take_log() == ["post-remove A old", "reboot"]


@pytest.mark.heavy
def test_a_prestage_does_not_put_a_broken_host_back_in_service(lab):
    site = Site(lab)
    controller = site.controller
    controller.agent("site", "host-2")
    site.apply("A", {"/etc/a": "A"}, [("tool", "1", {"scripts": {"postinst": "exit 1"}})])
    for flags, state in [((), "failed"), (("--prestage",), "complete")]:
        rollout = site.start("--select", "host=host-1", *flags)
        wait_for(lambda: controller.items(f"/rollouts/{rollout}/steps", state=state))
    preview = controller.cli_json("rollout", "start", "patching", "--select", "host=host-2",
                                  "--min-available", 1, "--dry-run")
    assert [step["state"] for step in preview["steps"]] == ["deferred"]
