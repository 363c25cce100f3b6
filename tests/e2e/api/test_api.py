"""The API's routes: who may use them, what they list, and how they refuse."""
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import REPOSITORY, wait_for

MOTD = {"kind": "file", "path": "/etc/motd", "content": "managed\n"}


def send(controller, method, path, body=None, status=200, **options):
    reply = controller.api(method, path, body, **options)
    assert reply.status == status, f"{method} {path}: {reply.text}"
    return reply.json


def refusal(controller, method, path, body=None, status=400, **options):
    reply = controller.api(method, path, body, **options)
    assert reply.status == status == reply.json["status"], f"{method} {path}: {reply.text}"
    assert reply.headers["Content-Type"] == "application/problem+json"
    return reply.json["detail"]


def apply(controller, **sections):
    return send(controller, "POST", "/apply", sections)


def new_user(controller, name, role):
    return send(controller, "POST", "/users", {"name": name, "role": role}, 201)["token"]


def names(controller, path, **query):
    return [item["name"] for item in controller.items(path, **query)]


def documented_operations():
    """{(METHOD, path): (role, the names of its query parameters)}"""
    document = yaml.safe_load((REPOSITORY / "docs/openapi.yaml").read_text())
    shared = document["components"]["parameters"]
    return {
        (method.upper(), path): (operation["x-role"], {
            shared[each["$ref"].split("/")[-1]]["name"]
            for each in operation.get("parameters", [])})
        for path, operations in document["paths"].items()
        for method, operation in operations.items() if method != "parameters"}


def some_url(path):
    return re.sub(r"{\w+}", "x", path)


def test_the_route_table_and_openapi_agree(controller):
    source = "".join(path.read_text() for path in (REPOSITORY / "src/api").rglob("*.c"))
    rows = re.findall(r'{"([A-Z]+)",\s+"(/\S*)",\s+ROLE_(\w+)', source)
    documented = documented_operations()
    assert {(method, path): role.lower() for method, path, role in rows} == {
        route: role for route, (role, _) in documented.items()}

    for (method, path), (_, parameters) in documented.items():
        detail = refusal(controller, method, some_url(path) + "?zzzzzzzzzzzz=1")
        offered = detail.partition("use one of: ")[2]
        assert set(re.findall(r"\w+", offered)) == parameters, (method, path)


def test_every_route_demands_its_role(controller):
    reader = new_user(controller, "watcher", "reader")
    for (method, path), (role, _) in documented_operations().items():
        sent = "HEAD" if path.endswith("/stream") else method  # Its body has no end.
        statuses = [controller.api(sent, some_url(path), token=token).status
                    for token in (None, "wrong", reader)]
        if role == "anyone":
            assert statuses == {"/healthz": [200] * 3, "/readyz": [200] * 3,
                                "/api/v1/sign-in": [400] * 3}[path]
        elif path == "/api/v1/sign-in-codes":
            assert statuses == [401, 401, 201]
        elif role == "admin":
            assert statuses == [401, 401, 403], (method, path)
        else:
            assert method == "GET" and not re.search("users|secrets|tokens|export", path)
            assert statuses[:2] == [401, 401] and statuses[2] in (200, 404), path


def test_a_token_works_until_its_user_is_deleted(controller):
    token = new_user(controller, "deploy", "admin")
    assert send(controller, "GET", "/whoami", token=token)["name"] == "deploy"
    refusal(controller, "GET", f"/whoami?access_token={token}", status=401, token=None)
    assert send(controller, "DELETE", "/users/deploy") == {"deleted": "deploy"}
    assert "deleted" in refusal(controller, "GET", "/whoami", status=401, token=token)
    assert token not in controller.log


def test_credentials_are_listed_without_their_secrets(controller):
    new_user(controller, "watcher", "reader")
    stored = send(controller, "PUT", "/secrets/stx", {"value": "hunter2"})
    assert controller.items("/secrets") == [stored] and set(stored) == {"name", "updated_at"}
    assert {key for user in controller.items("/users") for key in user} == {
        "name", "role", "created_at"}

    made = send(controller, "POST", "/join-tokens", {"subcloud": "berlin", "uses": 3}, 201)
    assert made.pop("token") and made["uses"] == 3
    assert controller.items("/join-tokens") == [made]
    assert not any("sha256" in key for key in made)

    send(controller, "DELETE", f"/join-tokens/{made['id']}")
    send(controller, "DELETE", "/secrets/stx")
    assert controller.items("/join-tokens") == controller.items("/secrets") == []


