"""What the fleet can hold: its entries, variables, templates and history."""
import http.client
import json
import sqlite3
from contextlib import closing

import pytest

from edges import apply, must, names, refused, try_both_sides
from trials import KIB, MIB, row

FLEET, VARIABLES, HISTORY = "The fleet", "Variables and templates", "History"
FILE = {"kind": "file", "path": "/x"}


def site(**keys):
    return {"subclouds": {"site": keys}}


def host(**keys):
    return site(hosts={"host": keys})


def check(**keys):
    return {"checks": {"check": keys}}


def texts(count, text="v"):
    return dict.fromkeys(names(count), text)


def templates(size):
    """Sixteen, of this size in all. Their names count too."""
    each = size // 16 - 1
    return check(**FILE, template="${host}", templates={
        **dict.fromkeys("abcdefghijklmno", "x" * each), "p": "x" * (each + size % 16)})


@pytest.mark.parametrize("limit, fleet", [
    row(FLEET, "Subclouds", 1_000_000, lambda n: {"subclouds": texts(n, {})},
        marks=[pytest.mark.huge, pytest.mark.caps(memory_mib=8192, seconds=600)]),
    row(FLEET, "Policies", 1000, lambda n: {"policies": texts(n, {})}),
    row(FLEET, "Hosts in one", 10_000, lambda n: site(hosts=texts(n, {}))),
    row(FLEET, "Labels", 1024, lambda n: site(labels=texts(n))),
    row(FLEET, "Labels", 1024, lambda n: host(labels=texts(n)), id="labels_of_a_host"),
    row(FLEET, "A name", 253, lambda n: {"subclouds": {"x" * n: {}}}),
    row(FLEET, "A name", 253, lambda n: {"checks": {"x" * n: FILE}}, id="a_checks_name"),
    row(FLEET, "A name", 253, lambda n: site(hosts={"x" * n: {}}), id="a_hosts_name"),
    row(FLEET, "A name", 253, lambda n: site(labels={"key": "x" * n}), id="a_labels_value"),
    row(FLEET, "A subcloud's `description`", 1024, lambda n: site(description="x" * n)),
    row(FLEET, "A subcloud's `region`", 255,
        lambda n: site(access="starlingx", address="127.0.0.1", region="x" * n)),
    row(FLEET, "A selector", 4096, lambda n: check(**FILE, select="a=" + "x" * (n - 2))),
    row(FLEET, "A selector", 4096, lambda n: check(kind="file", path=("/x" * n)[:n - 1] + "x"),
        id="other_text"),
    *(row(VARIABLES, "`vars`", limit, lambda n, at=at, make=make: at(vars=make(n)),
          id=f"{what}_of_{where}")
      for where, at in [("the_fleet", dict), ("a_group", lambda **keys: {"groups": {"g": keys}}),
                        ("a_subcloud", site), ("a_host", host)]
      for what, limit, make in [("vars", 1024, lambda n: texts(n, "x" * 4096)),
                                ("a_value", 4096, lambda n: {"key": "x" * n})]),
    row(VARIABLES, "Variables in", 64,
        lambda n: check(kind="command", run=["true"], env=texts(n, "x" * 4096))),
    row(VARIABLES, "Variables in", 4096,
        lambda n: check(kind="command", run=["true"], env={"A": "x" * n}), id="a_value_in_env"),
    row(VARIABLES, "A template", MIB,
        lambda n: check(**FILE, template="t", templates={"t": "x" * n})),
    row(VARIABLES, "A template", 8 * MIB, templates, id="templates_of_a_check"),
])
def test_a_declaration(controller, limit, fleet):
    try_both_sides(controller, lambda n: apply(controller, **fleet(n)), limit)
    controller.restart()


@pytest.mark.limit(FLEET, "A secret")
def test_a_secret(controller):
    try_both_sides(controller, lambda n: controller.api("PUT", "/secrets/s", {"value": "x" * n}),
                   64 * KIB)
    controller.cli("secret", "set", "s", stdin="x" * 64 * KIB)
    assert "65,536" in controller.cli("secret", "set", "s", stdin="x" * 65537, status=1).stderr


