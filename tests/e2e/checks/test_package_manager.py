"""Living with the host's own dpkg and apt: their states, holds, locks and questions."""
import contextlib
import fcntl
import hashlib
import json
import re
import tempfile
from pathlib import Path

import pytest

from harness import REPOSITORY, wait_for
from harness.servers.machine import booted_machine, output
from harness.patches import Publisher

pytestmark = pytest.mark.heavy


def make_deb(folder, name, version, files=None, **fields):
    """`files` maps paths in the package, such as DEBIAN/postinst, to text."""
    fields = {"Package": name, "Version": version, "Architecture": "all", "Maintainer": "Tests",
              "Description": "a test", **fields}
    files = {"DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in fields.items()),
             f"{name}-{fields['Architecture']}": version, **(files or {})}
    folder.mkdir(exist_ok=True)
    deb = folder / f"{name}_{version}_{fields['Architecture']}.deb"
    with tempfile.TemporaryDirectory(dir=folder) as tree:
        for path, text in files.items():
            Path(tree, path).parent.mkdir(exist_ok=True)
            Path(tree, path).write_text(text)
            Path(tree, path).chmod(0o755)
        output("dpkg-deb", "--build", tree, deb)
    return deb


class Host:
    def __init__(self, lab, machine):
        self.lab, self.machine, self.publisher = lab, machine, Publisher(lab)
        machine.manage("--patch-key", self.publisher.public)

    def dpkg(self, options, name, version="1", files=None, **fields):
        """It may fail, to leave the package half done."""
        deb = make_deb(self.machine.root / "debs", name, version, files, **fields)
        self.machine.run("sh", "-c", f"dpkg {options} /debs/{deb.name} || true")

    def status(self, name):
        return self.machine.run("dpkg-query", "-Wf", "${Status} ${Version}", name)

    def apply(self, text):
        (self.lab.folder / "fleet.yaml").write_text(text)
        self.machine.cli("apply", "-f", "fleet.yaml")

    def apply_patch(self, patch_id, name, version, files=None, script=None, **fields):
        folder = self.publisher.source(patch_id)
        make_deb(folder / "debs", name, version, files, **fields)
        if script:
            (folder / "post-install").write_text(f"#!/bin/sh\n{script}\n")
            (folder / "post-install").chmod(0o755)
        self.machine.cli("patch", "upload", self.publisher.pack(patch_id, folder))
        self.machine.cli("patch", "apply", patch_id)

    def has_patch(self, patch_id):
        return (self.machine.root / "etc" / patch_id).exists()

    def start(self):
        return str(self.machine.cli("rollout", "start", "patching", "-o", "json").json["id"])

    def finish(self, rollout, state):
        """All that `rollout show` says, once the rollout has ended in this state."""
        def ended():
            shown = self.machine.cli("rollout", "show", rollout, "-o", "json").json
            return shown["state"] != "running" and shown
        assert wait_for(ended)["state"] == state
        text = self.machine.cli("rollout", "show", rollout).stdout
        if state == "paused":
            self.machine.cli("rollout", "abort", rollout)
        return text

    @contextlib.contextmanager
    def lock(self, name):
        with (self.machine.root / "var/lib/dpkg" / name).open("w") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            yield


@pytest.fixture
def host(lab):
    with booted_machine(lab) as machine:
        settings = machine.root / "etc/systemd/system/agent.service.d"
        settings.mkdir()
        (settings / "log.conf").write_text("[Service]\nStandardError=append:/agent.log\n")
        machine.run("systemctl", "daemon-reload")
        yield Host(lab, machine)


def test_a_half_done_package_is_neither_present_nor_absent(host):
    native = host.machine.run("dpkg", "--print-architecture")
    host.dpkg("--unpack", "unpacked")
    host.dpkg("--install", "unconfigured", files={"DEBIAN/postinst": "#!/bin/sh\nexit 1\n"})
    host.dpkg("--install", "torn", files={"DEBIAN/preinst": "#!/bin/sh\nexit 1\n",
                                          "DEBIAN/postrm": "#!/bin/sh\nexit 1\n"})
    host.dpkg("--install", "removed",
              files={"etc/removed": "", "DEBIAN/conffiles": "/etc/removed\n"})
    host.machine.run("dpkg", "--remove", "removed")
    host.machine.run("dpkg", "--add-architecture", "sparc")
    host.dpkg("--install", "lib", Architecture=native, **{"Multi-Arch": "same"})
    host.dpkg("--unpack", "lib", Architecture="sparc", **{"Multi-Arch": "same"})
    host.dpkg("--install", "pending", files={"DEBIAN/triggers": "interest news\n"})
    host.dpkg("--install --no-triggers", "awaiting", files={"DEBIAN/triggers": "activate news\n"})
    assert "triggers-pending" in host.status("pending") and "reinstreq" in host.status("torn")

    states = {"unpacked": "unpacked", "unconfigured": "half-configured", "torn": "half-installed",
              "awaiting": "triggers-awaited", "lib": "unpacked", "lib:sparc": "unpacked",
              "removed": "absent", "pending:sparc": "absent", "pending": "present",
              "pending:any": "present", f"pending:{native}": "present", "lib:native": "present"}
    checks = {f"{wish}-{name.replace(':', '.')}": (name, wish)
              for name in states for wish in ("present", "absent")}
    host.apply(json.dumps({"checks": {
        check: {"kind": "package", "name": name, "absent": wish == "absent"}
        for check, (name, wish) in checks.items()}}))
    host.machine.cli("audit", "--wait")
    seen = host.machine.cli("subcloud", "show", "site", "-o", "json").json["checks"]
    for check, (name, wish) in checks.items():
        status = "in-sync" if wish == states[name] else "out-of-sync"
        assert seen[check]["status"] == status, check
        assert states[name] in ("present", "absent") or f"({states[name]})" in seen[check]["reason"]


