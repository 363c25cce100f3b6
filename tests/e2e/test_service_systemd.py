"""`unit` against a real systemd, booted in a debootstrap root with namespaces of its own."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Namespace, program, wait_for

pytestmark = pytest.mark.heavy

# It sees only its own processes, mounts, network and cgroups, and cannot set up the kernel.
BOOT = """
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount --bind dev dev
pivot_root . mnt
umount --lazy /mnt
exec env -i container=muster setpriv --bounding-set=-sys_time,-sys_module,-sys_boot,-sys_rawio \
    /lib/systemd/systemd --unit=lab.target
"""
BARE = "[Unit]\nDefaultDependencies=no\nStartLimitIntervalSec=0\n"
UNITS = {
    "lab.target": BARE + "Wants=web.service rules.service\n",
    "web.service": BARE + """[Service]
Type=notify
NotifyAccess=all
ExecStart=sh -ec 'test ! -e /broken; cp /etc/web.conf /loaded; systemd-notify --ready; \
    exec sleep infinity'
""",
    "rules.service": BARE + """[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=cp /etc/web.conf /rules
""",
}


def output(*argv):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def make_root(root):
    """Of this machine's own release and from its own mirror, so that our programs run there."""
    release = output("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {release}")
    output("debootstrap", "--variant=minbase", "--include=systemd", release, root,
           mirrors.split()[0])
    for name in "muster-agent", "muster-worker":
        shutil.copy(program(name), root / "usr/bin")
        for library in re.findall(r"=> /(\S+)", output("ldd", program(name))):
            shutil.copy(f"/{library}", root / library)
    for name, text in UNITS.items():
        (root / "etc/systemd/system" / name).write_text(text)
    (root / "etc/web.conf").write_text("a")


@pytest.fixture
def cgroup(lab):
    """A new one below ours, so that systemd has a tree to itself."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("needs root and debootstrap")
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.MULTILINE)
    if not mounts:
        pytest.skip("needs a writable cgroup2")
    [ours] = re.findall(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    path = Path(mounts[0] + ours, lab.folder.name)
    path.mkdir()
    yield path
    wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text())
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


class Machine:
    def __init__(self, lab, cgroup):
        self.root = lab.folder / "root"
        make_root(self.root)
        self.network = Namespace(lab, "net")
        self.network.run("ip", "link", "set", "lo", "up")
        self.boot = lab.spawn("systemd", [
            *self.network.wrapper, "sh", "-c", 'echo $$ >"$0"; exec "$@"', cgroup / "cgroup.procs",
            "unshare", "--pid", "--kill-child", "--mount", "--cgroup", "--uts", "--ipc",
            "sh", "-ec", BOOT, self.root])

    def enter(self):
        wait_for(lambda: (self.root / "loaded").exists() or not self.boot.running)
        assert self.boot.running, self.boot.log
        init = Path(f"/proc/{self.boot.pid}/task/{self.boot.pid}/children").read_text().strip()
        self.wrapper = ["nsenter", f"--target={init}", "--all"]

    def run(self, *argv):
        return output(*self.wrapper, *argv).strip()


@pytest.fixture
def machine(lab, cgroup):
    machine = Machine(lab, cgroup)
    try:
        machine.enter()
        yield machine
    finally:
        machine.boot.kill()


def test_units_are_audited_and_restarted(lab, machine):
    controller = lab.controller(wrapper=machine.network.wrapper)

    def cli(*args, status=0):
        # Its port is in the other network; its socket is not.
        return controller.cli(*args, status=status, env={
            "MUSTER_URL": None, "MUSTER_CONFIG": controller.data / "client.yaml"})

    def audited(check):
        cli("audit", "--wait")
        seen = cli("subcloud", "show", "site", "-o", "json").json["checks"][check]
        return f"{seen['status']}: {seen['reason']}"

    cli("subcloud", "add", "site")
    token = cli("join-token", "create", "--subcloud", "site").stdout.strip()
    machine.run("systemd-run", "--unit=agent", "--property=DefaultDependencies=no", "muster-agent",
                "--state=/var/lib/muster-agent", "--name=host-1", f"--join={token}")
    cli("wait", "--for", "online")
    checks = {unit: {"kind": "service", "unit": unit, "watch": ["/etc/web.conf"]}
              for unit in ("web", "rules", "absent")}
    (lab.folder / "fleet.yaml").write_text(json.dumps({"checks": checks}))
    cli("apply", "-f", "fleet.yaml")
    assert audited("web").startswith("in-sync") and audited("rules").startswith("in-sync")
    assert "the unit is not-found" in audited("absent")

    conf = machine.root / "etc/web.conf"
    conf.write_text("a")
    assert audited("web").startswith("in-sync")
    conf.write_text("b")
    assert "needs a restart" in audited("web") and "needs a restart" in audited("rules")
    machine.run("systemctl", "restart", "rules")
    assert audited("rules").startswith("in-sync")
    machine.run("systemctl", "stop", "web")
    assert "is stopped: the unit is inactive (dead)" in audited("web")

    for content in "cd":
        conf.write_text(content)
        cli("rollout", "start", "web", "rules", "--wait")
        assert machine.run("cat", "/loaded", "/rules") == 2 * content
        assert audited("web").startswith("in-sync") and audited("rules").startswith("in-sync")

    (machine.root / "broken").touch()
    cli("rollout", "start", "web", "--force", "--wait", status=1)
    assert "is stopped: the unit is failed" in audited("web")
