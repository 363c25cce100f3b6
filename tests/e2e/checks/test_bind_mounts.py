"""Fixes of files that cannot be renamed over, as a container's settings often cannot."""
import json
import shutil
import stat
from pathlib import Path

import pytest

from harness import Namespace, wait_for
from harness.patches import Publisher

OLD = "old, and longer than the new"


class Host:
    def __init__(self, lab):
        self.private, self.publisher = Namespace(lab, "mount"), Publisher(lab)
        self.controller = lab.controller("--patch-key", self.publisher.public)
        self.agent = self.controller.agent("site", wrapper=self.private.wrapper)

    def bind(self, path, content=OLD, *options):
        """Returns the file that is mounted at `path`."""
        source = self.agent.folder / path.replace("/", "-")
        source.write_text(content)
        source.chmod(0o644)
        self.private.run("mount", "--bind", *options, source, self.agent.write(path, "covered"))
        return source

    def apply(self, **keys):
        self.controller.apply(json.dumps({"checks": {"it": keys}}))

    def apply_patch(self, files, script="true"):
        folder = self.publisher.source("P", files)
        (folder / "post-install").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "post-install").chmod(0o755)
        self.controller.cli("patch", "upload", self.publisher.pack("P", folder))
        self.controller.cli("patch", "apply", "P")

    def roll_out(self, check, status=0):
        result = self.controller.cli("rollout", "start", check, "--wait", status=status)
        return result.stdout + result.stderr

    def names_in_etc(self):
        return sorted(path.name for path in self.agent.path("/etc").iterdir())


@pytest.fixture
def host(lab):
    return Host(lab)


@pytest.mark.parametrize("folder", ["rw", "ro"])
def test_a_file_is_written_in_place(host, folder):
    etc = host.agent.path("/etc")
    etc.mkdir()
    host.private.run("mount", "--bind", "-o", folder, etc, etc)
    source = host.bind("/etc/conf")
    host.apply(kind="file", path="/etc/conf", content="new", mode="0460")
    host.roll_out("it")
    assert source.read_text() == "new" and stat.S_IMODE(source.stat().st_mode) == 0o460
    assert host.names_in_etc() == ["conf"]


def test_a_full_disk_leaves_the_old_content(host):
    disk = host.agent.folder / "disk"
    disk.mkdir()
    host.private.run("mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", disk)
    host.private.run("sh", "-c", f"printf old >{disk}/conf")
    host.private.run("mount", "--bind", disk / "conf", host.agent.write("/conf", ""))
    host.apply(kind="file", path="/conf", content="new" * 10000)
    assert "No space left" in host.roll_out("it", status=1)
    assert host.private.run("cat", disk / "conf") == "old"


def test_a_mount_point_is_not_removed(host):
    host.bind("/etc/conf")
    host.apply(kind="file", path="/etc/conf", absent=True)
    assert "/etc/conf is a mount point" in host.roll_out("it", status=1)


def test_a_certificate_and_its_key_are_written_in_place(host):
    certificate, key = host.bind("/etc/cert", ""), host.bind("/etc/key", "")
    host.apply(kind="certificate", cert_file="/etc/cert", key_file="/etc/key", names=["a.test"])
    host.controller.wait_check("site", "it", "in-sync")
    assert "BEGIN CERTIFICATE" in certificate.read_text() and "PRIVATE KEY" in key.read_text()
    assert stat.S_IMODE(key.stat().st_mode) == 0o640


def test_a_patch_is_installed_and_removed_in_place(host):
    source = host.bind("/etc/conf")
    host.apply_patch({"/etc/conf": "new"})
    host.roll_out("patching")
    assert source.read_text() == "new"
    host.controller.cli("patch", "remove", "P")
    host.roll_out("patching")
    assert source.read_text() == OLD and host.names_in_etc() == ["conf"]


@pytest.mark.parametrize("mount, words", [("rw", "post-install exited"), ("ro", "mount point")])
def test_a_patch_that_fails_leaves_the_old_content(host, mount, words):
    source = host.bind("/etc/conf", OLD, "-o", mount)
    host.apply_patch({"/etc/conf": "new", "/etc/other": "new"}, script="exit 1")
    assert words in host.roll_out("patching", status=1)
    assert source.read_text() == OLD and host.names_in_etc() == ["conf"]
    host.controller.wait_reason("site", "patching", "out-of-sync", "P is not installed")


def test_a_patch_of_a_running_program_is_undone_whole(lab, host):
    other = host.agent.write("/etc/zone", OLD)
    source = shutil.copy(shutil.which("sleep"), host.agent.folder / "sleep")
    host.private.run("mount", "--bind", source, host.agent.write("/etc/sleep", ""))
    running = lab.spawn("sleep", [source, "1000"])
    wait_for(lambda: Path(f"/proc/{running.pid}/exe").samefile(source))
    host.apply_patch({"/etc/other": "new", "/etc/sleep": "new", "/etc/zone": "new"})
    assert "Text file busy" in host.roll_out("patching", status=1)
    assert other.read_text() == OLD and host.names_in_etc() == ["sleep", "zone"]
