"""The fix of the kind `package` and its undo, by the real apt and dnf in an agent's root."""
import fcntl
import json
import os
import shutil

import pytest

from harness import wait_for
from harness.packages import AptHost, DnfHost

COMMAND = {"kind": "command", "run": ["test", "-e", "on"], "fix": ["touch", "on"],
           "undo": ["rm", "on"]}


@pytest.fixture
def host(controller):
    return AptHost(controller, controller.agent("site"))


def test_apt_installs_upgrades_downgrades_and_removes(host):
    for version in "1", "2", "3":
        host.publish("lib", version)
        host.publish("app", version, Depends=f"lib (= {version})",
                     conffiles={"etc/app.conf": version}, scripts={"postinst": "touch configured"})
    hook = host.agent.folder / "hook-ran"
    host.agent.write("/etc/apt/apt.conf.d/hook", f'DPkg::Post-Invoke {{"touch {hook}"}};')

    host.fix(name="app", version=">= 1, < 3")
    assert (host.versions(), host.automatic()) == ({"app": "2", "lib": "2"}, ["lib"])
    assert host.agent.path("/configured").exists() and not hook.exists()

    conf = host.agent.write("/etc/app.conf", "edited")
    host.fix(name="app", version="1")
    assert (host.versions(), conf.read_text()) == ({"app": "1", "lib": "1"}, "edited")

    assert "removing lib would also remove app" in host.refusal(name="lib", absent=True)
    host.fix(name="app", absent=True)
    assert host.versions() == {"app": "1 deinstall ok config-files", "lib": "1"}


@pytest.mark.heavy
def test_apt_refuses_by_name_and_touches_nothing(host):
    host.dpkg("--install", host.publish("lib", "1"), host.publish("app", "1"))
    host.publish("lib", "2")
    host.publish("app", "2", Depends="lib (>= 2)")
    host.publish("rival", "1", Conflicts="app")
    assert 'no version of app meets ">= 3"; the repositories have 2, 1' in host.refusal(
        name="app", version=">= 3")
    assert "installing rival would also remove app" in host.refusal(name="rival")
    for name in "riv.l", "app-", "rival+":
        assert f"has the package {name}" in host.refusal(name=name)

    host.tool("apt-mark", "hold", "lib")
    for keys in {"name": "lib", "version": "2"}, {"name": "app", "version": "2"}:
        assert "the package lib is on hold" in host.refusal(**keys)


