"""Kubeconfigs, and a real kube-apiserver with its etcd."""
import base64
import fcntl
import json
import os
import shutil
import ssl
import subprocess
from http.client import HTTPSConnection

import pytest
import yaml

from ..certificates import Certificate
from ..process import REPOSITORY, Process
from ..waiting import wait_for

PREFIX = REPOSITORY / "build-test/kubernetes"
PKI = "/etc/kubernetes/pki"
ADMIN_CONF = "/etc/kubernetes/admin.conf"


def data(pem):
    return base64.b64encode(pem.encode()).decode()


def kubeconfig(cluster, user):
    """Its current context is not its first."""
    return yaml.safe_dump({
        "apiVersion": "v1", "kind": "Config", "current-context": "here", "preferences": {},
        "contexts": [{"name": "there", "context": {"cluster": "far", "user": "stranger"}},
                     {"name": "here", "context": {"cluster": "near", "user": "me"}}],
        "clusters": [{"name": "near", "cluster": cluster}],
        "users": [{"name": "stranger", "user": {"token": "wrong"}}, {"name": "me", "user": user}]})


def fetch_servers():
    """Returns why they cannot be had, or None."""
    if (PREFIX / "complete").exists():
        return None
    if not shutil.which("micromamba"):
        return "micromamba is not installed"
    shutil.rmtree(PREFIX, ignore_errors=True)
    done = subprocess.run(["micromamba", "create", "-y", "-p", PREFIX, "-c", "conda-forge",
                           "kubernetes-server", "etcd"], capture_output=True, text=True)
    if done.returncode != 0:
        return f"micromamba failed: {done.stderr[-500:]}"
    (PREFIX / "complete").touch()
    return None


def require_servers():
    PREFIX.parent.mkdir(exist_ok=True)
    with open(PREFIX.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        problem = fetch_servers()
    if problem:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"no kube-apiserver from conda-forge: {problem}")


class Server(Process):
    def stop(self):
        """It holds nothing of value, and would take long over a clean end."""
        self.kill()


class Cluster:
    """A control plane whose files lie in an agent's root, where kubeadm would put them.

    The token `master` may do anything, and the token `nobody` nothing.
    """

    def __init__(self, lab, agent):
        require_servers()
        self.root = Certificate("kubernetes", days=3650)
        self.port = lab.port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.write_files(agent)
        pki = agent.path(PKI)
        clients, peers = (f"http://127.0.0.1:{lab.port()}" for _ in range(2))
        Server(lab, "etcd", [
            PREFIX / "bin/etcd", "--data-dir=etcd", "--unsafe-no-fsync",
            f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}"]).start()
        server = Server(lab, "kube-apiserver", [
            PREFIX / "bin/kube-apiserver", f"--etcd-servers={clients}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", f"--client-ca-file={pki}/ca.crt",
            f"--tls-cert-file={pki}/apiserver.crt", f"--tls-private-key-file={pki}/apiserver.key",
            f"--service-account-key-file={pki}/sa.crt", f"--service-account-issuer={self.url}",
            f"--service-account-signing-key-file={pki}/sa.key", "--authorization-mode=RBAC",
            f"--token-auth-file={pki}/tokens.csv", "--service-cluster-ip-range=10.0.0.0/24"])
        server.start()
        wait_for(lambda: not server.running or self.is_ready(), "kube-apiserver", timeout=300)
        assert server.running, server.tail()
        self.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
            "metadata": {"name": "admin"}, "subjects": [{"kind": "User", "name": "admin"}],
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}})
        self.version = json.loads(self.request("GET", "/version")[1])["gitVersion"]

    def write_files(self, agent):
        leaves = {name: self.root.leaf(name, days=365)
                  for name in ("apiserver", "apiserver-kubelet-client", "admin", "sa")}
        for name, certificate in {"ca": self.root, **leaves}.items():
            agent.write(f"{PKI}/{name}.crt", certificate.pem)
            agent.write(f"{PKI}/{name}.key", certificate.key_pem)
        agent.write(f"{PKI}/tokens.csv", "master,master,1,system:masters\nnobody,nobody,2\n")
        agent.write(ADMIN_CONF, kubeconfig(
            {"server": self.url, "certificate-authority-data": data(self.root.pem)},
            {"client-certificate-data": data(leaves["admin"].pem),
             "client-key-data": data(leaves["admin"].key_pem)}))

    def request(self, method, path, body=None):
        connection = HTTPSConnection("127.0.0.1", self.port, timeout=60,
                                     context=ssl.create_default_context(cadata=self.root.pem))
        try:
            connection.request(method, path, body and json.dumps(body), {
                "Authorization": "Bearer master", "Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def is_ready(self):
        try:
            return self.request("GET", "/readyz")[0] == 200
        except OSError:
            return False

    def create(self, path, body):
        status, text = self.request("POST", path, body)
        assert status == 201, text

    def add_node(self, name, version):
        self.create("/api/v1/nodes", {"metadata": {"name": name},
                                      "status": {"nodeInfo": {"kubeletVersion": version}}})
