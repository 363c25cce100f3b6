"""A Debian machine that really boots: QEMU, with the packaged agent and its units.

The processor is emulated, so no KVM is needed. The guest can reach the controller and nothing else.
"""
import hashlib
import re
import shutil
from pathlib import Path

from ..process import program
from ..waiting import wait_for
from .machine import output, release_and_mirror

CONTROLLER = "10.0.2.100:7441"  # This address exists only inside QEMU.
BOOT_DEADLINE_S = 600
PACKAGES = ["systemd-sysv", "udev", "linux-image-cloud-amd64"]

# An initramfs with every driver takes minutes to make, and to unpack at each boot.
SMALL_INITRAMFS = r"""
mkdir -p "$1/etc/initramfs-tools/conf.d" && cd "$1/etc/initramfs-tools" &&
printf 'MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n' >conf.d/small &&
printf 'virtio_pci\nvirtio_blk\n' >modules
"""
FILES = {
    "/etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "/etc/hostname": "host-1\n",
    "/etc/resolv.conf": "",
    "/etc/systemd/network/lab.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n",
}
# The journal goes to QEMU's output. A login prompt there would hang up on it.
KERNEL_FLAGS = ("root=/dev/vda rw quiet console=ttyS0 systemd.journald.forward_to_console=1 "
                "systemd.getty_auto=0")


def base_root(deb):
    """A root with a kernel and all that `deb` depends on. It is made once, in the build folder."""
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", output("dpkg-deb", "--field", deb, "Depends"))
    release, mirror = release_and_mirror()
    dates = re.findall(r"^Acquire::Check-.*", output("apt-config", "dump"), re.MULTILINE)
    options = ["--mode=root", "--variant=essential", "--dpkgopt=force-unsafe-io",
               "--dpkgopt=force-confold", f"--essential-hook={SMALL_INITRAMFS}",
               f"--include={','.join(PACKAGES + depends)}",
               *(f"--aptopt={setting}" for setting in dates), release]
    name = f"guest-{hashlib.sha256(repr(options).encode()).hexdigest()[:8]}"
    root = Path(program("muster")).parents[1] / name
    if not root.exists():
        draft = root.with_suffix(".draft")
        output("rm", "-rf", "--one-file-system", draft)
        output("unshare", "--mount", "--pid", "--fork", "--mount-proc", "mmdebstrap", *options,
               draft, mirror)
        draft.rename(root)
    return root


def make_disk(folder, base, deb, files):
    root, disk = folder / "guest-root", folder / "guest.img"
    output("cp", "-a", base, root)
    shutil.copy(deb, root / "agent.deb")
    output("unshare", "--mount", "--pid", "--fork", "--net", "--cgroup", "chroot", root,
           "sh", "-ec", "dpkg --install /agent.deb; systemctl enable systemd-networkd")
    for path, text in files.items():
        (root / path.lstrip("/")).write_text(text)
    output("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "1G")
    shutil.rmtree(root)
    return disk


class Guest:
    """Boots, and joins a new controller as site/host-1. `files` maps paths to text."""

    def __init__(self, lab, deb, files):
        self.controller = lab.controller("--advertise", CONTROLLER)
        token = self.controller.join_token("site", ttl="1h")
        base = base_root(deb)
        disk = make_disk(lab.folder, base, deb, {**FILES, **files, "/etc/muster/join-token": token})
        [kernel], [initrd] = base.glob("boot/vmlinuz-*"), base.glob("boot/initrd.img-*")
        relay = f"nc -N 127.0.0.1 {self.controller.agent_port}"
        self.qemu = lab.spawn("qemu", [
            "qemu-system-x86_64", "-accel", "tcg", "-m", "512", "-nodefaults", "-display", "none",
            "-serial", "stdio", "-kernel", kernel, "-initrd", initrd, "-append", KERNEL_FLAGS,
            "-drive", f"file={disk},format=raw,if=virtio,cache=unsafe", "-device", "virtio-rng-pci",
            "-netdev", f"user,id=n,restrict=on,ipv6=off,guestfwd=tcp:{CONTROLLER}-cmd:{relay}",
            "-device", "virtio-net-pci,netdev=n,romfile="])

    def wait(self, condition, what, boots=1):
        """wait_for(), with time for that many boots."""
        seen = wait_for(lambda: not self.qemu.running or condition(), what, boots * BOOT_DEADLINE_S)
        assert self.qemu.running, self.qemu.tail()
        return seen

    def boots(self):
        """The journal of each boot so far."""
        return self.qemu.log.split("Reached target sysinit.target")[1:]
