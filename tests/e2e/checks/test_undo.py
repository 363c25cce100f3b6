"""Saving and undoing each kind of fix on a real agent. Most tests play the controller, so as to
send each fix alone. rollouts/test_undo_faults.py has whole rollouts."""
import base64
import hashlib
import json
import os
import secrets
import signal
import socket
import stat
import struct
import subprocess
from contextlib import ExitStack

import pytest

from harness import Namespace, wait_for
from harness.namespace import SmallDisk
from harness.wire import Wire, controller_credentials

STEP = "5" * 32
BOOT_ID = "/proc/sys/kernel/random/boot_id"
NEW_BOOT = f"echo >>../reboots; echo boot-$$ >.{BOOT_ID}"

# A service that dies at its start unless the file `conf` says "good".
START = """test ! -s pid || kill "$(cat pid)"; cp conf loaded
    sh -c 'grep -q good conf && exec sleep 600' >/dev/null 2>&1 & echo $! >pid"""
SERVICE = {"pid": ["cat", "pid"], "restart": ["sh", "-c", START], "watch": ["/conf"],
           "ready": ["grep", "-q", "good", "loaded"]}


class Host:
    def __init__(self, lab, stack, *args, **options):
        self.stack = stack
        controller = lab.controller()
        self.agent = controller.agent("site", "host-1", *args, files={BOOT_ID: "first"}, **options)
        self.path, self.write = self.agent.path, self.agent.write
        self.credentials = controller_credentials(controller)
        controller.stop()
        self.listener = stack.enter_context(
            socket.create_server(("127.0.0.1", controller.agent_port)))
        self.agent.kill()
        self.boot()

    def boot(self):
        self.agent.start()
        while True:
            try:
                self.wire = self.stack.enter_context(Wire.answer(self.listener, self.credentials))
                epoch = self.wire.expect("hello")["epoch"]
                break
            except (OSError, AssertionError):
                continue  # That was the killed agent's connection.
        self.wire.send("welcome", protocol=1, epoch=epoch, wall_ms=0)
        self.wire.send("configure", settings={"period_ms": 1000, "link_timeout_ms": 600_000})

    def begin(self, kind, given, **keys):
        fix = secrets.token_hex(16)
        self.wire.send("fix", id=fix, check="it", kind=kind, input=given, timeout_ms=60_000, **keys)
        return fix

    def result(self, outcome="done"):
        while (result := self.wire.expect("fix_result", "lease_state"))["type"] != "fix_result":
            pass
        assert result["outcome"] == outcome, result
        return result

    def fix(self, kind, given, outcome="done", step=None, **keys):
        self.begin(kind, given, step={"id": STEP, **(step or {})}, **keys)
        return self.result(outcome)

    def put(self, path, content, outcome="done", step=None, **more):
        given = {"path": path, "sha256": hashlib.sha256(content.encode()).hexdigest(),
                 "content_base64": base64.b64encode(content.encode()).decode(), **more}
        return self.fix("file", given, outcome, step)

    def undo(self, outcome="done"):
        self.begin("undo", {"step": STEP})
        return self.result(outcome)

    def refusal(self):
        result = self.undo("failed")
        assert result["untouched"]
        return result["error"]

    def tree(self):
        """All that an undo promises to bring back."""
        def describe(path):
            status = path.lstat()
            content = (os.readlink(path) if path.is_symlink() else
                       path.read_bytes() if path.is_file() else None)
            extended = {name: os.getxattr(path, name, follow_symlinks=False)
                        for name in os.listxattr(path, follow_symlinks=False)}
            return status.st_mode, status.st_uid, status.st_gid, content, extended
        return {path: describe(path) for path in self.agent.root.rglob("*")}

    def reboots(self):
        path = self.agent.folder / "reboots"
        return len(path.read_text()) if path.exists() else 0


@pytest.fixture
def make_host(lab):
    with ExitStack() as stack:
        yield lambda *args, **options: Host(lab, stack, *args, **options)


