"""`vars` at each level, and `hosts` in the fleet file."""
import json

import pytest

from harness import wait_for

FLEET = """
    vars: {ntp: fleet, lane: none, odd: '${vars.ntp} $(reboot) ${secrets.x}'}
    groups:
      stores: {vars: {ntp: group, lane: group}}
    subclouds:
      berlin:
        group: stores
        vars: {lane: site}
        hosts:
          till-1: {labels: {role: till}, vars: {lane: 01}, address: 192.0.2.11}
          till-2:
      paris: {}
    checks:
      says:
        kind: command
        run: [echo, "${vars.ntp} ${vars.lane} ${vars.odd}"]
        expect: something else
    """


def hosts_of(controller, subcloud):
    hosts = controller.items("/hosts", select=f"subcloud={subcloud}")
    return {host["name"]: host for host in hosts}


def wait_printed(controller, subcloud, host, text):
    controller.cli("audit", "says", "--wait", "--select", f"subcloud={subcloud},host={host}",
                   status=None)
    assert f'printed "{text}' in controller.cli("why", f"{subcloud}/{host}", status=None).stdout


def test_the_narrowest_variable_wins_and_its_value_stays_text(controller):
    controller.apply(FLEET)
    for subcloud, host in ("berlin", "till-1"), ("berlin", "till-2"), ("paris", "till-1"):
        controller.agent(subcloud, host)
    wait_printed(controller, "berlin", "till-1", 'group 01 ${vars.ntp} $(reboot) ${secrets.x}"')
    wait_printed(controller, "berlin", "till-2", "group site ")
    wait_printed(controller, "paris", "till-1", "fleet none ")

    controller.apply("{vars: {ntp: new}, groups: {stores: {}}}")
    wait_printed(controller, "berlin", "till-2", "new site ")
    controller.restart()
    controller.wait_reason("paris", "says", "out-of-sync", "new none ")


def test_export_round_trips_and_readers_see_no_variable(lab, controller):
    controller.apply(FLEET)
    exported = controller.cli("export").stdout
    assert controller.apply(exported, "--prune", "-o", "json").json["changes"] == []
    other = lab.controller()
    other.apply(exported)
    assert other.cli("export").stdout == exported
    assert other.cli_json("export")["subclouds"]["berlin"]["hosts"] == {
        "till-1": {"address": "192.0.2.11", "labels": {"role": "till"}, "vars": {"lane": "01"}},
        "till-2": {}}

    reader = controller.cli_json("user", "create", "ann", "--role", "reader")["token"]
    for path in "/groups", "/subclouds/berlin", "/subclouds/berlin/hosts/till-1":
        assert '"lane"' in controller.api("GET", path).text
        reply = controller.api("GET", path, token=reader)
        assert reply.ok and '"lane"' not in reply.text


def test_declared_hosts_are_replaced_kept_and_pruned(controller):
    controller.apply(FLEET)
    controller.agent("berlin", "TILL-1")
    controller.cli("host", "lock", "berlin/till-1")

    controller.apply("subclouds: {berlin: {}}", "--prune")
    assert set(hosts_of(controller, "berlin")) == {"till-1", "till-2"}

    controller.apply("subclouds: {berlin: {hosts: {Till-1: {labels: {floor: 2}}}}}")
    till = hosts_of(controller, "berlin")["till-1"]
    assert (till["labels"], till["admin"]) == ({"floor": "2"}, "locked")
    controller.wait_host("berlin", "till-1", "available")

    pruned = controller.apply("subclouds: {berlin: {hosts: {}}}", "--prune")
    assert set(hosts_of(controller, "berlin")) == {"till-1"}
    assert "berlin/till-1 is kept" in pruned.stderr


def test_a_variable_that_some_hosts_lack_is_counted_and_makes_them_unknown(controller):
    controller.agent("paris")
    applied = controller.apply("""
        subclouds:
          berlin: {hosts: {a: {vars: {lane: 1}}, b: , c: }}
        checks:
          lane: {kind: command, run: ["true"], fix: [set-lane, "${vars.lane}"]}
        """, "-o", "json").json
    assert applied["lacking"] == [{"check": "lane", "variable": "lane", "hosts": 3}]
    assert "has no value on 3 hosts" in applied["warnings"][0]
    controller.wait_reason("paris", "lane", "unknown", "${vars.lane} has no value here")


