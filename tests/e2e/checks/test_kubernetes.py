"""The kinds `kubernetes` and `kube-rootca`: against an imitation and a real API server."""
import json
import shutil

import pytest

from harness import REPOSITORY, wait_for
from harness.certificates import Certificate, Nginx
from harness.servers.kubernetes import ADMIN_CONF, PKI, Cluster, data, kubeconfig
from harness.network import SITE, apply_checks, wait_reason

ON_AGENT = {"select": "subcloud=berlin"}


def node_list(versions, more=""):
    return json.dumps({"metadata": {"continue": more}, "items": [
        {"metadata": {"name": name}, "status": {"nodeInfo": {"kubeletVersion": version}}}
        for name, version in versions.items()]})


def imitate_api_server(lab, root, last_page, names=("127.0.0.1",)):
    """It wants the token `hush` or a client certificate, and lists its nodes in two pages."""
    nginx = Nginx(lab)
    (nginx.folder / "root.pem").write_text(root.pem)
    address = nginx.serve(root.leaf("apiserver", names), config=f"""
        ssl_client_certificate root.pem; ssl_verify_client optional;
        set $who "$http_authorization/$ssl_client_verify";
        if ($who !~ "^Bearer hush/|/SUCCESS$") {{ return 401; }}
        location = /version {{ return 200 '{{"gitVersion": "v1.34.3+k3s1"}}'; }}
        location = /api/v1/nodes {{
            if ($arg_continue = "a%2Bb%3D") {{ return 200 '{last_page}'; }}
            return 200 '{node_list({"first": "v1.34.3"}, more="a+b=")}';
        }}""")
    nginx.start()
    return f"https://{address}"


def wait_error(controller, check, text):
    wait_for(lambda: text in controller.check("berlin", check)["reason"], f"{text!r} for {check}")


def test_versions_and_the_nodes_that_lag(lab, controller):
    root = Certificate("kubernetes")
    versions = {"old": "v1.34.30", "early": "v1.34.3-rc.1", "vendor": "v1.34.3-eks-1"}
    url = imitate_api_server(lab, root, node_list(versions))
    controller.cli("secret", "set", "k8s", stdin='{"token": "hush"}')
    apply_checks(controller, "kubernetes", {"url": url + "/", "ca": root.pem, "credentials": "k8s"},
                 patch={"version": "1.34.3"}, minor={"version": "v1.34"}, next={"version": "v1.35"})
    for check, reason in {"patch": "1.34.3, but old runs v1.34.30; early runs v1.34.3-rc.1",
                          "minor": "v1.34, but early runs v1.34.3-rc.1"}.items():
        assert wait_reason(controller, check, "out-of-sync", "") == f"expected {reason}"
    wait_reason(controller, "next", "out-of-sync",
                "expected v1.35, but the API server runs v1.34.3+k3s1; first runs v1.34.3;")


def test_a_list_of_nodes_with_no_end_is_an_error(lab, controller):
    root = Certificate("kubernetes")
    url = imitate_api_server(lab, root, node_list({"again": "v1.34.3"}, more="a+b="))
    controller.cli("secret", "set", "k8s", stdin='{"token": "hush"}')
    apply_checks(controller, "kubernetes", k8s={"url": url, "ca": root.pem, "credentials": "k8s",
                                                "version": "v1.34", "timeout": "5m"})
    wait_reason(controller, "k8s", "unknown", "failed: the list of nodes has more than 200 pages")


def test_kubeconfigs_on_a_read_only_agent(lab, controller):
    root = Certificate("kubernetes")
    client = root.leaf("admin")
    url = imitate_api_server(lab, root, node_list({}), names=["127.0.0.1", "kubernetes.test"])
    inline = {"server": url, "certificate-authority-data": data(root.pem)}
    token = {"token": "hush"}
    good = {
        "token": kubeconfig(inline, token),
        "token-file": kubeconfig({"server": url, "certificate-authority": "/pki/ca.crt"},
                                 {"tokenFile": "token", "exec": None}),
        "data": kubeconfig(inline, {"client-certificate-data": data(client.pem),
                                    "client-key-data": data(client.key_pem)}),
        "files": kubeconfig({"server": url, "certificate-authority": "../pki/ca.crt"},
                            {"client-certificate": "../pki/me.crt", "client-key": "/pki/me.key"}),
        "unverified": kubeconfig({"server": url, "insecure-skip-tls-verify": True}, token),
        "named": kubeconfig({**inline, "tls-server-name": "kubernetes.test"}, token),
    }
    bad = {
        "misnamed": (kubeconfig({**inline, "tls-server-name": "other.test"}, token), "not trusted"),
        "no-ca": (kubeconfig({"server": url}, token), "is not trusted"),
        "rejected": (kubeconfig(inline, {"token": "hush-old"}), "denied: "),
        "plugin": (kubeconfig(inline, {"exec": {"command": "hush"}}), "exec or auth-provider"),
        "misplaced": (kubeconfig(inline, {"client-key": "hush"}), "client-key: cannot open"),
        "not-base64": (kubeconfig(inline, {"client-key-data": "hush!"}), "is not base64"),
        "no-context": ("current-context: hush", "does not define its current context"),
        "not-yaml": ("hush: 1\nhush: 2\n", "not valid YAML at line 2"),
        "empty": ("", "has no current-context"),
    }
    configs = {**good, **{name: text for name, (text, _) in bad.items()}}
    agent = controller.agent("berlin", "host-1", "--read-only", files={
        "/pki/ca.crt": root.pem, "/pki/me.crt": client.pem, "/pki/me.key": client.key_pem,
        "/kube/token": "hush\n", **{f"/kube/{name}.conf": text for name, text in configs.items()}})
    apply_checks(controller, "kubernetes",
                 {**ON_AGENT, "version": "v1.34.3", "retry_max": "1h", "timeout": "5m"},
                 **{name: {"kubeconfig": f"/kube/{name}.conf"} for name in [*configs, "absent"]})

    for name in good:
        wait_reason(controller, name, "in-sync", "the API server and 1 kubelet run", "berlin")
    for name, (_, error) in bad.items():
        wait_error(controller, name, error)
    wait_error(controller, "absent", "No such file")
    assert "hush" not in controller.log + agent.log + controller.cli("why", "berlin").stdout

    agent.write("/kube/rejected.conf", good["token"])  # Not left for an hour.
    controller.wait_check("berlin", "rejected", "in-sync")


