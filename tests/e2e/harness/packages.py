"""Packages that a test builds itself, in a local repository, for the real tools to install in the
root of an agent."""
import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

from .waiting import wait_for


def run(*argv, **options):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert done.returncode == 0, done
    return done.stdout


def build_deb(folder, name, version, files=None, conffiles=None, scripts=None, **fields):
    """`files` and `conffiles` map paths to text, and `scripts` names such as postinst to text."""
    fields = {"Package": name, "Version": version, "Architecture": "all", "Maintainer": "Tests",
              **fields, "Description": "a test\n It has two lines."}
    files = {"DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in fields.items()),
             f"usr/share/{name}/version": version, **(files or {}), **(conffiles or {}),
             **{f"DEBIAN/{script}": f'#!/bin/sh -e\ncd "${{DPKG_ROOT:?}}"\n{text}\n'
                for script, text in (scripts or {}).items()}}
    if conffiles:
        files["DEBIAN/conffiles"] = "".join(f"/{path}\n" for path in conffiles)
    folder.mkdir(exist_ok=True)
    deb = folder / f"{name}_{version.replace(':', '%3a')}_{fields['Architecture']}.deb"
    with tempfile.TemporaryDirectory(dir=folder) as tree:
        Path(tree).chmod(0o755)
        for path, text in files.items():
            Path(tree, path).parent.mkdir(parents=True, exist_ok=True)
            Path(tree, path).write_text(text)
            Path(tree, path).chmod(0o755)
        run("dpkg-deb", "-Znone", "--build", tree, deb)
    return deb


class Host:
    """An agent, and rollouts of one check on it."""

    def __init__(self, controller, agent):
        self.controller, self.agent, self.root = controller, agent, agent.root
        self.repository = agent.folder / "repository"
        self.repository.mkdir()

    def start(self, *flags, **keys):
        self.controller.apply(json.dumps({"checks": {"it": {"kind": "package", **keys}}}))
        return self.controller.cli_json("rollout", "start", "it", *flags)["id"]

    def finish(self, rollout, state="complete"):
        """What the only step says of itself, once it has ended in this state."""
        def ended():
            [step] = self.controller.items(f"/rollouts/{rollout}/steps")
            return step["state"] in ("complete", "failed", "skipped", "undone") and step
        step = wait_for(ended)
        assert step["state"] == state, step
        if state != "complete":
            self.controller.api("POST", f"/rollouts/{rollout}/abort")
        return step["detail"]

    def fix(self, *flags, **keys):
        rollout = self.start(*flags, **keys)
        self.finish(rollout)
        return rollout

    def refusal(self, *flags, **keys):
        before = self.state()
        detail = self.finish(self.start(*flags, **keys), "failed")
        assert self.state() == before
        return detail

    def undo(self, rollout, state="complete"):
        return self.finish(self.controller.cli_json("rollout", "undo", rollout)["id"], state)

    def files(self):
        return {str(path.relative_to(self.root)): (path.lstat().st_mode,
                                                   path.is_file() and path.read_bytes())
                for top in ("etc", "usr") for path in (self.root / top).rglob("*")}

    def state(self):
        return self.versions(), self.files()


class AptHost(Host):
    def __init__(self, controller, agent):
        super().__init__(controller, agent)
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial",
                       "var/cache/apt/archives/partial", "var/log/apt"):
            agent.path(folder).mkdir(parents=True, exist_ok=True)
        agent.write("/var/lib/dpkg/status", "")
        # The root has no shell for the packages' scripts. The lab's folder is the agent's home.
        self.dpkg_config = controller.lab.folder / ".dpkg.cfg"
        self.dpkg_config.write_text("force-script-chrootless\n")
        agent.write("/etc/apt/sources.list", f"deb [trusted=yes] file:{self.repository} ./\n")
        self.options = [f"--root={self.root}", "--force-script-chrootless", "--force-not-root",
                        "--log=/dev/null"]
        self.config = agent.folder / "apt.conf"
        self.config.write_text(
            f'Dir "{self.root}/";\nDir::State::status "{self.root}/var/lib/dpkg/status";\n'
            + "".join(f'DPkg::Options:: "{option}";\n' for option in self.options))
        self.entries = {}

    def publish(self, name, version, **contents):
        deb = build_deb(self.repository, name, version, **contents)
        self.entries[deb] = (f"{run('dpkg-deb', '--field', deb)}Filename: ./{deb.name}\n"
                             f"Size: {deb.stat().st_size}\n"
                             f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n\n")
        self.write_index()
        return deb

    def withdraw(self, *debs):
        for deb in debs:
            deb.unlink()
            del self.entries[deb]
        self.write_index()

    def write_index(self):
        # apt tells a new index by its time, in whole seconds.
        index = self.repository / "Packages"
        later = index.stat().st_mtime + 1 if index.exists() else 1e9
        index.write_text("".join(self.entries.values()))
        os.utime(index, (later, later))

    def tool(self, *argv):
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        return run(*argv, env={**os.environ, "APT_CONFIG": str(self.config), "PATH": path})

    def dpkg(self, *args):
        return self.tool("dpkg", *self.options, *args)

    def versions(self):
        """{name: version}, followed by the status if that is not the usual one."""
        rows = run("dpkg-query", f"--admindir={self.root}/var/lib/dpkg", "--show",
                   "--showformat=${Package} ${Version} ${Status}\n").splitlines()
        return dict(row.removesuffix(" install ok installed").split(" ", 1) for row in rows)

    def automatic(self):
        return self.tool("apt-mark", "showauto").split()

    def state(self):
        return *super().state(), self.automatic()


class DnfHost(Host):
    def __init__(self, controller, agent):
        super().__init__(controller, agent)
        agent.write("/etc/yum.repos.d/tests.repo",
                    f"[tests]\nname=Tests\nbaseurl=file://{self.repository}\ngpgcheck=0\n")
        self.rpm("--initdb")

    def publish(self, name, version, *tags):
        """The package has a configuration file, /etc/NAME.conf. Call write_index() afterwards."""
        spec = self.agent.folder / "package.spec"
        spec.write_text("\n".join([
            f"Name: {name}", f"Version: {version}", "Release: 1", "Summary: a test", "License: MIT",
            "BuildArch: noarch", *tags, "%description", "a test", "%install",
            "mkdir -p %{buildroot}/etc", f"echo {version} >%{{buildroot}}/etc/{name}.conf",
            "%files", f"%config(noreplace) /etc/{name}.conf", ""]))
        run("rpmbuild", "-bb", "-D", f"_topdir {self.agent.folder}/rpmbuild",
            "-D", f"_rpmdir {self.repository}", "-D", "__os_install_post %{nil}", spec)
        return self.repository / f"noarch/{name}-{version}-1.noarch.rpm"

    def write_index(self):
        run("createrepo_c", "--no-database", self.repository)

    def rpm(self, *args):
        return run("rpm", "--root", self.root, "--dbpath", "/var/lib/rpm", *args)

    def versions(self):
        rows = self.rpm("--query", "--all", "--queryformat", "%{NAME} %{VERSION}\n").splitlines()
        return dict(row.split() for row in rows)