def test_readers_see_no_content_and_no_commands(controller):
    checks = {"motd": {**MOTD, "content": "hunter2"},
              "probe": {"kind": "command", "run": ["hunter2"], "fix": ["hunter2"]}}
    apply(controller, checks=checks)
    assert {item["name"]: item["spec"]
            for item in controller.items("/export", section="checks")} == checks
    reply = controller.api("GET", "/checks", token=new_user(controller, "watcher", "reader"))
    assert "/etc/motd" in reply.text and "hunter2" not in reply.text


def test_a_subcloud_and_its_hosts_are_added_changed_and_deleted(controller):
    added = send(controller, "POST", "/subclouds", {"name": "berlin", "labels": {"a": "1"}}, 201)
    assert (added["group"], added["availability"], added["sync"]) == (
        "default", "offline", "unknown")
    refusal(controller, "POST", "/subclouds", {"name": "berlin"}, 409)
    patch = {"labels": {"a": None, "b": "2"}, "management": "observed"}
    changed = send(controller, "PATCH", "/subclouds/berlin", patch)
    assert (changed["labels"], changed["management"]) == ({"b": "2"}, "observed")

    hosts = {"hosts": {"fd00::7": {"address": "192.0.2.7"}}}
    assert send(controller, "POST", "/subclouds/berlin/hosts?dry_run=true", hosts)["created"] == 1
    assert names(controller, "/hosts") == []
    send(controller, "POST", "/subclouds/berlin/hosts", hosts)
    host = send(controller, "PATCH", "/subclouds/berlin/hosts/fd00%3A%3A7", {"admin": "locked"})
    assert (host["address"], host["admin"], host["joined"]) == ("192.0.2.7", "locked", False)
    assert controller.items("/hosts", admin="locked") == [host]

    refusal(controller, "DELETE", "/subclouds/berlin%2Fhosts%2Ffd00::7", status=404)
    refusal(controller, "DELETE", "/subclouds/berlin%00-2")
    send(controller, "DELETE", "/subclouds/berlin/hosts/fd00::7")
    send(controller, "DELETE", "/subclouds/berlin")
    assert controller.status()["subclouds"] == {"total": 0, "online": 0, "offline": 0}


def test_filters_combine(controller):
    apply(controller, groups={"stores": {}}, checks={"motd": {**MOTD, "select": "region=eu"}},
          subclouds={"Berlin": {"group": "stores", "labels": {"region": "eu"}},
                     "bern": {"management": "observed"}, "shop": {"access": "none"}})
    for subcloud in ("Berlin", "bern"):
        send(controller, "POST", f"/subclouds/{subcloud}/hosts", {"hosts": {"a": {}, "b": {}}})

    def listed(**query):
        return names(controller, "/subclouds", **query)

    assert listed(q="BER") == listed(availability="offline") == ["Berlin", "bern"]
    assert listed(group="stores") == listed(select="region=eu") == ["Berlin"]
    assert listed(check="motd", status="unknown") == ["Berlin"]
    assert listed(q="ber", management="observed") == ["bern"]
    assert listed(check="motd", status="in-sync") == listed(sync="out-of-sync") == []
    assert names(controller, "/groups", select="region=eu") == ["stores"]
    assert "motd" not in names(controller, "/checks", select="subcloud=bern")
    assert names(controller, "/hosts", subcloud="bern", select="host=b") == ["b"]


def test_a_cursor_holds_while_the_fleet_changes(controller):
    apply(controller, subclouds={name: {} for name in "bcdef"})
    first = controller.get("/subclouds", limit=2)
    assert ([item["name"] for item in first["items"]], first["total"]) == (["b", "c"], 5)
    send(controller, "DELETE", "/subclouds/b")
    send(controller, "DELETE", "/subclouds/c")
    apply(controller, subclouds={"a": {}})
    rest = controller.get("/subclouds", limit=3, cursor=first["next"])
    assert ([item["name"] for item in rest["items"]], rest["next"]) == (["d", "e", "f"], None)


