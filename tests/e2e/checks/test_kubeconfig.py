"""A kubeconfig means to Muster what it means to kubectl, or is refused by name."""
import json

import pytest

from harness.certificates import Certificate, Nginx
from harness.servers.kubernetes import data, kubeconfig
from harness.network import SITE, apply_checks

TOKEN = {"token": "hush"}
GOOD = "in-sync", "the API server"


@pytest.fixture
def api(lab):
    """Clusters by how they are reached. Over HTTPS it wants the token, and over HTTP none."""
    root, nginx = Certificate("kubernetes"), Nginx(lab)
    body = json.dumps({"gitVersion": "v1.34.3", "items": []})
    routes = f"location ~ ^(/rancher)?/(version|api/v1/nodes)$ {{ return 200 '{body}'; }}"
    secure = nginx.serve(root.leaf(names=["127.0.0.1", "::1", "k8s.test"]), config=f"""
        if ($host != 127.0.0.1) {{ return 421; }}
        if ($http_authorization != "Bearer hush") {{ return 401; }} {routes}""")
    plain = nginx.serve(config=f"if ($http_authorization) {{ return 400; }} {routes}")
    nginx.start()
    bare = {"server": f"https://{secure}"}
    return {"bare": bare, "plain": {"server": f"http://{plain}"},
            "trusted": {**bare, "certificate-authority-data": data(root.pem)}}


def assert_verdicts(lab, controller, cases):
    """Each case is a kubeconfig, the status and part of the reason."""
    for number, (text, _, _) in enumerate(cases):
        (lab.folder / f"{number}.conf").write_text(text)
    apply_checks(controller, "kubernetes", {"version": "v1.34"}, **{
        f"case-{number}": {"kubeconfig": str(lab.folder / f"{number}.conf")}
        for number in range(len(cases))})
    for number, (_, status, reason) in enumerate(cases):
        controller.wait_reason(SITE, f"case-{number}", status, reason)


def test_flags_are_those_of_yaml_1_1(lab, controller, api):
    def insecure(word, cluster="bare"):
        text = kubeconfig({**api[cluster], "insecure-skip-tls-verify": "WORD"}, TOKEN)
        return text.replace("WORD", word)

    assert_verdicts(lab, controller, [
        *[(insecure(word), *GOOD) for word in ("True", "TRUE", "yes", "On", "y", "Y")],
        *[(insecure(word), "unknown", "not trusted") for word in ("False", "NO", "off", "n", "~")],
        *[(insecure(word), "unknown", "insecure-skip-tls-verify must be true or false")
          for word in ("1", "tRue")],
        (insecure("no", "trusted"), *GOOD),
        (insecure("yes", "trusted"), "unknown", "both certificate-authority and insecure")])


def test_impersonation_is_refused_by_name(lab, controller, api):
    keys = {"as": "viewer", "as-uid": "7", "as-groups": ["a"], "as-user-extra": {"a": ["b"]}}
    assert_verdicts(lab, controller, [
        *[(kubeconfig(api["trusted"], {**TOKEN, key: value}), "unknown", f'its user has "{key}"')
          for key, value in keys.items()],
        (kubeconfig(api["trusted"], {**TOKEN, "as": "", "as-groups": [], "as-user-extra": {}}),
         *GOOD)])


def test_credentials_are_not_sent_in_the_clear(lab, controller, api):
    assert_verdicts(lab, controller, [(kubeconfig(api["plain"], TOKEN), *GOOD)])


def test_servers_names_and_users(lab, controller, api):
    def with_server(server):
        return kubeconfig({**api["trusted"], "server": server}, TOKEN)

    url, plain = api["bare"]["server"], api["plain"]["server"].removeprefix("http://")
    assert_verdicts(lab, controller, [
        *[(kubeconfig({**api["trusted"], "tls-server-name": name}, TOKEN), *GOOD)
          for name in ("k8s.test.", "K8S.test", "::1", "[::1]")],
        *[(with_server(server), *GOOD)
          for server in (url.upper(), url + "/rancher/?a=b#c", url.removeprefix("https://"))],
        (kubeconfig({"server": plain}, {}).replace("user: me", "user: ''"), *GOOD),
        (kubeconfig(api["trusted"], {**TOKEN, "tokenFile": "absent"}), *GOOD),
        (with_server(url).replace("name: stranger", "name: me"), "unknown",
         "defines its current user more than once")])
