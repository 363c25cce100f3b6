"""Usage: MUSTER_BIN=FOLDER make_release_data.py

Keep what this release writes to disk in data/releases/schema-N, for test_releases.py to open in
every later one. Run it when a release has a new schema, and never change one that was released.
"""
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import Agent, Controller, Lab, wait_for
from harness.backup import back_up, declared
from harness.patches import Publisher

RELEASES = Path(__file__).parent / "data/releases"
FLEET = """
groups:
  edge: {max_parallel: 2}
subclouds:
  berlin: {group: edge, labels: {tier: gold}}
  paris: {}
checks:
  motd: {kind: file, path: /etc/motd, source: motd}
  issue: {kind: file, path: /etc/issue, content: "${subcloud}"}
  broken: {kind: command, run: ["false"], fix: ["false"]}
  cert: {kind: certificate, cert_file: /a.pem, key_file: /a.key, names: [a.example.test]}
"""


def fill(controller: Controller, publisher: Publisher) -> tuple[Agent, str]:
    """Returns the agent, and a reader's token."""
    (controller.lab.folder / "motd").write_text("from a stored file\n")
    controller.apply(FLEET)
    # Without a boot id in its root, an agent reports this machine's.
    files = {"/etc/motd": "", "/proc/sys/kernel/random/boot_id": "first\n"}
    agent = controller.agent("berlin", files=files)
    controller.agent("paris", files=files).stop()
    controller.cli("patch", "upload", publisher.build("FIRST"))
    controller.cli("patch", "apply", "FIRST")
    controller.wait_check("berlin", "cert", "in-sync")
    berlin = ["--select", "subcloud=berlin", "--wait"]
    controller.cli("rollout", "start", "motd", "issue", "patching", *berlin)
    controller.cli("rollout", "start", "broken", *berlin, status=1)
    controller.cli("ca", "rotate", "--wait")
    controller.cli("host", "lock", "paris/host-1")
    controller.cli("alarm", "suppress", "clock-skew")
    controller.cli("secret", "set", "login", stdin="made for this test")
    controller.join_token(group="edge")
    wait_for(lambda: not controller.items("/rollouts", state="running"))
    return agent, controller.cli("user", "create", "viewer", "--role", "reader").stdout.strip()


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def make(lab: Lab) -> Path:
    publisher = Publisher(lab)
    # The agent's certificate runs out at once, so the test takes the same path on any date.
    controller = lab.controller("--patch-key", publisher.public, "--agent-cert-lifetime", "10s")
    agent, token = fill(controller, publisher)
    rollouts = [each["id"] for each in controller.items("/rollouts")]
    expected = {"declared": declared(controller), "rollouts": rollouts, "reader_token": token}
    backup = back_up(controller)
    agent.stop()
    controller.stop()
    (controller.data / "client.yaml").unlink()  # It holds a path, and a start writes it again.

    with tarfile.open(backup) as tar:
        tar.extract("manifest.json", lab.folder)
    schema = json.loads((lab.folder / "manifest.json").read_text())["schema"]
    release = RELEASES / f"schema-{schema}"
    release.mkdir(parents=True)
    with tarfile.open(release / "folders.tar.xz", "w:xz") as tar:
        tar.add(controller.data, "data", filter=anonymous)
        tar.add(agent.state, "agent", filter=anonymous)
    shutil.copyfile(backup, release / "backup.tar")
    (release / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    return release


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="muster-") as folder:
        lab = Lab(Path(folder))
        try:
            print(make(lab))
        finally:
            problems = lab.close()
    print(*problems, sep="\n", end="", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