@pytest.mark.parametrize("limit", [1, 4])
def test_hosts_are_paged_across_subclouds(controller, limit):
    subclouds, hosts = ["a", "a-1", "a.b"], ["h", "h-1", "i"]
    for subcloud in subclouds:
        send(controller, "POST", f"/subclouds/{subcloud}/hosts", {"hosts": {h: {} for h in hosts}})
    assert [(host["subcloud"], host["name"]) for host in controller.items("/hosts", limit=limit)
            ] == [(subcloud, host) for subcloud in subclouds for host in hosts]


def test_a_page_of_large_items_ends_early(controller):
    checks = {f"big-{n:02}": {**MOTD, "content": "x" * 200_000} for n in range(20)}
    apply(controller, checks=checks)
    page = controller.get("/export", section="checks")
    assert len(page["items"]) < page["total"] == 20
    assert names(controller, "/export", section="checks") == sorted(checks)


def test_mistakes_are_named(controller):
    apply(controller, subclouds={"berlin": {}}, checks={"motd": MOTD})
    revision = controller.status()["revision"]
    for method, path, body, status, expected in [
        ("GET", "/subclouds?limt=1", None, 400, '"limit"'),
        ("GET", "/subclouds?limit=0", None, 400, "limit"),
        ("GET", "/subclouds?limit=1&limit=2", None, 400, "twice"),
        ("GET", "/subclouds?sync=insync", None, 400, '"in-sync"'),
        ("GET", "/subclouds?status=in-sync", None, 400, '"check"'),
        ("GET", "/subclouds?check=mtod", None, 404, "motd"),
        ("GET", "/subclouds?select=%3D", None, 400, "select"),
        ("GET", "/subclouds?q=%ff", None, 400, "UTF-8"),
        ("GET", "/subclouds/berlim", None, 404, "berlin"),
        ("GET", "/subcluods", None, 404, "/api/v1/subclouds"),
        ("GET", "/status", {}, 400, "no body"),
        ("GET", "/export", None, 400, "section"),
        ("GET", "/audits/nonsense", None, 404, "ticket"),
        ("POST", "/audits", {"checks": ["mtod"]}, 404, "motd"),
        ("POST", "/audits", {"select": "subcloud=none"}, 404, "nothing to audit"),
        ("POST", "/users", {"name": "a", "rolle": "admin"}, 400, '"role"'),
        ("POST", "/users", {"name": "a", "role": "admn"}, 400, "admin"),
        ("POST", "/subclouds", {}, 400, '"name"'),
        ("POST", "/subclouds", [], 400, "JSON object"),
        ("POST", "/subclouds", '{"name": ', 400, "line 1"),
        ("PATCH", "/subclouds/berlin", {"lables": {}}, 400, '"labels"'),
        ("PUT", "/secrets/a", {"value": {}}, 400, "string"),
        ("POST", "/apply", None, 400, "JSON object"),
        ("POST", "/apply", "[" * 33, 400, "nested more than 32"),
        ("POST", "/apply", "[" + "0," * 5_000_001, 400, "5,000,000 values"),
    ]:
        assert expected in refusal(controller, method, path, body, status), (method, path)
    assert controller.status()["revision"] == revision

    reply = controller.api("PUT", "/subclouds")
    assert (reply.json["status"], reply.headers["Allow"]) == (405, "GET, HEAD, POST")
    problem = send(controller, "POST", "/apply", {"checks": {"a": {**MOTD, "mode": "9"}}}, 400)
    assert problem["pointer"] == "/checks/a/mode"


def test_brackets_in_text_are_not_nesting(controller):
    content = '\\"' + "[{" * 100 + "\\"
    assert apply(controller, checks={"motd": {**MOTD, "content": content}})["created"] == 1


def test_concurrent_changes_are_all_made(controller):
    with ThreadPoolExecutor(16) as threads:
        reports = list(threads.map(
            lambda n: apply(controller, subclouds={f"site-{n}": {}}), range(64)))
    assert len({report["revision"] for report in reports}) == 64
    assert controller.status()["subclouds"]["total"] == 64