@pytest.mark.heavy
def test_apt_waits_for_the_lock_repairs_a_crash_and_refreshes_stale_lists(host):
    old = host.publish("lib", "1")
    host.dpkg("--unpack", host.publish("torn", "1"), host.publish("app", "1", Depends="lib"))
    host.tool("apt-get", "update")
    host.withdraw(old)
    host.publish("lib", "2")
    with host.agent.path("/var/lib/dpkg/lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        rollout = host.start(name="app")
        host.agent.wait_log("which holds /var/lib/dpkg/lock-frontend")
    host.finish(rollout)
    assert host.versions() == {"app": "1", "lib": "2", "torn": "1"}


def test_an_undo_needs_no_repository_and_leaves_no_trace(host):
    """Each old version is secured in another way, and a file has moved to a new package."""
    cached = host.publish("cached", "1:1")
    repacked = host.publish("app", "1", Depends="cached, offered", files={"usr/share/moved": "1"},
                            conffiles={"etc/app.conf": "1", "etc/plain.conf": "1"},
                            scripts={"postinst": "cat etc/plain.conf etc/app.d/* >seen || true"})
    host.dpkg("--install", cached, repacked, host.publish("offered", "1"))
    host.tool("apt-mark", "auto", "cached", "offered")
    shutil.copy(cached, host.agent.path("/var/cache/apt/archives"))
    host.withdraw(cached, repacked)
    host.agent.path("/usr/share/cached/version").unlink()  # A repack would not bring it back.
    host.agent.path("/usr/share/offered/version").unlink()
    conf = host.agent.write("/etc/app.conf", "edited")
    host.agent.write("/etc/data.conf", "here before its package")
    host.publish("cached", "1:2")
    host.publish("offered", "2")
    host.publish("data", "2", Replaces="app (<< 2)", Breaks="app (<< 2)",
                 files={"usr/share/moved": "2"}, conffiles={"etc/data.conf": "2"})
    newer = host.publish("app", "2", Depends="cached (>= 1:2), offered (>= 2), data", conffiles={
        "etc/app.conf": "2", "etc/plain.conf": "2", "etc/app.d/bad.conf": "2"})
    versions, files, automatic = host.state()

    rollout = host.fix(name="app", version="2")
    assert host.versions() == {"app": "2", "cached": "1:2", "offered": "2", "data": "2"}
    newer = shutil.copy(newer, host.agent.folder)
    shutil.rmtree(host.repository)
    host.undo(rollout)
    for name, version in ("cached", b"1:1"), ("offered", b"1"):
        files[f"usr/share/{name}/version"] = (0o100755, version)
    assert host.state() == (versions, files, automatic)
    assert host.agent.path("/seen").read_text() == "1"

    host.dpkg("--force-depends,confold", "--install", newer)
    assert conf.read_text() == "edited"  # The repacked version did not adopt the edit.


@pytest.mark.heavy
def test_a_failed_upgrade_is_undone_unless_the_old_version_cannot_be_secured(host):
    old = host.publish("app", "1", files={"usr/share/pipe": ""})
    host.dpkg("--install", old)
    host.publish("lib", "2")
    host.publish("app", "2", Depends="lib", scripts={"postinst": "exit 1"})
    before = host.state()
    host.finish(host.start("--undo", name="app", version="2"), "undone")
    assert host.state() == before

    host.withdraw(old)
    host.agent.path("/usr/share/pipe").unlink()
    os.mkfifo(host.agent.path("/usr/share/pipe"))
    assert "app 1 is neither in apt's cache nor in a repository" in host.refusal(
        "--undo", name="app", version="2")


@pytest.mark.heavy
def test_an_undo_refuses_if_the_packages_have_changed_since(host):
    host.dpkg("--install", host.publish("app", "1", conffiles={"etc/app.conf": "1"}))
    new = host.publish("app", "2", conffiles={"etc/app.conf": "2"})
    before = host.state()
    rollout = host.fix(name="app", version="2")

    def refusal():
        state = host.state()
        detail = host.undo(rollout, "failed")
        assert host.state() == state
        return detail

    host.dpkg("--install", host.publish("app", "3", conffiles={"etc/app.conf": "2"}))
    assert "the package app has been changed since: it is 3, not 2" in refusal()
    host.dpkg("--install", new, host.publish("plugin", "1", Depends="app (>= 2)"))
    assert "the package plugin has come to depend" in refusal()
    host.dpkg("--purge", "plugin")
    host.undo(rollout)
    assert host.state() == before

    host.undo(host.fix(name="app", absent=True))
    assert host.state() == before


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="dnf installs only as root")
def test_dnf_fixes_refuses_and_is_undone(controller):
    host = DnfHost(controller, controller.agent("site"))
    host.publish("lib", "1")
    host.publish("app", "1", "Requires: lib = 1")
    host.write_index()
    host.fix(name="app")
    host.agent.write("/etc/app.conf", "edited")
    before = host.state()
    assert before[0] == {"app": "1", "lib": "1"}

    host.publish("lib", "2")
    host.publish("extra", "2")
    host.publish("app", "2", "Requires: lib = 2, extra")
    host.write_index()
    assert "the repositories have 1-1, 2-1" in host.refusal(name="app", version="> 2")
    assert "removing lib would also remove app" in host.refusal(name="lib", absent=True)
    host.agent.write("/etc/dnf/dnf.conf", "[main]\nexcludepkgs=app\n")
    assert "the package app is held" in host.refusal(name="app", version="2")
    shutil.rmtree(host.agent.path("/etc/dnf"))

    host.undo(host.fix(name="app", absent=True))
    assert host.state() == before
    rollout = host.fix(name="app", version=">= 2")
    assert host.versions() == {"app": "2", "lib": "2", "extra": "2"}
    assert host.agent.path("/etc/app.conf").read_text() == "edited"
    shutil.rmtree(host.repository)
    host.undo(rollout)
    assert host.state() == before


@pytest.mark.heavy
def test_a_packages_script_does_not_run_outside_the_root_unasked(host):
    host.dpkg_config.unlink()
    host.publish("app", "1", scripts={"preinst": f"touch {host.repository}/escaped"})
    host.finish(host.start(name="app"), "failed")
    assert not (host.repository / "escaped").exists()


@pytest.mark.heavy
def test_the_agents_apt_config_is_read_but_cannot_lead_out_of_the_root(controller, host):
    host.publish("app", "1")
    host.tool("apt-get", "update")
    with host.config.open("a") as config:
        config.write('APT::Install-Suggests "true";\n')
    other = AptHost(controller, controller.agent("other", env={"APT_CONFIG": str(host.config)}))
    other.publish("extra", "2")
    other.publish("app", "2", Suggests="extra")
    other.fix("--select", "subcloud=other", name="app")
    assert (other.versions(), host.versions()) == ({"app": "2", "extra": "2"}, {})


