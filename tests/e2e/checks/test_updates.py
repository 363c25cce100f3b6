"""The kind `updates`, with the real apt and dnf in an agent's root."""
import hashlib
import json
import os
import shutil

import pytest

from harness import wait_for
from harness.packages import AptHost, DnfHost, run

BOOT_ID = "/proc/sys/kernel/random/boot_id"
NEW_BOOT = f"xargs -r kill <doomed; rm -f doomed run/reboot-required; echo boot-$$ >.{BOOT_ID}"
SECURITY = {"kind": "updates", "only": "security"}
ALL = {"kind": "updates"}


class SuitesHost(AptHost):
    """Its repository has the suites `updates` and `security`, labelled as Debian's are."""

    def __init__(self, controller, agent):
        self.suites = {}
        super().__init__(controller, agent)
        self.writes = 0
        self.use("updates", "security")
        for suite in "updates", "security":  # apt keeps no list that is empty.
            self.release(suite, f"unused-{suite}", "1")

    def use(self, *suites, more=""):
        self.agent.write("/etc/apt/sources.list", more + "".join(
            f"deb [trusted=yes arch=all] copy:{self.repository} {suite} main\n"
            for suite in suites))

    def release(self, suite, name, version, **contents):
        deb = self.publish(name, version, **contents)
        self.suites[deb] = suite
        self.write_index()
        return deb

    def write_index(self):
        self.writes += 1
        for suite, label in ("updates", "Debian"), ("security", "Debian-Security"):
            text = "".join(self.entries[deb] for deb in self.suites if self.suites[deb] == suite)
            folder = self.repository / "dists" / suite
            index = folder / "main/binary-all/Packages"
            index.parent.mkdir(parents=True, exist_ok=True)
            index.write_text(text)
            (folder / "Release").write_text(
                f"Label: {label}\nSuite: {suite.replace('security', 'fixes')}\nCodename: {suite}\n"
                f"Date: Sat, 01 Jan 2000 00:00:00 UTC\nComponents: main\nSHA256:\n "
                f"{hashlib.sha256(text.encode()).hexdigest()} {len(text)} "
                f"{index.relative_to(folder)}\n")
            for path in index, folder / "Release":
                os.utime(path, (1e9 + self.writes,) * 2)


def audited(host, check):
    host.controller.apply(json.dumps({"checks": {"it": check}}))
    host.controller.cli("audit", "--wait", status=None)
    seen = host.controller.check("site", "it")
    return f"{seen['status']}: {seen['reason'].removeprefix('host-1: ')}"