def test_a_ticket_follows_its_audits_until_a_restart(controller):
    agent = controller.agent("berlin", files={"/etc/motd": "other\n"})
    send(controller, "POST", "/subclouds/berlin/hosts", {"hosts": {"absent": {}}})
    apply(controller, checks={"motd": MOTD})
    agent.send(signal.SIGSTOP)
    asked = send(controller, "POST", "/audits", {"checks": ["motd"]}, 202)
    assert (asked["requested"], asked["unreachable"]) == (1, 1)

    path = f"/audits/{asked['ticket']}?check=motd"
    assert controller.get(path)["waiting_for"] == [
        {"subcloud": "berlin", "host": "host-1", "check": "motd"}]
    agent.send(signal.SIGCONT)
    wait_for(lambda: controller.get(path)["waiting"] == 0)
    assert controller.get(path) == {
        "waiting": 0, "waiting_for": [], "answered": 1, "unreachable": 1,
        "sync": {"in-sync": 0, "unknown": 1, "out-of-sync": 1}}
    controller.restart()
    assert "restarted" in refusal(controller, "GET", path, status=409)


def test_why_tells_each_stage_of_a_subclouds_life(controller):
    def why(**query):
        return controller.get("/subclouds/berlin/why", **query)

    def summary(**query):
        return " ".join(why(**query)["summary"])

    controller.idle_built_ins()
    apply(controller, subclouds={"berlin": {}})
    assert "no hosts yet" in summary() and "join-token create --subcloud berlin" in summary()
    agent = controller.agent("berlin", files={"/etc/motd": "managed\n"})
    assert "No check applies" in summary()

    apply(controller, checks={"motd": MOTD})
    controller.wait_check("berlin", "motd", "in-sync")
    assert summary().startswith("berlin is online and in sync.")

    apply(controller, checks={
        "probe": {"kind": "command", "run": ["/nonexistent"]},
        "version": {"kind": "command", "run": ["echo", "1.0"], "expect": "2.0"}})
    assert controller.wait_check("berlin", "version", "out-of-sync")["reason"].startswith("host-1")
    wait_for(lambda: any(audit["failures"] for audit in why()["audits"]))
    version, probe, motd = why(host="host-1")["audits"]
    assert [version["check"], probe["check"], motd["check"]] == ["version", "probe", "motd"]
    assert "2.0" in version["expected"] and "1.0" in version["seen"]
    assert version["sentences"][0].startswith("version is out of sync on host-1: ")
    assert probe["error"] in " ".join(probe["sentences"])
    assert "1 of its 3 checks is out of sync: version." in summary(host="host-1")

    agent.stop()
    wait_for(lambda: "the last one heard was host-1" in summary())
    assert controller.check("berlin", "version")["last_known"] == "out-of-sync"
    send(controller, "PATCH", "/subclouds/berlin", {"management": "unmanaged"})
    assert "muster subcloud manage berlin" in summary()


def test_fault_9_a_reply_follows_the_page_and_not_the_fleet(controller):
    """With 10,000 sites, several operators ask for the first page of the out-of-sync ones."""
    drifted = [f"site-{n:05}" for n in range(9996, 9999)]
    apply(controller, checks={"motd": MOTD},
          subclouds={f"site-{n:05}": {"labels": {"tenth": str(n % 10)}} for n in range(10_000)})
    for subcloud in drifted:
        controller.agent(subcloud)
        controller.wait_check(subcloud, "motd", "out-of-sync")

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(
            lambda _: controller.api("GET", "/subclouds?sync=out-of-sync&limit=2"), range(16)))
    for reply in replies:
        assert [item["name"] for item in reply.json["items"]] == drifted[:2]
        assert reply.json["total"] == 3 and len(reply.body) < 4000

    for query, count, total in [("limit=10", 10, 10_000), ("", 100, 10_000),
                                ("limit=99999", 1000, 10_000), ("select=tenth=3", 100, 1000)]:
        reply = controller.api("GET", f"/subclouds?{query}")
        assert (len(reply.json["items"]), reply.json["total"]) == (count, total)
        assert len(reply.body) < 500 * count
    assert len(controller.api("GET", "/status").body) < 1000
    assert len(set(names(controller, "/subclouds", limit=1000))) == 10_000