def test_a_patch_leaves_a_held_package_alone(host):
    host.dpkg("--install", "app", "2")
    host.machine.run("apt-mark", "hold", "app")
    ousts = {"Conflicts": "app", "Replaces": "app"}
    for patch_id, deb, fields in ("NEWER", ("app", "3"), {}), ("RIVAL", ("rival", "1"), ousts):
        host.apply_patch(patch_id, *deb, **fields)
        assert "the package app is on hold" in host.finish(host.start(), "paused")
        assert host.status("app") == "hold ok installed 2" and not host.has_patch(patch_id)
        host.machine.cli("patch", "remove", patch_id)

    host.apply_patch("OLDER", "app", "1")
    host.apply_patch("SAME", "app", "2")
    host.finish(host.start(), "complete")
    assert host.status("app") == "hold ok installed 2" and host.has_patch("SAME")


def test_a_patch_waits_for_each_of_dpkgs_locks_and_names_a_holder_that_stays(host):
    log = host.machine.root / "agent.log"
    for version, name in enumerate(["lock-frontend", "lock"]):
        # The script finds the lock free again.
        host.apply_patch(name, "app", str(version), script="dpkg --configure --pending")
        with host.lock(name):
            rollout = host.start()
            wait_for(lambda: f"which holds /var/lib/dpkg/{name}\n" in log.read_text())
            assert not host.has_patch(name)
        host.finish(rollout, "complete")
        assert host.status("app") == f"install ok installed {version}"

    host.apply("checks: {patching: {kind: patch, fix_timeout: 3s}}")
    host.apply_patch("LATE", "app", "2")
    slow = make_deb(host.machine.root / "debs", "slow", "1",
                    {"DEBIAN/postinst": "#!/bin/sh\ntouch /busy; exec sleep infinity\n"})
    host.machine.run("systemd-run", "--property=DefaultDependencies=no",
                     "dpkg", "--install", f"/debs/{slow.name}")
    wait_for((host.machine.root / "busy").exists)
    assert re.search(r"dpkg \(process \d+\) still held /var/lib/dpkg/lock-frontend",
                     host.finish(host.start(), "paused"))
    assert not host.has_patch("LATE")


def inquisitive(name, version):
    """The files of a package that changes its configuration file, and asks through debconf."""
    return {f"etc/{name}.conf": version, "DEBIAN/conffiles": f"/etc/{name}.conf\n",
            "DEBIAN/templates": f"Template: {name}/q{version}\nType: string\nDescription: Well?\n",
            "DEBIAN/postinst": "#!/bin/sh -e\n. /usr/share/debconf/confmodule\n"
                               f"db_input critical {name}/q{version} || true\ndb_go\n"}


def install_and_edit(host, name):
    (host.machine.root / "etc/dpkg/dpkg.cfg.d/ask").write_text("refuse-confold\nrefuse-confdef\n")
    host.dpkg("--install </dev/null", name, "0", inquisitive(name, "0"))
    conf = host.machine.root / f"etc/{name}.conf"
    conf.write_text("edited")
    return conf


def test_the_manuals_recipes_and_patches_work_unattended(host):
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]
    recipes = [block for page in pages
               for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
               if "apt-get" in block]
    recipes.append("checks:\n  openssl: {kind: package, name: openssl, version: '>= 3'}\n"
                   "  no-telnet: {kind: package, name: telnetd, absent: true}\n")
    names = ["openssl", "muster-agent"]
    confs = [install_and_edit(host, name) for name in [*names, "app"]]
    host.dpkg("--install", "telnetd")
    index = ""
    for name in names:
        deb = make_deb(host.machine.root / "repo", name, "9", inquisitive(name, "9"))
        index += (f"{output('dpkg-deb', '--field', deb)}Filename: ./{deb.name}\n"
                  f"Size: {deb.stat().st_size}\n"
                  f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n\n")
    (host.machine.root / "repo/Packages").write_text(index)
    (host.machine.root / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/repo ./\n")
    host.machine.run("apt-get", "update")

    for recipe in recipes:
        host.apply(recipe)
        host.machine.cli("rollout", "start", *re.findall(r"^  ([\w-]+):", recipe, re.M), "--wait")
    host.apply_patch("NEW", "app", "9", inquisitive("app", "9"))
    host.finish(host.start(), "complete")
    assert {host.status(name) for name in [*names, "app"]} == {"install ok installed 9"}
    assert {conf.read_text() for conf in confs} == {"edited"}
    assert not (host.machine.root / "telnetd-all").exists()