def everything_in(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


@pytest.fixture
def host(controller):
    return SuitesHost(controller, controller.agent(
        "site", "host-1", "--reboot-command", NEW_BOOT, files={BOOT_ID: "first\n"}))


def test_a_hidden_security_fix_is_found_installed_and_undone(host):
    host.dpkg("--install", host.publish("ssl", "1"), host.publish("editor", "1"))
    host.tool("apt-mark", "auto", "ssl")
    host.release("security", "ssl", "2", Depends="helper")
    host.release("security", "helper", "1")
    host.release("updates", "ssl", "3")
    host.release("updates", "editor", "2")
    before = host.state()

    assert audited(host, SECURITY) == "out-of-sync: 1 security update pending: ssl"
    rollout = host.fix(**SECURITY)
    assert host.versions() == {"ssl": "2", "helper": "1", "editor": "1"}
    assert host.automatic() == ["helper", "ssl"]
    assert audited(host, ALL) == "out-of-sync: 2 updates pending: editor, ssl"
    host.undo(rollout)
    assert host.state() == before


def test_lists_that_cannot_be_trusted_are_never_in_sync(host):
    host.dpkg("--install", host.release("updates", "ssl", "1"))
    assert audited(host, SECURITY).startswith("in-sync: no security update is pending")
    host.release("security", "ssl", "2")
    assert audited(host, SECURITY).startswith("in-sync")  # Within max_age, nothing is fetched.
    shutil.rmtree(host.agent.path("/var/lib/apt/lists"))
    assert "1 security update pending: ssl" in audited(host, SECURITY)

    host.use("updates")
    assert audited(host, SECURITY).startswith("unknown: cannot tell whether security updates are "
                                              "pending: no repository of this host marks")
    # A plain `apt-get update` only warns of a server that is down, and exits with 0.
    host.agent.write("/etc/apt/apt.conf.d/quick", 'Acquire::Retries "0";\n'
                     'Acquire::http::Proxy "DIRECT";\n')
    down = f"deb [trusted=yes] http://127.0.0.1:{host.controller.lab.port()}/ ./\n"
    host.use("updates", more=down)
    host.tool("apt-get", "update")
    assert audited(host, ALL).startswith(
        "unknown: cannot tell whether updates are pending: the package lists cannot be refreshed")


def test_a_read_only_agent_sees_updates_and_writes_nothing_on_its_host(controller):
    host = SuitesHost(controller, controller.agent("site", "host-1", "--read-only"))
    host.dpkg("--install", host.publish("ssl", "1"))
    before = everything_in(host.root)
    check = {**SECURITY, "max_age": "0"}
    assert audited(host, check).startswith("in-sync")
    host.release("security", "ssl", "2")
    assert audited(host, check) == "out-of-sync: 1 security update pending: ssl"
    assert everything_in(host.root) == before


@pytest.mark.heavy
def test_holds_pins_and_half_installed_packages(host):
    names = "app", "lib", "pinned", "free"
    host.dpkg("--install", *(host.publish(name, "1") for name in names))
    for name in names:
        host.release("updates", name, "2", **({"Depends": "lib (>= 2)"} if name == "app" else {}))
    host.tool("apt-mark", "hold", "lib")
    host.agent.write("/etc/apt/preferences.d/pin",
                     "Package: pinned\nPin: version 2\nPin-Priority: -1\n")
    assert "1 update pending: free; 2 updates held back: app, lib; release" in audited(host, ALL)
    assert "the update of app, lib is held back" in host.refusal(**ALL)

    check = {**ALL, "ignore_held": True}
    host.dpkg("--unpack", host.repository / "free_2_all.deb")
    assert audited(host, check) == "out-of-sync: 1 package only partly installed: free"
    host.fix(**check)
    assert host.versions() == {"app": "1", "lib": "1 hold ok installed", "pinned": "1", "free": "2"}
    assert audited(host, check).endswith("2 updates held back and ignored: app, lib")

    host.release("updates", "free", "3", Conflicts="pinned")
    assert "would also remove pinned" in host.refusal(**check, max_age="0")


def test_a_restart_that_is_owed_is_mended_by_the_reboot(lab, host):
    program = host.agent.path("/usr/bin/till")
    program.parent.mkdir(parents=True)
    shutil.copy(shutil.which("sleep"), program)
    till = lab.spawn("till", [program, "infinity"])
    wait_for(lambda: os.readlink(f"/proc/{till.pid}/exe") == str(program))
    program.unlink()
    assert audited(host, ALL) == ("out-of-sync: 1 program still running replaced code: till; "
                                  "restart each, or roll this check out with `reboot: if-needed`")
    assert "`reboot: if-needed`" in host.refusal(**ALL)
    assert host.agent.path(BOOT_ID).read_text() == "first\n"

    # The reboot ends that process, as a real one would.
    host.agent.write("/doomed", str(till.pid))
    host.fix(**ALL, reboot="if-needed")
    assert host.agent.path(BOOT_ID).read_text() != "first\n"
    till.wait()
    host.agent.write("/run/reboot-required", "")
    host.controller.wait_reason("site", "it", "out-of-sync", "/run/reboot-required exists")


ADVISORY = """<updates><update from="tests" status="stable" type="security" version="1">
<id>TEST-1</id><title>a test</title><pkglist><collection>
<package name="ssl" version="2" release="1" epoch="0" arch="noarch"><filename>x</filename></package>
</collection></pkglist></update></updates>"""


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="dnf installs only as root")
def test_dnf_updates_are_found_installed_and_undone(controller):
    host = DnfHost(controller, controller.agent("site"))
    host.rpm("--install", host.publish("ssl", "1"), host.publish("editor", "1"))
    host.agent.path("/etc/dnf/modules.d").mkdir(parents=True)  # Any transaction makes this.
    before = host.state()
    for name, version in ("ssl", "2"), ("ssl", "3"), ("editor", "2"):
        host.publish(name, version)
    host.write_index()
    assert "no repository of this host marks" in audited(host, SECURITY)

    advisory = host.agent.folder / "updateinfo.xml"
    advisory.write_text(ADVISORY)
    run("modifyrepo_c", advisory, host.repository / "repodata")
    check = {**SECURITY, "max_age": "0"}
    assert audited(host, check) == "out-of-sync: 1 security update pending: ssl.noarch"
    rollout = host.fix(**check)
    assert host.versions() == {"ssl": "3", "editor": "1"}
    host.undo(rollout)
    assert host.state() == before

    host.rpm("--upgrade", host.repository / "noarch/ssl-2-1.noarch.rpm")
    assert audited(host, check).startswith("in-sync")
    host.agent.write("/etc/dnf/dnf.conf", "[main]\nexcludepkgs=editor\nskip_if_unavailable=1\n")
    assert "1 update pending: ssl.noarch; 1 update held back: editor.noarch" in audited(host, ALL)
    shutil.rmtree(host.repository)
    reason = audited(host, check)
    assert reason.startswith("unknown") and "cannot be refreshed" in reason


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="rpm installs only as root")
def test_a_read_only_agent_has_dnf_write_nothing_on_its_host(controller):
    host = DnfHost(controller, controller.agent("site", "host-1", "--read-only"))
    host.rpm("--install", host.publish("ssl", "1"))
    host.publish("ssl", "2")
    host.write_index()
    before = set(everything_in(host.root))
    assert audited(host, ALL) == "out-of-sync: 1 update pending: ssl.noarch"
    assert set(everything_in(host.root)) == before
