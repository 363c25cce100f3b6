"""The Debian packages, in a debootstrap root that boots systemd and has nothing else of ours."""
import json
import re
import shutil
import subprocess

import pytest

from harness import REPOSITORY, wait_for
from harness.servers.machine import booted_machine
from harness.servers.packaged import PackagedHost, built

pytestmark = pytest.mark.heavy

PACKAGES = "muster-controller", "muster-agent", "muster-cli"
TOOLS = "ansible-core", "python3-apt", "xz-utils", "zsh"
IDENTITY = "/var/lib/muster-agent/identity.json"
TOKEN = "/etc/muster/join-token"
CONFIG = "/etc/muster/musterd.yaml"


class Host(PackagedHost):
    def apply(self, **checks):
        self.write("/fleet.yaml", json.dumps({"checks": checks}))
        self.run("muster", "apply", "-f", "/fleet.yaml")

    def wait_check(self, subcloud, check, status):
        def shown():
            return json.loads(self.run("muster", "subcloud", "show", subcloud, "-o", "json"))
        wait_for(lambda: shown()["checks"].get(check, {}).get("status") == status)


def install(host):
    host.apt("install", *PACKAGES)
    assert host.unit("musterd", "StatusText") == "serving"
    assert json.loads(host.run("muster", "status", "-o", "json"))["subclouds"]["total"] == 0
    status = host.run("cat", f"/proc/{host.unit('musterd', 'MainPID')}/status")
    assert re.search(r"^Uid:\t[1-9]", status, re.MULTILINE) and "Seccomp:\t2" in status
    assert host.run("stat", "--format=%U:%G %a", CONFIG) == "root:muster 640"
    host.run("systemd-analyze", "security", "--threshold=20", "musterd")

    assert host.unit("muster-agent", "ActiveState") == "inactive"
    assert [host.unit(name, "UnitFileState") for name in ("musterd", "muster-agent")] \
        == ["enabled", "enabled"]


def join_and_fix(host):
    host.write(TOKEN, host.run("muster", "join-token", "create", "--subcloud", "berlin") + "\n")
    host.run("systemctl", "start", "muster-agent")
    wait_for(lambda: host.unit("muster-agent", "StatusText").startswith("connected as berlin/"))
    host.path(TOKEN).unlink()
    host.apply(motd={"kind": "file", "path": "/etc/motd", "content": "managed\n"})
    host.wait_check("berlin", "motd", "out-of-sync")
    host.run("muster", "rollout", "start", "motd", "--wait")
    assert host.path("/etc/motd").read_text() == "managed\n"


def restore_as_root(host):
    host.run("muster", "backup", "/root/backup.tar")
    host.run("systemctl", "stop", "musterd")
    host.run("musterd", "--config", CONFIG, "--restore", "/root/backup.tar")
    host.run("musterd", "--config", CONFIG, "--reset-admin-token")
    assert host.run("find", "/var/lib/muster", "!", "-user", "muster") == ""
    host.run("systemctl", "start", "musterd")
    host.wait_check("berlin", "motd", "in-sync")


def upgrade_the_agent_through_itself(host):
    host.run("dpkg-deb", "--raw-extract", f"/mirror/{built('muster-agent').name}", "/next")
    host.run("sed", "-i", "s/^Version: .*/Version: 99/", "/next/DEBIAN/control")
    host.run("dpkg-deb", "--build", "-Znone", "/next", "/next.deb")
    before = host.unit("muster-agent", "MainPID")
    host.apply(agent={"kind": "package", "name": "muster-agent", "version": ">= 99",
                      "fix": ["apt-get", "install", "--yes", "/next.deb"]})
    host.run("muster", "rollout", "start", "agent", "--wait")
    assert host.run("dpkg-query", "--show", "--showformat=${Version} ${Status}", "muster-agent") \
        == "99 install ok installed"
    assert host.unit("muster-agent", "MainPID") not in (before, "0")
    assert host.unit("muster-agent", "NRestarts") == "0"


def remove_and_reinstall(host):
    identity = host.path(IDENTITY).read_text()
    config = host.path(CONFIG).read_text() + "advertise: [127.0.0.1:7441]\n"
    host.write(CONFIG, config)
    host.apt("remove", *PACKAGES)
    assert [host.unit(name, "MainPID") for name in ("musterd", "muster-agent")] == ["0", "0"]
    host.apt("install", *PACKAGES)
    host.wait_check("berlin", "motd", "in-sync")
    assert (host.path(IDENTITY).read_text(), host.path(CONFIG).read_text()) == (identity, config)


def join_by_playbook(host):
    host.apt("purge", "muster-agent")
    assert not host.path("/var/lib/muster-agent").exists()
    host.apt("install", *TOOLS)
    shutil.copy(REPOSITORY / "examples/ansible/join.yaml", host.path("/"))
    host.write("/inventory", "web-1 ansible_connection=local ansible_pipelining=true "
                             "ansible_python_interpreter=/usr/bin/python3 muster_subcloud=paris\n")
    first, second = [
        host.run("ansible-playbook", "-vvv", "-i", "/inventory", "/join.yaml", "-e",
                 f"muster_deb=/mirror/{built('muster-agent').name}") for _ in range(2)]
    assert " changed=0 " not in first and " changed=0 " in second
    assert "muster1." not in first + host.run("journalctl", "--all", "--output=verbose")
    assert not host.path(TOKEN).exists()
    host.wait_check("paris", "motd", "in-sync")
    assert host.unit("muster-agent", "StatusText") == "connected as paris/web-1"


def complete_in_zsh(host):
    script = "autoload compinit; compinit -D; _describe() { print -l ${(P)2} }; " \
             "words=(muster host ''); CURRENT=3; $_comps[muster]"
    assert re.search("^unlock:", host.run("zsh", "-c", script), re.MULTILINE)


def purge(host):
    host.apt("purge", *PACKAGES)
    assert host.path("/var/lib/muster/muster.db").exists()
    assert host.run("find", "/etc", "/usr", "/var/lib", "-name", "*muster*", "-prune") \
        == "/var/lib/muster"


def test_from_install_to_purge(lab):
    with booted_machine(lab, programs=()) as machine:
        host = Host(machine, PACKAGES, TOOLS)
        try:
            for step in (install, join_and_fix, restore_as_root, upgrade_the_agent_through_itself,
                         remove_and_reinstall, join_by_playbook, complete_in_zsh, purge):
                step(host)
        finally:  # Shown only after a failure.
            subprocess.run([*machine.wrapper, "journalctl", "--lines=80", "--no-pager"])
