"""The kinds `user` and `sysctl`. The quick tests give an agent a folder in which plain files stand
for the accounts and for the kernel. The heavy one has the real useradd and the real kernel."""
import json
import os
import stat

import pytest

from harness import wait_for
from harness.servers.machine import booted_machine

KEY_A = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMu8q7yxkBMTGIoIVGLLcdMWzhv0QBH4IYEOdvxMbLs2"
KEY_B = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN86JelA84bcnLckblVwB4TLUdwI5VLE+TrnCYUsw3r+"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
RMEM = "/proc/sys/net/ipv4/tcp_rmem"
TABLES = "passwd", "shadow", "group", "gshadow", "subuid", "subgid"


class Operator:
    """Works through the CLI of a controller or a machine, on the one host of `site`."""

    def __init__(self, lab, cli):
        self.folder, self.cli = lab.folder, cli

    def declare(self, kind, **checks):
        checks = {name: {"kind": kind, **keys} for name, keys in checks.items()}
        (self.folder / "fleet.yaml").write_text(json.dumps({"checks": checks}))
        self.cli("apply", "-f", "fleet.yaml", "--prune")

    def start(self, *args):
        """Run a rollout until its step has ended. Returns its id and that step."""
        rollout = self.cli("rollout", *args, "-o", "json").json["id"]

        def ended():
            steps = self.cli("rollout", "show", rollout, "-o", "json").json["steps"]
            return [step for step in steps if step["state"] in ("complete", "failed")]
        return rollout, wait_for(ended)[0]

    def succeed(self, *args):
        rollout, step = self.start(*args)
        assert step["state"] == "complete", step
        return rollout

    def fail(self, *args):
        rollout, step = self.start(*args)
        assert step["state"] == "failed", step
        self.cli("rollout", "abort", rollout, status=None)
        return step["detail"]


def test_a_setting_follows_the_precedence_of_its_files(lab, controller):
    agent = controller.agent("site", files={
        RMEM: "1\t2\t3\n",
        "/usr/lib/sysctl.d/50-a.conf": "; net.ipv4.tcp_rmem = 0\r\n-net/ipv4/tcp_rmem=4 5 6\r\n",
        "/run/sysctl.d/zzz-pattern.conf": "net.*.tcp_rmem = 7\n",
        "/etc/sysctl.d/zzz.conf.bak": "net.ipv4.tcp_rmem = 8\n"})
    operator = Operator(lab, controller.cli)
    operator.declare("sysctl", rmem={"name": "net.ipv4.tcp_rmem", "value": "1 2 3"})

    def says(words):
        controller.wait_reason("site", "rmem", "out-of-sync", words)
    says("for now, but /usr/lib/sysctl.d/50-a.conf sets it to 4 5 6")
    agent.path("/etc/sysctl.d/50-a.conf").symlink_to("/dev/null")
    says("/run/sysctl.d/zzz-pattern.conf sets it to 7")

    agent.write(RMEM, "9\n")
    fix = operator.succeed("start", "rmem")
    own = agent.path("/etc/sysctl.d/zz-muster-net.ipv4.tcp_rmem.conf")
    assert agent.path(RMEM).read_text() == "1 2 3\n"
    assert own.read_text().endswith("\nnet.ipv4.tcp_rmem = 1 2 3\n")

    agent.write("/etc/sysctl.conf", "net.ipv4.tcp_rmem = 0")
    says("/etc/sysctl.conf sets it to 0, and overrides Muster's file")
    assert "/etc/sysctl.conf sets net.ipv4.tcp_rmem to another" in operator.fail("start", "rmem")
    agent.path("/etc/sysctl.conf").unlink()

    agent.write(RMEM, "5\n")
    assert "net.ipv4.tcp_rmem has been changed since" in operator.fail("undo", fix)
    agent.write(RMEM, "1 2 3\n")
    operator.succeed("undo", fix)
    assert agent.path(RMEM).read_text() == "9\n" and not own.exists()

    # What a boot has set is nobody's edit, and must not stand in the way of the rest.
    fix = operator.succeed("start", "rmem")
    agent.write(BOOT_ID, "second\n")
    agent.write(RMEM, "5\n")
    operator.start("undo", fix)
    assert agent.path(RMEM).read_text() == "5\n" and not own.exists()


