"""A small fleet that has every kind of check which an agent runs, a secret and a patch.

It asks only for what the first release could do, so any release's programs can play a part.
"""
import json
import random

from .certificates import Certificate, Nginx
from .servers.kubernetes import data, kubeconfig
from .patches import Publisher
from .stage import RARELY, Stage
from .waiting import wait_for

BERLIN, PARIS = "berlin/host-1", "paris/host-1"
BOTH = "--select", "subcloud=berlin|paris"
PASSWORD = "made-for-this-test"
# Several chunks of a download each, however they are compressed.
SOURCE, PATCHED = (random.Random(seed).randbytes(400_000).hex() for seed in (1, 2))
# It ends when its pid file names another process, or is gone.
DAEMON = 'echo $$ >new; mv new pid; while [ "$(cat pid)" = $$ ]; do sleep 0.2; done'
DPKG_ENTRY = "Package: app\nStatus: install ok installed\nArchitecture: all\nVersion: {}\n"

# Out of sync until a rollout fixes them, in this order.
FIXABLE = ("motd", "copy", "app", "daemon", "patching")
# In sync without an operator.
SOUND = ("healthy", "web", "health", "k8s", "k8s-root", "cert", "dc-cert")


def serve_https(lab, root):
    """The address of a health page and of an imitation of Kubernetes, which want PASSWORD."""
    nodes = {"items": [{"metadata": {"name": "node"},
                        "status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}]}
    nginx = Nginx(lab)
    address = nginx.serve(root.leaf(days=200), config=f"""
        if ($http_authorization != "Bearer {PASSWORD}") {{ return 401; }}
        location = /health {{ return 200 '{{"state": "up"}}'; }}
        location = /version {{ return 200 '{{"gitVersion": "v1.34.3"}}'; }}
        location = /api/v1/nodes {{ return 200 '{json.dumps(nodes)}'; }}""")
    nginx.start()
    return address


def checks_of_berlin(address, root):
    checks = {
        "motd": {"kind": "file", "path": "/etc/motd", "content": "managed\n", "mode": "0640"},
        "copy": {"kind": "file", "path": "/etc/copy", "source": "source"},
        "app": {"kind": "package", "name": "app", "version": ">= 2",
                "fix": ["cp", "upgraded", "var/lib/dpkg/status"]},
        "daemon": {"kind": "service", "pid": ["cat", "pid"], "watch": ["/etc/motd"],
                   "restart": ["sh", "-c", "sh daemon.sh >/dev/null 2>&1 &"], "ready": ["true"]},
        "cert": {"kind": "certificate", "cert_file": "/tls/cert.pem", "key_file": "/tls/key.pem",
                 "names": ["app.example.test"], "reload": ["sh", "-c", "echo >>reloads"]},
        "web": {"kind": "tls", "address": address, "ca": root.pem},
        "health": {"kind": "http", "url": f"https://{address}/health", "ca": root.pem,
                   "credentials": "login", "pointer": "/state", "expect": "up"},
        "k8s": {"kind": "kubernetes", "kubeconfig": "/kubeconfig", "version": "v1.34"},
        "k8s-root": {"kind": "kube-rootca", "kubeconfig": "/kubeconfig", "root": root.pem},
    }
    return {name: {"select": "subcloud=berlin", **RARELY, **spec} for name, spec in checks.items()}


class FullFleet(Stage):
    """A stage of BERLIN and PARIS. Berlin also has the checks FIXABLE and SOUND."""

    def __init__(self, lab):
        self.lab = lab
        self.publisher = Publisher(lab)
        self.flags = "--patch-key", self.publisher.public
        super().__init__(lab.controller(*self.flags), BERLIN, PARIS)
        self.berlin = self.agents[BERLIN]
        self.add_checks()
        patch = self.publisher.build("FIRST", {"/opt/patched": PATCHED}, status="REL")
        self.controller.cli("patch", "upload", patch)
        self.controller.cli("patch", "apply", "FIRST")
        self.wait_checks(SOUND, "in-sync")
        self.wait_checks(FIXABLE, "out-of-sync")
        wait_for(lambda: not self.controller.items("/rollouts", state="running"))

    def add_checks(self):
        root = Certificate("Root", days=3650)
        address = serve_https(self.lab, root)
        cluster = {"server": f"https://{address}", "certificate-authority-data": data(root.pem)}
        self.berlin.write("/kubeconfig", kubeconfig(cluster, {"token": PASSWORD}))
        self.berlin.write("/var/lib/dpkg/status", DPKG_ENTRY.format("1.0-1"))
        self.berlin.write("/upgraded", DPKG_ENTRY.format("2.0-1"))
        self.berlin.write("/daemon.sh", DAEMON)
        (self.lab.folder / "source").write_text(SOURCE)
        self.controller.cli("secret", "set", "login", stdin=json.dumps({"token": PASSWORD}))
        self.apply(checks=checks_of_berlin(address, root))

    def wait_checks(self, checks, status):
        for check in checks:
            self.controller.wait_check("berlin", check, status)

    def fix_berlin(self):
        self.rollout("start", *FIXABLE, "--select", "subcloud=berlin", "--gate", "healthy",
                     "--wait", "--timeout", "90s")
        self.wait_checks(FIXABLE, "in-sync")

    def pause_by_failure(self, check):
        """The id of a rollout that has failed in Berlin and not reached Paris."""
        self.put("broken", BERLIN)
        rollout = self.rollout("start", check, *BOTH, "--canary", "1", "--wait", status=1)["id"]
        self.remove("broken", BERLIN)
        assert self.states(rollout) == {BERLIN: "failed", PARIS: "pending"}
        return rollout

    def hold_in_fix(self, check):
        """The id of a rollout whose fix runs in Berlin until the file `hold` is removed."""
        begun = len(self.fixes())
        self.put("hold", BERLIN)
        rollout = self.start(check, *BOTH)
        self.wait_begun(begun + 1)
        return rollout

    def runs_of(self, check):
        return [each.target for each in self.fixes() if each.name == check]