def test_the_root_from_a_kubeconfig_on_the_controller(lab, controller):
    root = Certificate("kubernetes")
    url = imitate_api_server(lab, root, node_list({}))
    (lab.folder / "config").write_text(kubeconfig({"server": url}, {"exec": {"command": "login"}}))
    apply_checks(controller, "kube-rootca", {"kubeconfig": str(lab.folder / "config")},
                 same={"root": root.pem}, soon={"root": root.pem, "warn_before": "180d"},
                 other={"root": Certificate("kubernetes").pem})
    wait_reason(controller, "same", "in-sync", 'the chain ends at "kubernetes"')
    wait_reason(controller, "soon", "out-of-sync", 'expiring: "apiserver"')
    wait_reason(controller, "other", "out-of-sync", "the API server's chain does not end at the "
                'expected root, but at another "kubernetes"')
    assert controller.subcloud(SITE)["availability"] == "online"


@pytest.mark.heavy
def test_a_real_api_server_with_several_pages_of_nodes(lab, controller):
    cluster = Cluster(lab, controller.agent("berlin", "host-1", "--read-only"))
    for number in range(205):
        cluster.add_node(f"node-{number:03}", cluster.version)
    apply_checks(controller, "kubernetes",
                 k8s={**ON_AGENT, "kubeconfig": ADMIN_CONF, "version": cluster.version})
    wait_reason(controller, "k8s", "in-sync", "the API server and 205 kubelets run", "berlin")

    for number in range(7):
        cluster.add_node(f"old-{number}", "v1.20.1")
    tokens = {"master": ("out-of-sync", f"expected {cluster.version}, but old-0, old-1, old-2, "
                                        "old-3, old-4 and 2 more run v1.20.1"),
              "nobody": ("unknown", "failed: this user may not list nodes"),
              "forged": ("unknown", "denied: ")}
    for token in tokens:
        controller.cli("secret", "set", token, stdin=json.dumps({"token": token}))
    apply_checks(controller, "kubernetes",
                 {"url": cluster.url, "ca": cluster.root.pem, "version": cluster.version},
                 **{token: {"credentials": token} for token in tokens})
    for token, (status, reason) in tokens.items():
        wait_reason(controller, token, status, reason)


@pytest.mark.heavy
def test_the_example_rotates_a_real_root_ca_and_a_failed_phase_is_retried(lab, controller):
    agent = controller.agent("berlin")
    agent.path("/usr/local/sbin").mkdir(parents=True)
    cluster = Cluster(lab, agent)
    controller.cli("host", "label", "berlin/host-1", "control-plane=true")
    apply_checks(controller, "kubernetes", k8s={**ON_AGENT, "kubeconfig": ADMIN_CONF,
                                                "version": cluster.version, "interval": "1s"})
    example = shutil.copytree(REPOSITORY / "examples/kube-rootca", lab.folder / "example")

    def declare(root):
        (example / "new-ca.crt").write_text(root.pem)
        agent.write(f"{PKI}/next/ca.crt", root.pem)
        controller.cli("apply", "-f", example / "fleet.yaml")
        wait_error(controller, "k8s-root", "does not end at the expected root")

    def assert_rotated_to(root):
        assert controller.check("berlin", "k8s-root")["status"] == "in-sync"
        assert agent.path(f"{PKI}/ca.crt").read_text() == root.pem
        assert data(root.pem) in agent.path(ADMIN_CONF).read_text()
        controller.cli("audit", "k8s", "--wait")  # With the reissued client certificate.
        controller.wait_check("berlin", "k8s", "in-sync")

    second, third = Certificate("kubernetes", days=3650), Certificate("kubernetes", days=3650)
    declare(second)
    agent.write(f"{PKI}/next/ca.key", second.key_pem)
    controller.cli("rollout", "start", "rotate-script", "k8s-root", "--soak", "100ms", "--wait")
    assert_rotated_to(second)

    declare(third)
    agent.path(f"{PKI}/next/ca.key").unlink()
    rollout = str(controller.cli_json("rollout", "start", "k8s-root", "--soak", "0s")["id"])
    wait_for(lambda: controller.get(f"/rollouts/{rollout}")["state"] == "paused")
    [step] = controller.items(f"/rollouts/{rollout}/steps")
    assert step["state"] == "failed" and "phase 2 of 3" in step["detail"]

    wait_for(lambda: controller.items("/alarms", id="900.103"))
    observed, log = set(), controller.log
    wait_for(lambda: observed.add(controller.check("berlin", "k8s")["observed_at"])
             or len(observed) > 3, "the other check to keep its pace")
    assert all("more in the last" in line for line in controller.log[len(log):].splitlines())

    agent.write(f"{PKI}/next/ca.key", third.key_pem)
    controller.cli("rollout", "retry", rollout)
    controller.cli("rollout", "wait", rollout)
    assert_rotated_to(third)