@pytest.mark.caps(seconds=300)  # Each request waits for the disk.
@pytest.mark.limit(FLEET, "Users, secrets")
@pytest.mark.parametrize("listed, request_for", [
    ("/users", lambda name: ("POST", "/users", {"name": name, "role": "reader"})),
    ("/secrets", lambda name: ("PUT", f"/secrets/{name}", {"value": "x"}))],
    ids=["users", "secrets"])
def test_users_and_secrets(controller, listed, request_for):
    headers = {"Authorization": f"Bearer {controller.token}"}
    with closing(http.client.HTTPConnection("127.0.0.1", controller.api_port)) as connection:
        for name in names(10_000 - controller.get(listed)["total"]):
            method, path, body = request_for(name)
            connection.request(method, f"/api/v1{path}", json.dumps(body).encode(), headers)
            connection.getresponse().read()
    refused(controller.api(*request_for("more")), 10_000)
    assert controller.restart().get(listed)["total"] == 10_000


def copy_record(controller, pattern, count):
    """Requests would take a minute. The copies differ in the last four characters of the key."""
    controller.stop()
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        [(key, body)] = database.execute("SELECT key, body FROM records WHERE key LIKE ?",
                                         [pattern])
        ends = [end for n in range(count + 1) if (end := f"{n:04}") != key[-4:]][:count]
        database.executemany("INSERT INTO records (key, body) VALUES (?, ?)",
                             [(key[:-4] + end, body.replace("=zzzz", f"={end}")) for end in ends])
    controller.start()


@pytest.mark.limit(FLEET, "Users, secrets")
def test_join_tokens(controller):
    controller.join_token("a")
    copy_record(controller, "%token/%", 9998)
    controller.join_token("b")
    refused(controller.api("POST", "/join-tokens", {"subcloud": "c"}), 10_000)
    assert controller.get("/join-tokens")["total"] == 10_000


@pytest.mark.limit(FLEET, "Users, secrets")
def test_suppressions(controller):
    def suppress(name):
        return controller.api("PUT", f"/suppressions/clock-skew?entity=subcloud={name}")
    must(suppress("zzzz"))
    copy_record(controller, "suppression/%", 9998)
    must(suppress("last"))
    refused(suppress("more"), 10_000)
    must(suppress("last"))
    assert controller.get("/suppressions")["total"] == 10_000


@pytest.mark.limit(VARIABLES, "A template, rendered")
def test_a_rendered_template(controller):
    for name in "at", "over":
        controller.agent(name)
    must(apply(controller, subclouds={"at": {"vars": {"v": "x" * 20}},
                                      "over": {"vars": {"v": "x" * 21}}},
               **check(**FILE, template="t", templates={"t": "x" * (MIB - 20) + "${vars.v}"})))
    controller.wait_reason("over", "check", "unknown", "1,048,576")
    controller.wait_check("at", "check", "out-of-sync")


@pytest.mark.limit(VARIABLES, "Paths that")
def test_paths_of_secrets(controller):
    def put_at(folder, count):
        return apply(controller, checks={
            name: {"kind": "file", "path": f"/{folder}/{name}", "template": "t",
                   "templates": {"t": "${secrets.s}"}} for name in names(count)})
    must(controller.api("PUT", "/secrets/s", {"value": "x"}))
    for folder in names(20):
        must(put_at(folder, 500))
    refused(put_at("more", 1), 10_000)
    must(put_at("n0", 1))


@pytest.mark.limit(HISTORY, "Values in one reply")
@pytest.mark.parametrize("size, shown", [(MIB - KIB, 5), (MIB, 4)])
def test_values_of_an_entry(controller, size, shown):
    revision = must(apply(controller, checks=texts(6, {**FILE, "content": "x" * size})))["revision"]
    entry = controller.get(f"/history/{revision}")
    assert ["after" in change for change in entry["changes"]] == [n < shown for n in range(6)]
    assert entry["values_left_out"] == 6 - shown


@pytest.mark.limit(HISTORY, "Changes that")
@pytest.mark.parametrize("count", [1000, 1001])
def test_changes_of_an_entry(controller, count):
    before = must(apply(controller, subclouds=texts(count, {})))["revision"]
    revision = must(apply(controller, subclouds=texts(count, {"description": "x"})))["revision"]
    entry = controller.get(f"/history/{revision}")
    assert (len(entry["changes"]), entry["changed"]) == (1000, count)
    assert controller.cli_json("revert", before)["changed"] == count