REFUSED = [
    ("checks:\n  c:\n    kind: file\n    path: /${vars.ntq}\n", 4, "did you mean ${vars.ntp}?"),
    ("policies:\n  p:\n    before: [drain, '${vars.pool}']\n", 3, "defined nowhere"),
    ("groups:\n  g:\n    on_failure: [reset, '${secrets.bmc}']\n", 3, "only in a `template`"),
    ("vars:\n  ntp: [a, b]\n", 2, "expected a single value"),
    ("vars:\n  ok: 1\n  'not ok': 1\n", 3, "not ok"),
    ("subclouds:\n  s:\n    hosts:\n      a:\n      A:\n", 5, "declared twice"),
    ("subclouds:\n  s:\n    hosts:\n      a: {lables: {}}\n", 4, 'did you mean "labels"'),
    ("subclouds:\n  s:\n    access: none\n    hosts: {a: }\n", 4, "takes no agents"),
    ("subclouds:\n  s:\n    hosts: [a, b]\n", 3, "a mapping from names"),
]


def test_mistakes_are_refused_by_line_and_change_nothing(controller):
    controller.apply(FLEET)
    before = controller.cli("export").stdout
    for text, line, words in REFUSED:
        said = controller.apply(text, status=1).stderr
        assert f"fleet.yaml:{line}:" in said and words in said, said
    said = controller.apply("vars: {lane: 1}", "--prune", status=1).stderr
    assert "${vars.odd} would no longer be defined" in said
    assert controller.cli("export").stdout == before


@pytest.mark.parametrize("change", ["variable", "secret"])
def test_a_change_pauses_the_rollouts_of_its_checks(lab, controller, change):
    controller.cli("secret", "set", "till", stdin="one")
    (lab.folder / "till.in").write_text("${vars.ntp} ${secrets.till}\n")
    controller.apply(json.dumps({
        "vars": {"ntp": "one"},
        "checks": {"conf": {"kind": "file", "path": "/till.conf", "template": "till.in"}}}))
    agents = [controller.agent(subcloud) for subcloud in ("berlin", "paris")]
    started = controller.cli_json("rollout", "start", "conf", "--waves", "1", "--soak", "1h")
    wait_for(lambda: controller.get(f"/rollouts/{started['id']}")["soaking"] == 1)

    if change == "secret":
        controller.cli("secret", "set", "till", stdin="two")
    else:
        controller.apply("vars: {ntp: two}")
    wait_for(lambda: controller.get(f"/rollouts/{started['id']}")["state"] == "paused")
    assert sorted(agent.path("/till.conf").exists() for agent in agents) == [False, True]


def test_the_last_host_with_a_variable_is_not_pruned(controller):
    check = "checks: {c: {kind: file, path: '/${vars.lane}'}}\n"
    controller.apply(check + "subclouds: {b: {hosts: {h: {vars: {lane: 1}}, i: }}}")
    said = controller.apply(check + "subclouds: {b: {hosts: {i: }}}", "--prune", status=1).stderr
    assert "would no longer be defined" in said


def test_a_revert_knows_the_hosts_of_a_subcloud_that_was_deleted_and_made_again(controller):
    site = "subclouds: {b: {hosts: {h: {vars: {lane: %d}}}}}"
    revision = controller.apply(site % 1, "-o", "json").json["revision"]
    assert controller.api("DELETE", "/subclouds/b").ok
    controller.apply(site % 2)
    controller.cli("revert", revision)
    assert hosts_of(controller, "b")["h"]["vars"] == {"lane": "1"}


def test_a_dry_run_says_where_a_check_cannot_apply_and_what_is_not_pruned(lab, controller):
    controller.apply("policies: {careful: {soak: 1m}}")
    (lab.folder / "fleet").mkdir()
    (lab.folder / "fleet/all.yaml").write_text(
        "subclouds: {b: {hosts: {h: , i: }}}\nchecks: {c: {kind: file, path: '/${labels.rol}'}}")
    said = controller.cli("apply", "-f", "fleet", "--prune", "--dry-run")
    assert "c: could not be applied on 2 hosts, such as b/h: path: ${labels.rol}" in said.stdout
    assert "no file has the section `policies`" in said.stderr
