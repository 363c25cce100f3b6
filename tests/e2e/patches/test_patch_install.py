"""Patches on real agents: installing, removing, downloading, crashing and rebooting."""
import json
import os
import random
import shutil
import signal
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import SmallDisk, wait_for
from harness.patches import Publisher

BOOT_ID = "/proc/sys/kernel/random/boot_id"
OLD = {"/etc/a": "old a", "/etc/b": "old b"}
NEW = {"/etc/a": "new a", "/etc/b": "new b", "/opt/app/c": "new c"}
# Names the fixer's process, and waits to be let go.
HOLD = "echo $PPID >../held.tmp; mv ../held.tmp ../held; until test -e ../go; do sleep 0.05; done"
NEW_BOOT = f"echo >>../reboots; echo boot-$$ >.{BOOT_ID}"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def tree(root):
    """Every file of a host but Muster's records and the boot id."""
    paths = (path for path in root.rglob("*") if path.is_file())
    named = {f"/{path.relative_to(root)}": path for path in paths}
    return {name: path.read_text() for name, path in named.items()
            if not name.startswith(("/var/lib/muster-patches/", "/proc/", "/ballast"))}


class Site:
    """A controller that trusts a publisher, and one agent whose files are OLD."""

    def __init__(self, lab, *agent_args, **options):
        self.publisher = Publisher(lab)
        self.controller = lab.controller("--patch-key", self.publisher.public)
        self.agent = self.controller.agent("site", "host-1", *agent_args,
                                           files={**OLD, BOOT_ID: "first\n"}, **options)
        self.root = self.agent.root

    def apply(self, patch_id, files, extras=None, **description):
        """`extras` maps names in the patch's folder to shell scripts."""
        folder = self.publisher.source(patch_id, files, **description)
        for name, text in (extras or {}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            script(folder / name, text)
        built = self.publisher.pack(patch_id, folder)
        self.controller.cli("patch", "upload", built)
        self.controller.cli("patch", "apply", patch_id)
        return built

    def remove(self, *patch_ids):
        self.controller.cli("patch", "remove", *patch_ids)
        self.roll_out()

    def configure(self, **sections):
        self.controller.apply(json.dumps(sections))

    def start(self, *args):
        return self.controller.cli_json("rollout", "start", "patching", *args)["id"]

    def step(self, rollout):
        [step] = self.controller.items(f"/rollouts/{rollout}/steps")
        return step

    def finish(self, rollout, state):
        """The detail of the step, which must end in this state."""
        wait_for(lambda: self.step(rollout)["state"] in ("complete", "failed", "skipped"))
        step = self.step(rollout)
        assert step["state"] == state, step
        return step["detail"]

    def roll_out(self, *args, state="complete"):
        return self.finish(self.start(*args), state)

    def wait_reason(self, status, words):
        self.controller.wait_reason("site", "patching", status, words)

    def outside(self, name):
        """A file beside the root, for the test and the scripts to signal with."""
        return self.agent.folder / name

    def held_worker(self):
        wait_for(self.outside("held").exists)
        fixer = int(self.outside("held").read_text())
        return int(Path(f"/proc/{fixer}/stat").read_text().rsplit(")")[-1].split()[1])

    def downloads(self):
        return [path.stat().st_size for path in self.agent.state.glob("files/*")]


@pytest.fixture
def site(lab):
    return Site(lab)


@pytest.mark.both_databases
def test_a_patch_is_installed_after_its_requirement_and_removed_before_it(site):
    def logs(name):
        return {each: f'echo "{each} {name} $(cat etc/a)" >>../order'
                for each in ("post-install", "post-remove")}
    site.apply("Z", NEW, logs("Z"))
    site.apply("A", {"/etc/a": "newer a"}, logs("A"), requires=["Z"])
    site.wait_reason("out-of-sync", "patch Z is not installed")
    site.roll_out()
    assert tree(site.root) == {**NEW, "/etc/a": "newer a"} and site.downloads() == []

    site.remove("Z", "A")
    assert tree(site.root) == OLD and not site.agent.path("/opt").exists()
    assert site.outside("order").read_text().splitlines() == [
        "post-install Z new a", "post-install A newer a",
        "post-remove A new a", "post-remove Z old a"]


@pytest.mark.parametrize("damage", [lambda path: path.write_text("new C"), Path.unlink,
                                    lambda path: path.chmod(0o600)],
                         ids=["overwritten", "removed", "chmodded"])
def test_damage_is_noticed_unasked_and_repaired(site, damage):
    site.configure(checks={"patching": {"kind": "patch", "interval": "1d"}})
    site.apply("P", NEW)
    site.roll_out()
    damage(site.agent.path("/opt/app/c"))
    site.wait_reason("out-of-sync", "patch P has been overwritten (/opt/app/c)")
    site.roll_out()
    assert tree(site.root) == NEW
    site.remove("P")
    assert tree(site.root) == OLD


def test_a_patch_in_the_middle_is_repaired_and_removed(site):
    layers = {"LOW": "ab", "MIDDLE": "abc", "TOP": "a"}
    for name, files in layers.items():
        site.apply(name, {f"/etc/{each}": name for each in files})
        site.roll_out()
    site.agent.write("/etc/b", "edited")
    site.wait_reason("out-of-sync", "patch MIDDLE has been overwritten (/etc/b)")
    site.roll_out()
    assert tree(site.root) == {"/etc/a": "TOP", "/etc/b": "MIDDLE", "/etc/c": "MIDDLE"}

    site.remove("MIDDLE")
    assert tree(site.root) == {"/etc/a": "TOP", "/etc/b": "LOW"}
    site.remove("TOP")
    assert tree(site.root) == {"/etc/a": "LOW", "/etc/b": "LOW"}
    site.remove("LOW")
    assert tree(site.root) == OLD


def test_a_failed_script_puts_the_files_back(site):
    site.apply("P", NEW, {"post-install": "test -e ../go", "post-remove": "exit 3"})
    assert "post-install exited with 1" in site.roll_out(state="failed")
    assert tree(site.root) == OLD
    site.outside("go").touch()
    site.roll_out()
    site.controller.cli("patch", "remove", "P")
    assert "post-remove exited with 3" in site.roll_out(state="failed")
    assert tree(site.root) == NEW
    site.wait_reason("out-of-sync", "still installed")


def test_a_read_only_agent_is_audited_and_never_patched(lab):
    site = Site(lab, "--read-only")
    site.wait_reason("in-sync", "no patch is applied")
    site.apply("P", NEW)
    site.wait_reason("out-of-sync", "patch P is not installed")
    site.controller.cli("rollout", "start", "patching", "--wait", status=None)
    assert tree(site.root) == OLD and site.downloads() == []


def pausing_site(lab, stage, action, **options):
    """A site whose install does `action` when all is staged, or when all is in place. The first
    is done by a stand-in for dpkg-deb, and no dpkg is ever reached."""
    tools = lab.folder / "tools"
    tools.mkdir()
    script(tools / "dpkg-deb", f"{action}; exit 2")
    site = Site(lab, env={"PATH": f"{tools}:{os.environ['PATH']}"}, **options)
    site.apply("P", NEW, {"debs/a.deb": ""} if stage == "staged" else {"post-install": action})
    return site


# tests/unit/probes/patch.c does the same at every call that changes the disk.
@pytest.mark.parametrize("stage", ["staged", "in-place"])
def test_an_agent_killed_with_its_worker_puts_the_files_back_with_no_controller(lab, stage):
    site = pausing_site(lab, stage, HOLD)
    rollout = site.start()
    worker = site.held_worker()
    assert tree(site.root) not in (OLD, NEW)
    site.wait_reason("out-of-sync", "only partly installed")
    site.controller.stop()
    site.agent.kill()
    os.killpg(worker, signal.SIGKILL)

    site.agent.start().wait_log("interrupted")
    assert tree(site.root) == OLD
    site.controller.start()
    site.finish(rollout, "failed")
    site.wait_reason("out-of-sync", "patch P is not installed")


def test_an_install_outlives_an_agent_killed_alone(lab):
    site = pausing_site(lab, "in-place", HOLD)
    rollout = site.start()
    site.held_worker()
    site.agent.kill()
    site.agent.start().wait_log("connected to")
    site.outside("go").touch()
    site.finish(rollout, "complete")
    assert tree(site.root) == NEW


def test_a_script_that_hangs_is_undone_at_the_deadline(lab):
    site = pausing_site(lab, "in-place", HOLD)
    site.configure(checks={"patching": {"kind": "patch", "fix_timeout": "5s"}})
    site.roll_out(state="failed")
    assert tree(site.root) == OLD


@pytest.mark.parametrize("stage, then, files", [
    ("before", "true", OLD), ("staged", "true", OLD),
    ("in-place", "false", OLD), ("in-place", "true", NEW)])
def test_a_full_disk_leaves_the_old_files_or_the_new(lab, stage, then, files):
    disk = SmallDisk(lab)
    site = pausing_site(lab, stage, f"head -c 16M /dev/zero >ballast; {then}", wrapper=disk.wrapper)
    shutil.copytree(site.root, disk.view, dirs_exist_ok=True)
    disk.run("mount", "--bind", disk.path, site.root)
    if stage == "before":
        disk.fill()
    detail = site.roll_out(state="complete" if files == NEW else "failed")
    assert tree(disk.view) == files
    assert ("make room there" in detail) == (stage == "before")
    site.controller.cli("audit", "--wait", status=None)
    site.wait_reason(*(("in-sync", "") if files == NEW else ("out-of-sync", "is not installed")))


def bulky_patch(site):
    return site.apply("P", {"/etc/bulk": random.Random(1).randbytes(300_000).hex()})


def test_a_download_keeps_to_the_groups_rate(site):
    error = site.controller.apply("groups: {default: {download_rate: 2Mb/s}}", status=1).stderr
    assert "2MB/s" in error
    site.configure(groups={"default": {"download_rate": "100kB/s"}})
    size = bulky_patch(site).stat().st_size
    began = time.monotonic()
    site.roll_out()
    # The last chunk, of a second's worth at most, is not waited out.
    assert time.monotonic() - began >= size / 100_000 - 1 > 1


@pytest.mark.both_databases
def test_a_download_goes_on_where_a_killed_agent_left_it(site):
    site.configure(groups={"default": {"download_rate": 1000}})
    bulky_patch(site)
    rollout = site.start()
    wait_for(lambda: sum(site.downloads()) > 0)
    site.agent.kill()
    [part] = site.agent.state.glob("files/*")
    kept = part.stat().st_size

    # Were its start asked for again, the hash of the whole would be wrong.
    with (site.controller.data / "files" / part.name).open("r+b") as stored:
        stored.write(bytes(kept))
    site.configure(groups={"default": {}})
    site.agent.start()
    site.finish(rollout, "complete")
    assert site.agent.path("/etc/bulk").exists()


def test_a_prestaged_patch_comes_outside_the_window_and_is_kept(site):
    opens = datetime.now(timezone.utc) + timedelta(hours=6)
    window = {"from": f"{opens:%H:%M}", "to": f"{opens + timedelta(hours=1):%H:%M}"}
    site.configure(groups={"default": {"window": window}}, subclouds={"site": {"timezone": "UTC"}})
    size = bulky_patch(site).stat().st_size
    site.roll_out("--prestage")
    site.agent.restart()
    assert site.downloads() == [size] and tree(site.root) == OLD

    # At this rate it could not be fetched again.
    site.configure(groups={"default": {"download_rate": 1}})
    site.roll_out()
    assert site.downloads() == [] and site.agent.path("/etc/bulk").exists()


def test_installing_and_removing_each_reboot_once(lab):
    site = Site(lab, "--reboot-command", NEW_BOOT)
    site.apply("P", NEW, reboot_required=True)
    site.apply("Q", {"/etc/a": "new a"}, reboot_required=True)
    site.roll_out()
    assert site.outside("reboots").read_text() == "\n"
    site.remove("P", "Q")
    assert site.outside("reboots").read_text() == "\n\n" and tree(site.root) == OLD


def test_with_no_way_to_reboot_nothing_is_changed(site):
    site.apply("Q", {"/etc/q": "q"})
    site.apply("P", NEW, reboot_required=True, requires=["Q"])
    assert "--reboot-command" in site.roll_out(state="failed")
    assert tree(site.root) == OLD


@pytest.mark.parametrize("refusal, words", [("exit 4", "exited with 4"), ("true", "same boot id")])
def test_a_reboot_that_does_not_happen_fails_the_step(lab, refusal, words):
    site = Site(lab, "--reboot-command", f"if test -e ../go; then {NEW_BOOT}; else {refusal}; fi")
    site.configure(checks={"patching": {"kind": "patch", "fix_timeout": "10s"}})
    site.apply("P", NEW, {"post-install": "echo >>../installs"}, reboot_required=True)
    assert words in site.roll_out(state="failed")
    site.wait_reason("out-of-sync", "patch P awaits a reboot")
    site.outside("go").touch()
    site.roll_out()
    assert site.outside("installs").read_text() == "\n"


def told_to_reboot(lab):
    """A site that has installed P and is on its way down; its rollout; and its worker."""
    site = Site(lab, "--reboot-command", f"echo >>../reboots; {HOLD}")
    site.apply("P", NEW, reboot_required=True)
    rollout = site.start()
    return site, rollout, site.held_worker()


def test_fault_19_word_from_before_the_reboot_does_not_end_the_step(lab):
    site, rollout, worker = told_to_reboot(lab)
    os.killpg(worker, signal.SIGTERM)
    for _ in range(2):
        site.controller.cli("audit", "--wait", status=None)
        site.wait_reason("out-of-sync", "patch P awaits a reboot")
        assert site.step(rollout)["state"] == "running"
        site.agent.restart().wait_log("connected to")

    site.agent.kill()
    site.agent.write(BOOT_ID, "second\n")
    site.agent.start()
    site.finish(rollout, "complete")
    assert tree(site.root) == NEW and site.outside("reboots").read_text() == "\n"


def test_fault_32_a_host_that_falls_back_fails_its_step_and_is_left_alone(lab):
    site, rollout, worker = told_to_reboot(lab)
    site.agent.kill()
    os.killpg(worker, signal.SIGKILL)
    shutil.rmtree(site.root)
    for path, content in {**OLD, BOOT_ID: "second\n"}.items():
        site.agent.write(path, content)
    site.agent.start()
    assert "patch P is not installed" in site.finish(rollout, "failed")
    wait_for(lambda: site.controller.get(f"/rollouts/{rollout}")["state"] == "paused")

    site.agent.restart().wait_log("connected to")
    site.controller.cli("audit", "--wait", status=None)
    assert "fix " not in site.agent.run_log
    assert tree(site.root) == OLD and site.outside("reboots").read_text() == "\n"
