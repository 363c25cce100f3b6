"""Muster's Debian packages, and a machine whose apt can install them.

They are taken from $MUSTER_PACKAGES, or from where scripts/package puts them."""
import os
import shutil
from pathlib import Path

from ..process import REPOSITORY
from .machine import output


def built(package):
    folder = Path(os.environ.get("MUSTER_PACKAGES", REPOSITORY / "build-package/packages"))
    found = list(folder.resolve().glob(f"{package}_*.deb"))
    assert len(found) == 1, f"{folder} lacks {package}; run scripts/package"
    return found[0]


class PackagedHost:
    """The machine has no network, so it gets a mirror of our packages and all that they and the
    tools depend on, which our own apt downloads."""

    def __init__(self, machine, packages, tools=()):
        self.machine, self.run = machine, machine.run
        mirror = self.path("/mirror")
        (mirror / "partial").mkdir(parents=True)
        ours = [shutil.copy(built(package), mirror) for package in packages]
        output("apt-get", "install", "--download-only", "--yes", "--no-install-recommends",
               "-o", f"Dir::State::status={self.path('/var/lib/dpkg/status')}",
               "-o", f"Dir::State::extended_states={mirror}/states", "-o", "Debug::NoLocking=1",
               "-o", f"Dir::Cache={mirror}", "-o", f"Dir::Cache::archives={mirror}", *ours, *tools)
        self.write("/etc/apt/sources.list", "deb [trusted=yes] file:/mirror ./\n")
        self.write("/etc/dpkg/dpkg.cfg.d/quick", "force-unsafe-io\n")
        machine.wrapper += ["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8",
                            "DEBIAN_FRONTEND=noninteractive"]
        self.index_mirror()

    def index_mirror(self):
        output("sh", "-c", 'cd "$0" && dpkg-scanpackages --multiversion . >Packages',
               self.path("/mirror"))
        self.apt("update")

    def path(self, path):
        return self.machine.root / path.lstrip("/")

    def write(self, path, text):
        self.path(path).write_text(text)

    def apt(self, *args):
        return self.run("apt-get", "--yes", "--no-install-recommends", *args)

    def unit(self, name, key):
        return self.run("systemctl", "show", "--value", f"--property={key}", name)