@pytest.mark.heavy
def test_a_step_that_is_killed_inside_dpkg_is_undone_with_its_earlier_fixes(host):
    host.dpkg("--install", host.publish("lib", "1"), host.publish("app", "1"))
    host.publish("lib", "2", conffiles={"etc/lib.conf": "2"})
    host.publish("lib", "3", conffiles={"etc/lib.conf": "3"})
    host.publish("app", "2", Depends="lib (>= 3)", scripts={"preinst": "kill -9 $PPID"})
    before = host.state()
    host.controller.apply(json.dumps({"checks": {
        "lib": {"kind": "package", "name": "lib", "version": ">= 2, != 3"},
        "conf": {"kind": "file", "path": "/etc/lib.conf", "content": "ours"},
        "app": {"kind": "package", "name": "app", "version": "2"}}}))
    rollout = host.controller.cli_json("rollout", "start", "lib", "conf", "app", "--undo")["id"]
    assert "the fix of app failed: apt-get exited with 100" in host.finish(rollout, "undone")
    assert host.state() == before


def roll_out(host, checks):
    host.controller.apply(json.dumps({"checks": checks}))
    return host.controller.cli_json("rollout", "start", *checks, "--undo")["id"]


@pytest.mark.heavy
def test_a_new_version_that_will_not_go_keeps_its_dependencies(host):
    host.dpkg("--install", host.publish("app", "1", scripts={"preinst": "test ! -e hindered"}))
    host.publish("lib", "2")
    host.publish("app", "2", Depends="lib")
    before = host.state()
    rollout = host.fix(name="app", version="2")
    hindrance = host.agent.write("/hindered", "")
    assert "cannot put the packages back" in host.undo(rollout, "failed")
    assert host.versions() == {"app": "2", "lib": "2"}
    hindrance.unlink()
    host.undo(rollout)
    assert host.state() == before


@pytest.mark.heavy
@pytest.mark.parametrize("first", [{}, {"stop": COMMAND}])
def test_an_old_version_is_configured_once_its_file_is_back(host, first):
    scripts = {"postinst": "cat etc/app.conf >>seen; grep -q good etc/app.conf"}
    host.agent.write("/etc/app.conf", "good")
    host.dpkg("--install", host.publish("app", "1", scripts=scripts))
    host.publish("app", "2", scripts=scripts)
    before = host.state()
    host.finish(roll_out(host, {
        **first, "conf": {"kind": "file", "path": "/etc/app.conf", "content": "bad"},
        "app": {"kind": "package", "name": "app", "version": "2"}}), "undone")
    assert host.state() == before
    # A command's undo may need the package, so then it is first tried at once.
    assert host.agent.path("/seen").read_text() == f"goodbad{'bad' if first else ''}good"


@pytest.mark.heavy
def test_an_undo_fails_with_the_trigger_of_another_package(host):
    host.dpkg("--install", host.publish("boot", "1", files={"DEBIAN/triggers": "interest build\n"},
                                        scripts={"postinst": "test ! -e hindered"}))
    activates = {"DEBIAN/triggers": "activate-noawait build\n"}
    host.dpkg("--install", host.publish("app", "1", files=activates))
    host.publish("app", "2", files=activates)
    rollout = host.fix(name="app", version="2")
    host.agent.write("/hindered", "")
    assert "cannot put the packages back" in host.undo(rollout, "failed")


@pytest.mark.heavy
def test_a_service_goes_with_the_package_that_brought_it(host):
    start = ("#!/bin/sh\ntest ! -s pid || kill $(cat pid)\n"
             f"tail --pid={host.agent.pid} -f /dev/null >/dev/null 2>&1 & echo $! >pid\n")
    host.publish("app", "1", files={"usr/bin/start": start},
                 scripts={"postinst": "usr/bin/start", "prerm": "kill $(cat pid); rm pid"})
    before = host.state()
    rollout = roll_out(host, {
        "app": {"kind": "package", "name": "app"},
        "conf": {"kind": "file", "path": "/etc/app.conf", "content": "ours"},
        "daemon": {"kind": "service", "pid": ["cat", "pid"], "restart": ["usr/bin/start"],
                   "watch": ["/etc/app.conf"]}})
    host.finish(rollout)
    host.undo(rollout)
    assert host.state() == before


@pytest.mark.heavy
def test_a_guard_tries_again_when_dpkg_cannot_be_asked(host):
    host.dpkg("--install", host.publish("app", "1"))
    host.publish("app", "2")
    rollout = host.start("--undo", "--soak=1h", "--confirm-within=4s", name="app", version="2")
    wait_for(lambda: host.controller.items(f"/rollouts/{rollout}/steps", state="soaking"))
    with host.agent.path("/var/lib/dpkg/lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # So that the undo cannot be quicker than the damage.
        host.controller.kill()
        status = host.agent.path("/var/lib/dpkg/status")
        whole = status.read_text()
        status.write_text("damaged")
    host.agent.wait_log("will be tried again")
    status.write_text(whole)
    host.agent.wait_log("is undone")
    assert host.versions() == {"app": "1"}