def acl_for(uid):
    """The owner may read and write, and this user may read."""
    entries = [(1, 6, -1), (2, 4, uid), (4, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_files_come_back_as_they_were(make_host):
    host = make_host()
    for name in ("conf", "gone", "mode"):
        path = host.write(f"/etc/{name}", f"old {name}")
        os.setxattr(path, "user.note", name.encode())
        os.setxattr(path, "system.posix_acl_access", acl_for(os.getuid()))
    host.write("/etc/plain", "has no ACL, and must inherit none")
    host.path("/etc/empty").mkdir(mode=0o710)
    os.mkfifo(host.path("/etc/fifo"))
    for name, target in {"link": "/etc/conf", "broken": "../srv/a/b", "stale": "x"}.items():
        host.path(f"/etc/{name}").symlink_to(target)
    os.setxattr(host.path("/etc"), "system.posix_acl_default", acl_for(os.getuid()))
    old = host.tree()

    owner = {"owner": "12:34"} if os.geteuid() == 0 else {}
    host.put("/etc/link", "new", mode="0666", **owner)
    host.put("/etc/broken", "new")
    host.fix("file", {"path": "/etc/mode", "mode": "0400", **owner})
    for name in ("gone", "plain", "empty", "fifo", "stale"):
        host.fix("file", {"path": f"/etc/{name}", "absent": True})
    assert host.path("/srv/a/b").read_text() == host.path("/etc/conf").read_text() == "new"

    os.setxattr(host.path("/etc/conf"), "user.note", b"mine")
    assert "/etc/conf has different extended attributes since the fix" in host.refusal()
    os.setxattr(host.path("/etc/conf"), "user.note", b"conf")
    host.undo()
    assert host.tree() == old


def test_a_command_is_undone_once_and_its_edits_are_the_steps_own(make_host):
    host = make_host()
    conf = host.write("/conf", "old")
    host.put("/conf", "new")
    for _ in ("first phase", "second phase"):
        host.fix("command", {"run": ["sh", "-c", "echo more >>conf"]},
                 step={"undo": ["sh", "-c", "cat conf >>seen"]})
    assert "unsaved" not in host.fix("command", {"run": ["true"]}, step={"hook": True})
    host.undo()
    host.undo()
    assert (conf.read_text(), host.path("seen").read_text()) == ("old", "newmore\nmore\n")

    lasting = {"run": ["touch", "done"]}
    assert host.fix("command", lasting, "failed", step={"lease_ms": 600_000})["untouched"]
    assert not host.path("done").exists()
    assert 'no "undo"' in host.fix("command", lasting)["unsaved"]
    assert "the step was not saved" in host.refusal()


def test_the_edits_of_a_killed_fix_or_undo_are_the_steps_own_too(make_host):
    host = make_host()
    conf = host.write("/conf", "old")
    host.put("/conf", "new")
    edit_and_die = ["sh", "-c", "echo more >>conf; kill -9 $PPID"]
    host.fix("command", {"run": edit_and_die}, "failed", step={"undo": edit_and_die})
    left = conf.read_text()

    conf.write_text("mine")
    host.fix("command", {"run": edit_and_die}, "failed", step={"undo": edit_and_die})
    assert "/conf has been changed" in host.refusal()

    conf.write_text(left)
    assert "is not run twice" in host.undo("failed")["error"]
    assert conf.read_text() == "old"


def test_a_service_that_the_fix_killed_runs_again_with_its_old_files(make_host):
    host = make_host()
    host.write("/conf", "good")
    host.begin("service", SERVICE)
    host.result()
    try:
        host.put("/conf", "bad")
        assert "untouched" not in host.fix("service", SERVICE, "failed")
        assert host.path("loaded").read_text() == "bad"
        host.undo()
        assert host.path("loaded").read_text() == "good"
    finally:
        os.kill(int(host.path("pid").read_text()), signal.SIGKILL)


def test_what_a_failed_undo_has_edited_does_not_stop_the_next(make_host):
    host = make_host()
    host.write("/conf", "good")
    host.put("/conf", "good too")
    restart = f"echo >>conf; test ! -e hindered || exit 1; {START}"
    service = {**SERVICE, "restart": ["sh", "-c", restart]}
    subprocess.run(["sh", "-c", START], cwd=host.agent.root, check=True)
    host.fix("service", service)
    hindrance = host.write("/hindered", "")
    host.undo("failed")
    hindrance.unlink()
    host.undo()
    assert host.path("/loaded").read_text() == "good\n"
    os.kill(int(host.path("/pid").read_text()), signal.SIGKILL)


def test_a_certificate_and_its_key_go_back_before_the_reload(lab, make_host):
    host = make_host()
    host.write("/cert", "old certificate,")
    host.write("/key", "old key", mode=0o644)
    fix = host.begin("certificate", {"cert_file": "/cert", "key_file": "/key", "names": ["a.test"],
                                     "reload": ["sh", "-c", "cat cert key >loaded"]},
                     step={"id": STEP})
    chain, key = host.credentials
    signed = subprocess.run(["openssl", "x509", "-req", "-CA", chain, "-CAkey", key], text=True,
                            input=host.wire.expect("sign")["csr"], capture_output=True, check=True)
    host.wire.send("signed", fix=fix, certificate=signed.stdout)
    host.result()
    assert "PRIVATE KEY" in host.path("loaded").read_text()
    assert stat.S_IMODE((host.agent.state / "saved").stat().st_mode) == 0o700

    host.undo()
    assert host.path("loaded").read_text() == "old certificate,old key"
    assert stat.S_IMODE(host.path("/key").stat().st_mode) == 0o644


def test_a_reboot_is_done_only_if_the_host_asks_for_one(make_host):
    host = make_host("--reboot-command", NEW_BOOT)

    def reboots_with(path, content=""):
        before, sign = host.reboots(), host.write(path, content, mode=0o755)
        host.fix("reboot", {"if_needed": True})
        sign.unlink()
        return host.reboots() > before

    host.write("/proc/sys/kernel/osrelease", "6.1.0-9-amd64\n")
    assert not reboots_with("/boot/vmlinuz-6.1.0-9-amd64")
    assert not reboots_with("/boot/vmlinuz-6.1.0-10-cloud-amd64")
    assert reboots_with("/boot/vmlinuz-6.1.0-10-amd64")
    assert reboots_with("/run/reboot-required")
    assert reboots_with("/usr/bin/needs-restarting", "#!/bin/sh\necho Reboot is required; exit 1")
    assert not reboots_with("/usr/bin/dnf", "#!/bin/sh\necho No such command >&2; exit 1")


def test_a_service_that_needs_the_reboot_does_not_hold_it_up(make_host):
    host = make_host("--reboot-command", NEW_BOOT)
    host.write("/pid", str(os.getpid()))
    host.fix("service", {"pid": ["cat", "pid"], "restart": ["false"]}, "failed")
    host.fix("reboot", {})
    assert "the restart command exited with 1" in host.undo()["output"]
    assert host.reboots() == 2


@pytest.mark.parametrize("by", ["controller", "guard"])
def test_an_undo_ends_well_across_its_own_reboot(lab, make_host, by):
    # The first reboot is over at once. The test carries out the second, which is the undo's.
    host = make_host("--reboot-command",
                     f"if test -e ../reboots; then echo $PPID >../worker; else {NEW_BOOT}; fi")
    conf, worker = host.write("/conf", "old"), host.agent.folder / "worker"
    host.put("/conf", "new", step={"lease_ms": 600_000})
    host.fix("reboot", {}, step={"lease_ms": 500 if by == "guard" else 600_000})
    fix = by == "controller" and host.begin("undo", {"step": STEP})
    pid = int(wait_for(lambda: worker.exists() and worker.read_text()))
    assert conf.read_text() == "old"

    host.agent.kill()
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    lab.kill_guards()
    worker.unlink()
    host.write(BOOT_ID, "third")
    host.boot()
    if fix:
        host.wire.send("ask_fix", id=fix)
        host.result()
    else:
        while (state := host.wire.expect("lease_state")["state"]) == "undoing":
            pass
        assert state == "undone"
    assert not worker.exists()


def test_a_host_that_cannot_reboot_says_so_and_copies_expire_unasked(make_host):
    host = make_host("--saved-age", "1s", "--saved-size", "1kB")
    result = host.fix("reboot", {}, "failed")
    assert result["untouched"] and "--reboot-command" in result["error"]
    host.write("/conf", "old")
    host.put("/conf", "new")
    wait_for(lambda: not (host.agent.state / "saved" / STEP).exists())
    assert "they have expired" in host.refusal()

    host.write("/large", "x" * 2000)
    result = host.put("/large", "new", "failed", step={"lease_ms": 600_000})
    assert result["untouched"] and "--saved-size allows 1,000" in result["error"]


@pytest.mark.parametrize("flag, value", [("--saved-age", "soon"), ("--saved-size", "1gb")])
def test_a_bad_limit_is_refused(lab, flag, value):
    result = lab.run("muster-agent", "--state", lab.folder / "state", flag, value)
    assert f'{flag}: "{value}" is not a' in result.stderr


def test_a_bind_mount_is_put_back_in_place(lab, make_host):
    private = Namespace(lab, "mount")
    host = make_host(wrapper=private.wrapper)
    source = host.write("/source", "old, and longer than the new")
    private.run("mount", "--bind", source, host.write("/conf", "covered"))
    old = host.tree()
    host.put("/conf", "new", mode="0600")
    assert source.read_text() == "new"
    host.undo()
    assert host.tree() == old


def test_on_a_full_disk_an_undo_does_all_or_nothing(lab, make_host):
    disk = SmallDisk(lab, "256k")
    host = make_host(wrapper=disk.wrapper)
    host.path("/etc").mkdir()
    disk.run("mount", "--bind", disk.path, host.path("/etc"))
    small, large = disk.view / "small", disk.view / "large"
    small.write_text("old")
    large.write_text("old" * 10_000)
    host.put("/etc/large", "new")
    host.put("/etc/small", "new")
    disk.fill()
    assert "no space to put back /etc/large" in host.refusal()
    assert small.read_text() == large.read_text() == "new"

    disk.free()
    large.write_text("old" * 10_000)
    disk.fill()
    host.undo()
    assert small.read_text() == "old"


def test_a_full_state_disk_stops_neither_an_undo_nor_its_hooks(lab, make_host):
    disk = SmallDisk(lab, "1m")
    host = make_host("--state", disk.path / "state", wrapper=disk.wrapper)
    conf = host.write("/conf", "old")
    host.put("/conf", "new")
    disk.fill()
    for _ in range(2):  # Together these notes outgrow the last block of the history.
        host.fix("command", {"run": ["seq", "1000"]}, step={"hook": True})

    (disk.view / "state/fixes.log").unlink()
    (disk.view / "state/fixes.log").mkdir()
    assert "was not started" in host.fix("command", {"run": ["true"]}, "failed")["error"]
    host.undo()
    assert conf.read_text() == "old"


def test_a_dry_run_counts_sources_and_an_undo_is_confirmed_past_a_growing_log(controller):
    agent = controller.agent("site", files={"/log": "first"})
    source = controller.lab.folder / "source"
    source.write_text("x" * 1000)
    controller.apply(json.dumps({"checks": {
        "large": {"kind": "file", "path": "/large", "source": str(source)},
        "small": {"kind": "file", "path": "/small", "content": "x" * 20},
        "log": {"kind": "file", "path": "/log", "mode": "0600"}}}))
    start = ("rollout", "start", "large", "small", "log")
    preview = controller.cli_json(*start, "--dry-run")
    assert preview["download_bytes"] == 1020 and "unsized_files" not in preview

    rollout = controller.cli_json(*start, "--wait")["id"]
    log = agent.write("/log", "second", mode=0o600)
    controller.cli("rollout", "undo", rollout, "--wait")
    assert (log.read_text(), stat.S_IMODE(log.stat().st_mode)) == ("second", 0o644)
    assert list(agent.root.iterdir()) == [log]
