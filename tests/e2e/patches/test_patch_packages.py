"""Patches with Debian packages, installed by a real dpkg on a machine of their own."""
import pytest

from harness.servers.machine import booted_machine, output
from harness.patches import Publisher

pytestmark = pytest.mark.heavy


def make_deb(folder, version, depends="", postinst=None):
    tree = folder / f"tool-{version}"
    (tree / "DEBIAN").mkdir(parents=True)
    (tree / "tool-version").write_text(version)
    (tree / "DEBIAN/control").write_text(
        f"Package: tool\nVersion: {version}\nArchitecture: all\nMaintainer: Tests\n"
        f"Description: a test\n{depends}")
    if postinst:
        (tree / "DEBIAN/postinst").write_text(f"#!/bin/sh\n{postinst}\n")
        (tree / "DEBIAN/postinst").chmod(0o755)
    (folder / "debs").mkdir()
    output("dpkg-deb", "--build", tree, folder / "debs/tool.deb")
    output("rm", "-r", tree)


@pytest.mark.parametrize("root", ["/", "/guest"])
def test_packages_are_installed_audited_and_never_taken_back(lab, root):
    publisher = Publisher(lab)
    with booted_machine(lab) as machine:
        inside = machine.root / root.lstrip("/")
        if root != "/":
            (inside / "var/lib/dpkg").mkdir(parents=True)
        machine.manage("--patch-key", publisher.public, agent_args=[f"--root={root}"])

        def roll_out(patch_id, version, status=0, **deb):
            folder = publisher.source(patch_id)
            make_deb(folder, version, **deb)
            machine.cli("patch", "upload", publisher.pack(patch_id, folder))
            machine.cli("patch", "apply", patch_id)
            return machine.cli("rollout", "start", "patching", "--wait", status=status)

        roll_out("NEW", "2.0", postinst="touch /configured" if root == "/" else None)
        assert (inside / "tool-version").read_text() == "2.0"
        assert (machine.root / "configured").exists() == (root == "/")
        assert (machine.root / "tool-version").exists() == (root == "/")

        roll_out("OLDER", "1.0")
        assert (inside / "tool-version").read_text() == "2.0"
        machine.cli("patch", "remove", "OLDER")
        machine.cli("rollout", "start", "patching", "--wait")
        assert (inside / "tool-version").exists() and not (inside / "etc/OLDER").exists()

        machine.run("dpkg", f"--root={root}", "--purge", "tool")
        assert "package tool:all is missing" in machine.audited("patching")
        machine.cli("rollout", "start", "patching", "--wait")
        assert machine.audited("patching").startswith("in-sync")

        roll_out("BROKEN", "3.0", status=1, depends="Depends: no-such-package\n")
        assert not (inside / "etc/BROKEN").exists()
        assert "patch BROKEN is not installed" in machine.audited("patching")