def test_keys_are_never_read_or_written_through_a_link(lab, controller):
    uid, gid = (os.getuid(), os.getgid()) if os.getuid() else (1234, 1234)
    agent = controller.agent("site", files={
        "/etc/passwd": f"root:x:0:0::/root:\noperator:x:11:0::/root:\n"
                       f"ops:x:{uid}:{gid}::/home/ops:/bin/sh\n", "/etc/group": f"ops:x:{gid}:\n",
        "/private/authorized_keys": KEY_A + "\n", "/var/home/ops/.profile": ""})
    for path in agent.root, agent.path("/var/home/ops"):
        path.chmod(0o755)
    agent.path("/home").symlink_to("/var/home")
    folder, private = agent.path("/var/home/ops/.ssh"), agent.path("/private/authorized_keys")
    keys, before = folder / "authorized_keys", private.stat()
    operator = Operator(lab, controller.cli)
    operator.declare("user", ops={"name": "ops", "ssh_keys": [KEY_A + " me\r\n"]})

    def says(words):
        controller.wait_reason("site", "ops", "out-of-sync", words)
    says("lacks key 1 of ssh_keys")
    folder.symlink_to("/private")
    says("/var/home/ops/.ssh is a symbolic link")
    assert "is a symbolic link; remove it first" in operator.fail("start", "ops")

    folder.unlink()
    folder.mkdir()
    if uid != os.getuid():
        os.link(private, keys)
        says("is a hard link to someone else's file")
        keys.unlink()
    keys.symlink_to("/private/authorized_keys")
    says("authorized_keys is a symbolic link")
    fix = operator.succeed("start", "ops")
    assert keys.read_text().endswith(f"\n{KEY_A} me\n")
    assert [(path.lstat().st_mode, path.lstat().st_uid) for path in (folder, keys)] == [
        (stat.S_IFDIR | 0o700, uid), (stat.S_IFREG | 0o600, uid)]
    operator.succeed("undo", fix)
    assert keys.is_symlink() and folder.stat().st_uid == os.getuid()
    assert private.read_text() == KEY_A + "\n" and private.stat()[:6] == before[:6]

    keys.unlink()
    keys.write_text(f"# mine\r\n\r\n  {KEY_A.replace(' ', '   ')}\r\n{KEY_B}")
    says("the user ops has an unlisted key in line 4")

    folder.parent.chmod(0o777)
    says("has mode 0777, so sshd may ignore its keys")
    folder.parent.chmod(0o755)
    keys.rename(folder / "authorized_keys2")
    says("sshd may also take keys from /var/home/ops/.ssh/authorized_keys2")

    for words, check in {"authorized_keys2; remove it": {"ssh_keys": []},
                         'this host has no group "wheel"': {"groups": ["wheel"]},
                         "the shell /etc/group is not a program": {"shell": "/etc/group"},
                         "its keys, with root": {"name": "operator", "ssh_keys": [KEY_A]}}.items():
        operator.declare("user", ops={"name": "ops", **check})
        assert words in operator.fail("start", "ops")


def tables(root):
    """Each table's lines. An undo does not keep their order."""
    return {name: sorted((root / "etc" / name).read_bytes().splitlines()) for name in TABLES}


def create_change_and_delete_users(machine, operator):
    machine.run("groupadd", "crew")
    before, home = tables(machine.root), machine.root / "home/ops"
    operator.declare(
        "user", ops={"name": "ops", "groups": ["adm"], "shell": "/bin/bash", "ssh_keys": [KEY_A]},
        app={"name": "app", "system": True, "uid": 321, "home": "/srv/apps/app"},
        crew={"name": "crew"})
    fix = operator.succeed("start", "ops", "app", "crew")
    assert machine.run("id", "-nG", "ops") == "ops adm" and machine.run("id", "-u", "app") == "321"
    assert machine.run("stat", "-c", "%U %a", "/home/ops/.ssh/authorized_keys") == "ops 600"
    assert machine.run("getent", "shadow", "ops").startswith("ops:*:")
    (home / "notes").write_text("mine")
    (home / ".bashrc").write_text("edited")
    operator.succeed("undo", fix)
    assert tables(machine.root) == before
    assert sorted(os.listdir(home)) == [".bashrc", "notes"]
    assert os.listdir(machine.root / "home") == ["ops"] and not os.listdir(machine.root / "srv")

    machine.run("useradd", "-m", "-G", "audio", "-c", "Zoë,1", "-p", "$6$salt$hash", "-e",
                "2099-01-01", "zoe")
    machine.run("chage", "--lastday=0", "--maxdays=90", "zoe")
    before = tables(machine.root)
    operator.declare("user", zoe={"name": "zoe", "groups": ["adm", "audio"], "shell": "/bin/bash"})
    fix = operator.succeed("start", "zoe")
    assert machine.run("id", "-nG", "zoe") == "zoe adm audio"
    operator.succeed("undo", fix)
    assert tables(machine.root) == before

    # The new user gets the number that the old one has just given up.
    operator.declare("user", a={"name": "zoe", "absent": True}, b={"name": "heir"})
    fix = operator.succeed("start", "a", "b")
    assert machine.run("stat", "-c", "%U", "/home/zoe/.bashrc") == "heir"
    operator.succeed("undo", fix)
    assert tables(machine.root) == before
    assert not machine.run("sh", "-c", "grep -rlF 'salt$hash' /var/lib/muster-agent || true")

    operator.declare("user", a={"name": "zoe", "absent": True})
    machine.run("systemd-run", "--unit=busy", "--property=DefaultDependencies=no", "--uid=zoe",
                "--service-type=exec", "sleep", "infinity")
    assert "end the user's processes first" in operator.fail("start", "a")
    machine.run("systemctl", "stop", "busy")

    machine.run("useradd", "--non-unique", "--uid=0", "toor")
    operator.declare("user", toor={"name": "toor", "absent": True})
    assert "has uid 0" in operator.fail("start", "toor")


