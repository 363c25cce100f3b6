"""One host under several spellings of its name."""
import sqlite3
from contextlib import closing

from harness.waiting import wait_for


def import_text(controller, text, **options):
    return controller.cli("host", "import", "-i", "-", "--subcloud", "site", stdin=text, **options)


def labels_of(controller, **query):
    return {host["name"]: sorted(host["labels"]) for host in controller.items("/hosts", **query)}


def test_an_import_finds_a_host_that_joined_under_another_spelling(controller):
    controller.agent("site", "WEB01", files={"/etc/motd": "hello"})
    controller.apply("checks: {motd: {kind: file, path: /etc/motd, select: host=web*}}")
    assert "web01 and WEB01 are one host" in import_text(controller, "[web]\nweb01\n[db]").stderr
    assert labels_of(controller) == {"WEB01": ["web"]}
    controller.wait_check("site", "motd", "in-sync")

    assert "1 unchanged" in import_text(controller, "[web]\nweb01\n[db]").stdout
    import_text(controller, "[web]\n[db]\nweb01.")
    controller.stop()
    controller.start()
    for selector in "host=WEB01", "host=web01", "host=web01.":
        assert labels_of(controller, select=selector) == {"WEB01": ["db"]}
    assert labels_of(controller, select="host!=web01") == {}
    controller.wait_host("site", "WEB01", "available")


def test_commands_take_any_spelling(controller):
    import_text(controller, "web01\n2001:db8::1\n")
    assert controller.cli_json("host", "show", "site/2001:DB8:0::1")["name"] == "2001:db8::1"
    controller.cli("host", "label", "site/WEB01", "canary=true")
    controller.cli("host", "lock", "site/Web01.")
    assert labels_of(controller, admin="locked") == {"web01": ["canary"]}
    assert controller.cli_json("why", "site/WEB01")["host"] == "web01"
    wait_for(lambda: controller.items("/events", type="host-locked",
                                      entity="subcloud=site.host=web01"), "the event")

    assert 'did you mean "web01"' in controller.cli("host", "delete", "site/WEB01", status=1).stderr
    import_text(controller, "WEB01\n")
    controller.cli("host", "delete", "site/WEB01")
    assert labels_of(controller) == {"2001:db8::1": []}


def test_two_spellings_in_one_inventory_are_one_host(controller):
    both = "[web]\nWEB01 ansible_host=192.0.2.1\n[db]\nweb01 %s\n"
    refusal = import_text(controller, both % "ansible_host=192.0.2.2", status=1).stderr
    assert "host web01: another spelling of its name has a different address" in refusal
    assert "1 created" in import_text(controller, both % "").stdout
    assert "1 unchanged" in import_text(controller, both % "").stdout
    assert labels_of(controller) == {"web01": ["db", "web"]}
    assert controller.get("/subclouds/site/hosts/web01")["address"] == "192.0.2.1"


def test_a_host_has_at_most_eight_aliases(controller):
    spellings = [f"{a}{b}{c}{d}" for a in "aA" for b in "bB" for c in "cC" for d in "dD"]
    import_text(controller, "\n".join(spellings[:9]))
    assert "limit of 8 other spellings" in import_text(controller, spellings[9], status=1).stderr


def test_hosts_that_were_stored_apart_stay_apart(controller):
    import_text(controller, "[web]\nweb01\n[db]\nother\n")
    controller.stop()
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        database.execute("UPDATE records SET key = replace(key, 'other', 'WEB01')")
    controller.start()

    import_text(controller, "[web]\nweb01\n[db]\n[new]\nWEB01\n")
    assert labels_of(controller) == {"web01": ["web"], "WEB01": ["new"]}
    assert labels_of(controller, select="host=web01") == {"web01": ["web"]}
    for refusal in (import_text(controller, "Web01", status=1),
                    controller.cli("host", "lock", "site/Web01", status=1)):
        assert "may be the host WEB01 or the host web01" in refusal.stderr
    controller.agent("site", "WEB01")
    assert [host["joined"] for host in controller.items("/hosts")] == [True, False]

    controller.cli("host", "delete", "site/web01")
    controller.cli("host", "delete", "site/web01", status=1)
    import_text(controller, "[web]\nweb01\n")
    assert labels_of(controller) == {"WEB01": ["new", "web"]}
