"""A Debian machine for what must not happen on ours: a debootstrap root that boots systemd."""
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ..namespace import Namespace
from ..process import program
from ..waiting import wait_for

# It sees only its own processes, mounts, network and cgroups, and can set up the kernel only for
# that network.
BOOT = """
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,rw proc/sys/net
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount --bind dev dev
pivot_root . mnt
umount --lazy /mnt
exec env -i container=muster setpriv \
    --bounding-set=-sys_time,-sys_module,-sys_boot,-sys_rawio,-audit_control,-audit_read,-syslog \
    /lib/systemd/systemd --unit=lab.target
"""
AGENT_PROGRAMS = "muster-agent", "muster-worker", "muster-worker-full"
BARE = "[Unit]\nDefaultDependencies=no\nStartLimitIntervalSec=0\n"
BOOTED = BARE + "After={units}\n[Service]\nType=oneshot\nExecStart=touch /booted\n"


def output(*argv):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def release_and_mirror():
    """This machine's own, so that our programs run in a root that is made from them."""
    release = output("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {release}")
    return release, mirrors.split()[0]


def pristine_root():
    """Made once, in the build folder."""
    release, mirror = release_and_mirror()
    root = Path(program("muster")).parents[1] / f"debian-{release}"
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            draft = root.with_suffix(".draft")
            output("rm", "-rf", "--one-file-system", draft)
            output("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=systemd",
                   release, draft, mirror)
            draft.rename(root)
    return root


def make_root(root, units, files, programs):
    output("cp", "-a", pristine_root(), root)
    for name in programs:
        shutil.copy(program(name), root / "usr/bin")
        for library in re.findall(r"=> /(\S+)", output("ldd", program(name))):
            shutil.copy(f"/{library}", root / library)
    names = " ".join(units)
    units = {**units, "booted.service": BOOTED.format(units=names),
             "lab.target": BARE + f"Wants=booted.service {names}\n"}
    for name, text in units.items():
        (root / "etc/systemd/system" / name).write_text(text)
    for path, text in files.items():
        (root / path.lstrip("/")).write_text(text)


@contextlib.contextmanager
def own_cgroup(lab):
    """A new one below ours, so that systemd has a tree to itself."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("needs root and debootstrap")
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.MULTILINE)
    if not mounts:
        pytest.skip("needs a writable cgroup2")
    [ours] = re.findall(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    path = Path(mounts[0] + ours, lab.folder.name)
    path.mkdir()
    try:
        yield path
    finally:
        wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text())
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


class Machine:
    def __init__(self, lab, cgroup, units, files, programs):
        self.root = lab.folder / "root"
        make_root(self.root, units, files, programs)
        self.network = Namespace(lab, "net")
        self.network.run("ip", "link", "set", "lo", "up")
        self.controller = None
        self.boot = lab.spawn("systemd", [
            *self.network.wrapper, "sh", "-c", 'echo $$ >"$0"; exec "$@"', cgroup / "cgroup.procs",
            "unshare", "--pid", "--kill-child", "--mount", "--cgroup", "--uts", "--ipc",
            "sh", "-ec", BOOT, self.root])

    def enter(self):
        wait_for(lambda: (self.root / "booted").exists() or not self.boot.running)
        assert self.boot.running, self.boot.log
        init = Path(f"/proc/{self.boot.pid}/task/{self.boot.pid}/children").read_text().strip()
        self.wrapper = ["nsenter", f"--target={init}", "--all"]

    def run(self, *argv):
        return output(*self.wrapper, *argv).strip()

    def cli(self, *args, status=0, stdin=""):
        # The controller's port is in the other network; its socket is not.
        return self.controller.cli(*args, status=status, stdin=stdin, env={
            "MUSTER_URL": None, "MUSTER_CONFIG": self.controller.data / "client.yaml"})

    def manage(self, *controller_args, agent_args=(), subcloud="site", host="host-1"):
        """Start a controller beside it, and on it an agent."""
        self.controller = self.boot.lab.controller(*controller_args, wrapper=self.network.wrapper)
        token = self.cli("join-token", "create", "--subcloud", subcloud).stdout.strip()
        self.run("systemd-run", "--unit=agent", "--property=DefaultDependencies=no", "muster-agent",
                 "--state=/var/lib/muster-agent", f"--name={host}", f"--join={token}", *agent_args)
        self.cli("wait", "--for", "online")

    def audited(self, check):
        self.cli("audit", "--wait")
        seen = self.cli("subcloud", "show", "site", "-o", "json").json["checks"][check]
        return f"{seen['status']}: {seen['reason']}"


@contextlib.contextmanager
def booted_machine(lab, units=None, files=None, programs=AGENT_PROGRAMS):
    """`units` and `files` map names and paths to text. The units have started on entry.
    `programs` are copied in from the build, with their libraries."""
    with own_cgroup(lab) as cgroup:
        machine = Machine(lab, cgroup, units or {}, files or {}, programs)
        try:
            machine.enter()
            yield machine
        finally:
            machine.boot.kill()