def set_the_real_kernel(machine, operator):
    assert not machine.run("find", "/proc/sys", "-type", "f", "-writable", "!", "-path", "*/net/*")
    machine.network.run("ip", "link", "add", "v.100", "type", "veth", "peer", "name", "w")
    link, folder = "/proc/sys/net/ipv4/conf/v.100/arp_ignore", machine.root / "etc/sysctl.d"
    old, files = machine.run("cat", RMEM, link), os.listdir(folder)

    # The kernel takes the first number of each before it stumbles.
    for value, words in {"8192 x 3": "the kernel", "8192": "give the value as sysctl"}.items():
        operator.declare("sysctl", rmem={"name": "net.ipv4.tcp_rmem", "value": value})
        assert words in operator.fail("start", "rmem")
        assert (machine.run("cat", RMEM, link), os.listdir(folder)) == (old, files)

    operator.declare("sysctl", rmem={"name": "net.ipv4.tcp_rmem", "value": "8192 65536 1048576"},
                     arp={"name": "net/ipv4/conf/v.100/arp_ignore", "value": 2})
    (folder / "99-rival.conf").write_text("net.ipv4.conf.v/100.arp_ignore = 1\n")
    (folder / "zzz.conf").write_text("net.ipv4.conf.v*.arp_ignore = 1\n")
    fix = operator.succeed("start", "rmem", "arp")
    new = "8192\t65536\t1048576\n2"
    assert machine.run("cat", RMEM, link) == new

    machine.run("sh", "-c", f"echo 4096 >{RMEM}; echo 0 >{link}")
    machine.run("/lib/systemd/systemd-sysctl", "--prefix=/net")
    assert machine.run("cat", RMEM, link) == new
    operator.succeed("undo", fix)
    assert machine.run("cat", RMEM, link) == old and not list(folder.glob("*muster*"))


def keep_to_another_root(machine, operator):
    """That root's /home is an absolute link, which would lead --prefix out of it."""
    machine.run("sh", "-ec", "mkdir -p /other/srv; cp -a /etc /other; ln -s /srv /other/home")
    machine.run("useradd", "--root", "/other", "--password=", "open")
    machine.run("systemctl", "stop", "agent")
    machine.run("systemd-run", "--unit=other", "--property=DefaultDependencies=no", "muster-agent",
                "--state=/var/lib/muster-agent", "--name=host-1", "--root=/other")
    own, other = tables(machine.root), tables(machine.root / "other")
    operator.declare("user", a={"name": "zoe", "absent": True}, c={"name": "open", "absent": True},
                     b={"name": "guest", "groups": ["adm"], "ssh_keys": [KEY_B]})
    fix = operator.succeed("start", "a", "b", "c")
    assert KEY_B in (machine.root / "other/srv/guest/.ssh/authorized_keys").read_text()
    assert "zoe" not in (machine.root / "other/etc/passwd").read_text()
    assert tables(machine.root) == own and not os.listdir(machine.root / "srv")
    operator.succeed("undo", fix)
    assert (tables(machine.root), tables(machine.root / "other")) == (own, other)
    assert not os.listdir(machine.root / "other/srv")


@pytest.mark.heavy
def test_real_users_and_settings(lab):
    with booted_machine(lab) as machine:
        machine.manage()
        operator = Operator(lab, machine.cli)
        create_change_and_delete_users(machine, operator)
        set_the_real_kernel(machine, operator)
        keep_to_another_root(machine, operator)
